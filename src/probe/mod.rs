//! Learns a core's profile from short directed programs, on any target.
//!
//! An experiment only chooses among the answers that the ISA manual allows. Any other answer
//! becomes an erratum, and what no answer settles stays unknown.

mod answer;
mod boot;
mod complete;
mod document;
mod draft;
mod error;
mod experiments;
mod facts;
mod frame;
mod prober;
mod target;
#[cfg(test)]
mod tests;
mod trial;

pub use complete::{Completion, Disagreement, complete};
pub use draft::Draft;
pub use error::ProbeError;
pub use facts::FoundErratum;
pub use target::ProbeTarget;
pub use trial::{Trial, trial};
