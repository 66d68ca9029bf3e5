//! One address space for all harts, in Sv32, Sv39 or Sv48.
//!
//! RAM and the CLINT are mapped to themselves as user pages, and `mstatus.SUM` stays set. So data
//! has the same address in every mode, and U-mode runs code at its physical address. S-mode may not
//! run user pages, so it runs the same code through a second mapping. The test window is a virtual
//! range of 4 KiB pages: aliases of the shared frames, and pages that are private to each hart.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use super::{
    paging_scheme::{ALL_ACCESS, Scheme, entry},
    ram_map::{PAGE, RamMap},
    remap_frames::RemapFrames,
    remap_tables::RemapTables,
};
use crate::random::Rng;
use crate::{isa::pte, profile::Profile};

/// How many virtual pages of each hart map, with random permissions, to the fault page: the frame
/// at which accesses that may fault are aimed.
pub const TEST_PAGES: u64 = 7;
/// How many pages at the start of the test window are common to all harts.
const ALIAS_PAGES: u64 = 16;
/// How many extra superpages are mapped onto the memory that holds the fault page.
const ALIAS_SUPERPAGES: usize = 6;
/// The highest level at which leaves are used: that of Sv39's gigapages. Larger leaves would put
/// S-mode's code out of an `auipc`'s reach of the data.
const HIGHEST_LEAF_LEVEL: usize = 2;

/// The page tables of the one address space that all harts share.
pub struct PageTables {
    /// The geometry of the tables: Sv32, Sv39 or Sv48.
    scheme: Scheme,
    /// The physical address of the root table.
    root: u64,
    /// The physical memory that the tables take so far.
    used_range: Range<u64>,
    /// Each non-zero entry, by its physical address.
    entries: BTreeMap<u64, u64>,
    /// What S-mode adds to the physical address of code to run it.
    supervisor_offset: u64,
    /// The virtual address of a superpage whose frame is not aligned, so that it must fault.
    misaligned_superpage: u64,
    /// Virtual addresses of the fault page (the target of accesses that may fault), each in a
    /// superpage of its own.
    fault_page_aliases: Vec<u64>,
    /// The virtual address of the test window, a range that is mapped page by page.
    window: u64,
    /// The physical address of the leaf table that maps the test window.
    window_table: u64,
    /// The entries that change while the program runs. `None` if none does.
    remap: Option<RemapTables>,
}

impl PageTables {
    /// Whether the profile's addresses can be mapped to themselves.
    pub fn can_map(profile: &Profile) -> bool {
        let last_clint = profile.memory.clint(profile.harts - 1);
        profile.memory.ram().end.max(last_clint.end) <= 1 << 37
    }

    /// Builds the tables in `map.page_tables`, with random choices such as the size of RAM's pages.
    pub fn new(profile: &Profile, map: &RamMap, rng: &mut Rng) -> Self {
        let (root, scheme) = (map.page_tables.start, Scheme::of(profile));
        let mut tables = Self {
            scheme,
            root,
            used_range: root..root + PAGE,
            entries: BTreeMap::new(),
            supervisor_offset: 0,
            misaligned_superpage: 0,
            fault_page_aliases: Vec::new(),
            window: 0,
            window_table: 0,
            remap: None,
        };
        let top = scheme.top_level().min(HIGHEST_LEAF_LEVEL);
        let leaf_bytes = scheme.leaf_bytes(top);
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
        let in_one_table = ram.start / scheme.leaf_bytes(1) == (ram.end - 1) / scheme.leaf_bytes(1);
        let level = if apart && in_one_table {
            rng.below(top + 1)
        } else {
            top
        };
        tables.map_range(ram.clone(), 0, level, ALL_ACCESS | pte::U);

        // Accesses to the profile's `memory.hole` must keep faulting, so no mapping may cover it.
        let hole = profile.memory.hole.map(|hole| hole / leaf_bytes);
        let is_free = |tables: &Self, index: u64| {
            Some(index) != hole && !tables.has_entry(index * leaf_bytes, top)
        };
        let steps = (1..)
            .find(|steps| root_indices(ram.clone()).all(|index| is_free(&tables, index + steps)));
        tables.supervisor_offset = steps.unwrap_or_default() * leaf_bytes;
        tables.map_range(ram, tables.supervisor_offset, top, ALL_ACCESS);

        let highest = profile.xlen().mask() / leaf_bytes;
        let mut free = (0..=highest)
            .rev()
            .filter(|&index| is_free(&tables, index))
            .map(|index| index * leaf_bytes);
        let [window, spare] = [free.next(), free.next()].map(Option::unwrap_or_default);
        let alias_count = if profile.generator > 1 {
            ALIAS_SUPERPAGES
        } else {
            0
        };
        let aliases: Vec<_> = free.take(alias_count).collect();
        tables.window = window;
        tables.window_table = tables.table_for(window, 0);
        tables.misaligned_superpage = spare;
        tables.map(spare, map.fault_page.start, top, ALL_ACCESS | pte::U);
        for (index, &frame) in map.shared_frames.iter().enumerate() {
            tables.map(tables.alias(index), frame, 0, ALL_ACCESS | pte::U);
        }
        // Some aliases are read-only, so that a TLB that mixes up their entries gives a wrong
        // outcome.
        let offset = map.fault_page.start % leaf_bytes;
        for start in aliases {
            let flags = (ALL_ACCESS | pte::U) & !rng.pick(&[0, 0, 0, pte::W]);
            tables.map(start, map.fault_page.start - offset, top, flags);
            tables.fault_page_aliases.push(start + offset);
        }
        if let Some(frames) = map.remap_frames {
            tables.remap = Some(tables.add_remap_tables(profile, map, frames, rng));
        }
        tables
    }

    /// Builds the tables whose entries change at run time: a second root that copies the first and,
    /// if a page is left, the table of `RemapTables::swapping_table`.
    fn add_remap_tables(
        &mut self,
        profile: &Profile,
        map: &RamMap,
        frames: RemapFrames,
        rng: &mut Rng,
    ) -> RemapTables {
        let (scheme, root, second_root) = (self.scheme, self.root, self.new_table());
        let mut free: BTreeSet<_> = (1..scheme.entries_per_table()).collect();
        let in_root = self.entries.range(root..root + PAGE);
        for (offset, value) in Vec::from_iter(in_root.map(|(at, &value)| (at - root, value))) {
            self.entries.insert(second_root + offset, value);
            free.remove(&(offset / scheme.entry_bytes()));
        }
        if let Some(hole) = profile.memory.hole {
            free.remove(&scheme.index(hole, scheme.top_level()));
        }

        let swapping = (self.used_range.end < map.page_tables.end).then(|| self.new_table());
        let user = rng.pick(&[0, 0, 0, pte::U]);
        for level in 0..scheme.top_level() {
            for frame in frames.both() {
                // Let no hart own this index, because the walk to `frame` uses it once a
                // superpage's entry has been replaced by a pointer to a table.
                free.remove(&scheme.index(frame, level));
                let Some(table) = swapping else { continue };
                let value = match level {
                    0 => entry(frames.other_than(frame), ALL_ACCESS | user),
                    _ => entry(table, pte::V),
                };
                let address = scheme.entry_address(table, frame, level);
                self.entries.entry(address).or_insert(value);
            }
        }
        RemapTables::draw(
            scheme,
            [root, second_root],
            swapping,
            free,
            profile.harts,
            rng,
        )
    }

    /// The page-table entries that change while the program runs, if there are any.
    pub fn remap(&self) -> Option<&RemapTables> {
        self.remap.as_ref()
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

    /// Virtual addresses of the fault page, each in a superpage of its own.
    pub fn fault_page_aliases(&self) -> &[u64] {
        &self.fault_page_aliases
    }

    /// The value of `satp` that selects these tables, with this ASID.
    pub fn satp(&self, asid: u64) -> u64 {
        self.scheme.satp(self.root, asid)
    }

    /// A second virtual address for the shared frame with this index.
    pub fn alias(&self, frame: usize) -> u64 {
        self.window + frame as u64 * PAGE
    }

    /// The virtual address of page number `page` among those that only `hart` uses.
    pub fn test_page(&self, hart: usize, page: u64) -> u64 {
        self.window + (ALIAS_PAGES + hart as u64 * (TEST_PAGES + 1) + page) * PAGE
    }

    /// The virtual page that `hart` accesses in a TLB shoot-down test, and that another hart remaps
    /// to a different frame.
    pub fn shootdown_page(&self, hart: usize) -> u64 {
        self.test_page(hart, TEST_PAGES)
    }

    /// The addresses of the entries for the pages of `hart`.
    pub fn entries_of(&self, hart: usize) -> Range<u64> {
        let last = self.entry_address(self.shootdown_page(hart));
        self.entry_address(self.test_page(hart, 0))..last + self.scheme.entry_bytes()
    }

    /// The virtual page at which a hart maps the gateware's test device before accessing it.
    pub fn device_page(&self) -> u64 {
        self.window + (ALIAS_PAGES - 2) * PAGE
    }

    /// The virtual address of a page that has no valid entry, so that every access to it faults.
    pub fn unmapped_page(&self) -> u64 {
        self.window + (ALIAS_PAGES - 1) * PAGE
    }

    /// The physical address of the entry for a page of the test window.
    pub fn entry_address(&self, page: u64) -> u64 {
        self.scheme.entry_address(self.window_table, page, 0)
    }

    /// Takes the next free page for a table, and returns its physical address.
    fn new_table(&mut self) -> u64 {
        self.used_range.end += PAGE;
        self.used_range.end - PAGE
    }

    /// Whether the tables already have an entry at `level` for the virtual `address`.
    fn has_entry(&self, address: u64, level: usize) -> bool {
        let descend = |table, level| {
            let entry = self
                .entries
                .get(&self.scheme.entry_address(table, address, level))?;
            Some((entry >> pte::PPN_SHIFT) * PAGE)
        };
        let mut levels = (level..=self.scheme.top_level()).rev();
        levels.try_fold(self.root, descend).is_some()
    }

    /// The table at `level` on the way to `address`, made if it is missing.
    fn table_for(&mut self, address: u64, level: usize) -> u64 {
        (level + 1..=self.scheme.top_level())
            .rev()
            .fold(self.root, |table, above| {
                let pointer = self
                    .entries
                    .entry(self.scheme.entry_address(table, address, above))
                    .or_insert_with(|| {
                        self.used_range.end += PAGE;
                        entry(self.used_range.end - PAGE, pte::V)
                    });
                (*pointer >> pte::PPN_SHIFT) * PAGE
            })
    }

    /// Maps the virtual `address` to the physical `frame`, with a leaf at `level`.
    fn map(&mut self, address: u64, frame: u64, level: usize, flags: u64) {
        let table = self.table_for(address, level);
        self.entries.insert(
            self.scheme.entry_address(table, address, level),
            entry(frame, flags),
        );
    }

    /// Maps each physical address in `frames` at that address plus `offset`, with leaves at
    /// `level`.
    fn map_range(&mut self, frames: Range<u64>, offset: u64, level: usize, flags: u64) {
        let leaf_bytes = self.scheme.leaf_bytes(level);
        for frame in
            (frames.start / leaf_bytes * leaf_bytes..frames.end).step_by(leaf_bytes as usize)
        {
            self.map(frame + offset, frame, level, flags);
        }
    }
}
