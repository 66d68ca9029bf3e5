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

const TALLY: &str = "tally of rounds";

#[derive(Clone, Copy)]
pub enum Work {
    /// A wait whose length changes each round, so that the harts drift against each other.
    Delay,
    /// Loads that evict a variable's line, or that stream through the arena.
    Evictions,
    /// A counter of the hart's own among the shared variables.
    OwnCounter,
    /// An atomic addition to a counter of all harts.
    Tally,
}

#[derive(Clone, Copy)]
pub struct OtherWork {
    pub work: Work,
    pub is_inside: bool,
    /// The work has a random stream of its own, so that dropping it changes nothing else.
    pub seed: u64,
}

/// The registers that point at the two windows of variables.
#[derive(Clone, Copy)]
pub struct Bases(pub [Reg; 2]);

impl Bases {
    pub fn at(self, variable: Variable) -> Location {
        Location {
            base: self.0[variable.window()],
            offset: variable.offset(),
            size: variable.size(),
        }
    }
}

impl OtherWork {
    /// The code must run exactly once in each round of `hart`.
    pub fn draft(self, w: &mut Writer, variables: &mut Variables, bases: Bases, hart: usize) {
        let outer_rng = std::mem::replace(w.rng(), Rng::new(&[self.seed]));
        w.scope(|w| {
            w.begin(Activity::OtherWork);
            match self.work {
                Work::Delay => delay(w),
                Work::Evictions => evictions(w, variables),
                Work::OwnCounter => own_counter(w, variables, bases, hart),
                Work::Tally => tally(w, variables, bases),
            }
        });
        *w.rng() = outer_rng;
    }
}

fn delay(w: &mut Writer) {
    let (left, longest) = (w.temporary(), w.rng().pick(&[3, 7, 15, 31]));
    w.immediate(Op::Andi, left, w.rounds_left(), longest);
    let again = w.here();
    w.immediate(Op::Addi, left, left, -1);
    w.branch(Op::Bge, left, Reg::ZERO, again);
    w.draft().add_cost(longest as u64);
}

/// The loaded values are not used, so the loads may hit anything in the arena.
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

fn tally(w: &mut Writer, variables: &mut Variables, bases: Bases) {
    if !atomics::can_update(w, 4) {
        return;
    }
    let known = variables.find(TALLY);
    let tally = known.unwrap_or_else(|| variables.add(TALLY, 4, 0));
    variables.expect_added(tally, w.context().times, 1);
    let (at, one) = (bases.at(tally), w.constant(1));
    atomics::update(w, Operation::Add, Reg::ZERO, at, one, Ordering::RELAXED);
}
