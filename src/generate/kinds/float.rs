//! Floating-point arithmetic.

use crate::{
    emit::{Emitter, operand, signature},
    generate::{
        attempt,
        constants::{self, ConstantKind},
        kind::Kind,
    },
    isa::{Csr, Extension, Inst, Op, Reg, RegFile, rounding},
    profile::Feature,
};

/// The kinds of floating-point code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[Kind::new(Feature::Float, 18.0, compute)];

/// Emits one random floating-point instruction, and often adds `fflags` to the signature.
pub fn compute(e: &mut Emitter) {
    let supported = e.supported();
    if supported.float.is_empty() {
        return;
    }
    let op = e.rng().pick(&supported.float);
    let inst = instruction(e, op);
    attempt::unless_avoided(e, inst);
    // Often hash `fflags` into the signature and clear it: its bits only accrue, and would soon all
    // be set.
    let flags = Inst::csr(Op::Csrrw, e.reserved().link, Csr::FFLAGS, Reg::ZERO);
    let is_avoided = e.profile().generator > 1 && e.avoids(flags);
    if e.rng().chance(0.4) && !e.taint().is_csr_tainted(Csr::FFLAGS) && !is_avoided {
        e.emit(flags);
        signature::mix_in(e, e.reserved().link);
    }
}

/// Draws the operands and the rounding mode of `op`, and may emit loads of some operands first.
pub fn instruction(e: &mut Emitter, op: Op) -> Inst {
    let mut inst = Inst::new(op);
    // `fcvt.d.s` belongs to the D extension, but reads a single.
    let single = op == Op::FcvtDS || op.extension() == Extension::F;
    let mut loaded = Vec::new();
    for file in [op.rs1(), op.rs2(), op.rs3()] {
        if file == Some(RegFile::Float) && e.rng().chance(0.5) {
            let reg = operand::claim(e, RegFile::Float);
            load_constant(e, reg, single);
            e.taint_mut().skip_fold(RegFile::Float, reg);
            loaded.push(reg);
        }
    }
    for &reg in &loaded {
        e.registers_mut().release(RegFile::Float, reg);
    }
    if let Some(file) = op.rd() {
        inst.rd = operand::destination(e, file);
    }
    for (file, field) in [
        (op.rs3(), &mut inst.rs3),
        (op.rs2(), &mut inst.rs2),
        (op.rs1(), &mut inst.rs1),
    ] {
        if let Some(file) = file {
            *field = loaded.pop().unwrap_or_else(|| operand::source(e, file));
        }
    }
    if op.has_rounding_mode() {
        let mode = e.rng().below(7) as u8;
        inst.rm = if mode <= rounding::NEAREST_AWAY {
            mode
        } else {
            rounding::DYNAMIC
        };
    }
    inst
}

/// Loads an edge-case constant into the floating-point register `rd`: single-precision if `single`.
pub fn load_constant(e: &mut Emitter, rd: Reg, single: bool) {
    let has_double = e.profile().isa.has(Extension::D);
    let (op, kind) = match (has_double, single) {
        (true, false) => (Op::Fld, ConstantKind::Double),
        // `fld` keeps the invalid NaN-boxing of a few single-precision constants, which `flw` would
        // repair.
        (true, true) if e.rng().chance(0.5) => (Op::Fld, ConstantKind::Single),
        _ => (Op::Flw, ConstantKind::Single),
    };
    let offset = constants::random_offset(e, kind);
    e.emit(Inst::i(op, rd, e.reserved().data, offset));
}
