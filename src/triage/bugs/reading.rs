//! Works out what went wrong from a finding alone, with no further run.

use std::collections::BTreeSet;

use super::{
    blame::{blamed_encoding, blamed_place, missed_trap, next_check, wrong_check, wrong_csr},
    landings::has_wrong_epc,
    pairs::fence_name,
    pattern::{BugPattern, Prelude, STATUS_FIELDS, StaleEntry},
};
use crate::{
    finding::{Cause, Finding, Kind},
    isa::{self, Class, Csr, Inst, Op},
    program::{
        Action, Algorithm, Check, Ending, Expectation, Place, Program, Quantity, Role, Step,
        Violation,
    },
    rvwmo::Rule,
};

/// How many racing accesses before a load may still be in flight with it.
const ACCESSES_IN_FLIGHT: usize = 8;
/// The code that makes an access's address dependency lies within this many instructions before it.
const DEPENDENCY_INSTRUCTIONS: usize = 4;

/// The bug that a finding suggests before it is reduced. `None` for a failed RTL assertion, which
/// identifies its bug by itself.
pub fn first_impression(finding: &Finding) -> Option<BugPattern> {
    let diagnosis = &finding.diagnosis;
    (diagnosis.kind != Kind::Assertion).then(|| suggested_pattern(finding, &diagnosis.cause))
}

/// The bug pattern that a finding suggests. `needs` is the most specific kind of code that the
/// failure is known to need.
pub(super) fn suggested_pattern(finding: &Finding, needs: &Cause) -> BugPattern {
    let diagnosis = &finding.diagnosis;
    let check = wrong_check(finding);
    let expectation = check.map(|(check, _)| &check.expectation);
    let is_of_reservations = diagnosis.cause == Cause::Reservations;
    // A page fault that only leaves a wrong `mstatus` was translated right.
    let is_of_status = matches!(wrong_csr(finding), Some((Csr::MSTATUS | Csr::SSTATUS, _)));
    if let Some(entry) = stale_entry(finding).filter(|_| !is_of_status) {
        return BugPattern::StaleTranslation(entry);
    }
    match (diagnosis.kind, expectation) {
        (Kind::MemoryOrder, Some(Expectation::StoreConditionalFails)) => BugPattern::UnreservedSc,
        (Kind::MemoryOrder, _) if is_of_reservations => match named_amos(finding).is_empty() {
            true => BugPattern::Atomicity,
            false => BugPattern::AtomicsOverlap,
        },
        (Kind::MemoryOrder, _) if diagnosis.cycle.is_some() => cycle_bug_pattern(finding),
        (Kind::MemoryOrder, Some(_)) if diagnosis.cause == Cause::Memory => BugPattern::Workload,
        (Kind::MemoryOrder, _) => BugPattern::WrongValue(diagnosis.cause.clone()),
        (Kind::Hang, _) if is_of_reservations => BugPattern::Starvation,
        (Kind::Hang, _) if is_in_lock(finding) => BugPattern::Workload,
        (Kind::Hang, _) => match missed_trap(finding).and(blamed_encoding(finding)) {
            Some(bits) => BugPattern::Exception(family_of_encoding(&finding.program, bits)),
            None => BugPattern::Hang(None),
        },
        // Only a stream's own check names this cause.
        (Kind::State, _) if diagnosis.cause == Cause::Memory => BugPattern::Stream {
            is_shared: harts_of_streams(finding).len() > 1,
        },
        // The hart took another trap in place of the interrupt. The cause and the epc that it
        // logged were left from an earlier interrupt, so only the vector is wrong.
        (
            Kind::Trap,
            Some(Expectation::Value {
                of: Quantity::VectorEntry,
                ..
            }),
        ) if is_pending_landing(finding) => BugPattern::PendingInterrupt,
        (Kind::Interrupt, _) => interrupt_bug_pattern(finding, check),
        _ => match privileged_bug_pattern(finding, check) {
            Some(
                status @ BugPattern::Csr {
                    csr: Csr::MSTATUS, ..
                },
            ) => status,
            // Whether a page faults is up to the TLB, and not to the instruction.
            Some(_) if concerns_page_fault(check) && is_privileged(needs) => {
                BugPattern::WrongValue(Cause::Translation)
            }
            // A wrong operand can also cause a wrong CSR value or trap. So blame the CSR or the
            // trap only if the failure may need privileged code.
            Some(pattern) if is_privileged(needs) => pattern,
            _ => BugPattern::WrongValue(needs.clone()),
        },
    }
}

/// Whether the failure is about an interrupt that was pending before it was enabled.
pub(super) fn is_pending_landing(finding: &Finding) -> bool {
    blamed_place(finding).is_some_and(|place| {
        let mut checks = finding.program.harts[place.hart].checks.iter();
        checks.any(|check| match &check.expectation {
            Expectation::Interrupt(landing) => check.pc == place.pc && landing.pending,
            _ => false,
        })
    })
}

/// The kind of page-table entry whose change the failing access missed, if it has one on record.
fn stale_entry(finding: &Finding) -> Option<StaleEntry> {
    let place = blamed_place(finding).filter(|_| finding.diagnosis.cause == Cause::Translation)?;
    let translations = &finding.program.harts.get(place.hart)?.translations;
    let at = |pc| translations.iter().find(|seen| seen.pc == pc);
    // A wrong fetch fault is placed in the fetched page, and not at the jump to it.
    let next_to_log = || at(next_check(finding, place.hart)?.pc);
    let change = at(place.pc).or_else(next_to_log)?.change.as_ref()?;
    Some(match change.old.is_pointer() {
        true => StaleEntry::Pointer,
        false => stale_leaf(finding),
    })
}

/// Whether the failing instruction used its page for data or for code.
pub(super) fn stale_leaf(finding: &Finding) -> StaleEntry {
    let program = &finding.program;
    // A hang may name no instruction. Then the last access through a changed entry stands for it.
    let hangs = finding.diagnosis.kind == Kind::Hang;
    let last_access = || {
        let mut all = program.harts.iter().flat_map(|plan| &plan.translations);
        let last = all.rfind(|access| access.change.is_some())?;
        (program.code_at(last.pc)).filter(|_| hangs)
    };
    let bits = blamed_encoding(finding).or_else(last_access);
    match bits.and_then(|bits| isa::decode(bits, program.xlen)) {
        Some(inst) if inst.op.class() != Class::Jump => StaleEntry::Data,
        None if hangs => StaleEntry::Data,
        _ if finding.diagnosis.places.is_empty() => StaleEntry::Data,
        _ => StaleEntry::Code,
    }
}

/// Whether the wrong log entry is the cause of a trap, and a page fault was due or seen.
fn concerns_page_fault(check: Option<(&Check, u64)>) -> bool {
    use isa::Cause::*;
    let Some((check, seen)) = check else {
        return false;
    };
    let Expectation::Value {
        of: Quantity::TrapCsr(Csr::MCAUSE | Csr::SCAUSE),
        value,
        ..
    } = check.expectation
    else {
        return false;
    };
    [value, seen]
        .map(isa::Cause::from_code)
        .iter()
        .any(|cause| matches!(cause, Some(FetchPageFault | LoadPageFault | StorePageFault)))
}

/// Whether the failure showed in a section in which its hart could be interrupted anywhere.
pub fn is_in_window(finding: &Finding) -> bool {
    let place = blamed_place(finding).zip(finding.diagnosis.section);
    place.is_some_and(|(place, section)| {
        let mut windows = finding.program.harts[place.hart].interrupt_windows.iter();
        windows.any(|window| window.sections.contains(&section))
    })
}

/// The AMOs among the instructions that the failure is about.
pub(super) fn named_amos(finding: &Finding) -> Vec<Op> {
    let (program, places) = (&finding.program, &finding.diagnosis.places);
    let named = (places.iter()).filter_map(|at| isa::decode(program.code_at(at.pc)?, program.xlen));
    named
        .map(|inst| inst.op)
        .filter(|op| op.class() == Class::Amo)
        .collect()
}

/// The harts that run a stream in the section in which the failure showed.
fn harts_of_streams(finding: &Finding) -> BTreeSet<usize> {
    let section = finding
        .diagnosis
        .section
        .and_then(|index| finding.program.sections.get(index));
    let workloads = section.into_iter().flat_map(|section| &section.workloads);
    let streams = workloads.filter(|workload| workload.algorithm == Algorithm::Stream);
    streams
        .flat_map(|stream| &stream.participants)
        .map(|participant| participant.hart)
        .collect()
}

/// Whether the failure is about an instruction of a lock or queue.
fn is_in_lock(finding: &Finding) -> bool {
    let workloads = finding
        .program
        .sections
        .iter()
        .flat_map(|section| &section.workloads);
    let mut participants = workloads
        .filter(|w| w.algorithm.is_lock_or_queue())
        .flat_map(|w| &w.participants);
    finding.diagnosis.places.last().is_some_and(|place| {
        participants.any(|p| p.hart == place.hart && p.code_at(place.pc).is_some())
    })
}

/// Whether a failure of this cause may come from a CSR, a counter or a trap. True if the cause is
/// not known.
fn is_privileged(cause: &Cause) -> bool {
    use Cause::*;
    matches!(
        cause,
        Privileged | Counters | InterruptDelivery | NotIsolated
    )
}

/// The bug pattern of a wrong CSR, `minstret` count or trap, if the finding shows one.
fn privileged_bug_pattern(finding: &Finding, check: Option<(&Check, u64)>) -> Option<BugPattern> {
    if let Some((csr, bits)) = wrong_csr(finding) {
        let csr = machine_counterpart(csr);
        let field = match csr {
            Csr::MSTATUS => status_field(bits),
            // A bit 0 that is not tied to zero is another bug than a wrong address.
            Csr::MEPC if bits == 1 => 1,
            _ => 0,
        };
        return Some(BugPattern::Csr { csr, field });
    }
    let at_fault =
        || blamed_encoding(finding).map(|bits| family_of_encoding(&finding.program, bits));
    match check.map(|(check, _)| &check.expectation) {
        Some(Expectation::Value {
            of: Quantity::Retired(_),
            ..
        }) => Some(BugPattern::Counter),
        _ if finding.diagnosis.kind != Kind::Trap => None,
        Some(_) => Some(BugPattern::Exception(
            at_fault().unwrap_or("a fetch".into()),
        )),
        None => at_fault().map(BugPattern::UnplannedTrap),
    }
}

/// The lowest field of `mstatus` that has one of `bits`.
pub(super) fn status_field(bits: u64) -> u64 {
    let lowest = bits & bits.wrapping_neg();
    let mut fields = STATUS_FIELDS.into_iter().map(|(field, _)| field);
    fields.find(|field| field & lowest != 0).unwrap_or(lowest)
}

/// Each S-mode CSR with its M-mode counterpart. A core most likely uses the same logic for both.
pub(super) const CSR_COUNTERPARTS: [(Csr, Csr); 8] = [
    (Csr::SSTATUS, Csr::MSTATUS),
    (Csr::SIE, Csr::MIE),
    (Csr::SIP, Csr::MIP),
    (Csr::STVEC, Csr::MTVEC),
    (Csr::SSCRATCH, Csr::MSCRATCH),
    (Csr::SEPC, Csr::MEPC),
    (Csr::SCAUSE, Csr::MCAUSE),
    (Csr::STVAL, Csr::MTVAL),
];

/// The M-mode CSR that corresponds to an S-mode one. Any other CSR is returned as it is.
pub(super) fn machine_counterpart(csr: Csr) -> Csr {
    let twins = CSR_COUNTERPARTS
        .into_iter()
        .find(|&(supervisor, _)| supervisor == csr);
    twins.map_or(csr, |(_, machine)| machine)
}

/// Which kind of interrupt bug a finding of `Kind::Interrupt` suggests.
fn interrupt_bug_pattern(finding: &Finding, check: Option<(&Check, u64)>) -> BugPattern {
    let Finding {
        program,
        observation,
        diagnosis,
        ..
    } = finding;
    let windows = program
        .harts
        .iter()
        .flat_map(|hart| &hart.interrupt_windows);
    let violations = Vec::from_iter(windows.filter_map(|window| window.violation(observation)));
    let waits_in_window = (diagnosis.places.iter())
        .any(|place| program.routine_at(place.pc) == Some(Role::InterruptWait));
    match check.map(|(check, seen)| (&check.expectation, seen)) {
        Some((Expectation::Interrupt(landing), seen)) => {
            // The fill of an unwritten log entry has its top bit set too.
            let is_unlogged = check.is_some_and(|(check, _)| check.slot.is_unwritten(seen));
            let is_interrupt = program.xlen.signed(seen) < 0 && !is_unlogged;
            if is_interrupt && landing.others >> (seen % 64) & 1 == 1 {
                BugPattern::InterruptPriority
            } else if landing.pending && !has_wrong_epc(finding) {
                BugPattern::PendingInterrupt
            } else if is_unlogged {
                BugPattern::WrongValue(Cause::NotIsolated)
            } else if is_interrupt && seen != landing.cause {
                BugPattern::StrayInterrupt
            } else {
                BugPattern::ImpreciseInterrupt(None)
            }
        }
        None if observation.ending == Ending::Watchdog => match waits_in_window {
            true => BugPattern::WindowInterrupt,
            false => BugPattern::LostInterrupt,
        },
        _ if violations.contains(&Violation::OutOfTurn) => BugPattern::InterruptPriority,
        _ if violations.contains(&Violation::NotRaised) => BugPattern::WindowInterrupt,
        _ if diagnosis.cause == Cause::InterruptPrecision => BugPattern::ImpreciseInterrupt(None),
        _ => BugPattern::StrayInterrupt,
    }
}

/// All that may be to blame for a forbidden cycle: its rules, its fences and what precedes its
/// loads.
fn cycle_bug_pattern(finding: &Finding) -> BugPattern {
    let rules = &finding.diagnosis.rules;
    let harts_with = |wanted| rules.iter().filter(move |&&(_, rule)| rule == wanted);
    BugPattern::Cycle {
        rules: rules.iter().map(|&(_, rule)| rule).collect(),
        fences: (harts_with(Rule::Fence).flat_map(|&(hart, _)| fences(finding, hart))).collect(),
        preludes: (harts_with(Rule::ReadRead).flat_map(|&(hart, _)| preludes(finding, hart)))
            .collect(),
    }
}

/// The fences of `hart` that the forbidden execution needs, as an erratum names them.
pub(super) fn fences(finding: &Finding, hart: usize) -> BTreeSet<String> {
    let program = &finding.program;
    let places = finding
        .diagnosis
        .places
        .iter()
        .filter(|place| place.hart == hart);
    let name = |place: &Place| {
        let inst = isa::decode(program.code_at(place.pc)?, program.xlen)?;
        (inst.op.class() == Class::Fence).then(|| fence_name(inst))
    };
    places.filter_map(name).collect()
}

/// The LRs, wider stores and divisions that come shortly before those loads of `hart` which are
/// part of the forbidden execution.
pub(super) fn preludes(finding: &Finding, hart: usize) -> BTreeSet<Prelude> {
    let Finding {
        program, diagnosis, ..
    } = finding;
    let section = diagnosis
        .section
        .and_then(|index| program.sections.get(index));
    let steps = section.map_or(&[][..], |section| &section.steps[hart]);
    let is_needed = |step: &Step| diagnosis.places.contains(&Place { hart, pc: step.pc });
    let code = code_of(program, hart);
    let follows_division = |step: &Step| {
        let before = code.iter().take_while(|(pc, _)| *pc != step.pc).count();
        let dependency = &code[before.saturating_sub(DEPENDENCY_INSTRUCTIONS)..before];
        !step.address_sources.is_empty() && dependency.iter().any(|(_, inst)| is_division(inst.op))
    };
    let mut found = BTreeSet::new();
    for (index, load) in steps.iter().enumerate() {
        if load.action.read_log().is_none() || !is_needed(load) {
            continue;
        }
        let in_flight = steps[index.saturating_sub(ACCESSES_IN_FLIGHT)..=index].iter();
        for step in in_flight.filter(|step| step.address / 8 == load.address / 8) {
            match step.action {
                Action::LoadReserved { .. } if step.pc != load.pc && is_needed(step) => {
                    found.insert(Prelude::Lr)
                }
                Action::Store { .. } if step.size > load.size => found.insert(Prelude::WiderStore),
                Action::Load { .. } if follows_division(step) => found.insert(Prelude::Division),
                _ => false,
            };
        }
    }
    found
}

/// The instructions in the blocks of `hart`, each with its pc.
pub(super) fn code_of(program: &Program, hart: usize) -> Vec<(u64, Inst)> {
    let mut code = Vec::new();
    for block in &program.harts[hart].blocks {
        let mut offset = 0;
        while let Some(bits) = program.code_at(block.address + offset)
            && offset < block.bytes.into()
        {
            code.extend(isa::decode(bits, program.xlen).map(|inst| (block.pc + offset, inst)));
            offset += isa::length(bits) as u64;
        }
    }
    code
}

/// A name for the group of instructions that the encoding `bits` belongs to, such as "a load".
fn family_of_encoding(program: &Program, bits: u32) -> String {
    match isa::decode(bits, program.xlen) {
        Some(inst) if inst.op.size() > 0 && inst.op.rd().is_none() => "a store".into(),
        Some(inst) if inst.op.class() == Class::Load => "a load".into(),
        Some(inst) => family(inst.op),
        None => format!("the word {bits:#x}"),
    }
}

pub(super) fn is_division(op: Op) -> bool {
    use Op::*;
    matches!(op, Div | Divu | Divw | Divuw | Rem | Remu | Remw | Remuw)
}

pub(super) fn is_comparing_amo(op: Op) -> bool {
    op.mnemonic().starts_with("amomin") || op.mnemonic().starts_with("amomax")
}

/// A name for the instructions that share their logic with `op`, and so most likely its bug.
pub(super) fn family(op: Op) -> String {
    match op.class() {
        Class::MulDiv if is_division(op) => "a division".into(),
        Class::MulDiv => "a multiplication".into(),
        Class::Load => format!("a {}-byte load", op.size()),
        Class::Store => format!("a {}-byte store", op.size()),
        Class::Csr => "a CSR instruction".into(),
        Class::Amo if is_comparing_amo(op) => "a minimum or maximum AMO".into(),
        // Drop the mnemonic's suffix, which gives only a size or a floating-point format.
        _ if op.size() > 0 || op.class() == Class::Float => {
            op.mnemonic().split('.').next().unwrap_or_default().into()
        }
        _ => op.mnemonic().into(),
    }
}
