//! From a virtual address to physical bytes: alignment, paging, PMP and the memory map.

use super::memory::ClintRegister;
use super::paging::{PAGE, Update};
use super::{Exception, Hart, Memory, Walk};
use crate::isa::{self, Cause, Class, Mode, Op, status};
use crate::profile::{Misaligned, Priority};

/// The permission that an access needs. An AMO or SC is a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Fetch,
    Load,
    Store,
}

impl Access {
    pub(super) fn misaligned(self) -> Cause {
        [
            Cause::FetchMisaligned,
            Cause::LoadMisaligned,
            Cause::StoreMisaligned,
        ][self as usize]
    }

    pub(super) fn access_fault(self) -> Cause {
        [
            Cause::FetchAccessFault,
            Cause::LoadAccessFault,
            Cause::StoreAccessFault,
        ][self as usize]
    }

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
    pub address: u64,
    /// For an access that crosses into another page: the bytes before it, and where the rest lie.
    split: Option<(u8, u64)>,
    updates: [Update; 2],
}

impl Location {
    /// Whether the access is in one piece and changes no page-table entry.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.split.is_none() && self.updates == [None; 2]
    }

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

    /// Sets the A and D bits, on a core that does so itself.
    #[inline]
    pub fn mark_pages(&self, memory: &mut Memory) {
        for &(address, bits) in self.updates.iter().flatten() {
            memory.write(address, 1, memory.read(address, 1) | u64::from(bits));
        }
    }
}

impl Hart {
    /// The physical address of a fetch, load or store now. It changes nothing.
    pub fn translate(
        &self,
        memory: &Memory,
        address: u64,
        size: usize,
        access: Access,
    ) -> Result<u64, Exception> {
        let walk = &mut |address| self.walk(memory, address);
        Ok(self
            .locate_bytes(memory, address, size, access, false, walk)?
            .address)
    }

    /// Checks the access of a memory instruction, with `walk` for the page tables.
    #[inline]
    pub fn locate(
        &self,
        memory: &Memory,
        op: Op,
        address: u64,
        walk: &mut impl FnMut(u64) -> Walk,
    ) -> Result<Location, Exception> {
        let class = op.class();
        let access = if matches!(class, Class::Load | Class::Lr) {
            Access::Load
        } else {
            Access::Store
        };
        let atomic = !matches!(class, Class::Load | Class::Store);
        // An SC may always fail, and then need not get as far as the checks.
        let checked = class != Class::Sc || self.profile.choices.failed_sc_faults;
        self.locate_bytes(memory, address, op.size(), access, atomic, walk)
            .map_err(|e| e.certain_if(checked))
    }

    /// Checks the fetch of the halfword at `address`, with `walk` for the page tables.
    #[inline]
    pub fn locate_fetch(
        &self,
        memory: &Memory,
        address: u64,
        walk: &mut impl FnMut(u64) -> Walk,
    ) -> Result<Location, Exception> {
        let (address, update) =
            self.locate_in_page(memory, address, 2, Access::Fetch, false, walk)?;
        Ok(Location {
            address,
            split: None,
            updates: [update, None],
        })
    }

    /// Whether one PMP decision lets these physical bytes be fetched.
    pub fn pmp_allows_fetch(&self, address: u64, size: usize) -> bool {
        self.pmp.allows(address, size, Access::Fetch, self.mode)
    }

    /// The bits of the instruction at `pc`, and where they lie. It changes nothing.
    #[inline]
    pub fn fetch(&self, memory: &Memory) -> Result<(u32, Location), Exception> {
        let walk = &mut |address| self.walk(memory, address);
        let mut location = self.locate_fetch(memory, self.pc, walk)?;
        let low = memory.read(location.address, 2) as u32;
        if isa::length(low) == 2 {
            return Ok((low, location));
        }
        let next = self.pc.wrapping_add(2) & self.xlen().mask();
        if !self.pc.is_multiple_of(4)
            && (next.is_multiple_of(PAGE) || !self.pmp_allows_fetch(location.address + 2, 2))
        {
            let rest = self.locate_fetch(memory, next, walk)?;
            location.split = Some((2, rest.address));
            location.updates[1] = rest.updates[0];
        }
        Ok((location.read(memory, 4) as u32, location))
    }

    #[inline]
    fn effective_mode(&self, access: Access) -> Mode {
        if access != Access::Fetch && self.status & status::MPRV != 0 {
            return self.previous_mode(Mode::Machine);
        }
        self.mode
    }

    #[inline]
    fn locate_bytes(
        &self,
        memory: &Memory,
        address: u64,
        size: usize,
        access: Access,
        atomic: bool,
        walk: &mut impl FnMut(u64) -> Walk,
    ) -> Result<Location, Exception> {
        if address & (size as u64 - 1) != 0 && access != Access::Fetch {
            return self.locate_misaligned(memory, address, size, access, atomic, walk);
        }
        let (address, update) = self.locate_in_page(memory, address, size, access, atomic, walk)?;
        Ok(Location {
            address,
            split: None,
            updates: [update, None],
        })
    }

    #[cold]
    fn locate_misaligned(
        &self,
        memory: &Memory,
        address: u64,
        size: usize,
        access: Access,
        atomic: bool,
        walk: &mut impl FnMut(u64) -> Walk,
    ) -> Result<Location, Exception> {
        let first = size.min((PAGE - address % PAGE) as usize);
        // No device is known to take a misaligned access, just as none takes an atomic one.
        let mut part = |address, size| {
            self.locate_in_page(
                memory,
                address & self.xlen().mask(),
                size,
                access,
                true,
                walk,
            )
        };
        let located = part(address, first).and_then(|(start, update)| {
            let rest = (first < size)
                .then(|| part(address.wrapping_add(first as u64), size - first))
                .transpose()?;
            let split = rest.map(|(rest, _)| (first as u8, rest));
            Ok(Location {
                address: start,
                split,
                updates: [update, rest.and_then(|rest| rest.1)],
            })
        });
        let choices = &self.profile.choices;
        let choice = if atomic {
            choices.misaligned_atomics
        } else {
            choices.misaligned
        };
        let cause = match choice {
            // The core may have done a part of the access, and may name any part in `tval`.
            Misaligned::Work => return located.map_err(|fault| fault.certain_if(false)),
            Misaligned::AccessFault => access.access_fault(),
            Misaligned::Trap | Misaligned::Unknown => access.misaligned(),
        };
        let misaligned = self.address_exception(cause, address, self.effective_mode(access));
        // A core that traps checks some bytes at or round the address, but not always these.
        let aligned = part(address & !(size as u64 - 1), size);
        let exception = match (located, aligned, choices.misaligned_priority) {
            (Ok(location), Ok(_), _) => misaligned.certain_if(location.updates == [None; 2]),
            (_, _, Priority::First) => misaligned,
            (Err(fault), Err(again), Priority::Last) => {
                let same_byte_faults = part(address, 1).is_err_and(|byte| byte == fault);
                fault.certain_if(same_byte_faults && again.cause == fault.cause)
            }
            _ => misaligned.certain_if(false),
        };
        Err(exception.certain_if(choice != Misaligned::Unknown))
    }

    #[inline]
    fn locate_in_page(
        &self,
        memory: &Memory,
        address: u64,
        size: usize,
        access: Access,
        ram_only: bool,
        walk: &mut impl FnMut(u64) -> Walk,
    ) -> Result<(u64, Update), Exception> {
        let mode = self.effective_mode(access);
        let (physical, update) = match self.is_translated(mode) {
            true => self.apply_walk(walk(address), address, access, mode)?,
            false => (address, None),
        };
        let protected = !self.pmp.allows(physical, size, access, mode);
        if !protected
            && (memory.is_ram(physical, size)
                || !ram_only && self.clint_takes(memory, physical, size, access))
        {
            return Ok((physical, update));
        }
        let fault = self.address_exception(access.access_fault(), address, mode);
        Err(fault.certain_if(update.is_none() && (protected || self.is_hole(physical))))
    }

    fn clint_takes(&self, memory: &Memory, address: u64, size: usize, access: Access) -> bool {
        let choices = &self.profile.choices;
        let fits = match memory.clint_register(address) {
            Some((ClintRegister::Msip(_), _)) => size <= 4,
            Some(_) => choices.timer && size <= self.xlen().bytes(),
            None => false,
        };
        fits && access != Access::Fetch && (size >= 4 || choices.clint_subword)
    }

    pub(super) fn is_hole(&self, address: u64) -> bool {
        self.profile.memory.hole == Some(address & !(PAGE - 1))
    }

    /// `tval` and `epc` need not hold an address that is invalid in the current mode.
    #[cold]
    pub(super) fn address_exception(&self, cause: Cause, address: u64, mode: Mode) -> Exception {
        let valid = match self.is_translated(mode) {
            true => self.canonical(address) == address,
            false => address >> self.profile.choices.physical_address_bits == 0,
        };
        let sets_epc = matches!(cause, Cause::FetchAccessFault | Cause::FetchPageFault);
        self.exception(cause, address, valid)
            .certain_if(valid || !sets_epc)
    }
}
