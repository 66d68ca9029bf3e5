//! Puts a chosen value into a register.
//!
//! The set-up code loads every register from a table in memory. In a reduced program, a register
//! that nothing has used yet gets its value through that table, which costs no instruction.

use super::emitter::Emitter;
use crate::{
    isa::{self, Inst, Op, Reg, RegFile},
    program::Register,
    recording::InitialRegister,
};

/// Puts `value` into `rd` with up to eight instructions. In a reduced program, a register that
/// nothing has used yet gets `value` from the set-up code instead.
pub fn load_immediate(e: &mut Emitter, rd: Reg, value: u64) {
    if preload(e, RegFile::Int, rd, value & e.xlen().mask()) {
        return;
    }
    for inst in isa::load_immediate(rd, value, e.xlen()) {
        e.emit(inst);
    }
}

/// Puts `address` into `rd`. Any address that tests use takes two instructions at most.
pub fn load_address(e: &mut Emitter, rd: Reg, address: u64) {
    let xlen = e.xlen();
    if preload(e, RegFile::Int, rd, address & xlen.mask()) {
        return;
    }
    e.reserve(8);
    let distance = xlen.signed(address.wrapping_sub(e.blocks().next_pc()));
    let low = isa::sign_extend(distance as u64, 12);
    let needs_auipc = i32::try_from(xlen.signed(address)).is_err();
    match i32::try_from(distance.wrapping_sub(low)) {
        Ok(high) if needs_auipc || e.layout_rng().below(2) == 0 => {
            e.emit(Inst::u(Op::Auipc, rd, high >> 12));
            e.emit(Inst::i(Op::Addi, rd, rd, low as i32));
        }
        _ => load_immediate(e, rd, address),
    }
}

/// Makes `value` the initial value that the set-up code loads into `reg`, if no instruction has
/// used `reg` yet. Returns whether it did.
pub(super) fn preload(e: &mut Emitter, file: RegFile, reg: Reg, value: u64) -> bool {
    if !e.registers_mut().take_unused(file, reg) {
        return false;
    }
    let hart = e.hart_id();
    let slot = e.map().initial_value_address(hart, file, reg);
    e.memory.preset(slot, &value.to_le_bytes());
    e.recorder.record_initial_register(InitialRegister {
        hart,
        file,
        reg,
        value,
    });
    let hart = e.hart_mut();
    match file {
        RegFile::Int => hart.iss.x[reg.index()] = value,
        RegFile::Float => hart.iss.f[reg.index()] = value,
    }
    hart.blocks
        .correct_expected(Register::in_file(file, reg), value);
    hart.taint.set_known(file, reg, true);
    hart.taint.skip_fold(file, reg);
    true
}
