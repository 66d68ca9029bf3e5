//! The firmware that the harts run before and after a test. The boot code lies in the monitor
//! memory, which is the gateware's uncached memory at the boot address.

use super::error::FitError;
use crate::{
    backend::job::{Job, Snapshots},
    debug::{Debugger, DumpArea},
    isa::{AsmError, Csr, Symbols, assemble},
    profile::Profile,
    program::layout,
    soc::{Description, registers::MONITOR},
};

/// The assembly source of the code at the reset vector.
const BOOT: &str = include_str!("../../../firmware/litex_boot.s");
/// The assembly source of the routine that each hart jumps to when it is done.
const EXIT: &str = include_str!("../../../firmware/litex_exit.s");

/// Where the debugger's snapshot routine starts in the monitor memory, after the boot code.
const DEBUGGER_OFFSET: usize = 0x60;

/// The boot, exit and debug code that surrounds a program, assembled for one SoC.
pub struct Firmware {
    /// The boot code and the debugger's code, which go to the start of the monitor memory.
    pub monitor: Vec<u8>,
    /// The machine code of the exit routine, which each hart jumps to when it is done.
    pub exit: Vec<u8>,
    /// The offsets of the words that mark a hart's register dump as done. They are zeroed before
    /// each run.
    pub dump_marks: Vec<u32>,
    pub debugger: Debugger,
}

impl Firmware {
    /// The firmware for the generated image of `job`.
    pub fn new(soc: &Description, profile: &Profile, job: &Job) -> Result<Self, FitError> {
        let csrs = &job.image.csrs;
        if csrs.len() > DumpArea::MAX_CSRS {
            let (asked, limit) = (csrs.len(), DumpArea::MAX_CSRS);
            return Err(FitError::TooManyCsrs { asked, limit });
        }
        // On a board, have each hart dump its own registers as it exits, because the debugger needs
        // a dozen round trips for each hart. The debugger then reads only harts that do not exit.
        // Block snapshots rule this out: at a checkpoint the debugger uses the first hart's dump
        // area.
        let has_room = soc.harts as u32 * DumpArea::BYTES <= soc.monitor_size / 2;
        let saves_round_trips = soc.is_board() && job.snapshots == Snapshots::End && has_room;
        let dumps_itself = soc.debug.dumps_at_exit() || saves_round_trips;
        let entry = u64::from(soc.ram_base) + layout::ENTRY_OFFSET;
        Self::assemble(soc, profile, csrs, dumps_itself, entry).map_err(FitError::Firmware)
    }

    /// The firmware for an ELF that starts at `entry`, as opposed to a generated image.
    pub fn entering_at(soc: &Description, profile: &Profile, entry: u64) -> Result<Self, FitError> {
        Self::assemble(soc, profile, &[], false, entry).map_err(FitError::Firmware)
    }

    /// Assembles firmware that boots to `entry`. With `dumps_itself`, each hart stores its own
    /// registers, `csrs` among them, as it exits.
    fn assemble(
        soc: &Description,
        profile: &Profile,
        csrs: &[Csr],
        dumps_itself: bool,
        entry: u64,
    ) -> Result<Self, AsmError> {
        let (boot, ram) = (u64::from(soc.boot_address), u64::from(soc.ram_base));
        let (half, xlen) = (soc.monitor_size / 2, profile.xlen());
        let dump = DumpArea {
            isa: profile.isa,
            csrs: csrs.to_vec(),
            address: boot + u64::from(half),
            window: MONITOR + half,
        };
        let symbols: Symbols = dump
            .symbols()
            .with_value("HART_ID", soc.hart_id_address.into())
            .with_value("MTIMECMP", profile.memory.mtimecmp(0))
            .with_value("MTIMECMP_SHIFT", profile.memory.mtimecmp_shift())
            .with_value("HAS_TIMER", profile.choices.timer.into())
            .with_value("ENTRY", entry)
            .with_value("EXIT_REGISTER", boot + u64::from(soc.monitor_size) - 8)
            .with_value("READBACK", soc.hart_readback_address.into())
            .with_value("UNUSED_BITS", u64::from(xlen.bits()) - 32)
            .with_value("DUMPS_ITSELF", dumps_itself.into());
        let exit = dump.expand_save_macros(EXIT, "x30");
        let exit = assemble(&exit, ram + layout::EXIT_OFFSET, xlen, &symbols)?.bytes;
        let areas = (dump.window..).step_by(DumpArea::BYTES as usize);
        let dump_marks = areas.take(if dumps_itself { soc.harts } else { 0 });

        let code = boot + DEBUGGER_OFFSET as u64;
        let debugger = Debugger::new(soc.debug, soc.harts, dump, code, dumps_itself)?;
        let mut monitor = assemble(BOOT, boot, xlen, &symbols)?.bytes;
        if !debugger.code().is_empty() {
            monitor.resize(DEBUGGER_OFFSET, 0);
            monitor.extend(debugger.code());
        }
        Ok(Self {
            monitor,
            exit,
            dump_marks: dump_marks.collect(),
            debugger,
        })
    }
}
