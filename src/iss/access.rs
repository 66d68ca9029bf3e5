//! The kinds of memory access, and where an allowed access lies in physical memory.

use super::memory::Memory;
use crate::isa::Cause;

/// The width of the offset within a 4 KiB page.
pub const PAGE_BITS: u32 = 12;

/// The size of a page in bytes.
pub const PAGE: u64 = 1 << PAGE_BITS;

/// The address of a page-table entry and the A and D bits to set in it, if any.
pub(super) type PteUpdate = Option<(u64, u8)>;

/// The permission that an access needs. An AMO or SC is a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Fetch,
    Load,
    Store,
}

impl Access {
    /// The address-misaligned exception of this kind of access.
    pub(super) fn misaligned(self) -> Cause {
        [
            Cause::FetchMisaligned,
            Cause::LoadMisaligned,
            Cause::StoreMisaligned,
        ][self as usize]
    }

    /// The access-fault exception of this kind of access.
    pub(super) fn access_fault(self) -> Cause {
        [
            Cause::FetchAccessFault,
            Cause::LoadAccessFault,
            Cause::StoreAccessFault,
        ][self as usize]
    }

    /// The page-fault exception of this kind of access.
    pub(super) fn page_fault(self) -> Cause {
        [
            Cause::FetchPageFault,
            Cause::LoadPageFault,
            Cause::StorePageFault,
        ][self as usize]
    }
}

/// Where the bytes of an allowed access lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// The physical address of the first byte.
    pub address: u64,
    /// For an access that crosses a page boundary: the count of bytes before the boundary, and the
    /// physical address of the rest.
    pub(super) split: Option<(u8, u64)>,
    /// The A and D bits to set for the first page and, if the access is split, for the second.
    pub(super) updates: [PteUpdate; 2],
}

impl Location {
    /// Whether the access is not split in two and updates no page-table entry.
    #[inline]
    pub fn is_single_access(&self) -> bool {
        self.split.is_none() && self.updates == [None; 2]
    }

    /// Reads the access's `size` bytes, from both pages if it is split.
    #[inline]
    pub fn read(&self, memory: &Memory, size: usize) -> u64 {
        match self.split {
            None => memory.read(self.address, size),
            Some((first, rest)) => {
                memory.read(self.address, first.into())
                    | memory.read(rest, size - usize::from(first)) << (8 * first)
            }
        }
    }

    /// Writes the low `size` bytes of `value`, to both pages if the access is split.
    #[inline]
    pub fn write(&self, memory: &mut Memory, size: usize, value: u64) {
        match self.split {
            None => memory.write(self.address, size, value),
            Some((first, rest)) => {
                memory.write(self.address, first.into(), value);
                memory.write(rest, size - usize::from(first), value >> (8 * first));
            }
        }
    }

    /// Sets the A and D bits of the accessed pages, on a core that does so in hardware.
    #[inline]
    pub fn set_accessed_dirty(&self, memory: &mut Memory) {
        for &(address, bits) in self.updates.iter().flatten() {
            memory.write(address, 1, memory.read(address, 1) | u64::from(bits));
        }
    }
}
