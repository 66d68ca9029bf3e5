//! Adds the state of the page tables to a diagnosis, if the failing access went through page tables
//! that the program changes.

use std::fmt::Write;

use super::view::RunView;
use crate::{
    finding::{Cause, Diagnosis},
    program::Translation,
};

/// Adds the page-table walk to the diagnosis of a wrong result or trap of `hart` at `pc`, if that
/// instruction has one on record.
pub fn explain_check(run: RunView, hart: usize, pc: u64, diagnosis: &mut Diagnosis) {
    if let Some(translation) = translation_at(run, hart, pc) {
        explain(run, translation, diagnosis);
    }
}

/// Adds the page-table walk to the diagnosis of an unplanned trap, if the trap came at the access
/// that `hart` was to log next, or in its page.
pub fn explain_stray_trap(run: RunView, hart: usize, epc: u64, diagnosis: &mut Diagnosis) {
    let next = run.unlogged_checks(hart).next();
    let translation = next.and_then(|check| translation_at(run, hart, check.pc));
    let is_at_epc = |t: &&Translation| t.pc == epc || t.address.abs_diff(epc) < 4096;
    if let Some(translation) = translation.filter(is_at_epc) {
        explain(run, translation, diagnosis);
    }
}

/// The page-table walk that the program has on record for the access of `hart` at `pc`, if any.
fn translation_at<'a>(run: RunView<'a>, hart: usize, pc: u64) -> Option<&'a Translation> {
    let mut translations = run.program.harts[hart].translations.iter();
    translations.find(|translation| translation.pc == pc)
}

/// Appends the page-table walk and its latest change to the diagnosis, and blames translation.
fn explain(run: RunView, translation: &Translation, diagnosis: &mut Diagnosis) {
    let Translation { address, satp, .. } = translation;
    let mut text = format!(
        "The virtual address is {address:#x}, and satp is {satp:#x}. The page tables hold:\n"
    );
    for entry in &translation.walk {
        let (level, address) = (entry.level, entry.address);
        let _ = writeln!(text, "  level {level}, at {address:#x}: {entry}");
    }
    if let Some(change) = &translation.change {
        let _ = writeln!(
            text,
            "Before that, hart {} changed the entry at {:#x}, with {}:\n  from {}\n  to   {}",
            change.hart,
            change.old.address,
            run.describe_instruction(change.pc),
            change.old,
            change.new_entry(),
        );
        for &pc in &change.fences {
            let _ = writeln!(text, "  then {}", run.describe_instruction(pc));
        }
    }
    text += "The manual lets no cached translation give another result here. Where a fault was due, \
             an illegal instruction means that the access succeeded.\n";
    diagnosis.details = format!("{}\n\n{text}", diagnosis.details.trim_end());
    diagnosis.cause = Cause::Translation;
}
