//! What the checker says of an execution.

use super::budget::Stop;

/// The checker's answer on whether a memory model allows an execution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// A legal global memory order exists.
    Allowed,
    /// No global memory order exists. `explain` gives the proof.
    Forbidden,
    /// The checker could not decide within its budget of search steps.
    Undecided,
}

impl Verdict {
    /// The verdict for a search's result, in which `Ok` means that it found a legal order.
    pub(super) fn of(result: Result<(), Stop>) -> Self {
        match result {
            Ok(()) => Self::Allowed,
            Err(Stop::Forbidden) => Self::Forbidden,
            Err(Stop::OutOfSteps) => Self::Undecided,
        }
    }
}
