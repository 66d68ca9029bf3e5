//! Further runs that say more about a new finding.

use super::{culprit, reduce::isolate, search::SeedSearch, trap_state};
use crate::{
    backend::{BackendError, Snapshots},
    finding::{BoardCheck, Cause, Criterion, Finding, Kind},
    generate::Generator,
    program::Image,
    runner::{RunError, RunPlan, RunStats, Runner},
    verdict,
};

/// How often the failing program and a known good one are each rerun, to detect marginal hardware.
const HARDWARE_CHECK_ROUNDS: u32 = 3;

/// Finds which kind of code a finding needs, unless its cause is known already.
pub async fn isolate_cause(
    runner: &mut Runner,
    generator: &Generator,
    finding: &mut Finding,
) -> Result<(), RunError> {
    if finding.diagnosis.cause == Cause::NotIsolated {
        tracing::info!("isolating the cause in program {}", finding.program.index);
        let (profile, seed) = (generator.profile(), finding.timing_seed);
        let mut search = SeedSearch::new(runner, profile, Snapshots::End, seed);
        finding.diagnosis.cause = isolate(generator, finding, &mut search).await?;
    }
    Ok(())
}

/// Adds what is worth knowing of a finding that will be stored: whether the hardware is marginal,
/// and the first block that went wrong. `known_good` is a program that has passed on this backend.
pub async fn gather_evidence(
    runner: &mut Runner,
    finding: &mut Finding,
    failing: &RunPlan,
    known_good: Option<&RunPlan>,
) -> Result<(), RunError> {
    if runner.capabilities().may_glitch {
        finding.board_check = Some(check_hardware(runner, failing, known_good).await?);
    }
    if failing.snapshots() == Snapshots::End {
        explain_further(runner, finding).await?;
    }
    Ok(())
}

/// Runs the failing program alternately with one that has passed. Marginal hardware fails both.
async fn check_hardware(
    runner: &mut Runner,
    failing: &RunPlan,
    known_good: Option<&RunPlan>,
) -> Result<BoardCheck, RunError> {
    tracing::info!("checking whether the hardware is marginal");
    let stats = &mut RunStats::default();
    let mut check = BoardCheck {
        rounds: HARDWARE_CHECK_ROUNDS,
        failed_again: 0,
        known_good_failed: known_good.map(|_| 0),
    };
    for _ in 0..HARDWARE_CHECK_ROUNDS {
        check.failed_again += u32::from(runner.run(failing, known_good, stats).await?.is_some());
        if let (Some(plan), Some(failed)) = (known_good, &mut check.known_good_failed) {
            *failed += u32::from(runner.run(plan, None, stats).await?.is_some());
        }
    }
    Ok(check)
}

/// Adds to the diagnosis the hart's state at a trap, or the instruction that caused a wrong result.
pub async fn explain_further(runner: &mut Runner, finding: &mut Finding) -> Result<(), RunError> {
    let diagnosis = &mut finding.diagnosis;
    if let Some(&place) = diagnosis
        .places
        .first()
        .filter(|_| diagnosis.kind == Kind::Trap)
    {
        let has_walk = diagnosis.cause == Cause::Translation
            && finding.program.harts[place.hart]
                .translations
                .iter()
                .any(|t| t.pc == place.pc);
        if let Some(state) =
            trap_state::describe(&finding.program, runner.profile(), place, has_walk)
        {
            diagnosis.details = format!("{}\n\n{state}", diagnosis.details.trim_end());
        }
    }
    let has_block = find_first_wrong_block(runner, finding).await?;
    let diagnosis = &finding.diagnosis;
    let left_its_path = diagnosis.kind == Kind::State && diagnosis.criterion == Criterion::Ending;
    // Tracing the wrong instruction takes a dozen runs. Skip it for an unreduced program on a real
    // core, if the first wrong block is already known.
    let is_worth_it =
        !has_block || finding.program.origin.cut.is_some() || !runner.capabilities().real_core;
    match diagnosis.suspect.clone() {
        Some(suspect) if is_worth_it && (diagnosis.is_signature_mismatch || left_its_path) => {
            culprit::trace(runner, finding, &suspect).await
        }
        _ => Ok(()),
    }
}

/// Reruns a finding with a register snapshot at each suspect block, and narrows its diagnosis to
/// the first wrong block. Returns whether there is one.
async fn find_first_wrong_block(
    runner: &mut Runner,
    finding: &mut Finding,
) -> Result<bool, RunError> {
    let Finding {
        program,
        timing_seed,
        diagnosis,
        ..
    } = finding;
    let suspect = diagnosis.suspect.as_ref();
    let Some(suspect) = suspect.filter(|_| runner.capabilities().block_snapshots) else {
        return Ok(false);
    };
    tracing::info!(
        "running again with block snapshots of hart {}",
        suspect.hart
    );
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
    match runner
        .run_image_unless_stopped(&image, *timing_seed, Snapshots::Block)
        .await
    {
        Err(RunError::Backend(BackendError::NoBlockSnapshots)) => Ok(false),
        seen => {
            let block = verdict::first_wrong_block(program, &seen?);
            let has_block = block.is_some();
            diagnosis.add_block_diagnosis(block);
            Ok(has_block)
        }
    }
}
