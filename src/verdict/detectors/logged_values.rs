//! Detects a log entry that differs from the reference simulator's value, an SC that should have
//! failed, or an interrupt that was taken imprecisely.

use std::fmt::Write;

use crate::{
    finding::{Cause, Diagnosis, Kind},
    isa::{self, Csr},
    program::{Check, Expectation, Landing, Place, PreciseState, Quantity},
    verdict::{
        context::{Context, Detection},
        criteria, translation,
        view::RunView,
        workloads,
    },
};

/// Reports the earliest wrong log entry: a wrong value, an SC that should have failed, or an
/// imprecise interrupt.
pub fn detect(run: RunView, _: &mut Context) -> Detection {
    Ok(first_wrong_check(run))
}

/// Diagnoses the wrong log entry in the earliest section. Harts share no deterministic values, so a
/// hart's first wrong entry cannot be the effect of another hart's.
fn first_wrong_check(run: RunView) -> Option<Diagnosis> {
    let first_per_hart = run
        .program
        .harts
        .iter()
        .enumerate()
        .filter_map(|(hart, plan)| {
            let logged = plan
                .checks
                .iter()
                .map_while(|check| Some((check, run.logged(check.slot)?)));
            logged.enumerate().find_map(|(index, (check, seen))| {
                Some((check.section, judge_check(run, hart, index, seen)?))
            })
        });
    first_per_hart
        .min_by_key(|(section, _)| *section)
        .map(|(_, diagnosis)| diagnosis)
}

/// The checks of the SCs of `section` that must fail, each with its hart and its index there.
fn failing_scs<'a>(
    run: RunView<'a>,
    section: usize,
) -> impl Iterator<Item = (usize, usize, &'a Check)> {
    let harts = run.program.harts.iter().enumerate();
    let checks = harts.flat_map(|(hart, plan)| {
        (0..)
            .zip(&plan.checks)
            .map(move |(index, check)| (hart, index, check))
    });
    checks.filter(move |(.., check)| {
        check.section == section && check.expectation == Expectation::StoreConditionalFails
    })
}

/// Diagnoses the first SC of `section` that succeeded although it had to fail, if any.
pub fn unreserved_sc(run: RunView, section: usize) -> Option<Diagnosis> {
    failing_scs(run, section)
        .find_map(|(hart, index, check)| judge_check(run, hart, index, run.logged(check.slot)?))
}

/// A paragraph on each SC of `section` that had to fail, and whose outcome is not in the
/// observation. The log that a SoC sends from a rerun has no such outcomes.
pub fn unseen_scs(run: RunView, section: usize) -> String {
    let is_unseen =
        |Check { slot, .. }: &&Check| run.logged(*slot).is_none_or(|seen| slot.is_unwritten(seen));
    let paragraph = |check: &Check| {
        let at = run.describe_instruction(check.pc);
        format!(
            "\nThe SC at {at} must fail, and this log does not show whether it did. It may have written the value.\n"
        )
    };
    let checks = failing_scs(run, section).map(|(.., check)| check);
    checks.filter(is_unseen).map(paragraph).collect()
}

/// Compares the logged value `seen` with what check `index` of `hart` expects.
pub fn judge_check(run: RunView, hart: usize, index: usize, seen: u64) -> Option<Diagnosis> {
    let check = &run.program.harts[hart].checks[index];
    let diagnosis = match &check.expectation {
        Expectation::Value { of, value, mask } => ((seen ^ value) & mask != 0).then(|| {
            let mut diagnosis = wrong_value(run, hart, check, of, value & mask, seen & mask);
            diagnosis.suspect = Some(run.suspect(hart, index));
            translation::explain_check(run, hart, check.pc, &mut diagnosis);
            diagnosis
        }),
        Expectation::StoreConditionalFails => {
            (seen == 0).then(|| sc_without_reservation(run, hart, check.pc))
        }
        Expectation::Interrupt(landing) => judge_landing(run, hart, landing, seen),
    };
    let diagnosis = Diagnosis {
        criterion: criteria::for_check(hart, check),
        ..diagnosis?
    };
    Some(diagnosis.at(check.section, Place { hart, pc: check.pc }))
}

/// The diagnosis for the SC at `pc`, which succeeded although `hart` held no reservation for it.
fn sc_without_reservation(run: RunView, hart: usize, pc: u64) -> Diagnosis {
    let at = run.describe_instruction(pc);
    let summary =
        format!("hart {hart}: the SC at {at} succeeded with no reservation: this SC must fail");
    let details = format!(
        "An SC must fail when another SC lies between it and the last LR, or when its \
         address is outside that LR's reservation set (`choices.reservation_bytes`).\n\n{}",
        run.excerpt(hart, pc..pc)
    );
    Diagnosis {
        cause: Cause::Reservations,
        ..Diagnosis::new(
            Kind::MemoryOrder,
            "sc without reservation",
            summary,
            details,
        )
    }
}

/// The diagnosis for a `check` of `hart` that logged `seen` in place of `expected`. `quantity` says
/// what the value is, such as a CSR.
fn wrong_value(
    run: RunView,
    hart: usize,
    check: &Check,
    quantity: &Quantity,
    expected: u64,
    seen: u64,
) -> Diagnosis {
    let at = run.describe_instruction(check.pc);
    let values = format!("{seen:#x}, expected {expected:#x}");
    let (kind, symptom, what) = match quantity {
        Quantity::TrapCsr(_) if check.slot.is_unwritten(seen) => {
            let what =
                format!("did not trap: no handler logged the exception that was due at {at}");
            (Kind::Trap, "missing".to_owned(), what)
        }
        Quantity::TrapCsr(_) if exception_not_taken(run, hart, check) => {
            let due = due_exception(run, hart, check);
            let what = format!("did not trap: {at} went on where this was due: {due}");
            let details = format!(
                "All that the hart logged before this was right. The illegal instruction that it then logged is only \
the zeros that lie where it must not come.\n\n{}",
                run.excerpt(hart, check.pc..check.pc)
            );
            return Diagnosis::new(
                Kind::Trap,
                format!("no {due}"),
                format!("hart {hart}: {what}"),
                details,
            );
        }
        Quantity::Signature => {
            let summary = format!("hart {hart}: a wrong result in section {}", check.section);
            let details = format!(
                "Every deterministic result of a hart is folded into its signature. That was right at \
                 the start of section {}, and at its end it is {values}.",
                check.section
            );
            return Diagnosis::wrong_signature(summary, details);
        }
        Quantity::Invariant {
            workload,
            invariant,
        } => {
            return workloads::diagnose_broken_invariant(
                run,
                hart,
                check,
                (*workload, *invariant),
                expected,
                seen,
            );
        }
        Quantity::Csr(csr) => (
            Kind::State,
            format!("{csr}"),
            format!("{csr} reads {values}, at {at}"),
        ),
        Quantity::TrapCsr(Csr::MCAUSE | Csr::SCAUSE) => {
            let (seen, expected) = (run.trap_cause(seen), run.trap_cause(expected));
            let kind = if seen.is_interrupt() {
                Kind::Interrupt
            } else {
                Kind::Trap
            };
            let what = format!("{seen} in place of {expected}, at {at}");
            (kind, format!("{seen} for {expected}"), what)
        }
        Quantity::TrapCsr(csr) => (
            Kind::Trap,
            format!("{csr}"),
            format!("{csr} is {values}, after the exception at {at}"),
        ),
        Quantity::VectorEntry => {
            let (seen, expected) = (seen.wrapping_sub(4), expected.wrapping_sub(4));
            let what = format!(
                "a trap entered the vector at {seen:#x}, expected {expected:#x}, for the interrupt that was due after {at}"
            );
            (Kind::Trap, "vector".to_owned(), what)
        }
        Quantity::Translated => (
            Kind::State,
            "remapped page".to_owned(),
            format!("a remapped page gave {values}, at {at}"),
        ),
        Quantity::PageTableEntry => (
            Kind::State,
            "page-table entry".to_owned(),
            format!("a page-table entry reads {values}, at {at}"),
        ),
        Quantity::MisaChange => (
            Kind::State,
            "misa".to_owned(),
            format!("a write of misa's own value changed its bits {seen:#x}, at {at}"),
        ),
        Quantity::CycleCountError => (
            Kind::State,
            "mcycle".to_owned(),
            format!("mcycle did not count on from the value written at {at}"),
        ),
        Quantity::Retired(mnemonic) => {
            let what = format!(
                "minstret advanced by {seen}, expected {expected}, across {mnemonic} at {:#x}",
                check.pc
            );
            (Kind::State, format!("minstret across {mnemonic}"), what)
        }
    };
    let excerpt = run.excerpt(hart, check.pc..check.pc);
    let details = format!("All that the hart logged before this was right.\n\n{excerpt}");
    let mut diagnosis = Diagnosis::new(kind, symptom, format!("hart {hart}: {what}"), details);
    // Blame interrupt delivery now, without rerunning to find the cause: mip depends on when an
    // interrupt line changed, so reruns would rarely repeat the failure.
    if *quantity == Quantity::Csr(Csr::MIP) {
        diagnosis.cause = Cause::InterruptDelivery;
    }
    diagnosis
}

/// The expected and the logged value of a trap CSR, for the exception that `check` is about. `csrs`
/// has the CSR's M-mode and S-mode forms, of which the handler logs one.
fn trap_csr(
    run: RunView,
    hart: usize,
    check: &Check,
    csrs: [Csr; 2],
) -> Option<(u64, Option<u64>)> {
    let checks = run.program.harts[hart].checks.iter();
    checks
        .filter(|other| other.pc == check.pc)
        .find_map(|other| match other.expectation {
            Expectation::Value {
                of: Quantity::TrapCsr(csr),
                value,
                ..
            } if csrs.contains(&csr) => Some((
                value,
                run.logged(other.slot)
                    .filter(|&seen| !other.slot.is_unwritten(seen)),
            )),
            _ => None,
        })
}

/// The name of the exception that `check` expects.
fn due_exception(run: RunView, hart: usize, check: &Check) -> String {
    let cause = trap_csr(run, hart, check, [Csr::MCAUSE, Csr::SCAUSE]);
    cause.map_or("an exception".to_owned(), |(due, _)| {
        run.trap_cause(due).to_string()
    })
}

/// Whether the hart ran past an instruction that had to trap. Zeros follow such an instruction, so
/// the hart then logs an illegal instruction at the end of the block.
fn exception_not_taken(run: RunView, hart: usize, check: &Check) -> bool {
    let block = run
        .program
        .block_at(hart, check.pc)
        .map(|index| &run.program.harts[hart].blocks[index]);
    let end = block.map(|block| block.pc.wrapping_add(block.bytes.into()));
    let cause = trap_csr(run, hart, check, [Csr::MCAUSE, Csr::SCAUSE]).and_then(|(_, seen)| seen);
    let epc = trap_csr(run, hart, check, [Csr::MEPC, Csr::SEPC]);
    cause == Some(isa::Cause::IllegalInstruction as u64)
        && epc.is_some_and(|(due, seen)| seen == end && seen != Some(due))
}

/// Checks that an interrupt had the expected `cause`, and an epc and registers that fit each other.
fn judge_landing(run: RunView, hart: usize, landing: &Landing, cause: u64) -> Option<Diagnosis> {
    let expected = run.trap_cause(landing.cause);
    // Give up if the run stopped inside the handler, before it had logged the epc and the registers
    // that show the hart's progress.
    let epc = run.logged(landing.epc)?;
    let witnesses = landing
        .witnesses
        .iter()
        .map(|&slot| run.logged(slot))
        .collect::<Option<_>>()?;
    let seen = PreciseState { epc, witnesses };
    let due = landing.precise.first().map_or(0, |state| state.epc);
    let is_other = run.trap_cause(cause).is_interrupt() && landing.others >> (cause % 64) & 1 == 1;

    let is_unlogged = landing.epc.is_unwritten(epc);
    let is_at_right_epc = landing.precise.iter().any(|state| state.epc == epc);
    let (symptom, what) = if is_other {
        let what = format!(
            "a {} was taken out of turn at {epc:#x}: of those pending, the {expected} was due",
            run.trap_cause(cause)
        );
        ("out of turn".to_owned(), what)
    } else if cause != landing.cause {
        let cause = run.trap_cause(cause);
        let what = match is_unlogged {
            true => format!(
                "the log lacks the {expected}: it was not taken, or the handler's stores were lost"
            ),
            false => format!(
                "{cause} at {} in place of a {expected}",
                run.describe_location(hart, epc)
            ),
        };
        (format!("{cause} for {expected}"), what)
    } else if landing.precise.contains(&seen) {
        return None;
    } else if landing.pending && !is_at_right_epc {
        let what = format!(
            "a pending {expected} was due at {due:#x}, once enabled, but its epc is {epc:#x}"
        );
        ("not taken at once".to_owned(), what)
    } else if is_at_right_epc {
        let what = format!(
            "an imprecise {expected}: the registers do not fit its epc, {}",
            run.describe_instruction(epc)
        );
        ("imprecise".to_owned(), what)
    } else {
        let what =
            format!("an imprecise {expected}: its epc, {epc:#x}, is not in the landing zone");
        ("imprecise".to_owned(), what)
    };

    let mut details = match cause == landing.cause {
        true => precision_details(landing, &seen),
        false if is_unlogged => "The log entry still holds what was there at reset.\n".to_owned(),
        false => format!(
            "The handler logged the cause {cause:#x}, and {:#x} was due.\n",
            landing.cause
        ),
    };
    let marked = if landing.pending {
        due..due
    } else {
        landing.zone.clone()
    };
    let _ = write!(details, "\n{}", run.excerpt(hart, marked));
    let summary = format!("hart {hart}: {what}");
    let mut diagnosis = Diagnosis::new(Kind::Interrupt, symptom, summary, details);
    if cause == landing.cause {
        diagnosis.cause = Cause::InterruptPrecision;
    }
    Some(diagnosis)
}

/// Describes an imprecise interrupt: the logged registers if its epc is legal, and otherwise the
/// epc.
fn precision_details(landing: &Landing, seen: &PreciseState) -> String {
    let list = |values: &mut dyn Iterator<Item = u64>| {
        Vec::from_iter(values.map(|value| format!("{value:#x}"))).join(", ")
    };
    let witnesses = |state: &PreciseState| list(&mut state.witnesses.iter().copied());
    let at_epc = Vec::from_iter(
        landing
            .precise
            .iter()
            .filter(|state| state.epc == seen.epc)
            .map(witnesses),
    );
    if at_epc.is_empty() {
        let mut epcs = Vec::from_iter(landing.precise.iter().map(|state| state.epc));
        epcs.sort_unstable();
        epcs.dedup();
        return format!(
            "The handler logged the epc {:#x}. A precise interrupt leaves one of: {}.\n",
            seen.epc,
            list(&mut epcs.into_iter())
        );
    }
    format!(
        "The epc is legal, but the registers that the code before it writes are not.\nThe handler logged:\n  {}\nWith that epc, a precise interrupt leaves one of:\n  {}\n",
        witnesses(seen),
        at_epc.join("\n  ")
    )
}
