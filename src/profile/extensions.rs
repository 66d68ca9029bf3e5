//! What the extensions in the ISA string mean for the rest of a profile.

use super::schema::{MemoryModel, Profile};
use crate::isa::Extension;

impl Profile {
    /// The size of the block that a `cbo` instruction works on.
    pub fn cache_block_bytes(&self) -> u64 {
        let stated = self.choices.cache_block_bytes;
        stated.unwrap_or(self.cache.line_bytes)
    }

    /// Settles what follows from the ISA string of a TOML file. A stored profile states the outcome.
    pub(super) fn apply_isa(&mut self) {
        if self.generator == 1 {
            self.isa = self.isa.of_first_generator();
        }
        if self.isa.has(Extension::Ztso) && self.memory_model == MemoryModel::Rvwmo {
            self.memory_model = MemoryModel::Tso;
        }
    }
}
