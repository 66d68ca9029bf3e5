//! Tests the runner on minimal mock backends, which are not registered as targets.

use async_trait::async_trait;

use super::{RunStats, Runner};
use crate::{
    backend::{
        Backend, BackendError, Capabilities, Job, JobResult, LogSink, Snapshots, later_seed,
        model::Model,
    },
    finding::{Criterion, Kind},
    generate::Generator,
    profile::Profile,
    program::{Ending, Image, Observation},
};

/// The model, which reports a hang under one timing seed.
struct HangsOnce {
    model: Model,
    hanging_seed: u32,
}

#[async_trait(?Send)]
impl Backend for HangsOnce {
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    async fn run_image(
        &mut self,
        image: &Image,
        timing_seed: u32,
        snapshots: Snapshots,
    ) -> Result<Observation, BackendError> {
        let mut observation = self.model.run(image, timing_seed, snapshots);
        if timing_seed == self.hanging_seed {
            observation.ending = Ending::Watchdog;
        }
        Ok(observation)
    }
}

#[tokio::test]
async fn runs_take_successive_seeds_and_stop_at_the_first_finding() {
    let profile = Profile::load("rocket2").unwrap();
    let (program, _) = Generator::new(&profile).unwrap().program(1, 0);
    let (model, hanging_seed) = (Model::new(&profile), later_seed(7, 4));
    let backend = HangsOnce {
        model,
        hanging_seed,
    };
    let mut runner = Runner::new(Box::new(backend), &profile);
    let mut plan = runner.plan(program, 7, Snapshots::End, Some(3));
    let stats = &mut RunStats::default();

    assert!(runner.run(&plan, None, stats).await.unwrap().is_none());
    assert_eq!((stats.runs, stats.finished_runs), (3, 3));

    plan.advance_seeds();
    let finding = runner.run(&plan, None, stats).await.unwrap().unwrap();
    assert_eq!(finding.diagnosis.kind, Kind::Hang);
    assert_eq!(finding.timing_seed, hanging_seed);
    assert_eq!((stats.runs, stats.finished_runs), (5, 4));
}

/// The model, posing as a SoC whose on-chip check reports a mismatch although the results are
/// right.
struct ReportsMismatch(Model);

#[async_trait(?Send)]
impl Backend for ReportsMismatch {
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    async fn run_image(
        &mut self,
        image: &Image,
        timing_seed: u32,
        snapshots: Snapshots,
    ) -> Result<Observation, BackendError> {
        Ok(self.0.run(image, timing_seed, snapshots))
    }

    async fn run_job(
        &mut self,
        job: &Job<'_>,
        _: Option<&Job<'_>>,
        _: LogSink<'_>,
    ) -> Result<JobResult, BackendError> {
        let last = Some(self.0.run(job.image, job.timing_seed, job.snapshots));
        Ok(JobResult {
            last,
            mismatch: true,
            ..JobResult::default()
        })
    }
}

#[tokio::test]
async fn a_result_that_is_wrong_on_the_chip_and_right_later_is_a_finding() {
    let profile = Profile::load("rocket2").unwrap();
    let (program, _) = Generator::new(&profile).unwrap().program(1, 0);
    let mut runner = Runner::new(Box::new(ReportsMismatch(Model::new(&profile))), &profile);
    let plan = runner.plan(program, 7, Snapshots::End, Some(1));
    let finding = runner
        .run(&plan, None, &mut RunStats::default())
        .await
        .unwrap()
        .unwrap();
    assert_eq!(finding.diagnosis.criterion, Criterion::ChangedResults);
}
