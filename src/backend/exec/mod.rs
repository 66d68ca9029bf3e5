//! The target `exec:COMMAND`: a simulator outside LiteX, started for each run on a self-contained ELF.

mod backend;
mod command;
mod error;
mod process;
mod scratch;
#[cfg(test)]
mod tests;

#[cfg(test)]
pub use backend::Exec;
pub(super) use backend::target;
#[cfg(any(test, fuzzing))]
pub use scratch::parse_signature;
