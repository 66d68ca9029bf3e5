//! Turns a failure into a [`Criterion`], which a standalone reproducer tests to tell whether it
//! failed.

use crate::{
    finding::{Criterion, MemoryCondition},
    isa::{self, Xlen},
    program::{Action, Check, Expectation, Observation, Quantity, Section, Slot, Step},
};

/// What a standalone reproducer must find in memory for `check` of `hart` to have passed.
pub fn for_check(hart: usize, check: &Check) -> Criterion {
    let (slot, pc) = (check.slot, check.pc);
    let alternatives = match &check.expectation {
        Expectation::Value { of, value, mask } => {
            let name = match of {
                Quantity::Signature => "the hash of the results".to_owned(),
                Quantity::Csr(csr) | Quantity::TrapCsr(csr) => csr.to_string(),
                Quantity::Invariant { .. } => "the result of the algorithm's own check".to_owned(),
                _ => format!("the result at {pc:#x}"),
            };
            vec![vec![MemoryCondition {
                mask: *mask,
                ..MemoryCondition::equals(slot, value & mask, name)
            }]]
        }
        Expectation::StoreConditionalFails => {
            let name = format!("the result of the SC at {pc:#x}");
            return Criterion::Forbidden(vec![MemoryCondition::equals(slot, 0, name)]);
        }
        Expectation::Interrupt(landing) => {
            let states = landing.precise.iter().map(|state| {
                let witnesses = landing.witnesses.iter().zip(&state.witnesses);
                let witnesses = witnesses
                    .map(|(&slot, &value)| MemoryCondition::equals(slot, value, "a register"));
                let trap = [
                    MemoryCondition::equals(slot, landing.cause, "the cause"),
                    MemoryCondition::equals(landing.epc, state.epc, "the epc"),
                ];
                trap.into_iter().chain(witnesses).collect()
            });
            states.collect()
        }
    };
    Criterion::Required { hart, alternatives }
}

/// A criterion that forbids the observed outcome of a section. It omits each load, and each word's
/// final value, for which `proof_uses_load` or `proof_uses_final_value` is false.
///
/// Omitting them only drops constraints. Every AMO and SC stays, since their results decide which
/// values are stored.
pub fn for_outcome(
    section: &Section,
    xlen: Xlen,
    seen: &Observation,
    proof_uses_load: impl Fn(&Step) -> bool,
    proof_uses_final_value: impl Fn(u64) -> bool,
) -> Criterion {
    let is_cas = |step: &Step| matches!(step.action, Action::CompareSwap { .. });
    let mut readings = Vec::new();
    for (hart, steps) in section.steps.iter().enumerate() {
        // On a hart with an `amocas`, keep every load: the `amocas` may compare with what any of
        // them read.
        let has_cas = steps.iter().any(is_cas);
        for step in steps {
            let text = isa::disassemble(step.encoding, step.pc, xlen);
            let name = format!(
                "hart {hart}'s `{}` at {:#x}",
                text.split("  #").next().unwrap_or_default(),
                step.pc
            );
            readings.extend(match step.action {
                Action::Load { .. } | Action::LoadReserved { .. }
                    if !has_cas && !proof_uses_load(step) =>
                {
                    None
                }
                Action::StoreConditional { outcome, .. } => outcome.and_then(|slot| {
                    let succeeds = slot.read(seen)? == 0;
                    Some(MemoryCondition {
                        is_equal: succeeds,
                        meaning: format!("{name} {}", if succeeds { "succeeds" } else { "fails" }),
                        ..MemoryCondition::equals(slot, 0, "")
                    })
                }),
                action => action.read_log().and_then(|slot| {
                    let value = slot.read(seen)?;
                    Some(MemoryCondition {
                        meaning: format!("{name} reads {value:#x}"),
                        ..MemoryCondition::equals(slot, value, "")
                    })
                }),
            });
        }
    }
    for word in section
        .words
        .iter()
        .filter(|word| proof_uses_final_value(word.address))
    {
        let slot = Slot {
            address: word.final_log,
            size: 8,
        };
        let name = format!("the last value at {:#x}", word.address);
        readings.extend(
            slot.read(seen)
                .map(|value| MemoryCondition::equals(slot, value, name)),
        );
    }
    Criterion::Forbidden(readings)
}
