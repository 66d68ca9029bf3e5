//! A program as text. Listings are for reading: the blocks lie at scattered, fixed addresses.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::{Action, Block, Expectation, Program, Step};
use crate::isa;

/// Every hart's blocks in the order of execution, then the firmware.
pub fn whole(program: &Program) -> String {
    let mut text = format!(
        "# Program {} of seed {}: {} harts, {} sections, {} test instructions.\n",
        program.index,
        program.seed,
        program.harts.len(),
        program.sections.len(),
        program.instructions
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
        let code = lines(program, routine.range.start, bytes, &FxHashMap::default());
        if !code.is_empty() {
            let _ = write!(text, "\n# Firmware: {}\n{code}", routine.role.describe());
        }
    }
    text
}

pub fn block(program: &Program, hart: usize, block: &Block) -> String {
    lines(program, block.pc, block.bytes.into(), &notes(program, hart))
}

/// The instruction at `pc`, as it was before the run.
pub fn instruction(program: &Program, pc: u64) -> Option<String> {
    Some(isa::disassemble(program.code_at(pc)?, pc, program.xlen))
}

fn lines(program: &Program, start: u64, bytes: u64, notes: &FxHashMap<u64, String>) -> String {
    let mut text = String::new();
    let mut pc = start;
    while pc.wrapping_sub(start) < bytes
        && let Some(bits) = program.code_at(pc)
    {
        let length = isa::length(bits);
        let encoding = match length {
            2 => format!("{:04x}", bits & 0xffff),
            _ => format!("{bits:08x}"),
        };
        let assembly = isa::disassemble(bits, pc, program.xlen);
        let _ = match notes.get(&pc) {
            Some(note) => writeln!(text, "  {pc:8x}: {encoding:8}  {assembly:36} # {note}"),
            None => writeln!(text, "  {pc:8x}: {encoding:8}  {assembly}"),
        };
        pc = pc.wrapping_add(length as u64);
    }
    text
}

/// What marks the racing accesses and the landing zones of a hart, by pc.
fn notes(program: &Program, hart: usize) -> FxHashMap<u64, String> {
    let steps = program
        .sections
        .iter()
        .flat_map(|section| &section.steps[hart]);
    let races = steps.filter_map(|step| Some((step.pc, race_note(step)?)));
    let zones = program.harts[hart]
        .checks
        .iter()
        .filter_map(|check| match &check.expectation {
            Expectation::Interrupt(landing) => {
                Some((landing.zone.start, "landing zone".to_owned()))
            }
            _ => None,
        });
    races.chain(zones).collect()
}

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
        Action::Fence | Action::Branch => None,
    }
}
