//! The limit on the work of one check, and the ways in which a check stops early.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

/// The part of a check's budget that does not grow with the execution. A step takes about 10 ns.
pub const BASE_STEPS: u64 = 200_000_000;
pub const STEPS_PER_EVENT: u64 = 8_000;
/// The steps between two updates of a [`Meter`].
const SLICE: u64 = 1 << 20;

/// Why a check ended without a global memory order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Forbidden,
    OutOfSteps,
}

/// Shows another thread how much of its limit a search has used.
#[derive(Clone, Default)]
pub struct Meter(Arc<MeterState>);

#[derive(Default)]
struct MeterState {
    limit: AtomicU64,
    left: AtomicU64,
}

impl Meter {
    pub fn percent_used(&self) -> u64 {
        let (limit, left) = (self.0.limit.load(Relaxed), self.0.left.load(Relaxed));
        limit.saturating_sub(left) / (limit / 100).max(1)
    }
}

/// The search steps that a check has left. Steps, unlike time, give the same verdict on every
/// machine.
pub struct Budget {
    /// The steps until the meter is updated, and those after that.
    slice: u64,
    reserve: u64,
    /// The steps that `at_most` keeps back.
    withheld: u64,
    meter: Option<Meter>,
}

impl Budget {
    pub fn new(steps: u64) -> Self {
        Self::shown_on(None, steps)
    }

    pub(super) fn shown_on(meter: Option<Meter>, steps: u64) -> Self {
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

    pub fn remaining(&self) -> u64 {
        self.slice + self.reserve
    }

    fn set_remaining(&mut self, steps: u64) {
        (self.slice, self.reserve) = (steps.min(SLICE), steps.saturating_sub(SLICE));
        if let Some(meter) = &self.meter {
            meter.0.left.store(steps + self.withheld, Relaxed);
        }
    }

    #[inline]
    pub fn charge(&mut self, steps: u64) -> Result<(), Stop> {
        match self.slice.checked_sub(steps) {
            Some(rest) => self.slice = rest,
            None => self.start_slice(steps)?,
        }
        Ok(())
    }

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
