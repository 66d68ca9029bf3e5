//! The listing of a reduced program: its test instructions alone.

use std::fmt::Write;

use super::{debug_info::DebugInfo, fragment::StartState};
use crate::{
    isa::{self, Csr, Reg, RegFile},
    program::{Program, listing},
};

/// Lists the test instructions of a reduced program, and the state in which each hart starts.
pub fn reduced_listing(program: &Program, info: &DebugInfo) -> String {
    let mut text = format!(
        "# {} test instructions, and any waiting loops. program.s has the set-up, the barriers, the trap\n\
         # handlers and the checks round them, and what `...` stands for.\n",
        program.listed_instructions()
    );
    for (hart, start) in info.start_states.iter().enumerate() {
        let Some(start) = start else { continue };
        let stretches = test_code(program, info, hart);
        let _ = writeln!(text, "\nhart{hart}:  # starts in {}", describe(start));
        for initial in info.initial_registers.iter().filter(|r| r.hart == hart) {
            let mut pcs = stretches.iter().flatten();
            if pcs.any(|&pc| reads_register(program, pc, initial.file, initial.reg)) {
                let name = initial.reg.name(initial.file);
                let _ = writeln!(text, "  # {name} = {:#x}", initial.value);
            }
        }
        let stretches = stretches.iter();
        let stretches = stretches.map(|pcs| listing::instructions(program, hart, pcs));
        text += &stretches.collect::<Vec<_>>().join("  ...\n");
    }
    text
}

/// The pcs of a hart's test instructions, split wherever set-up or checking code interrupts them.
fn test_code(program: &Program, info: &DebugInfo, hart: usize) -> Vec<Vec<u64>> {
    let origins = info.instructions.iter();
    let origins: Vec<_> = origins.filter(|i| i.place.hart == hart).collect();
    origins
        .chunk_by(|a, b| a.is_bookkeeping == b.is_bookkeeping)
        .filter(|stretch| !stretch[0].is_bookkeeping)
        .map(|stretch| {
            let pcs = stretch.iter().map(|origin| origin.place.pc);
            pcs.filter(|&pc| program.code_at(pc).is_some()).collect()
        })
        .collect()
}

/// A hart's starting mode, and whether `satp` is set, in words for the listing.
fn describe(start: &StartState) -> String {
    let mode = format!("{:?}", start.mode).to_lowercase();
    let is_paged = |&(csr, value): &(Csr, u64)| csr == Csr::SATP && value != 0;
    match start.csrs.iter().any(is_paged) {
        true => format!("{mode} mode, with satp set"),
        false => format!("{mode} mode"),
    }
}

/// Whether the instruction at `pc` has `reg` as a source register.
fn reads_register(program: &Program, pc: u64, file: RegFile, reg: Reg) -> bool {
    let decode = |bits| isa::decode(bits, program.xlen);
    program.code_at(pc).and_then(decode).is_some_and(|inst| {
        let op = inst.op;
        let sources = [
            (op.rs1(), inst.rs1),
            (op.rs2(), inst.rs2),
            (op.rs3(), inst.rs3),
        ];
        sources.contains(&(Some(file), reg))
    })
}
