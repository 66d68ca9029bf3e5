//! Statistics of runs: their number, cycles, link traffic, time and coverage.

use serde::{Deserialize, Serialize};

use crate::{
    backend::{JobResult, PhaseTimes, RtlCoverage},
    verdict::Tally,
};

/// The counts and times of a series of runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunStats {
    pub runs: u64,
    /// The runs in which every hart came to its end.
    #[serde(rename = "whole_runs")]
    pub finished_runs: u64,
    /// The number of logs that a SoC sent from its on-chip reruns.
    pub logs: u64,
    /// All of the SoC's cycles, also those between runs.
    pub cycles: u64,
    /// The cycles in which harts ran.
    pub test_cycles: u64,
    /// The payload bytes that crossed the link, in both directions.
    pub link_bytes: u64,
    /// The counts of what the judge has checked in these runs.
    pub tally: Tally,
    pub rtl_coverage: RtlCoverage,
    /// The host's time in each phase.
    #[serde(skip)]
    pub times: PhaseTimes,
}

impl RunStats {
    pub fn add(&mut self, other: &Self) {
        self.runs += other.runs;
        self.finished_runs += other.finished_runs;
        self.logs += other.logs;
        self.cycles += other.cycles;
        self.test_cycles += other.test_cycles;
        self.link_bytes += other.link_bytes;
        self.tally.add(&other.tally);
        self.rtl_coverage.add(&other.rtl_coverage);
        self.times.add(&other.times);
    }

    /// Adds a job's statistics. Its last run (`job.last`) is left out of the count of runs, because
    /// that run is counted when it is judged.
    pub(super) fn add_job(&mut self, job: &JobResult) {
        let runs = u64::from(job.earlier_runs) + u64::from(job.last.is_none());
        self.runs += runs;
        self.finished_runs += runs;
        self.logs += job.logs;
        self.cycles += job.cycles;
        self.test_cycles += job.test_cycles;
        self.link_bytes += job.link_bytes;
        self.rtl_coverage.add(&job.rtl_coverage);
        self.times.add(&job.times);
    }
}
