//! Cache-block operations on the lines that harts race on.
//!
//! A clean, a flush or a prefetch changes no value and only adds order, so the checker need not
//! know of it. `cbo.inval` is used only where `CBIE` makes it a flush. `cbo.zero` is recorded for
//! the checker, and goes to a block of which only the shared words are ever read.

use super::shared_words::Pointers;
use crate::{
    anchor::dataflow::{Race, RacingResult},
    emit::{Emitter, operand},
    isa::{self, Inst, Op, Reg, RegFile},
    iss::Prediction,
    program::Action,
};

/// The most `cbo.zero`s in one section. All store the same value, so each adds one more store that
/// the checker must try as the source of a load that reads zero.
const MAX_ZEROINGS_PER_SECTION: usize = 2;

/// Whether `inst` would run without a trap in the hart's state, and no erratum rules it out.
fn retires(e: &Emitter, inst: Inst) -> bool {
    e.predict(isa::encode(inst)) == Prediction::Retires && !e.supported().avoids(inst)
}

/// Emits a clean, flush or prefetch of the line of `address`, if the hart's mode may run it.
pub fn clean_flush_or_prefetch(e: &mut Emitter, pointers: &Pointers, address: u64) {
    let supported = e.supported();
    let op = e.rng().pick(&supported.block_operations);
    let inst = Inst::i(op, Reg::ZERO, pointers.base_and_offset(address).0, 0);
    let keeps_values = op != Op::CboZero && (op != Op::CboInval || e.iss().invalidation_flushes());
    if keeps_values && e.profile().memory.uncached_base.is_none() && retires(e, inst) {
        e.emit(inst);
    }
}

/// Zeroes the cache block of `address`, with an address dependency on `source`. Returns whether it
/// did.
pub fn zero(
    e: &mut Emitter,
    pointers: &Pointers,
    address: u64,
    source: Option<RacingResult>,
) -> bool {
    let (mut base, offset) = pointers.base_and_offset(address);
    let section = e.sections().last().expect("a race is in a section");
    let steps = section.steps.iter().flatten();
    let so_far = steps
        .filter(|step| step.action == Action::ZeroBlock)
        .count();
    if so_far >= MAX_ZEROINGS_PER_SECTION || !retires(e, Inst::i(Op::CboZero, Reg::ZERO, base, 0)) {
        return false;
    }
    let reg = operand::destination(e, RegFile::Int);
    if let Some(source) = source {
        Race::depend(e, reg, base, source, false);
        base = reg;
    }
    e.emit(Inst::i(Op::Addi, reg, base, offset));
    e.taint_mut().skip_fold(RegFile::Int, reg);
    let start = address & !(e.profile().cache_block_bytes() - 1);
    Race::zero_block(e, Inst::i(Op::CboZero, Reg::ZERO, reg, 0), start);
    true
}
