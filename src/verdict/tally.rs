//! Counts of how much the judge has checked, and the coverage reached.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::weak::WeakOutcomes;
use crate::{program::coverage::Coverage, rvwmo::Rule};

/// How much was checked, summed over runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// The sections (code between two barriers) that were checked against the memory model.
    pub sections: u64,
    /// The memory accesses in the checked sections.
    pub accesses: u64,
    /// Sections on which the checker ran out of budget. They never count as allowed.
    pub undecided: u64,
    /// The SCs outside a retry loop that hold a reservation, and so may either fail or succeed.
    pub lone_scs: u64,
    /// How many of `lone_scs` succeeded.
    pub lone_scs_succeeded: u64,
    /// The interrupts that harts took in windows (code in which one may land before any
    /// instruction), counted in the runs whose results the host has read in full.
    #[serde(default)]
    pub interrupts_anywhere: u64,
    /// The rules of preserved program order that ordered some pair in a race.
    pub rules: BTreeSet<Rule>,
    /// The coverage points that the runs hit, such as outcomes of races and places of interrupts.
    pub coverage: Coverage,
    /// The reorderings that the core was seen to make.
    #[serde(default)]
    pub weak: WeakOutcomes,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.sections += other.sections;
        self.accesses += other.accesses;
        self.undecided += other.undecided;
        self.lone_scs += other.lone_scs;
        self.lone_scs_succeeded += other.lone_scs_succeeded;
        self.interrupts_anywhere += other.interrupts_anywhere;
        self.rules.extend(&other.rules);
        self.coverage.add(&other.coverage);
        self.weak.add(&other.weak);
    }
}
