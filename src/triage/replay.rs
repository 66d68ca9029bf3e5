//! Runs a stored finding again.

use super::search::{FailureCounts, SeedSearch};
use crate::{
    backend::{MAX_RUNS, Snapshots, TargetName, later_seed},
    finding::StoredFinding,
    generate::timing_seed,
    runner::{RunError, Runner},
};

/// The number of timing seeds that are tried before a finding counts as gone.
pub const MAX_REPLAY_RUNS: u32 = 200;

/// How many runs a replay does.
#[derive(Clone, Copy)]
pub enum ReplayRuns {
    /// The replay does this many runs, whether or not they fail.
    Exactly(u32),
    /// The replay stops as soon as the finding is back.
    AtMost(u32),
}

impl ReplayRuns {
    /// One run is enough on a deterministic target. Many timing seeds are tried for a finding from
    /// hardware, and with `trace`, since the tracing simulator's timing may differ.
    pub fn default_for(stored: &StoredFinding, trace: bool) -> Self {
        let found_on = stored.record.setup.target.parse::<TargetName>();
        match trace || found_on.is_ok_and(|target| target.capabilities().may_glitch) {
            true => Self::AtMost(MAX_REPLAY_RUNS),
            false => Self::Exactly(1),
        }
    }
}

/// The result of running a stored finding's program again.
pub struct Replay {
    pub counts: FailureCounts,
    /// The number of sections on which the checker ran out of budget.
    pub undecided: u64,
    /// The number of runs whose check ended at a failure that an erratum waives.
    pub waived_runs: u32,
}

/// The snapshot mode that a finding was made with. A replay needs the same, as it affects timing.
pub(super) fn stored_snapshots(stored: &StoredFinding) -> Snapshots {
    match stored.record.block_snapshots {
        true => Snapshots::Block,
        false => Snapshots::End,
    }
}

/// The first timing seed and the number of runs of a job that makes `earlier_runs` runs (capped),
/// and then one under `timing_seed`.
pub(super) fn job_ending_at(timing_seed: u32, earlier_runs: u32) -> (u32, u32) {
    let earlier = earlier_runs.min(MAX_RUNS - 1);
    (later_seed(timing_seed, earlier.wrapping_neg()), earlier + 1)
}

/// Runs a finding with its stored timing seed, after the runs that led up to it where those
/// matter. Each further run has a new seed. A stop is an error unless a run has failed by then.
pub async fn replay(
    stored: &StoredFinding,
    runner: &mut Runner,
    limit: ReplayRuns,
) -> Result<Replay, RunError> {
    let StoredFinding { record, program } = stored;
    tracing::info!(
        "replaying program {} of seed {} with timing seed {:#x}",
        program.index,
        program.seed,
        record.timing_seed
    );
    let earlier_runs =
        record.earlier_runs * u32::from(runner.capabilities().reruns_depend_on_earlier_runs);
    let (seed, runs) = job_ending_at(record.timing_seed, earlier_runs);
    let runs = MAX_RUNS.min(runs + u32::from(record.seen_by_soc));
    let new_seed = timing_seed(program.seed, program.index, 1);
    let mut search = SeedSearch::new(
        runner,
        &record.setup.soc,
        stored_snapshots(stored),
        new_seed,
    );

    let (mut counts, kind) = (FailureCounts::default(), record.kind);
    counts.add(search.run_from(program, seed, runs).await?, kind);
    counts.runs = 1;
    let further_runs = async {
        match limit {
            ReplayRuns::Exactly(runs) => {
                search
                    .count_failures(program, kind, runs, &mut counts)
                    .await?
            }
            ReplayRuns::AtMost(runs) => {
                while counts.reproduced == 0 && counts.runs < runs {
                    counts.add(search.run_next(program, runs - counts.runs).await?, kind);
                }
            }
        }
        Ok::<_, RunError>(())
    };
    match further_runs.await {
        Err(RunError::Stopped) if counts.example.is_some() => {}
        ended => ended?,
    }
    Ok(Replay {
        counts,
        undecided: search.undecided_sections(),
        waived_runs: search.waived_runs(),
    })
}
