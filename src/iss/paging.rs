//! Sv32 and Sv39.

use super::{Access, Exception, Hart, Memory};
use crate::isa::{Mode, Xlen, pte::*, sign_extend, status};
use crate::profile::AccessedDirty;

pub const PAGE_BITS: u32 = 12;
pub const PAGE: u64 = 1 << PAGE_BITS;

/// What the page tables say of a page, for any kind of access. A TLB may keep it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Walk {
    Leaf {
        entry: u64,
        entry_address: u64,
        page: u64,
        superpage: bool,
    },
    PageFault {
        certain: bool,
    },
    AccessFault {
        certain: bool,
    },
}

/// Bits to set in the page-table entry at an address.
pub(super) type Update = Option<(u64, u8)>;

impl Hart {
    #[inline]
    pub(super) fn is_translated(&self, mode: Mode) -> bool {
        mode != Mode::Machine && self.satp >> (self.xlen().bits() - 1) != 0
    }

    /// The address space that `satp` selects.
    #[inline]
    pub fn asid(&self) -> u64 {
        match self.xlen() {
            Xlen::Rv32 => self.satp >> 22 & 0x1ff,
            Xlen::Rv64 => self.satp >> 44 & 0xffff,
        }
    }

    pub(super) fn canonical(&self, address: u64) -> u64 {
        sign_extend(address, 39) as u64 & self.xlen().mask()
    }

    /// Reads the page tables that `satp` points to.
    #[inline]
    pub fn walk(&self, memory: &Memory, address: u64) -> Walk {
        let (levels, index_bits, root_bits) = match self.xlen() {
            Xlen::Rv32 => (2, 10, 22),
            Xlen::Rv64 => (3, 9, 44),
        };
        let size = self.xlen().bytes();
        let mut table = (self.satp & ((1 << root_bits) - 1)) << PAGE_BITS;
        for level in (0..levels).rev() {
            let shift = PAGE_BITS + level * index_bits;
            let entry_address = table + (address >> shift & ((1 << index_bits) - 1)) * size as u64;
            if !self
                .pmp
                .allows(entry_address, size, Access::Load, Mode::Supervisor)
            {
                return Walk::AccessFault { certain: true };
            }
            if !memory.is_ram(entry_address, size) {
                return Walk::AccessFault {
                    certain: self.is_hole(entry_address),
                };
            }
            let entry = memory.read(entry_address, size);
            if entry & V == 0 {
                break;
            }
            table = entry >> PPN_SHIFT << PAGE_BITS;
            let pointer = entry & (R | W | X) == 0;
            // Extensions give a meaning to these bits, and older cores ignore them.
            if entry >> 54 != 0 || pointer && entry & (U | A | D) != 0 {
                return Walk::PageFault { certain: false };
            }
            if table >> self.profile.choices.physical_address_bits != 0 {
                return Walk::AccessFault { certain: false };
            }
            if pointer {
                continue;
            }
            let inside = (1 << shift) - 1;
            if entry & (R | W) == W || table & inside != 0 {
                break;
            }
            return Walk::Leaf {
                entry,
                entry_address,
                page: table | address & inside & !(PAGE - 1),
                superpage: level > 0,
            };
        }
        Walk::PageFault { certain: true }
    }

    /// The physical address, given what a walk found.
    #[inline]
    pub(super) fn apply_walk(
        &self,
        walk: Walk,
        address: u64,
        access: Access,
        mode: Mode,
    ) -> Result<(u64, Update), Exception> {
        let fault = |cause, certain| {
            Err(self
                .address_exception(cause, address, mode)
                .certain_if(certain))
        };
        let (entry, entry_address, page) = match walk {
            _ if self.canonical(address) != address => return fault(access.page_fault(), true),
            Walk::Leaf {
                entry,
                entry_address,
                page,
                ..
            } => (entry, entry_address, page),
            Walk::PageFault { certain } => return fault(access.page_fault(), certain),
            Walk::AccessFault { certain } => return fault(access.access_fault(), certain),
        };
        let (any_of, marks) = match access {
            Access::Fetch => (X, A),
            Access::Load if self.status & status::MXR != 0 => (R | X, A),
            Access::Load => (R, A),
            Access::Store => (W, A | D),
        };
        let reachable = match mode {
            Mode::User => entry & U != 0,
            _ => entry & U == 0 || access != Access::Fetch && self.status & status::SUM != 0,
        };
        if !reachable || entry & any_of == 0 {
            return fault(access.page_fault(), true);
        }
        let physical = page | (address % PAGE);
        if entry & marks == marks {
            return Ok((physical, None));
        }
        match self.profile.choices.accessed_dirty {
            AccessedDirty::Update
                if self.pmp.allows(
                    entry_address,
                    self.xlen().bytes(),
                    Access::Store,
                    Mode::Supervisor,
                ) =>
            {
                Ok((physical, Some((entry_address, marks as u8))))
            }
            AccessedDirty::Update => fault(access.access_fault(), true),
            choice => fault(access.page_fault(), choice == AccessedDirty::Fault),
        }
    }
}
