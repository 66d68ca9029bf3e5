//! Recognises locks, whose critical sections cannot overlap in a legal order.
//!
//! Call a word's initial value *free*. The word is a lock if, silent AMOs apart, each hart's writes
//! to it alternate: an *acquire*, which atomically reads free and writes something else, and then a
//! *release*, which writes free. Ppo rule 1 keeps each hart's writes to it in order. So while the
//! word is free only an acquire can come next, and after an acquire only that hart's release can.
//!
//! This fact spares the search from choosing which of thousands of releases an acquire read. It
//! needs only the constraint that no write to the lock comes between an acquire and its release.

use rustc_hash::{FxHashMap, FxHashSet};

use super::execution::{Access, AccessKind, Event, EventId, Execution};
use super::graph::{Candidate, Graph, NONE, Node, Read};
use super::ppo::{Pair, Rule};
use crate::profile::MemoryModel;

/// A value counts as common if more than this many stores write it to the same word.
const MAX_STORES_OF_RARE_VALUE: u32 = 8;
/// The longest critical section whose inner accesses are examined. The limit exists because testing
/// whether ppo orders two events takes time in proportion to their distance.
const MAX_SECTION_EVENTS: usize = 64;

/// A hart's hold of a lock: the access that takes the lock, and the one that frees it.
#[derive(Clone, Copy)]
pub struct CriticalSection {
    /// The address of the lock word.
    pub lock: u64,
    pub hart: usize,
    /// The index, among the hart's events, of the AMO that takes the lock.
    pub acquire: usize,
    /// The index, among the hart's events, of the write that frees the lock.
    pub release: usize,
}

/// The critical sections of all locks. The execution's accesses must have one size.
pub fn critical_sections(execution: &Execution) -> Vec<CriticalSection> {
    let mut sections = Vec::new();
    let mut free_values = FxHashMap::default();
    let mut not_locks = FxHashSet::default();
    // For each lock that a hart currently holds, the access that took it, keyed by hart and lock.
    let mut held = FxHashMap::default();
    for (EventId { hart, index }, access) in writes(execution) {
        let lock = access.address;
        let free = *(free_values.entry(lock))
            .or_insert_with(|| execution.initial_value(lock, access.size));
        let takes_free = access.kind == AccessKind::Amo && access.known_value() == Some(free);
        let frees = access.kind != AccessKind::StoreConditional && access.written_value() == free;
        match held.remove(&(hart, lock)) {
            None if takes_free => _ = held.insert((hart, lock), index),
            Some(acquire) if frees => sections.push(CriticalSection {
                lock,
                hart,
                acquire,
                release: index,
            }),
            _ => _ = not_locks.insert(lock),
        }
    }
    sections.retain(|section| !not_locks.contains(&section.lock));
    sections
}

/// Every access that writes memory, except AMOs that write back the value that they read.
fn writes(execution: &Execution) -> impl Iterator<Item = (EventId, &Access)> {
    let accesses = execution.accesses();
    accesses.filter(|(_, access)| access.kind.writes() && !access.is_silent_amo())
}

/// How many stores wrote each value, by address and value.
fn count_stores(execution: &Execution) -> FxHashMap<(u64, u64), u32> {
    let mut stores = FxHashMap::default();
    for (_, access) in writes(execution) {
        *(stores.entry((access.address, access.written_value()))).or_default() += 1;
    }
    stores
}

/// Whether a critical section stores to a word and then reads back a different value, which is only
/// ever stored under the same lock. The two critical sections would then have to overlap.
pub fn has_intruding_store(
    execution: &Execution,
    sections: &[CriticalSection],
    model: MemoryModel,
) -> bool {
    let mut guarded_stores: FxHashMap<_, u32> = FxHashMap::default();
    let mut changed_values = Vec::new();
    for section in sections {
        let follows_acquire = |index| section.follows_acquire(index, execution, model);
        let precedes_release = |index| section.precedes_release(index, execution, model);
        let mut own_stores = FxHashMap::default();
        for (index, access) in section.accesses(execution) {
            if let Some(value) = access.known_value()
                && let Some(&(store, stored)) = own_stores.get(&access.address)
                && value != stored
                && follows_acquire(store)
                && precedes_release(index)
            {
                changed_values.push((section.lock, (access.address, value)));
            }
            if access.kind.writes() && !access.is_silent_amo() {
                let value = access.written_value();
                own_stores.insert(access.address, (index, value));
                let count = guarded_stores.entry((section.lock, (access.address, value)));
                *count.or_default() += u32::from(follows_acquire(index) && precedes_release(index));
            }
        }
    }
    let stores = count_stores(execution);
    (changed_values.iter()).any(|key| guarded_stores.get(key) == stores.get(&key.1))
}

/// A copy of the execution in which the value read is unknown for every read of a lock, and of a
/// value that many stores write. That only drops constraints, so if the copy is forbidden, the
/// original is too.
pub fn without_common_values(execution: &Execution, sections: &[CriticalSection]) -> Execution {
    let locks: FxHashSet<u64> = sections.iter().map(|section| section.lock).collect();
    let stores = count_stores(execution);
    let is_common = |address, value| {
        locks.contains(&address)
            || stores
                .get(&(address, value))
                .is_some_and(|&n| n > MAX_STORES_OF_RARE_VALUE)
    };
    let mut relaxed = execution.clone();
    for event in relaxed.harts.iter_mut().flatten() {
        if let Event::Access(access) = event
            && access.kind.reads()
            && (access.known_value()).is_none_or(|value| is_common(access.address, value))
        {
            // Turn a silent AMO (one that writes what it read) into a load. With its read value
            // unknown, it would otherwise count as a write to the lock.
            if access.is_silent_amo() {
                access.kind = AccessKind::Load;
            }
            access.known = 0;
        }
    }
    (relaxed.final_values).retain(|bytes| !locks.contains(&bytes.address));
    relaxed
}

impl CriticalSection {
    /// The accesses between the acquire and the release, with their indices. Empty if the section
    /// is longer than `MAX_SECTION_EVENTS`.
    pub fn accesses<'a>(
        &self,
        execution: &'a Execution,
    ) -> impl Iterator<Item = (usize, &'a Access)> + use<'a> {
        let events = &execution.harts[self.hart];
        let inside = Some(self.acquire + 1..self.release);
        let inside = inside.filter(|inside| inside.len() <= MAX_SECTION_EVENTS);
        (inside.into_iter().flatten()).filter_map(|index| Some((index, events[index].access()?)))
    }

    /// Whether preserved program order keeps the hart's event at `index` after the lock's acquire.
    pub fn follows_acquire(&self, index: usize, execution: &Execution, model: MemoryModel) -> bool {
        self.is_ordered(self.acquire, index, execution, model)
    }

    /// Whether preserved program order keeps the hart's event at `index` before the lock's release.
    pub fn precedes_release(
        &self,
        index: usize,
        execution: &Execution,
        model: MemoryModel,
    ) -> bool {
        self.is_ordered(index, self.release, execution, model)
    }

    /// Whether some ppo rule orders the hart's events at indices `a` and `b`, whichever stores they
    /// read from.
    fn is_ordered(&self, a: usize, b: usize, execution: &Execution, model: MemoryModel) -> bool {
        let pair = Pair {
            events: &execution.harts[self.hart],
            hart: self.hart,
            a,
            b,
            source: &|_, _| None,
        };
        Rule::of(model).any(|rule| rule.orders(&pair))
    }

    /// Keeps other stores to the lock out of this section, by making the release a reader of the
    /// acquire's value. The release must have no read of its own.
    pub fn exclude_other_stores(&self, graph: &mut Graph) {
        let first = graph.harts[self.hart].start;
        let (store, reader) = (first + self.acquire as Node, first + self.release as Node);
        let (read, candidate) = (graph.reads.len() as u32, graph.candidates.len() as u32);
        let acquire = &mut graph.nodes[store as usize];
        graph.reads.push(Read {
            reader,
            open_until: reader,
            location: acquire.location,
            cells: acquire.writes,
            candidates: candidate..candidate + 1,
            prior_stores: 0..0,
            first_earlier: NONE,
            first_later: NONE,
        });
        graph.candidates.push(Candidate {
            read,
            store,
            predecessor: store,
            next: std::mem::replace(&mut acquire.first_candidate, candidate),
        });
        let release = &mut graph.nodes[reader as usize];
        (release.first_read, release.read_count) = (read, 1);
    }
}
