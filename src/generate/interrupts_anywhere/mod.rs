//! Interrupts that may land anywhere in a stretch of test code (a window), not only in a waiting
//! loop. `anchor/transparent.rs` says why that is sound.
//!
//! `phases` opens windows over the code of all other kinds. `busy_loop` aims interrupts at the
//! instructions that are hardest to interrupt, and `several_pending` tests their priority.

mod busy_loop;
mod loop_body;
mod phases;
mod several_pending;
#[cfg(test)]
mod tests;

pub use phases::{close_windows, perhaps_open_windows, write_interrupt_tests};
