//! What the reducer needs of a target: to run a program until it fails.

use crate::{finding::Finding, program::Program};

/// A way to run a program under many timings in search of a failure.
pub trait FailureSearch {
    type Error;

    /// Runs a program under up to `runs` timing seeds that it has not used before, until one fails.
    async fn search(&mut self, program: &Program, runs: u32) -> Result<SearchResult, Self::Error>;

    /// How many runs of a short program are cheap enough to spend on each step of isolating a
    /// cause.
    fn cheap_runs(&self) -> u32 {
        1
    }
}

/// How many runs were made, and the failure of the last one, if any.
pub struct SearchResult {
    /// The number of runs that were made.
    pub runs: u32,
    /// The failure of the last run. `None` if all passed.
    pub finding: Option<Finding>,
}
