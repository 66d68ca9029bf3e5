//! Accounts for the host's time by phase: generating, uploading, running, reading back and
//! checking.

use std::time::{Duration, Instant};

/// A stage in the handling of a program, for which the host's time is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Generating the program.
    Generate,
    /// Sending the program to the target.
    Upload,
    /// Waiting for the harts to run the program.
    Run,
    /// Reading the harts' registers.
    Snapshot,
    /// Reading logs and results from the SoC's memory.
    ReadBack,
    /// Judging the results.
    Check,
}

impl Phase {
    /// Each phase with its name in JSON.
    pub const ALL: [(Self, &str); 6] = [
        (Self::Generate, "generate"),
        (Self::Upload, "upload"),
        (Self::Run, "run"),
        (Self::Snapshot, "snapshot"),
        (Self::ReadBack, "read_back"),
        (Self::Check, "check"),
    ];
}

/// The time spent in each phase.
#[derive(Clone, Copy, Debug, Default)]
pub struct PhaseTimes([Duration; Phase::ALL.len()]);

impl PhaseTimes {
    /// Adds the time from `since` until now to `phase`, and sets `since` to now.
    pub fn add_elapsed(&mut self, phase: Phase, since: &mut Instant) {
        let now = Instant::now();
        self.0[phase as usize] += now - std::mem::replace(since, now);
    }

    pub fn seconds(&self, phase: Phase) -> f64 {
        self.0[phase as usize].as_secs_f64()
    }

    pub fn total_seconds(&self) -> f64 {
        self.0.iter().sum::<Duration>().as_secs_f64()
    }

    pub fn add(&mut self, other: &Self) {
        for (own, more) in self.0.iter_mut().zip(other.0) {
            *own += more;
        }
    }
}
