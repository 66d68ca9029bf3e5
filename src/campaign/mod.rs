//! Schedules many programs on many workers, resumes where a campaign stopped, and accounts for
//! what it tested.

mod account;
mod budget;
mod checkpoint;
mod error;
mod feedback;
mod lock;
mod merged;
mod open;
mod pending_finding;
mod queue;
mod request;
mod resume;
mod scheduler;
mod settings;
mod shard;
pub mod slurm;
mod steering;
mod summary;
#[cfg(test)]
mod tests;
mod worker;

pub use account::{Account, Verdict};
pub use checkpoint::{Checkpoint, Limit};
pub use error::CampaignError;
pub use merged::{MergeError, Merged};
pub use open::{OpenCampaign, Resumption};
pub use request::CampaignRequest;
pub use scheduler::{Observer, Scheduler};
pub use settings::Settings;
pub use shard::Shard;
pub use summary::{Summary, TimelinePoint};
