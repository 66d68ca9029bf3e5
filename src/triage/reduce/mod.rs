//! Shrinks a failing program, and finds which kind of code its failure needs.

mod candidate;
mod isolate;
mod reducer;
mod search;
#[cfg(test)]
mod tests;

pub use candidate::NotRegenerable;
pub use isolate::isolate;
pub use reducer::Reducer;
pub use search::{FailureSearch, SearchResult};
