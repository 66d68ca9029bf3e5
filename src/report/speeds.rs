//! The tables of `hartfuzz bench`, and the rates in them.

use std::fmt::Write;

use indicatif::HumanCount;
use serde::Serialize;

use super::format::{counted, median};
use crate::{
    backend::Phase,
    bench::{Assumptions, Measurement, Speeds, TargetRole, UniqueRead},
};

/// The table shows at most this many of the values that loads returned on only one target.
const MAX_SHOWN_READS: usize = 5;

/// The work that is done in a second.
#[derive(Serialize)]
pub struct Rates {
    /// The SoC's cycles in a second.
    cycles: f64,
    /// The test instructions in a second.
    instructions: f64,
    /// The accesses to shared memory in a second.
    shared_ops: f64,
    /// The new outcomes of racing code in a second.
    outcomes: f64,
}

impl Rates {
    pub fn new(measurement: &Measurement, seconds: f64) -> Self {
        let rate = |count: u64| ratio(count as f64, seconds);
        Self {
            cycles: rate(measurement.stats.cycles),
            instructions: rate(measurement.instructions),
            shared_ops: rate(measurement.shared_accesses),
            outcomes: rate(measurement.outcomes),
        }
    }
}

/// `part` divided by `whole`, or 0 if `whole` is 0.
fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// The simulator's own speed: its cycles in a second while the harts run and the host only waits.
pub fn bare_cycle_rate(measurement: &Measurement) -> f64 {
    let stats = &measurement.stats;
    ratio(stats.test_cycles as f64, stats.times.seconds(Phase::Run))
}

/// The simulator's speed as a multiple of the baseline's. Each field is a median over the programs.
#[derive(Serialize)]
pub struct SpeedUp {
    /// The ratio of the cycles that are simulated in a second while the harts run.
    cycles: f64,
    /// The ratio of the test instructions that are checked in a second.
    instructions: f64,
}

impl SpeedUp {
    /// The simulator's speed relative to LiteX's own simulation flow. `None` unless both were
    /// measured.
    pub fn over_baseline(speeds: &Speeds) -> Option<Self> {
        let simulator = &speeds.with_role(TargetRole::Simulator)?.first_runs;
        let baseline = &speeds.with_role(TargetRole::Baseline)?.first_runs;
        let median_ratio = |rate: fn(&Measurement) -> f64| {
            let pairs = simulator.iter().zip(baseline);
            median(&mut Vec::from_iter(
                pairs.map(|(a, b)| ratio(rate(a), rate(b))),
            ))
        };
        Some(Self {
            cycles: median_ratio(bare_cycle_rate),
            instructions: median_ratio(|m| {
                Rates::new(m, m.stats.times.total_seconds()).instructions
            }),
        })
    }
}

/// A row of the table of speeds: the first runs or the reruns of one target.
struct Row {
    name: String,
    /// The cycles, instructions and outcomes that were done in `seconds`.
    work: Measurement,
    seconds: f64,
}

/// The table's rows for the targets that were measured, as opposed to projected.
fn measured_rows(speeds: &Speeds) -> Vec<Row> {
    let mut rows = Vec::new();
    for target in &speeds.targets {
        for (kind, parts) in [
            ("first runs", &target.first_runs),
            ("reruns", &target.reruns),
        ] {
            if !parts.is_empty() {
                let (name, work) = (format!("{}, {kind}", target.name), Measurement::sum(parts));
                let seconds = work.stats.times.total_seconds();
                rows.push(Row {
                    name,
                    work,
                    seconds,
                });
            }
        }
    }
    rows
}

pub fn speeds_text(speeds: &Speeds) -> String {
    let mut rows = measured_rows(speeds);
    let measured = rows.len();
    rows.extend(speeds.projections.iter().map(|projection| Row {
        name: format!("{}, projected reruns", projection.board),
        work: projection.reruns.clone(),
        seconds: projection.seconds,
    }));
    let width = rows
        .iter()
        .map(|row| row.name.chars().count())
        .fold(16, usize::max);

    let programs = counted(speeds.programs, "program");
    let mut text = format!("{}, {programs} of seed {}\n\n", speeds.soc, speeds.seed);
    let heads = ["cycles", "instructions", "shared accesses", "outcomes"];
    let heads = heads.map(|head| format!("{head:>17}"));
    let _ = writeln!(text, "{:width$}{}", "In a second", heads.concat());
    for Row {
        name,
        work,
        seconds,
    } in &rows
    {
        let rates = Rates::new(work, *seconds);
        let cells = [
            rates.cycles,
            rates.instructions,
            rates.shared_ops,
            rates.outcomes,
        ]
        .map(|rate| format!("{:>17}", HumanCount(rate as u64).to_string()));
        let _ = writeln!(text, "{name:width$}{}", cells.concat());
    }
    let heads = Phase::ALL.map(|(_, name)| format!("{:>11}", name.replace('_', " ")));
    let _ = writeln!(text, "\n{:width$}{}", "Of the time", heads.concat());
    for Row {
        name,
        work,
        seconds,
    } in &rows[..measured]
    {
        let percent = |phase| 100.0 * ratio(work.stats.times.seconds(phase), *seconds);
        let cells = Phase::ALL.map(|(phase, _)| format!("{:>10.1}%", percent(phase)));
        let _ = writeln!(text, "{name:width$}{}", cells.concat());
    }
    text + "\n" + &remarks(speeds)
}

/// The sentences below the table of speeds: on the checker, the baseline and the projections.
fn remarks(speeds: &Speeds) -> String {
    let checked = HumanCount(speeds.checking_rate as u64);
    let mut text = format!("The host decodes and checks {checked} logged accesses a second.\n");
    if let Some(SpeedUp {
        cycles,
        instructions,
    }) = SpeedUp::over_baseline(speeds)
    {
        let _ = writeln!(
            text,
            "Against the baseline, sim runs {cycles:.1} times the cycles and checks {instructions:.1} times the instructions."
        );
    }
    for projection in &speeds.projections {
        let Assumptions {
            clock_hz,
            link,
            limited_by,
            ..
        } = projection.assumptions;
        let _ = writeln!(
            text,
            "{} is a projection, not a measurement: {} MHz and {link}, limited by the {limited_by}.",
            projection.board,
            clock_hz / 1e6
        );
    }
    for target in speeds.targets.iter().filter(|t| !t.unique_reads.is_empty()) {
        let count = HumanCount(target.unique_reads.len() as u64);
        let _ = writeln!(
            text,
            "Only {} showed {count} outcomes of single accesses, among them:",
            target.name
        );
        for UniqueRead { program, pc, read } in target.unique_reads.iter().take(MAX_SHOWN_READS) {
            let _ = writeln!(
                text,
                "  program {program}, section {}: hart {} got {:#x} at {pc:#x}",
                read.section, read.hart, read.value
            );
        }
    }
    if speeds.findings() > 0 {
        let _ = writeln!(
            text,
            "Some runs failed. `hartfuzz fuzz --no-feedback --seed {}` stores them.",
            speeds.seed
        );
    }
    text
}
