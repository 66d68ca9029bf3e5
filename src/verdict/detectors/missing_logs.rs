//! Detects a finished run whose logs did not all arrive. Such a run is neither a pass nor a
//! finding.

use crate::{
    program::Ending,
    verdict::{
        context::{Context, Detection},
        error::Incomplete,
        view::RunView,
    },
};

/// Fails with `Incomplete::Logs` if the run finished, but some of its logs did not arrive.
pub fn detect(run: RunView, _: &mut Context) -> Detection {
    let mut ranges = run.program.image.results.iter();
    let is_missing =
        ranges.any(|range| !range.is_empty() && run.observation.read(range.start, 1).is_none());
    if run.observation.ending == Ending::Finished && is_missing {
        return Err(Incomplete::Logs);
    }
    Ok(None)
}
