//! The three determinism anchors, after HartBreaker. Each file opens with why its anchor is sound.
//!
//! Between them they keep what a run decides (loaded values, the place of an interrupt, the speed of
//! the harts) away from everything that the reference simulator predicts.

pub mod control;
pub mod dataflow;
mod rounds;
pub mod sync;
