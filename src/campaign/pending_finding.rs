//! A finding that has not yet been added to a group, and the further runs that examine it.

use std::path::PathBuf;

use crate::{
    finding::{Finding, StoredFinding},
    generate::Generator,
    profile::Profile,
    runner::{RunError, Runner},
    triage::{
        GroupEntry, ReplayRuns,
        bugs::{Bug, BugPattern, Isolation, isolate_bug},
        explain_further, replay,
    },
};

/// The most runs to reproduce a stored finding. A simulator needs one, but a board may need more.
const REPLAY_RUNS: u32 = 4;

/// A new finding, with all that is learnt about it until it is added to its group.
pub struct PendingFinding {
    pub finding: Finding,
    /// The profile from which the finding's program is generated, and under which it is judged.
    pub profile: Profile,
    /// The bug pattern that the finding suggests before reduction. `None` unless the campaign
    /// isolates bugs.
    pub impression: Option<BugPattern>,
    /// Whether the extra runs that explain a finding before it is stored are still to be made.
    pub lacks_evidence: bool,
    /// What came of reducing the finding, if that was tried.
    pub isolation: Option<Isolation>,
}

/// A reduction that the scheduler asks of a worker.
pub struct ReductionRequest {
    /// The work that the reduction should keep to.
    pub limit: u64,
    /// The bugs that the campaign has isolated so far.
    pub known: Vec<Bug>,
}

/// A stored finding that is reduced late: there was no work to spare when it came, or its group is
/// in doubt.
pub struct LateReduction {
    /// The number of the finding's program.
    pub index: u64,
    /// The folder in which the finding is stored.
    pub folder: PathBuf,
    /// The bug pattern that the finding suggested before any reduction.
    pub impression: BugPattern,
    /// The finding, once it has come back in a replay.
    pub pending: Option<PendingFinding>,
}

impl LateReduction {
    /// Replays the stored finding and, if it reproduces, examines it like a new one. A folder that
    /// is gone or damaged is skipped, since users move findings.
    pub async fn investigate(
        &mut self,
        runner: &mut Runner,
        reduction: Option<&ReductionRequest>,
    ) -> Result<(), RunError> {
        let Ok(stored) = StoredFinding::load(&self.folder) else {
            return Ok(());
        };
        runner.set_errata(&stored.record.setup.soc.errata);
        let counts = replay(&stored, runner, ReplayRuns::AtMost(REPLAY_RUNS))
            .await?
            .counts;
        let Some(finding) = counts.example.filter(|_| counts.reproduced > 0) else {
            return Ok(());
        };
        let pending = self.pending.insert(PendingFinding {
            lacks_evidence: false,
            finding,
            profile: stored.record.setup.soc,
            impression: Some(self.impression.clone()),
            isolation: None,
        });
        pending.investigate(runner, reduction).await
    }
}

impl PendingFinding {
    /// The finding with all that decides which group it joins.
    pub fn entry(&self) -> GroupEntry<'_> {
        GroupEntry {
            finding: &self.finding,
            profile: &self.profile,
            impression: self.impression.as_ref(),
            reduced: self.isolation.as_ref().map(|done| done.found.as_ref()),
        }
    }

    /// Makes the extra runs that explain the finding, if still due, and then any `reduction`.
    pub async fn investigate(
        &mut self,
        runner: &mut Runner,
        reduction: Option<&ReductionRequest>,
    ) -> Result<(), RunError> {
        runner.set_errata(&self.profile.errata);
        if std::mem::take(&mut self.lacks_evidence) {
            explain_further(runner, &mut self.finding).await?;
        }
        let generator = Generator::new(&self.profile);
        if let Some(((reduction, generator), impression)) =
            reduction.zip(generator.ok()).zip(self.impression.as_ref())
        {
            let (finding, ReductionRequest { limit, known }) = (&self.finding, reduction);
            self.isolation =
                Some(isolate_bug(runner, &generator, finding, impression, known, *limit).await?);
        }
        Ok(())
    }
}
