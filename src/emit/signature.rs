//! Folds (hashes) results into the signature register, so that a wrong one is detected even after
//! it is overwritten.

use super::{
    emitter::Emitter,
    log,
    ram_map::SCRATCH_OFFSET,
    register_set::{bit, members},
};
use crate::{
    isa::{Extension, Inst, Op, Reg, RegFile, Xlen},
    program::Quantity,
};

/// Emits code that hashes `reg` into the signature, unless it is tainted or hashed already.
pub fn fold(e: &mut Emitter, file: RegFile, reg: Reg) {
    if e.taint().unfolded(file) & bit(reg) == 0 {
        return;
    }
    e.taint_mut().skip_fold(file, reg);
    let (link, data) = (e.reserved().link, e.reserved().data);
    match (file, e.profile().isa.has(Extension::D), e.xlen()) {
        (RegFile::Int, ..) => return mix_in(e, reg),
        (RegFile::Float, false, _) => e.emit(Inst::r(Op::FmvXW, link, reg, Reg::ZERO)),
        (RegFile::Float, true, Xlen::Rv64) => e.emit(Inst::r(Op::FmvXD, link, reg, Reg::ZERO)),
        (RegFile::Float, true, Xlen::Rv32) => {
            e.emit(Inst::s(Op::Fsd, data, reg, SCRATCH_OFFSET));
            e.emit(Inst::i(Op::Lw, link, data, SCRATCH_OFFSET));
            mix_in(e, link);
            e.emit(Inst::i(Op::Lw, link, data, SCRATCH_OFFSET + 4));
        }
    }
    mix_in(e, link);
}

/// Hashes every result that is still missing from the signature into it.
pub fn fold_all(e: &mut Emitter) {
    for file in [RegFile::Int, RegFile::Float] {
        for reg in members(e.taint().unfolded(file)) {
            fold(e, file, reg);
        }
    }
}

/// The most bytes of code that [`fold_all`] would emit now.
pub fn pending_bytes(e: &Emitter) -> u64 {
    let count = |file| u64::from(e.taint().unfolded(file).count_ones());
    let per_float = if e.xlen() == Xlen::Rv32 { 5 } else { 2 };
    4 * (count(RegFile::Int) + per_float * count(RegFile::Float))
}

/// Mixes a known integer into the signature. The operations vary, so that errors do not cancel.
pub fn mix_in(e: &mut Emitter, reg: Reg) {
    let op = e.layout_rng().pick(&[Op::Add, Op::Add, Op::Xor, Op::Sub]);
    let signature = e.reserved().signature;
    e.emit(Inst::r(op, signature, signature, reg));
}

/// Hashes all outstanding results into the signature, and logs that for the host to compare.
pub fn check(e: &mut Emitter) {
    fold_all(e);
    let (signature, pc) = (e.reserved().signature, e.blocks().next_pc());
    log::check(e, signature, Quantity::Signature, pc, u64::MAX);
}
