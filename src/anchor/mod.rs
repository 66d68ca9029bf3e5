//! The three anchors, after HartBreaker: code that keeps races and interrupts from changing what
//! the ISS predicts. `control`, `dataflow` and `sync` each begin with why their anchor is sound,
//! and `transparent` with why other interrupts need no anchor.
//!
//! Together the anchors keep all that varies between runs (loaded values, where an interrupt lands,
//! the speed of the harts) away from the predicted results.

pub mod clint;
pub mod compare_swap;
pub mod control;
pub mod dataflow;
pub mod race_loop;
pub mod stimecmp;
pub mod sync;
pub mod transparent;
mod value_series;
