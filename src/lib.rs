//! hartfuzz finds concurrency bugs in multi-core RISC-V CPUs.
//!
//! Data flows one way: seed, program, run on a target, observation, verdict, finding.
//! The command line is the supported interface.

#[doc(hidden)]
pub mod cli;

mod anchor;
mod campaign;
mod debug;
mod finding;
mod generate;
mod isa;
mod iss;
mod link;
mod litmus;
mod profile;
mod program;
mod reduce;
mod report;
mod rvwmo;
mod soc;
mod target;
mod verdict;
