//! What a hart does in each round beside its algorithm, inside the critical section or outside.

use super::variables::{Variable, Variables};
use crate::{
    generate::workload::{
        atomics::{self, Operation},
        ordering::Ordering,
        sizes,
        walk::Walk,
        writer::{Location, Writer},
    },
    isa::{Op, Reg},
    program::{Activity, Invariant},
    random::Rng,
};

/// The variable name under which all harts find the counter of `Work::SharedCounter`.
const SHARED_COUNTER_NAME: &str = "tally of rounds";

/// A kind of work that is unrelated to the lock or queue under test, and disturbs its timing or its
/// lines.
#[derive(Clone, Copy)]
pub enum Work {
    /// A wait whose length changes each round, so that the harts drift against each other.
    Delay,
    /// Loads that evict a variable's line, or that stream through the RAM of the locks.
    Evictions,
    /// An increment of a counter that only this hart uses, placed among the shared variables.
    OwnCounter,
    /// An atomic addition to a counter of all harts.
    SharedCounter,
}

/// Work unrelated to the lock or queue under test, which a hart does in every round.
#[derive(Clone, Copy)]
pub struct OtherWork {
    /// Which kind of work it is.
    pub work: Work,
    /// Whether the work comes inside the critical section, or after it.
    pub is_inside: bool,
    /// Seeds the work's own random stream, so that dropping the work changes nothing else.
    pub seed: u64,
}

/// The base registers of the two memory regions that hold the shared variables.
#[derive(Clone, Copy)]
pub struct Bases(pub [Reg; 2]);

impl Bases {
    /// The base register, offset and size with which to access `variable`.
    pub fn at(self, variable: Variable) -> Location {
        Location {
            base: self.0[variable.region()],
            offset: variable.offset(),
            size: variable.size(),
        }
    }
}

impl OtherWork {
    /// Drafts the work. The caller must place it where it runs exactly once in each round of
    /// `hart`.
    pub fn draft(self, w: &mut Writer, variables: &mut Variables, bases: Bases, hart: usize) {
        let outer_rng = std::mem::replace(w.rng(), Rng::new(&[self.seed]));
        w.scope(|w| {
            w.set_activity(Activity::OtherWork);
            match self.work {
                Work::Delay => delay(w),
                Work::Evictions => evictions(w, variables),
                Work::OwnCounter => own_counter(w, variables, bases, hart),
                Work::SharedCounter => shared_counter(w, variables, bases),
            }
        });
        *w.rng() = outer_rng;
    }
}

/// Drafts an idle loop whose length changes from round to round.
fn delay(w: &mut Writer) {
    let (left, longest) = (w.temporary(), w.rng().pick(&[3, 7, 15, 31]));
    w.immediate(Op::Andi, left, w.rounds_left(), longest);
    let again = w.label_here();
    w.immediate(Op::Addi, left, left, -1);
    w.branch(Op::Bge, left, Reg::ZERO, again);
    w.draft().add_cost(longest as u64);
}

/// Drafts loads that evict a variable's line. Their values are unused, so they may hit any
/// variable.
fn evictions(w: &mut Writer, variables: &Variables) {
    let (profile, arena) = (w.profile(), &w.supported().map.arena.locks);
    let victim = variables.address(variables.any(w.rng())) / 4 * 4;
    let (cache, bytes) = (profile.cache, arena.end - arena.start);
    let sparse = cache.way_bytes.max(1 << (bytes / 32).ilog2());
    let step = w
        .rng()
        .pick(&[cache.line_bytes, cache.way_bytes, sparse])
        .min(bytes);
    let shared = |address| profile.memory.shared_address(address);
    let start = shared(arena.start + (victim - arena.start) % step);
    let end = start + bytes / step * step;
    let walk = Walk::new(w, start..end, shared(victim).min(end - step), step);
    let count = w.rng().pick(&[1, 2, 2 * cache.ways.min(8) as u64]);
    let (left, unused) = (w.temporary(), w.temporary());
    w.immediate(Op::Addi, left, Reg::ZERO, count as i32);
    w.count_down(left, count, |w| {
        walk.advance(w);
        w.immediate(Op::Lw, unused, walk.pointer(), 0);
    });
}

/// Drafts a check and an increment of a counter that only `hart` uses, among the shared variables.
fn own_counter(w: &mut Writer, variables: &mut Variables, bases: Bases, hart: usize) {
    let size = variables.plain_size(1);
    let counter = variables.add(format!("counter of hart {hart} alone"), size, 0);
    let (seen, written) = (w.temporary(), w.variable(0));
    let step = sizes::draw_increment(w.rng()) as i32 % 2048;
    w.load(seen, bases.at(counter));
    w.expect_equal(Invariant::OwnBits, seen, written, size);
    w.immediate(Op::Addi, written, written, step);
    w.store(bases.at(counter), written);
}

/// Drafts an atomic increment of the counter that all harts share, if atomics may be used here.
fn shared_counter(w: &mut Writer, variables: &mut Variables, bases: Bases) {
    if !atomics::can_update(w, 4) {
        return;
    }
    let known = variables.find(SHARED_COUNTER_NAME);
    let shared_counter = known.unwrap_or_else(|| variables.add(SHARED_COUNTER_NAME, 4, 0));
    variables.expect_added(shared_counter, w.context().times, 1);
    let (at, one) = (bases.at(shared_counter), w.constant(1));
    atomics::update(w, Operation::Add, Reg::ZERO, at, one, Ordering::RELAXED);
}
