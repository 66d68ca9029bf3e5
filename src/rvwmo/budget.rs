//! The limit on the work of one check, and the ways in which a check stops early.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

/// The part of a check's budget that does not grow with the execution, in search steps. A search
/// step is a unit of work that takes about 10 ns.
pub const BASE_STEPS: u64 = 200_000_000;
/// The search steps that each event of the execution adds to a check's budget.
pub const STEPS_PER_EVENT: u64 = 8_000;
/// The number of search steps between two updates of a [`Meter`].
const STEPS_PER_METER_UPDATE: u64 = 1 << 20;

/// Why a check ended without a global memory order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The memory model forbids the execution.
    Forbidden,
    /// The budget of search steps ran out.
    OutOfSteps,
}

/// Lets another thread see how much of its budget a search has used, to display progress.
#[derive(Clone, Default)]
pub struct Meter(Arc<MeterState>);

/// A search's whole budget and what is left of it, in search steps.
#[derive(Default)]
struct MeterState {
    /// The search's whole budget, in search steps.
    limit: AtomicU64,
    /// The search steps that were left at the last update.
    left: AtomicU64,
}

impl Meter {
    pub fn percent_used(&self) -> u64 {
        let (limit, left) = (self.0.limit.load(Relaxed), self.0.left.load(Relaxed));
        limit.saturating_sub(left) / (limit / 100).max(1)
    }
}

/// The search steps that a check has left. The limit is in steps and not in time, so that every
/// machine gives the same verdict.
pub struct Budget {
    /// The search steps left until the next update of the meter.
    slice: u64,
    /// The search steps left once `slice` is used up.
    reserve: u64,
    /// The search steps that `at_most` has set aside until its closure returns.
    withheld: u64,
    /// Where another thread can watch how much of the budget is used, if one does.
    meter: Option<Meter>,
}

impl Budget {
    pub fn new(steps: u64) -> Self {
        Self::with_meter(None, steps)
    }

    /// A budget of `steps` that reports its use to `meter`, if there is one.
    pub(super) fn with_meter(meter: Option<Meter>, steps: u64) -> Self {
        if let Some(meter) = &meter {
            meter.0.limit.store(steps, Relaxed);
        }
        let mut budget = Self {
            slice: 0,
            reserve: 0,
            withheld: 0,
            meter,
        };
        budget.set_remaining(steps);
        budget
    }

    /// The search steps that may still be spent.
    pub fn remaining(&self) -> u64 {
        self.slice + self.reserve
    }

    /// Sets the search steps left, and shows them on the meter.
    fn set_remaining(&mut self, steps: u64) {
        (self.slice, self.reserve) = (
            steps.min(STEPS_PER_METER_UPDATE),
            steps.saturating_sub(STEPS_PER_METER_UPDATE),
        );
        if let Some(meter) = &self.meter {
            meter.0.left.store(steps + self.withheld, Relaxed);
        }
    }

    /// Deducts `steps` from the budget, or fails if too few are left.
    #[inline]
    pub fn charge(&mut self, steps: u64) -> Result<(), Stop> {
        match self.slice.checked_sub(steps) {
            Some(rest) => self.slice = rest,
            None => self.start_slice(steps)?,
        }
        Ok(())
    }

    /// The slow path of `charge`: deducts `steps` from the whole budget and updates the meter.
    #[cold]
    fn start_slice(&mut self, steps: u64) -> Result<(), Stop> {
        let rest = self.remaining().checked_sub(steps);
        self.set_remaining(rest.ok_or(Stop::OutOfSteps)?);
        Ok(())
    }

    /// Lets `work` spend at most `steps` of this budget.
    pub(super) fn at_most<T>(&mut self, steps: u64, work: impl FnOnce(&mut Self) -> T) -> T {
        let withheld = self.remaining().saturating_sub(steps);
        self.withheld += withheld;
        self.set_remaining(self.remaining() - withheld);
        let result = work(self);
        self.withheld -= withheld;
        self.set_remaining(self.remaining() + withheld);
        result
    }
}
