//! The code that runs round a test, and its place in the monitor memory of `gateware/harness.py`.

use super::LitexError;
use crate::{
    debug::{Placement, Routine},
    isa::{AsmError, Csr, Isa, Symbols, assemble},
    profile::Profile,
    program::{Image, Segment, layout},
    soc::Description,
};

const BOOT: &str = include_str!("../../../firmware/litex_boot.s");
const EXIT: &str = include_str!("../../../firmware/litex_exit.s");
const ROLL_CALL: &str = include_str!("../../../firmware/roll_call.s");

const SNAPSHOT_OFFSET: usize = 0x80;
const MTIMECMP_OFFSET: u64 = 0x4000;
/// As many as the lower half of the monitor has room to read.
const MAX_CSRS: usize = 128;

pub struct Firmware {
    /// For the start of the monitor: the boot code and `routine`.
    pub monitor: Vec<u8>,
    /// For the image's exit area.
    pub exit: Vec<u8>,
    pub routine: Routine,
}

impl Firmware {
    pub fn new(
        soc: &Description,
        isa: Isa,
        clint_base: u64,
        csrs: &[Csr],
    ) -> Result<Firmware, LitexError> {
        if csrs.len() > MAX_CSRS {
            return Err(LitexError::Unfit(format!(
                "it asks for {} CSRs, and a snapshot holds {MAX_CSRS}",
                csrs.len()
            )));
        }
        Self::assemble(soc, isa, clint_base, csrs)
            .map_err(|error| LitexError::Unfit(format!("its firmware fails at {error}")))
    }

    fn assemble(
        soc: &Description,
        isa: Isa,
        clint_base: u64,
        csrs: &[Csr],
    ) -> Result<Firmware, AsmError> {
        let (boot, ram) = (u64::from(soc.boot_address), u64::from(soc.ram_base));
        let half = soc.monitor.size / 2;
        let symbols = Symbols::default()
            .value("MTIMECMP", clint_base + MTIMECMP_OFFSET)
            .value("ENTRY", ram + layout::ENTRY_OFFSET)
            .value("EXIT_REGISTER", boot + u64::from(soc.monitor.size) - 8);
        let placement = Placement {
            code: boot + SNAPSHOT_OFFSET as u64,
            dump: boot + u64::from(half),
            dump_window: soc.monitor.base + half,
        };
        let routine = Routine::assemble(isa, csrs, placement)?;
        let mut monitor = assemble(BOOT, boot, isa.xlen, &symbols)?.bytes;
        monitor.resize(SNAPSHOT_OFFSET, 0);
        monitor.extend(&routine.code);
        Ok(Firmware {
            monitor,
            exit: assemble(EXIT, ram + layout::EXIT_OFFSET, isa.xlen, &symbols)?.bytes,
            routine,
        })
    }
}

/// An image in which each hart leaves its id plus 1 in `a0`, and in its 32-bit word of the results.
pub fn roll_call(profile: &Profile) -> Image {
    let ram = profile.memory.ram_base;
    let answers = Segment {
        address: ram + layout::IMAGE_OFFSET,
        bytes: vec![0; 4 * layout::MAX_HARTS],
    };
    let symbols = Symbols::default()
        .value("ANSWERS", answers.address)
        .value("START", answers.range().end)
        .value("EXIT", ram + layout::EXIT_OFFSET)
        .value("FINISHED", layout::EXIT_FINISHED);
    let code = |source, address| {
        let assembled = assemble(source, address, profile.xlen(), &symbols);
        let mut bytes = assembled.expect("the roll call assembles").bytes;
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        Segment { address, bytes }
    };
    let entry = code("j START", ram + layout::ENTRY_OFFSET);
    let body = code(ROLL_CALL, answers.range().end);
    Image {
        results: vec![answers.range()],
        length: body.bytes.len() as u64 / 4,
        segments: vec![entry, answers, body],
        csrs: vec![Csr::MSTATUS],
        checkpoints: Vec::new(),
    }
}
