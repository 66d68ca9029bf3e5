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

/// The object that `bench --json` prints.
#[derive(Serialize)]
struct SpeedsJson<'a> {
    soc: &'a str,
    seed: u64,
    programs: u64,
    targets: Vec<TargetJson<'a>>,
    checked_accesses_per_second: f64,
    projections: Vec<ProjectionJson<'a>>,
    /// The simulator's speed as a multiple of that of LiteX's own flow, if that was measured.
    against_baseline: Option<SpeedUp>,
}

/// The measured speed of one target.
#[derive(Serialize)]
struct TargetJson<'a> {
    target: &'a str,
    /// Always false: these figures are measured.
    projection: bool,
    /// The values that loads returned on this target and on no other.
    only_here: UniqueReadsJson,
    /// The sum over each program's first run, with its generation and upload.
    #[serde(skip_serializing_if = "Option::is_none")]
    first_runs: Option<MeasurementJson>,
    /// The sum over each program's further runs, if it had any.
    #[serde(skip_serializing_if = "Option::is_none")]
    reruns: Option<MeasurementJson>,
}

/// The values that loads returned on only one target.
#[derive(Serialize)]
struct UniqueReadsJson {
    /// The number of such values, which may be more than `reads` lists.
    count: usize,
    reads: Vec<ReadJson>,
}

/// A value that a racing load returned, and where that load is.
#[derive(Serialize)]
struct ReadJson {
    /// The index of the program.
    program: u64,
    /// The index of the section (code between two barriers) that holds the load.
    section: usize,
    hart: usize,
    /// The load's index among its hart's racing accesses, fences and branches in the section.
    step: usize,
    pc: String,
    value: String,
}

/// The work that a target did in some runs, and the time that it took.
#[derive(Serialize)]
struct MeasurementJson {
    runs: u64,
    seconds: f64,
    cycles: u64,
    /// The cycles in which harts ran.
    test_cycles: u64,
    instructions: u64,
    /// The accesses to memory that harts share.
    shared_ops: u64,
    /// The outcomes of racing code that this target had not shown before.
    outcomes: u64,
    findings: u64,
    /// The sections on which the memory-model checker ran out of budget.
    undecided: u64,
    per_second: Rates,
    /// The cycles in a second while the harts run and the host only waits.
    bare_cycles_per_second: f64,
    /// The time spent in each phase of a run, by the phase's name.
    seconds_spent: BTreeMap<&'static str, f64>,
}

/// The estimated speed of a board, made from the simulator's cycles.
#[derive(Serialize)]
struct ProjectionJson<'a> {
    board: &'a str,
    /// Always true: these figures are not measured on the board.
    projection: bool,
    /// The clock and the link that the estimate assumes.
    assumes: Assumptions,
    reruns: ProjectedRerunsJson,
}

/// The estimated speed at which a board reruns a program that it has loaded.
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
