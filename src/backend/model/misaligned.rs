//! A misaligned load or store to shared memory, performed a few bytes at a time and in any order.

use super::event::Bytes;
use super::faults::{Fault, FaultSet};
use super::system::System;
use crate::isa::{Class, Inst};

/// A misaligned access in progress.
pub struct SplitAccess {
    pub inst: Inst,
    /// The instruction's length in bytes.
    pub length: usize,
    address: u64,
    /// What a store writes, or what a load has read so far.
    bytes: [u8; 8],
    /// A bit for each byte that is still to be accessed.
    pending: u8,
    /// For the planted fault [`Fault::MisalignedMerge`]: what the second of the two doublewords
    /// that a store spans held when the store began.
    stale: Option<u64>,
}

impl SplitAccess {
    /// Starts an access at the physical `address`. All its bytes must be contiguous in RAM.
    pub fn new(
        inst: Inst,
        length: usize,
        address: u64,
        data: u64,
        faults: FaultSet,
        system: &System,
    ) -> Self {
        let size = inst.op.size();
        let is_store = inst.op.class() == Class::Store;
        let last = (address + size as u64 - 1) & !7;
        let merges = faults.has(Fault::MisalignedMerge) && is_store && last > address;
        Self {
            inst,
            length,
            address,
            bytes: if is_store { data.to_le_bytes() } else { [0; 8] },
            pending: ((1u16 << size) - 1) as u8,
            stale: merges.then(|| system.memory.read(last, 8)),
        }
    }

    /// Accesses a random subset of the remaining bytes. Once none remain, returns the whole value.
    pub fn perform_part(&mut self, system: &mut System) -> Option<u64> {
        let part = self.pending & system.timing.random_bits() as u8;
        for index in (0..8).filter(|index| part >> index & 1 != 0) {
            let (byte, value) = (
                Bytes::at(self.address + index, 1),
                &mut self.bytes[index as usize],
            );
            match self.inst.op.class() {
                Class::Store => system.write(byte, (*value).into()),
                _ => *value = byte.extract(system.read(byte)) as u8,
            }
        }
        self.pending &= !part;
        if let Some(stale) = self.stale.filter(|_| self.pending == 0) {
            let end = self.address + self.inst.op.size() as u64;
            for address in end..end.next_multiple_of(8) {
                system.write(Bytes::at(address, 1), stale >> (8 * (address % 8)));
            }
        }
        (self.pending == 0).then_some(u64::from_le_bytes(self.bytes))
    }
}
