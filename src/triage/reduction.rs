//! Reduces a stored finding on a backend: replay, the reducer, and a measure of the result.

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use super::{
    follow_up::find_first_wrong_block,
    reduce::{NotRegenerable, Reducer},
    replay::{MAX_REPLAY_RUNS, Replay, ReplayRuns, replay},
    search::{FailureCounts, SeedSearch},
};
use crate::{
    backend::{PreparedTarget, Snapshots},
    finding::{Finding, Reduction, StoreError, StoredFinding},
    generate::{Generator, timing_seed},
    program::Program,
    recording::reduced_listing,
    runner::{RunError, Runner},
};

/// Caps `--time`: far beyond any wait, and within what a clock can count.
const MAX_TIME: Duration = Duration::from_secs(1 << 30);

#[derive(Debug, thiserror::Error)]
pub enum ReduceError {
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    OtherRelease(#[from] NotRegenerable),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl ReduceError {
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Run(error) => error.is_bad_input(),
            Self::OtherRelease(_) => true,
            Self::Store(_) => false,
        }
    }
}

pub enum ReduceResult {
    /// Not even the whole program fails.
    NotReproduced,
    /// The whole program fails, but in the time given no part of it did.
    NotReduced,
    Reduced {
        finding: Box<Finding>,
        reduction: Reduction,
        /// The listing of the test instructions that are left.
        listing: String,
        /// The folder in which the reduced finding is stored.
        path: PathBuf,
    },
}

/// The folder that holds the finding in `folder`.
pub fn default_output_folder(folder: &Path) -> PathBuf {
    match folder.file_name() {
        Some(name) if folder.as_os_str() != name => folder.with_file_name(""),
        Some(_) => PathBuf::from("."),
        None => folder.join(".."),
    }
}

/// Reduces a finding for up to `time`, runs the result under `runs` new timing seeds to see how
/// often it fails, and stores it in `out`. `on_progress` receives each smaller program that fails.
pub async fn reduce_finding(
    stored: &StoredFinding,
    generator: &Generator,
    target: &PreparedTarget,
    time: Duration,
    runs: u32,
    out: &Path,
    on_progress: &mut dyn FnMut(&Program),
) -> Result<ReduceResult, ReduceError> {
    let StoredFinding { record, program } = stored;
    let deadline = Instant::now() + time.min(MAX_TIME);
    let runner = &mut Runner::start(target).await?;
    let Replay { counts, .. } = replay(stored, runner, ReplayRuns::AtMost(MAX_REPLAY_RUNS)).await?;
    let Some(original) = counts.example.filter(|_| counts.reproduced > 0) else {
        return Ok(ReduceResult::NotReproduced);
    };

    tracing::info!("the finding came back in run {}; reducing it", counts.runs);
    let first_seed = timing_seed(program.seed, program.index, 2);
    let mut search = SeedSearch::new(runner, &record.setup.soc, Snapshots::End, first_seed);
    let mut reducer = Reducer::new(generator, &original, deadline, on_progress)?;
    reducer.run(&mut search).await?;
    let Some((mut finding, debug_info)) = reducer.into_best() else {
        return Ok(ReduceResult::NotReduced);
    };

    tracing::info!("running the reduced program under {runs} new timings");
    let mut counts = FailureCounts::default();
    search
        .count_failures(&finding.program, record.kind, runs, &mut counts)
        .await?;
    let before = record.reduction.map(|earlier| earlier.instructions_before);
    let reduction = Reduction {
        instructions_before: before.unwrap_or(program.listed_instructions()),
        runs: counts.runs,
        reproduced: counts.reproduced,
    };
    let listing = reduced_listing(&finding.program, &debug_info);
    finding.reduction = Some((reduction, listing.clone()));
    find_first_wrong_block(runner, &mut finding).await?;
    Ok(ReduceResult::Reduced {
        path: finding.store(&target.setup, out)?,
        finding: Box::new(finding),
        reduction,
        listing,
    })
}
