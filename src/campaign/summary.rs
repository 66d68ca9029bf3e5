//! The running totals of a campaign, and the result of each program that is added to them.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    budget::Budget,
    pending_finding::{LateReduction, PendingFinding},
};
use crate::{
    profile::Erratum,
    program::{Ending, Program, ProgramStats, RateFactors, coverage::Area},
    runner::RunStats,
    triage::{Groups, bugs::work_of},
};

/// The timeline is thinned out when it has this many points.
const MAX_TIMELINE_POINTS: usize = 256;
/// About this many runs of a reduced program cost as much as one run of a whole program.
const SMALL_RUNS_PER_RUN: u64 = 20;

/// The counts and the findings of a campaign so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    /// The number of programs that have been counted.
    pub programs: u64,
    /// The test instructions that ran and were checked. Like `shared_accesses`, `interrupts` and
    /// `ipis`, it counts only runs that finished with no waived failure.
    pub instructions: u64,
    /// The accesses to memory that harts share, in the checked runs.
    pub shared_accesses: u64,
    /// The interrupts in the checked runs.
    pub interrupts: u64,
    /// The inter-processor interrupts in the checked runs.
    pub ipis: u64,
    #[serde(rename = "effort")]
    pub stats: RunStats,
    pub elapsed: Duration,
    /// The instructions, traps and coverage points that the programs exercised.
    pub reach: ProgramStats,
    /// The factor on the rate of each kind of code, as in the latest program.
    pub mix: RateFactors,
    /// The findings, grouped by bug or by cause.
    pub groups: Groups,
    /// How many findings each erratum waived.
    pub waived: BTreeMap<String, u64>,
    /// The address of each board that was lost, with the cause.
    pub lost_boards: Vec<String>,
    /// Whether the campaign was interrupted, such as by Ctrl-C.
    pub interrupted: bool,
    /// The totals at points in time, for the report's charts.
    pub timeline: Vec<TimelinePoint>,
    /// The work spent on fuzzing and on reducing.
    #[serde(default)]
    pub work: Budget,
}

/// A campaign's totals at one time.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TimelinePoint {
    /// The time since the campaign began.
    pub seconds: f64,
    /// The test instructions that had been checked by then.
    pub instructions: u64,
    pub coverage_points: u64,
    pub findings: u64,
}

/// What came of one program.
pub struct ProgramResult {
    /// The program's position in its shard.
    pub position: u64,
    /// The number of the worker that ran the program.
    pub worker: usize,
    /// False if a stop cut short the program's runs, or the further runs for its finding.
    pub is_complete: bool,
    /// Whether a worker has made the further runs that the scheduler asked for.
    pub is_investigated: bool,
    /// What one finished run of the program executes.
    pub counts: ProgramCounts,
    pub stats: RunStats,
    /// The program's finding, if it failed.
    pub pending: Option<PendingFinding>,
    /// The earlier finding that is reduced when this program is counted, if any.
    pub late_reduction: Option<LateReduction>,
}

/// What one finished run of a program executes.
pub struct ProgramCounts {
    /// The number of test instructions.
    instructions: u64,
    shared_accesses: u64,
    interrupts: u64,
    ipis: u64,
    /// The instructions, traps and coverage points that the program exercises.
    reach: ProgramStats,
    /// The factor on the rate of each kind of code, with which the program was generated.
    mix: RateFactors,
}

impl ProgramCounts {
    pub fn new(program: &Program, reach: ProgramStats, mix: RateFactors) -> Self {
        Self {
            instructions: program.instructions,
            shared_accesses: program.shared_accesses(),
            interrupts: program.interrupts(),
            ipis: program.ipis(),
            reach,
            mix,
        }
    }
}

impl Summary {
    /// Counts a program, but not its finding. `waiver` is the erratum that waives the finding, if
    /// any.
    pub(super) fn add(&mut self, result: &ProgramResult, waiver: Option<&Erratum>) {
        self.programs += 1;
        self.stats.add(&result.stats);
        let (counts, mut runs) = (&result.counts, result.stats.finished_runs);
        let revisited = result
            .late_reduction
            .iter()
            .flat_map(|late_reduction| &late_reduction.pending);
        let isolations = result
            .pending
            .iter()
            .chain(revisited)
            .flat_map(|pending| &pending.isolation);
        self.work.add(Budget {
            fuzzing: work_of(counts.instructions, &result.stats),
            reducing: isolations.map(|isolation| isolation.work).sum(),
        });
        if let Some((erratum, PendingFinding { finding, .. })) = waiver.zip(result.pending.as_ref())
        {
            *self.waived.entry(erratum.name.clone()).or_default() += 1;
            runs -= u64::from(finding.observation.ending == Ending::Finished);
        }
        self.instructions += runs * counts.instructions;
        self.shared_accesses += runs * counts.shared_accesses;
        self.interrupts += runs * counts.interrupts;
        self.ipis += runs * counts.ipis;
        self.mix.clone_from(&counts.mix);
        if runs > 0 {
            self.reach.add(&counts.reach);
        }
    }

    /// The likely work of one run of a reduced program, from the programs up to `latest`.
    pub(super) fn small_run_work(&self, latest: &ProgramResult) -> u64 {
        let work = self.work.fuzzing + work_of(latest.counts.instructions, &latest.stats);
        work / (self.stats.runs + latest.stats.runs).max(1) / SMALL_RUNS_PER_RUN
    }

    /// The runs whose first failure an erratum waives, and which showed no other.
    pub fn waived_runs(&self) -> u64 {
        self.waived
            .values()
            .fold(0, |sum, &runs| sum.saturating_add(runs))
    }

    /// Whether no run says anything about the core. Testing `instructions` for zero is not enough,
    /// because checkpoints of release 8820027 include the instructions of waived runs in it.
    pub fn checked_nothing(&self) -> bool {
        self.groups.findings() == 0
            && (self.instructions == 0 || self.waived_runs() >= self.stats.runs)
    }

    /// The campaign's present totals, as a point of its timeline.
    pub fn now(&self) -> TimelinePoint {
        TimelinePoint {
            seconds: self.elapsed.as_secs_f64(),
            instructions: self.instructions,
            coverage_points: self.reach.coverage.points() + self.stats.tally.coverage.points(),
            findings: self.groups.findings(),
        }
    }

    /// Adds the present totals to the timeline, and thins it out so that its points stay about
    /// evenly spaced however long the campaign runs.
    pub(super) fn extend_timeline(&mut self) {
        let (now, last) = (
            self.now(),
            self.timeline.last().map_or(0.0, |last| last.seconds),
        );
        if now.seconds - last >= now.seconds / MAX_TIMELINE_POINTS as f64 {
            self.timeline.push(now);
        }
        if self.timeline.len() > MAX_TIMELINE_POINTS {
            let (gap, mut next) = (2.0 * now.seconds / MAX_TIMELINE_POINTS as f64, 0.0);
            self.timeline.retain(|point| {
                let stays = point.seconds >= next;
                next = if stays { point.seconds + gap } else { next };
                stays
            });
        }
    }

    /// Adds the totals of a campaign that ran in parallel with this one. Timelines are not merged.
    pub fn merge(&mut self, other: &Self) {
        self.programs += other.programs;
        self.instructions += other.instructions;
        self.shared_accesses += other.shared_accesses;
        self.interrupts += other.interrupts;
        self.ipis += other.ipis;
        self.stats.add(&other.stats);
        self.elapsed = self.elapsed.max(other.elapsed);
        self.reach.add(&other.reach);
        self.work.add(other.work);
        self.groups.merge(&other.groups);
        for (erratum, count) in &other.waived {
            *self.waived.entry(erratum.clone()).or_default() += count;
        }
        self.lost_boards.extend_from_slice(&other.lost_boards);
        self.interrupted |= other.interrupted;
    }

    /// How many points have been hit in each area.
    pub fn coverage(&self) -> BTreeMap<Area, u64> {
        let mut points = self.reach.coverage.points_by_area();
        points.extend(self.stats.tally.coverage.points_by_area());
        points
    }

    pub fn instructions_per_second(&self) -> f64 {
        self.instructions as f64 / self.elapsed.as_secs_f64().max(1e-3)
    }
}
