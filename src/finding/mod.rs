//! A run that went wrong: its diagnosis, and the folder in which it is stored.

mod cause;
mod criterion;
mod diagnosis;
mod evidence;
pub mod files;
mod kind;
mod layout;
mod load;
mod record;
mod store;

pub use cause::Cause;
pub use criterion::{Criterion, MemoryCondition};
pub use diagnosis::{CycleFiles, Diagnosis, SuspectBlocks};
pub use evidence::Evidence;
pub use files::StoreError;
pub use kind::Kind;
pub use layout::{REPORT_FILE, REPRODUCER_FILE};
pub use load::{StoredFinding, find_folders};
pub use record::{BoardCheck, Reduction, TargetSetup};
pub use store::{Finding, remove_partial_folders};
