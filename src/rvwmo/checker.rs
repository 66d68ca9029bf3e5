//! The memory-model checker's entry point: tries each search for a legal global memory order in
//! turn, until one of them decides whether the execution is allowed.

use super::budget::{BASE_STEPS, Budget, Meter, STEPS_PER_EVENT};
use super::by_value::{Lines, ValueSearch};
use super::execution::Execution;
use super::graph::Graph;
use super::locks::{self, CriticalSection};
use super::ppo_edges::add_ppo_edges;
use super::rf::RfBuilder;
use super::search::Search;
use super::verdict::Verdict;
use super::witness::Witness;
use crate::profile::MemoryModel;

/// The fixed part of the budget, in search steps, for the first, short try of each search.
const FIRST_TRY_STEPS: u64 = 200_000;
/// The search steps that each event adds to the budget for the first, short try of a search.
const FIRST_TRY_STEPS_PER_EVENT: u64 = 64;

/// Checks executions against a memory model. Reusing one checker saves reallocating its buffers.
#[derive(Default)]
pub struct Checker {
    /// The current execution's nodes, fixed edges and reads.
    graph: Graph,
    /// Fills `graph` with the reads, and the stores that each may have read from (rf).
    rf: RfBuilder,
    /// The search for a global memory order that chooses a source store for each read.
    search: Search,
    /// The search by value, kept for `witness` if it was the search that allowed the last
    /// execution.
    found_by_value: Option<Box<ValueSearch>>,
    /// Where another thread can watch how much of its budget a check has used, if one does.
    meter: Option<Meter>,
}

impl Checker {
    /// A checker that shows on `meter` how much of its budget each check has used.
    pub fn with_meter(meter: Meter) -> Self {
        Self {
            meter: Some(meter),
            ..Self::default()
        }
    }

    /// Decides whether `model` allows `execution`, within a budget that grows with its size.
    pub fn check(&mut self, execution: &Execution, model: MemoryModel) -> Verdict {
        self.check_within(execution, model, &mut self.budget_for(execution))
    }

    /// Decides whether `model` allows `execution`. `lines` has each event's line in a trace file,
    /// which the search takes as a hint of the order in time.
    pub(super) fn check_with_lines(
        &mut self,
        execution: &Execution,
        lines: Option<Lines>,
        model: MemoryModel,
    ) -> Verdict {
        self.decide(execution, lines, model, &mut self.budget_for(execution))
    }

    /// A budget that shows on this checker's meter.
    pub fn budget(&self, steps: u64) -> Budget {
        Budget::with_meter(self.meter.clone(), steps)
    }

    /// The default work budget for checking `execution`, which grows with its number of events.
    fn budget_for(&self, execution: &Execution) -> Budget {
        self.budget(BASE_STEPS + STEPS_PER_EVENT * execution.event_count() as u64)
    }

    /// The store that each read took its value from, in the order that the search found. Valid only
    /// straight after `check` has allowed `execution`.
    pub fn witness<'a>(&self, execution: &'a Execution) -> Witness<'a> {
        if let Some(search) = &self.found_by_value {
            return Witness::new(execution, search.graph(), search.sources());
        }
        let reads = (0..).zip(&self.graph.reads);
        let source = |number| self.search.source(&self.graph, number);
        let sources = reads.map(|(number, read)| (read.reader, read.cells, source(number)));
        Witness::new(execution, &self.graph, sources)
    }

    /// Decides whether `model` allows `execution`, and charges the work to the caller's `budget`,
    /// which several checks may share.
    pub fn check_within(
        &mut self,
        execution: &Execution,
        model: MemoryModel,
        budget: &mut Budget,
    ) -> Verdict {
        self.decide(execution, None, model, budget)
    }

    /// Tries the searches in turn. `check_by_source` is fast if each store's value is unique. If
    /// values repeat, `ValueSearch` is quick to find a legal order, and `refutes` is quick to prove
    /// that there is none.
    fn decide(
        &mut self,
        execution: &Execution,
        lines: Option<Lines>,
        model: MemoryModel,
        budget: &mut Budget,
    ) -> Verdict {
        self.found_by_value = None;
        let mut verdict = budget.at_most(first_try_steps(execution), |budget| {
            self.check_by_source(execution, &[], model, budget)
        });
        if verdict == Verdict::Undecided && execution.has_one_size() {
            verdict = budget.at_most(budget.remaining() / 2, |budget| {
                self.check_repeated_values(execution, lines, model, budget)
            });
        }
        match verdict {
            Verdict::Undecided => self.check_by_source(execution, &[], model, budget),
            decided => decided,
        }
    }

    /// Tries the methods for executions in which many stores write the same value.
    fn check_repeated_values(
        &mut self,
        execution: &Execution,
        lines: Option<Lines>,
        model: MemoryModel,
        budget: &mut Budget,
    ) -> Verdict {
        let share = budget.remaining() / 4;
        let mut searches = Vec::new();
        for lines in lines.map(Some).into_iter().chain([None]) {
            let Some(mut search) = ValueSearch::new(execution, lines, model) else {
                break;
            };
            match budget.at_most(first_try_steps(execution).min(share), |budget| {
                search.run(budget)
            }) {
                Verdict::Undecided => searches.push(search),
                verdict => return self.keep_witness(search, verdict),
            }
        }
        if budget.at_most(share, |budget| self.refutes(execution, model, budget)) {
            return Verdict::Forbidden;
        }
        let steps = budget.remaining() / searches.len().max(1) as u64;
        for mut search in searches {
            match budget.at_most(steps, |budget| search.run(budget)) {
                Verdict::Undecided => {}
                verdict => return self.keep_witness(search, verdict),
            }
        }
        Verdict::Undecided
    }

    /// Returns `verdict`. If that is `Allowed`, keeps `search` so that `witness` can read its
    /// order.
    fn keep_witness(&mut self, search: ValueSearch, verdict: Verdict) -> Verdict {
        self.found_by_value = (verdict == Verdict::Allowed).then(|| Box::new(search));
        verdict
    }

    /// Whether the execution can be proved forbidden from the mutual exclusion of its critical
    /// sections and the values that few stores wrote. Its accesses must have one size.
    pub(super) fn refutes(
        &mut self,
        execution: &Execution,
        model: MemoryModel,
        budget: &mut Budget,
    ) -> bool {
        let sections = locks::critical_sections(execution);
        if locks::has_intruding_store(execution, &sections, model) {
            return true;
        }
        let relaxed = locks::without_common_values(execution, &sections);
        self.check_by_source(&relaxed, &sections, model, budget) == Verdict::Forbidden
    }

    /// Runs the search that chooses a source store for each read. The search lets no other store to
    /// a lock come between the acquire and the release of any of these critical `sections`.
    pub(super) fn check_by_source(
        &mut self,
        execution: &Execution,
        sections: &[CriticalSection],
        model: MemoryModel,
        budget: &mut Budget,
    ) -> Verdict {
        let result = self.rf.build(&mut self.graph, execution, budget);
        Verdict::of(result.and_then(|()| {
            for (hart, events) in execution.harts.iter().enumerate() {
                let first = self.graph.harts[hart].start;
                add_ppo_edges(&mut self.graph, events, first, model);
            }
            for section in sections {
                section.exclude_other_stores(&mut self.graph);
            }
            self.search.run(&self.graph, budget)
        }))
    }
}

/// The budget, in search steps, for the first try of a search.
fn first_try_steps(execution: &Execution) -> u64 {
    FIRST_TRY_STEPS + FIRST_TRY_STEPS_PER_EVENT * execution.event_count() as u64
}
