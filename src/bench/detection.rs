//! Measures how long a search takes to find one planted fault.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use super::{
    error::BenchError,
    search::{self, Search},
};
use crate::{
    backend::PreparedTarget,
    campaign::Settings,
    generate::Generator,
    litmus::Options,
    profile::{Feature, Profile},
    random::Rng,
    runner::{
        Runner,
        litmus::{DEFAULT_RUNS, Suite, run_test},
    },
};

/// How a fault is searched for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    Defaults,
    NoFeedback,
    /// No start skew and no memory stalls
    NoNoise,
    /// HartBreaker's limits: races on words alone, no atomics, one run a program, no feedback
    Hartbreaker,
    /// The tests that --litmus names, in a random order
    Litmus,
}

impl Method {
    /// Switches off the kinds of code that this method does without.
    pub fn restrict(self, profile: &mut Profile) {
        use Feature::*;
        let off: &[Feature] = match self {
            Self::NoNoise => &[TimingNoise],
            Self::Hartbreaker => &[
                MixedSizes,
                Doublewords,
                Amos,
                LrSc,
                Locks,
                Footprint,
                InterruptsAnywhere,
                PageTableUpdates,
                MisalignedRaces,
            ],
            _ => &[],
        };
        for &feature in off {
            profile.weights.switch_off(feature);
        }
    }
}

/// What it took to find a fault.
#[derive(Clone, Copy, Debug)]
pub struct Detection {
    /// The wall-clock time until the first finding.
    pub seconds: f64,
    /// The test instructions that ran until the first finding. `None` for litmus tests, which count
    /// no instructions.
    pub instructions: Option<u64>,
    /// The SoC's cycles until the first finding. Unlike `seconds`, this does not depend on the
    /// host.
    pub cycles: Option<u64>,
}

/// The search for one fault.
pub struct FaultSearch {
    /// How the faults are searched for: with the defaults, or with a part of the fuzzer left out.
    pub method: Method,
    /// The target in which the fault is planted.
    pub target: PreparedTarget,
    pub generator: Generator,
    /// The files that [`Method::Litmus`] draws its tests from.
    pub litmus_tests: Vec<PathBuf>,
    /// The time after which a search with one seed gives up.
    pub time_limit: Duration,
    /// The folder for findings.
    pub out: PathBuf,
}

impl FaultSearch {
    /// Searches with one seed. `None` if the time ran out.
    pub async fn run(&self, seed: u64) -> Result<Option<Detection>, BenchError> {
        let detection = match self.method {
            Method::Litmus => self.search_with_litmus_tests(seed).await?,
            _ => self.search_with_programs(seed).await?,
        };
        Ok(detection.filter(|found| found.seconds <= self.time_limit.as_secs_f64()))
    }

    /// Fuzzes with generated programs until the first finding. `None` if the time ran out.
    async fn search_with_programs(&self, seed: u64) -> Result<Option<Detection>, BenchError> {
        let settings = Settings {
            time: Some(self.time_limit),
            feedback: matches!(self.method, Method::Defaults | Method::NoNoise),
            ..search::settings(seed)
        };
        let search = Search {
            target: &self.target,
            generator: &self.generator,
            out: &self.out,
        };
        let summary = search.run(settings, None).await?;
        Ok((summary.groups.findings() > 0).then_some(Detection {
            seconds: summary.elapsed.as_secs_f64(),
            instructions: Some(summary.instructions),
            cycles: Some(summary.stats.cycles).filter(|&cycles| cycles > 0),
        }))
    }

    /// Runs random litmus tests until one shows a forbidden outcome. `None` if the time ran out.
    async fn search_with_litmus_tests(&self, seed: u64) -> Result<Option<Detection>, BenchError> {
        let profile = &self.target.setup.soc;
        let mut suite = Suite::new(Options::for_core(profile));
        let mut runner = Runner::start(&self.target).await?;
        let (mut rng, start) = (Rng::new(&[seed]), Instant::now());
        while start.elapsed() < self.time_limit {
            let path = &self.litmus_tests[rng.below(self.litmus_tests.len())];
            let Ok(loaded) = suite.load(path) else {
                continue;
            };
            let result = run_test(&mut runner, profile, &loaded, DEFAULT_RUNS, rng.bits()).await?;
            if result.is_forbidden(&loaded.1) {
                return Ok(Some(Detection {
                    seconds: start.elapsed().as_secs_f64(),
                    instructions: None,
                    cycles: None,
                }));
            }
        }
        Ok(None)
    }
}
