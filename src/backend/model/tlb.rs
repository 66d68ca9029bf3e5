//! A TLB and a page-walk cache that keep stale entries for as long as the manual lets them.

use crate::isa::pte;
use crate::iss::{Hart, Memory, Walk};

const TRANSLATIONS: usize = 64;
const POINTERS: usize = 16;

/// The addresses and the address spaces for which a cached entry was read.
#[derive(Clone, Copy)]
struct Scope {
    address: u64,
    /// The entry stands for the aligned block of this many bits round `address`.
    bits: u32,
    /// `None` for a global mapping.
    asid: Option<u64>,
}

impl Scope {
    fn has_address(self, address: u64) -> bool {
        (self.address ^ address) >> self.bits == 0
    }

    fn serves(self, asid: u64) -> bool {
        self.asid.is_none_or(|own| own == asid)
    }

    /// A fence that names an ASID leaves global mappings alone.
    fn is_fenced_by(self, asid: Option<u64>) -> bool {
        asid.is_none() || asid == self.asid
    }
}

pub struct Tlb {
    /// The results of walks, faults too. Each serves one 4 KiB page, also within a superpage.
    translations: [Option<(Scope, Walk)>; TRANSLATIONS],
    /// Entries that point to further tables.
    pointers: [Option<(Scope, u64)>; POINTERS],
}

impl Tlb {
    pub fn new() -> Tlb {
        Tlb {
            translations: [None; TRANSLATIONS],
            pointers: [None; POINTERS],
        }
    }

    #[inline]
    pub fn walk(&mut self, hart: &Hart, memory: &Memory, address: u64) -> Walk {
        let page = address >> 12;
        let index = (page ^ page >> 9 ^ page >> 18) as usize % TRANSLATIONS;
        match self.translations[index] {
            Some((scope, walk)) if scope.address >> 12 == page && scope.serves(hart.asid()) => walk,
            _ => {
                let refilled = self.refill(hart, memory, address);
                self.translations[index].insert(refilled).1
            }
        }
    }

    fn refill(&mut self, hart: &Hart, memory: &Memory, address: u64) -> (Scope, Walk) {
        let asid = hart.asid();
        let mut scope = Scope {
            address,
            bits: 12,
            asid: Some(asid),
        };
        let walk = hart.walk_with(memory, address, |bits, in_memory| {
            let slot = &mut self.pointers[(address >> bits ^ u64::from(bits)) as usize % POINTERS];
            let is_hit = |(cached, _): &(Scope, u64)| {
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

    /// `sfence.vma`, for one address or all, and for one address space or all. With an address it
    /// reaches only leaves.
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

    /// Drops all that is cached on the way to `address`, so that the next walk reads memory.
    pub fn forget(&mut self, address: u64) {
        self.flush(Some(address), None);
        for entry in &mut self.pointers {
            entry.take_if(|(scope, _)| scope.has_address(address));
        }
    }
}
