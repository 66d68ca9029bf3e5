//! Decides how many runs one start of an outside simulator makes, and how long they may take.

use std::time::Duration;

use super::command::CommandTemplate;
use crate::{
    backend::job::{Job, later_seed},
    emit::ram_map::RamMap,
    profile::Profile,
    program::elf::{Reruns, Standalone},
};

/// The most runs in one start of the simulator.
const MAX_RUNS: u32 = 16;
/// Runs may take this many times as long as the slowest earlier ones suggest.
const TIME_MARGIN: f64 = 2.0;

/// What it takes to pack several runs into one ELF.
pub struct Packing {
    /// The core's profile, with `exec.spare_bytes` added to its RAM.
    pub profile: Profile,
    /// The first address from which on no program uses RAM.
    free_from: u64,
    /// Whether an empty program has been seen to run twice in one start.
    pub is_known_to_work: bool,
    /// The most seconds that a finished start has taken for each instruction of its runs.
    slowest: Option<f64>,
}

impl Packing {
    /// `None` without coherent caches, where the harts would not see the restored memory.
    pub fn new(profile: &Profile, template: &CommandTemplate) -> Option<Self> {
        let spare = profile.exec.as_ref().and_then(|exec| exec.spare_bytes);
        let mut larger = profile.clone();
        larger.memory.ram_size += spare.filter(|_| template.sets_ram_size()).unwrap_or(0);
        // The larger RAM must not cover the CLINT or the hole.
        if larger.validate().is_err() {
            larger = profile.clone();
        }
        let free_from = RamMap::new(profile).ok()?.arena.end();
        profile.memory.uncached_base.is_none().then_some(Self {
            profile: larger,
            free_from,
            is_known_to_work: false,
            slowest: None,
        })
    }

    /// An ELF for as many of the job's runs as fit. `None` if that is fewer than two.
    pub fn pack<'a>(&'a self, job: &Job<'a>) -> Option<Standalone<'a>> {
        let reruns = Reruns {
            runs: job.runs.min(MAX_RUNS),
            restore: job.filter.map_or(&[], |filter| &filter.restore),
            seed_step: later_seed(0, 1),
            free_from: self.free_from,
        };
        Standalone::packed(job.image, &self.profile, job.timing_seed, reruns)
    }

    /// Records that runs of `instructions` in all have taken `time`.
    pub fn note_time(&mut self, instructions: u64, time: Duration) {
        let seconds = time.as_secs_f64() / instructions.max(1) as f64;
        self.slowest = Some(self.slowest.unwrap_or(0.0).max(seconds));
    }

    /// The time limit for `runs` runs of `length` instructions. Only one run can hang, so the others
    /// need not get the whole `timeout` of a run.
    pub fn time_limit(&self, runs: u32, length: u64, timeout: Duration) -> Duration {
        let usual = |rate| Duration::try_from_secs_f64(TIME_MARGIN * rate * length as f64).ok();
        let each = self.slowest.and_then(usual).unwrap_or(timeout).min(timeout);
        timeout + each * (runs - 1)
    }
}
