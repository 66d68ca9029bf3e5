//! Locks that need only loads, stores and fences, and so also serve cores without atomics.

use super::{
    guarded::{GuardedWords, WRITER_ROLE},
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

/// Adds a flag for each hart, which is set while that hart wants the lock.
fn flags(variables: &mut Variables, member_count: usize) -> Vec<Variable> {
    let flag = |member_index| {
        let size = variables.plain_size(1);
        let flag = variables.add(format!("flag {member_index}"), size, 0);
        variables.expect(flag, |_| 0);
        flag
    };
    (0..member_count).map(flag).collect()
}

/// Peterson's lock for two harts. Fences keep the flag, the turn and the loads in program order.
/// The two loads need no order between them, since either alone can let the hart in.
pub fn peterson_lock(variables: &mut Variables, members: &mut [Member]) {
    let (flags, size) = (flags(variables, 2), variables.plain_size(1));
    let (turn, guarded) = (variables.add("turn", size, 0), GuardedWords::new(variables));
    for member in members {
        member.each_round(variables, WRITER_ROLE, |w, variables, round| {
            let (bases, member_index) = (round.bases(), round.member_index());
            let (one, other) = (w.constant(1), w.constant(1 - member_index as u64));
            let (seen, entered) = (w.temporary(), w.label());
            w.set_activity(Activity::Acquire);
            w.store(bases.at(flags[member_index]), one);
            signals::store_release(w, bases.at(turn), other, fence::W);
            ordering::order(w, fence::W, fence::R);
            w.set_activity(Activity::Wait);
            let retry = w.label_here();
            w.load(seen, bases.at(flags[1 - member_index]));
            w.branch(Op::Beq, seen, Reg::ZERO, entered);
            w.conditionally(|w| {
                w.load(seen, bases.at(turn));
                w.branch(Op::Beq, seen, other, retry);
            });
            w.bind(entered);
            let taken = Loaded {
                value: seen,
                has_aq: false,
            };
            let releases = guarded.update(w, variables, round, taken);
            signals::store_release(w, bases.at(flags[member_index]), Reg::ZERO, releases);
        });
    }
}

/// Burns and Lamport's lock. A hart sets its flag, fences, and enters once it has seen every other
/// flag clear, which two harts cannot both do. It gives way to lower indices and waits for higher
/// ones.
pub fn one_bit_lock(variables: &mut Variables, members: &mut [Member]) {
    let (flags, guarded) = (
        flags(variables, variables.member_count()),
        GuardedWords::new(variables),
    );
    for member in members {
        member.each_round(variables, WRITER_ROLE, |w, variables, round| {
            let (bases, member_index) = (round.bases(), round.member_index());
            let (own, one, seen) = (bases.at(flags[member_index]), w.constant(1), w.temporary());
            w.set_activity(Activity::Acquire);
            let start = w.label_here();
            w.store(own, one);
            ordering::order(w, fence::W, fence::R);
            for (other, &flag) in flags
                .iter()
                .enumerate()
                .filter(|(other, _)| *other != member_index)
            {
                if other > member_index {
                    signals::wait_for_zero(w, seen, bases.at(flag));
                    continue;
                }
                let is_clear = w.label();
                w.load(seen, bases.at(flag));
                w.branch(Op::Beq, seen, Reg::ZERO, is_clear);
                w.conditionally(|w| {
                    w.store(own, Reg::ZERO);
                    signals::wait_for_zero(w, seen, bases.at(flag));
                    w.jump(start);
                });
                w.bind(is_clear);
            }
            // This one fence orders all the flag loads above before the critical section's loads,
            // so `has_aq` is true below.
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

/// A lock that the harts hold in a fixed order. Each passes it on by incrementing `turn`.
pub fn token_ring(variables: &mut Variables, members: &mut [Member]) {
    let size = variables.plain_size(2);
    let (turn, guarded) = (variables.add("turn", size, 0), GuardedWords::new(variables));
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
