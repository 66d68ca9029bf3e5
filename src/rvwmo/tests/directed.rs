//! Directed tests of the checker, with an execution for each ppo rule that only that rule forbids.

use super::{all_rules_but, brute_force};
use crate::profile::MemoryModel;
use crate::rvwmo::{
    Access, AccessKind, Bytes, Checker, Dependency, DependencyKind, Event, Execution, Fence,
    Origin, Rule, Verdict, Witness, explain,
};

/// The address of the shared variable x.
const X: u64 = 0x100;
/// The address of the shared variable y.
const Y: u64 = 0x108;
/// The address of the shared variable z.
const Z: u64 = 0x110;

/// A doubleword load that read `value`.
fn load(address: u64, value: u64) -> Access {
    Access::new(AccessKind::Load, address, 8, value, 0)
}

/// A doubleword store of `value`.
fn store(address: u64, value: u64) -> Access {
    Access::new(AccessKind::Store, address, 8, 0, value)
}

/// A doubleword AMO with the values that it read and wrote.
fn amo(address: u64, read: u64, written: u64) -> Access {
    Access::new(AccessKind::Amo, address, 8, read, written)
}

/// A doubleword LR that read `value`.
fn lr(address: u64, value: u64) -> Access {
    Access {
        kind: AccessKind::LoadReserved,
        ..load(address, value)
    }
}

/// A successful doubleword SC of `value`.
fn sc(address: u64, value: u64) -> Access {
    Access {
        kind: AccessKind::StoreConditional,
        ..store(address, value)
    }
}

/// `access` with its `aq` bit set.
fn acquire(access: Access) -> Access {
    Access {
        acquire: true,
        ..access
    }
}

/// `access` with its `rl` bit set.
fn release(access: Access) -> Access {
    Access {
        release: true,
        ..access
    }
}

/// `access` with a dependency of this `kind` on its hart's event at index `on`.
fn dependent(on: u32, kind: DependencyKind, mut access: Access) -> Access {
    access.dependencies.push(Dependency { on, kind });
    access
}

/// The events of a hart that makes just these accesses.
fn events<const N: usize>(accesses: [Access; N]) -> Vec<Event> {
    accesses.map(Event::Access).into()
}

/// The events of a hart that makes two accesses, with a fence or branch `between` them.
fn with_between(first: Access, between: Event, second: Access) -> Vec<Event> {
    vec![Event::Access(first), between, Event::Access(second)]
}

/// The events of a hart that makes two accesses, with a full fence between them.
fn fenced(first: Access, second: Access) -> Vec<Event> {
    with_between(first, Event::Fence(Fence::FULL), second)
}

/// An execution of these harts, in which memory starts at zero and may end with any values.
fn execution<const N: usize>(harts: [Vec<Event>; N]) -> Execution {
    Execution {
        harts: harts.into(),
        ..Execution::default()
    }
}

/// The load-buffering (LB) pattern: forbidden if `hart` keeps its read of Y = 1 before its write of
/// X = 1.
fn load_buffering(hart: Vec<Event>) -> Execution {
    execution([fenced(load(X, 1), store(Y, 1)), hart])
}

/// The message-passing (MP) pattern: forbidden if `hart` keeps its read of Y = 1 before its read of
/// X = 0.
fn message_passing(hart: Vec<Event>) -> Execution {
    execution([fenced(store(X, 1), store(Y, 1)), hart])
}

/// The store-buffering (SB) pattern: forbidden if `hart` keeps its write of Y before its read of X
/// = 0.
fn store_buffering(hart: Vec<Event>) -> Execution {
    execution([fenced(store(X, 1), load(Y, 0)), hart])
}

/// An execution that `rule` forbids, and that is legal without that rule.
fn forbidden_only_by(rule: Rule) -> Execution {
    use DependencyKind::{Address, Data, Time};
    match rule {
        Rule::OverlappingStore => execution([
            events([store(X, 1), store(X, 2)]),
            fenced(load(X, 2), load(X, 1)),
        ]),
        Rule::ReadRead => execution([events([store(X, 1)]), events([load(X, 1), load(X, 0)])]),
        Rule::ReadsAtomic => store_buffering(events([
            lr(Y, 0),
            sc(Y, 2),
            acquire(load(Y, 2)),
            load(X, 0),
        ])),
        Rule::Fence => message_passing(fenced(load(Y, 1), load(X, 0))),
        Rule::Acquire => message_passing(events([acquire(load(Y, 1)), load(X, 0)])),
        Rule::Release => load_buffering(events([load(Y, 1), release(store(X, 1))])),
        Rule::Rcsc => store_buffering(events([release(amo(Y, 0, 1)), acquire(lr(X, 0))])),
        // The SC goes to another address than the LR, or rule 1 would order the pair too.
        Rule::Paired => {
            let mut hart = events([lr(Y, 0), sc(X, 1)]);
            hart.splice(
                0..0,
                [
                    Event::Access(store(Z, 1)),
                    Event::Fence(Fence::from_sets(1, 2)),
                ],
            );
            execution([fenced(load(X, 1), load(Z, 0)), hart])
        }
        Rule::Address => message_passing(events([load(Y, 1), dependent(0, Address, load(X, 0))])),
        Rule::Data => load_buffering(events([load(Y, 1), dependent(0, Data, store(X, 1))])),
        Rule::Control => load_buffering(with_between(
            load(Y, 1),
            Event::Branch([0].into_iter().collect()),
            store(X, 1),
        )),
        Rule::ReadsDependentStore => message_passing(events([
            load(Y, 1),
            dependent(0, Data, store(Z, 1)),
            load(Z, 1),
            dependent(2, Address, load(X, 0)),
        ])),
        Rule::StoreAfterAddress => load_buffering(events([
            load(Y, 1),
            dependent(0, Address, load(Z, 0)),
            store(X, 1),
        ])),
        Rule::Timestamps => message_passing(events([load(Y, 1), dependent(0, Time, load(X, 0))])),
        Rule::Tso => message_passing(events([load(Y, 1), load(X, 0)])),
        Rule::Sc => store_buffering(events([store(Y, 1), load(X, 0)])),
    }
}

/// The verdict of a new checker on `execution`.
fn check(execution: &Execution, model: MemoryModel) -> Verdict {
    Checker::default().check(execution, model)
}

#[test]
fn each_ppo_rule_alone_forbids_some_execution() {
    for rule in Rule::of(MemoryModel::Rvwmo) {
        let execution = forbidden_only_by(rule);
        assert_eq!(
            check(&execution, MemoryModel::Rvwmo),
            Verdict::Forbidden,
            "{rule}"
        );
        assert!(
            brute_force::allows(&execution, &all_rules_but(rule)),
            "the others forbid the example of {rule}"
        );
        let text = explain(&execution, MemoryModel::Rvwmo)
            .unwrap()
            .text(&|_| Origin::Line(1));
        assert!(text.contains(&rule.to_string()), "{text}");
    }
}

#[test]
fn tso_forbids_more_than_rvwmo_and_sc_more_than_tso() {
    let verdicts = |rule| super::MODELS.map(|model| check(&forbidden_only_by(rule), model));
    assert_eq!(
        verdicts(Rule::Tso),
        [Verdict::Allowed, Verdict::Forbidden, Verdict::Forbidden]
    );
    assert_eq!(
        verdicts(Rule::Sc),
        [Verdict::Allowed, Verdict::Allowed, Verdict::Forbidden]
    );
}

#[test]
fn what_the_rules_leave_unordered_is_allowed() {
    let branch = Event::Branch([0].into_iter().collect());
    let allowed = [
        message_passing(with_between(load(Y, 1), branch, load(X, 0))),
        store_buffering(with_between(
            store(Y, 1),
            Event::Fence(Fence::TSO),
            load(X, 0),
        )),
        store_buffering(events([release(store(Y, 1)), acquire(load(X, 0))])),
        store_buffering(events([store(Y, 1), acquire(load(Y, 1)), load(X, 0)])),
        message_passing(events([load(Y, 1), release(lr(X, 0))])),
        store_buffering(events([lr(Y, 0), acquire(sc(Y, 1)), load(X, 0)])),
        // Two loads that read the same store may swap.
        message_passing(events([
            load(Y, 1),
            dependent(0, DependencyKind::Address, load(Z, 0)),
            load(Z, 0),
            dependent(2, DependencyKind::Address, load(X, 0)),
        ])),
    ];
    for (number, execution) in allowed.iter().enumerate() {
        assert_eq!(
            check(execution, MemoryModel::Rvwmo),
            Verdict::Allowed,
            "case {number}"
        );
    }
}

#[test]
fn only_another_harts_store_breaks_a_reservation() {
    let final_values = vec![Bytes {
        address: X,
        size: 8,
        value: 2,
    }];
    let own = Execution {
        final_values: final_values.clone(),
        ..execution([events([lr(X, 0), store(X, 1), sc(X, 2)])])
    };
    assert_eq!(check(&own, MemoryModel::Rvwmo), Verdict::Allowed);
    let other = Execution {
        final_values,
        ..execution([events([lr(X, 0), sc(X, 2)]), events([store(X, 1)])])
    };
    assert_eq!(
        explain(&other, MemoryModel::Rvwmo).unwrap().shape(),
        "atomicity, coherence"
    );
    let breaks_atomicity = |execution| {
        explain(execution, MemoryModel::Rvwmo)
            .unwrap()
            .breaks_atomicity()
    };
    let fence_cycle = forbidden_only_by(Rule::Fence);
    assert!(breaks_atomicity(&other));
    assert!(!breaks_atomicity(&fence_cycle));
}

#[test]
fn a_value_that_no_store_wrote_is_explained() {
    let wrong_byte = execution([
        events([
            store(X, 0x1122),
            Access {
                size: 1,
                ..store(X, 0x33)
            },
        ]),
        events([load(Y, 0), load(X, 0x5533)]),
    ]);
    let explanation = explain(&wrong_byte, MemoryModel::Rvwmo).unwrap();
    let text =
        explanation.text(&|event| Origin::Instruction(format!("<{}.{}>", event.hart, event.index)));
    assert!(
        text.contains("<1.1>")
            && text.contains("at 0x101 is not the initial value, and no store wrote it"),
        "{text}"
    );
    assert!(
        explanation
            .svg(&|_| Origin::Instruction("<&>\u{1}".into()))
            .contains("&lt;&amp;&gt; ")
    );
    let lost = Execution {
        final_values: vec![Bytes {
            address: X,
            size: 8,
            value: 0,
        }],
        ..execution([events([store(X, 1)])])
    };
    assert_eq!(
        explain(&lost, MemoryModel::Rvwmo).unwrap().shape(),
        "a final value that no store wrote"
    );
}

#[test]
fn a_proof_by_cases_lists_each_assumption() {
    // Two harts store 1 to Y, each after a fenced store to X. Whichever of them the third hart
    // read, it cannot then read X = 0.
    let execution = execution([
        fenced(store(X, 1), store(Y, 1)),
        fenced(store(X, 2), store(Y, 1)),
        fenced(load(Y, 1), load(X, 0)),
    ]);
    let explanation = explain(&execution, MemoryModel::Rvwmo).unwrap();
    let text = explanation.text(&|_| Origin::Line(1));
    assert_eq!(explanation.shape(), "no single cycle");
    assert!(
        text.contains("If e read b's value:") && text.contains("If e read d's value:"),
        "{text}"
    );
}

/// The ppo rule of each ordered pair of nearby accesses, in an execution that RVWMO allows.
fn rules_reached(execution: &Execution) -> Vec<Rule> {
    let mut checker = Checker::default();
    assert_eq!(
        checker.check(execution, MemoryModel::Rvwmo),
        Verdict::Allowed
    );
    let witness = &checker.witness(execution);
    let pairs = execution
        .accesses()
        .flat_map(|(b, _)| Witness::preceding_events(b).map(move |a| (a, b)));
    pairs.flat_map(|(a, b)| witness.rules(a, b)).collect()
}

#[test]
fn coverage_names_the_rules_that_order_a_pair() {
    for rule in Rule::ALL {
        let mut execution = forbidden_only_by(rule);
        // Keep the hart under test, and make the outcome legal.
        let mut hart = execution.harts.pop().unwrap();
        if rule == Rule::OverlappingStore {
            hart = execution.harts.remove(0);
        } else if rule == Rule::ReadRead {
            hart.reverse();
        } else {
            execution.harts = vec![events([store(Y, 1)])];
        }
        execution.harts.push(hart);
        assert!(rules_reached(&execution).contains(&rule), "{rule}");
    }
    assert_eq!(
        rules_reached(&execution([events([load(X, 0), load(X, 0), store(Y, 1)])])).len(),
        0
    );
}

#[test]
fn an_amo_that_changes_nothing_is_still_a_store_to_rule_2_and_to_an_sc() {
    let fence = || Event::Fence(Fence::FULL);
    let fenced = |accesses: [Access; 3]| {
        Vec::from_iter(
            accesses
                .into_iter()
                .flat_map(|a| [Event::Access(a), fence()]),
        )
    };
    let reordered_reads = events([
        load(Y, 1),
        dependent(0, DependencyKind::Address, load(Z, 0)),
        load(Z, 0),
        dependent(2, DependencyKind::Address, load(X, 0)),
    ]);
    let mut pair = fenced([lr(Z, 0), load(X, 0), load(Y, 1)]);
    pair.extend(events([sc(Z, 5)]));
    for reader in [reordered_reads, pair] {
        for (between, expected) in [
            (load(Z, 0), Verdict::Allowed),
            (amo(Z, 0, 0), Verdict::Forbidden),
        ] {
            let execution = Execution {
                harts: vec![fenced([store(X, 1), between, store(Y, 1)]), reader.clone()],
                ..Execution::default()
            };
            assert_eq!(
                brute_force::allows(&execution, &Rule::ALL),
                expected == Verdict::Allowed
            );
            assert_eq!(
                Checker::default().check(&execution, MemoryModel::Rvwmo),
                expected
            );
        }
    }
}

#[test]
fn many_silent_amos_need_no_search_of_their_orders() {
    let saturated = || Vec::from_iter((0..40).map(|_| Event::Access(amo(X, 1, 1))));
    let mut harts = vec![saturated(); 4];
    harts.push(events([store(X, 1), store(X, 2), release(store(Y, 1))]));
    let mut execution = Execution {
        harts,
        ..Execution::default()
    };
    let check = |execution: &Execution| Checker::default().check(execution, MemoryModel::Rvwmo);
    assert_eq!(check(&execution), Verdict::Allowed);
    execution.harts[0].insert(39, Event::Access(acquire(load(Y, 1))));
    assert_eq!(check(&execution), Verdict::Forbidden);
}
