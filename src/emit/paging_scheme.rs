//! The shape of the page tables in Sv32, Sv39 and Sv48. Level 0 holds the entries of 4 KiB pages.

use super::ram_map::PAGE;
use crate::{
    isa::{self, Xlen, pte},
    profile::Profile,
};

/// A valid leaf that allows every access, and needs no update of A or D.
pub const ALL_ACCESS: u64 = pte::V | pte::R | pte::W | pte::X | pte::A | pte::D;

/// A page-table entry that points to the physical `address`.
pub fn entry(address: u64, flags: u64) -> u64 {
    (address / PAGE) << pte::PPN_SHIFT | flags
}

/// The geometry of Sv32, Sv39 or Sv48: its levels, entry size and address fields.
#[derive(Clone, Copy)]
pub struct Scheme {
    xlen: Xlen,
    /// The number of levels of tables: 2 in Sv32, 3 in Sv39 and 4 in Sv48.
    levels: usize,
}

impl Scheme {
    /// The paging scheme that `profile` names.
    pub fn of(profile: &Profile) -> Self {
        Self {
            xlen: profile.xlen(),
            levels: profile.paging.levels(),
        }
    }

    /// The level of the root table.
    pub fn top_level(self) -> usize {
        self.levels - 1
    }

    /// The size of one page-table entry.
    pub fn entry_bytes(self) -> u64 {
        self.xlen.bytes() as u64
    }

    pub fn entries_per_table(self) -> u64 {
        PAGE / self.entry_bytes()
    }

    /// The bytes that a leaf at `level` maps.
    pub fn leaf_bytes(self, level: usize) -> u64 {
        PAGE * self.entries_per_table().pow(level as u32)
    }

    /// The bits of a virtual address that are translated.
    pub fn address_bits(self) -> u32 {
        self.leaf_bytes(self.levels).ilog2()
    }

    /// `address` with its highest translated bit copied to all above it.
    pub fn canonical(self, address: u64) -> u64 {
        isa::sign_extend(address, self.address_bits()) as u64 & self.xlen.mask()
    }

    /// The virtual page number field of `address` that indexes a table at `level`.
    pub fn index(self, address: u64, level: usize) -> u64 {
        address / self.leaf_bytes(level) % self.entries_per_table()
    }

    /// The physical address of the entry for the virtual `address` in `table`, a table at `level`.
    pub fn entry_address(self, table: u64, address: u64, level: usize) -> u64 {
        table + self.index(address, level) * self.entry_bytes()
    }

    /// A leaf of `level` that maps the page or superpage in which the physical `address` lies.
    pub fn leaf(self, address: u64, level: usize, flags: u64) -> u64 {
        entry(address - address % self.leaf_bytes(level), flags)
    }

    /// The value of `satp` for this scheme, the root table at the physical address `root`, and
    /// `asid`.
    pub fn satp(self, root: u64, asid: u64) -> u64 {
        let mode_and_asid = match self.xlen {
            Xlen::Rv32 => 1 << 31 | asid << 22,
            // Sv39 is mode 8, and each further level adds one.
            Xlen::Rv64 => (self.levels as u64 + 5) << 60 | asid << 44,
        };
        mode_and_asid | (root / PAGE)
    }
}
