//! Records the state of the page tables at an access, for use in listings and failure reports only.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::isa::pte;

/// An access through page-table entries that change while the program runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Translation {
    /// The pc of the access, or for a fetch the pc of the jump. The log check of the access has the
    /// same pc.
    pub pc: u64,
    /// The virtual address.
    pub address: u64,
    /// The value of `satp` at the access.
    pub satp: u64,
    /// The entries that a walk reads, from the root on.
    pub walk: Vec<TableEntry>,
    /// The latest change to an entry before the access.
    pub change: Option<EntryChange>,
}

/// A write to a page-table entry while the program runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntryChange {
    /// The hart that writes the entry.
    pub hart: usize,
    /// The pc of the instruction that writes the entry.
    pub pc: u64,
    /// The entry before the write.
    pub old: TableEntry,
    /// The entry's value after the write.
    pub new: u64,
    /// The pcs of the fences that the accessing hart has run for this change.
    pub fences: Vec<u64>,
}

impl EntryChange {
    /// The page-table entry as it is after the write.
    pub fn new_entry(&self) -> TableEntry {
        TableEntry {
            value: self.new,
            ..self.old
        }
    }
}

/// A page-table entry and its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableEntry {
    /// The level of the table that holds the entry: 0 for a table of 4 KiB pages.
    pub level: usize,
    /// The physical address of the entry.
    pub address: u64,
    pub value: u64,
}

impl TableEntry {
    /// Whether the entry is valid and points to a further table.
    pub fn is_pointer(self) -> bool {
        self.value & (pte::V | pte::R | pte::W | pte::X) == pte::V
    }

    /// Whether the entry is valid and maps a page or a superpage.
    pub fn is_leaf(self) -> bool {
        self.value & pte::V != 0 && !self.is_pointer()
    }

    /// The physical address of the table or frame that the entry names.
    pub fn target(self) -> u64 {
        self.value >> pte::PPN_SHIFT << 12
    }
}

/// What the entry says, such as `frame 0x80002000 DA---WRV`.
impl fmt::Display for TableEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = match (self.is_pointer(), self.is_leaf(), self.level) {
            (true, ..) => "table",
            (_, true, 0) => "frame",
            (_, true, _) => "superpage",
            _ => return f.write_str("invalid"),
        };
        let flag = |(letter, bit): (char, u32)| match self.value >> bit & 1 {
            1 => letter,
            _ => '-',
        };
        let flags: String = "DAGUXWRV".chars().zip((0..8).rev()).map(flag).collect();
        write!(f, "{noun} {:#x} {flags}", self.target())
    }
}
