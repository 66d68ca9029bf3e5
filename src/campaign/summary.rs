//! What a campaign has done so far.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use super::{
    trial::Effort,
    worker::{Report, Symptom},
};
use crate::{
    finding::{BoardCheck, Kind},
    program::Reach,
};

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
    pub groups: Vec<Group>,
    /// How many findings each erratum waived.
    pub waived: BTreeMap<String, u64>,
    /// Why each board that dropped out did.
    pub lost_boards: Vec<String>,
    pub interrupted: bool,
}

/// The findings with one symptom. The first is stored.
#[derive(Clone, Debug)]
pub struct Group {
    pub kind: Kind,
    pub summary: String,
    pub path: PathBuf,
    pub count: u64,
    pub board_check: Option<BoardCheck>,
    pub(super) symptom: Symptom,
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
        if runs > 0 {
            self.reach.add(&work.reach);
        }
    }

    pub fn findings(&self) -> u64 {
        self.groups.iter().map(|group| group.count).sum()
    }

    pub fn instructions_a_second(&self) -> f64 {
        self.instructions as f64 / self.elapsed.as_secs_f64().max(1e-3)
    }
}
