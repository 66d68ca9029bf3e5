//! Estimates the speed of a board and its link, to decide how long the host can sleep between
//! polls.
//!
//! Only the number of polls depends on these estimates, and no result does.

use std::{
    fmt,
    time::{Duration, Instant},
};

use super::{log_stream::LogStream, progress::Progress};
use crate::{
    backend::job::Job,
    link::{Bus, LinkError},
    soc::registers::MONITOR,
};

/// The assumed cycles per instruction, until a run has been measured.
pub const CYCLES_PER_INSTRUCTION: f64 = 10.0;
/// The longest sleep between two polls. It is short enough to serve a request to stop in time.
const MAX_PAUSE: Duration = Duration::from_millis(250);
/// The shortest sleep between two polls. The host's timer would overshoot a shorter one.
const MIN_PAUSE: Duration = Duration::from_millis(2);
/// The SoC's clock frequency is measured over at least this long.
const CLOCK_SAMPLE: Duration = Duration::from_millis(50);

/// The measured latency and throughput of a link, and the SoC's clock frequency.
#[derive(Clone, Copy)]
pub struct LinkSpeed {
    pub round_trip: Duration,
    /// The SoC's cycles for each byte read.
    pub cycles_per_byte: f64,
    /// The SoC's measured clock frequency.
    clock_hz: f64,
}

impl LinkSpeed {
    /// Times a short read over `bus`. Also returns the last reading of the SoC's counters.
    pub async fn measure(bus: &mut impl Bus) -> Result<(Self, Progress), LinkError> {
        const SAMPLE_BYTES: usize = 2048;
        let first = Progress::after(bus, 0).await?;
        let start = Instant::now();
        bus.read_bytes(MONITOR, SAMPLE_BYTES).await?;
        let before_last = Instant::now();
        let last = Progress::after(bus, 0).await?;
        let cycles = f64::from(last.uptime.wrapping_sub(first.uptime));
        let speed = Self {
            round_trip: before_last.elapsed(),
            cycles_per_byte: cycles / SAMPLE_BYTES as f64,
            clock_hz: cycles / start.elapsed().as_secs_f64(),
        };
        Ok((speed, last))
    }
}

impl fmt::Display for LinkSpeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "a round trip takes {:.1} ms, a short read gets {:.0} kB/s, and the clock is near {:.1} MHz",
            self.round_trip.as_secs_f64() * 1e3,
            self.clock_hz / self.cycles_per_byte / 1e3,
            self.clock_hz / 1e6
        )
    }
}

/// Predicts when a running job will next need the host, from the board's measured speed.
pub struct PollScheduler {
    clock_hz: f64,
    cycles_per_instruction: f64,
    /// The host's time and the SoC's cycle count at the start of the current clock measurement. The
    /// clock is measured repeatedly because a simulated board's speed varies.
    sample: Option<(Instant, u32)>,
}

impl PollScheduler {
    pub fn new(speed: LinkSpeed) -> Self {
        Self {
            clock_hz: speed.clock_hz,
            cycles_per_instruction: CYCLES_PER_INSTRUCTION,
            sample: None,
        }
    }

    /// Updates the estimate of the clock from a status reading that has just arrived during a job.
    pub fn observe(&mut self, progress: Progress) {
        let now = (Instant::now(), progress.uptime);
        let (since, uptime) = *self.sample.get_or_insert(now);
        if now.0 - since >= CLOCK_SAMPLE {
            self.clock_hz = f64::from(now.1.wrapping_sub(uptime)) / (now.0 - since).as_secs_f64();
            self.sample = Some(now);
        }
    }

    /// Records that `job` has ended. Its final status reading `last`, if there is one, updates the
    /// estimate of cycles per instruction.
    pub fn end_job(&mut self, job: &Job, last: Option<Progress>) {
        self.sample = None;
        if let Some(last) = last {
            let cycles = f64::from(last.run_cycles) / job.image.length.max(1) as f64;
            self.cycles_per_instruction = (self.cycles_per_instruction + cycles) / 2.0;
        }
    }

    /// How long the host can sleep after the status reading `progress`: until the job should end or
    /// the log buffer be half full. `None` if that is too short to sleep. `test_cycles` counts the
    /// job's cycles so far.
    pub fn pause(
        &self,
        job: &Job,
        progress: Progress,
        test_cycles: u64,
        logs: &LogStream,
    ) -> Option<Duration> {
        let (done, in_run) = (f64::from(progress.run), f64::from(progress.run_cycles));
        let (per_run, runs) = match progress.run {
            0 => (job.image.length as f64 * self.cycles_per_instruction, 1.0),
            _ => {
                let waiting = progress.log_head.wrapping_sub(logs.tail);
                let room = (logs.capacity / 2).checked_sub(waiting)?;
                let until_half_full = done * f64::from(room) / f64::from(progress.log_head.max(1));
                let left = f64::from(job.runs.saturating_sub(progress.run));
                (
                    (test_cycles as f64 - in_run) / done,
                    until_half_full.min(left),
                )
            }
        };
        // If a run takes longer than predicted, wait a sixth of its time so far, so that polls
        // become less and less frequent.
        let cycles = (runs * per_run - in_run).max(in_run / 6.0);
        let pause = Duration::try_from_secs_f64(cycles / self.clock_hz).ok()?;
        (pause >= MIN_PAUSE).then_some(pause.min(MAX_PAUSE))
    }
}
