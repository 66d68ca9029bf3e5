//! A search for executions in which many stores write the same value, as those of a lock do.
//!
//! The main search (`rvwmo::search`) chooses a source store for each read, and such executions have
//! a quadratic number of candidates. This search chooses only the order of the stores, and tracks
//! each word's value. It needs accesses of one size and no LR or SC, as in every trace.
//!
//! **`Allowed` is right** because a node is placed only after every edge into it, and a read only
//! while memory, or its hart's latest store, holds its value (`state`).
//!
//! **`Forbidden` is right** because no legal order is skipped. A load is placed as soon as it can
//! be, which loses nothing: moving it earlier in a legal order leaves that order legal. A store is
//! undone only after `deadlock` has shown that no legal order continues from it. The edges
//! (`accesses`) keep loads of one word in program order even where ppo rule 2 does not. Where that
//! could matter, the search does not say `Forbidden`.
//!
//! The priorities from `urgency`, or from a trace's line order, only decide what is tried first.

mod accesses;
mod ancestors;
mod deadlock;
mod handovers;
mod search;
mod state;
mod urgency;

pub use search::{Lines, ValueSearch};
