//! What users see of a campaign.

mod bugs;
mod json;
mod progress;
mod reached;
mod text;

pub use bugs::{BugRow, bugs_json, bugs_text};
pub use json::summary_json;
pub use progress::Progress;
pub use text::summary_text;
