//! Locks that are built from atomics.
//!
//! In each lock, a hart enters only when it has read the store that released the lock, or a later
//! atomic on the same bytes. The last holder orders its critical section before that store, and the
//! new holder orders that read before its own. So the two critical sections follow each other in
//! the global memory order.

use super::{
    guarded::{GuardedWords, WRITER_ROLE},
    member::Member,
    variables::Variables,
};
use crate::{
    generate::workload::{
        atomics::{self, Operation},
        ordering::{self, Loaded, Ordering},
        signals::{self, wait_for_zero},
        writer::{Location, Writer},
    },
    isa::{Op, Reg, fence},
    profile::Feature,
    program::Activity,
};

/// A spin lock whose word is 1 while it is held. Each hart draws its own way to take and release
/// it.
pub fn spin_lock(variables: &mut Variables, members: &mut [Member]) {
    let size = variables.atomic_size(1);
    let (lock, guarded) = (variables.add("lock", size, 0), GuardedWords::new(variables));
    let waiters_write = variables.rng().chance(0.4);
    variables.expect(lock, |_| 0);
    for member in members {
        member.each_round(variables, WRITER_ROLE, |w, variables, round| {
            let at = round.bases().at(lock);
            w.set_activity(Activity::Wait);
            let taken = test_and_set(w, at, waiters_write);
            w.allow_lr_sc(!waiters_write);
            let releases = guarded.update(w, variables, round, taken);
            clear(w, at, releases);
        });
    }
}

/// Takes the spin lock at `at`. Unless `may_write` is true, the hart writes to the lock only after
/// it has seen it free.
fn test_and_set(w: &mut Writer, at: Location, may_write: bool) -> Loaded {
    let (old, one) = (w.temporary(), w.constant(1));
    let (pair, choice) = (atomics::reservation(w, at.size), w.rng().below(10));
    w.scope(|w| {
        if let Some(pair) = pair.filter(|_| choice < 3) {
            let bits = ordering::annotations(w, Ordering::ACQUIRE);
            let (address, retry) = (atomics::address(w, at), w.label_here());
            // The backward branch between LR and SC is not taken once the lock is free, so the loop
            // then counts as a constrained LR/SC loop, which must make progress.
            atomics::lr_sc_loop(w, pair, address, old, bits, |w, _| {
                w.branch(Op::Bne, old, Reg::ZERO, retry);
                one
            });
            return Loaded {
                value: old,
                has_aq: bits.0,
            };
        }
        let retry = w.label_here();
        if !may_write || w.rng().chance(0.2) {
            wait_for_zero(w, old, at);
        }
        let taken = if choice < 5 && atomics::has_compare_and_swap(w.supported(), at.size) {
            atomics::compare_and_swap(w, old, at, [Reg::ZERO, one], Ordering::ACQUIRE)
        } else {
            use Operation::*;
            let operation = w.rng().pick(&[Swap, Swap, Swap, Or, Max, MaxUnsigned]);
            atomics::update(w, operation, old, at, one, Ordering::ACQUIRE)
        };
        w.branch(Op::Bne, old, Reg::ZERO, retry);
        taken
    })
}

/// Releases the spin lock at `at`, turning its 1 into 0 after the accesses in the fence set
/// `releases`.
fn clear(w: &mut Writer, at: Location, releases: u8) {
    use Operation::*;
    let choices = [
        (And, 0),
        (Min, 0),
        (MinUnsigned, 0),
        (Xor, 1),
        (Add, u64::MAX),
    ];
    let (operation, operand) = w.rng().pick(&choices);
    if w.rng().chance(0.25) && atomics::can_update(w, at.size) {
        let operand = w.constant(operand);
        atomics::update(
            w,
            operation,
            Reg::ZERO,
            at,
            operand,
            Ordering::release(releases),
        );
        return;
    }
    let rate = 0.2 * w.profile().weight(Feature::MixedSizes);
    let size = if w.rng().chance(rate) { 1 } else { at.size };
    signals::store_release(w, Location { size, ..at }, Reg::ZERO, releases);
}

/// A ticket lock: a hart takes a number and waits until it is served. Both counters start just
/// before they wrap. They may be the halves of one word, whose atomics then race with narrower
/// accesses.
pub fn ticket_lock(variables: &mut Variables, members: &mut [Member]) {
    let rate = 0.4 * variables.supported().profile.weight(Feature::MixedSizes);
    let is_packed = variables.rng().chance(rate);
    // At least 16 bits per counter: nothing orders the poll after the taking of a ticket, so a
    // ticket's number must never repeat.
    let word_size = variables.atomic_size(if is_packed { 4 } else { 2 });
    let size = if is_packed { word_size / 2 } else { word_size };
    let wraps_at = variables.rng().pick(&[0, 1_u64 << (8 * size - 1)]);
    let first = wraps_at.wrapping_sub(variables.rng().below(16) as u64);
    let packed = is_packed.then(|| variables.reserve(word_size, word_size));
    let [serving, next] =
        [(0, "ticket being served"), (size, "next ticket")].map(|(offset, name)| match packed {
            Some(position) => variables.add_at(position + offset, name, size, first),
            None => variables.add(name, size, first),
        });
    let guarded = GuardedWords::new(variables);
    for member in members {
        member.each_round(variables, WRITER_ROLE, |w, variables, round| {
            let (bases, shift) = (round.bases(), 8 * (word_size - size));
            let word = Location {
                size: word_size,
                ..bases.at(if is_packed { serving } else { next })
            };
            w.set_activity(Activity::Acquire);
            let (ticket, seen, one) = (w.temporary(), w.temporary(), w.constant(1 << shift));
            atomics::update(w, Operation::Add, ticket, word, one, Ordering::RELAXED);
            if is_packed {
                w.immediate(Op::Srai, ticket, ticket, shift as i32);
            }
            let taken = signals::wait_until(w, seen, bases.at(serving), |w, retry| {
                w.branch(Op::Bne, seen, ticket, retry)
            });
            let releases = guarded.update(w, variables, round, taken);
            w.immediate(Op::Addi, ticket, ticket, 1);
            signals::store_release(w, bases.at(serving), ticket, releases);
            for number in [serving, next] {
                variables.expect_added(number, round.count(), 1);
            }
        });
    }
}

/// A reader-writer lock: bit 0 is the writer's, and the other bits count readers. A writer sets its
/// bit and waits for the readers to leave. A reader that finds the bit set undoes its count, and
/// waits without writing.
pub fn reader_writer_lock(variables: &mut Variables, members: &mut [Member]) {
    let size = variables.atomic_size(1);
    let (lock, guarded) = (variables.add("lock", size, 0), GuardedWords::new(variables));
    variables.expect(lock, |_| 0);
    let add = |w: &mut Writer, rd, at, amount: i64, ordering| {
        let amount = w.constant(amount as u64);
        atomics::update(w, Operation::Add, rd, at, amount, ordering)
    };
    for member in members {
        let writes = member.round().member_index() == 0 || member.writer().rng().chance(0.2);
        let role = if writes {
            WRITER_ROLE
        } else {
            "takes the lock as a reader"
        };
        member.each_round(variables, role, |w, variables, round| {
            let (at, old, bit) = (round.bases().at(lock), w.temporary(), w.temporary());
            let retry = w.label_here();
            signals::wait_until(w, old, at, |w, retry| {
                w.immediate(Op::Andi, bit, old, 1);
                w.branch(Op::Bne, bit, Reg::ZERO, retry);
            });
            w.set_activity(Activity::Acquire);
            if writes {
                let one = w.constant(1);
                atomics::update(w, Operation::Or, old, at, one, Ordering::RELAXED);
                w.immediate(Op::Andi, bit, old, 1);
                w.branch(Op::Bne, bit, Reg::ZERO, retry);
                // By RVWMO's rule 2 or 3, this poll is ordered after the atomic that set the bit.
                let taken =
                    signals::wait_until(w, old, at, |w, retry| w.branch(Op::Bne, old, one, retry));
                let releases = guarded.update(w, variables, round, taken);
                add(w, Reg::ZERO, at, -1, Ordering::release(releases));
                return;
            }
            let (taken, entered) = (add(w, old, at, 2, Ordering::ACQUIRE), w.label());
            w.immediate(Op::Andi, bit, old, 1);
            w.branch(Op::Beq, bit, Reg::ZERO, entered);
            w.conditionally(|w| {
                add(w, Reg::ZERO, at, -2, Ordering::RELAXED);
                w.jump(retry);
            });
            w.bind(entered);
            guarded.read(w, variables, round, taken);
            add(w, Reg::ZERO, at, -2, Ordering::release(fence::R));
        });
    }
}
