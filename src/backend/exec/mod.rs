//! The target `exec:COMMAND`: a simulator outside LiteX, started for each run on a self-contained
//! ELF.

pub(super) mod command;
pub(super) mod error;
pub(super) mod packing;
pub(super) mod process;
pub(super) mod scratch;
#[cfg(test)]
mod tests;

#[cfg(any(test, fuzzing))]
pub use scratch::parse_signature;
