//! A short campaign, which shows whether a profile is fit to fuzz with.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::error::Result;
use crate::{
    backend::{PreparedTarget, Snapshots},
    generate::Generator,
    runner::{RunStats, Runner},
};

/// The seed of the programs with which a newly probed profile is tried.
const SEED: u64 = 1;
const MAX_PROGRAMS: u64 = 20;
/// No program starts after this time, unless all programs so far have failed.
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// When this many programs have failed and none has passed, the profile is unfit.
const MAX_FAILURES_IN_A_ROW: u64 = 5;

/// The result of a short campaign with a newly probed profile.
#[derive(Debug, Default, Serialize)]
pub struct Trial {
    pub seed: u64,
    /// The number of programs that ran.
    pub programs: u64,
    /// The number of test instructions in the programs that ran.
    pub instructions: u64,
    pub findings: Vec<TrialFinding>,
}

/// A failure of one of the programs with which a newly probed profile was tried.
#[derive(Debug, Serialize)]
pub struct TrialFinding {
    /// The index of the program that failed.
    pub program: u64,
    /// The name of the finding's kind, such as `hang`.
    pub kind: &'static str,
    pub summary: String,
}

impl Trial {
    /// Whether the profile is fit to fuzz with, which it is if any program passed.
    pub fn is_fit_to_fuzz(&self) -> bool {
        self.programs > self.findings.len() as u64
    }

    /// Whether the trial should run another program, `elapsed` after it began.
    fn should_continue(&self, elapsed: Duration) -> bool {
        match self.is_fit_to_fuzz() {
            true => self.programs < MAX_PROGRAMS && elapsed < TIME_LIMIT,
            false => self.programs < MAX_FAILURES_IN_A_ROW,
        }
    }
}

/// Runs the first programs of one seed, once each.
pub async fn trial(target: &PreparedTarget) -> Result<Trial> {
    let profile = &target.setup.soc;
    let generator = Generator::new(profile)?;
    let mut runner = Runner::start(target).await?;
    let mut trial = Trial {
        seed: SEED,
        ..Trial::default()
    };
    let start = Instant::now();
    while trial.should_continue(start.elapsed()) {
        let index = trial.programs;
        let (program, _) = generator.program(SEED, index);
        trial.programs += 1;
        trial.instructions += program.instructions;
        let timing_seed = generator.timing_seed(SEED, index);
        let plan = runner.plan(program, timing_seed, Snapshots::End, Some(1));
        let finding = runner.run(&plan, None, &mut RunStats::default()).await?;
        if let Some(finding) = finding.filter(|f| f.diagnosis.waiver(profile).is_none()) {
            trial.findings.push(TrialFinding {
                program: index,
                kind: finding.diagnosis.kind.name(),
                summary: finding.diagnosis.summary,
            });
        }
    }
    Ok(trial)
}
