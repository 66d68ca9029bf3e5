//! Compares what a run showed with what its program expects.
//!
//! The [`Judge`] asks each of the `detectors` in turn, and gives a verdict.

mod after_waiver;
mod context;
mod coverage;
mod criteria;
mod detectors;
mod devices;
mod error;
mod execution;
mod fetches;
mod judge;
mod outcomes;
mod registers;
mod tally;
#[cfg(test)]
mod tests;
mod torn_pair;
mod translation;
mod view;
mod weak;
mod windows;
mod workloads;

pub use error::Incomplete;
#[cfg(test)]
pub use execution::execution;
pub use judge::{Judge, diagnose_changed_results, first_wrong_block};
pub use outcomes::{Outcomes, RacingRead};
pub use tally::Tally;
pub use weak::{Reordering, WeakOutcomes};
