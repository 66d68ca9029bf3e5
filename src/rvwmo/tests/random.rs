//! Random executions. Their accesses are put in a random order, which decides what each load reads.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::rvwmo::ppo::Pair;
use crate::rvwmo::{
    Access, AccessKind, Bytes, Dependency, DependencyKind, Event, EventId, Execution, Fence, Rule,
};

pub type Rng = Xoshiro256PlusPlus;

/// The parameters of a random execution.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub harts: usize,
    /// The number of accesses that each hart makes.
    pub accesses: usize,
    /// The size of the memory that the harts share, in doublewords.
    pub doublewords: u64,
    /// The access sizes to choose from, in bytes.
    pub sizes: &'static [u8],
    /// The probability of each kind of ordering (fence, annotation, dependency) at an access.
    pub ordering: f64,
    /// The probability that an access is an AMO or LR.
    pub atomics: f64,
    /// Stored bytes count up modulo this number, so a small one makes stores write equal values.
    pub values: u8,
}

/// Random accesses, fences and dependencies, with no values yet.
pub fn program(rng: &mut Rng, shape: Shape) -> Execution {
    let harts = (0..shape.harts).map(|_| hart(rng, shape)).collect();
    Execution {
        harts,
        ..Execution::default()
    }
}

/// One hart's random accesses, fences and branches, with no values yet.
fn hart(rng: &mut Rng, shape: Shape) -> Vec<Event> {
    let mut events = Vec::new();
    let mut results: Vec<u32> = Vec::new();
    let mut reserved = None;
    for _ in 0..shape.accesses {
        if rng.random_bool(shape.ordering) {
            let sets = Fence::from_sets(rng.random_range(1..4), rng.random_range(1..4));
            events.push(Event::Fence(
                *[sets, sets, Fence::FULL, Fence::TSO].choose(rng).unwrap(),
            ));
        }
        let recent = &results[results.len().saturating_sub(4)..];
        if let Some(&on) = recent
            .choose(rng)
            .filter(|_| rng.random_bool(shape.ordering / 2.0))
        {
            events.push(Event::Branch([on].into_iter().collect()));
        }
        let size = *shape.sizes.choose(rng).unwrap();
        let mut place = (
            rng.random_range(0..shape.doublewords * 8) & !(u64::from(size) - 1),
            size,
        );
        let kind = if let Some(same) = reserved.take_if(|_| rng.random_bool(0.7)) {
            place = if rng.random_bool(0.7) { same } else { place };
            AccessKind::StoreConditional
        } else if rng.random_bool(shape.atomics) {
            *[AccessKind::Amo, AccessKind::Amo, AccessKind::LoadReserved]
                .choose(rng)
                .unwrap()
        } else {
            *[AccessKind::Load, AccessKind::Store].choose(rng).unwrap()
        };
        let mut access = Access::new(kind, place.0, place.1, 0, 0);
        let annotated = if kind.is_atomic() {
            shape.ordering
        } else {
            shape.ordering / 4.0
        };
        access.acquire = rng.random_bool(annotated);
        access.release = rng.random_bool(annotated);
        access.rcsc = (access.acquire || access.release) && rng.random_bool(0.5);
        if rng.random_bool(0.03) {
            access.known = rng.random();
        }
        for through in [
            DependencyKind::Address,
            DependencyKind::Data,
            DependencyKind::Time,
        ] {
            let chance = match through {
                DependencyKind::Data if !kind.writes() => 0.0,
                DependencyKind::Time => shape.ordering / 8.0,
                _ => shape.ordering,
            };
            if let Some(&on) = recent.choose(rng).filter(|_| rng.random_bool(chance)) {
                access.dependencies.push(Dependency { on, kind: through });
            }
        }
        if kind == AccessKind::LoadReserved {
            reserved = Some(place);
        }
        if kind != AccessKind::Store {
            results.push(events.len() as u32);
        }
        events.push(Event::Access(access));
    }
    events
}

/// Gives the accesses the values of a random order that keeps `rules`, among accesses at most
/// `window` apart in their hart. With all rules the result is legal: loads of the same bytes stay
/// in order, only plain stores with no dependency are forwarded, and an SC that must fail is
/// turned into a store.
pub fn assign_values(
    rng: &mut Rng,
    execution: &mut Execution,
    shape: Shape,
    rules: &[Rule],
    window: usize,
) {
    let size = shape.doublewords as usize * 8;
    let mut memory: Vec<u8> = (0..size)
        .map(|_| rng.random_range(0..shape.values))
        .collect();
    let mut counters = memory.clone();
    execution.initial = doublewords(&memory);
    let mut pending = vec![Vec::new(); shape.harts];
    for (hart, events) in execution.harts.iter_mut().enumerate() {
        for (index, event) in events.iter_mut().enumerate() {
            let Event::Access(access) = event else {
                continue;
            };
            pending[hart].push(index);
            access.written = 0;
            for (shift, counter) in (0..)
                .step_by(8)
                .zip(&mut counters[span(access)])
                .filter(|_| access.kind.writes())
            {
                *counter = (*counter + 1) % shape.values;
                access.written |= u64::from(*counter) << shift;
            }
        }
    }
    let mut reservations: Vec<Option<Access>> = vec![None; shape.harts];
    let speeds: Vec<f64> = (0..shape.harts)
        .map(|_| rng.random_range(0.3..1.0))
        .collect();
    while pending.iter().any(|left| !left.is_empty()) {
        let hart = rng.random_range(0..shape.harts);
        if pending[hart].is_empty() || !rng.random_bool(speeds[hart]) {
            continue;
        }
        let slot = rng.random_range(0..pending[hart].len().min(window));
        let (earlier, b) = (&pending[hart][..slot], pending[hart][slot]);
        let events = &execution.harts[hart];
        if earlier
            .iter()
            .any(|&a| must_wait(events, EventId { hart, index: a }, b, rules))
        {
            continue;
        }
        let mut access = events[b].access().unwrap().clone();
        let mut seen = memory.clone();
        earlier
            .iter()
            .filter_map(|&a| events[a].access())
            .for_each(|own| write(&mut seen, own));
        access.read = seen[span(&access)]
            .iter()
            .rfold(0, |value, &byte| value << 8 | u64::from(byte));
        match access.kind {
            // Write back some or all bytes unchanged, as `amomax` and `amoor` often do.
            AccessKind::Amo if rng.random_bool(0.4) => {
                access.written = access.read ^ rng.random_range(0..2)
            }
            AccessKind::LoadReserved => reservations[hart] = Some(access.clone()),
            AccessKind::StoreConditional
                if reservations[hart].take().is_none() && rules.contains(&Rule::Paired) =>
            {
                (access.kind, access.acquire) = (AccessKind::Store, false);
            }
            _ => {}
        }
        write(&mut memory, &access);
        for (other, reservation) in reservations.iter_mut().enumerate() {
            reservation
                .take_if(|lr| other != hart && access.kind.writes() && lr.overlap(&access) != 0);
        }
        execution.harts[hart][b] = Event::Access(access);
        pending[hart].remove(slot);
    }
    execution.final_values = doublewords(&memory);
}

/// Whether the access at index `b` must take effect after the `earlier` one of its hart, under
/// `rules`.
fn must_wait(events: &[Event], earlier: EventId, b: usize, rules: &[Rule]) -> bool {
    let (first, second) = (
        events[earlier.index].access().unwrap(),
        events[b].access().unwrap(),
    );
    let pair = Pair {
        events,
        hart: earlier.hart,
        a: earlier.index,
        b,
        source: &|_, _| None,
    };
    let reserves = |access: &Access| {
        matches!(
            access.kind,
            AccessKind::LoadReserved | AccessKind::StoreConditional
        )
    };
    let same_bytes = match first.kind {
        AccessKind::Load | AccessKind::LoadReserved => Some(Rule::ReadRead),
        AccessKind::Amo | AccessKind::StoreConditional => Some(Rule::ReadsAtomic),
        AccessKind::Store if reserves(second) => Some(Rule::Paired),
        AccessKind::Store => (!first.dependencies.is_empty()).then_some(Rule::ReadsDependentStore),
    };
    rules.iter().any(|&rule| {
        rule.orders(&pair)
            || (first.overlap(second) != 0 && same_bytes == Some(rule))
            || (rule == Rule::Paired && reserves(first) && reserves(second))
    })
}

/// The byte addresses that `access` touches.
fn span(access: &Access) -> std::ops::Range<usize> {
    access.address as usize..access.address as usize + usize::from(access.size)
}

/// Stores the access's written value in `memory`, if it writes.
fn write(memory: &mut [u8], access: &Access) {
    if access.kind.writes() {
        memory[span(access)].copy_from_slice(&access.written.to_le_bytes()[..access.size.into()]);
    }
}

/// `memory` as a list of doubleword values, from address 0 on.
fn doublewords(memory: &[u8]) -> Vec<Bytes> {
    let values = memory
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| u64::from_le_bytes(bytes));
    (0..)
        .step_by(8)
        .zip(values)
        .map(|(address, value)| Bytes {
            address,
            size: 8,
            value,
        })
        .collect()
}
