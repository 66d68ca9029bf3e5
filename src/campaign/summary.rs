//! What a campaign has done so far.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use super::worker::{Report, Symptom};
use crate::{finding::Kind, program::Reach, verdict::Tally};

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub programs: u64,
    /// Test instructions that ran and were checked. Like the next three, of whole runs only.
    pub instructions: u64,
    pub shared_accesses: u64,
    pub interrupts: u64,
    pub ipis: u64,
    pub cycles: u64,
    pub test_cycles: u64,
    pub elapsed: Duration,
    pub tally: Tally,
    pub reach: Reach,
    pub groups: Vec<Group>,
    /// How many findings each erratum waived.
    pub waived: BTreeMap<String, u64>,
    pub interrupted: bool,
}

/// The findings with one symptom. The first is stored.
#[derive(Clone, Debug)]
pub struct Group {
    pub kind: Kind,
    pub summary: String,
    pub path: PathBuf,
    pub count: u64,
    pub(super) symptom: Symptom,
}

impl Summary {
    pub(super) fn add(&mut self, report: &Report) {
        self.programs += 1;
        self.cycles += report.cycles;
        self.test_cycles += report.test_cycles;
        self.tally.add(&report.tally);
        if let Some(work) = &report.work {
            self.instructions += work.instructions;
            self.shared_accesses += work.shared_accesses;
            self.interrupts += work.interrupts;
            self.ipis += work.ipis;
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
