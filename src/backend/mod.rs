//! The backends on which programs run: the RTL simulator, boards, the model and outside simulators.
//!
//! `--target` parses to a [`Target`](target::Target). Preparing the target builds what it needs
//! and gives a [`BackendLauncher`], which starts a [`Backend`] for each worker. Callers ask for
//! [`Capabilities`], and only the list in `targets` knows which backends exist.

mod capabilities;
mod error;
pub mod exec;
mod executable;
mod instruments;
mod interface;
mod job;
pub mod litex;
pub mod model;
mod phases;
mod prepare;
mod registry;
mod target;
pub mod targets;
#[cfg(test)]
mod tests;

pub use capabilities::Capabilities;
pub use error::{BackendError, NoContact, WrongBitstream};
pub use executable::{ExecutableJob, ExecutableRun};
pub use instruments::{InstrumentReport, RtlCoverage, TraceRequest};
pub use interface::{Backend, BackendLauncher};
#[cfg(test)]
pub use job::LogSink;
pub use job::{Job, JobResult, MAX_RUNS, Snapshots, later_seed};
pub use phases::{Phase, PhaseTimes};
pub use prepare::PreparedTarget;
pub use registry::{TargetName, all_faults};
pub use target::{BuildProgress, CoreOptions, LinkOptions, PlantedFault};
