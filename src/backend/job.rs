//! What a backend is asked to run, and what it gives back.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use super::{instruments::RtlCoverage, phases::PhaseTimes};
use crate::{
    program::{Image, Observation, RerunFilter},
    soc::registers::{LABEL_BITS, SEED_STEP},
    stop::Stop,
};

/// The most runs in one job. The limit is the width of the run number in a log's header.
pub const MAX_RUNS: u32 = 1 << (32 - LABEL_BITS);

/// When the harts' registers are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Snapshots {
    /// At the end of each program
    #[default]
    End,
    /// At each block too: slow, and it disturbs races
    Block,
}

/// The timing seed of the run that comes `runs` runs after the one with `seed`. The gateware steps
/// its seed in the same way.
pub fn later_seed(seed: u32, runs: u32) -> u32 {
    seed.wrapping_add(runs.wrapping_mul(SEED_STEP))
}

/// One upload of a program, and the runs that follow it.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The memory contents to upload, and the ranges to read back.
    pub image: &'a Image,
    /// The timing seed of the first run. [`later_seed`] gives the seeds of the later runs.
    pub timing_seed: u32,
    /// When the harts' registers are read: at the end of a run, or at each block too.
    pub snapshots: Snapshots,
    /// The number of runs. More than one needs `on_chip_reruns` or `packs_runs`, a filter, and
    /// [`Snapshots::End`].
    pub runs: u32,
    /// Tells the SoC which values to check by itself, and which logs to send.
    pub filter: Option<&'a RerunFilter>,
    /// An upper estimate of the instructions that a hart runs without fetching new code, as in
    /// loops. The watchdog allows time for them. `None` if unknown.
    pub warm_instructions: Option<u64>,
    /// Once this stop is requested or its deadline has passed, a SoC ends the job after the run in
    /// progress. Packed runs go on to their end.
    pub stop: Option<&'a Stop>,
}

impl<'a> Job<'a> {
    /// A job that runs `image` once, with no filter and no stop.
    pub fn single(image: &'a Image, timing_seed: u32, snapshots: Snapshots) -> Self {
        Self {
            image,
            timing_seed,
            snapshots,
            runs: 1,
            filter: None,
            warm_instructions: None,
            stop: None,
        }
    }
}

/// A callback for each new log (values that a hart recorded in a run) that the SoC sends. It gets
/// the log's index in the [`RerunFilter`] and the log's words, and returns `Break` to stop the job.
pub type LogSink<'a> = &'a mut dyn FnMut(usize, &[u32]) -> ControlFlow<()>;

/// What a backend observed in one job, and what the job cost.
#[derive(Debug, Default)]
pub struct JobResult {
    /// The number of runs that passed before the last.
    pub earlier_runs: u32,
    /// With `packs_runs`, the observations of the runs before the last, which are not yet judged.
    pub packed: Vec<Observation>,
    /// The full observation of the last run. `None` if the log sink stopped the job.
    pub last: Option<Observation>,
    /// Whether the SoC found a wrong value in the last run.
    pub mismatch: bool,
    /// The number of logs that the SoC sent and that were passed to the job's [`LogSink`].
    pub logs: u64,
    /// All of the SoC's cycles since the previous job ended.
    pub cycles: u64,
    /// The cycles in which harts ran.
    pub test_cycles: u64,
    /// The payload bytes that crossed the link, in both directions.
    pub link_bytes: u64,
    pub rtl_coverage: RtlCoverage,
    /// The host's time in each phase. Time in the log sink counts as
    /// [`Phase::Check`](super::Phase::Check).
    pub times: PhaseTimes,
}
