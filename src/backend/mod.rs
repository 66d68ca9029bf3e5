//! Where programs run.
//!
//! `--target` parses to a [`Target`](target::Target). Preparing the target builds what it needs
//! and gives a [`BackendLauncher`], which starts a [`Backend`] for each worker. Callers ask for
//! [`Capabilities`], and only the table in `registry` knows which backends exist.

mod capabilities;
mod error;
pub mod exec;
mod instruments;
mod interface;
mod job;
pub mod litex;
pub mod model;
mod model_backend;
mod phases;
mod prepare;
mod registry;
mod target;
#[cfg(test)]
mod tests;

pub use capabilities::Capabilities;
pub use error::BackendError;
pub use instruments::{InstrumentReport, RtlCoverage, TraceRequest};
pub use interface::{Backend, BackendLauncher};
pub use job::{Job, JobResult, MAX_RUNS, Snapshots, later_seed};
pub use phases::{Phase, PhaseTimes};
pub use prepare::PreparedTarget;
pub use registry::{TargetName, all_faults};
pub use target::{BuildProgress, CoreOptions, LinkOptions, PlantedFault};

#[cfg(any(test, fuzzing))] // SHIM
#[rustfmt::skip] // SHIM
pub enum Launcher { Board(litex::Board) } // SHIM
#[cfg(any(test, fuzzing))] // SHIM
#[rustfmt::skip] // SHIM
impl Launcher { pub async fn start(&self, profile: &crate::profile::Profile) -> Result<Option<Box<dyn Backend>>, BackendError> { let Self::Board(board) = self; board.start(profile).await.map(Some) } } // SHIM
