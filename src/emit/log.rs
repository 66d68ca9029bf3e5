//! Stores registers to the selected hart's log, which the host reads after the run.

use super::emitter::Emitter;
use crate::{
    isa::{Inst, Op, Reg, RegFile},
    program::{Check, Expectation, Quantity, Slot},
};

/// The largest multiple of 8 that a store's offset can hold.
const MAX_OFFSET: i32 = 2040;

/// Takes the next `size` bytes of the log, and brings them within reach of the log register.
pub fn allocate(e: &mut Emitter, size: usize) -> Slot {
    let (slot, pointer) = (e.hart_mut().log.allocate(size), e.reserved().log);
    if slot.address - e.value(pointer) > MAX_OFFSET as u64 {
        e.emit(Inst::i(Op::Addi, pointer, pointer, MAX_OFFSET));
    }
    slot
}

/// Points the log register at the next free doubleword, and gives the distance that it moved.
/// A loop does so in each iteration, so that the same stores reach new slots.
pub fn advance_pointer(e: &mut Emitter) -> u64 {
    let (pointer, next) = (e.reserved().log, allocate(e, 8).address);
    e.hart_mut().log.continue_at(next);
    let distance = next - e.value(pointer);
    if distance > 0 {
        e.emit(Inst::i(Op::Addi, pointer, pointer, distance as i32));
    }
    distance
}

/// Marks the log as used up to the address in the log register. Call it after a loop, whose later
/// iterations fill slots that were never allocated.
pub fn skip_to_pointer(e: &mut Emitter) {
    let next = e.value(e.reserved().log);
    e.hart_mut().log.continue_at(next);
}

/// Stores `size` bytes of a register at `address`, which is in the slot allocated last.
pub fn store_at(e: &mut Emitter, address: u64, file: RegFile, reg: Reg, size: usize) {
    let op = match (file, size) {
        (RegFile::Int, 1) => Op::Sb,
        (RegFile::Int, 2) => Op::Sh,
        (RegFile::Int, 4) => Op::Sw,
        (RegFile::Int, _) => Op::Sd,
        (RegFile::Float, 4) => Op::Fsw,
        (RegFile::Float, _) => Op::Fsd,
    };
    let pointer = e.reserved().log;
    e.emit(Inst::s(
        op,
        pointer,
        reg,
        (address - e.value(pointer)) as i32,
    ));
}

/// Logs `size` bytes of a register in a new slot.
pub fn store(e: &mut Emitter, file: RegFile, reg: Reg, size: usize) -> Slot {
    let slot = allocate(e, size);
    store_at(e, slot.address, file, reg, size);
    slot
}

/// Logs a whole integer register in a new slot.
pub fn store_register(e: &mut Emitter, reg: Reg) -> Slot {
    store(e, RegFile::Int, reg, e.xlen().bytes())
}

/// Adds a check that `slot` meets `expectation` after the run. A failure blames the instruction at
/// `pc`.
pub fn expect(e: &mut Emitter, slot: Slot, pc: u64, expectation: Expectation) {
    let check = Check {
        section: e.sections().len().saturating_sub(1),
        block: e.blocks().open_index(),
        pc,
        slot,
        expectation,
    };
    e.hart_mut().log.add_check(check);
}

/// Logs `reg`, and has the host compare its bits in `mask` with those of the ISS.
pub fn check(e: &mut Emitter, reg: Reg, of: Quantity, pc: u64, mask: u64) {
    let mask = mask & e.xlen().mask();
    if mask != 0 {
        let value = e.value(reg) & mask;
        let slot = store_register(e, reg);
        e.taint_mut().skip_fold(RegFile::Int, reg);
        expect(e, slot, pc, Expectation::Value { of, value, mask });
    }
}
