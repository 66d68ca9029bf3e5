//! Litmus tests in the format of herd7 (Alglave, Maranget and others).

mod condition;
mod error;
mod explore;
mod export;
mod files;
mod harness;
mod header;
mod histogram;
mod options;
mod parse;
mod print;
mod spin_loops;
mod test;
#[cfg(test)]
mod tests;
mod thread;
mod values;
mod warning;

pub use error::ExploreError;
pub use explore::{AllowedStates, explore};
pub use export::export;
pub use files::{find_tests, read_test};
pub use harness::Harness;
pub use histogram::Histogram;
pub use options::Options;
#[cfg(any(test, fuzzing))]
pub use parse::parse;
pub use print::herd_report;
pub use test::Test;
