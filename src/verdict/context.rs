//! The function type that all detectors share, and its context argument.

use super::{
    error::Incomplete, outcomes::Outcomes, tally::Tally, view::RunView, weak::WeakOutcomes,
};
use crate::{finding::Diagnosis, profile::MemoryModel, rvwmo::Checker};

/// Looks for one kind of failure in a run.
pub type Detector = fn(RunView, &mut Context) -> Detection;

/// A detector's result. `Ok(None)` means that it found nothing wrong, so the next detector is
/// asked.
pub type Detection = Result<Option<Diagnosis>, Incomplete>;

/// The state that a detector may change: the memory-model checker and the statistics.
pub struct Context<'a> {
    pub memory_model: MemoryModel,
    pub checker: &'a mut Checker,
    /// The counts and coverage to which a detector adds what it has checked.
    pub tally: &'a mut Tally,
    /// If set, collects the distinct outcomes of the races.
    pub outcomes: Option<&'a mut Outcomes>,
    /// The reorderings of accesses that the core made in earlier runs. If set, the current run is
    /// searched for further kinds.
    pub known_weak: Option<&'a WeakOutcomes>,
}
