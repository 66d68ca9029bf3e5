//! Integer arithmetic.

use crate::{
    emit::{Emitter, constant, fragment, operand},
    generate::{
        attempt,
        constants::{self, ConstantKind},
        kind::Kind,
        values,
    },
    isa::{Inst, Op, Reg, RegFile},
    profile::Feature,
};

/// The kinds of integer arithmetic that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[
    Kind::new(Feature::Arithmetic, 16.0, alu),
    Kind::new(Feature::Arithmetic, 3.0, load_edge_value),
    Kind::new(Feature::MulDiv, 8.0, mul_div),
    Kind::new(Feature::MulDiv, 0.5, overwritten_result),
];

/// Emits one random integer ALU instruction.
pub fn alu(e: &mut Emitter) {
    let supported = e.supported();
    let op = e.rng().pick(&supported.alu);
    compute(e, op);
}

/// Emits one random multiply or divide, at times on extreme operands.
pub fn mul_div(e: &mut Emitter) {
    let supported = e.supported();
    if supported.mul_div.is_empty() {
        return;
    }
    if e.rng().chance(0.3) {
        fragment::optional_part(e, Feature::Arithmetic, load_edge_value);
    }
    let op = e.rng().pick(&supported.mul_div);
    if e.rng().chance(0.15) {
        return extreme_operands(e, op);
    }
    compute(e, op);
}

/// Runs `op` on two extreme values: the special cases of multiply and divide need both operands
/// extreme.
fn extreme_operands(e: &mut Emitter, op: Op) {
    let pair = match e.profile().generator > 1 && e.rng().chance(0.3) {
        true => {
            let is_word = op.mnemonic().ends_with('w');
            let bits = if is_word { 32 } else { e.xlen().bits() };
            values::overflowing_pair(e.rng(), bits)
        }
        false => values::extreme_pair(e.rng()),
    };
    let [rs1, rs2] = pair.map(|value| {
        let reg = operand::claim(e, RegFile::Int);
        constant::load_immediate(e, reg, value);
        e.taint_mut().skip_fold(RegFile::Int, reg);
        reg
    });
    let rd = operand::destination(e, RegFile::Int);
    attempt::unless_avoided(e, Inst::r(op, rd, rs1, rs2));
    e.registers_mut().release(RegFile::Int, rs1);
    e.registers_mut().release(RegFile::Int, rs2);
}

/// Loads an edge-case constant. Without new operands, random results drift towards zero and one.
pub fn load_edge_value(e: &mut Emitter) {
    let rd = operand::destination(e, RegFile::Int);
    let offset = constants::random_offset(e, ConstantKind::Integer);
    e.emit(Inst::i(
        Op::load_xlen(e.xlen()),
        rd,
        e.reserved().data,
        offset,
    ));
    e.taint_mut().skip_fold(RegFile::Int, rd);
}

/// A slow instruction and then a fast one with the same destination: a write-after-write hazard.
pub fn overwritten_result(e: &mut Emitter) {
    if e.supported().mul_div.is_empty() {
        return;
    }
    let rd = operand::destination(e, RegFile::Int);
    for ops in [&e.supported().mul_div, &e.supported().alu] {
        let op = e.rng().pick(ops);
        let inst = with_operands(e, op, rd, |e| operand::source(e, RegFile::Int));
        attempt::unless_avoided(e, inst);
    }
}

/// Emits the integer instruction `op` with random registers, unless an erratum rules it out.
fn compute(e: &mut Emitter, op: Op) {
    // Some results go to x0, to test that the bypass network does not forward them.
    let rd = if e.rng().below(64) == 0 {
        Reg::ZERO
    } else {
        operand::destination(e, RegFile::Int)
    };
    let inst = with_operands(e, op, rd, |e| operand::source(e, RegFile::Int));
    // Most base instructions that write x0 are hints, to which an extension may give an effect. So
    // only multiplies, divides and `sub` are emitted with that destination.
    if rd != Reg::ZERO || e.supported().mul_div.contains(&op) || op == Op::Sub {
        attempt::unless_avoided(e, inst);
    }
}

/// An integer instruction with a random immediate, and with the registers that `source` picks.
pub fn with_operands(
    e: &mut Emitter,
    op: Op,
    rd: Reg,
    mut source: impl FnMut(&mut Emitter) -> Reg,
) -> Inst {
    let mut inst = Inst::r(op, rd, Reg::ZERO, Reg::ZERO);
    if op.rs1().is_some() {
        inst.rs1 = source(e);
    }
    if op.rs2().is_some() {
        inst.rs2 = source(e);
    } else {
        let range = op.immediates(e.xlen());
        inst.imm = values::immediate(e.rng(), range);
    }
    inst
}
