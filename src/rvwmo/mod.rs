//! Decides whether a memory model (RVWMO, TSO or SC) allows an execution.
//!
//! # Why the checker is sound
//!
//! RVWMO allows an execution if some total order of its accesses, the global memory order,
//!
//! - contains preserved program order (`ppo`),
//! - gives each byte read the latest store that precedes the read in that order or in program order
//!   (the load value axiom), and
//! - puts no other hart's store between the store that an LR read and the paired SC (the atomicity
//!   axiom).
//!
//! The checker builds such an order from first access to last. To *place* a node is to append it.
//!
//! **`Allowed` is right** because the order that was built proves it. A node is placed only after
//! every edge into it (`ppo_edges`, `rf`), and a store only when no read still needs the bytes that
//! it overwrites (`prefix`, `search`).
//!
//! **`Forbidden` is right** because it comes with a refutation. Each edge holds in every legal
//! order, either always or under a condition on co or rf. A cycle therefore proves that the
//! conditions of its edges are not all true, which is a clause. The only other clauses say that a
//! read has some source, and `solver` reports a contradiction only after deriving it by resolution.
//!
//! **The search ends** because the prefix always agrees with the solver's assignment. So each cycle
//! is a clause that the assignment does not yet satisfy, and the solver makes progress as any
//! clause-learning solver does. The problem is NP-complete, so a check that exhausts its `budget`
//! is `Undecided`.
//!
//! Where many stores write the same value, reads have too many candidates for that search. Then
//! `by_value` and `locks` take over, each with an argument of its own.
//!
//! # Terms
//!
//! - **ppo**: preserved program order, the pairs of one hart's accesses that stay in order.
//! - **rf** (reads-from): from a store to a read that returns its value. The store is the read's
//!   *source*.
//! - **co** (coherence order): the order of the stores to one byte.
//! - **fr** (from-read): from a read to each store that is co-after its source.
//! - **cell**: adjacent bytes of a doubleword that no access splits. A cell has one source.
//! - **silent AMO**: an AMO that writes the value that it read.

mod budget;
mod by_value;
mod byte_mask;
mod checker;
mod execution;
mod explain;
mod facts;
mod graph;
mod imposed_edges;
mod locks;
mod ppo;
mod ppo_edges;
mod prefix;
mod rf;
mod search;
mod solver;
#[cfg(test)]
pub mod tests;
mod trace;
mod verdict;
mod witness;

pub use budget::{Budget, Meter};
pub use byte_mask::expand_to_bits;
pub use checker::Checker;
pub use execution::{
    Access, AccessKind, Bytes, Dependency, DependencyKind, Event, EventId, Execution, Fence,
};
pub use explain::{Explanation, Origin, explain, model_name};
pub use ppo::Rule;
pub use trace::{Trace, TraceReader};
pub use verdict::Verdict;
pub use witness::Witness;
