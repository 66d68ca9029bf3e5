//! Runs one program a number of times, and judges each run.

use std::{ops::ControlFlow, time::Instant};

use serde::{Deserialize, Serialize};

use super::CampaignError;
use crate::{
    backend::{
        Phase, Snapshots, Spent, Target, TargetError, later_seed,
        litex::{Job, LitexError, LitexTarget, RtlCoverage},
    },
    finding::{Diagnosis, Finding},
    program::{Ending, Filter, Observation, Program},
    verdict::{Judge, Tally},
};

/// A program, and how it is to be run.
pub struct Case {
    pub program: Program,
    /// Of the first run.
    pub timing_seed: u32,
    pub snapshots: Snapshots,
    pub runs: u32,
    /// With it, a SoC does the runs by itself.
    filter: Option<Filter>,
}

/// What a trial costs and covers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Effort {
    pub runs: u64,
    /// Runs in which every hart came to its end.
    pub whole_runs: u64,
    /// Logs that a SoC sent from its reruns.
    pub logs: u64,
    pub cycles: u64,
    pub test_cycles: u64,
    pub link_bytes: u64,
    pub tally: Tally,
    pub rtl_coverage: RtlCoverage,
    #[serde(skip)]
    pub spent: Spent,
}

impl Effort {
    pub fn add(&mut self, other: &Self) {
        self.runs += other.runs;
        self.whole_runs += other.whole_runs;
        self.logs += other.logs;
        self.cycles += other.cycles;
        self.test_cycles += other.test_cycles;
        self.link_bytes += other.link_bytes;
        self.tally.add(&other.tally);
        self.rtl_coverage.add(&other.rtl_coverage);
        self.spent.add(&other.spent);
    }
}

impl Case {
    /// With no number of `runs`, the target picks one.
    pub fn new(
        program: Program,
        timing_seed: u32,
        snapshots: Snapshots,
        runs: Option<u32>,
        target: &Target,
    ) -> Self {
        let (mut filter, mut suggested) = (None, 1);
        if let (Target::Litex(soc), Snapshots::End) = (target, snapshots)
            && soc.reruns_by_itself()
            && runs.map_or(soc.is_board(), |runs| runs > 1)
        {
            suggested = soc.suggest_runs(&program.image, filter.insert(Filter::new(&program)));
        }
        Self {
            program,
            timing_seed,
            snapshots,
            runs: runs.unwrap_or(suggested),
            filter,
        }
    }

    fn job(&self) -> Job<'_> {
        Job {
            image: &self.program.image,
            timing_seed: self.timing_seed,
            snapshots: self.snapshots,
            runs: if self.filter.is_some() { self.runs } else { 1 },
            filter: self.filter.as_ref(),
        }
    }
}

pub struct Trial<'a> {
    pub judge: &'a mut Judge,
    pub effort: &'a mut Effort,
}

impl Trial<'_> {
    /// Stops at the first run that goes wrong. A board uploads `next` meanwhile.
    pub async fn run(
        &mut self,
        target: &mut Target,
        case: &Case,
        next: Option<&Case>,
    ) -> Result<Option<Finding>, CampaignError> {
        let job = case.job();
        for run in (0..case.runs).step_by(job.runs as usize) {
            let timing_seed = later_seed(case.timing_seed, run);
            let failure = match target {
                Target::Litex(soc) => {
                    let job = Job { timing_seed, ..job };
                    self.run_on_soc(soc, &case.program, job, next).await?
                }
                _ => {
                    let start = &mut Instant::now();
                    let observation = target.run(job.image, timing_seed, job.snapshots).await?;
                    self.effort.spent.lap(Phase::Run, start);
                    self.judge_whole(&case.program, observation, timing_seed, 0)?
                }
            };
            if failure.is_some() {
                return Ok(failure);
            }
        }
        Ok(None)
    }

    async fn run_on_soc(
        &mut self,
        soc: &mut LitexTarget,
        program: &Program,
        job: Job<'_>,
        next: Option<&Case>,
    ) -> Result<Option<Finding>, CampaignError> {
        let (mut scratch, mut refused) = (None, None);
        let mut judge_log = |index: usize, words: &[u32]| {
            let filter = job.filter.expect("logs come from a filter");
            let log = &filter.logs[index];
            let seen = scratch.get_or_insert_with(|| filter.blank_observation(program));
            log.scatter(words, seen);
            let tally = &mut self.effort.tally;
            let verdict = self.judge.judge_part(program, seen, &log.subject, tally);
            let Some(diagnosis) = verdict.transpose() else {
                return ControlFlow::Continue(());
            };
            // The other logs in `scratch` are of other runs.
            let mut observation = filter.blank_observation(program);
            log.scatter(words, &mut observation);
            refused = Some(diagnosis.map(|diagnosis| (observation, diagnosis)));
            ControlFlow::Break(())
        };
        let next = next.map(Case::job);
        let outcome = soc.run_job(&job, next.as_ref(), &mut judge_log).await;
        let outcome = outcome.map_err(TargetError::from)?;

        let earlier_runs = outcome.earlier_runs;
        let runs = u64::from(earlier_runs) + u64::from(outcome.last.is_none());
        self.effort.add(&Effort {
            runs,
            whole_runs: runs,
            logs: outcome.logs,
            cycles: outcome.cycles,
            test_cycles: outcome.test_cycles,
            link_bytes: outcome.link_bytes,
            tally: Tally::default(),
            rtl_coverage: std::mem::take(&mut soc.notes.coverage),
            spent: outcome.spent,
        });
        let timing_seed = later_seed(job.timing_seed, earlier_runs);
        let Some(observation) = outcome.last else {
            return Ok(refused.transpose()?.map(|(observation, diagnosis)| {
                finding(program, observation, diagnosis, timing_seed, earlier_runs)
            }));
        };
        match self.judge_whole(program, observation, timing_seed, earlier_runs)? {
            None if outcome.mismatch => {
                let cause = "it found a wrong value in a run whose results are right";
                Err(TargetError::from(soc.blame(LitexError::Inconsistent(cause))).into())
            }
            failure => Ok(failure),
        }
    }

    fn judge_whole(
        &mut self,
        program: &Program,
        observation: Observation,
        timing_seed: u32,
        earlier_runs: u32,
    ) -> Result<Option<Finding>, CampaignError> {
        let start = &mut Instant::now();
        let verdict = self.judge.judge(program, &observation)?;
        self.effort.runs += 1;
        self.effort.whole_runs += u64::from(observation.ending == Ending::Finished);
        self.effort.tally.add(&verdict.tally);
        self.effort.spent.lap(Phase::Check, start);
        Ok(verdict
            .diagnosis
            .map(|diagnosis| finding(program, observation, diagnosis, timing_seed, earlier_runs)))
    }
}

fn finding(
    program: &Program,
    observation: Observation,
    diagnosis: Diagnosis,
    timing_seed: u32,
    earlier_runs: u32,
) -> Finding {
    Finding {
        program: program.clone(),
        timing_seed,
        earlier_runs,
        observation,
        diagnosis,
        board_check: None,
        reduction: None,
    }
}
