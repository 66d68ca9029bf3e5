//! One address space for all harts, in Sv32 or Sv39.
//!
//! RAM and the CLINT are mapped to themselves as user pages, and `mstatus.SUM` stays set. So data has
//! the same address in every mode, and U-mode runs code at its physical address. S-mode may not run
//! user pages, so it runs the same code in a window of its own. The test window holds single pages:
//! aliases of the shared frames, and for each hart pages that it alone uses.

use std::{collections::BTreeMap, ops::Range};

use super::ram_map::{PAGE, RamMap};
use crate::random::Rng;
use crate::{
    isa::{Xlen, pte},
    profile::Profile,
};

/// How many pages of each hart map to the fault page with random permissions.
pub const TEST_PAGES: u64 = 7;
const ALIAS_PAGES: u64 = 16;
const ALL_ACCESS: u64 = pte::V | pte::R | pte::W | pte::X | pte::A | pte::D;

pub struct PageTables {
    xlen: Xlen,
    root: u64,
    used_range: Range<u64>,
    entries: BTreeMap<u64, u64>,
    supervisor_offset: u64,
    misaligned_superpage: u64,
    /// The virtual address of the test window.
    window: u64,
    /// The physical address of the leaf table that maps the test window.
    window_table: u64,
}

/// A page-table entry that points to the physical `address`.
pub fn entry(address: u64, flags: u64) -> u64 {
    (address / PAGE) << pte::PPN_SHIFT | flags
}

impl PageTables {
    /// Whether the profile's addresses can be mapped to themselves.
    pub fn can_map(profile: &Profile) -> bool {
        let last_clint = profile.memory.clint(profile.harts - 1);
        profile.memory.ram().end.max(last_clint.end) <= 1 << 37
    }

    pub fn new(profile: &Profile, map: &RamMap, rng: &mut Rng) -> Self {
        let root = map.page_tables.start;
        let mut tables = Self {
            xlen: profile.xlen(),
            root,
            used_range: root..root + PAGE,
            entries: BTreeMap::new(),
            supervisor_offset: 0,
            misaligned_superpage: 0,
            window: 0,
            window_table: 0,
        };
        let top = tables.top_level();
        let leaf_bytes = tables.leaf_bytes(top);
        let ram = map.base..map.arena.end();
        let root_indices =
            |range: Range<u64>| range.start / leaf_bytes..range.end.div_ceil(leaf_bytes);

        let clints = (0..profile.harts).map(|hart| profile.memory.clint(hart));
        for clint in clints.clone() {
            tables.map_range(clint, 0, top, ALL_ACCESS | pte::U);
        }
        let apart = clints
            .flat_map(root_indices)
            .all(|index| !root_indices(ram.clone()).contains(&index));
        let in_one_table = ram.start / tables.leaf_bytes(1) == (ram.end - 1) / tables.leaf_bytes(1);
        let level = if apart && in_one_table {
            rng.below(top + 1)
        } else {
            top
        };
        tables.map_range(ram.clone(), 0, level, ALL_ACCESS | pte::U);

        // The profile's unmapped address must keep faulting, so no window may cover it.
        let hole = profile.memory.hole.map(|hole| hole / leaf_bytes);
        let is_free = |tables: &Self, index: u64| {
            Some(index) != hole
                && !tables.entries.contains_key(&tables.entry_address_in(
                    root,
                    index * leaf_bytes,
                    top,
                ))
        };
        let steps = (1..)
            .find(|steps| root_indices(ram.clone()).all(|index| is_free(&tables, index + steps)));
        tables.supervisor_offset = steps.unwrap_or_default() * leaf_bytes;
        tables.map_range(ram, tables.supervisor_offset, top, ALL_ACCESS);

        let highest = tables.xlen.mask() / leaf_bytes;
        let mut free = (0..=highest)
            .rev()
            .filter(|&index| is_free(&tables, index))
            .map(|index| index * leaf_bytes);
        let [window, spare] = [free.next(), free.next()].map(Option::unwrap_or_default);
        tables.window = window;
        tables.window_table = tables.table_for(window, 0);
        tables.misaligned_superpage = spare;
        tables.map(spare, map.fault_page.start, top, ALL_ACCESS | pte::U);
        for (index, &frame) in map.shared_frames.iter().enumerate() {
            tables.map(tables.alias(index), frame, 0, ALL_ACCESS | pte::U);
        }
        tables
    }

    /// The physical addresses and the values of the entries. All other entries are zero.
    pub fn entries(&self) -> impl Iterator<Item = (u64, u64)> {
        self.entries
            .iter()
            .map(|(&address, &entry)| (address, entry))
    }

    /// The physical memory that the tables take.
    pub fn used_range(&self) -> Range<u64> {
        self.used_range.clone()
    }

    /// What S-mode adds to the physical address of code to run it.
    pub fn supervisor_offset(&self) -> u64 {
        self.supervisor_offset
    }

    /// The virtual address of a superpage whose frame is not aligned, so that it must fault.
    pub fn misaligned_superpage(&self) -> u64 {
        self.misaligned_superpage
    }

    pub fn satp(&self, asid: u64) -> u64 {
        let mode_and_asid = match self.xlen {
            Xlen::Rv32 => 1 << 31 | asid << 22,
            Xlen::Rv64 => 8 << 60 | asid << 44,
        };
        mode_and_asid | (self.root / PAGE)
    }

    /// A second virtual address for the shared frame with this index.
    pub fn alias(&self, frame: usize) -> u64 {
        self.window + frame as u64 * PAGE
    }

    pub fn test_page(&self, hart: usize, page: u64) -> u64 {
        self.window + (ALIAS_PAGES + hart as u64 * (TEST_PAGES + 1) + page) * PAGE
    }

    /// The virtual page of `hart` that other harts map to another frame in a TLB shoot-down.
    pub fn shootdown_page(&self, hart: usize) -> u64 {
        self.test_page(hart, TEST_PAGES)
    }

    /// The addresses of the entries for the pages of `hart`.
    pub fn entries_of(&self, hart: usize) -> Range<u64> {
        let last = self.entry_address(self.shootdown_page(hart));
        self.entry_address(self.test_page(hart, 0))..last + self.xlen.bytes() as u64
    }

    pub fn unmapped_page(&self) -> u64 {
        self.window + (ALIAS_PAGES - 1) * PAGE
    }

    /// The physical address of the entry for a page of the test window.
    pub fn entry_address(&self, page: u64) -> u64 {
        self.entry_address_in(self.window_table, page, 0)
    }

    fn top_level(&self) -> usize {
        match self.xlen {
            Xlen::Rv32 => 1,
            Xlen::Rv64 => 2,
        }
    }

    /// The bytes that a leaf at `level` maps.
    fn leaf_bytes(&self, level: usize) -> u64 {
        PAGE * (PAGE / self.xlen.bytes() as u64).pow(level as u32)
    }

    fn entry_address_in(&self, table: u64, address: u64, level: usize) -> u64 {
        table + (address / self.leaf_bytes(level)).wrapping_mul(self.xlen.bytes() as u64) % PAGE
    }

    /// The table at `level` on the way to `address`, made if it is missing.
    fn table_for(&mut self, address: u64, level: usize) -> u64 {
        (level + 1..=self.top_level())
            .rev()
            .fold(self.root, |table, above| {
                let pointer = self
                    .entries
                    .entry(self.entry_address_in(table, address, above))
                    .or_insert_with(|| {
                        self.used_range.end += PAGE;
                        entry(self.used_range.end - PAGE, pte::V)
                    });
                (*pointer >> pte::PPN_SHIFT) * PAGE
            })
    }

    fn map(&mut self, address: u64, frame: u64, level: usize, flags: u64) {
        let table = self.table_for(address, level);
        self.entries.insert(
            self.entry_address_in(table, address, level),
            entry(frame, flags),
        );
    }

    fn map_range(&mut self, frames: Range<u64>, offset: u64, level: usize, flags: u64) {
        let leaf_bytes = self.leaf_bytes(level);
        for frame in
            (frames.start / leaf_bytes * leaf_bytes..frames.end).step_by(leaf_bytes as usize)
        {
            self.map(frame + offset, frame, level, flags);
        }
    }
}
