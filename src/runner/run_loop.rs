//! The loop that runs a program a number of times and judges each run.

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use super::{bring_up::BringUp, bring_up_error::BringUpError, stats::RunStats};
use crate::{
    backend::{
        Backend, BackendError, Capabilities, ExecutableJob, ExecutableRun, Job, Phase,
        PreparedTarget, Snapshots, later_seed,
    },
    finding::{Diagnosis, Finding},
    profile::{Erratum, Profile},
    program::{Ending, Image, Observation, Program, RerunFilter},
    stop::Stop,
    verdict::{Incomplete, Judge, Outcomes, WeakOutcomes, diagnose_changed_results},
};

/// How long a SoC that reruns a program gets to finish its current run after a stop is requested.
/// If it finishes in time, the job's runs still count.
const RERUN_GRACE: Duration = Duration::from_secs(1);

/// Why a run could not be judged. A bug in the CPU is reported as a finding, not as this error.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Backend(#[from] BackendError),
    /// The run's observation lacks something that the judge needs.
    #[error(transparent)]
    Incomplete(#[from] Incomplete),
    /// The CPU failed a check of its wiring, and so is not ready to be tested.
    #[error("the CPU is not ready to be tested: {0}\n`hartfuzz doctor` checks its wiring")]
    BringUp(BringUpError),
    /// The runner's [`Stop`] was requested, or its deadline passed. After a request, the backend
    /// may be left in the middle of a run.
    #[error("it was stopped before its end")]
    Stopped,
}

impl From<BringUpError> for RunError {
    fn from(error: BringUpError) -> Self {
        match error {
            BringUpError::Backend(error) => Self::Backend(error),
            error => Self::BringUp(error),
        }
    }
}

impl RunError {
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Backend(error) if error.is_bad_input())
    }
}

/// A program, and how it is to be run. [`Runner::plan`] makes one.
pub struct RunPlan {
    program: Program,
    /// The timing seed of the first run.
    timing_seed: u32,
    /// When the harts' registers are read: at the end of a run, or at each block too.
    snapshots: Snapshots,
    /// The number of runs.
    runs: u32,
    /// What the target restores, checks and logs between runs. `None` if the host starts each run.
    filter: Option<RerunFilter>,
    /// The most instructions that a hart runs without fetching new code, for the watchdog.
    warm_instructions: u64,
}

impl RunPlan {
    pub fn program(&self) -> &Program {
        &self.program
    }

    pub fn snapshots(&self) -> Snapshots {
        self.snapshots
    }

    /// Advances the first timing seed past the planned runs, so that running the plan again uses
    /// new seeds.
    pub fn advance_seeds(&mut self) {
        self.timing_seed = later_seed(self.timing_seed, self.runs);
    }

    /// Allows loops the time of average instructions, and not of the slowest. A slow core may then
    /// seem to hang.
    pub fn shorten_watchdog(&mut self) {
        self.warm_instructions /= 8;
    }

    /// The plan's first job. It covers all runs if the target is to rerun the program by itself and
    /// `may_rerun` is set, or else only the first run.
    fn first_job(&self, may_rerun: bool) -> Job<'_> {
        let filter = self.filter.as_ref().filter(|_| may_rerun);
        Job {
            image: &self.program.image,
            timing_seed: self.timing_seed,
            snapshots: self.snapshots,
            runs: if filter.is_some() { self.runs } else { 1 },
            filter,
            warm_instructions: Some(self.warm_instructions),
            stop: None,
        }
    }
}

/// A running backend, with the judge of its runs.
pub struct Runner {
    backend: Box<dyn Backend>,
    /// Compares each run with what the program expects.
    judge: Judge,
    profile: Profile,
    /// Whether the check that the CPU comes out of reset still has to be run.
    needs_reset_check: bool,
    /// Whether the CPU's caches survive a reset, so that each run must start from power-on.
    needs_power_on: bool,
    /// Ends the runs early, on request or at a deadline.
    stop: Stop,
    /// Whether any run has started. A deadline does not stop the first run, so that even the
    /// shortest `--time` checks something.
    has_run: bool,
}

impl Runner {
    /// A runner that assumes that the CPU is wired correctly, and never checks that.
    pub fn new(backend: Box<dyn Backend>, profile: &Profile) -> Self {
        let mut judge = Judge::new(profile.memory_model);
        judge.errata.clone_from(&profile.errata);
        Self {
            backend,
            judge,
            profile: profile.clone(),
            needs_reset_check: false,
            needs_power_on: false,
            stop: Stop::default(),
            has_run: false,
        }
    }

    pub async fn start(target: &PreparedTarget) -> Result<Self, RunError> {
        let profile = &target.setup.soc;
        Ok(Self {
            needs_reset_check: target.capabilities.has_gateware,
            ..Self::new(target.launcher.start(profile).await?, profile)
        })
    }

    /// Starts a runner that obeys `stop`: both this call and later runs end with
    /// [`RunError::Stopped`] when it is due.
    pub async fn start_until(target: &PreparedTarget, stop: &Stop) -> Result<Self, RunError> {
        let started = stop.unless_requested(Duration::ZERO, Self::start(target));
        let started = started.await.filter(|_| !stop.is_requested());
        let mut runner = started.ok_or(RunError::Stopped)??;
        runner.set_stop(stop.clone());
        Ok(runner)
    }

    pub fn set_stop(&mut self, stop: Stop) {
        self.stop = stop;
    }

    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    pub fn capabilities(&self) -> Capabilities {
        self.backend.capabilities()
    }

    /// Read-only access to the backend, for its instrument report or waveform.
    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    /// Where the judge collects the distinct outcomes of races. It collects none while this is
    /// `None`.
    pub fn outcomes_mut(&mut self) -> &mut Option<Outcomes> {
        &mut self.judge.outcomes
    }

    /// Sets the known errata. A failure that one of them waives is reported only if its run shows
    /// no other failure.
    pub fn set_errata(&mut self, errata: &[Erratum]) {
        self.judge.errata = errata.to_vec();
    }

    /// Has the judge look for weak (not sequentially consistent) outcomes that are not in `known`.
    /// `None` turns that search off.
    pub fn seek_weak_outcomes(&mut self, known: Option<WeakOutcomes>) {
        self.judge.known_weak = known;
    }

    /// Runs an image once, without judging it. An image holds no expected results, so the caller
    /// must check the observation.
    pub async fn run_image(
        &mut self,
        image: &Image,
        timing_seed: u32,
        snapshots: Snapshots,
    ) -> Result<Observation, BackendError> {
        self.backend.run_image(image, timing_seed, snapshots).await
    }

    /// Runs an image once, without judging it. Fails with [`RunError::Stopped`] if the runner's
    /// stop is due.
    pub async fn run_image_unless_stopped(
        &mut self,
        image: &Image,
        timing_seed: u32,
        snapshots: Snapshots,
    ) -> Result<Observation, RunError> {
        if self.stop.is_due() {
            return Err(RunError::Stopped);
        }
        let run = self.backend.run_image(image, timing_seed, snapshots);
        let seen = self.stop.unless_requested(Duration::ZERO, run).await;
        let seen = seen.filter(|_| !self.stop.is_requested());
        Ok(seen.ok_or(RunError::Stopped)??)
    }

    /// Runs a self-checking ELF, unless a stop is requested.
    pub async fn run_executable(
        &mut self,
        job: &ExecutableJob<'_>,
    ) -> Result<ExecutableRun, RunError> {
        let run = self
            .stop
            .unless_requested(Duration::ZERO, self.backend.run_executable(job))
            .await;
        Ok(run
            .filter(|_| !self.stop.is_requested())
            .ok_or(RunError::Stopped)??)
    }

    /// Plans `runs` runs of a program. With `None`, the backend picks the number.
    pub fn plan(
        &self,
        program: Program,
        timing_seed: u32,
        snapshots: Snapshots,
        runs: Option<u32>,
    ) -> RunPlan {
        let capabilities = self.capabilities();
        let reruns_itself = (capabilities.on_chip_reruns || capabilities.packs_runs)
            && snapshots == Snapshots::End
            && runs.map_or(capabilities.slow_upload, |runs| runs > 1);
        let filter = reruns_itself.then(|| RerunFilter::new(&program));
        let suggest = |filter| self.backend.suggest_runs(&program.image, filter);
        RunPlan {
            runs: runs.unwrap_or_else(|| filter.as_ref().map_or(1, suggest)),
            warm_instructions: program.warm_instructions(),
            program,
            timing_seed,
            snapshots,
            filter,
        }
    }

    /// Runs the program as `plan` says, until a run gives a finding. Completed runs are added to
    /// `stats` even after a stop. A backend that can preload uploads `next` meanwhile.
    pub async fn run(
        &mut self,
        plan: &RunPlan,
        next: Option<&RunPlan>,
        stats: &mut RunStats,
    ) -> Result<Option<Finding>, RunError> {
        let (stop, runs_before) = (self.stop.clone(), stats.runs);
        // On-chip reruns need a reset that empties the caches. Check the reset before the first
        // rerun on a simulator, which can fall back to starting each run from power-on.
        if plan.filter.is_some() && !self.capabilities().single_device {
            let checked = stop.unless_requested(Duration::ZERO, self.check_wiring());
            checked.await.ok_or(RunError::Stopped)??;
        }
        let first = plan.first_job(!self.needs_power_on);
        let next = next.map(|plan| plan.first_job(!self.needs_power_on));
        let grace = if first.runs > 1 {
            RERUN_GRACE
        } else {
            Duration::ZERO
        };
        let mut run = 0;
        while run < plan.runs {
            if stop.is_requested() || self.has_run && stop.is_due() {
                return Err(RunError::Stopped);
            }
            self.has_run = true;
            let job = Job {
                timing_seed: later_seed(plan.timing_seed, run),
                runs: first.runs.min(plan.runs - run),
                stop: Some(&stop),
                ..first
            };
            let finding = self.find_bug(&plan.program, &job, next.as_ref(), stats);
            let finding = stop.unless_requested(grace, finding).await;
            if let Some(finding) = finding.ok_or(RunError::Stopped)?? {
                return Ok(Some(finding));
            }
            run = match self.capabilities().packs_runs {
                true => (stats.runs - runs_before) as u32,
                false => run + job.runs,
            };
        }
        match stop.is_due() && stats.runs - runs_before != u64::from(plan.runs) {
            true => Err(RunError::Stopped),
            false => Ok(None),
        }
    }

    /// Runs a job. A failure is a finding only if the CPU's wiring is not to blame.
    async fn find_bug(
        &mut self,
        program: &Program,
        job: &Job<'_>,
        next: Option<&Job<'_>>,
        stats: &mut RunStats,
    ) -> Result<Option<Finding>, RunError> {
        let finding = self.run_job(program, job, next, stats).await?;
        if finding.is_some() {
            self.check_wiring().await?;
        }
        Ok(finding)
    }

    /// Fails if the CPU does not boot, does not restart or cannot be read: such wiring errors would
    /// look like CPU bugs. Call this before reporting a finding. Once the check has passed it is
    /// not run again, and its runs are left out of the statistics.
    pub async fn check_wiring(&mut self) -> Result<(), RunError> {
        if self.needs_reset_check {
            let profile = &self.profile;
            tracing::info!("checking that the CPU comes out of reset");
            let is_simulator = !self.backend.capabilities().single_device;
            let mut cpu = BringUp::new(&mut *self.backend, profile);
            let seen = match cpu.check_reset().await {
                // Caches that survive a reset are tolerable in a simulator: it can start each run
                // from power-on, where no cache line is stale.
                Err(BringUpError::CacheKept { .. }) if is_simulator => {
                    tracing::info!("the caches survive a reset, so each run starts from power-on");
                    self.needs_power_on = true;
                    cpu.boot_once().await?
                }
                seen => seen?,
            };
            (0..profile.harts).try_for_each(|hart| cpu.check_readable(&seen, hart))?;
            self.needs_reset_check = false;
        }
        Ok(())
    }

    /// Runs a job. Judges each log as the SoC sends it, and then the job's last run as a whole.
    async fn run_job(
        &mut self,
        program: &Program,
        job: &Job<'_>,
        next: Option<&Job<'_>>,
        stats: &mut RunStats,
    ) -> Result<Option<Finding>, RunError> {
        let (mut scratch, mut failed_log) = (None, None);
        let mut judge_log = |index: usize, words: &[u32]| {
            let filter = job.filter.expect("logs come from a filter");
            let log = &filter.logs[index];
            let seen = scratch.get_or_insert_with(|| filter.blank_observation(program));
            log.scatter(words, seen);
            let tally = &mut stats.tally;
            let verdict = self
                .judge
                .judge_rerun_log(program, seen, &log.subject, tally);
            let Some(diagnosis) = verdict.transpose() else {
                return ControlFlow::Continue(());
            };
            // Put only the failing log in the finding's observation, because the other logs in
            // `scratch` come from other runs.
            let mut observation = filter.blank_observation(program);
            log.scatter(words, &mut observation);
            failed_log = Some(diagnosis.map(|diagnosis| (observation, diagnosis)));
            ControlFlow::Break(())
        };
        let result = self.backend.run_job(job, next, &mut judge_log).await;
        // Discard the result after a stop request: the signal behind it may also have killed an
        // outside simulator, which would look like a hang.
        let reruns_on_chip = job.runs > 1 && self.capabilities().on_chip_reruns;
        if self.stop.is_requested() && (!reruns_on_chip || result.is_err()) {
            return Err(RunError::Stopped);
        }
        let result = result?;
        stats.add_job(&result);

        let (mut earlier_runs, mut failure) = (result.earlier_runs, None);
        for observation in result.packed {
            if let Some(diagnosis) = self.judge_run(program, &observation, stats)? {
                failure = Some((observation, diagnosis));
                break;
            }
            earlier_runs += 1;
        }
        let failure = match result.last {
            _ if failure.is_some() => failure,
            None => failed_log.transpose()?,
            Some(observation) => match self.judge_run(program, &observation, stats)? {
                None if result.mismatch => Some((observation, diagnose_changed_results())),
                diagnosis => diagnosis.map(|diagnosis| (observation, diagnosis)),
            },
        };
        Ok(failure.map(|(observation, diagnosis)| Finding {
            program: program.clone(),
            timing_seed: later_seed(job.timing_seed, earlier_runs),
            earlier_runs,
            observation,
            diagnosis,
            board_check: None,
            reduction: None,
        }))
    }

    /// Judges one run and counts it in `stats`. Returns what went wrong, if anything did.
    fn judge_run(
        &mut self,
        program: &Program,
        observation: &Observation,
        stats: &mut RunStats,
    ) -> Result<Option<Diagnosis>, Incomplete> {
        let start = &mut Instant::now();
        let verdict = self.judge.judge(program, observation)?;
        stats.runs += 1;
        stats.finished_runs += u64::from(observation.ending == Ending::Finished);
        stats.tally.add(&verdict.tally);
        stats.times.add_elapsed(Phase::Check, start);
        Ok(verdict.diagnosis)
    }
}
