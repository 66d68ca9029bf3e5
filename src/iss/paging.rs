//! Page-table walks and page permissions for Sv32, Sv39 and Sv48.

use super::access::{Access, PAGE, PAGE_BITS, PteUpdate};
use super::csr_file::CsrFile;
use super::exception::Exception;
use super::memory::Memory;
use crate::isa::{Mode, Xlen, pte::*, status};
use crate::profile::AccessedDirty;

/// The result of a page-table walk. It holds for any kind of access, so a TLB may cache it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Walk {
    /// The walk ends at a leaf entry, whose permissions are not checked yet.
    Leaf {
        /// The leaf page-table entry.
        entry: u64,
        entry_address: u64,
        /// The physical address of the 4 KiB page, also within a superpage.
        page: u64,
    },
    /// The walk ends in a page fault. `certain` is false if a legal core might raise another
    /// exception, or none.
    PageFault { certain: bool },
    /// The walk ends in an access fault. `certain` is false if a legal core might do otherwise.
    AccessFault { certain: bool },
}

/// Walks the page tables that `satp` points to, for the virtual `address`.
#[inline]
pub fn walk(csrs: &CsrFile, memory: &Memory, address: u64) -> Walk {
    walk_with(csrs, memory, address, |_, entry| entry)
}

/// A page-table walk in which the caller can model a cache of entries. For each level, `cached`
/// gets the number of address bits below that level and the entry in memory, and returns the entry
/// to use.
#[inline]
pub fn walk_with(
    csrs: &CsrFile,
    memory: &Memory,
    address: u64,
    mut cached: impl FnMut(u32, u64) -> u64,
) -> Walk {
    let (index_bits, root_bits) = match csrs.xlen() {
        Xlen::Rv32 => (10, 22),
        Xlen::Rv64 => (9, 44),
    };
    let levels = (csrs.virtual_address_bits() - PAGE_BITS) / index_bits;
    let size = csrs.xlen().bytes();
    let mut table = (csrs.satp & ((1 << root_bits) - 1)) << PAGE_BITS;
    for level in (0..levels).rev() {
        let shift = PAGE_BITS + level * index_bits;
        let entry_address = table + (address >> shift & ((1 << index_bits) - 1)) * size as u64;
        if !csrs
            .pmp
            .allows(entry_address, size, Access::Load, Mode::Supervisor)
        {
            return Walk::AccessFault { certain: true };
        }
        if !memory.is_ram(entry_address, size) {
            return Walk::AccessFault {
                certain: csrs.is_hole(entry_address),
            };
        }
        let entry = cached(shift, memory.read(entry_address, size));
        if entry & V == 0 {
            break;
        }
        table = entry >> PPN_SHIFT << PAGE_BITS;
        let pointer = entry & (R | W | X) == 0;
        // Cores differ on a PTE's reserved bits: extensions use some, and older cores ignore all.
        if entry >> 54 != 0 || pointer && entry & (U | A | D) != 0 {
            let certain = entry & RESERVED != 0 && csrs.profile.choices.reserved_pte_bits_fault;
            return Walk::PageFault { certain };
        }
        if table >> csrs.profile.choices.physical_address_bits != 0 {
            return Walk::AccessFault { certain: false };
        }
        if pointer {
            continue;
        }
        let offset_mask = (1 << shift) - 1;
        if entry & (R | W) == W || table & offset_mask != 0 {
            break;
        }
        return Walk::Leaf {
            entry,
            entry_address,
            page: table | address & offset_mask & !(PAGE - 1),
        };
    }
    Walk::PageFault { certain: true }
}

/// Checks an access against a walk's result, and returns its physical address.
#[inline]
pub fn apply_walk(
    csrs: &CsrFile,
    walk: Walk,
    address: u64,
    access: Access,
    mode: Mode,
) -> Result<(u64, PteUpdate), Exception> {
    let fault =
        |cause, certain| Err(Exception::at_address(csrs, cause, address, mode).certain_if(certain));
    let (entry, entry_address, page) = match walk {
        _ if csrs.canonical(address) != address => return fault(access.page_fault(), true),
        Walk::Leaf {
            entry,
            entry_address,
            page,
            ..
        } => (entry, entry_address, page),
        Walk::PageFault { certain } => return fault(access.page_fault(), certain),
        Walk::AccessFault { certain } => return fault(access.access_fault(), certain),
    };
    let (permissions, accessed_dirty_bits) = match access {
        Access::Fetch => (X, A),
        Access::Load if csrs.status & status::MXR != 0 => (R | X, A),
        Access::Load => (R, A),
        Access::Store => (W, A | D),
    };
    let mode_allowed = match mode {
        Mode::User => entry & U != 0,
        _ => entry & U == 0 || access != Access::Fetch && csrs.status & status::SUM != 0,
    };
    if !mode_allowed || entry & permissions == 0 {
        return fault(access.page_fault(), true);
    }
    let physical = page | (address % PAGE);
    if entry & accessed_dirty_bits == accessed_dirty_bits {
        return Ok((physical, None));
    }
    match csrs.profile.choices.accessed_dirty {
        AccessedDirty::Update
            if csrs.pmp.allows(
                entry_address,
                csrs.xlen().bytes(),
                Access::Store,
                Mode::Supervisor,
            ) =>
        {
            Ok((physical, Some((entry_address, accessed_dirty_bits as u8))))
        }
        AccessedDirty::Update => fault(access.access_fault(), true),
        choice => fault(access.page_fault(), choice == AccessedDirty::Fault),
    }
}
