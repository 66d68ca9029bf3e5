//! Disassembly listings of a program. They are for reading, not for assembling, since the blocks
//! lie at scattered, fixed addresses.

use std::{fmt::Write, ops::Range};

use rustc_hash::FxHashMap;

use super::{
    check::Expectation,
    section::{Action, Half, Step},
    state::{Block, Register},
    test_case::Program,
    workload::Workload,
};
use crate::isa::{self, Inst, RegFile};

/// Lists the whole program: every hart's blocks in the order of execution, then the firmware.
pub fn whole(program: &Program) -> String {
    let mut text = format!(
        "# Program {} of seed {}: {} harts, {} sections, {} test instructions.\n",
        program.index,
        program.seed,
        program.harts.len(),
        program.sections.len(),
        program.listed_instructions()
    );
    for (hart, plan) in program.harts.iter().enumerate() {
        let notes = notes(program, hart);
        for (index, block) in plan.blocks.iter().enumerate() {
            let _ = write!(
                text,
                "\nhart{hart}_block{index}:  # section {}",
                block.section
            );
            if block.pc != block.address {
                let _ = write!(text, ", at physical address {:#x}", block.address);
            }
            text.push('\n');
            text += &lines(program, block.pc, block.bytes.into(), &notes);
        }
    }
    for routine in &program.firmware {
        let bytes = routine.range.end - routine.range.start;
        let code = lines(program, routine.range.start, bytes, &Notes::default());
        if !code.is_empty() {
            let _ = write!(text, "\n# Firmware: {}\n{code}", routine.role.describe());
        }
    }
    text
}

/// The instructions of `hart` at these pcs.
pub fn instructions(program: &Program, hart: usize, pcs: &[u64]) -> String {
    let notes = notes(program, hart);
    let with_bits = pcs
        .iter()
        .filter_map(|&pc| Some((pc, program.code_at(pc)?)));
    with_bits
        .map(|(pc, bits)| line(program, pc, bits, &notes, false))
        .collect()
}

/// Lists a few lines of a block around `marked`, and marks each pc in that range, or its start if
/// the range is empty.
pub fn excerpt(program: &Program, hart: usize, block: &Block, marked: Range<u64>) -> String {
    /// How much code an excerpt shows before the marked range.
    const BYTES_BEFORE: u64 = 40;
    /// How much code an excerpt shows after the marked range.
    const BYTES_AFTER: u64 = 8;
    let shown = marked.start.saturating_sub(BYTES_BEFORE)..marked.end.saturating_add(BYTES_AFTER);
    let notes = notes(program, hart);
    let code = code(program, block.pc, block.bytes.into()).filter(|(pc, _)| shown.contains(pc));
    code.map(|(pc, bits)| {
        line(
            program,
            pc,
            bits,
            &notes,
            pc == marked.start || marked.contains(&pc),
        )
    })
    .collect()
}

/// The pcs of the instructions of a block that write one of `registers`.
pub fn writers(program: &Program, block: &Block, registers: &[Register]) -> Vec<u64> {
    let writes = |inst: Inst| match inst.op.rd() {
        Some(RegFile::Int) => registers.contains(&Register::X(inst.rd)),
        Some(RegFile::Float) => registers.contains(&Register::F(inst.rd.0)),
        None => false,
    };
    let code = code(program, block.pc, block.bytes.into());
    let code = code.filter(|&(_, bits)| isa::decode(bits, program.xlen).is_some_and(writes));
    code.map(|(pc, _)| pc).collect()
}

/// Lists a whole block, with a mark at each of `pcs`.
pub fn marked(program: &Program, hart: usize, block: &Block, pcs: &[u64]) -> String {
    let notes = notes(program, hart);
    code(program, block.pc, block.bytes.into())
        .map(|(pc, bits)| line(program, pc, bits, &notes, pcs.contains(&pc)))
        .collect()
}

/// The instruction at `pc`, as it was before the run.
pub fn instruction(program: &Program, pc: u64) -> Option<String> {
    Some(isa::disassemble(program.code_at(pc)?, pc, program.xlen))
}

/// The comment for each pc that has one.
pub type Notes = FxHashMap<u64, String>;

/// The pc and the bits of each instruction in a stretch of code.
fn code(program: &Program, start: u64, bytes: u64) -> impl Iterator<Item = (u64, u32)> {
    let mut next = start;
    std::iter::from_fn(move || {
        let pc = next;
        let bits = program
            .code_at(pc)
            .filter(|_| pc.wrapping_sub(start) < bytes)?;
        next = pc.wrapping_add(isa::length(bits) as u64);
        Some((pc, bits))
    })
}

/// Lists `bytes` of code from the pc `start`.
fn lines(program: &Program, start: u64, bytes: u64, notes: &Notes) -> String {
    code(program, start, bytes)
        .map(|(pc, bits)| line(program, pc, bits, notes, false))
        .collect()
}

/// One line of a listing: the pc, the encoding, the assembly and any note. `marked` adds a `>`.
fn line(program: &Program, pc: u64, bits: u32, notes: &Notes, marked: bool) -> String {
    let mark = if marked { '>' } else { ' ' };
    let encoding = match isa::length(bits) {
        2 => format!("{:04x}", bits & 0xffff),
        _ => format!("{bits:08x}"),
    };
    let assembly = isa::disassemble(bits, pc, program.xlen);
    match notes.get(&pc) {
        Some(note) => format!("{mark} {pc:8x}: {encoding:8}  {assembly:36} # {note}\n"),
        None => format!("{mark} {pc:8x}: {encoding:8}  {assembly}\n"),
    }
}

/// The listing's comments on a hart's racing accesses, page-table changes, waits for interrupts,
/// locks and streams.
pub fn notes(program: &Program, hart: usize) -> Notes {
    let steps = program
        .sections
        .iter()
        .flat_map(|section| &section.steps[hart]);
    let mut rounds = FxHashMap::default();
    for step in steps.filter(|step| step.action.half() != Some(Half::High)) {
        rounds.entry(step.pc).or_insert((step, 0)).1 += 1;
    }
    let races = rounds.into_values().filter_map(|(first, count)| {
        let note = race_note(first)?;
        Some(match count {
            1 => (first.pc, note),
            _ => (first.pc, format!("{note}, in the first of {count} rounds")),
        })
    });
    let zones = program.harts[hart]
        .checks
        .iter()
        .filter_map(|check| match &check.expectation {
            Expectation::Interrupt(landing) => {
                Some((landing.zone.start, "landing zone".to_owned()))
            }
            _ => None,
        });
    let workloads = program.sections.iter().flat_map(|s| &s.workloads);
    let workloads = workloads.flat_map(|workload| workload_notes(workload, hart));
    races
        .chain(translation_notes(program, hart))
        .chain(zones)
        .chain(workloads)
        .collect()
}

/// The listing's comments on the code of `hart` in a lock, queue or stream, each with its pc.
fn workload_notes(workload: &Workload, hart: usize) -> impl Iterator<Item = (u64, String)> {
    let participants = workload.participants.iter().filter(move |p| p.hart == hart);
    participants.flat_map(|p| &p.code).map(|code| {
        let form = if code.is_constrained {
            ", in a constrained loop"
        } else {
            ""
        };
        (
            code.pcs.start,
            format!("{}: {}{form}", workload.algorithm, code.activity),
        )
    })
}

/// The listing's comments on the writes of `hart` to page-table entries, and on its accesses
/// through such entries.
fn translation_notes(program: &Program, hart: usize) -> impl Iterator<Item = (u64, String)> {
    let all = program.harts.iter().flat_map(|plan| &plan.translations);
    let changes = all.filter_map(|translation| translation.change.as_ref());
    let writes = changes.filter(move |c| c.hart == hart).map(|change| {
        let (old, new) = (change.old, change.new_entry());
        (
            change.pc,
            format!("level {} entry: {old}, now {new}", old.level),
        )
    });
    let accesses = program.harts[hart].translations.iter();
    let accesses = accesses.filter_map(|access| {
        let note = format!("at {:#x}: {}", access.address, access.walk.last()?);
        Some((access.pc, note))
    });
    accesses.chain(writes)
}

/// The listing's comment on a racing access. `None` for a fence or a branch.
fn race_note(step: &Step) -> Option<String> {
    let address = step.address;
    match step.action {
        Action::Load { .. } | Action::LoadReserved { .. } => {
            Some(format!("races: reads {address:#x}"))
        }
        Action::Store { value } | Action::StoreConditional { value, .. } => {
            Some(format!("races: writes {value:#x} to {address:#x}"))
        }
        Action::Amo { operand, .. } => {
            Some(format!("races: updates {address:#x} with {operand:#x}"))
        }
        Action::CompareSwap { value, .. } => {
            Some(format!("races: may write {value:#x} to {address:#x}"))
        }
        Action::ZeroBlock => Some(format!("races: zeroes the block at {address:#x}")),
        Action::Fence | Action::Branch => None,
    }
}
