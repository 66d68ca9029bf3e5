//! Harts that keep the cache lines of a DMA transfer dirty or shared, without using the transferred
//! data.
//!
//! Why they raise no false alarm. Each such hart counts in bytes that neither the DMA master nor
//! another hart writes, and checks only those bytes.

use super::transfer::Transfer;
use crate::{
    generate::{
        locks::{Member, Variables},
        workload::{
            atomics::{self, Operation},
            ordering::Ordering,
            sizes,
        },
    },
    isa::Op,
    program::{Activity, Invariant},
};

/// How many loop iterations a hart that disturbs a DMA transfer runs in about the time of one
/// transfer.
pub const ROUNDS_PER_TRANSFER: u64 = 6;

/// Has each hart of `members` either read the cache lines of `transfer`, or increment a counter of
/// its own next to the transferred bytes.
pub fn draft(variables: &mut Variables, members: &mut [Member], transfer: &mut Transfer) {
    for member in members {
        member.set_rounds(member.round().count() * ROUNDS_PER_TRANSFER);
        if member.writer().rng().chance(0.3) {
            read_buffer(variables, member, transfer);
        } else {
            count_beside(variables, member, transfer);
        }
    }
}

/// Has `member` load, in every round, one byte from the memory of each of the transfer's first four
/// bursts, to keep those lines in its cache.
fn read_buffer(variables: &mut Variables, member: &mut Member, transfer: &Transfer) {
    member.each_round(variables, "keeps copies of the lines", |w, _, round| {
        w.set_activity(Activity::Read);
        let (first, unused) = (round.bases().at(transfer.first), w.temporary());
        for burst in 0..transfer.command.bursts.min(4) as usize {
            let offset = first.offset + (burst * transfer.stride) as i32;
            w.immediate(Op::Lb, unused, first.base, offset);
        }
    });
}

/// Has `member` increment and check a counter of its own, if possible between the bytes of
/// `transfer`.
fn count_beside(variables: &mut Variables, member: &mut Member, transfer: &mut Transfer) {
    let size = variables.plain_size(1);
    let name = format!(
        "counter of hart {} beside the master's bytes",
        member.hart()
    );
    let counter = transfer.add_neighbour(variables, name, size);
    member.each_round(variables, "counts in the same lines", |w, _, round| {
        w.set_activity(Activity::Update);
        let (at, seen, written) = (round.bases().at(counter), w.temporary(), w.variable(0));
        let step = sizes::draw_increment(w.rng());
        let step = w.constant(step);
        let is_atomic = w.rng().chance(0.4) && atomics::can_update(w, size);
        if is_atomic {
            atomics::update(w, Operation::Add, seen, at, step, Ordering::RELAXED);
        } else {
            w.load(seen, at);
        }
        w.expect_equal(Invariant::OwnBits, seen, written, size);
        w.binary(Op::Add, written, written, step);
        if !is_atomic {
            w.store(at, written);
        }
    });
}
