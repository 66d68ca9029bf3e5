//! ELF files: an image as one, for simulators that know only `tohost` and a signature; and those that
//! judge themselves.

mod assembly;
mod executable;
mod file;
mod signature;
mod standalone;
#[cfg(test)]
pub mod tests;

pub use assembly::{BuildError, build, gnu_commands, gnu_knows, with_own_assembler};
pub use executable::{ElfError, Executable, HEADER_SYMBOL, PASSED, ROUNDS_SYMBOL};
pub use standalone::{ExportError, Standalone, export};
