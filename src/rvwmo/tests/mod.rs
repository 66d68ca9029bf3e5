mod brute_force;
mod directed;
mod lock_machine;
mod locks;
mod random;
mod traces;

use std::collections::BTreeSet;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::budget::{BASE_STEPS, Budget};
use super::{Checker, Event, Execution, Rule, Verdict, explain};
use crate::profile::MemoryModel;
pub use random::Rng;
use random::Shape;

const MODELS: [MemoryModel; 3] = [MemoryModel::Rvwmo, MemoryModel::Tso, MemoryModel::Sc];

/// An execution of up to 8 accesses, from a machine that breaks some ppo rules. One in ten has a
/// read value corrupted afterwards.
pub fn small_execution(rng: &mut Rng, checker: &mut Checker) -> Execution {
    let (harts, accesses) = *[
        (1, 5),
        (2, 2),
        (2, 3),
        (2, 3),
        (2, 3),
        (2, 4),
        (2, 4),
        (3, 2),
        (3, 2),
        (4, 2),
    ]
    .choose(rng)
    .unwrap();
    let shape = Shape {
        harts,
        accesses,
        doublewords: *[1, 2, 2, 2, 3].choose(rng).unwrap(),
        sizes: [&[8][..], &[8], &[4], &[4, 8], &[1, 2, 4, 8]]
            .choose(rng)
            .unwrap(),
        ordering: *[0.1, 0.25, 0.5].choose(rng).unwrap(),
        atomics: *[0.0, 0.2, 0.6].choose(rng).unwrap(),
        values: *[2, 3, 250, 250].choose(rng).unwrap(),
    };
    let kept = if rng.random_bool(0.85) {
        rng.random_range(2..4)
    } else {
        rng.random_range(0..2)
    };
    let mut execution = Execution::default();
    // Retry until sequential consistency forbids the execution. It allows most random ones, and
    // those test no ppo rule.
    for _ in 0..12 {
        execution = random::program(rng, shape);
        random::assign_values(rng, &mut execution, shape, &Rule::ALL[..kept], 8);
        if checker.check(&execution, MemoryModel::Sc) == Verdict::Forbidden {
            break;
        }
    }
    if rng.random_bool(0.1) {
        let values: Vec<_> = execution
            .accesses()
            .flat_map(|(_, access)| [access.read, access.written])
            .collect();
        let events = &mut execution.harts[rng.random_range(0..harts)];
        let index = rng.random_range(0..events.len());
        if let Event::Access(access) = &mut events[index] {
            access.read = *values.choose(rng).unwrap();
        }
    }
    execution.final_values.retain(|_| rng.random_bool(0.7));
    execution
}

/// The ppo rules in force under RVWMO, without `removed`.
fn all_rules_but(removed: Rule) -> Vec<Rule> {
    Rule::of(MemoryModel::Rvwmo)
        .filter(|&rule| rule != removed)
        .collect()
}

/// An execution as large as the fuzzer's, from a machine that keeps `rules` and no others.
fn large_execution(rng: &mut Rng, rules: &[Rule]) -> Execution {
    let shape = Shape {
        harts: rng.random_range(2..=8),
        accesses: rng.random_range(10..=100),
        doublewords: rng.random_range(2..=6),
        sizes: [&[8][..], &[4, 8], &[1, 2, 4, 8]].choose(rng).unwrap(),
        ordering: *[0.02, 0.1, 0.3].choose(rng).unwrap(),
        atomics: *[0.0, 0.1, 0.3].choose(rng).unwrap(),
        values: 250,
    };
    let mut execution = random::program(rng, shape);
    random::assign_values(rng, &mut execution, shape, rules, 8);
    execution
}

#[test]
fn agrees_with_brute_force_on_100_000_executions() {
    let mut checker = Checker::default();
    let mut forbidden = [0; 3];
    // Leave out rule 8, which is too rarely the only reason for a random execution's verdict. The
    // directed tests cover it.
    let mut rules_never_decisive: Vec<_> = Rule::ALL
        .into_iter()
        .filter(|&rule| rule != Rule::Paired)
        .collect();
    for seed in 0..100_000 {
        let execution = small_execution(&mut Rng::seed_from_u64(seed), &mut checker);
        let models = if seed % 4 == 0 {
            &MODELS[..]
        } else {
            &MODELS[..1]
        };
        for (&model, count) in models.iter().zip(&mut forbidden) {
            let allowed = brute_force::allows(&execution, &Rule::of(model).collect::<Vec<_>>());
            let expected = if allowed {
                Verdict::Allowed
            } else {
                Verdict::Forbidden
            };
            assert_eq!(
                checker.check(&execution, model),
                expected,
                "seed {seed}, {model:?}: {execution:#x?}"
            );
            *count += u32::from(!allowed);
            if model == MemoryModel::Rvwmo && !allowed {
                rules_never_decisive
                    .retain(|&rule| !brute_force::allows(&execution, &all_rules_but(rule)));
            }
        }
    }
    println!("forbidden under each model: {forbidden:?}");
    assert_eq!(
        rules_never_decisive,
        [],
        "each rule must be the only reason for some verdict"
    );
    assert!((20_000..80_000).contains(&forbidden[0]), "{forbidden:?}");
}

#[test]
fn allows_large_legal_sections_within_a_small_part_of_the_budget() {
    let mut checker = Checker::default();
    for seed in 0..2_000 {
        let model = MODELS[[0, 0, 0, 1, 2][seed as usize % 5]];
        let execution = large_execution(
            &mut Rng::seed_from_u64(seed),
            &Rule::of(model).collect::<Vec<_>>(),
        );
        let verdict = checker.check_within(&execution, model, &mut Budget::new(BASE_STEPS / 40));
        assert_eq!(verdict, Verdict::Allowed, "seed {seed}");
    }
}

#[test]
fn an_exhausted_budget_is_undecided() {
    let execution = large_execution(&mut Rng::seed_from_u64(1), &Rule::ALL);
    let verdict =
        Checker::default().check_within(&execution, MemoryModel::Rvwmo, &mut Budget::new(100));
    assert_eq!(verdict, Verdict::Undecided);
}

/// The prover does not use the search, so each proof confirms a verdict independently.
#[test]
fn small_forbidden_executions_get_a_proof() {
    let (mut forbidden, mut without_proof) = (0, 0);
    let mut checker = Checker::default();
    for seed in 0..5_000 {
        let execution = small_execution(&mut Rng::seed_from_u64(seed), &mut checker);
        let model = MODELS[seed as usize % 3];
        let Some(explanation) = explain(&execution, model) else {
            continue;
        };
        without_proof += usize::from(explanation.summary().contains("full search"));
        forbidden += 1;
        assert!(
            !brute_force::allows(
                explanation.execution(),
                &Rule::of(model).collect::<Vec<_>>()
            ),
            "seed {seed}"
        );
    }
    // A few get no proof: where many stores write one value, the number of cases exceeds the
    // prover's limit.
    assert!(
        forbidden > 2_000 && without_proof < 10,
        "{without_proof} of {forbidden}"
    );
}

#[test]
fn dropping_events_keeps_a_legal_execution_legal() {
    let mut checker = Checker::default();
    for seed in 0..300 {
        let rng = &mut Rng::seed_from_u64(seed);
        let mut part = explain::SubExecution::whole(&large_execution(
            rng,
            &Rule::of(MemoryModel::Rvwmo).collect::<Vec<_>>(),
        ));
        for _ in 0..6 {
            let dropped: BTreeSet<_> = part
                .execution
                .accesses()
                .map(|(id, _)| id)
                .filter(|_| rng.random_bool(0.2))
                .collect();
            part = part.without(|id| dropped.contains(&id));
            assert_eq!(
                checker.check(&part.execution, MemoryModel::Rvwmo),
                Verdict::Allowed,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_large_forbidden_execution_is_minimised_to_a_short_proof() {
    let mut sizes = Vec::new();
    for seed in 0..200 {
        let broken = [Rule::ReadRead, Rule::Fence, Rule::Acquire, Rule::Address][seed as usize % 4];
        let execution = large_execution(&mut Rng::seed_from_u64(seed), &all_rules_but(broken));
        assert_ne!(
            Checker::default().check(&execution, MemoryModel::Rvwmo),
            Verdict::Undecided
        );
        if let Some(explanation) = explain(&execution, MemoryModel::Rvwmo) {
            sizes.push(explanation.execution().accesses().count());
        }
    }
    sizes.sort_unstable();
    assert!(
        sizes.len() >= 20 && sizes[sizes.len() / 2] <= 8,
        "{sizes:?}"
    );
}
