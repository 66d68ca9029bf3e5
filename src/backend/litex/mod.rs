//! A LiteX SoC with hartfuzz's gateware, on a board or in the simulator. One driver serves both.

pub(super) mod driver;
pub(super) mod error;
mod firmware;
mod log_stream;
mod packed_logs;
mod poll_scheduler;
pub(super) mod process;
mod progress;
mod script;
mod staging;
#[cfg(test)]
mod tests;
mod trace;
pub(super) mod tuning;
mod upload;
mod watchdog;
