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

#[cfg(any(test, fuzzing))] // SHIM
pub use crate::triage::ReplayRuns as Extent; // SHIM
#[cfg(any(test, fuzzing))] // SHIM
#[rustfmt::skip] // SHIM
pub async fn replay(stored: &crate::finding::StoredFinding, backend: &mut Option<Box<dyn crate::backend::Backend>>, runs: Extent) -> Option<crate::triage::Replay> { crate::triage::replay(stored, &mut crate::runner::Runner::new(backend.take()?, &stored.record.setup.soc), runs).await.ok() } // SHIM
