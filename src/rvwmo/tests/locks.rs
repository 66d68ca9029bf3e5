//! Tests of the checker on executions in which many stores write the same value, as with locks.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::lock_machine::{self, Algorithm, Workload};
use super::random::{self, Shape};
use super::{MODELS, Rng, brute_force};
use crate::profile::MemoryModel;
use crate::rvwmo::budget::{BASE_STEPS, Budget};
use crate::rvwmo::by_value::ValueSearch;
use crate::rvwmo::explain::SubExecution;
use crate::rvwmo::locks::critical_sections;
use crate::rvwmo::{
    AccessKind, Checker, Event, Execution, Origin, Rule, TraceReader, Verdict, explain,
};

/// The lock algorithms that do give mutual exclusion.
const LOCKS: [Algorithm; 4] = [
    Algorithm::Swap,
    Algorithm::TestAndTestAndSet,
    Algorithm::CompareAndSwap,
    Algorithm::Ticket,
];

/// The workload that the tests vary: eight harts that contend for one correct swap lock.
const SPINLOCK: Workload = Workload {
    algorithm: Algorithm::Swap,
    harts: 8,
    rounds: 30,
    locks: 1,
    has_fences: true,
    shows_spins: true,
    stale_load: None,
};

/// The execution of a simulated run of `workload`, whose schedule comes from `seed`.
fn execution(workload: Workload, seed: u64) -> Execution {
    let text = lock_machine::trace(workload, seed);
    let mut reader = TraceReader::new(text.as_bytes());
    reader.next_trace().unwrap().unwrap().execution.clone()
}

/// The verdict of the search by value alone. `None` if that search cannot take the execution.
fn by_value(execution: &Execution, model: MemoryModel) -> Option<Verdict> {
    Some(ValueSearch::new(execution, None, model)?.run(&mut Budget::new(BASE_STEPS)))
}

/// The checker's verdict under a small budget, which allows only a few passes over the execution.
fn quick_verdict(execution: &Execution, model: MemoryModel) -> Verdict {
    let budget = &mut Budget::new(1_000_000 + 1_000 * execution.event_count() as u64);
    Checker::default().check_within(execution, model, budget)
}

/// An execution of aligned doublewords with few distinct values, from a machine that may break ppo
/// rules.
fn execution_with_few_values(rng: &mut Rng, harts: usize, accesses: usize) -> Execution {
    let shape = Shape {
        harts,
        accesses,
        doublewords: rng.random_range(1..4),
        sizes: &[8],
        ordering: *[0.0, 0.1, 0.3, 0.5].choose(rng).unwrap(),
        atomics: *[0.0, 0.3].choose(rng).unwrap(),
        values: rng.random_range(2..5),
    };
    let mut execution = random::program(rng, shape);
    for event in execution.harts.iter_mut().flatten() {
        if let Event::Access(access) = event {
            access.known = if access.known == u8::MAX { u8::MAX } else { 0 };
            access.kind = match access.kind {
                AccessKind::LoadReserved => AccessKind::Load,
                AccessKind::StoreConditional => AccessKind::Store,
                kind => kind,
            };
        }
    }
    let kept = *[0, 1, 3, 3].choose(rng).unwrap();
    random::assign_values(rng, &mut execution, shape, &Rule::ALL[..kept], 8);
    execution.final_values.retain(|_| rng.random_bool(0.5));
    execution
}

#[test]
fn the_search_by_value_agrees_with_brute_force_and_with_the_search_by_source() {
    let (mut checker, mut counts) = (Checker::default(), [0; 3]);
    for seed in 0..20_000 {
        let rng = &mut Rng::seed_from_u64(seed);
        let sizes = [(2, 3), (2, 4), (3, 2), (2, 8), (3, 6), (4, 5)];
        let (harts, accesses) = *sizes.choose(rng).unwrap();
        let execution = execution_with_few_values(rng, harts, accesses);
        let model = MODELS[[0, 0, 1, 2][seed as usize % 4]];
        let is_allowed = match harts * accesses {
            ..=8 => brute_force::allows(&execution, &Vec::from_iter(Rule::of(model))),
            _ => {
                let budget = &mut Budget::new(BASE_STEPS);
                checker.check_by_source(&execution, &[], model, budget) == Verdict::Allowed
            }
        };
        let verdict = by_value(&execution, model).unwrap_or(Verdict::Undecided);
        counts[verdict as usize] += 1;
        if verdict != Verdict::Undecided {
            assert_eq!(verdict == Verdict::Allowed, is_allowed, "seed {seed}");
        }
    }
    assert!(counts[0] > 5_000 && counts[1] > 3_000, "{counts:?}");
    assert!(counts[2] < 500, "{counts:?}");
}

#[test]
fn the_search_by_value_does_not_forbid_loads_that_rule_2_lets_swap() {
    // By the timestamps, the load of M[0] follows only the second load of M[2]. That one ran before
    // the first load of M[2], which rule 2 allows.
    let text = "0: M[0] := 1\n0: sync\n0: M[1] := 1\n1: M[1] == 1 @ 0:10\n1: M[2] == 0 @ 11:12\n\
                1: M[2] == 0 @ 1:2\n1: M[0] == 0 @ 3:4\n";
    let mut reader = TraceReader::new(text.as_bytes());
    let execution = &reader.next_trace().unwrap().unwrap().execution;
    let model = MemoryModel::Rvwmo;
    assert_eq!(by_value(execution, model), Some(Verdict::Undecided));
    assert_eq!(quick_verdict(execution, model), Verdict::Allowed);
}

#[test]
fn short_lock_traces_get_the_same_verdict_from_every_search() {
    let (mut checker, mut refuted) = (Checker::default(), 0);
    for seed in 0..1_500 {
        let rng = &mut Rng::seed_from_u64(seed);
        let workload = Workload {
            algorithm: *LOCKS.choose(rng).unwrap(),
            harts: rng.random_range(2..4),
            rounds: 2,
            locks: rng.random_range(1..3),
            has_fences: rng.random(),
            shows_spins: rng.random_bool(0.3),
            stale_load: None,
        };
        let mut execution = execution(workload, seed);
        let events = &mut execution.harts[0];
        let index = rng.random_range(0..events.len());
        if let Event::Access(access) = &mut events[index] {
            access.read = access.read.saturating_sub(1);
        }
        let (model, budget) = (MODELS[seed as usize % 3], &mut Budget::new(BASE_STEPS));
        let verdict = checker.check_by_source(&execution, &[], model, budget);
        let found = by_value(&execution, model).unwrap_or(Verdict::Forbidden);
        assert_eq!(found, verdict, "seed {seed}");
        if checker.refutes(&execution, model, budget) {
            assert_eq!(verdict, Verdict::Forbidden, "seed {seed}");
            refuted += usize::from(!critical_sections(&execution).is_empty());
        }
        if verdict == Verdict::Allowed {
            let part = SubExecution::whole(&execution).without_sections(|id| id.index == index);
            assert_eq!(
                quick_verdict(&part.execution, model),
                verdict,
                "seed {seed}"
            );
        }
    }
    assert!(refuted > 100, "{refuted}");
}

#[test]
fn long_lock_traces_are_decided_in_linear_work() {
    for (seed, algorithm) in (0..).zip(LOCKS) {
        for (locks, shows_spins) in [(1, false), (1, true), (3, true)] {
            let correct = Workload {
                algorithm,
                locks,
                shows_spins,
                ..SPINLOCK
            };
            let unfenced = Workload {
                has_fences: false,
                ..correct
            };
            let stale_load = Some(200);
            for (workload, model, verdict) in [
                (correct, MemoryModel::Rvwmo, Verdict::Allowed),
                (unfenced, MemoryModel::Rvwmo, Verdict::Allowed),
                (unfenced, MemoryModel::Tso, Verdict::Allowed),
                (
                    Workload {
                        stale_load,
                        ..correct
                    },
                    MemoryModel::Rvwmo,
                    Verdict::Forbidden,
                ),
                (
                    Workload {
                        stale_load,
                        ..unfenced
                    },
                    MemoryModel::Tso,
                    Verdict::Forbidden,
                ),
            ] {
                let found = quick_verdict(&execution(workload, seed), model);
                assert_eq!(found, verdict, "{workload:?}, {model:?}");
            }
        }
    }
}

#[test]
fn a_hart_that_holds_the_lock_reads_back_what_it_stored() {
    let section = |hart: u64, fence: &str, read: u64| {
        let acquire = "<M[0] == 0; M[0] := 1>";
        let (store, load) = (format!("M[1] := {}", hart + 1), format!("M[1] == {read}"));
        let operations = [acquire, fence, &store, &load, fence, "M[0] := 0"];
        (operations.map(|operation| format!("{hart}: {operation}\n"))).concat()
    };
    for (fence, verdict) in [
        ("sync", Verdict::Forbidden),
        ("M[2] == 0", Verdict::Allowed),
    ] {
        let rounds = (0..8).map(|hart| section(hart, fence, hart + 1).repeat(30));
        let text = String::from_iter(rounds) + &section(0, fence, 2);
        let mut reader = TraceReader::new(text.as_bytes());
        let execution = &reader.next_trace().unwrap().unwrap().execution;
        assert_eq!(quick_verdict(execution, MemoryModel::Rvwmo), verdict);
    }
}

#[test]
fn a_non_atomic_lock_does_not_violate_the_memory_model() {
    let workload = Workload {
        algorithm: Algorithm::NotAtomic,
        harts: 4,
        ..SPINLOCK
    };
    let text = lock_machine::trace(workload, 1);
    let mut reader = TraceReader::new(text.as_bytes());
    let trace = reader.next_trace().unwrap().unwrap();
    let execution = &trace.execution;
    assert!(critical_sections(execution).is_empty());
    let mut checker = Checker::default();
    assert_eq!(
        trace.check(&mut checker, MemoryModel::Rvwmo),
        Verdict::Allowed
    );
    let witness = checker.witness(execution);
    for (id, load) in execution.accesses().filter(|(_, it)| it.kind.reads()) {
        let source = witness.writers(id).next();
        let store = source.and_then(|id| execution.harts[id.hart][id.index].access());
        assert_eq!(store.map_or(0, |store| store.written), load.read);
    }
}

#[test]
fn a_lost_update_is_explained_by_a_few_critical_sections() {
    let workload = Workload {
        stale_load: Some(100),
        ..SPINLOCK
    };
    let explanation = explain(&execution(workload, 1), MemoryModel::Rvwmo).unwrap();
    let text = explanation.text(&|_| Origin::Line(1));
    assert!(explanation.execution().accesses().count() <= 10, "{text}");
    assert!(text.contains(" -> "), "{text}");
}
