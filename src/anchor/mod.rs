//! The three determinism anchors, after HartBreaker. `control`, `dataflow` and `sync` each open
//! with why their anchor is sound, and `transparent` with why other interrupts need none.
//!
//! Between them they keep what a run decides (loaded values, the place of an interrupt, the speed of
//! the harts) away from everything that the reference simulator predicts.

pub mod clint;
pub mod compare_swap;
pub mod control;
pub mod dataflow;
pub mod race_loop;
pub mod stimecmp;
pub mod sync;
pub mod transparent;
mod value_series;
