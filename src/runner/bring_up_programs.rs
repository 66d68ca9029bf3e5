//! Builds the bring-up programs of `firmware/hooks.s`, which test a CPU's wiring, and reads their
//! results. Each hart writes its results to a record of its own in RAM.

use crate::{
    isa::{Csr, Interrupt, Symbols, assemble},
    profile::Profile,
    program::{Image, Observation, Segment, layout},
};

/// The assembly source of all bring-up programs.
const SOURCE: &str = include_str!("../../firmware/hooks.s");
/// log2 of the size in bytes of each hart's result record, which is one cache line.
const RECORD_SHIFT: u64 = 6;
/// How often a hart polls for a change before it gives up. The wait is bounded because an outside
/// simulator has no watchdog. It is this long because Spike advances `mtime` only after 5,000
/// instructions of each hart.
const MAX_POLLS: u64 = 4096;
/// The length of the firmware's polling loop, for the estimate of a run's length.
const INSTRUCTIONS_PER_POLL: u64 = 5;

/// Which bring-up program to build. In all of them, each hart first stores its id plus 1.
#[derive(Clone, Copy, PartialEq)]
pub enum BringUpProgram {
    /// Each hart stores its id plus 1, and exits.
    Exit,
    /// Each hart stores its id plus 1, and spins for ever.
    Spin,
    /// Each hart stores its id plus 1, and waits until it sees the stores of all the others.
    WaitForOthers,
    /// Like `WaitForOthers`, but the given hart also raises and clears one of its interrupt lines.
    Line(usize, Interrupt),
}

/// What a hart can find wrong with an interrupt line. The firmware stores these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineFault {
    StartsHigh = 1,
    /// `mip` never shows the interrupt after the CLINT has raised it.
    NeverRises,
    /// The interrupt stays pending after the CLINT has cleared it.
    NeverFalls,
    /// `mtime` does not advance.
    MtimeStuck,
    /// A hart sees the line that was raised for another hart.
    SeenByOther,
}

/// Each fault of an interrupt line, with its symbol in the firmware.
const LINE_FAULTS: [(&str, LineFault); 5] = [
    ("STARTS_HIGH", LineFault::StartsHigh),
    ("NEVER_RISES", LineFault::NeverRises),
    ("NEVER_FALLS", LineFault::NeverFalls),
    ("TIME_STANDS", LineFault::MtimeStuck),
    ("SEEN_BY_OTHER", LineFault::SeenByOther),
];

/// The zeroed memory in which each hart records its results.
pub fn records(profile: &Profile) -> Segment {
    Segment {
        address: profile.memory.ram_base + layout::IMAGE_OFFSET,
        bytes: vec![0; layout::MAX_HARTS << RECORD_SHIFT],
    }
}

/// The address at which `hart` records its results.
pub fn record_address(profile: &Profile, hart: usize) -> u64 {
    profile.memory.ram_base + layout::IMAGE_OFFSET + ((hart as u64) << RECORD_SHIFT)
}

/// The first word of a hart's result record. It is the hart's id plus 1 if the hart has run.
pub fn stored_id_mark(profile: &Profile, observed: &Observation, hart: usize) -> Option<u64> {
    observed.read(record_address(profile, hart), 4)
}

/// What `hart` has found wrong with an interrupt line in the run `observed`. `None` if nothing.
pub fn line_fault(profile: &Profile, observed: &Observation, hart: usize) -> Option<LineFault> {
    let number = observed.read(record_address(profile, hart) + 4, 4)?;
    let mut faults = LINE_FAULTS.into_iter().map(|(_, fault)| fault);
    faults.find(|&fault| fault as u64 == number)
}

pub fn image(profile: &Profile, program: BringUpProgram) -> Image {
    let (memory, records) = (profile.memory, records(profile));
    let (owner, line) = match program {
        BringUpProgram::Line(hart, line) => (hart, line.bit()),
        _ => (0, 0),
    };
    let is_shared = matches!(
        program,
        BringUpProgram::WaitForOthers | BringUpProgram::Line(..)
    );
    let seen_at = match is_shared {
        true => memory.sync_address(records.address),
        false => records.address,
    };
    let name_fault = |symbols: Symbols, (name, fault)| symbols.with_value(name, fault as u64);
    let symbols = LINE_FAULTS.into_iter().fold(Symbols::default(), name_fault);
    let symbols = symbols
        .with_value("RECORDS", seen_at)
        .with_value("RECORD_SHIFT", RECORD_SHIFT)
        .with_value("SHARED", is_shared.into())
        .with_value("SPINS", (program == BringUpProgram::Spin).into())
        .with_value("HARTS", profile.harts as u64)
        .with_value("LINE", line)
        .with_value("OWNER", owner as u64)
        .with_value("POLLS", MAX_POLLS)
        .with_value("TIMER", Interrupt::MachineTimer.bit())
        .with_value("MSIP", memory.msip(owner))
        .with_value("MTIME", memory.mtime(owner))
        .with_value("MTIMECMP", memory.mtimecmp(0))
        .with_value("MTIMECMP_SHIFT", memory.mtimecmp_shift())
        .with_value("START", records.range().end)
        .with_value("EXIT", memory.ram_base + layout::EXIT_OFFSET)
        .with_value("FINISHED", layout::EXIT_FINISHED);
    let code = |source, address| {
        let assembled = assemble(source, address, profile.xlen(), &symbols);
        let mut bytes = assembled.expect("the firmware assembles").bytes;
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        Segment { address, bytes }
    };
    let entry = code("j START; .zero 12", memory.ram_base + layout::ENTRY_OFFSET);
    let body = code(SOURCE, records.range().end);
    let polling = u64::from(line != 0) * MAX_POLLS * INSTRUCTIONS_PER_POLL;
    Image {
        results: vec![records.range()],
        length: body.bytes.len() as u64 / 4 + polling,
        segments: vec![entry, records, body],
        csrs: Vec::from_iter(profile.has_traps().then_some(Csr::MEPC)),
        checkpoints: Vec::new(),
    }
}
