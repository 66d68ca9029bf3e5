//! The signature that all detectors share.

use super::{
    error::Incomplete, outcomes::Outcomes, tally::Tally, view::RunView, weak::WeakOutcomes,
};
use crate::{finding::Diagnosis, profile::MemoryModel, rvwmo::Checker};

/// Looks for one kind of failure in a run.
pub type Detector = fn(RunView, &mut Context) -> Detection;

/// `Ok(None)` if the detector found nothing wrong, so that the next one is asked.
pub type Detection = Result<Option<Diagnosis>, Incomplete>;

/// The memory-model checker and the statistics: all that a detector may change.
pub struct Context<'a> {
    pub memory_model: MemoryModel,
    pub checker: &'a mut Checker,
    pub tally: &'a mut Tally,
    pub outcomes: Option<&'a mut Outcomes>,
    pub known_weak: Option<&'a WeakOutcomes>,
}
