//! Says why an execution is forbidden, in terms of the few accesses that matter.

mod cells;
mod explanation;
mod minimise;
mod order;
mod proof;
mod prover;
mod svg;
mod text;

pub use explanation::{Explanation, Origin, explain, model_name};
#[cfg(test)]
pub(super) use minimise::SubExecution;
