//! Locks that need only loads, stores and fences, and so also serve cores without atomics.

use super::{
    guarded::{Guarded, WRITER_ROLE},
    member::Member,
    variables::{Variable, Variables},
};
use crate::{
    generate::workload::{
        ordering::{self, Loaded},
        signals,
    },
    isa::{Op, Reg, fence},
    program::Activity,
};

/// A flag for each seat, which is set while its hart wants the lock.
fn flags(variables: &mut Variables, seats: usize) -> Vec<Variable> {
    let flag = |seat| {
        let size = variables.plain_size(1);
        let flag = variables.add(format!("flag {seat}"), size, 0);
        variables.expect(flag, |_| 0);
        flag
    };
    (0..seats).map(flag).collect()
}

/// Peterson's lock for two harts. Fences keep the flag, the turn and the loads in program order.
/// The two loads need no order between them, since either alone can let the hart in.
pub fn peterson_lock(variables: &mut Variables, members: &mut [Member]) {
    let (flags, size) = (flags(variables, 2), variables.plain_size(1));
    let (turn, guarded) = (variables.add("turn", size, 0), Guarded::new(variables));
    for member in members {
        member.each_round(variables, WRITER_ROLE, |w, variables, round| {
            let (bases, seat) = (round.bases(), round.seat());
            let (one, other) = (w.constant(1), w.constant(1 - seat as u64));
            let (seen, entered) = (w.temporary(), w.label());
            w.begin(Activity::Acquire);
            w.store(bases.at(flags[seat]), one);
            signals::store_release(w, bases.at(turn), other, fence::W);
            ordering::order(w, fence::W, fence::R);
            w.begin(Activity::Wait);
            let retry = w.here();
            w.load(seen, bases.at(flags[1 - seat]));
            w.branch(Op::Beq, seen, Reg::ZERO, entered);
            w.sometimes(|w| {
                w.load(seen, bases.at(turn));
                w.branch(Op::Beq, seen, other, retry);
            });
            w.bind(entered);
            let taken = Loaded {
                value: seen,
                has_aq: false,
            };
            let releases = guarded.update(w, variables, round, taken);
            signals::store_release(w, bases.at(flags[seat]), Reg::ZERO, releases);
        });
    }
}

/// Burns and Lamport's lock. A hart sets its flag, fences, and enters once it has seen every other
/// flag clear, which two harts cannot both do. It gives way to lower seats and waits for higher ones.
pub fn one_bit_lock(variables: &mut Variables, members: &mut [Member]) {
    let (flags, guarded) = (flags(variables, variables.seats()), Guarded::new(variables));
    for member in members {
        member.each_round(variables, WRITER_ROLE, |w, variables, round| {
            let (bases, seat) = (round.bases(), round.seat());
            let (own, one, seen) = (bases.at(flags[seat]), w.constant(1), w.temporary());
            w.begin(Activity::Acquire);
            let start = w.here();
            w.store(own, one);
            ordering::order(w, fence::W, fence::R);
            for (other, &flag) in flags.iter().enumerate().filter(|(other, _)| *other != seat) {
                if other > seat {
                    signals::wait_for_zero(w, seen, bases.at(flag));
                    continue;
                }
                let is_clear = w.label();
                w.load(seen, bases.at(flag));
                w.branch(Op::Beq, seen, Reg::ZERO, is_clear);
                w.sometimes(|w| {
                    w.store(own, Reg::ZERO);
                    signals::wait_for_zero(w, seen, bases.at(flag));
                    w.jump(start);
                });
                w.bind(is_clear);
            }
            // The fence acquires all those loads at once.
            ordering::order(w, fence::R, fence::R);
            let taken = Loaded {
                value: seen,
                has_aq: true,
            };
            let releases = guarded.update(w, variables, round, taken);
            signals::store_release(w, own, Reg::ZERO, releases);
        });
    }
}

/// The harts hold the lock in a fixed order, and each passes it on by counting the turn up.
pub fn token_ring(variables: &mut Variables, members: &mut [Member]) {
    let size = variables.plain_size(2);
    let (turn, guarded) = (variables.add("turn", size, 0), Guarded::new(variables));
    let rounds = members.iter().map(|member| member.round().count()).min();
    let harts = members.len();
    for (position, member) in members.iter_mut().enumerate() {
        member.set_rounds(rounds.unwrap_or(0));
        member.each_round(variables, WRITER_ROLE, |w, variables, round| {
            let at = round.bases().at(turn);
            let (own, seen) = (w.variable(position as u64), w.temporary());
            let taken =
                signals::wait_until(w, seen, at, |w, retry| w.branch(Op::Bne, seen, own, retry));
            let releases = guarded.update(w, variables, round, taken);
            w.immediate(Op::Addi, seen, own, 1);
            signals::store_release(w, at, seen, releases);
            w.immediate(Op::Addi, own, own, harts as i32);
            variables.expect_added(turn, round.count(), 1);
        });
    }
}
