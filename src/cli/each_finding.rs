//! The loop of `replay` and `reduce` over a folder of findings, in which a damaged one costs only
//! itself.

use std::path::{Path, PathBuf};

use anyhow::anyhow;

use super::{
    failure::{Failure, Outcome},
    signals,
};
use crate::{report::note, stop::Stop};

/// The findings on which a command did not do its work.
#[derive(Default)]
pub struct Skipped {
    /// Each folder, with the cause.
    pub findings: Vec<(PathBuf, String)>,
    /// The command's own error.
    failure: Option<Failure>,
}

/// Calls `work` on each folder, and goes on past bad input. A failed target or a signal would meet
/// every finding, so the rest are then skipped.
pub fn for_each_finding(
    folders: &[PathBuf],
    stop: &Stop,
    mut work: impl FnMut(&Path) -> Result<(), Failure>,
) -> Skipped {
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
    /// How the command ends. A finding that `still_fails` outweighs one that is damaged. After a
    /// signal this does not return, so that work that is half done never passes for a result.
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
