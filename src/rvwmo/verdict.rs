//! What the checker says of an execution.

use super::budget::Stop;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allowed,
    /// No global memory order exists. `explain` gives the proof.
    Forbidden,
    /// The checker could not decide within its budget of search steps.
    Undecided,
}

impl Verdict {
    pub(super) fn of(result: Result<(), Stop>) -> Self {
        match result {
            Ok(()) => Self::Allowed,
            Err(Stop::Forbidden) => Self::Forbidden,
            Err(Stop::OutOfSteps) => Self::Undecided,
        }
    }
}
