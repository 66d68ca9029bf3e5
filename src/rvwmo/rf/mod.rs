//! Finds the candidate source stores (rf) of each read, and adds the edges between accesses to the
//! same bytes: ppo rules 1, 2, 3 and 12, and rf and co where a value identifies its store.
//!
//! A *silent* AMO writes what it read, as an `amoor` of bits that are already set does. Memory
//! holds the same values with and without its store, so no read has it as a candidate: otherwise
//! the search would have to refute every order of a series of such AMOs. A silent AMO keeps the ppo
//! edges of a store, and `search` enforces its other constraints.

mod builder;
mod index;
mod matches;

pub use builder::RfBuilder;
