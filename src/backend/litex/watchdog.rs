//! When a run counts as hung.
//!
//! Test code is mostly cold, so a healthy CPU keeps reading parts of RAM that are new, or writing
//! new values. The gateware watches for that, and ends a run that has gone without for too long.
//! Its allowance is a multiple of the time that the run had taken, which scales with the core's
//! speed, plus the [`patience`]. A CPU that keeps busy and never ends meets the [`limit`].
//! `gateware/registers.h` has the rules. They use nothing that an earlier run has shown.

use crate::{backend::job::Job, program::Image, soc::Description};

/// The cycles that the limit allows any program, for the boot and for fixed waits.
pub const LIMIT_BASE: u64 = 50_000;
/// The same between two signs of progress, for a timer, a barrier's skew or the exit routine.
const PATIENCE_BASE: u64 = 10_000;

/// Programs average about 11 cycles an instruction on Rocket, whose slowest takes under 70.
/// More harts contend for memory, and wait longer for each other.
pub fn slowest(soc: &Description, instructions: u64, base: u64) -> u32 {
    let cycles_per_instruction = (64 + 8 * soc.harts as u64) * u64::from(soc.slowdown);
    let cycles = instructions.saturating_mul(cycles_per_instruction);
    cycles.saturating_add(base).min(1 << 28) as u32
}

/// The cycles that a run takes if each of its instructions is the slowest.
pub fn limit(soc: &Description, image: &Image) -> u32 {
    slowest(soc, image.length, LIMIT_BASE)
}

/// The cycles for which a run may show no progress: those of all its loops, which may run from the
/// caches. Of a bare image nothing is known, so all of it may be a loop.
pub fn patience(soc: &Description, job: &Job) -> u32 {
    match job.warm_instructions {
        Some(count) => slowest(soc, count, PATIENCE_BASE),
        None => limit(soc, job.image),
    }
}
