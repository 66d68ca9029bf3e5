//! Compressed instructions, drawn directly from their 16-bit formats with random fields.
//!
//! Other code is compressed where it happens to fit, which is seldom for forms with narrow fields.

use crate::{
    emit::{Emitter, operand, ram_map::PRIVATE_BYTES, signature},
    generate::kind::Kind,
    isa::{Class, Inst, Op, Reg, RegFile},
    profile::Feature,
};

/// The kinds of compressed code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[Kind::new(Feature::Compressed, 6.0, random_form)];

/// Emits a random compressed ALU instruction, load or store, if its registers are free.
pub fn random_form(e: &mut Emitter) {
    let supported = e.supported();
    if supported.compressed.is_empty() {
        return;
    }
    let form = e.rng().pick(&supported.compressed);
    let (half, inst) = form.random(e.xlen(), || e.rng().bits() as u16);
    let op = inst.op;
    let accesses = matches!(op.class(), Class::Load | Class::Store);
    // Leave out jumps, branches and `c.ebreak`: they need a target or a handler, so other
    // generators in `kinds/` emit them.
    let straight = accesses || matches!(op.class(), Class::Alu | Class::Upper);
    // Check the errata with x0 as the base: the real base is set below, and will be aligned.
    let rs1 = if accesses { Reg::ZERO } else { inst.rs1 };
    if !straight || !can_use(e, inst, accesses) || e.avoids(Inst { rs1, ..inst }) {
        return;
    }
    for (file, reg) in [
        (op.rs1().filter(|_| !accesses), inst.rs1),
        (op.rs2(), inst.rs2),
    ] {
        if let Some(file) = file {
            operand::record_source(e, file, reg);
        }
    }
    if let Some(file) = op.rd() {
        signature::fold(e, file, inst.rd);
    }
    if accesses {
        let offset = e.rng().multiple_below(op.size() as u64, PRIVATE_BYTES) as i32;
        signature::fold(e, RegFile::Int, inst.rs1);
        e.emit(Inst::i(
            Op::Addi,
            inst.rs1,
            e.reserved().data,
            offset - inst.imm,
        ));
        e.taint_mut().skip_fold(RegFile::Int, inst.rs1);
    }
    e.emit_encoded(inst, half.into());
}

/// Whether the registers of `inst` may be written and read now. With `sets_base`, `rs1` is written
/// too.
fn can_use(e: &Emitter, inst: Inst, sets_base: bool) -> bool {
    let op = inst.op;
    let writable = |file: RegFile| {
        e.registers().is_free(file, inst.rd) || file == RegFile::Int && inst.rd == Reg::ZERO
    };
    let base = |file| {
        if sets_base {
            e.registers().is_free(file, inst.rs1)
        } else {
            operand::is_readable(e, file, inst.rs1)
        }
    };
    op.rd().is_none_or(writable)
        && op.rs1().is_none_or(base)
        && op
            .rs2()
            .is_none_or(|file| operand::is_readable(e, file, inst.rs2))
}
