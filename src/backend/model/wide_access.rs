//! Accesses that are wider than a register: cache-block operations, and `amocas` on a register
//! pair. Each runs with no other instruction in flight, at a physical address that has passed its
//! permission checks.

use super::event::{Bytes, Event};
use super::faults::{Fault, FaultSet};
use super::store_buffer::StoreBuffer;
use super::system::{System, Written};
use crate::isa::{Inst, Op, Reg};
use crate::iss::Hart;

/// The most store-buffer entries for one `cbo.zero`. A block that would need more is zeroed in
/// memory at once.
const MAX_BUFFERED_PARTS: u64 = 16;

/// The hart and machine state needed to run a cache-block operation, or an `amocas` on a register
/// pair.
pub struct WideAccess<'a, 'm> {
    pub hart: &'a mut Hart,
    pub buffer: &'a mut StoreBuffer,
    pub system: &'a mut System<'m>,
    /// The bugs that are planted in the model.
    pub faults: FaultSet,
    /// The size of the cache block that a `cbo.*` instruction acts on.
    pub block_bytes: u64,
}

impl WideAccess<'_, '_> {
    /// Gives the value for `rd`, or `None` if the access must wait for the store buffer.
    pub fn run(&mut self, inst: Inst, address: u64) -> Option<u64> {
        let block = address..address + self.block_bytes;
        // The model has no data cache, so discarding a dirty line means dropping the block's stores
        // from the store buffer.
        let discards = inst.op == Op::CboInval && !self.hart.invalidation_flushes()
            || inst.op == Op::CboFlush && self.faults.has(Fault::FlushDropsStore);
        match inst.op {
            _ if discards => self.buffer.drop_stores_in(&block),
            Op::CboInval | Op::CboClean | Op::CboFlush if self.buffer.has_stores_in(&block) => {
                return None;
            }
            Op::CboInval | Op::CboClean | Op::CboFlush => {}
            Op::CboZero => self.zero(address)?,
            _ => {
                return self
                    .buffer
                    .is_empty()
                    .then(|| self.compare_and_swap_pair(inst, address));
            }
        }
        Some(0)
    }

    /// Runs `cbo.zero`: puts the block in the store buffer as separate stores, which are then
    /// performed in any order. `None` if it must wait for the buffer.
    fn zero(&mut self, start: u64) -> Option<()> {
        let in_words = self.block_bytes <= 4 * MAX_BUFFERED_PARTS && self.system.timing.one_in(2);
        let size = if in_words { 4 } else { 8 };
        let count = self.block_bytes / size;
        let parts = (0..count).map(|part| Bytes::at(start + part * size, size as usize));
        if count > MAX_BUFFERED_PARTS {
            let is_drained = self.buffer.is_empty();
            return is_drained.then(|| parts.for_each(|bytes| self.system.write(bytes, 0)));
        }
        (count as usize <= self.buffer.room()).then(|| {
            for bytes in parts {
                let mut store = Event::store(bytes, 0);
                store.triggers.zeroes_block = self.system.sharing.is_shared(bytes.doubleword);
                self.buffer.push(store);
            }
        })
    }

    /// Runs an `amocas` on a register pair, and returns the value for `rd`.
    fn compare_and_swap_pair(&mut self, inst: Inst, address: u64) -> u64 {
        let (size, memory) = (self.hart.xlen().bytes(), &mut *self.system.memory);
        let [low, high] = [address, address + size as u64].map(|half| Bytes::at(half, size));
        let old_high = memory.read(high.address(), size);
        if self.faults.has(Fault::CasLowHalf) && inst.rd != Reg::ZERO {
            self.hart.x[inst.rd.index() + 1] = old_high;
        }
        let value = self.hart.compare_and_swap(memory, inst, address);
        let new_high = memory.read(high.address(), size);
        if self.faults.has(Fault::CasTorn) && new_high != old_high {
            memory.write(high.address(), size, old_high);
            self.buffer.push(Event::store(high, new_high));
        }
        // Report a write to the other harts even if the comparison failed, because a failing
        // `amocas` may write the old values back.
        self.system.stores.extend([low, high].map(Written::Bytes));
        value
    }
}
