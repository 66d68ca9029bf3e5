//! Writing to a hart's private log.

use super::Builder;
use crate::{
    isa::{File, Inst, Op, Reg},
    program::{Check, Expectation, Quantity, Slot},
};

/// The store of `size` bytes from a register of `file`.
fn store_op(file: File, size: usize) -> Op {
    match (file, size) {
        (File::Int, 1) => Op::Sb,
        (File::Int, 2) => Op::Sh,
        (File::Int, 4) => Op::Sw,
        (File::Int, _) => Op::Sd,
        (File::Float, 4) => Op::Fsw,
        (File::Float, _) => Op::Fsd,
    }
}

impl Builder<'_> {
    /// The doublewords that are left, beside those that it takes to end the program.
    pub fn free_log_slots(&self) -> usize {
        const SPARE_BYTES: u64 = 1024;
        let free = self.map.logs[self.current].end - self.hart().log_end;
        (free.saturating_sub(SPARE_BYTES) / 8) as usize
    }

    /// Takes the next `size` bytes of the log, and brings them within reach of the log register.
    pub fn log_slot(&mut self, size: usize) -> Slot {
        const REACH: i32 = 2040;
        let address = self.hart().log_end.next_multiple_of(size as u64);
        self.hart_mut().log_end = address + size as u64;
        assert!(
            address < self.map.logs[self.current].end,
            "generation stops while the log has room"
        );
        let log = self.roles.log;
        if address - self.value(log) > REACH as u64 {
            self.emit(Inst::i(Op::Addi, log, log, REACH));
        }
        Slot {
            address,
            size: size as u8,
        }
    }

    /// Points the log register at the next free doubleword, so that a loop's rounds can log alike.
    /// Gives how far it has moved.
    pub fn turn_log(&mut self) -> u64 {
        let (log, next) = (self.roles.log, self.log_slot(8).address);
        self.hart_mut().log_end = next;
        let distance = next - self.value(log);
        if distance > 0 {
            self.emit(Inst::i(Op::Addi, log, log, distance as i32));
        }
        distance
    }

    /// Takes the slots that further rounds of a loop have written.
    pub fn catch_up_with_log(&mut self) {
        self.hart_mut().log_end = self.value(self.roles.log);
    }

    /// Stores `size` bytes of a register at `address`, which is in the latest slot.
    pub fn log_at(&mut self, address: u64, file: File, reg: Reg, size: usize) {
        let offset = (address - self.value(self.roles.log)) as i32;
        self.emit(Inst::s(store_op(file, size), self.roles.log, reg, offset));
    }

    pub fn log(&mut self, file: File, reg: Reg, size: usize) -> Slot {
        let slot = self.log_slot(size);
        self.log_at(slot.address, file, reg, size);
        slot
    }

    /// Logs a whole integer register.
    pub fn log_register(&mut self, reg: Reg) -> Slot {
        self.log(File::Int, reg, self.xlen.bytes())
    }

    /// Has the host judge `slot`, which is about the instruction at `pc`.
    pub fn expect(&mut self, slot: Slot, pc: u64, expectation: Expectation) {
        let (section, block) = (self.section_index(), self.hart().blocks.len() - 1);
        self.hart_mut().checks.push(Check {
            section,
            block,
            pc,
            slot,
            expectation,
        });
    }

    /// Logs `reg`, whose bits in `mask` must be those of the reference simulator.
    pub fn check(&mut self, reg: Reg, of: Quantity, pc: u64, mask: u64) {
        let mask = mask & self.xlen.mask();
        if mask != 0 {
            let value = self.value(reg) & mask;
            let slot = self.log_register(reg);
            self.skip_fold(File::Int, reg);
            self.expect(slot, pc, Expectation::Value { of, value, mask });
        }
    }

    /// Folds every result and logs the signature.
    pub fn check_signature(&mut self) {
        self.fold_all();
        self.check(
            self.roles.signature,
            Quantity::Signature,
            self.here(),
            u64::MAX,
        );
    }
}
