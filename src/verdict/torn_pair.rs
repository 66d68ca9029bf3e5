//! Finds an `amocas` on a pair of registers that was not atomic.
//!
//! Only such instructions write the pairs of words that they access. So the two halves that one of
//! them reads must be both initial values, or both written by the same `amocas`.

use crate::{
    finding::{Diagnosis, Kind},
    isa::{self, Xlen},
    program::{Action, Half, Observation, Place, Section, Step},
};

/// Each `amocas` on a register pair: its hart, and the accesses of its low and high halves.
fn pairs(section: &Section) -> impl Iterator<Item = (usize, [&Step; 2])> {
    section.steps.iter().enumerate().flat_map(|(hart, steps)| {
        let adjacent = steps.windows(2).map(move |two| (hart, [&two[0], &two[1]]));
        adjacent.filter(|(_, [low, _])| low.action.half() == Some(Half::Low))
    })
}

/// The value that the bytes which `step` accesses hold at the start of `section`.
fn initial_value(section: &Section, step: &Step) -> Option<u64> {
    let word = section
        .words
        .iter()
        .find(|word| word.address == step.address & !7)?;
    Some(word.initial >> (8 * (step.address % 8)) & u64::MAX >> (64 - 8 * step.size))
}

/// The value that an `amocas` writes if it succeeds. `None` for any other instruction.
fn swapped_in(step: &Step) -> Option<u64> {
    match step.action {
        Action::CompareSwap { value, .. } => Some(value),
        _ => None,
    }
}

/// Diagnoses an `amocas` in section number `index` that read halves which were never stored
/// together. `seen` must have the section's whole log.
pub fn find(section: &Section, index: usize, xlen: Xlen, seen: &Observation) -> Option<Diagnosis> {
    let (hart, step, read) = pairs(section).find_map(|(hart, halves)| {
        let read = halves.map(|step| step.action.read_log()?.read(seen));
        let is_whole = read == halves.map(|step| initial_value(section, step))
            || pairs(section).any(|(_, other)| read == other.map(swapped_in));
        (!is_whole).then_some((hart, halves[0], [read[0]?, read[1]?]))
    })?;
    let (pc, address) = (step.pc, step.address);
    let summary = format!(
        "section {index}: an amocas of hart {hart} read halves that were never stored together"
    );
    let details = format!(
        "{pc:#x}  {}\nread {:#x} in its low half and {:#x} in its high half, at {address:#x}.\n\
         Only amocas instructions of the same size write there, and none of them writes this pair.",
        isa::disassemble(step.encoding, pc, xlen),
        read[0],
        read[1],
    );
    Some(Diagnosis {
        section: Some(index),
        places: vec![Place { hart, pc }],
        ..Diagnosis::new(Kind::MemoryOrder, "torn amocas", summary, details)
    })
}
