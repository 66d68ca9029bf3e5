//! Describes a hart's privilege mode, address translation and PMP state at the instruction where it
//! trapped, or should have trapped.
//!
//! That state is the same in every legal run, so the fault-free model shows it for any target.

use std::fmt::Write;

use super::reference::{data_address, data_mode, fetch, translate};
use crate::{
    backend::model::Model,
    isa::{Class, Csr, Mode, pmp, status},
    iss::{Hart, Memory},
    profile::Profile,
    program::{Place, Program},
};

/// Describes the hart's state at `place`. `None` if a correct core never gets there. `omit_walk`
/// leaves out the page-table entries, for a diagnosis that lists them already.
pub fn describe(
    program: &Program,
    profile: &Profile,
    place: Place,
    omit_walk: bool,
) -> Option<String> {
    let (mut text, mut is_next) = (None, false);
    Model::new(profile).trace(&program.image, 0, &mut |id, hart, memory| {
        let is_there = id == place.hart && hart.pc == place.pc && text.is_none();
        // If `place` is a jump, its planned trap is the fetch fault at the jump's target, one step
        // later.
        let is_faulting_target = id == place.hart
            && std::mem::replace(&mut is_next, is_there)
            && fetch(hart, memory).is_none();
        if is_there || is_faulting_target {
            text = Some(state(hart, memory, profile, omit_walk));
        }
    });
    text
}

fn mode_name(mode: Mode) -> &'static str {
    match mode {
        Mode::Machine => "M-mode",
        Mode::Supervisor => "S-mode",
        Mode::User => "U-mode",
    }
}

/// Describes the hart's mode, and the translation and protection of its next access. `omit_walk`
/// leaves out the page-table entries.
fn state(hart: &Hart, memory: &Memory, profile: &Profile, omit_walk: bool) -> String {
    let mut text = format!(
        "At {:#x} the reference simulator is in {}",
        hart.pc,
        mode_name(hart.mode)
    );
    let bit = |mask: u64| u8::from(hart.csr(Csr::MSTATUS) & mask != 0);
    if profile.has_mode(Mode::User) {
        let _ = write!(text, ", with MPRV {}", bit(status::MPRV));
    }
    if hart.has_csr(Csr::SATP) {
        let _ = write!(
            text,
            ", SUM {}, MXR {} and satp {:#x}",
            bit(status::SUM),
            bit(status::MXR),
            hart.csr(Csr::SATP)
        );
    }
    let inst = fetch(hart, memory).and_then(|(.., inst)| inst);
    let (what, address, size, mode) =
        match inst.and_then(|inst| Some((inst.op, data_address(hart, inst)?))) {
            Some((op, address)) => {
                let what = if matches!(op.class(), Class::Load | Class::Lr) {
                    "load"
                } else {
                    "access"
                };
                (what, address, op.size().max(1), data_mode(hart))
            }
            None => ("fetch", hart.pc, 2, hart.mode),
        };
    let (entries, physical) = translate(hart, memory, address, mode);
    let _ = write!(
        text,
        ".\nIts {what} at {address:#x} is checked for {}",
        mode_name(mode)
    );
    let _ = match physical {
        _ if entries.is_empty() && physical.is_some() => writeln!(text, ", and is not translated."),
        Some(physical) => writeln!(text, ", and the page tables lead to {physical:#x}."),
        None => writeln!(text, ", and the page tables lead to no frame."),
    };
    for entry in entries.iter().filter(|_| !omit_walk) {
        let _ = writeln!(
            text,
            "  level {}, at {:#x}: {:#x}, {entry}",
            entry.level, entry.address, entry.value
        );
    }
    if let Some(physical) = physical.filter(|_| profile.pmp.regions > 0) {
        let _ = match hart.pmp_entry(physical, size) {
            Some((index, range, config)) => {
                let flags = [
                    (pmp::LOCKED, 'L'),
                    (pmp::X, 'X'),
                    (pmp::W, 'W'),
                    (pmp::R, 'R'),
                ];
                let flags = String::from_iter(
                    flags.map(|(bit, letter)| if config & bit != 0 { letter } else { '-' }),
                );
                writeln!(
                    text,
                    "PMP entry {index} is the first to match: {:#x}..{:#x}, {flags}.",
                    range.start, range.end
                )
            }
            None => writeln!(text, "No PMP entry matches."),
        };
    }
    text
}
