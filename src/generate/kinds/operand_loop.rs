//! Arithmetic in a warm loop, on operands that change in every iteration.
//!
//! A fault in a multiplier or a shifter may need one operand pair in a hundred. Straight-line code
//! tries few pairs, since it mostly waits for its fetches.

use super::{arithmetic, loops};
use crate::{
    emit::{Emitter, constant, counted_loop::CountedLoop, fragment, operand, signature},
    generate::{attempt, kind::Kind},
    isa::{Inst, Op, Reg, RegFile},
    profile::Feature,
};

/// The kinds of operand loop that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[
    Kind::new(Feature::MulDiv, 0.22, |e| write(e, Unit::Multiplier)),
    Kind::new(Feature::MulDiv, 0.02, |e| write(e, Unit::Divider)),
    Kind::new(Feature::Arithmetic, 0.1, |e| write(e, Unit::Alu)),
];

/// The execution unit that a loop tests.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Alu,
    Multiplier,
    Divider,
}

/// Emits a loop that runs a few instructions of `unit` on two pseudo-random operands.
fn write(e: &mut Emitter, unit: Unit) {
    let is_division = |op: &Op| !op.mnemonic().starts_with("mul");
    let (mut ops, feature) = match unit {
        Unit::Alu => (e.supported().alu.clone(), Feature::Arithmetic),
        _ => (e.supported().mul_div.clone(), Feature::MulDiv),
    };
    ops.retain(|op| unit == Unit::Alu || is_division(op) == (unit == Unit::Divider));
    // A division takes as long as many other instructions.
    let (count, iterations) = match unit {
        Unit::Alu => (8, 12),
        Unit::Multiplier => (4, 24),
        Unit::Divider => (3, 6),
    };
    let is_avoided = |op| e.supported().avoids(Inst::new(op));
    let is_usable = ![Op::Add, Op::Xor, Op::Srli].into_iter().any(is_avoided);
    if ops.is_empty() || !is_usable || e.profile().weight(Feature::Loops) == 0.0 {
        return;
    }
    let operands @ [first, second] = [(); 2].map(|()| claim_random(e));
    let iterations = loops::reducible_length(e, iterations);
    let open = iterations.map(|_| CountedLoop::begin(e));
    for _ in 0..count {
        fragment::optional_part(e, feature, |e| {
            let (op, rd) = (e.rng().pick(&ops), operand::destination(e, RegFile::Int));
            let mut sources = operands;
            e.rng().shuffle(&mut sources);
            let mut sources = sources.into_iter();
            let inst = arithmetic::with_operands(e, op, rd, |_| sources.next().unwrap_or(first));
            attempt::unless_avoided(e, inst);
        });
    }
    if let Some((open, iterations)) = open.zip(iterations) {
        signature::fold_all(e);
        scramble(e, first, second);
        open.end(e, iterations, |_, _| {});
    }
    for reg in operands {
        e.registers_mut().release(RegFile::Int, reg);
    }
}

/// Claims a register, and loads a random value into it.
fn claim_random(e: &mut Emitter) -> Reg {
    let (reg, value) = (operand::claim(e, RegFile::Int), e.rng().bits());
    constant::load_immediate(e, reg, value);
    e.taint_mut().skip_fold(RegFile::Int, reg);
    reg
}

/// Gives both operands their next values. Carries mix bits upwards, and the shift downwards.
fn scramble(e: &mut Emitter, first: Reg, second: Reg) {
    let link = e.reserved().link;
    e.emit(Inst::r(Op::Add, first, first, second));
    e.emit(Inst::i(Op::Srli, link, first, 7));
    e.emit(Inst::r(Op::Xor, second, second, link));
    e.emit(Inst::r(Op::Add, second, second, first));
    for reg in [first, second] {
        e.taint_mut().skip_fold(RegFile::Int, reg);
    }
}
