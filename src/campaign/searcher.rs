//! Looks for a timing under which a program fails.

use super::{
    CampaignError,
    trial::{Case, Effort, Trial},
};
use crate::{
    backend::{Snapshots, Target, later_seed},
    finding::{Finding, Kind},
    profile::Profile,
    program::Program,
    triage::reduce::{Runner, Search},
    verdict::Judge,
};

/// Keeps one order to a SoC short, and the numbers of its runs in range.
const LONGEST_BATCH: u32 = 4096;

pub struct Searcher<'a> {
    pub target: &'a mut Target,
    profile: &'a Profile,
    judge: Judge,
    pub snapshots: Snapshots,
    next_seed: u32,
    pub effort: Effort,
}

/// How a number of runs came out.
#[derive(Debug, Default)]
pub struct Count {
    pub runs: u32,
    /// Runs that ended in a finding of the kind that was looked for, and of another.
    pub reproduced: u32,
    pub other: u32,
    /// The first of that kind, or else the first of any.
    pub example: Option<Finding>,
}

impl Count {
    pub fn add(&mut self, search: Search, kind: Kind) {
        self.runs += search.runs;
        let Some(finding) = search.finding else {
            return;
        };
        let same = finding.diagnosis.kind == kind;
        if self.example.is_none() || same && self.reproduced == 0 {
            self.example = Some(finding);
        }
        self.reproduced += u32::from(same);
        self.other += u32::from(!same);
    }
}

impl<'a> Searcher<'a> {
    pub fn new(target: &'a mut Target, profile: &'a Profile, first_seed: u32) -> Self {
        Self {
            target,
            profile,
            judge: Judge::new(profile.memory_model),
            snapshots: Snapshots::End,
            next_seed: first_seed,
            effort: Effort::default(),
        }
    }

    /// Runs from `seed` on, until one fails.
    pub async fn run_from(
        &mut self,
        program: &Program,
        seed: u32,
        runs: u32,
    ) -> Result<Search, CampaignError> {
        let case = Case::new(
            program.clone(),
            seed,
            self.snapshots,
            Some(runs),
            self.target,
        );
        let before = self.effort.runs;
        let mut trial = Trial {
            judge: &mut self.judge,
            effort: &mut self.effort,
        };
        let finding = trial.run(self.target, &case, None).await?;
        Ok(Search {
            runs: (self.effort.runs - before) as u32,
            finding: finding.filter(|f| f.diagnosis.waiver(self.profile).is_none()),
        })
    }

    /// Goes on until `count` has so many `runs`.
    pub async fn count(
        &mut self,
        program: &Program,
        kind: Kind,
        runs: u32,
        count: &mut Count,
    ) -> Result<(), CampaignError> {
        while count.runs < runs {
            count.add(self.search(program, runs - count.runs).await?, kind);
        }
        Ok(())
    }
}

impl Runner for Searcher<'_> {
    type Error = CampaignError;

    async fn search(&mut self, program: &Program, runs: u32) -> Result<Search, CampaignError> {
        let runs = runs.min(LONGEST_BATCH);
        let search = self.run_from(program, self.next_seed, runs).await?;
        self.next_seed = later_seed(self.next_seed, search.runs);
        Ok(search)
    }
}
