//! Runs programs on any backend and judges them. Nothing else calls a backend's run methods.

mod bring_up;
mod bring_up_error;
mod bring_up_programs;
pub mod doctor;
#[cfg(test)]
mod doctor_tests;
pub mod litmus;
mod run_loop;
mod stats;
pub mod suite;
#[cfg(test)]
mod tests;

pub use run_loop::{RunError, RunPlan, Runner};
pub use stats::RunStats;
