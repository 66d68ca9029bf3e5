//! A finding on its way from its worker to its group.

use std::path::PathBuf;

use crate::{
    finding::{Finding, StoredFinding},
    generate::Generator,
    profile::Profile,
    runner::{RunError, Runner},
    triage::{
        Entry, ReplayRuns,
        bugs::{Bug, Isolation, Trigger, isolate_bug},
        explain_further, replay,
    },
};

/// The first run of a replay is exact in a simulator. The others are for a board.
const REPLAY_RUNS: u32 = 4;

pub struct Case {
    pub finding: Finding,
    /// The profile that gives the finding's program, and under which it is a finding.
    pub profile: Profile,
    /// `None` unless the campaign isolates bugs.
    pub impression: Option<Trigger>,
    /// Whether the runs are still to be made that a finding gets before it is stored.
    pub lacks_evidence: bool,
    /// What came of reducing the finding, if that was tried.
    pub isolation: Option<Isolation>,
}

/// A reduction that the scheduler asks of a worker.
pub struct Order {
    pub limit: u64,
    pub known: Vec<Bug>,
}

/// A stored finding that is reduced late, since there was no work to spare when it came.
pub struct Revisit {
    pub folder: PathBuf,
    pub impression: Trigger,
    /// The finding, once it has come back in a replay.
    pub case: Option<Case>,
}

impl Revisit {
    /// A folder that is gone or damaged is passed over, since users move findings.
    pub async fn look_into(
        &mut self,
        runner: &mut Runner,
        order: Option<&Order>,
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
        let case = self.case.insert(Case {
            lacks_evidence: finding.diagnosis.is_signature_mismatch,
            finding,
            profile: stored.record.setup.soc,
            impression: Some(self.impression.clone()),
            isolation: None,
        });
        case.look_into(runner, order).await
    }
}

impl Case {
    pub fn entry(&self) -> Entry<'_> {
        Entry {
            finding: &self.finding,
            profile: &self.profile,
            impression: self.impression.as_ref(),
            reduced: self.isolation.as_ref().map(|done| done.found.as_ref()),
        }
    }

    /// Gathers the evidence that is lacking, and carries out `order`.
    pub async fn look_into(
        &mut self,
        runner: &mut Runner,
        order: Option<&Order>,
    ) -> Result<(), RunError> {
        runner.set_errata(&self.profile.errata);
        if std::mem::take(&mut self.lacks_evidence) {
            explain_further(runner, &mut self.finding).await?;
        }
        let generator = Generator::new(&self.profile);
        if let Some(((order, generator), impression)) =
            order.zip(generator.ok()).zip(self.impression.as_ref())
        {
            let (finding, Order { limit, known }) = (&self.finding, order);
            self.isolation =
                Some(isolate_bug(runner, &generator, finding, impression, known, *limit).await?);
        }
        Ok(())
    }
}
