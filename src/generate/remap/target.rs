//! The virtual pages whose mappings a hart changes.

use crate::{
    emit::{
        Emitter,
        paging_scheme::Scheme,
        remap_frames::RemapFrames,
        remap_tables::{OwnedIndices, RemapTables},
    },
    generate::kinds::privilege,
};

/// The panic message for a program that changes mappings but has no tables or frames set aside for
/// that.
const ONLY_WITH_ROOM: &str = "entries change only in programs that have the room for it";

/// The page tables whose entries change while the program runs.
pub fn tables<'e>(e: &'e Emitter) -> &'e RemapTables {
    privilege::page_tables(e).remap().expect(ONLY_WITH_ROOM)
}

/// The two physical frames that the changing entries map.
pub fn frames(e: &Emitter) -> RemapFrames {
    e.map().remap_frames.expect(ONLY_WITH_ROOM)
}

/// A virtual 4 KiB page whose mapping a hart changes.
#[derive(Clone, Copy)]
pub struct Target {
    /// The page's virtual address.
    pub page: u64,
    /// The level of the leaf entry that is meant to map the page. Within a superpage, the page has
    /// the offset of one of the two test frames.
    pub level: usize,
}

impl Target {
    /// Draws two pages whose leaf entries are at the same level. They may be the same page,
    /// neighbours, far apart, or in one superpage.
    pub fn draw_pair(e: &mut Emitter, owned: &OwnedIndices) -> [Self; 2] {
        let scheme = Scheme::of(e.profile());
        let superpage_level = 1 + e.rng().below(scheme.top_level());
        let level = e.rng().pick(&[0, superpage_level]);
        let pages = owned.pages(scheme, level);
        let first = e.rng().pick(&pages);
        let other = e.rng().pick(&pages);
        let second = match level {
            0 => other,
            _ => e.rng().pick(&[first, first, other]),
        };
        let mut both = frames(e).both();
        e.rng().shuffle(&mut both);
        [(first, both[0]), (second, both[1])].map(|(start, frame)| Self {
            page: start + frame % scheme.leaf_bytes(level),
            level,
        })
    }

    /// Two adjacent 4 KiB pages, if the hart owns such a pair.
    pub fn draw_neighbours(e: &mut Emitter, owned: &OwnedIndices) -> Option<[Self; 2]> {
        let scheme = Scheme::of(e.profile());
        let (pages, bytes) = (owned.pages(scheme, 0), scheme.leaf_bytes(0));
        let has_next = |page: &&u64| pages.contains(&page.wrapping_add(bytes));
        let firsts: Vec<_> = pages.iter().filter(has_next).copied().collect();
        let first = *firsts.get(e.rng().below(firsts.len().max(1)))?;
        Some([first, first + bytes].map(|page| Self { page, level: 0 }))
    }
}
