//! Replays a finding, with a waveform of the cycles around the failure if one is wanted.
//!
//! A simulator's run is a pure function of its seeds. So one pass notes when the core came to the
//! instructions that the diagnosis names, and a second one records the cycles around those.

use std::{
    ops::RangeInclusive,
    path::{Path, PathBuf},
    time::Duration,
};

use super::{
    follow_up::explain_further,
    replay::{Replay, ReplayRuns, job_ending_at, replay, stored_snapshots},
    search::SeedSearch,
};
use crate::{
    backend::{BackendError, InstrumentReport, PreparedTarget, TraceRequest},
    finding::{Finding, StoredFinding},
    program::listing,
    runner::{RunError, Runner},
    stop::Stop,
};

/// The cycles that are recorded before the first event of a failure.
const CYCLES_BEFORE: u64 = 500;
/// The cycles that are recorded after the last event of a failure.
const CYCLES_AFTER: u64 = 300;
/// The most cycles that one waveform holds.
const MAX_CYCLES: u64 = 10_000;

/// A recorded waveform of a failure.
pub struct Waveform {
    pub file: PathBuf,
    /// The cycles of the run that the file covers.
    pub cycles: RangeInclusive<u64>,
    /// What happens at which cycle, in order. The last event is the one to look at first.
    pub events: Vec<(u64, String)>,
}

/// Replays a finding `runs` times, or as often as suits it. If it comes back and there is a
/// `waveform_file`, the failure is recorded there, for which `target` must be built to trace.
pub async fn replay_finding(
    stored: &StoredFinding,
    target: &PreparedTarget,
    runs: Option<u32>,
    waveform_file: Option<&Path>,
    stop: &Stop,
) -> Result<(Replay, Option<Waveform>), RunError> {
    let default_runs = || ReplayRuns::default_for(stored, waveform_file.is_some());
    let runs = runs.map_or_else(default_runs, ReplayRuns::Exactly);
    let result = replay(stored, &mut Runner::start_until(target, stop).await?, runs).await?;
    let waveform = match (waveform_file, &result.counts.example) {
        (Some(file), Some(finding)) => {
            let waveform = record(stored, finding.clone(), target, file);
            stop.unless_requested(Duration::ZERO, waveform)
                .await
                .transpose()?
        }
        _ => None,
    };
    Ok((result, waveform))
}

/// Runs the finding again in a tracing simulator, and writes the cycles around its failure to
/// `file`.
async fn record(
    stored: &StoredFinding,
    mut finding: Finding,
    target: &PreparedTarget,
    file: &Path,
) -> Result<Waveform, RunError> {
    explain_further(&mut Runner::start(target).await?, &mut finding).await?;
    let profile = &stored.record.setup.soc;
    let run_traced = async |request: &TraceRequest| {
        let backend = target.launcher.start_tracing(profile, request).await?;
        let mut runner = Runner::new(backend, profile);
        let (seed, runs) = job_ending_at(finding.timing_seed, finding.earlier_runs);
        let mut search = SeedSearch::new(&mut runner, profile, stored_snapshots(stored), 0);
        search.run_from(&finding.program, seed, runs).await?;
        Ok::<_, RunError>(runner)
    };

    let places = finding.diagnosis.places.iter();
    let mut request = TraceRequest {
        watched_pcs: places.map(|place| place.pc).collect(),
        recorded_cycles: None,
    };
    let (events, total_cycles) = {
        let runner = run_traced(&request).await?;
        let report = runner.backend().instrument_report();
        let report = report.ok_or(BackendError::NoWaveform)?;
        (list_events(&finding, report), report.cycles)
    };
    let (first, last) = match &events[..] {
        [] => (0, total_cycles),
        all => (all[0].0, all[all.len() - 1].0),
    };
    let end = (last + CYCLES_AFTER).min(total_cycles);
    let start = first.saturating_sub(CYCLES_BEFORE);
    let cycles = start.max(end.saturating_sub(MAX_CYCLES))..=end;

    tracing::info!("recording cycles {cycles:?} to {}", file.display());
    request.recorded_cycles = Some(cycles.clone());
    run_traced(&request).await?.backend().save_waveform(file)?;
    Ok(Waveform {
        file: file.to_owned(),
        cycles,
        events,
    })
}

/// When the core came to each instruction that the diagnosis names, and when an assertion failed.
fn list_events(finding: &Finding, report: &InstrumentReport) -> Vec<(u64, String)> {
    let mut events = Vec::new();
    for hit in &report.pc_hits {
        let mut places = finding.diagnosis.places.iter();
        let place = places.find(|place| place.pc == hit.pc);
        let text = format!(
            "hart {} is at {:#x} (`{}`), in {}",
            place.map_or(0, |place| place.hart),
            hit.pc,
            listing::instruction(&finding.program, hit.pc).unwrap_or_default(),
            hit.signal
        );
        events.push((hit.cycle, text));
    }
    if let Some(assertion) = &report.assertion {
        let text = format!("{}:{} fails", assertion.file, assertion.line);
        events.push((assertion.cycle, text));
    }
    events.sort();
    events
}
