//! A waveform of the cycles round a failure.
//!
//! The run is a pure function of its seeds. So one pass notes when the core came to the instructions
//! that the diagnosis names, and a second one records the cycles round those.

use std::{ops::RangeInclusive, path::Path};

use super::{
    CampaignError,
    follow_up::narrow_down,
    replay::{runs_up_to, snapshots_of},
    searcher::Searcher,
};
use crate::{
    backend::{
        Target, TargetError,
        litex::{LitexTarget, Probe},
    },
    finding::{Finding, Stored},
    program::listing,
    soc::BuiltSoc,
};

const CYCLES_BEFORE: u64 = 500;
const CYCLES_AFTER: u64 = 300;
const MOST_CYCLES: u64 = 10_000;

pub struct Waveform {
    pub cycles: RangeInclusive<u64>,
    /// What happens when, in the order of time. The last is the one to look at first.
    pub moments: Vec<(u64, String)>,
}

/// `finding` came from replaying `stored` on `soc`, which was built to trace.
pub async fn record_waveform(
    stored: &Stored,
    mut finding: Finding,
    soc: &BuiltSoc,
    faults: &[String],
    file: &Path,
) -> Result<Waveform, CampaignError> {
    let profile = &stored.record.setup.soc;
    let start = async |probe: &Probe| {
        let target = LitexTarget::start_probed(soc, profile, faults, probe).await;
        Ok::<_, TargetError>(Target::Litex(Box::new(target?)))
    };
    narrow_down(&mut finding, &mut start(&Probe::default()).await?).await?;
    let run = async |probe: &Probe| {
        let mut target = start(probe).await?;
        let mut searcher = Searcher::new(&mut target, profile, 0);
        searcher.snapshots = snapshots_of(stored);
        let (seed, runs) = runs_up_to(finding.timing_seed, finding.earlier_runs);
        searcher.run_from(&finding.program, seed, runs).await?;
        match target {
            Target::Litex(soc) => Ok::<_, CampaignError>(soc),
            _ => unreachable!("it was started as one"),
        }
    };

    let places = &finding.diagnosis.places;
    let mut probe = Probe {
        watched: places.iter().map(|place| place.pc).collect(),
        traced: None,
    };
    let notes = run(&probe).await?.notes;
    let mut moments = Vec::new();
    for sighting in &notes.sightings {
        let hart = places.iter().find(|place| place.pc == sighting.pc);
        let text = format!(
            "hart {} is at {:#x} (`{}`), in {}",
            hart.map_or(0, |place| place.hart),
            sighting.pc,
            listing::instruction(&finding.program, sighting.pc).unwrap_or_default(),
            sighting.signal
        );
        moments.push((sighting.cycle, text));
    }
    if let Some(assertion) = &notes.assertion {
        let text = format!("{}:{} fails", assertion.file, assertion.line);
        moments.push((assertion.cycle, text));
    }
    moments.sort();
    let (first, last) = match &moments[..] {
        [] => (0, notes.cycles),
        all => (all[0].0, all[all.len() - 1].0),
    };
    let end = (last + CYCLES_AFTER).min(notes.cycles);
    let cycles = first
        .saturating_sub(CYCLES_BEFORE)
        .max(end.saturating_sub(MOST_CYCLES))..=end;

    probe.traced = Some(cycles.clone());
    run(&probe)
        .await?
        .keep_trace(file)
        .map_err(TargetError::from)?;
    Ok(Waveform { cycles, moments })
}
