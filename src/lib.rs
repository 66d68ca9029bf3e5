//! hartfuzz finds concurrency bugs in multi-core RISC-V CPUs.
//!
//! Data flows one way: seed, program, run on a target, observation, verdict, finding.
//! The `hartfuzz` command runs whole campaigns. This library does the steps one by one:
//!
//! ```
//! use hartfuzz::{Core, Target, Verdict};
//!
//! let core = Core::load("rocket2")?;
//! let mut target = Target::model(&core)?;
//! let program = core.generate(1, 0);
//! for timing_seed in 1..=3 {
//!     assert_eq!(target.run(&program, timing_seed)?.check()?, Verdict::Allowed);
//! }
//! # Ok::<(), hartfuzz::Error>(())
//! ```
//!
//! On your own RTL:
//!
//! ```no_run
//! use hartfuzz::{Core, Target, Verdict};
//!
//! let core = Core::load("rocket2")?;
//! let mut target = Target::simulator(&core, &["DCache.v".as_ref()])?;
//! for index in 0..100 {
//!     let program = core.generate(1, index);
//!     if let Verdict::Wrong(finding) = target.run(&program, 1)?.check()? {
//!         println!("{finding}");
//!     }
//! }
//! # Ok::<(), hartfuzz::Error>(())
//! ```

#![warn(missing_docs)]
#![cfg_attr(
    not(test),
    deny(
        clippy::print_stderr,
        clippy::print_stdout,
        reason = "they panic on a full stream: use `report::note!` or `cli::output::print`"
    )
)]

#[doc(hidden)]
pub mod cli;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;

mod anchor;
mod api;
mod backend;
mod bench;
mod campaign;
mod debug;
mod emit;
mod finding;
mod generate;
mod input;
mod isa;
mod iss;
mod link;
mod litmus;
mod probe;
mod process;
mod profile;
mod program;
mod random;
mod recording;
mod report;
mod runner;
mod rvwmo;
mod soc;
mod stop;
mod triage;
mod verdict;

pub use api::{Core, Error, Finding, Program, Run, Target, Verdict};
