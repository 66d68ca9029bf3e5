//! One run of a self-checking ELF, which reports through `tohost`, and how a backend detects the
//! end of that run.

use crate::program::{Assertion, elf::Executable};

/// A request to run a self-checking ELF once.
#[derive(Clone, Copy)]
pub struct ExecutableJob<'a> {
    pub executable: &'a Executable,
    pub timing_seed: u32,
    /// The number of cycles after which the run counts as hung. With `None`, the backend picks it.
    pub cycles: Option<u64>,
}

/// The result of one run of a self-checking ELF.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ExecutableRun {
    /// What the harts wrote to `tohost`. `None` if the time ran out first.
    pub tohost: Option<u64>,
    /// How many rounds (repetitions of its test) the ELF completed. `None` if the ELF keeps no
    /// count, or the target cannot read it.
    pub rounds: Option<u64>,
    /// The first of the RTL's own assertions that failed, in a simulator that has them.
    pub assertion: Option<Assertion>,
}

/// Watches `tohost` and the ELF's count of rounds (repetitions of its test). A run is over at the
/// first write to `tohost`, or when no round has ended for too long.
pub(super) struct TohostMonitor<'a> {
    executable: &'a Executable,
    /// The cycles that one round may take. For an ELF that counts no rounds, the whole run is one.
    round_limit: u64,
    /// The cycles that the whole run may take.
    limit: u64,
    /// The cycle at which the count of rounds last changed.
    round_start: u64,
    /// What has been observed of the ELF's run so far: its `tohost` value and its count of rounds.
    pub run: ExecutableRun,
}

impl<'a> TohostMonitor<'a> {
    /// `time_of` converts a number of instructions to the most cycles that they can take. An ELF
    /// that does not state its length may run for `usual_limit` cycles.
    pub fn new(job: &ExecutableJob<'a>, usual_limit: u64, time_of: impl Fn(u64) -> u64) -> Self {
        let rounds = job.executable.rounds;
        let round_limit = rounds.map_or(usual_limit, |rounds| time_of(rounds.length));
        let all_rounds =
            round_limit.saturating_mul(rounds.map_or(1, |rounds| rounds.planned.max(1)));
        Self {
            executable: job.executable,
            round_limit: job.cycles.unwrap_or(round_limit),
            limit: job.cycles.unwrap_or(all_rounds),
            round_start: 0,
            run: ExecutableRun::default(),
        }
    }

    /// Drops the time limit for each round, and keeps only the one for the whole run. Use it on a
    /// target where the count of rounds may stay in a cache, out of the host's sight.
    pub fn wait_for_all_rounds(&mut self) {
        self.round_limit = self.limit;
    }

    /// Whether the run is over at the cycle `now`. `read(address, size)` reads the target's memory.
    pub fn is_over(&mut self, now: u64, read: impl Fn(u64, usize) -> u64) -> bool {
        let rounds = self.executable.rounds.map(|rounds| read(rounds.counter, 4));
        if std::mem::replace(&mut self.run.rounds, rounds) != rounds {
            self.round_start = now;
        }
        self.run.tohost = Some(read(self.executable.tohost, 8)).filter(|&value| value != 0);
        self.run.tohost.is_some() || now - self.round_start >= self.round_limit || now >= self.limit
    }
}
