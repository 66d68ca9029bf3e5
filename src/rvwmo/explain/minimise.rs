//! Shrinks a forbidden execution to a part that is forbidden by itself.
//!
//! Every edit only drops constraints, so if the whole had a legal order, the part would too. For
//! that to hold when a store is dropped, the bytes that were read or left in memory with its value
//! must become unknown.
//!
//! All releases of a lock write the same value, so dropping one would make every acquire's value
//! unknown. Whole critical sections are therefore dropped first: each remaining acquire still
//! follows a release, and reads the lock as free.

use rustc_hash::FxHashSet;

use super::cells::{CellValue, Cells};
use crate::profile::MemoryModel;
use crate::rvwmo::budget::{BASE_STEPS, Budget};
use crate::rvwmo::byte_mask::byte_mask;
use crate::rvwmo::checker::Checker;
use crate::rvwmo::execution::{Access, AccessKind, Bytes, Event, EventId, Execution};
use crate::rvwmo::locks::critical_sections;
use crate::rvwmo::verdict::Verdict;

/// The budget, in search steps, of all attempts to shrink an execution together.
const TOTAL_STEPS: u64 = 5 * BASE_STEPS;
/// The search steps charged for each event that an attempt copies.
const STEPS_PER_COPIED_EVENT: u64 = 10;

/// An execution with some of its events, dependencies and annotations dropped.
#[derive(Clone)]
pub struct SubExecution {
    /// The events that remain.
    pub execution: Execution,
    /// For each remaining event, by hart: its index among that hart's events before any were
    /// dropped.
    pub origins: Vec<Vec<usize>>,
}

/// Shrinks `execution`, which `model` forbids, to a small part that is forbidden by itself.
pub fn minimise(execution: &Execution, model: MemoryModel, checker: &mut Checker) -> SubExecution {
    let minimal = SubExecution::whole(execution);
    let mut minimiser = Minimiser {
        minimal,
        model,
        checker,
        steps: TOTAL_STEPS,
    };
    // Drop critical sections only if there are more than two, because it takes two to show that
    // mutual exclusion was broken.
    if execution.has_one_size() && critical_sections(execution).len() > 2 {
        minimiser.drop_critical_sections();
    }
    minimiser.try_edit(|execution| execution.final_values.clear());
    while minimiser.drop_events(DropUnit::Event) | minimiser.drop_details() {}
    let Execution {
        harts,
        initial,
        final_values,
    } = &mut minimiser.minimal.execution;
    let touched = harts
        .iter()
        .flatten()
        .filter_map(Event::access)
        .map(|access| access.address);
    let touched: FxHashSet<_> = touched
        .chain(final_values.iter().map(|bytes| bytes.address))
        .map(|address| address / 8)
        .collect();
    initial.retain(|bytes| touched.contains(&(bytes.address / 8)));
    minimiser.minimal
}

/// The smallest thing that a pass of the minimiser drops.
#[derive(Clone, Copy)]
enum DropUnit {
    /// A single access, fence or branch.
    Event,
    /// A lock acquire is dropped together with its release.
    CriticalSection,
}

/// The state of shrinking a forbidden execution.
struct Minimiser<'a> {
    /// The smallest execution found so far that is still forbidden.
    minimal: SubExecution,
    model: MemoryModel,
    checker: &'a mut Checker,
    /// The search steps left in the budget.
    steps: u64,
}

impl Minimiser<'_> {
    /// Applies `smaller` to the smallest execution so far, and keeps the result if the model still
    /// forbids it. Returns whether the result was kept.
    fn attempt(
        &mut self,
        unit: DropUnit,
        smaller: impl FnOnce(&SubExecution) -> SubExecution,
    ) -> bool {
        self.steps = self
            .steps
            .saturating_sub(STEPS_PER_COPIED_EVENT * self.minimal.len() as u64);
        if self.steps == 0 {
            return false;
        }
        let smaller = smaller(&self.minimal);
        let granted = self.steps.min(BASE_STEPS);
        let mut budget = Budget::new(granted);
        let (checker, execution) = (&mut self.checker, &smaller.execution);
        let is_forbidden = match unit {
            DropUnit::Event => {
                checker.check_within(execution, self.model, &mut budget) == Verdict::Forbidden
            }
            DropUnit::CriticalSection => checker.refutes(execution, self.model, &mut budget),
        };
        self.steps -= granted - budget.remaining();
        if is_forbidden {
            self.minimal = smaller;
        }
        is_forbidden
    }

    /// Drops as many whole critical sections of locks as leave the execution forbidden.
    fn drop_critical_sections(&mut self) {
        let unit = DropUnit::CriticalSection;
        if self.attempt(unit, |minimal| minimal.without_sections(|_| false)) {
            while self.drop_events(unit) {}
        }
    }

    /// Applies `edit` to the execution if the result is still forbidden. Returns whether it did.
    fn try_edit(&mut self, edit: impl FnOnce(&mut Execution)) -> bool {
        self.attempt(DropUnit::Event, |minimal| {
            let mut edited = minimal.clone();
            edit(&mut edited.execution);
            edited
        })
    }

    /// Tries to drop chunks of events, halving the chunk size each round. Later events are tried
    /// first, because they are less often needed.
    fn drop_events(&mut self, unit: DropUnit) -> bool {
        let before = self.minimal.len();
        let mut chunk = self
            .minimal
            .origins
            .iter()
            .map(Vec::len)
            .max()
            .unwrap_or(0)
            .next_power_of_two();
        while chunk > 0 {
            for hart in 0..self.minimal.origins.len() {
                for start in (0..self.minimal.origins[hart].len()).step_by(chunk).rev() {
                    let dropped =
                        |id: EventId| id.hart == hart && (start..start + chunk).contains(&id.index);
                    self.attempt(unit, |minimal| match unit {
                        DropUnit::Event => minimal.without(dropped),
                        DropUnit::CriticalSection => minimal.without_sections(dropped),
                    });
                }
            }
            chunk /= 2;
        }
        self.minimal.len() < before
    }

    /// Drops final values, dependencies and annotations, one at a time.
    fn drop_details(&mut self) -> bool {
        let mut dropped = false;
        for index in (0..self.minimal.execution.final_values.len()).rev() {
            dropped |= self.try_edit(|execution| _ = execution.final_values.remove(index));
        }
        for hart in 0..self.minimal.origins.len() {
            for index in 0..self.minimal.origins[hart].len() {
                let mut detail = 0;
                while let Some(weaker) = weaken(&self.minimal.execution.harts[hart][index], detail)
                {
                    if self.try_edit(|execution| execution.harts[hart][index] = weaker) {
                        dropped = true;
                    } else {
                        detail += 1;
                    }
                }
            }
        }
        dropped
    }
}

/// The event with its `detail`th dependency or annotation removed. `None` if it has too few.
fn weaken(event: &Event, detail: usize) -> Option<Event> {
    let mut event = event.clone();
    match &mut event {
        Event::Branch(sources) if detail < sources.len() => _ = sources.remove(detail),
        Event::Access(access) if detail < access.dependencies.len() => {
            _ = access.dependencies.remove(detail)
        }
        Event::Access(access) => {
            let annotations = [&mut access.acquire, &mut access.release];
            *annotations
                .into_iter()
                .filter(|set| **set)
                .nth(detail - access.dependencies.len())? = false;
        }
        _ => return None,
    }
    Some(event)
}

impl SubExecution {
    /// All of `execution`, with nothing dropped yet.
    pub fn whole(execution: &Execution) -> Self {
        let origins = execution
            .harts
            .iter()
            .map(|events| (0..events.len()).collect())
            .collect();
        Self {
            execution: execution.clone(),
            origins,
        }
    }

    /// The number of events of all harts together.
    fn len(&self) -> usize {
        self.origins.iter().map(Vec::len).sum()
    }

    /// A copy without the `dropped` events. Bytes that were read with a dropped store's value
    /// become unknown.
    pub fn without(&self, dropped: impl Fn(EventId) -> bool) -> Self {
        self.without_events_and_values(&LostValues::new(&self.execution, &dropped), dropped)
    }

    /// A copy without the `dropped` events. A lock's acquire and release are removed only as a
    /// pair, and all other accesses to a lock are removed too. The accesses must have one size.
    pub fn without_sections(&self, dropped: impl Fn(EventId) -> bool) -> Self {
        let (mut locks, mut kept) = (FxHashSet::default(), FxHashSet::default());
        for section in critical_sections(&self.execution) {
            let hart = section.hart;
            let halves = [section.acquire, section.release].map(|index| EventId { hart, index });
            locks.insert(section.lock);
            if !halves.into_iter().any(&dropped) {
                kept.extend(halves);
            }
        }
        let is_on_lock = |id: EventId| {
            let access = self.execution.harts[id.hart][id.index].access();
            access.is_some_and(|access| locks.contains(&access.address))
        };
        let lost = LostValues::new(&self.execution, |id| dropped(id) && !is_on_lock(id));
        let mut smaller = self.without_events_and_values(&lost, |id| {
            dropped(id) || is_on_lock(id) && !kept.contains(&id)
        });
        (smaller.execution.final_values).retain(|bytes| !locks.contains(&bytes.address));
        smaller
    }

    /// Removes the `dropped` events. Bytes that a remaining read may have taken from a dropped
    /// store, whose values are in `lost`, become unknown.
    fn without_events_and_values(
        &self,
        lost: &LostValues,
        dropped: impl Fn(EventId) -> bool,
    ) -> Self {
        let final_values = self
            .execution
            .final_values
            .iter()
            .flat_map(|bytes| {
                parts_outside(
                    *bytes,
                    lost.lost_bytes(
                        bytes.address,
                        byte_mask(bytes.address, bytes.size),
                        bytes.value,
                    ),
                )
            })
            .collect();
        let mut minimal = Self {
            execution: Execution {
                harts: Vec::new(),
                initial: self.execution.initial.clone(),
                final_values,
            },
            origins: Vec::new(),
        };
        for (hart, events) in self.execution.harts.iter().enumerate() {
            let (mut kept, mut origins) = (Vec::new(), Vec::new());
            // Each event's new index, or `None` if it was dropped or nothing can depend on it.
            let mut renumbered = vec![None; events.len()];
            let mut reserved = false;
            for (index, event) in events.iter().enumerate() {
                let keep = !dropped(EventId { hart, index });
                if event
                    .access()
                    .is_some_and(|access| access.kind == AccessKind::LoadReserved)
                {
                    reserved = keep;
                }
                if !keep {
                    continue;
                }
                let mut event = event.clone();
                let renumber =
                    |on: &mut u32| renumbered[*on as usize].map(|new| *on = new).is_some();
                match &mut event {
                    Event::Fence(_) => {}
                    Event::Branch(sources) => sources.retain(renumber),
                    Event::Access(access) => {
                        access
                            .dependencies
                            .retain(|dependency| renumber(&mut dependency.on));
                        access.known &=
                            !(lost.lost_bytes(access.address, access.known_mask(), access.read)
                                >> (access.address % 8));
                        if access.kind == AccessKind::StoreConditional && !reserved {
                            *access = Access {
                                kind: AccessKind::Store,
                                acquire: false,
                                ..access.clone()
                            };
                        }
                        renumbered[index] =
                            (access.kind != AccessKind::Store).then_some(kept.len() as u32);
                    }
                }
                kept.push(event);
                origins.push(self.origins[hart][index]);
            }
            minimal.execution.harts.push(kept);
            minimal.origins.push(origins);
        }
        minimal
    }
}

/// The values that the dropped stores wrote.
struct LostValues {
    /// How the execution's accesses divide each doubleword into runs of bytes that none splits.
    cells: Cells,
    /// Each value that a dropped store wrote, cell by cell.
    values: FxHashSet<CellValue>,
}

impl LostValues {
    fn new(execution: &Execution, dropped: impl Fn(EventId) -> bool) -> Self {
        let cells = Cells::new(execution);
        let stores = execution
            .accesses()
            .filter(|&(id, access)| access.kind.writes() && dropped(id));
        let values = stores
            .flat_map(|(_, store)| cells.split(store.address, store.byte_mask(), store.written))
            .collect();
        Self { cells, values }
    }

    /// The bytes of the mask `set` in which `value` may have come from a dropped store.
    fn lost_bytes(&self, address: u64, set: u8, value: u64) -> u8 {
        let lost = self
            .cells
            .split(address, set, value)
            .filter(|cell| self.values.contains(cell));
        lost.fold(0, |byte_mask, cell| byte_mask | cell.byte_mask)
    }
}

/// The aligned parts of a value that lie outside the byte mask `lost`.
fn parts_outside(bytes: Bytes, lost: u8) -> Vec<Bytes> {
    let all = byte_mask(bytes.address, bytes.size);
    match all & lost {
        0 => vec![bytes],
        some if some == all => Vec::new(),
        _ => {
            let size = bytes.size / 2;
            let high = Bytes {
                address: bytes.address + u64::from(size),
                size,
                value: bytes.value >> (8 * size),
            };
            [
                parts_outside(Bytes { size, ..bytes }, lost),
                parts_outside(high, lost),
            ]
            .concat()
        }
    }
}
