//! A core's profile: what the core has, and which legal choices it makes.

mod choices;
mod errata;
mod extensions;
mod key;
mod left_out;
mod litex;
mod load;
mod memory_map;
mod number;
mod pattern;
mod schema;
#[cfg(test)]
mod tests;
mod validate;
mod warnings;
mod weights;
mod write;

pub use choices::{AccessedDirty, Choices, Misaligned, Priority, Tval};
pub use errata::{Avoid, Erratum, FindingProperties, Waive};
pub use key::UnstatedKey;
pub use litex::{CpuOption, Litex, PortSetting, ReadBack};
pub use load::ProfileError;
pub use memory_map::MemoryMap;
pub use number::parse as parse_number;
pub use pattern::{AvoidPattern, Circumstances, Direction, Pair};
pub use schema::{MemoryModel, Modes, Paging, Profile};
pub use weights::Feature;
