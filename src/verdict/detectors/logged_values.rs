//! A log entry that differs from the reference simulator's value, an SC that should have failed, or
//! an interrupt that was taken imprecisely.

use std::fmt::Write;

use crate::{
    finding::{Cause, Diagnosis, Kind},
    isa::Csr,
    program::{Check, Expectation, Landing, Place, PreciseState, Quantity},
    verdict::{
        context::{Context, Detection},
        translation,
        view::RunView,
        workloads,
    },
};

pub fn detect(run: RunView, _: &mut Context) -> Detection {
    Ok(first_wrong_check(run))
}

/// The wrong log entry of the earliest section. Harts share no deterministic values, so each
/// hart's first wrong entry is its own fault.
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
    Some(diagnosis?.at(check.section, Place { hart, pc: check.pc }))
}

fn sc_without_reservation(run: RunView, hart: usize, pc: u64) -> Diagnosis {
    let at = run.describe_instruction(pc);
    let summary = format!("hart {hart}: the SC at {at} succeeded with no reservation");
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

fn wrong_value(
    run: RunView,
    hart: usize,
    check: &Check,
    of: &Quantity,
    expected: u64,
    seen: u64,
) -> Diagnosis {
    let at = run.describe_instruction(check.pc);
    let values = format!("{seen:#x}, expected {expected:#x}");
    let (kind, symptom, what) = match of {
        Quantity::TrapCsr(_) if check.slot.is_unwritten(seen) => {
            let what = format!("no handler logged the exception that was due at {at}");
            (Kind::Trap, "missing".to_owned(), what)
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
        } => return workloads::broken(run, hart, check, (*workload, *invariant), expected, seen),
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
            let what =
                format!("the trap at {at} entered the vector at {seen:#x}, expected {expected:#x}");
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
    Diagnosis::new(kind, symptom, format!("hart {hart}: {what}"), details)
}

fn judge_landing(run: RunView, hart: usize, landing: &Landing, cause: u64) -> Option<Diagnosis> {
    let expected = run.trap_cause(landing.cause);
    // A run that stopped inside the handler has not logged the epc and all the witness
    // registers.
    let epc = run.logged(landing.epc)?;
    let witnesses = landing
        .witnesses
        .iter()
        .map(|&slot| run.logged(slot))
        .collect::<Option<_>>()?;
    let seen = PreciseState { epc, witnesses };
    let due = landing.precise.first().map_or(0, |state| state.epc);
    let is_other = run.trap_cause(cause).is_interrupt() && landing.others >> (cause % 64) & 1 == 1;

    let (symptom, what) = if is_other {
        let what = format!(
            "a {} was taken out of turn at {epc:#x}: of those pending, the {expected} was due",
            run.trap_cause(cause)
        );
        ("out of turn".to_owned(), what)
    } else if cause != landing.cause {
        let cause = run.trap_cause(cause);
        let what = format!(
            "{cause} at {} in place of a {expected}",
            run.describe_location(hart, epc)
        );
        (format!("{cause} for {expected}"), what)
    } else if landing.precise.contains(&seen) {
        return None;
    } else if landing.pending {
        let what = format!(
            "a pending {expected} was due at {due:#x}, once enabled, but its epc is {epc:#x}"
        );
        ("not taken at once".to_owned(), what)
    } else if landing.precise.iter().any(|state| state.epc == epc) {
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

    let mut details = format!(
        "The handler logged:\n{}\nA precise interrupt leaves one of:\n",
        state_line(&seen)
    );
    details.extend(landing.precise.iter().map(state_line));
    if !landing.witnesses.is_empty() {
        details += "The witnesses are the registers that the zone's loop writes.\n";
    }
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

fn state_line(state: &PreciseState) -> String {
    let mut line = format!("  epc {:#x}", state.epc);
    for witness in &state.witnesses {
        let _ = write!(line, "  witness {witness:#x}");
    }
    line + "\n"
}
