//! Running a stored finding again.

use super::{
    CampaignError,
    trial::{Case, Effort, Failure, Trial},
};
use crate::{
    finding::{Diagnosis, Stored},
    generate::timing_seed,
    target::{Snapshots, Target, later_seed, litex::MOST_RUNS},
    verdict::Judge,
};

#[derive(Clone, Debug, Default)]
pub struct Replay {
    pub runs: u32,
    /// Runs that ended in a finding of the stored kind.
    pub reproduced: u32,
    /// Runs that ended in a finding of another kind.
    pub other: u32,
    pub undecided: u64,
    /// The first of the stored kind, or else the first of any.
    pub example: Option<Diagnosis>,
}

/// The first run has the stored timing seed, and on a SoC the same runs before it. Each further one
/// has a new seed.
pub async fn replay(
    stored: &Stored,
    target: &mut Target,
    runs: u32,
) -> Result<Replay, CampaignError> {
    let Stored { record, program } = stored;
    let judge = &mut Judge::new(record.setup.soc.memory_model);
    let snapshots = if record.block_snapshots {
        Snapshots::Block
    } else {
        Snapshots::End
    };
    let mut replay = Replay {
        runs,
        ..Replay::default()
    };
    let effort = &mut Effort::default();
    let mut trial = Trial { judge, effort };
    for run in 0..runs {
        let (seed, count) = match (run, &target) {
            (0, Target::Litex(_)) => {
                let earlier = record.earlier_runs.min(MOST_RUNS - 1);
                (
                    later_seed(record.timing_seed, earlier.wrapping_neg()),
                    earlier + 1,
                )
            }
            (0, _) => (record.timing_seed, 1),
            _ => (timing_seed(program.seed, program.index, run), 1),
        };
        let case = Case::new(program.clone(), seed, snapshots, Some(count), target);
        let Some(Failure { diagnosis, .. }) = trial.run(target, &case, None).await? else {
            continue;
        };
        let same = diagnosis.kind == record.kind;
        if replay.example.is_none() || same && replay.reproduced == 0 {
            replay.example = Some(diagnosis);
        }
        replay.reproduced += u32::from(same);
        replay.other += u32::from(!same);
    }
    replay.undecided = effort.tally.undecided;
    Ok(replay)
}
