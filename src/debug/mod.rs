//! Reads the state of harts, through whichever debug bus they have.

mod debugger;
mod dump;
mod error;
mod module;
mod poll;
mod riscv;
#[cfg(test)]
mod tests;
mod vexriscv;

pub use debugger::Debugger;
pub use dump::DumpArea;
pub use error::unless_unresponsive;
