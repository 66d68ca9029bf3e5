//! Further runs that say more about a new finding.

use super::{
    CampaignError,
    trial::{Case, Effort, Trial},
};
use crate::{
    backend::{Snapshots, Target, TargetError},
    finding::{BoardCheck, Finding},
    program::Image,
    verdict::{self, Judge},
};

const BOARD_ROUNDS: u32 = 3;

/// Runs the failing program in turns with one that has passed. Marginal hardware fails both.
pub async fn check_board(
    target: &mut Target,
    judge: &mut Judge,
    failing: &Case,
    known_good: Option<&Case>,
) -> Result<BoardCheck, CampaignError> {
    let effort = &mut Effort::default();
    let mut trial = Trial { judge, effort };
    let mut check = BoardCheck {
        rounds: BOARD_ROUNDS,
        failed_again: 0,
        known_good_failed: known_good.map(|_| 0),
    };
    for _ in 0..BOARD_ROUNDS {
        check.failed_again += u32::from(trial.run(target, failing, known_good).await?.is_some());
        if let (Some(case), Some(failed)) = (known_good, &mut check.known_good_failed) {
            *failed += u32::from(trial.run(target, case, None).await?.is_some());
        }
    }
    Ok(check)
}

/// Runs a state mismatch again with a snapshot at each suspect block, to name the first that differs.
pub async fn narrow_down(finding: &mut Finding, target: &mut Target) -> Result<(), TargetError> {
    let Finding {
        program,
        timing_seed,
        diagnosis,
        ..
    } = finding;
    let suspect = diagnosis
        .suspect
        .as_ref()
        .filter(|_| target.takes_block_snapshots());
    let Some(suspect) = suspect else {
        return Ok(());
    };
    let mut checkpoints = vec![Vec::new(); program.harts.len()];
    let blocks = &program.harts[suspect.hart].blocks[suspect.blocks.clone()];
    checkpoints[suspect.hart] = blocks
        .iter()
        .filter(|b| b.checkpoint)
        .map(|b| b.pc)
        .collect();
    let image = Image {
        checkpoints,
        ..program.image.clone()
    };
    let observation = target.run(&image, *timing_seed, Snapshots::Block).await?;
    diagnosis.narrow_to(verdict::first_wrong_block(program, &observation));
    Ok(())
}
