//! What the extensions in the ISA string mean for the rest of a profile.

use super::choices::AccessedDirty;
use super::schema::{MemoryModel, Paging, Profile};
use crate::isa::{Extension, Mode};

impl Profile {
    /// The size of the block that a `cbo` instruction works on.
    pub fn cache_block_bytes(&self) -> u64 {
        let stated = self.choices.cache_block_bytes;
        stated.unwrap_or(self.cache.line_bytes)
    }

    /// Applies what the ISA string of a TOML file implies, such as TSO for Ztso. A stored profile
    /// needs no such step, because it holds the result.
    pub(super) fn apply_isa(&mut self) {
        if self.generator == 1 {
            self.isa = self.isa.for_generator_revision_1();
        }
        if self.isa.has(Extension::Ztso) && self.memory_model == MemoryModel::Rvwmo {
            self.memory_model = MemoryModel::Tso;
        }
    }

    /// Marks as untested each extension in the ISA string `text` that programs will not use under
    /// this profile, such as `sv39` when `paging` is off.
    pub(super) fn list_untested(&mut self, text: &str) {
        let updates = |choice| self.paging != Paging::None && self.choices.accessed_dirty == choice;
        self.isa = self.isa.with_untested(text, |name| match name {
            "s" | "sstc" => !self.has_mode(Mode::Supervisor) || self.isa.lacks(name),
            "u" => !self.has_mode(Mode::User),
            "zicntr" => self.choices.counters.is_empty(),
            "sv32" => self.paging != Paging::Sv32,
            "sv39" => self.paging != Paging::Sv39,
            "sv48" => self.paging != Paging::Sv48,
            "sv57" => true,
            "svade" => !updates(AccessedDirty::Fault),
            "svadu" => !updates(AccessedDirty::Update),
            "svinval" => self.paging == Paging::None || self.isa.lacks(name),
            _ => self.isa.lacks(name),
        });
    }
}
