//! What users see: terminal text, progress, JSON, JUnit, HTML and exported files.

mod bugs;
mod files;
mod format;
mod html;
mod json;
mod junit;
mod mutants;
mod probe;
mod progress;
mod reached;
mod reduction;
mod replay;
mod resumption;
mod search_progress;
mod speeds;
mod speeds_json;
mod stderr;
mod suite;
mod text;

pub use bugs::{bugs_json, bugs_text};
pub use files::{WriteError, write_explanation, write_file, write_programs};
pub use html::page;
pub use json::summary_json;
pub use junit::{campaign_junit, error_junit};
pub use mutants::{mutant_progress, mutants_json, mutants_text};
pub use probe::InitReport;
pub use progress::{CampaignProgress, ReduceProgress, with_build_progress};
pub use reduction::{ReductionReport, reductions_json};
pub use replay::ReplayReport;
pub use resumption::{nothing_left_text, resumption_text};
pub use search_progress::SearchProgress;
pub use speeds::speeds_text;
pub use speeds_json::speeds_json;
pub(crate) use stderr::note;
pub use suite::SuiteReport;
pub use text::{BAD, summary_text};
