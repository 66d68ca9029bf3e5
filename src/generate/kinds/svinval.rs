//! The instructions of Svinval in every mode, with no change to a page table. They then only retire
//! or trap, as the mode and `mstatus.TVM` say.

use crate::{
    emit::{Emitter, operand},
    generate::{attempt, kind::Kind},
    isa::{Extension, Inst, Op, Reg, RegFile},
    profile::Feature,
};

/// The kinds of Svinval code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] =
    &[Kind::new(Feature::Paging, 0.2, any_instruction).only_with(&[Extension::Svinval])];

/// Emits one of Svinval's three instructions, which may trap in the hart's mode.
fn any_instruction(e: &mut Emitter) {
    let op = e
        .rng()
        .pick(&[Op::SinvalVma, Op::SfenceWInval, Op::SfenceInvalIr]);
    let mut inst = Inst::new(op);
    // Bits of `rs2` above the ASID are reserved, so it stays `x0`.
    if op == Op::SinvalVma && e.rng().chance(0.7) {
        inst = Inst::r(op, Reg::ZERO, operand::source(e, RegFile::Int), Reg::ZERO);
    }
    attempt::retire_or_trap(e, inst);
}
