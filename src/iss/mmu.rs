//! From a virtual address to physical bytes: alignment, paging, PMP and the memory map.

use super::access::{Access, Location, PAGE, PteUpdate};
use super::csr_file::CsrFile;
use super::exception::Exception;
use super::memory::{ClintRegister, Memory};
use super::paging::{self, Walk};
use crate::isa::{self, Class, Extension, Mode, Op, status};
use crate::profile::{Misaligned, Priority};

/// Checks the memory accesses of a hart that runs in `mode`. Each `walk` argument looks up a
/// virtual address in the page tables, so that a caller can put a TLB in between.
#[derive(Clone, Copy)]
pub struct Mmu<'a> {
    pub csrs: &'a CsrFile,
    /// The hart's privilege mode, before `mstatus.MPRV` is applied.
    pub mode: Mode,
}

impl Mmu<'_> {
    /// Checks the access of a load, store or atomic instruction.
    #[inline]
    pub fn locate(
        self,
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
        let is_amo_on_timer = class == Class::Amo
            && self.csrs.profile.choices.clint_atomics
            && address.is_multiple_of(op.size() as u64)
            && matches!(
                memory.clint_register(address),
                Some((ClintRegister::Mtimecmp(_), _))
            );
        let atomic = !op.has_offset() && !is_amo_on_timer;
        // An SC may always fail, and a failed SC need not raise the exceptions of a store.
        let checked = class != Class::Sc || self.csrs.profile.choices.failed_sc_faults;
        // A misaligned Zalasr access need not trap: `choices.misaligned_atomics` does not cover
        // Zalasr, which cores may run as plain accesses.
        let checked = checked
            && (op.extension() != Extension::Zalasr || address.is_multiple_of(op.size() as u64));
        self.locate_bytes(memory, address, op.size(), access, atomic, walk)
            .map_err(|e| e.certain_if(checked))
    }

    /// Checks the fetch of the halfword at `address`.
    #[inline]
    pub fn locate_fetch(
        self,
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

    /// Whether PMP lets these physical bytes be fetched as one access.
    pub fn pmp_allows_fetch(self, address: u64, size: usize) -> bool {
        self.csrs
            .pmp
            .allows(address, size, Access::Fetch, self.mode)
    }

    /// The encoding of the instruction at `pc`, and where it lies.
    #[inline]
    pub fn fetch(self, memory: &Memory, pc: u64) -> Result<(u32, Location), Exception> {
        let walk = &mut |address| paging::walk(self.csrs, memory, address);
        let mut location = self.locate_fetch(memory, pc, walk)?;
        let low = memory.read(location.address, 2) as u32;
        if isa::length(low) == 2 {
            return Ok((low, location));
        }
        let next = pc.wrapping_add(2) & self.csrs.xlen().mask();
        if !pc.is_multiple_of(4)
            && (next.is_multiple_of(PAGE) || !self.pmp_allows_fetch(location.address + 2, 2))
        {
            let rest = self.locate_fetch(memory, next, walk)?;
            location.split = Some((2, rest.address));
            location.updates[1] = rest.updates[0];
        }
        Ok((location.read(memory, 4) as u32, location))
    }

    /// The mode whose translation and protection apply, given `mstatus.MPRV`.
    #[inline]
    pub fn effective_mode(self, access: Access) -> Mode {
        if access != Access::Fetch && self.csrs.status & status::MPRV != 0 {
            return self.csrs.previous_mode(Mode::Machine);
        }
        self.mode
    }

    /// Checks an access of `size` bytes at the virtual `address`, and finds its physical bytes.
    #[inline]
    pub fn locate_bytes(
        self,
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

    /// Performs the checks of a misaligned access, which succeeds or traps as the profile says.
    #[cold]
    fn locate_misaligned(
        self,
        memory: &Memory,
        address: u64,
        size: usize,
        access: Access,
        atomic: bool,
        walk: &mut impl FnMut(u64) -> Walk,
    ) -> Result<Location, Exception> {
        let first = size.min((PAGE - address % PAGE) as usize);
        // No device is known to accept a misaligned access, so each part must lie in RAM.
        let mut part = |address, size| {
            self.locate_in_page(
                memory,
                address & self.csrs.xlen().mask(),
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
        let choices = &self.csrs.profile.choices;
        let choice = if atomic {
            choices.misaligned_atomics
        } else {
            choices.misaligned
        };
        let cause = match choice {
            // A fault here is not predictable: the core may have done part of the access already,
            // and may report the address of any part in `tval`.
            Misaligned::Work => return located.map_err(|fault| fault.certain_if(false)),
            Misaligned::AccessFault => access.access_fault(),
            Misaligned::Trap | Misaligned::Unknown => access.misaligned(),
        };
        let misaligned =
            Exception::at_address(self.csrs, cause, address, self.effective_mode(access));
        // A core that traps on misalignment may check permissions at the given address or at that
        // address rounded down, so try both.
        let aligned = part(address & !(size as u64 - 1), size);
        let exception = match (located, aligned, choices.misaligned_priority) {
            (Ok(location), Ok(_), _) => misaligned.certain_if(location.updates == [None; 2]),
            (_, _, Priority::First) => misaligned,
            (Err(fault), Err(aligned_fault), Priority::Last) => {
                let same_byte_faults = part(address, 1).is_err_and(|byte| byte == fault);
                fault.certain_if(same_byte_faults && aligned_fault.cause == fault.cause)
            }
            _ => misaligned.certain_if(false),
        };
        Err(exception.certain_if(choice != Misaligned::Unknown))
    }

    /// Translates and checks an access within one page. With `ram_only`, I/O addresses fault.
    #[inline]
    fn locate_in_page(
        self,
        memory: &Memory,
        address: u64,
        size: usize,
        access: Access,
        ram_only: bool,
        walk: &mut impl FnMut(u64) -> Walk,
    ) -> Result<(u64, PteUpdate), Exception> {
        let mode = self.effective_mode(access);
        let (physical, update) = match self.csrs.is_translated(mode) {
            true => paging::apply_walk(self.csrs, walk(address), address, access, mode)?,
            false => (address, None),
        };
        let protected = !self.csrs.pmp.allows(physical, size, access, mode);
        if !protected
            && (memory.is_ram(physical, size)
                || !ram_only && self.io_accepts(memory, physical, size, access))
        {
            return Ok((physical, update));
        }
        let fault = Exception::at_address(self.csrs, access.access_fault(), address, mode);
        Err(fault.certain_if(update.is_none() && (protected || self.csrs.is_hole(physical))))
    }

    /// Whether the device or the CLINT is known to accept this access.
    fn io_accepts(self, memory: &Memory, address: u64, size: usize, access: Access) -> bool {
        if memory.device_page == Some(address / PAGE * PAGE) {
            return access != Access::Fetch;
        }
        let choices = &self.csrs.profile.choices;
        let fits = match memory.clint_register(address) {
            Some((ClintRegister::Msip(_), _)) => size <= 4,
            Some(_) => choices.timer && size <= self.csrs.xlen().bytes(),
            None => false,
        };
        fits && access != Access::Fetch && (size >= 4 || choices.clint_subword)
    }
}
