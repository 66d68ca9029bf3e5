//! Running a stored finding again.

use super::CampaignError;
use crate::{
    finding::{Diagnosis, Stored},
    generate::timing_seed,
    target::{Snapshots, Target},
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

/// The first run has the stored timing seed, and each further one a new seed.
pub async fn replay(
    stored: &Stored,
    target: &mut Target,
    runs: u32,
) -> Result<Replay, CampaignError> {
    let Stored { record, program } = stored;
    let mut judge = Judge::new(record.setup.soc.memory_model);
    let snapshots = if record.block_snapshots {
        Snapshots::Block
    } else {
        Snapshots::End
    };
    let mut replay = Replay {
        runs,
        ..Replay::default()
    };
    for run in 0..runs {
        let seed = match run {
            0 => record.timing_seed,
            _ => timing_seed(program.seed, program.index, run),
        };
        let observation = target.run(&program.image, seed, snapshots).await?;
        let verdict = judge.judge(program, &observation)?;
        replay.undecided += verdict.tally.undecided;
        let Some(diagnosis) = verdict.diagnosis else {
            continue;
        };
        let same = diagnosis.kind == record.kind;
        if replay.example.is_none() || same && replay.reproduced == 0 {
            replay.example = Some(diagnosis);
        }
        replay.reproduced += u32::from(same);
        replay.other += u32::from(!same);
    }
    Ok(replay)
}
