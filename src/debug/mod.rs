//! Reads the state of harts, through whichever debug bus they have.

mod debugger;
mod dump;
mod error;
#[cfg(test)]
mod mock;
mod module;
mod poll;
mod registers;
mod riscv;
#[cfg(test)]
mod tests;
mod trigger;
mod vexriscv;

pub use debugger::{Debugger, describe_port};
pub use dump::DumpArea;
pub use error::{DebugError, unless_unresponsive};
