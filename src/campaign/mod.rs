//! Schedules many programs on many workers, and resumes where a campaign stopped.

mod checkpoint;
mod error;
mod feedback;
mod queue;
mod request;
mod scheduler;
mod settings;
mod shard;
pub mod slurm;
mod summary;
#[cfg(test)]
mod tests;
mod worker;

pub use checkpoint::Checkpoint;
pub use error::CampaignError;
pub use request::CampaignRequest;
pub use scheduler::{Observer, Scheduler};
pub use settings::Settings;
pub use shard::Shard;
pub use summary::{Summary, TimelinePoint};
