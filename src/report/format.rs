//! Small helpers that several reports share.

use std::path::PathBuf;

use serde::Serialize;

/// A finding or file that `replay`, `reduce` or `run` had to skip, with the error.
#[derive(Serialize)]
pub struct SkippedJson {
    path: String,
    error: String,
}

impl SkippedJson {
    pub fn new((folder, cause): &(PathBuf, String)) -> Self {
        Self {
            path: folder.display().to_string(),
            error: cause.clone(),
        }
    }
}

/// A count with its noun, such as `1 program` or `1,000 programs`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", indicatif::HumanCount(count))
}

/// The median of at least one value. It leaves `values` sorted.
pub fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// Indented JSON with a final line break. The keys of every object are in alphabetical order,
/// whatever the order of a struct's fields.
pub fn to_json(report: &impl Serialize) -> String {
    let sorted = serde_json::to_value(report).expect("a report's keys are strings");
    format!("{sorted:#}\n")
}
