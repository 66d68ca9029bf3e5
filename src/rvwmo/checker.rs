//! The entry point: builds the graph of an execution, and searches it for a global memory order.

use super::budget::{Budget, Stop};
use super::execution::Execution;
use super::graph::Graph;
use super::ppo_edges::add_ppo_edges;
use super::rf::RfBuilder;
use super::search::Search;
use super::witness::Witness;
use crate::profile::MemoryModel;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allowed,
    /// No global memory order exists. `explain` gives the proof.
    Forbidden,
    /// The budget of steps ran out.
    Undecided,
}

/// Checks executions against a memory model. Reusing one checker saves reallocating its buffers.
#[derive(Default)]
pub struct Checker {
    graph: Graph,
    rf: RfBuilder,
    search: Search,
}

impl Checker {
    pub fn check(&mut self, execution: &Execution, model: MemoryModel) -> Verdict {
        let events: usize = execution.harts.iter().map(Vec::len).sum();
        self.check_within(execution, model, &mut Budget::for_events(events))
    }

    /// The rf that the search found. Valid only straight after `check` has allowed `execution`.
    pub fn witness<'a>(&self, execution: &'a Execution) -> Witness<'a> {
        Witness::new(execution, &self.graph, &self.search)
    }

    pub(super) fn check_within(
        &mut self,
        execution: &Execution,
        model: MemoryModel,
        budget: &mut Budget,
    ) -> Verdict {
        let result = self
            .rf
            .build(&mut self.graph, execution, budget)
            .and_then(|()| {
                for (hart, events) in execution.harts.iter().enumerate() {
                    let first = self.graph.harts[hart].start;
                    add_ppo_edges(&mut self.graph, events, first, model);
                }
                self.search.run(&self.graph, budget)
            });
        match result {
            Ok(()) => Verdict::Allowed,
            Err(Stop::Forbidden) => Verdict::Forbidden,
            Err(Stop::OutOfSteps) => Verdict::Undecided,
        }
    }
}
