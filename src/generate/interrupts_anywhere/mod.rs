//! Interrupts beyond the landing zones. `anchor/transparent.rs` says why windows are sound.
//!
//! `phases` opens windows over the code of all other kinds. `busy_loop` aims interrupts at the
//! instructions that are hardest to interrupt, and `several_pending` tests their priority.

mod busy_loop;
mod loop_body;
mod phases;
mod several_pending;
#[cfg(test)]
mod tests;

pub use phases::{close_windows, own_code, perhaps_open_windows};
