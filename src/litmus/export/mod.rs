//! Writes a forbidden execution as a litmus test, whose final condition asks for the values that
//! the execution read and left in memory.
//!
//! Only equality of values matters to a memory model, so values are renumbered from 0, the initial
//! value. That keeps the test short and avoids sign extension. An AMO becomes an `amoswap` of the
//! value that it wrote.

mod error;
mod herd;
mod memory;
mod thread;
mod writer;

#[cfg(test)]
pub(super) use error::ExportError;
pub use writer::export;
