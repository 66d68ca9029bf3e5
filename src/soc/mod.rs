//! Builds a SoC's simulator or bitstream, and describes the SoC to the host.
//!
//! The building itself is done by the Python in `litex-soc/`, which this binary embeds.

mod attachment;
mod boards;
mod builder;
mod cache;
mod description;
mod error;
mod faults;
mod file_list;
mod list_words;
mod mutants;
mod outline;
mod pinned;
mod python;
// Some of the constants are used only by the gateware.
#[allow(dead_code)]
pub mod registers;
mod request;
mod rtl;
mod sources;
#[cfg(test)]
mod tests;
mod tools;
mod training;
mod user_modules;

pub use boards::{Fpga, LOG_PACKING_RATIO, boards};
pub use builder::{BuildOptions, BuiltSoc, build, build_board, find, survey, verilog};
pub use cache::Cache;
pub use description::{DebugKind, Description, EtherboneLimits, TracedBus};
pub use error::SocError;
pub use faults::faults;
pub use mutants::{Mutant, Mutation};
pub use pinned::PinnedTool;
pub use python::Python;
pub use request::{BoardOptions, Instruments};
pub use tools::{Tool, check_venv};
pub use user_modules::UserModules;
