//! Finds the log entry, CSR or instruction that a finding is about.

use crate::{
    finding::{Finding, Kind},
    isa::{self, Csr},
    program::{Check, Ending, Expectation, Place, Quantity, Register, Role},
};

/// The log entry that the diagnosis is about, with its logged value.
pub(super) fn wrong_check(finding: &Finding) -> Option<(&Check, u64)> {
    let concerns_races = finding.diagnosis.cycle.is_some();
    let place = finding
        .diagnosis
        .places
        .last()
        .filter(|_| !concerns_races)?;
    let checks = finding.program.harts.get(place.hart)?.checks.iter();
    let is_finished = finding.observation.ending == Ending::Finished;
    let mut logged = checks
        .filter(|check| check.pc == place.pc && Some(check.section) == finding.diagnosis.section)
        .filter_map(|check| Some((check, check.slot.read(&finding.observation)?)))
        .filter(|(check, seen)| is_finished || !check.slot.is_unwritten(*seen));
    logged.find(|&(check, seen)| match check.expectation {
        Expectation::Value { value, mask, .. } => (seen ^ value) & mask != 0,
        Expectation::StoreConditionalFails => seen == 0,
        Expectation::Interrupt(_) => finding.diagnosis.kind == Kind::Interrupt,
    })
}

/// The CSR that was read wrong, in the log or at the end, with its wrong bits.
pub(super) fn wrong_csr(finding: &Finding) -> Option<(Csr, u64)> {
    if let Some((check, seen)) = wrong_check(finding) {
        let Expectation::Value { of, value, mask } = &check.expectation else {
            return None;
        };
        return match *of {
            // A wrong cause or epc means that the trap was taken wrongly, not that a CSR is broken.
            Quantity::TrapCsr(Csr::MCAUSE | Csr::SCAUSE | Csr::MEPC | Csr::SEPC) => None,
            Quantity::Csr(csr) | Quantity::TrapCsr(csr) => Some((csr, (seen ^ value) & mask)),
            Quantity::MisaChange => Some((Csr::MISA, seen)),
            Quantity::CycleCountError => Some((Csr::MCYCLE, *mask)),
            _ => None,
        };
    }
    let snapshots = finding.observation.harts.iter().zip(&finding.program.harts);
    let mut wrong = snapshots.flat_map(|(snapshot, plan)| {
        plan.end.iter().filter_map(move |expected| {
            let seen = expected.register.read(snapshot.as_ref()?)?;
            Some((expected.register, (seen ^ expected.value) & expected.mask))
        })
    });
    match wrong.find(|&(_, bits)| bits != 0)? {
        (Register::Csr(csr), bits) if finding.observation.ending == Ending::Finished => {
            Some((csr, bits))
        }
        _ => None,
    }
}

/// The first log entry that `hart` never wrote.
pub(super) fn next_check(finding: &Finding, hart: usize) -> Option<&Check> {
    let mut checks = finding.program.harts.get(hart)?.checks.iter();
    checks.find(|Check { slot, .. }| {
        (slot.read(&finding.observation)).is_some_and(|value| slot.is_unwritten(value))
    })
}

/// For a hang: finds a hart that has left its code instead of taking its next planned exception,
/// and gives the place of that exception.
pub(super) fn missed_trap(finding: &Finding) -> Option<Place> {
    let Finding {
        program,
        observation,
        ..
    } = finding;
    let mut harts = observation.harts.iter().enumerate();
    harts.find_map(|(hart, snapshot)| {
        let pc = snapshot.as_ref()?.pc;
        let is_astray = program.block_at(hart, pc).is_none()
            && matches!(program.routine_at(pc), None | Some(Role::Start));
        let next = next_check(finding, hart)?;
        let is_trap = matches!(
            next.expectation,
            Expectation::Value {
                of: Quantity::TrapCsr(_),
                ..
            }
        );
        (is_astray && is_trap).then_some(Place { hart, pc: next.pc })
    })
}

/// The instruction that the failure is about.
pub(super) fn blamed_place(finding: &Finding) -> Option<Place> {
    match finding.diagnosis.kind {
        Kind::Hang => missed_trap(finding),
        _ => finding.diagnosis.places.last().copied(),
    }
}

/// The encoding of the instruction that the failure is about, unless it lies outside the program.
pub(super) fn blamed_encoding(finding: &Finding) -> Option<u32> {
    let bits = finding.program.code_at(blamed_place(finding)?.pc)?;
    Some(if isa::length(bits) == 2 {
        bits & 0xffff
    } else {
        bits
    })
}
