//! The registers of an `amocas` on memory that no other hart touches, so the ISS knows its outcome.

use super::constants::{self, ConstantKind};
use crate::{
    emit::{Emitter, constant, operand, trap},
    isa::{Inst, Op, Reg, RegFile},
};

/// Loads the operands of an `amocas`, and returns the instruction. Its compare value mostly matches
/// memory, and otherwise differs in one bit. `base` gives the address register.
pub fn prepare(
    e: &mut Emitter,
    op: Op,
    address: u64,
    base: impl FnOnce(&mut Emitter) -> Reg,
) -> Inst {
    let size = op.size().min(e.xlen().bytes());
    let wrong_bit = e.rng().chance(0.4).then(|| e.rng().below(8 * op.size()));
    let ignored = e.rng().bits() << (8 * size - 1) << 1;
    let physical = trap::load_target(e, address);

    let compared = claim(e, op);
    for (half, &reg) in compared.iter().enumerate() {
        let at = physical.map(|start| start + (half * size) as u64);
        let old = at.map_or(0, |at| e.memory_mut().current(at, size));
        let wrong_bit = wrong_bit.filter(|bit| bit / (8 * size) == half);
        let error = wrong_bit.map_or(0, |bit| 1 << (bit % (8 * size)));
        constant::load_immediate(e, reg, (old ^ error | ignored) & e.xlen().mask());
    }
    let offsets = [(); 2].map(|()| constants::random_offset(e, ConstantKind::Integer));
    let swapped = claim(e, op);
    for (&reg, offset) in swapped.iter().zip(offsets) {
        e.emit(Inst::i(
            Op::load_xlen(e.xlen()),
            reg,
            e.reserved().data,
            offset,
        ));
    }
    let base = base(e);
    for &reg in compared.iter().chain(&swapped) {
        e.registers_mut().release(RegFile::Int, reg);
    }
    let [rd, rs2] = [compared, swapped].map(|regs| regs.first().copied().unwrap_or(Reg::ZERO));
    Inst::cas(op, rd, base, rs2)
}

/// Claims the register or register pair of one `amocas` operand. At times returns no register,
/// which means that the operand is `x0`.
fn claim(e: &mut Emitter, op: Op) -> Vec<Reg> {
    if e.rng().chance(0.1) {
        Vec::new()
    } else if op.uses_register_pairs(e.xlen()) {
        operand::claim_pair(e).into_iter().flatten().collect()
    } else {
        vec![operand::claim(e, RegFile::Int)]
    }
}
