//! Waiting on a reservation set (Zawrs).
//!
//! A `wrs` may end at any time, so it is used only in a loop that checks its condition again. It
//! must end on a store to the reserved word, on an enabled interrupt, and for `wrs.sto` after a
//! short time. In each use here one of those events is certain, so a hart that keeps sleeping has a
//! bug.

use super::arithmetic;
use crate::{
    anchor::sync::Flag,
    emit::{Emitter, constant, fragment, operand},
    generate::kind::Kind,
    isa::{self, Extension, Inst, Op, Reg, RegFile},
    iss::Prediction,
    profile::Feature,
};

/// The kinds of Zawrs code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] =
    &[Kind::new(Feature::LrSc, 0.05, time_out).only_with(&[Extension::Zawrs])];

/// Whether the core has Zawrs and LR/SC, and no erratum rules out `lr.w` or `wrs.sto`.
pub fn is_supported(e: &Emitter) -> bool {
    let supported = e.supported();
    e.profile().isa.has(Extension::Zawrs)
        && !supported.lr_sc_pairs.is_empty()
        && [Op::LrW, Op::WrsSto]
            .iter()
            .all(|&op| !supported.avoids(Inst::new(op)))
}

/// Draws a `wrs`: mostly `wrs.nto`, but `wrs.sto` wherever `wrs.nto` might trap.
fn draw_instruction(e: &mut Emitter) -> Inst {
    let endless = Inst::new(Op::WrsNto);
    let retires = e.predict(isa::encode(endless)) == Prediction::Retires;
    match e.rng().chance(0.75) && retires && !e.supported().avoids(endless) {
        true => endless,
        false => Inst::new(Op::WrsSto),
    }
}

/// Reserves a word that no other hart writes.
fn reserve_private_word(e: &mut Emitter) {
    let rd = operand::destination(e, RegFile::Int);
    e.emit(Inst::r(Op::LrW, rd, e.reserved().data, Reg::ZERO));
}

/// Emits a `wrs.sto` on a word that no other hart writes, so that it must end by its timeout.
fn time_out(e: &mut Emitter) {
    if is_supported(e) {
        reserve_private_word(e);
        e.emit(Inst::new(Op::WrsSto));
    }
}

/// Now and then, reserves a word and gives a `wrs` with which to wait for an interrupt.
pub fn in_place_of_wfi(e: &mut Emitter) -> Option<Inst> {
    (is_supported(e) && e.rng().chance(0.5)).then(|| {
        reserve_private_word(e);
        draw_instruction(e)
    })
}

/// Has `sleeper` wait for a store that `waker` makes about when the wait begins, or somewhat later.
pub fn wake_up(e: &mut Emitter, waker: usize, sleeper: usize) {
    let (ready, go) = (Flag::new(e), Flag::new(e));
    e.select(waker);
    ready.wait(e);
    for _ in 0..e.rng().pick(&[0, 0, 2, 6, 20]) {
        fragment::optional_part(e, Feature::Arithmetic, arithmetic::alu);
    }
    go.signal(e);

    e.select(sleeper);
    let (seen, link) = (operand::destination(e, RegFile::Int), e.reserved().link);
    let wait = draw_instruction(e);
    ready.signal(e);
    fragment::bookkeeping(e, |e| constant::load_address(e, link, go.address() & !3));
    e.reserve(24);
    let start = e
        .emit_unsimulated(Inst::r(Op::LrW, seen, link, Reg::ZERO))
        .pc;
    e.emit_unsimulated(Inst::i(Op::Srli, seen, seen, 8 * (go.address() % 4) as i32));
    e.emit_unsimulated(Inst::i(Op::Andi, seen, seen, 1));
    // Skip the `wrs` once the flag is zero. `bgeu` is used because, unlike `beq`, it is never
    // compressed.
    e.emit_unsimulated(Inst::b(Op::Bgeu, Reg::ZERO, seen, 8));
    e.emit_unsimulated(wait);
    e.emit_unsimulated(Inst::b(
        Op::Bne,
        seen,
        Reg::ZERO,
        e.blocks().offset_to_pc(start),
    ));
}
