//! Which page-table entries change while a program runs.
//!
//! A table for each hart and level would not fit a small RAM. So there are two root tables, and
//! their free entries also serve as the tables of every lower level. Each such index belongs to one
//! hart and one level. A hart's virtual addresses are made of its own indices, so its walks read no
//! entry that changes for another hart.

use std::{collections::BTreeSet, ops::Range};

use super::paging_scheme::Scheme;
use crate::random::Rng;

/// The page-table indices that one hart owns at each level. Each names an entry in both root
/// tables.
#[derive(Clone)]
pub struct OwnedIndices {
    /// The owned indices for each level of the tables, from level 0 up.
    by_level: Vec<Vec<u64>>,
    /// Whether these entries may have the G (global) bit set.
    is_global: bool,
}

impl OwnedIndices {
    /// Removes from `free` random indices for one hart. Where possible, the indices of one level
    /// differ in a single bit, so that a TLB that compares too few bits confuses them.
    fn draw(scheme: Scheme, free: &mut BTreeSet<u64>, is_global: bool, rng: &mut Rng) -> Self {
        let forked_level = 1 + rng.below(scheme.top_level());
        let index_bits = scheme.entries_per_table().ilog2() as usize;
        let mut take = |wanted: Option<u64>, rng: &mut Rng| {
            let from = wanted.unwrap_or_else(|| rng.multiple_below(2, scheme.entries_per_table()));
            let index = free.range(from..).chain(&*free).next().copied();
            let index = index.expect("a table has an index for every hart and level");
            free.remove(&index);
            index
        };
        let indices_at = |level| {
            let first = take(None, rng);
            let mut indices = vec![first];
            if level == 0 {
                indices.push(take(Some(first + 1), rng));
            }
            if !is_global && (level == 0 || level == forked_level) {
                let bit = 1 << rng.below(index_bits);
                indices.push(take(Some(first ^ bit), rng));
            }
            indices
        };
        Self {
            by_level: (0..=scheme.top_level()).map(indices_at).collect(),
            is_global,
        }
    }

    /// The page-table indices that the hart owns at `level`.
    pub fn at(&self, level: usize) -> &[u64] {
        &self.by_level[level]
    }

    /// Whether these entries may have the G (global) bit set. Such entries must give the same
    /// mappings under both root tables.
    pub fn is_global(&self) -> bool {
        self.is_global
    }

    /// The virtual start address of each page or superpage at `level` whose walk uses only these
    /// indices.
    pub fn pages(&self, scheme: Scheme, level: usize) -> Vec<u64> {
        let add_level = |pages: Vec<u64>, level| {
            let with = |index| {
                pages
                    .iter()
                    .map(move |p| p + index * scheme.leaf_bytes(level))
            };
            self.at(level).iter().copied().flat_map(with).collect()
        };
        let pages = (level..=scheme.top_level()).fold(vec![0], add_level);
        pages.into_iter().map(|p| scheme.canonical(p)).collect()
    }
}

/// The page tables whose entries change at run time, and which hart owns which entry.
pub struct RemapTables {
    /// The geometry of the tables: Sv32, Sv39 or Sv48.
    scheme: Scheme,
    /// The physical addresses of the two root tables.
    roots: [u64; 2],
    /// The address of a constant table that can replace a superpage, and maps each of its two test
    /// frames to the other. `None` if there was no room for it.
    swapping_table: Option<u64>,
    /// For each hart, the indices of its non-global entries and of its global ones.
    owned: Vec<[OwnedIndices; 2]>,
}

impl RemapTables {
    /// Gives each hart random indices from `free`, which has those that are unused in both roots.
    pub(super) fn draw(
        scheme: Scheme,
        roots: [u64; 2],
        swapping_table: Option<u64>,
        mut free: BTreeSet<u64>,
        harts: usize,
        rng: &mut Rng,
    ) -> Self {
        let mut draw = |is_global| OwnedIndices::draw(scheme, &mut free, is_global, rng);
        Self {
            scheme,
            roots,
            swapping_table,
            owned: (0..harts).map(|_| [false, true].map(&mut draw)).collect(),
        }
    }

    /// The physical addresses of the two root tables. Code that does not remap runs under the
    /// first.
    pub fn roots(&self) -> [u64; 2] {
        self.roots
    }

    /// The address of a fixed page table that swaps the two test frames. When a superpage's entry
    /// is replaced by a pointer to this table, an address that mapped to one frame maps to the
    /// other.
    pub fn swapping_table(&self) -> Option<u64> {
        self.swapping_table
    }

    /// The indices of the non-global entries of `hart`, and those of its global ones.
    pub fn owned_by(&self, hart: usize) -> &[OwnedIndices; 2] {
        &self.owned[hart]
    }

    /// The physical address ranges of the page-table entries that `hart` owns.
    pub(super) fn entries_of(&self, hart: usize) -> impl Iterator<Item = Range<u64>> {
        let size = self.scheme.entry_bytes();
        let indices = self.owned[hart].iter().flat_map(|owned| &owned.by_level);
        indices.flatten().flat_map(move |index| {
            self.roots
                .map(|root| root + index * size..root + (index + 1) * size)
        })
    }
}
