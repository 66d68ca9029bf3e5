//! Turns a reduced finding into an assembly file that needs no hartfuzz, and a report to go with
//! it.
//!
//! The file holds the reduced program's own instructions at their own addresses, so it meets the
//! same cache sets, pages and trap vectors. Around them goes a loop that judges each run by the
//! finding's `Criterion` and restores memory.
//!
//! A legal core passes the reproducer, as it does the program: no test instruction, fence, barrier
//! or shared access is left out, only results that nothing reads and data that nothing loads. The
//! failure may still need those, so `search` tries several forms on the target and on the model.

mod code;
mod data;
mod harness;
mod judge;
mod report;
mod search;
mod setup;
mod slice;
mod source;
#[cfg(test)]
mod tests;
mod text;
mod trace;

pub use report::report;
pub use search::{Reproducer, make};
