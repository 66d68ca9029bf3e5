//! Runs litmus tests on a backend, and compares their final states with those that the memory model
//! allows.

use std::path::{Path, PathBuf};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::run_loop::{RunError, Runner};
use crate::{
    backend::Snapshots,
    isa::Csr,
    litmus::{self, AllowedStates, ExploreError, Harness, Histogram, Options, Test},
    profile::Profile,
    program::Ending,
    rvwmo::{Checker, Meter},
    verdict::Incomplete,
};

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// How often each test runs, unless `--runs` says otherwise.
pub const DEFAULT_RUNS: u64 = 200;

/// What the runs of one test showed.
pub enum TestResult {
    /// How often each final state occurred.
    States(Histogram),
    /// The test did not finish, though it has no loop.
    Hang,
    Skipped(SkipReason),
}

/// Why a litmus test gave no result on a target.
#[derive(Debug, thiserror::Error)]
pub enum SkipReason {
    /// The test needs something that the core lacks.
    #[error(transparent)]
    DoesNotFit(BoxError),
    /// A hart trapped. That is not a finding, because a core may trap on a misaligned access.
    #[error("hart {hart} trapped{}", mcause.map_or(String::new(), |c| format!(" with mcause {c}")))]
    Trapped { hart: usize, mcause: Option<u64> },
    /// One of the test's own loops did not end.
    #[error("one of its loops did not end")]
    EndlessLoop,
}

impl TestResult {
    /// Whether the test hung, or reached a final state that is not `allowed`.
    pub fn is_forbidden(&self, allowed: &AllowedStates) -> bool {
        match self {
            Self::States(histogram) => histogram.has_forbidden_state(allowed),
            Self::Hang => true,
            Self::Skipped(_) => false,
        }
    }
}

/// Runs a test `runs` times, and counts its final states.
pub async fn run_test(
    runner: &mut Runner,
    profile: &Profile,
    (test, allowed): &(Test, AllowedStates),
    runs: u64,
    seed: u64,
) -> Result<TestResult, RunError> {
    tracing::info!("running {} {runs} times", test.name);
    let skip = |reason| Ok(TestResult::Skipped(reason));
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut histogram = Histogram::default();
    let mut left = runs;
    while left > 0 {
        let harness = match Harness::new(test, profile, left, rng.random_range(0..profile.harts)) {
            Ok(harness) => harness,
            Err(cause) => return skip(SkipReason::DoesNotFit(cause.into())),
        };
        let run = runner.run_image(&harness.image, rng.random(), Snapshots::End);
        let observation = run.await?;
        if observation.ending != Ending::Finished {
            runner.check_wiring().await?;
        }
        match observation.ending {
            Ending::Finished => {}
            Ending::Watchdog | Ending::Wedged if allowed.has_endless_loop() => {
                return skip(SkipReason::EndlessLoop);
            }
            Ending::Watchdog | Ending::Wedged => return Ok(TestResult::Hang),
            Ending::StrayTrap { hart } => {
                let snapshot = observation.harts[hart].as_ref();
                let mcause = snapshot.and_then(|state| state.csrs.get(&Csr::MCAUSE).copied());
                return skip(SkipReason::Trapped { hart, mcause });
            }
        }
        for round in 0..harness.rounds {
            let state = harness.state(&observation, round);
            let state = state.ok_or_else(|| Incomplete::LitmusResults {
                test: test.name.clone(),
            })?;
            histogram.add(test, &state);
        }
        left -= harness.rounds;
    }
    Ok(TestResult::States(histogram))
}

/// Why one test has no list of allowed states.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Unreadable(BoxError),
    #[error("{}: {cause}", path.display())]
    Explore { path: PathBuf, cause: ExploreError },
}

/// Why a set of litmus tests gave no result, or an incomplete one.
#[derive(Debug, thiserror::Error)]
pub enum SuiteError {
    /// The search for test files failed.
    #[error(transparent)]
    Search(BoxError),
    #[error("found no .litmus file")]
    NoFiles,
    #[error("{count} of {total} tests could not be read")]
    Malformed { count: usize, total: usize },
    #[error("{count} of {total} tests were too large")]
    TooLarge { count: usize, total: usize },
    /// No test could be run on the target.
    #[error("no test could be run")]
    NothingRan,
}

impl SuiteError {
    pub fn is_bad_input(&self) -> bool {
        !matches!(self, Self::TooLarge { .. } | Self::NothingRan)
    }
}

/// The test files that `arguments` name or hold. There is at least one.
pub fn find_tests(arguments: &[PathBuf]) -> Result<Vec<PathBuf>, SuiteError> {
    let paths = litmus::find_tests(arguments).map_err(|cause| SuiteError::Search(cause.into()))?;
    match paths.is_empty() {
        true => Err(SuiteError::NoFiles),
        false => Ok(paths),
    }
}

/// How the tests of a suite came out.
#[derive(Clone, Copy, Default)]
pub struct SuiteCounts {
    /// The tests that were run, or whose states were listed.
    pub done: usize,
    /// The tests that hung, or reached a state that the memory model forbids.
    pub forbidden: usize,
    /// The tests that gave no result on the target: see [`SkipReason`].
    pub skipped: usize,
    total: usize,
    /// The tests that could not be read or are invalid.
    malformed: usize,
    /// The tests whose search for allowed states exceeded a limit.
    too_large: usize,
}

/// Loads tests and counts their results. A test that fails does not keep the others from running.
pub struct Suite {
    options: Options,
    /// The memory-model checker with which the allowed states are found.
    checker: Checker,
    counts: SuiteCounts,
}

impl Suite {
    pub fn new(options: Options) -> Self {
        Self::with_meter(options, Meter::default())
    }

    /// A suite that reports to `meter` how far the search for each test's allowed states has come.
    pub fn with_meter(options: Options, meter: Meter) -> Self {
        Self {
            options,
            checker: Checker::with_meter(meter),
            counts: SuiteCounts::default(),
        }
    }

    pub fn counts(&self) -> SuiteCounts {
        self.counts
    }

    /// Reads a test and lists the final states that the memory model allows.
    pub fn load(&mut self, path: &Path) -> Result<(Test, AllowedStates), LoadError> {
        tracing::info!("listing the allowed states of {}", path.display());
        self.counts.total += 1;
        let test = litmus::read_test(path).map_err(|cause| {
            self.counts.malformed += 1;
            LoadError::Unreadable(cause.into())
        })?;
        let allowed =
            litmus::explore(&test, &self.options, &mut self.checker).map_err(|cause| {
                match cause {
                    ExploreError::Malformed(_) => self.counts.malformed += 1,
                    _ => self.counts.too_large += 1,
                }
                let path = path.to_owned();
                LoadError::Explore { path, cause }
            })?;
        Ok((test, allowed))
    }

    /// Counts a test whose states were listed without running it.
    pub fn count_listed(&mut self) {
        self.counts.done += 1;
    }

    pub fn count_result(&mut self, result: &TestResult, allowed: &AllowedStates) {
        self.counts.forbidden += usize::from(result.is_forbidden(allowed));
        match result {
            TestResult::Skipped(_) => self.counts.skipped += 1,
            TestResult::States(_) | TestResult::Hang => self.counts.done += 1,
        }
    }

    /// Whether any test did what the memory model forbids. If none did, tests that could not be
    /// loaded are an error, and so is a suite in which none ran.
    pub fn found_forbidden(&self) -> Result<bool, SuiteError> {
        let SuiteCounts { total, .. } = self.counts;
        match (self.counts.malformed, self.counts.too_large) {
            _ if self.counts.forbidden > 0 => Ok(true),
            (count @ 1.., _) => Err(SuiteError::Malformed { count, total }),
            (_, count @ 1..) => Err(SuiteError::TooLarge { count, total }),
            _ if self.counts.done == 0 => Err(SuiteError::NothingRan),
            _ => Ok(false),
        }
    }
}
