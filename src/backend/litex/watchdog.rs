//! When a run counts as hung.
//!
//! Most test code runs only once, so a healthy CPU keeps reading new parts of RAM or writing new
//! values. The gateware counts that as progress, and ends a run that shows none for too long. The
//! time allowed is [`patience`] plus a multiple of the run's time until its last progress, and so
//! scales with the core's speed. A CPU that stays busy but never finishes is stopped at [`limit`].
//! `gateware/registers.h` has the rules, which do not depend on earlier runs.

use crate::{backend::job::Job, program::Image, soc::Description};

/// The fixed part of a run's cycle limit, which covers the boot and fixed waits.
pub const LIMIT_BASE: u64 = 50_000;
/// The fixed part of the cycles allowed without progress. It covers a wait for a timer, the skew at
/// a barrier, or the exit routine.
const PATIENCE_BASE: u64 = 10_000;

/// An upper bound on the cycles that `instructions` take, plus `base`. On Rocket, programs average
/// about 11 cycles an instruction, and the slowest instruction takes under 70. The bound grows with
/// the harts, which contend for memory and wait for each other.
pub fn worst_case_cycles(soc: &Description, instructions: u64, base: u64) -> u32 {
    let cycles_per_instruction = (64 + 8 * soc.harts as u64) * u64::from(soc.slowdown);
    let cycles = instructions.saturating_mul(cycles_per_instruction);
    cycles.saturating_add(base).min(1 << 28) as u32
}

/// The cycle limit of a run: its time if every instruction were the slowest one.
pub fn limit(soc: &Description, image: &Image) -> u32 {
    worst_case_cycles(soc, image.length, LIMIT_BASE)
}

/// The cycles for which a run may show no progress before it counts as hung. They cover its
/// loops, which may run from the caches with no bus traffic. If the job does not state the loops'
/// length, the whole image counts as a loop.
pub fn patience(soc: &Description, job: &Job) -> u32 {
    match job.warm_instructions {
        Some(count) => worst_case_cycles(soc, count, PATIENCE_BASE),
        None => limit(soc, job.image),
    }
}
