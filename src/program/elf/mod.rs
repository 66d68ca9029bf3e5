//! ELF files: exports an image as one, for simulators that offer only `tohost` and a signature
//! dump, and builds and reads self-checking ones.

mod assembly;
mod executable;
mod file;
mod signature;
mod standalone;
#[cfg(test)]
pub mod tests;

pub use assembly::{BuildError, build, gnu_as_supports, gnu_commands, with_own_assembler};
pub use executable::{ElfError, Executable, HEADER_SYMBOL, PASSED, ROUNDS_SYMBOL};
pub use standalone::{ExportError, Reruns, Standalone, export};
