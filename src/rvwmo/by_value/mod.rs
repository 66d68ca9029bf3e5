//! A search for executions in which many stores write the same value, as those of a lock do.
//!
//! The search in `search` chooses a source for each read, which takes a quadratic number of
//! candidates here. This one chooses only the order of the stores, and keeps the value of each word.
//! It takes executions whose accesses have one size, with no LR or SC: every trace is one.
//!
//! **`Allowed` is right** because a node is placed only after every edge into it, and a read only
//! while memory, or its hart's latest store, holds its value (`state`).
//!
//! **`Forbidden` is right** because no legal order is passed over. A load is placed as soon as it
//! can be, which loses nothing: moving it forward in a legal order leaves that order legal. A store
//! is taken back only after `deadlock` has shown that no legal order goes on from it. The edges
//! (`accesses`) keep loads of one word in program order even where rule 2 does not. Where that
//! could matter, the search does not say `Forbidden`.
//!
//! `urgency`, or the order of a trace's lines, only decides what is tried first.

mod accesses;
mod ancestors;
mod deadlock;
mod handovers;
mod search;
mod state;
mod urgency;

pub use search::{Lines, ValueSearch};
