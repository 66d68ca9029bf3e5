//! The distinct outcomes of one program's races, for comparing how much two methods explore.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashSet, FxHasher};

use crate::program::{Action, Observation, Section};

/// A value that a racing access has read, or the outcome of an SC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RacingRead {
    /// The index of the section (code between two barriers) that holds the access.
    pub section: usize,
    pub hart: usize,
    /// The access's index among its hart's racing instructions in the section.
    pub step: usize,
    /// The value read. For an SC, 0 if it succeeded and 1 if it failed.
    pub value: u64,
}

/// The distinct outcomes of one program's races, collected over many runs.
#[derive(Default)]
pub struct Outcomes {
    /// One hash for each distinct outcome of a section: all that it read, and its final memory.
    pub sections: FxHashSet<u64>,
    /// Every distinct value that each racing access has read.
    pub reads: FxHashSet<RacingRead>,
}

impl Outcomes {
    /// Adds what one run read and left in memory in `section`, whose number is `index`.
    pub(super) fn record(&mut self, index: usize, section: &Section, observation: &Observation) {
        let mut digest = FxHasher::with_seed(index);
        for (hart, steps) in section.steps.iter().enumerate() {
            for (step, action) in steps.iter().map(|step| step.action).enumerate() {
                let value = match action {
                    Action::StoreConditional {
                        outcome: Some(slot),
                        ..
                    } => slot.read(observation).map(|code| code.min(1)),
                    _ => action.read_log().and_then(|log| log.read(observation)),
                };
                value.hash(&mut digest);
                self.reads.extend(value.map(|value| RacingRead {
                    section: index,
                    hart,
                    step,
                    value,
                }));
            }
        }
        for word in &section.words {
            observation.read(word.final_log, 8).hash(&mut digest);
        }
        self.sections.insert(digest.finish());
    }
}
