//! Decides whether a memory model allows an execution.

mod execution;

pub use execution::{Access, Bytes, Dependency, Event, EventId, Execution, Fence, Kind, Through};

use crate::profile::MemoryModel;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allowed,
    /// `explain` says why.
    Forbidden,
    /// The budget of steps ran out.
    Undecided,
}

/// Keeps its buffers from one execution to the next.
#[derive(Default)]
pub struct Checker {}

impl Checker {
    pub fn check(&mut self, _: &Execution, _: MemoryModel) -> Verdict {
        Verdict::Undecided
    }
}
