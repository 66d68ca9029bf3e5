//! The object that `bench --json` prints.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{
    format::to_json,
    speeds::{Rates, SpeedUp, bare_cycle_rate},
};
use crate::{
    backend::Phase,
    bench::{Assumptions, Measurement, Speeds, TargetSpeed, UniqueRead},
};

/// The JSON lists at most this many of the values that loads returned on only one target.
const MAX_LISTED_READS: usize = 1000;

#[derive(Serialize)]
struct SpeedsJson<'a> {
    soc: &'a str,
    seed: u64,
    programs: u64,
    targets: Vec<TargetJson<'a>>,
    checked_accesses_per_second: f64,
    projections: Vec<ProjectionJson<'a>>,
    against_baseline: Option<SpeedUp>,
}

#[derive(Serialize)]
struct TargetJson<'a> {
    target: &'a str,
    /// Always false: these figures are measured.
    projection: bool,
    /// The values that loads returned on this target and on no other.
    only_here: UniqueReadsJson,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_runs: Option<MeasurementJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reruns: Option<MeasurementJson>,
}

#[derive(Serialize)]
struct UniqueReadsJson {
    count: usize,
    reads: Vec<ReadJson>,
}

#[derive(Serialize)]
struct ReadJson {
    program: u64,
    section: usize,
    hart: usize,
    step: usize,
    pc: String,
    value: String,
}

#[derive(Serialize)]
struct MeasurementJson {
    runs: u64,
    seconds: f64,
    cycles: u64,
    test_cycles: u64,
    instructions: u64,
    shared_ops: u64,
    outcomes: u64,
    findings: u64,
    undecided: u64,
    per_second: Rates,
    bare_cycles_per_second: f64,
    seconds_spent: BTreeMap<&'static str, f64>,
}

#[derive(Serialize)]
struct ProjectionJson<'a> {
    board: &'a str,
    /// Always true: these figures are not measured on the board.
    projection: bool,
    assumes: Assumptions,
    reruns: ProjectedRerunsJson,
}

#[derive(Serialize)]
struct ProjectedRerunsJson {
    per_second: Rates,
}

pub fn speeds_json(speeds: &Speeds) -> String {
    let projections = speeds.projections.iter().map(|projection| ProjectionJson {
        board: &projection.board,
        projection: true,
        assumes: projection.assumptions,
        reruns: ProjectedRerunsJson {
            per_second: Rates::new(&projection.reruns, projection.seconds),
        },
    });
    to_json(&SpeedsJson {
        soc: &speeds.soc,
        seed: speeds.seed,
        programs: speeds.programs,
        targets: speeds.targets.iter().map(TargetJson::new).collect(),
        checked_accesses_per_second: speeds.checking_rate,
        projections: projections.collect(),
        against_baseline: SpeedUp::over_baseline(speeds),
    })
}

impl<'a> TargetJson<'a> {
    fn new(target: &'a TargetSpeed) -> Self {
        let total = |parts: &[Measurement]| {
            (!parts.is_empty()).then(|| MeasurementJson::new(&Measurement::sum(parts)))
        };
        let listed = target.unique_reads.iter().take(MAX_LISTED_READS);
        let reads = listed.map(|&UniqueRead { program, pc, read }| ReadJson {
            program,
            section: read.section,
            hart: read.hart,
            step: read.step,
            pc: format!("{pc:#x}"),
            value: format!("{:#x}", read.value),
        });
        Self {
            target: &target.name,
            projection: false,
            only_here: UniqueReadsJson {
                count: target.unique_reads.len(),
                reads: reads.collect(),
            },
            first_runs: total(&target.first_runs),
            reruns: total(&target.reruns),
        }
    }
}

impl MeasurementJson {
    fn new(measurement: &Measurement) -> Self {
        let stats = &measurement.stats;
        let seconds = stats.times.total_seconds();
        let phases = Phase::ALL.map(|(phase, name)| (name, stats.times.seconds(phase)));
        Self {
            runs: stats.runs,
            seconds,
            cycles: stats.cycles,
            test_cycles: stats.test_cycles,
            instructions: measurement.instructions,
            shared_ops: measurement.shared_accesses,
            outcomes: measurement.outcomes,
            findings: measurement.findings,
            undecided: stats.tally.undecided,
            per_second: Rates::new(measurement, seconds),
            bare_cycles_per_second: bare_cycle_rate(measurement),
            seconds_spent: phases.into(),
        }
    }
}
