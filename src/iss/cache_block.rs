//! The address checks of the `cbo` instructions.

use super::access::{Access, Location};
use super::exception::Exception;
use super::memory::Memory;
use super::mmu::Mmu;
use super::paging::{self, Walk};
use crate::isa::{Cause, Op, pte};

/// The size in bytes of the smallest PMP region.
const PMP_GRAIN: usize = 4;

/// Checks a `cbo` instruction, and gives the start of its block.
///
/// `cbo.zero` needs the permissions of a store. The others need only those of a load, and leave the
/// D bit alone, but raise the exceptions of a store. The manual does not specify what they do where
/// only a fetch is allowed, nor what any `cbo` does where PMP splits the block.
pub fn locate_block(
    mmu: Mmu,
    memory: &Memory,
    op: Op,
    address: u64,
    walk: &mut impl FnMut(u64) -> Walk,
) -> Result<Location, Exception> {
    let (csrs, mode) = (mmu.csrs, mmu.effective_mode(Access::Store));
    let zeroes = op == Op::CboZero;
    let access = if zeroes { Access::Store } else { Access::Load };
    let (physical, update) = match csrs.is_translated(mode).then(|| walk(address)) {
        None => (address, None),
        Some(walk) => paging::apply_walk(csrs, walk, address, access, mode).map_err(|fault| {
            let is_executable = matches!(walk, Walk::Leaf { entry, .. } if entry & pte::X != 0);
            let cause = match fault.cause == access.page_fault() {
                true => Cause::StorePageFault,
                false => Cause::StoreAccessFault,
            };
            Exception { cause, ..fault }.certain_if(zeroes || !is_executable)
        })?,
    };
    let size = csrs.profile.cache_block_bytes() as usize;
    let start = physical & !(size as u64 - 1);
    if csrs.pmp.allows(start, size, access, mode) && memory.is_ram(start, size) {
        return Ok(Location {
            address: start,
            split: None,
            updates: [update, None],
        });
    }
    let rights = |at: usize| {
        [Access::Load, Access::Store, Access::Fetch]
            .map(|access| csrs.pmp.allows(start + at as u64, PMP_GRAIN, access, mode))
    };
    let [load, store, fetch] = rights(0);
    let is_uniform = (0..size)
        .step_by(PMP_GRAIN)
        .all(|at| rights(at) == [load, store, fetch]);
    let is_protected = if zeroes { !store } else { !load && !fetch };
    let fault = Exception::at_address(csrs, Cause::StoreAccessFault, address, mode);
    Err(fault.certain_if(update.is_none() && is_uniform && (is_protected || csrs.is_hole(start))))
}
