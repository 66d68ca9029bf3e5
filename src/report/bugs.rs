//! What `hartfuzz bench bugs` prints.

use std::{fmt::Write, time::Duration};

use indicatif::HumanCount;
use serde::Serialize;

use super::format::{median, to_json};
use crate::{
    backend::PlantedFault,
    bench::{Detection, FaultResult, Method},
};

/// The object that `bench bugs --json` prints.
#[derive(Serialize)]
struct BugsJson {
    /// How the faults are searched for: with the defaults, or with a part of the fuzzer left out.
    method: Method,
    time_limit_seconds: f64,
    /// The geometric mean over all searches. One that found nothing counts as the time limit.
    geometric_mean_seconds: f64,
    faults: Vec<FaultJson>,
}

/// How long the searches for one planted fault took.
#[derive(Serialize)]
struct FaultJson {
    name: &'static str,
    /// The part of the core that the fault is in.
    area: &'static str,
    /// Whether the fault needs a certain set, size or value, or a coincidence of events.
    rare: bool,
    /// The number of seeds with which the fault was searched for.
    seeds: usize,
    /// The number of seeds that found the fault in time.
    found: usize,
    median_seconds: Option<f64>,
    worst_seconds: Option<f64>,
    median_instructions: Option<u64>,
    worst_instructions: Option<u64>,
    /// For each seed, the time to find the fault. `None` where the time ran out.
    seconds: Vec<Option<f64>>,
    /// For each seed, the SoC's cycles until the fault was found, if it was and they were counted.
    cycles: Vec<Option<u64>>,
}

/// The median and the worst of `measure` over the seeds. Each is `None` if it falls on a seed that
/// did not find the fault.
fn median_and_worst(row: &FaultResult, measure: fn(Detection) -> Option<f64>) -> [Option<f64>; 2] {
    let value = |found: &Option<Detection>| found.and_then(measure).unwrap_or(f64::INFINITY);
    let mut values: Vec<_> = row.detections.iter().map(value).collect();
    [median(&mut values), values[values.len() - 1]].map(|value| value.is_finite().then_some(value))
}

/// The median and the worst time to find a fault, over the seeds.
fn seconds(row: &FaultResult) -> [Option<f64>; 2] {
    median_and_worst(row, |found| Some(found.seconds))
}

/// The median and the worst count of test instructions to find a fault, over the seeds.
fn instructions(row: &FaultResult) -> [Option<f64>; 2] {
    median_and_worst(row, |found| Some(found.instructions? as f64))
}

/// The number of seeds that found the fault.
fn times_found(row: &FaultResult) -> usize {
    row.detections.iter().flatten().count()
}

/// The geometric mean of all searches' seconds. A search that found nothing counts as `limit`.
fn geometric_mean(rows: &[FaultResult], limit: Duration) -> f64 {
    let detections = rows.iter().flat_map(|row| &row.detections);
    let seconds = detections.map(|found| found.map_or(limit.as_secs_f64(), |c| c.seconds));
    (seconds.clone().map(f64::ln).sum::<f64>() / seconds.count() as f64).exp()
}

/// The table that `bench bugs` prints. `limit` is the time after which a search gave up.
pub fn bugs_text(rows: &[FaultResult], limit: Duration) -> String {
    let mut text = format!(
        "{:24}{:21}{:6}{:>7}{:>19}{:>26}\n{:>68}{:>9}{:>13}{:>13}\n",
        "fault",
        "area",
        "rare",
        "found",
        "seconds",
        "instructions",
        "median",
        "worst",
        "median",
        "worst"
    );
    let over = format!(">{}", limit.as_secs_f64());
    for row in rows {
        let PlantedFault {
            name, area, rare, ..
        } = row.fault;
        let rare = if rare { "yes" } else { "no" };
        let found = format!("{}/{}", times_found(row), row.detections.len());
        let [median, worst] = seconds(row).map(|s| s.map_or(over.clone(), |s| format!("{s:.2}")));
        let count = |n: Option<f64>| n.map_or("-".to_owned(), |n| HumanCount(n as u64).to_string());
        let [median_count, worst_count] = instructions(row).map(count);
        let _ = writeln!(
            text,
            "{name:24}{area:21}{rare:6}{found:>7}{median:>10}{worst:>9}{median_count:>13}{worst_count:>13}"
        );
    }
    let found: usize = rows.iter().map(times_found).sum();
    let all: usize = rows.iter().map(|row| row.detections.len()).sum();
    let mean = geometric_mean(rows, limit);
    text + &format!(
        "{found} of {all} campaigns found their fault. The geometric mean is {mean:.2} s.\n"
    )
}

/// The JSON that `bench bugs` prints. `limit` is the time after which a search gave up.
pub fn bugs_json(rows: &[FaultResult], method: Method, limit: Duration) -> String {
    let faults = rows.iter().map(|row| {
        let [median_seconds, worst_seconds] = seconds(row);
        let [median_instructions, worst_instructions] =
            instructions(row).map(|count| Some(count? as u64));
        FaultJson {
            name: row.fault.name,
            area: row.fault.area,
            rare: row.fault.rare,
            seeds: row.detections.len(),
            found: times_found(row),
            median_seconds,
            worst_seconds,
            median_instructions,
            worst_instructions,
            seconds: row
                .detections
                .iter()
                .map(|&found| Some(found?.seconds))
                .collect(),
            cycles: row.detections.iter().map(|&found| found?.cycles).collect(),
        }
    });
    to_json(&BugsJson {
        method,
        time_limit_seconds: limit.as_secs_f64(),
        geometric_mean_seconds: geometric_mean(rows, limit),
        faults: faults.collect(),
    })
}
