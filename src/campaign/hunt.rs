//! The bug benchmark: how long one core takes to the first finding of a planted fault.

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use super::{
    Campaign, CampaignError, Checkpoint, Example, Observer, Settings, Shard, Summary, observe,
};
use crate::{
    backend::{Launcher, Snapshots},
    finding::Setup,
    generate::Generator,
    litmus::{self, Options},
    profile::{Feature, Profile},
    random::Rng,
    rvwmo::Checker,
};

/// As for `hartfuzz litmus`.
const LITMUS_RUNS: u64 = 200;

/// What does the hunting.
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
    pub fn limit(self, profile: &mut Profile) {
        use Feature::*;
        let off: &[Feature] = match self {
            Self::NoNoise => &[TimingNoise],
            Self::Hartbreaker => &[MixedSizes, Doublewords, Amos, LrSc],
            _ => &[],
        };
        for &feature in off {
            profile.weights.switch_off(feature);
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Catch {
    pub seconds: f64,
    /// Litmus tests count none.
    pub instructions: Option<u64>,
    /// Unlike the seconds, these are the same on every machine.
    pub cycles: Option<u64>,
}

pub struct Hunt<'a> {
    pub method: Method,
    pub launcher: &'a Launcher,
    pub setup: &'a Setup,
    pub generator: &'a Generator,
    pub litmus_tests: &'a [PathBuf],
    pub time: Duration,
    pub out: &'a Path,
}

struct Silent;

impl Observer for Silent {
    fn progress(&mut self, _: &Summary) {}
    fn new_example(&mut self, _: &Example) {}
    fn lost_board(&mut self, _: &str) {}
}

impl Hunt<'_> {
    /// `None` if the time ran out.
    pub async fn run(&self, seed: u64) -> Result<Option<Catch>, CampaignError> {
        let catch = match self.method {
            Method::Litmus => self.with_litmus_tests(seed).await?,
            _ => self.with_programs(seed).await?,
        };
        Ok(catch.filter(|catch| catch.seconds <= self.time.as_secs_f64()))
    }

    async fn with_programs(&self, seed: u64) -> Result<Option<Catch>, CampaignError> {
        let settings = Settings {
            seed,
            programs: None,
            time: Some(self.time),
            runs: None,
            shard: Shard::WHOLE,
            snapshots: Snapshots::End,
            stop_on_finding: true,
            feedback: matches!(self.method, Method::Defaults | Method::NoNoise),
            follow_up: false,
        };
        let mut state = Checkpoint::new(self.setup.clone(), settings);
        let campaign = Campaign {
            state: &mut state,
            out: self.out,
            file: None,
            launchers: &[self.launcher],
            observer: &mut Silent,
        };
        campaign
            .run(self.generator.clone(), std::future::pending())
            .await?;
        let summary = state.summary;
        Ok((summary.groups.findings() > 0).then_some(Catch {
            seconds: summary.elapsed.as_secs_f64(),
            instructions: Some(summary.instructions),
            cycles: Some(summary.effort.cycles).filter(|&cycles| cycles > 0),
        }))
    }

    async fn with_litmus_tests(&self, seed: u64) -> Result<Option<Catch>, CampaignError> {
        let profile = &self.setup.soc;
        let (options, mut checker) = (Options::for_core(profile), Checker::default());
        let mut target = self.launcher.start(profile).await?;
        let (mut dice, start) = (Rng::new(&[seed]), Instant::now());
        while start.elapsed() < self.time {
            let path = &self.litmus_tests[dice.below(self.litmus_tests.len())];
            let Ok(test) = litmus::read_test(path) else {
                continue;
            };
            let Ok(allowed) = litmus::explore(&test, &options, &mut checker) else {
                continue;
            };
            let observed = observe(&mut target, profile, &test, LITMUS_RUNS, dice.bits()).await?;
            if observed.is_forbidden(&allowed) {
                return Ok(Some(Catch {
                    seconds: start.elapsed().as_secs_f64(),
                    instructions: None,
                    cycles: None,
                }));
            }
        }
        Ok(None)
    }
}
