//! Decides whether a memory model allows an execution.
//!
//! RVWMO allows an execution if some total order of its accesses, the global memory order, keeps
//! preserved program order (`rules`), gives each byte read the latest store that precedes the read
//! in that order or in program order, and lets no other hart's store between an LR's source and its
//! SC. The checker builds such an order from the front.
//!
//! **Allowed is right** because it comes with the order. A node is placed only after every edge
//! into it (`program_order`, `sources`), and a store only when no read still wants the bytes that it
//! overwrites (`prefix`, `search`).
//!
//! **Forbidden is right** because it comes with a refutation. Each edge holds in every legal order,
//! some of them only if two stores come in a certain order or a read has a certain source. A cycle
//! therefore proves that its conditions are not all true. The only other clauses say that a read
//! has some source, and `clauses` reports a contradiction only after deriving it by resolution.
//!
//! **It ends** because the prefix always agrees with the solver's assignment. So each cycle is a
//! clause that the assignment does not yet satisfy, and the solver makes progress as any
//! clause-learning solver does. The problem is NP-complete, hence the budget.

mod clauses;
mod execution;
mod explain;
mod graph;
mod prefix;
mod program_order;
mod rules;
mod search;
mod sources;
#[cfg(test)]
pub mod tests;
mod trace;
mod witness;

pub use execution::{
    Access, Bytes, Dependency, Event, EventId, Execution, Fence, Kind, Through, lane_bits,
};
pub use explain::{Explanation, explain, model_name};
pub use rules::Rule;
pub use trace::{Trace, TraceReader};
pub use witness::Witness;

use crate::profile::MemoryModel;
use graph::Graph;

/// The budget of one check. A step takes about 10 ns.
const BASE_STEPS: u64 = 100_000_000;
const STEPS_PER_EVENT: u64 = 4_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allowed,
    /// `explain` says why.
    Forbidden,
    /// The budget of steps ran out.
    Undecided,
}

/// Why a check ended with no order.
#[derive(Clone, Copy, Debug)]
enum Stop {
    Forbidden,
    OutOfSteps,
}

/// The steps that are left. Steps, unlike time, give the same verdict on every machine.
struct Budget(u64);

impl Budget {
    #[inline]
    fn spend(&mut self, steps: u64) -> Result<(), Stop> {
        self.0 = self.0.checked_sub(steps).ok_or(Stop::OutOfSteps)?;
        Ok(())
    }
}

/// Keeps its buffers from one execution to the next.
#[derive(Default)]
pub struct Checker {
    graph: Graph,
    sources: sources::Sources,
    search: search::Search,
}

impl Checker {
    pub fn check(&mut self, execution: &Execution, model: MemoryModel) -> Verdict {
        let events: usize = execution.harts.iter().map(Vec::len).sum();
        self.check_within(
            execution,
            model,
            &mut Budget(BASE_STEPS + STEPS_PER_EVENT * events as u64),
        )
    }

    fn check_within(
        &mut self,
        execution: &Execution,
        model: MemoryModel,
        budget: &mut Budget,
    ) -> Verdict {
        let result = self
            .sources
            .build(&mut self.graph, execution, budget)
            .and_then(|()| {
                for (hart, events) in execution.harts.iter().enumerate() {
                    let first = self.graph.harts[hart].start;
                    program_order::add_edges(&mut self.graph, events, first, model);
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
