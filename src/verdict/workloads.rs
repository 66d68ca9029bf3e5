//! Explains a broken invariant of a lock, a queue, a stream or I/O.

use std::fmt::Write;

use super::{devices, view::RunView};
use crate::{
    finding::{Cause, Diagnosis, Kind},
    program::{Algorithm, Block, Check, Invariant, Participant, Workload, listing},
};

/// The diagnosis for a `check` of `hart` whose logged value `seen` breaks an invariant of the
/// section's workload number `index`.
pub fn diagnose_broken_invariant(
    run: RunView,
    hart: usize,
    check: &Check,
    (index, invariant): (usize, Invariant),
    expected: u64,
    seen: u64,
) -> Diagnosis {
    let section = run.program.sections.get(check.section);
    let Some(workload) = section.and_then(|section| section.workloads.get(index)) else {
        let summary = format!("hart {hart}: logged {seen:#x}, expected {expected:#x}");
        return Diagnosis::new(Kind::State, "invariant", summary, String::new());
    };
    let (symptom, what, why) = devices::explain(run, workload.algorithm, invariant, seen)
        .unwrap_or_else(|| explain(run, workload, invariant, expected, seen));
    let summary = format!("hart {hart}: {}: {what}", name(workload));
    let mut details = format!("{why}\n\n{}", overview(workload));
    for participant in &workload.participants {
        details += &code_listing(
            run,
            participant,
            (participant.hart == hart).then_some(check.pc),
        );
    }
    use Algorithm::*;
    let (kind, cause) = match workload.algorithm {
        // Nothing races in a stream workload or in device accesses, so a wrong value in either is
        // not a memory-order failure.
        Stream => (Kind::State, Cause::Memory),
        DeviceAccesses => (Kind::State, Cause::Devices),
        IoMessages | IoStoreBuffering => (Kind::MemoryOrder, Cause::Devices),
        DmaWrite | DmaRead | RacingDmaWrites | RacingDmaReads => (Kind::MemoryOrder, Cause::Dma),
        _ => (Kind::MemoryOrder, Cause::Memory),
    };
    let symptom = format!("{}: {symptom}", workload.algorithm);
    Diagnosis {
        cause,
        ..Diagnosis::new(kind, symptom, summary, details)
    }
}

/// Describes a broken invariant: the symptom, what was seen, and why no legal run shows that.
fn explain(
    run: RunView,
    workload: &Workload,
    invariant: Invariant,
    expected: u64,
    seen: u64,
) -> (&'static str, String, &'static str) {
    let bits = format!("in bits {seen:#x}");
    match invariant {
        Invariant::Exclusion => (
            "no exclusion",
            format!("a guarded word changed while this hart held the lock, {bits}"),
            "Only the holder of the lock writes what it guards. So two harts held it at once, or an \
             access left its critical section.",
        ),
        Invariant::GuardedWordsAgree => (
            "guarded words differ",
            format!("the guarded words differed when this hart had taken the lock, {bits}"),
            "The words start equal, and each holder adds the same to all. So this hart saw only a \
             part of another's critical section, or a store was lost.",
        ),
        Invariant::Monotonic => (
            "counter went back",
            "a counter was behind a value that this hart had read or written before".to_owned(),
            "All harts move the counter in one direction, with atomics. So an update was lost, or a \
             read was stale.",
        ),
        Invariant::OwnBits => (
            "own bits changed",
            format!("bits that only this hart changes did not hold what it had left, {bits}"),
            "Other harts write only the bytes next to them, or atomically write back what they read.",
        ),
        Invariant::Snapshot => (
            "torn snapshot",
            format!("data read under one even sequence number was of another version, {bits}"),
            "The writer's stores are ordered between an odd number and the next even one, and the \
             reader's loads between its two reads of the number.",
        ),
        Invariant::Message => (
            "wrong message",
            format!("a message differed from what was sent, {bits}"),
            "A message is written before it is published, and read before its slot is given back.",
        ),
        Invariant::FinalValue { variable } => {
            let variable = workload.variables.get(variable);
            let (name, size) = variable.map_or(("a variable", 8), |v| (&v.name, v.size));
            let mask = u64::MAX >> (64 - 8 * size.clamp(1, 8));
            let (seen, expected) = (seen & mask, expected & mask);
            (
                "wrong final value",
                format!("`{name}` ended as {seen:#x}, expected {expected:#x}"),
                "The harts' updates give this value in any order, and it was read after all had \
                 finished. So an update was lost or made twice, or the last read was stale.",
            )
        }
        Invariant::Contents { element } => {
            let place = run
                .logged(element)
                .map(|address| format!(" at {address:#x}"));
            (
                "wrong contents",
                format!(
                    "the element{} differed from what was last written, {bits}",
                    place.unwrap_or_default()
                ),
                "No other hart writes these bytes during the pass, and fences and flags order it \
                 after the pass that wrote them. So a store was lost or misplaced, or a load was stale.",
            )
        }
        _ => (
            "wrong result",
            format!("a result is wrong, {bits}"),
            "The algorithm fixes it.",
        ),
    }
}

/// The workload's name in messages: its algorithm, with the address of its first variable.
pub fn name(workload: &Workload) -> String {
    match workload.variables.first() {
        Some(first) => format!("the {} at {:#x}", workload.algorithm, first.address),
        None => format!("the {}", workload.algorithm),
    }
}

/// Text that lists the harts of a workload with their roles, and its variables with their
/// addresses.
pub fn overview(workload: &Workload) -> String {
    let mut text = String::new();
    for Participant {
        hart, role, rounds, ..
    } in &workload.participants
    {
        let _ = match rounds {
            1 => writeln!(text, "Hart {hart} {role}."),
            _ => writeln!(text, "Hart {hart} {role}, {rounds} times."),
        };
    }
    if !workload.variables.is_empty() {
        let _ = writeln!(text, "\n  {:12}{:>6}  variable", "address", "bytes");
    }
    for variable in &workload.variables {
        let (address, size) = (variable.address, variable.size);
        let _ = writeln!(text, "  {address:<#12x}{size:6}  {}", variable.name);
    }
    text
}

/// A listing of a participant's code, with a mark at `marked`.
pub fn code_listing(run: RunView, participant: &Participant, marked: Option<u64>) -> String {
    let (Some(first), Some(last)) = (participant.code.first(), participant.code.last()) else {
        return String::new();
    };
    let (hart, pc) = (participant.hart, first.pcs.start);
    let Some(index) = run.program.block_at(hart, pc) else {
        return String::new();
    };
    let part = Block {
        pc,
        bytes: last.pcs.end.wrapping_sub(pc) as u32,
        ..run.program.harts[hart].blocks[index].clone()
    };
    let listing = listing::marked(run.program, hart, &part, marked.as_slice());
    format!("\nIn block {index} of hart {hart}:\n{listing}")
}
