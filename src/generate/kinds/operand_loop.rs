//! Arithmetic in a warm loop, on operands that change in every iteration.
//!
//! A fault in a multiplier or a shifter may need one operand pair in a hundred. Straight-line code
//! tries few pairs, since it mostly waits for its fetches.

use std::iter;

use super::arithmetic;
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

/// Stands for the first operand's register while the loop's body is drawn.
const FIRST: Reg = Reg(1);
/// Stands for the second operand's register.
const SECOND: Reg = Reg(2);
/// How far [`next_pair`] shifts the first operand.
const SHIFT: i32 = 7;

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
    let mut body = Vec::new();
    for _ in 0..count {
        body.extend(fragment::optional_part(e, feature, |e| {
            let (op, mut sources) = (e.rng().pick(&ops), vec![FIRST, SECOND]);
            e.rng().shuffle(&mut sources);
            arithmetic::with_operands(e, op, Reg::ZERO, |_| sources.pop().unwrap_or(FIRST))
        }));
    }
    let mask = e.xlen().mask();
    let start = [(); 2].map(|()| e.rng().bits() & mask);
    let all = iter::successors(Some(start), |&pair| Some(next_pair(pair, mask))).take(iterations);
    let pairs =
        Vec::from_iter(all.filter(|_| fragment::optional_part(e, feature, |_| ()).is_some()));

    let operands = [(); 2].map(|()| operand::claim(e, RegFile::Int));
    if pairs.len() == iterations {
        load(e, operands, start);
        let open = CountedLoop::begin(e);
        write_body(e, &body, operands);
        signature::fold_all(e);
        write_next_pair(e, operands);
        open.end(e, iterations, |_, _| {});
    } else {
        // The reducer has dropped iterations, so the rest become straight-line code.
        for pair in pairs {
            if !e.is_nearly_full() {
                load(e, operands, pair);
                write_body(e, &body, operands);
            }
        }
    }
    for reg in operands {
        e.registers_mut().release(RegFile::Int, reg);
    }
}

/// Puts the values of `pair` into the registers `operands`.
fn load(e: &mut Emitter, operands: [Reg; 2], pair: [u64; 2]) {
    for (reg, value) in iter::zip(operands, pair) {
        constant::load_immediate(e, reg, value);
        e.taint_mut().skip_fold(RegFile::Int, reg);
    }
}

/// Emits `body` with new destinations, and with `first` and `second` as its sources.
fn write_body(e: &mut Emitter, body: &[Inst], [first, second]: [Reg; 2]) {
    let source = |reg| match reg {
        FIRST => first,
        SECOND => second,
        unused => unused,
    };
    for &inst in body {
        let (rd, rs1, rs2) = (
            operand::destination(e, RegFile::Int),
            source(inst.rs1),
            source(inst.rs2),
        );
        attempt::unless_avoided(
            e,
            Inst {
                rd,
                rs1,
                rs2,
                ..inst
            },
        );
    }
}

/// The operands of the next iteration. Carries mix bits upwards, and the shift downwards.
fn next_pair([first, second]: [u64; 2], mask: u64) -> [u64; 2] {
    let first = first.wrapping_add(second) & mask;
    [first, (second ^ first >> SHIFT).wrapping_add(first) & mask]
}

/// Emits the code that computes [`next_pair`].
fn write_next_pair(e: &mut Emitter, [first, second]: [Reg; 2]) {
    let link = e.reserved().link;
    e.emit(Inst::r(Op::Add, first, first, second));
    e.emit(Inst::i(Op::Srli, link, first, SHIFT));
    e.emit(Inst::r(Op::Xor, second, second, link));
    e.emit(Inst::r(Op::Add, second, second, first));
    for reg in [first, second] {
        e.taint_mut().skip_fold(RegFile::Int, reg);
    }
}
