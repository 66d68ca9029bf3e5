//! What a campaign has done so far.

use std::{collections::BTreeMap, time::Duration};

use super::{groups::Groups, trial::Effort, worker::Report};
use crate::program::{Mix, Reach, coverage::Area};

#[derive(Clone, Debug, Default)]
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
