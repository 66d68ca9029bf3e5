//! A LiteX SoC with hartfuzz's gateware, on a board or in the simulator. One driver serves both.

pub(super) mod board;
mod driver;
mod error;
mod firmware;
mod process;
mod progress;
mod script;
pub(super) mod sim;
mod staging;
#[cfg(test)]
mod tests;
mod upload;

#[cfg(any(test, fuzzing))]
pub use board::Board;
pub use sim::SimLauncher;
