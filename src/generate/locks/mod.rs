//! Real locks, counters and queues under contention.
//!
//! Why they raise no false alarm. Each algorithm is correct under RVWMO with the ordering that it
//! asks of [`ordering`](super::workload::ordering); its function says why. So however the harts
//! interleave, its invariants hold and its variables end with fixed values. Only those are logged,
//! and every register that the code writes counts as unpredictable. A section has one such phase at
//! most, so no other code writes its memory. The first hart initialises that memory before the
//! harts start together, and reads the final values after all have finished.
//!
//! Why they end. Each hart does a fixed number of rounds, and the algorithms cannot deadlock. So no
//! lock has to be fair: a hart that is passed over gets its turn when the others are done, and the
//! watchdog allows for all rounds one after the other. The manual lets an LR/SC loop starve while
//! another hart keeps writing nearby. Waiting harts only read, except at a test-and-set lock, whose
//! holder then uses no SC. All other writes are bounded by the rounds. So a run that does not end
//! has broken a promise of progress.

mod atomic_locks;
mod counters;
mod guarded;
mod member;
mod messages;
mod other_work;
mod plain_locks;
mod queue_locks;
mod relay;
mod variables;

pub use self::{
    member::Member,
    other_work::Bases,
    variables::{MAX_ARRAY_BYTES, Variable, Variables},
};
use super::{
    harts, rates,
    workload::{atomics, partial_barrier, results},
};
use crate::{
    emit::{Emitter, fragment, unsimulated},
    profile::Feature,
    program::{Algorithm, Workload},
};

/// The share of the sections that have a lock phase, at a weight of one.
const USUAL_RATE: f64 = 0.2;
/// The choices for each hart's number of rounds, with two harts. Most bugs need few rounds, but
/// some need long contention.
const ROUNDS: [u64; 8] = [6, 8, 12, 12, 16, 24, 48, 160];

/// What an algorithm needs of the core.
#[derive(Clone, Copy)]
enum Requirement {
    LoadsAndStores,
    Atomics,
    CompareAndSwap,
}

/// One lock, counter or queue algorithm: when it can be drawn, and the function that drafts its
/// code.
#[derive(Clone, Copy)]
struct Recipe {
    algorithm: Algorithm,
    /// How often the algorithm is drawn, relative to the others.
    rate: f64,
    /// The instructions that the core must have for the algorithm.
    needs: Requirement,
    /// The most harts that can take part.
    max_harts: usize,
    /// Drafts each hart's code. Drafts nothing if a role that the algorithm needs has no hart.
    draft: fn(&mut Variables, &mut [Member]),
}

/// Every lock, counter and queue algorithm that programs may use.
#[rustfmt::skip]
const RECIPES: [Recipe; 13] = {
    use {Algorithm::*, Requirement::*, atomic_locks as atomic, plain_locks as plain, queue_locks as queue};
    /// A constructor that lets each entry of the table fit on one line.
    const fn recipe(
        algorithm: Algorithm, rate: f64, needs: Requirement, max_harts: usize,
        draft: fn(&mut Variables, &mut [Member]),
    ) -> Recipe {
        Recipe { algorithm, rate, needs, max_harts, draft }
    }
    [
        recipe(SpinLock,         4.0, Atomics,        16, atomic::spin_lock),
        recipe(TicketLock,       2.0, Atomics,        16, atomic::ticket_lock),
        recipe(ClhLock,          0.7, Atomics,        16, queue::clh_lock),
        recipe(McsLock,          1.0, CompareAndSwap, 16, queue::mcs_lock),
        recipe(ReaderWriterLock, 1.0, Atomics,        16, atomic::reader_writer_lock),
        recipe(Counters,        10.0, Atomics,        16, counters::draft),
        recipe(TicketQueue,      1.0, Atomics,        16, messages::ticket_queue),
        recipe(PetersonLock,     1.0, LoadsAndStores, 2,  plain::peterson_lock),
        recipe(OneBitLock,       0.7, LoadsAndStores, 4,  plain::one_bit_lock),
        recipe(TokenRing,        0.5, LoadsAndStores, 16, plain::token_ring),
        recipe(SequenceLock,     1.5, LoadsAndStores, 16, messages::sequence_lock),
        recipe(RingBuffer,       1.0, LoadsAndStores, 2,  messages::ring_buffer),
        recipe(Relay,            1.0, LoadsAndStores, 4,  relay::draft),
    ]
};

/// With some probability, writes a phase in which harts contend for a lock, counter or queue.
/// Returns whether one was drawn.
pub fn phase(e: &mut Emitter) -> bool {
    let is_drawn = !e.map().arena.locks.is_empty() && rates::chance(e, Feature::Locks, USUAL_RATE);
    if is_drawn {
        fragment::code(e, Feature::Locks, |e| {
            let recipe = draw_recipe(e);
            contend(e, recipe)
        });
    }
    is_drawn
}

/// Writes a phase in which harts pass messages round, if the profile and its RAM allow locks.
pub fn relay_phase(e: &mut Emitter) {
    if !e.map().arena.locks.is_empty() && rates::chance(e, Feature::Locks, 1.0) {
        let recipe = RECIPES
            .into_iter()
            .find(|r| r.algorithm == Algorithm::Relay);
        fragment::code(e, Feature::Locks, |e| contend(e, recipe));
    }
}

/// Draws the harts that run `recipe`, and writes their code.
fn contend(e: &mut Emitter, recipe: Option<Recipe>) {
    let Some(recipe) = recipe.filter(|_| harts::all_have_room(e)) else {
        return;
    };
    let mut member_harts: Vec<_> = (0..e.profile().harts).collect();
    e.rng().shuffle(&mut member_harts);
    let some = 2 + e.rng().below(member_harts.len());
    let count = e
        .rng()
        .pick(&[2, some, member_harts.len(), member_harts.len()]);
    member_harts.truncate(count.min(recipe.max_harts));
    let rounds = (2 * e.rng().pick(&ROUNDS) / member_harts.len().clamp(2, 6) as u64).max(2);
    let mut variables = Variables::new(e, member_harts.len());
    let mut members = Vec::new();
    for (member_index, &hart) in member_harts.iter().enumerate() {
        e.select(hart);
        members.extend(fragment::optional_part(e, Feature::Locks, |e| {
            Member::draw(e, &variables, member_index, rounds)
        }));
    }
    if members.is_empty() {
        return;
    }
    (recipe.draft)(&mut variables, &mut members);
    if members.iter().all(Member::is_usable) && members.iter().any(Member::has_code) {
        write(e, recipe.algorithm, variables, members);
    }
}

/// Draws a lock, counter or queue algorithm for which the core has the instructions.
fn draw_recipe(e: &mut Emitter) -> Option<Recipe> {
    let has = |test: fn(_, usize) -> bool| test(e.supported(), 4);
    let (has_atomics, can_compare) = (
        has(atomics::has_updates),
        has(atomics::has_compare_and_swap),
    );
    let rates = RECIPES.map(|recipe| match recipe.needs {
        Requirement::Atomics if !has_atomics => (0.0, recipe),
        Requirement::CompareAndSwap if !can_compare => (0.0, recipe),
        _ => (recipe.rate, recipe),
    });
    e.rng().weighted(&rates)
}

/// Writes the drafted code of `members` into the program. The first that has code also initialises
/// the variables, and checks their final values.
pub fn write(e: &mut Emitter, algorithm: Algorithm, variables: Variables, members: Vec<Member>) {
    let members: Vec<_> = members.into_iter().filter(Member::has_code).collect();
    let harts: Vec<_> = members.iter().map(Member::hart).collect();
    let one_after_the_other = members.iter().map(Member::cost).sum();
    unsimulated::allow_waiting(e, one_after_the_other);

    e.select(harts[0]);
    variables.initialise(e);
    let prepared: Vec<_> = members.into_iter().map(|m| m.prepare(e)).collect();
    partial_barrier::synchronise(e, &harts);
    let mut participants = Vec::new();
    for (&hart, (code, role)) in harts.iter().zip(prepared) {
        e.select(hart);
        participants.push(code.write(e, role.to_owned()));
    }
    partial_barrier::wait_for_arrivals(e, &harts);
    variables.check_final_values(e);
    let workload = Workload {
        algorithm,
        variables: variables.describe(),
        participants,
    };
    results::workloads(e).push(workload);
}
