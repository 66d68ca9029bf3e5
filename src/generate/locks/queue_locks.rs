//! Locks whose waiters form a list, and each poll a node of their own.
//!
//! As in `atomic_locks`, a hart enters only when it has read the store that released the lock.

use super::{
    guarded::{GuardedWords, WRITER_ROLE},
    member::Member,
    variables::{MAX_ARRAY_BYTES, Variable, Variables},
};
use crate::{
    generate::workload::{
        atomics::{self, Operation},
        ordering::{self, Loaded, Ordering},
        signals::{self, wait_for_zero},
        writer::{Location, Writer},
    },
    isa::{Op, Reg, fence},
    program::Activity,
};

/// The nodes of a queue lock. Harts refer to a node by its offset in bytes from the first.
struct Nodes {
    /// The first field of the first node.
    first: Variable,
    /// The bytes from the start of one node to the start of the next.
    stride: usize,
}

impl Nodes {
    /// Adds `count` nodes to `variables`. Each has a field for every name in `fields`. All fields
    /// have the same size, and start as zero.
    fn new(variables: &mut Variables, count: usize, fields: &[&str]) -> Self {
        let most = 1 << (MAX_ARRAY_BYTES / count).ilog2();
        let size = variables.plain_size(2).min(most / fields.len());
        let stride = variables
            .rng()
            .pick(&[0, 16, 64])
            .clamp(size * fields.len(), most);
        let position = variables.reserve(count * stride, size);
        let mut all = Vec::new();
        for node in 0..count {
            for (index, field) in fields.iter().enumerate() {
                let position = position + node * stride + index * size;
                all.push(variables.add_at(position, format!("node {node}: {field}"), size, 0));
            }
        }
        Self {
            first: all[0],
            stride,
        }
    }
}

/// Given the location `first` of a field in the first node, gives that field's location in the node
/// `distance` bytes further on. Overwrites `pointer`, which becomes the base register.
fn field_of(w: &mut Writer, pointer: Reg, first: Location, distance: Reg) -> Location {
    w.binary(Op::Add, pointer, first.base, distance);
    Location {
        base: pointer,
        ..first
    }
}

/// Craig, Landin and Hagersten's lock. A hart marks its node busy, swaps it into the tail, waits
/// for the previous tail node, and keeps that node for its next round. The swap has release
/// ordering and the poll's address depends on it, so no hart reads a stale busy mark.
pub fn clh_lock(variables: &mut Variables, members: &mut [Member]) {
    let nodes = Nodes::new(variables, variables.member_count() + 1, &["busy"]);
    let size = variables.atomic_size(2);
    let (tail, guarded) = (variables.add("tail", size, 0), GuardedWords::new(variables));
    for member in members {
        member.each_round(variables, WRITER_ROLE, |w, variables, round| {
            let (bases, one) = (round.bases(), w.constant(1));
            let own = w.variable(((round.member_index() + 1) * nodes.stride) as u64);
            let [before, pointer, seen] = [(); 3].map(|()| w.temporary());
            w.set_activity(Activity::Acquire);
            let busy = field_of(w, pointer, bases.at(nodes.first), own);
            w.store(busy, one);
            let release = Ordering::release(fence::W);
            atomics::update(w, Operation::Swap, before, bases.at(tail), own, release);
            let busy = field_of(w, pointer, bases.at(nodes.first), before);
            let taken = wait_for_zero(w, seen, busy);
            let releases = guarded.update(w, variables, round, taken);
            let busy = field_of(w, pointer, bases.at(nodes.first), own);
            signals::store_release(w, busy, Reg::ZERO, releases);
            w.copy(own, before);
        });
    }
}

/// Mellor-Crummey and Scott's lock. A hart swaps its node into the tail, links it to the one
/// before, and spins on its own node. Node 0 stands for none. The swap is a release of the node's
/// initial values, and each store to another hart's node has an address dependency on the read that
/// named that node.
pub fn mcs_lock(variables: &mut Variables, members: &mut [Member]) {
    let nodes = Nodes::new(
        variables,
        variables.member_count() + 1,
        &["waiting", "next"],
    );
    let size = variables.atomic_size(2);
    let size = if atomics::has_compare_and_swap(variables.supported(), size) {
        size
    } else {
        4
    };
    let (tail, guarded) = (variables.add("tail", size, 0), GuardedWords::new(variables));
    variables.expect(tail, |_| 0);
    let moved = |at: Location, by: usize| Location {
        offset: at.offset + by as i32,
        ..at
    };
    for member in members {
        member.each_round(variables, WRITER_ROLE, |w, variables, round| {
            let (tail, waiting) = (round.bases().at(tail), round.bases().at(nodes.first));
            let (next, distance) = (
                moved(waiting, waiting.size),
                (round.member_index() + 1) * nodes.stride,
            );
            let (own, other, pointer) = (w.constant(distance as u64), w.temporary(), w.temporary());
            let [entered, known, released] = [(); 3].map(|()| w.label());
            w.set_activity(Activity::Acquire);
            w.store(moved(next, distance), Reg::ZERO);
            w.store(moved(waiting, distance), own);
            atomics::update(
                w,
                Operation::Swap,
                other,
                tail,
                own,
                Ordering::release(fence::W),
            );
            w.branch(Op::Beq, other, Reg::ZERO, entered);
            w.conditionally(|w| {
                let link = field_of(w, pointer, next, other);
                w.store(link, own);
                wait_for_zero(w, other, moved(waiting, distance));
            });
            w.bind(entered);
            let taken = Loaded {
                value: other,
                has_aq: false,
            };
            let releases = guarded.update(w, variables, round, taken);
            ordering::order(w, releases, fence::W);
            w.load(other, moved(next, distance));
            w.branch(Op::Bne, other, Reg::ZERO, known);
            w.conditionally(|w| {
                atomics::compare_and_swap(w, other, tail, [own, Reg::ZERO], Ordering::RELAXED);
                w.branch(Op::Beq, other, own, released);
                signals::wait_until(w, other, moved(next, distance), |w, retry| {
                    w.branch(Op::Beq, other, Reg::ZERO, retry)
                });
                w.bind(known);
                let successor = field_of(w, pointer, waiting, other);
                w.store(successor, Reg::ZERO);
            });
            w.bind(released);
        });
    }
}
