//! Cuts a forbidden execution down to a part that is forbidden by itself.
//!
//! Every cut only drops constraints, so a legal order of the whole would give one of the part.
//! That takes care in one place: when a store goes, so does all knowledge of the bytes that were
//! read, or left in memory, with its value.

use rustc_hash::FxHashSet;

use super::runs::{Run, Runs};
use crate::profile::MemoryModel;
use crate::rvwmo::execution::lanes;
use crate::rvwmo::{
    Access, BASE_STEPS, Budget, Bytes, Checker, Event, EventId, Execution, Kind, Verdict,
};

/// The budget of all attempts together, and what one attempt pays for each event that it copies.
const TOTAL_STEPS: u64 = 10 * BASE_STEPS;
const STEPS_TO_COPY: u64 = 10;

#[derive(Clone)]
pub struct Cut {
    pub execution: Execution,
    /// For each event, its index in the original hart.
    pub origins: Vec<Vec<usize>>,
}

pub fn minimise(execution: &Execution, model: MemoryModel, checker: &mut Checker) -> Cut {
    let cut = Cut::whole(execution);
    let mut cutter = Cutter {
        cut,
        model,
        checker,
        steps: TOTAL_STEPS,
    };
    cutter.try_edit(|execution| execution.last.clear());
    while cutter.drop_events() | cutter.drop_details() {}
    let Execution {
        harts,
        initial,
        last,
    } = &mut cutter.cut.execution;
    let touched = harts
        .iter()
        .flatten()
        .filter_map(Event::access)
        .map(|access| access.address);
    let touched: FxHashSet<_> = touched
        .chain(last.iter().map(|bytes| bytes.address))
        .map(|address| address / 8)
        .collect();
    initial.retain(|bytes| touched.contains(&(bytes.address / 8)));
    cutter.cut
}

struct Cutter<'a> {
    cut: Cut,
    model: MemoryModel,
    checker: &'a mut Checker,
    steps: u64,
}

impl Cutter<'_> {
    /// Keeps the smaller execution if it is still forbidden.
    fn attempt(&mut self, smaller: impl FnOnce(&Cut) -> Cut) -> bool {
        self.steps = self
            .steps
            .saturating_sub(STEPS_TO_COPY * self.cut.len() as u64);
        if self.steps == 0 {
            return false;
        }
        let smaller = smaller(&self.cut);
        let granted = self.steps.min(BASE_STEPS);
        let mut budget = Budget(granted);
        let verdict = self
            .checker
            .check_within(&smaller.execution, self.model, &mut budget);
        self.steps -= granted - budget.0;
        if verdict == Verdict::Forbidden {
            self.cut = smaller;
        }
        verdict == Verdict::Forbidden
    }

    fn try_edit(&mut self, edit: impl FnOnce(&mut Execution)) -> bool {
        self.attempt(|cut| {
            let mut edited = cut.clone();
            edit(&mut edited.execution);
            edited
        })
    }

    /// Drops runs of events, ever shorter, from the end first: later events matter less often.
    fn drop_events(&mut self) -> bool {
        let before = self.cut.len();
        let mut run = self
            .cut
            .origins
            .iter()
            .map(Vec::len)
            .max()
            .unwrap_or(0)
            .next_power_of_two();
        while run > 0 {
            for hart in 0..self.cut.origins.len() {
                for start in (0..self.cut.origins[hart].len()).step_by(run).rev() {
                    self.attempt(|cut| {
                        cut.without(|id| {
                            id.hart == hart && (start..start + run).contains(&id.index)
                        })
                    });
                }
            }
            run /= 2;
        }
        self.cut.len() < before
    }

    /// Drops final values, dependencies and annotations, one at a time.
    fn drop_details(&mut self) -> bool {
        let mut dropped = false;
        for index in (0..self.cut.execution.last.len()).rev() {
            dropped |= self.try_edit(|execution| _ = execution.last.remove(index));
        }
        for hart in 0..self.cut.origins.len() {
            for index in 0..self.cut.origins[hart].len() {
                let mut detail = 0;
                while let Some(weaker) = weaken(&self.cut.execution.harts[hart][index], detail) {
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

/// The event without one of its dependencies or annotations, if it has that many.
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

impl Cut {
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

    fn len(&self) -> usize {
        self.origins.iter().map(Vec::len).sum()
    }

    pub fn without(&self, dropped: impl Fn(EventId) -> bool) -> Self {
        let lost = LostValues::new(&self.execution, &dropped);
        let last = self
            .execution
            .last
            .iter()
            .flat_map(|bytes| {
                outside(
                    *bytes,
                    lost.among(bytes.address, lanes(bytes.address, bytes.size), bytes.value),
                )
            })
            .collect();
        let mut cut = Self {
            execution: Execution {
                harts: Vec::new(),
                initial: self.execution.initial.clone(),
                last,
            },
            origins: Vec::new(),
        };
        for (hart, events) in self.execution.harts.iter().enumerate() {
            let (mut kept, mut origins) = (Vec::new(), Vec::new());
            // Each event's new index, if others can still depend on it.
            let mut renumbered = vec![None; events.len()];
            let mut reserved = false;
            for (index, event) in events.iter().enumerate() {
                let keep = !dropped(EventId { hart, index });
                if event
                    .access()
                    .is_some_and(|access| access.kind == Kind::LoadReserved)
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
                            !(lost.among(access.address, access.known_lanes(), access.read)
                                >> (access.address % 8));
                        if access.kind == Kind::StoreConditional && !reserved {
                            *access = Access {
                                kind: Kind::Store,
                                acquire: false,
                                ..access.clone()
                            };
                        }
                        renumbered[index] =
                            (access.kind != Kind::Store).then_some(kept.len() as u32);
                    }
                }
                kept.push(event);
                origins.push(self.origins[hart][index]);
            }
            cut.execution.harts.push(kept);
            cut.origins.push(origins);
        }
        cut
    }
}

/// What the dropped stores wrote.
struct LostValues {
    runs: Runs,
    values: FxHashSet<Run>,
}

impl LostValues {
    fn new(execution: &Execution, dropped: impl Fn(EventId) -> bool) -> Self {
        let runs = Runs::new(execution);
        let stores = execution
            .accesses()
            .filter(|&(id, access)| access.kind.writes() && dropped(id));
        let values = stores
            .flat_map(|(_, store)| runs.split(store.address, store.lanes(), store.written))
            .collect();
        Self { runs, values }
    }

    /// The lanes of `set` in which `value` may have come from a dropped store.
    fn among(&self, address: u64, set: u8, value: u64) -> u8 {
        let lost = self
            .runs
            .split(address, set, value)
            .filter(|run| self.values.contains(run));
        lost.fold(0, |lanes, run| lanes | run.lanes)
    }
}

/// The parts of a value outside the lanes `lost`.
fn outside(bytes: Bytes, lost: u8) -> Vec<Bytes> {
    let all = lanes(bytes.address, bytes.size);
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
            [outside(Bytes { size, ..bytes }, lost), outside(high, lost)].concat()
        }
    }
}
