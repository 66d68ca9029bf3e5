//! One run of an ELF that judges itself, and how a backend tells when it is over.

use crate::program::{Assertion, elf::Executable};

#[derive(Clone, Copy)]
pub struct ExecutableJob<'a> {
    pub executable: &'a Executable,
    pub timing_seed: u32,
    /// The cycles after which the run counts as hung. With `None`, the backend picks them.
    pub cycles: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ExecutableRun {
    /// What the harts wrote to `tohost`. `None` if the time ran out first.
    pub tohost: Option<u64>,
    /// The rounds that were done, if the file counts them and the target can read that.
    pub rounds: Option<u64>,
    /// The first of the RTL's own assertions that failed, in a simulator that has them.
    pub assertion: Option<Assertion>,
}

/// Follows `tohost` and the count of rounds. A run is over at the first write to `tohost`, or when
/// it has gone on for too long without ending a round.
pub(super) struct Monitor<'a> {
    executable: &'a Executable,
    /// The time that a round may take, or a whole run that counts none.
    patience: u64,
    limit: u64,
    round_start: u64,
    pub run: ExecutableRun,
}

impl<'a> Monitor<'a> {
    /// `time_of` gives the longest time for a number of instructions. A file that does not say how
    /// long it is gets `usual_limit`.
    pub fn new(job: &ExecutableJob<'a>, usual_limit: u64, time_of: impl Fn(u64) -> u64) -> Self {
        let rounds = job.executable.rounds;
        let patience = rounds.map_or(usual_limit, |rounds| time_of(rounds.length));
        let all_rounds = patience.saturating_mul(rounds.map_or(1, |rounds| rounds.planned.max(1)));
        Self {
            executable: job.executable,
            patience: job.cycles.unwrap_or(patience),
            limit: job.cycles.unwrap_or(all_rounds),
            round_start: 0,
            run: ExecutableRun::default(),
        }
    }

    /// For a target on which the count of rounds may stay in a cache.
    pub fn wait_for_all_rounds(&mut self) {
        self.patience = self.limit;
    }

    /// Looks at memory, which `read` gives by address and size, at the time `now`.
    pub fn is_over(&mut self, now: u64, read: impl Fn(u64, usize) -> u64) -> bool {
        let rounds = self.executable.rounds.map(|rounds| read(rounds.counter, 4));
        if std::mem::replace(&mut self.run.rounds, rounds) != rounds {
            self.round_start = now;
        }
        self.run.tohost = Some(read(self.executable.tohost, 8)).filter(|&value| value != 0);
        self.run.tohost.is_some() || now - self.round_start >= self.patience || now >= self.limit
    }
}
