//! Litmus tests in the format of herd7 (Alglave, Maranget and others).

mod condition;
mod explore;
mod export;
mod files;
mod harness;
mod histogram;
mod parse;
mod print;
mod scanner;
mod test;
#[cfg(test)]
mod tests;
mod thread;

pub use explore::{Allowed, ExploreError, Options, explore};
pub use export::export;
pub use files::{find_tests, read_test};
pub use harness::Harness;
pub use histogram::Histogram;
#[cfg(any(test, fuzzing))]
pub use parse::parse;
pub use print::herd_report;
pub use test::Test;

/// What is wrong with a test, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Malformed {
    pub line: usize,
    pub cause: String,
}
