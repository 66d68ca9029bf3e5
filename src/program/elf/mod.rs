//! An image as a self-contained ELF, for simulators that know only `tohost` and a signature.

mod file;
mod signature;
mod standalone;
#[cfg(test)]
pub mod tests;

pub use standalone::{ExportError, Standalone, export};
