//! Looks for a timing seed under which a program fails.

use super::reduce::{FailureSearch, SearchResult};
use crate::{
    backend::{Snapshots, later_seed},
    finding::{Finding, Kind},
    profile::Profile,
    program::Program,
    runner::{RunError, RunStats, Runner},
    stop::Stop,
};

/// The most runs in one job, so that a job on a SoC stays short and its run numbers stay in range.
const MAX_BATCH_RUNS: u32 = 4096;
/// On the model and on a board, this many runs cost about as much as making and loading a program.
const CHEAP_RUNS: u32 = 128;

/// How often a program failed in a number of runs.
#[derive(Debug, Default)]
pub struct FailureCounts {
    pub runs: u32,
    /// The runs that ended in a finding of the kind that was looked for.
    pub reproduced: u32,
    /// The runs that ended in a finding of another kind.
    pub other_kinds: u32,
    /// The first finding of the kind that was looked for, or else the first of any kind.
    pub example: Option<Finding>,
}

impl FailureCounts {
    /// Counts the runs of `search`. Its finding counts as reproduced if it is of this `kind`.
    pub fn add(&mut self, search: SearchResult, kind: Kind) {
        self.runs += search.runs;
        let Some(finding) = search.finding else {
            return;
        };
        let same_kind = finding.diagnosis.kind == kind;
        if self.example.is_none() || same_kind && self.reproduced == 0 {
            self.example = Some(finding);
        }
        self.reproduced += u32::from(same_kind);
        self.other_kinds += u32::from(!same_kind);
    }
}

/// Runs programs under timing seeds that it has not used before. Waived findings count as passes.
pub struct SeedSearch<'a> {
    runner: &'a mut Runner,
    profile: &'a Profile,
    /// When the harts' registers are read: at the end of a run, or at each block too.
    snapshots: Snapshots,
    /// The first timing seed that has not been used yet.
    next_seed: u32,
    stats: RunStats,
    /// The number of runs so far whose check ended at a failure that an erratum waives.
    waived_runs: u32,
    /// Whether runs get less of the watchdog's time than a slow core may need.
    is_impatient: bool,
}

impl<'a> SeedSearch<'a> {
    pub fn new(
        runner: &'a mut Runner,
        profile: &'a Profile,
        snapshots: Snapshots,
        first_seed: u32,
    ) -> Self {
        Self {
            runner,
            profile,
            snapshots,
            next_seed: first_seed,
            stats: RunStats::default(),
            waived_runs: 0,
            is_impatient: false,
        }
    }

    pub fn set_stop(&mut self, stop: Stop) {
        self.runner.set_stop(stop);
    }

    /// While this is set, a hang is called sooner, and so must be confirmed with it unset.
    pub fn set_impatient(&mut self, is_impatient: bool) {
        self.is_impatient = is_impatient;
    }

    pub fn stats(&self) -> &RunStats {
        &self.stats
    }

    /// The number of sections on which the checker has run out of budget so far.
    pub fn undecided_sections(&self) -> u64 {
        self.stats.tally.undecided
    }

    /// The number of runs so far whose check ended at a failure that an erratum waives.
    pub fn waived_runs(&self) -> u32 {
        self.waived_runs
    }

    /// Does up to `runs` runs from the timing seed `seed` on, until one fails.
    pub async fn run_from(
        &mut self,
        program: &Program,
        seed: u32,
        runs: u32,
    ) -> Result<SearchResult, RunError> {
        let (runner, before) = (&mut self.runner, self.stats.runs);
        let mut plan = runner.plan(program.clone(), seed, self.snapshots, Some(runs));
        if self.is_impatient {
            plan.shorten_watchdog();
        }
        let mut finding = runner.run(&plan, None, &mut self.stats).await?;
        let waived = finding.take_if(|finding| finding.diagnosis.waiver(self.profile).is_some());
        self.waived_runs += u32::from(waived.is_some());
        Ok(SearchResult {
            runs: (self.stats.runs - before) as u32,
            finding,
        })
    }

    /// Does up to `runs` runs under new timing seeds, until one fails. If it is stopped after some
    /// runs have passed, it returns those, and the next call reports the stop.
    pub async fn run_next(
        &mut self,
        program: &Program,
        runs: u32,
    ) -> Result<SearchResult, RunError> {
        let (runs, before) = (runs.min(MAX_BATCH_RUNS), self.stats.runs);
        let search = match self.run_from(program, self.next_seed, runs).await {
            Err(RunError::Stopped) if self.stats.runs > before => SearchResult {
                runs: (self.stats.runs - before) as u32,
                finding: None,
            },
            search => search?,
        };
        self.next_seed = later_seed(self.next_seed, search.runs);
        Ok(search)
    }

    /// Runs `program` under new timing seeds until `counts` holds `runs` runs.
    pub async fn count_failures(
        &mut self,
        program: &Program,
        kind: Kind,
        runs: u32,
        counts: &mut FailureCounts,
    ) -> Result<(), RunError> {
        while counts.runs < runs {
            counts.add(self.run_next(program, runs - counts.runs).await?, kind);
        }
        Ok(())
    }
}

impl FailureSearch for SeedSearch<'_> {
    type Error = RunError;

    async fn search(&mut self, program: &Program, runs: u32) -> Result<SearchResult, RunError> {
        self.run_next(program, runs).await
    }

    fn cheap_runs(&self) -> u32 {
        let capabilities = self.runner.capabilities();
        match !capabilities.real_core || capabilities.slow_upload {
            true => CHEAP_RUNS,
            false => 1,
        }
    }
}
