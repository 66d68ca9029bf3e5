//! The limit on the work of one check, and the ways in which a check stops early.

/// The part of a check's budget that does not grow with the execution. A step takes about 10 ns.
pub const BASE_STEPS: u64 = 100_000_000;
const STEPS_PER_EVENT: u64 = 4_000;

/// Why a check ended without a global memory order.
#[derive(Clone, Copy, Debug)]
pub enum Stop {
    Forbidden,
    OutOfSteps,
}

/// The search steps that a check has left. Steps, unlike time, give the same verdict on every
/// machine.
pub struct Budget(u64);

impl Budget {
    pub fn new(steps: u64) -> Self {
        Self(steps)
    }

    /// The budget of one check of an execution with this many events.
    pub fn for_events(events: usize) -> Self {
        Self(BASE_STEPS + STEPS_PER_EVENT * events as u64)
    }

    pub fn remaining(&self) -> u64 {
        self.0
    }

    #[inline]
    pub fn charge(&mut self, steps: u64) -> Result<(), Stop> {
        self.0 = self.0.checked_sub(steps).ok_or(Stop::OutOfSteps)?;
        Ok(())
    }
}
