//! What users see of a campaign.

mod bugs;
mod html;
mod json;
mod junit;
mod merged;
mod progress;
mod projection;
mod reached;
mod speeds;
mod text;

pub use bugs::{BugRow, bugs_json, bugs_text};
pub use html::page;
pub use json::summary_json;
pub use junit::{TestCase, TestResult, campaign_junit, junit};
pub use merged::Merged;
pub use progress::Progress;
pub use projection::ReadyBoard;
pub use speeds::Speeds;
pub use text::{BAD, summary_text, title};

/// Such as `1 program` or `1,000 programs`.
fn counted(count: u64, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", indicatif::HumanCount(count))
}

/// Leaves `values` sorted. There is at least one.
fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
