//! Running a stored finding again.

use super::{
    CampaignError,
    searcher::{Count, Searcher},
};
use crate::{
    backend::{Snapshots, Target, later_seed, litex::MOST_RUNS},
    finding::Stored,
    generate::timing_seed,
    triage::reduce::Runner,
};

#[derive(Clone, Copy)]
pub enum Extent {
    Exactly(u32),
    /// No more than it takes to see the finding again.
    AtMost(u32),
}

pub struct Replay {
    pub count: Count,
    pub undecided: u64,
}

pub(super) fn snapshots_of(stored: &Stored) -> Snapshots {
    match stored.record.block_snapshots {
        true => Snapshots::Block,
        false => Snapshots::End,
    }
}

/// The first seed and the number of the runs that end with a given one.
pub(super) fn runs_up_to(timing_seed: u32, earlier_runs: u32) -> (u32, u32) {
    let earlier = earlier_runs.min(MOST_RUNS - 1);
    (later_seed(timing_seed, earlier.wrapping_neg()), earlier + 1)
}

/// The first run has the stored timing seed, and on a SoC the same runs before it. Each further one
/// has a new seed.
pub async fn replay(
    stored: &Stored,
    target: &mut Target,
    extent: Extent,
) -> Result<Replay, CampaignError> {
    let Stored { record, program } = stored;
    let is_soc = matches!(target, Target::Litex(_));
    let (seed, runs) = runs_up_to(record.timing_seed, record.earlier_runs * u32::from(is_soc));
    let new_seed = timing_seed(program.seed, program.index, 1);
    let mut searcher = Searcher::new(target, &record.setup.soc, new_seed);
    searcher.snapshots = snapshots_of(stored);

    let mut count = Count::default();
    count.add(searcher.run_from(program, seed, runs).await?, record.kind);
    count.runs = 1;
    match extent {
        Extent::Exactly(runs) => {
            searcher
                .count(program, record.kind, runs, &mut count)
                .await?
        }
        Extent::AtMost(runs) => {
            while count.reproduced == 0 && count.runs < runs {
                count.add(
                    searcher.search(program, runs - count.runs).await?,
                    record.kind,
                );
            }
        }
    }
    let undecided = searcher.effort.tally.undecided;
    Ok(Replay { count, undecided })
}
