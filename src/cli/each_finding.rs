//! The loop with which `replay` and `reduce` go through a folder of findings. A damaged finding is
//! skipped, and the others are still handled.

use std::path::{Path, PathBuf};

use anyhow::anyhow;

use super::{
    failure::{Failure, Outcome},
    signals,
};
use crate::{report::note, stop::Stop};

/// The findings that `replay` or `reduce` skipped because of an error or a signal.
#[derive(Default)]
pub struct Skipped {
    /// The folder of each skipped finding, with the reason.
    pub findings: Vec<(PathBuf, String)>,
    /// The error with which the command is to end, if any.
    failure: Option<Failure>,
}

/// Calls `work` on each folder, and continues after bad input. After a target failure or a signal
/// the remaining folders are skipped, because they would fail too.
pub fn for_each_finding(
    folders: &[PathBuf],
    stop: &Stop,
    mut work: impl FnMut(&Path) -> Result<(), Failure>,
) -> Skipped {
    /// The reason that is given for each finding that a signal has skipped.
    const INTERRUPTED: &str = "the command was interrupted";
    let mut skipped = Skipped::default();
    for folder in folders {
        let cause = match &skipped.failure {
            Some(Failure::Environment(_)) => "the target had failed before".to_owned(),
            _ if stop.is_requested() => INTERRUPTED.to_owned(),
            _ => match work(folder) {
                Ok(()) => continue,
                Err(_) if stop.is_requested() => INTERRUPTED.to_owned(),
                Err(failure) => {
                    if folders.len() > 1 && matches!(failure, Failure::Input(_)) {
                        note!("skipping {}: {failure}", folder.display());
                    }
                    skipped.failure.insert(failure).to_string()
                }
            },
        };
        skipped.findings.push((folder.clone(), cause));
    }
    if folders.len() > 1 && matches!(skipped.failure, Some(Failure::Input(_))) {
        let (count, all) = (skipped.findings.len(), folders.len());
        skipped.failure = Some(Failure::input(anyhow!(
            "{count} of {all} findings were skipped"
        )));
    }
    skipped
}

impl Skipped {
    /// The command's result. A finding that `still_fails` takes precedence over the error of a
    /// damaged finding. After a signal this exits the process instead, so that unfinished work is
    /// never taken for a result.
    pub fn outcome(self, still_fails: bool, stop: &Stop) -> Result<Outcome, Failure> {
        if stop.is_requested() {
            note!(
                "interrupted, with {} of the findings left",
                self.findings.len()
            );
            signals::exit_by_signal();
        }
        match self.failure {
            Some(Failure::Input(_)) if still_fails => Ok(Outcome::Found),
            Some(failure) => Err(failure),
            None => Ok(Outcome::found_if(still_fails)),
        }
    }
}
