//! The bodies of the cargo-fuzz targets in `fuzz/`. Each processes its input as far as a command
//! would. It may refuse the input, but must not panic, hang or run out of memory.

mod cpu;
mod fuzz_input;
mod link;
mod stored;
#[cfg(test)]
mod tests;
mod text;

pub use cpu::cpu;
pub use link::link;
pub use stored::stored;
pub use text::{csr, litmus, profile, trace};
