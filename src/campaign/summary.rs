//! What a campaign has done so far.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use super::{groups::Groups, trial::Effort, worker::Report};
use crate::program::{Mix, Reach, coverage::Area};

/// The timeline is thinned out when it has so many moments.
const MOST_MOMENTS: usize = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub programs: u64,
    /// Test instructions that ran and were checked. Like the next three, of whole runs only.
    pub instructions: u64,
    pub shared_accesses: u64,
    pub interrupts: u64,
    pub ipis: u64,
    pub effort: Effort,
    pub elapsed: Duration,
    pub reach: Reach,
    /// That of the latest program.
    pub mix: Mix,
    pub groups: Groups,
    /// How many findings each erratum waived.
    pub waived: BTreeMap<String, u64>,
    /// Why each board that dropped out did.
    pub lost_boards: Vec<String>,
    pub interrupted: bool,
    pub timeline: Vec<Moment>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Moment {
    pub seconds: f64,
    pub instructions: u64,
    pub coverage_points: u64,
    pub findings: u64,
}

impl Summary {
    pub(super) fn add(&mut self, report: &Report) {
        self.programs += 1;
        self.effort.add(&report.effort);
        let (work, runs) = (&report.work, report.effort.whole_runs);
        self.instructions += runs * work.instructions;
        self.shared_accesses += runs * work.shared_accesses;
        self.interrupts += runs * work.interrupts;
        self.ipis += runs * work.ipis;
        self.mix.clone_from(&work.mix);
        if runs > 0 {
            self.reach.add(&work.reach);
        }
    }

    pub fn now(&self) -> Moment {
        Moment {
            seconds: self.elapsed.as_secs_f64(),
            instructions: self.instructions,
            coverage_points: self.reach.coverage.points() + self.effort.tally.coverage.points(),
            findings: self.groups.findings(),
        }
    }

    /// The moments stay about evenly spaced, however long the campaign.
    pub(super) fn note_moment(&mut self) {
        let (now, last) = (
            self.now(),
            self.timeline.last().map_or(0.0, |last| last.seconds),
        );
        if now.seconds - last >= now.seconds / MOST_MOMENTS as f64 {
            self.timeline.push(now);
        }
        if self.timeline.len() > MOST_MOMENTS {
            let (gap, mut next) = (2.0 * now.seconds / MOST_MOMENTS as f64, 0.0);
            self.timeline.retain(|moment| {
                let stays = moment.seconds >= next;
                next = if stays { moment.seconds + gap } else { next };
                stays
            });
        }
    }

    /// Adds a campaign that ran beside this one. The timelines stay apart.
    pub fn merge(&mut self, other: &Self) {
        self.programs += other.programs;
        self.instructions += other.instructions;
        self.shared_accesses += other.shared_accesses;
        self.interrupts += other.interrupts;
        self.ipis += other.ipis;
        self.effort.add(&other.effort);
        self.elapsed = self.elapsed.max(other.elapsed);
        self.reach.add(&other.reach);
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
        points.extend(self.effort.tally.coverage.points_by_area());
        points
    }

    pub fn instructions_a_second(&self) -> f64 {
        self.instructions as f64 / self.elapsed.as_secs_f64().max(1e-3)
    }
}
