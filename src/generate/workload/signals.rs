//! The store by which one hart lets another go on, and the loop in which the other waits for it.

use super::{
    atomics::{self, Operation, size_letter, usable},
    ordering::{self, Loaded, Ordering},
    sizes,
    writer::{Location, Writer},
};
use crate::{
    emit::unsimulated::Label,
    isa::{Inst, Op, Reg, fence},
    profile::Feature,
    program::Activity,
};

/// Stores `value` after the earlier accesses in the [`fence`] set `releases`.
pub fn store_release(w: &mut Writer, at: Location, value: Reg, releases: u8) {
    let mnemonic = format!("s{}.rl", size_letter(at.size));
    match (
        w.rng().below(4),
        usable(w.supported(), &mnemonic, Feature::Locks),
    ) {
        (0, _) if atomics::can_update(w, at.size) => {
            let ordering = Ordering::release(releases);
            atomics::update(w, Operation::Swap, Reg::ZERO, at, value, ordering);
        }
        (1 | 2, Some(op)) => w.scope(|w| {
            let address = atomics::address(w, at);
            w.emit(Inst::s(op, address, value, 0).with_ordering(false, true));
        }),
        _ => {
            ordering::order(w, releases, fence::W);
            w.store(at, value);
        }
    }
}

/// Polls `at` into `rd` without writing to it. `test` branches to the label that it gets to poll
/// again.
pub fn wait_until(
    w: &mut Writer,
    rd: Reg,
    at: Location,
    test: impl FnOnce(&mut Writer, Label),
) -> Loaded {
    poll(w, rd, at, 0.2, test)
}

/// Like [`wait_until`]. It polls with an LR with probability `lr_rate`.
pub fn poll(
    w: &mut Writer,
    rd: Reg,
    at: Location,
    lr_rate: f64,
    test: impl FnOnce(&mut Writer, Label),
) -> Loaded {
    w.scope(|w| {
        w.set_activity(Activity::Wait);
        let lr = atomics::lr_sc(w.supported(), at.size).filter(|_| w.rng().chance(lr_rate));
        let mnemonic = format!("l{}.aq", size_letter(at.size));
        let load_acquire = usable(w.supported(), &mnemonic, Feature::Locks);
        let aq = w.rng().chance(0.5);
        let poll = match lr.map(|(lr, _)| lr).or(load_acquire.filter(|_| aq)) {
            Some(op) => Inst::i(op, rd, atomics::address(w, at), 0).with_ordering(aq, false),
            None => Inst::i(sizes::load_op(at.size), rd, at.base, at.offset),
        };
        let retry = w.label();
        if let Some(idle) = draw_idle(w, lr.is_some()) {
            let first_poll = w.label();
            w.jump(first_poll);
            w.bind(retry);
            w.conditionally(|w| w.emit(idle));
            w.bind(first_poll);
        } else {
            w.bind(retry);
        }
        w.emit(poll);
        test(w, retry);
        Loaded {
            value: rd,
            has_aq: poll.aq,
        }
    })
}

/// Polls `at` into `rd` until it reads zero.
pub fn wait_for_zero(w: &mut Writer, rd: Reg, at: Location) -> Loaded {
    wait_until(w, rd, at, |w, retry| {
        w.branch(Op::Bne, rd, Reg::ZERO, retry)
    })
}

/// Draws the instruction that a hart runs between two polls: a `wrs`, a `pause`, or none.
fn draw_idle(w: &mut Writer, holds_reservation: bool) -> Option<Inst> {
    let is_untimed = w.rng().chance(0.5) && w.may_stall();
    let mnemonic = if is_untimed { "wrs.nto" } else { "wrs.sto" };
    let stall = usable(w.supported(), mnemonic, Feature::LrSc).filter(|_| holds_reservation);
    // Zihintpause's `pause` is this fence, which orders nothing on any core.
    let pause = Inst::fence(fence::W, 0);
    match (stall, w.rng().below(10)) {
        (Some(op), 0..=6) => Some(Inst::new(op)),
        (_, 9) => Some(pause),
        _ => None,
    }
}
