//! A TLB and a page-walk cache that keep stale entries for as long as the ISA manual allows.

use crate::isa::pte;
use crate::iss::{Hart, Memory, Walk};

/// The number of entries in the TLB.
const TLB_ENTRIES: usize = 64;
/// The number of entries in the page-walk cache.
const WALK_CACHE_ENTRIES: usize = 16;

/// The virtual addresses and address spaces to which a cached page-table entry applies.
#[derive(Clone, Copy)]
struct EntryTag {
    address: u64,
    /// The entry covers the aligned `2^bits` bytes that contain `address`.
    bits: u32,
    /// `None` for a global mapping.
    asid: Option<u64>,
}

impl EntryTag {
    /// Whether the entry covers the virtual `address`.
    fn has_address(self, address: u64) -> bool {
        (self.address ^ address) >> self.bits == 0
    }

    /// Whether the entry may be used in the address space `asid`.
    fn serves(self, asid: u64) -> bool {
        self.asid.is_none_or(|own| own == asid)
    }

    /// Whether an `sfence.vma` for `asid` covers this entry. One that names an ASID leaves global
    /// mappings alone.
    fn is_fenced_by(self, asid: Option<u64>) -> bool {
        asid.is_none() || asid == self.asid
    }
}

pub struct Tlb {
    /// The cached results of page-table walks, including faults. Each covers one 4 KiB page, even
    /// within a superpage.
    translations: [Option<(EntryTag, Walk)>; TLB_ENTRIES],
    /// The page-walk cache: non-leaf page-table entries.
    pointers: [Option<(EntryTag, u64)>; WALK_CACHE_ENTRIES],
}

impl Tlb {
    pub fn new() -> Tlb {
        Tlb {
            translations: [None; TLB_ENTRIES],
            pointers: [None; WALK_CACHE_ENTRIES],
        }
    }

    /// The cached translation of the virtual `address`. On a miss, walks the page table and caches
    /// it.
    #[inline]
    pub fn walk(&mut self, hart: &Hart, memory: &Memory, address: u64) -> Walk {
        let page = address >> 12;
        let index = (page ^ page >> 9 ^ page >> 18) as usize % TLB_ENTRIES;
        match self.translations[index] {
            Some((scope, walk)) if scope.address >> 12 == page && scope.serves(hart.asid()) => walk,
            _ => {
                let refilled = self.refill(hart, memory, address);
                self.translations[index].insert(refilled).1
            }
        }
    }

    /// Walks the page table after a miss, through the page-walk cache. Returns the entry to cache.
    fn refill(&mut self, hart: &Hart, memory: &Memory, address: u64) -> (EntryTag, Walk) {
        let asid = hart.asid();
        let mut scope = EntryTag {
            address,
            bits: 12,
            asid: Some(asid),
        };
        let walk = hart.walk_with(memory, address, |bits, in_memory| {
            let slot = &mut self.pointers
                [(address >> bits ^ u64::from(bits)) as usize % WALK_CACHE_ENTRIES];
            let is_hit = |(cached, _): &(EntryTag, u64)| {
                cached.bits == bits && cached.has_address(address) && cached.serves(asid)
            };
            let hit = slot.filter(is_hit);
            let entry = hit.map_or(in_memory, |(_, entry)| entry);
            scope.bits = bits;
            scope.asid = scope.asid.filter(|_| entry & pte::G == 0);
            let is_pointer = bits > 12 && entry & (pte::V | pte::R | pte::W | pte::X) == pte::V;
            if hit.is_none() && is_pointer {
                *slot = Some((scope, entry));
            }
            entry
        });
        (scope, walk)
    }

    /// Performs `sfence.vma`. `None` means all addresses, or all address spaces. With an address,
    /// only leaf entries are flushed.
    pub fn flush(&mut self, address: Option<u64>, asid: Option<u64>) {
        for entry in &mut self.translations {
            entry.take_if(|(scope, _)| {
                scope.is_fenced_by(asid) && address.is_none_or(|at| scope.has_address(at))
            });
        }
        for entry in &mut self.pointers {
            entry.take_if(|(scope, _)| scope.is_fenced_by(asid) && address.is_none());
        }
    }

    /// Drops the leaf and non-leaf entries cached for `address`, so that its next walk reads
    /// memory.
    pub fn forget(&mut self, address: u64) {
        self.flush(Some(address), None);
        for entry in &mut self.pointers {
            entry.take_if(|(scope, _)| scope.has_address(address));
        }
    }
}
