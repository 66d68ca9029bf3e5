//! The different ways in which the races of one program have come out.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashSet, FxHasher};

use crate::program::{Action, Observation, Section};

/// A value that a racing access has read, or the outcome of an SC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Read {
    pub section: usize,
    pub hart: usize,
    pub step: usize,
    pub value: u64,
}

#[derive(Default)]
pub struct Outcomes {
    /// A digest of all that a section has read and left.
    pub sections: FxHashSet<u64>,
    pub reads: FxHashSet<Read>,
}

impl Outcomes {
    pub(super) fn note(&mut self, index: usize, section: &Section, observation: &Observation) {
        let mut digest = FxHasher::with_seed(index);
        for (hart, steps) in section.steps.iter().enumerate() {
            for (step, action) in steps.iter().map(|step| step.action).enumerate() {
                let value = match action {
                    Action::Load { log }
                    | Action::LoadReserved { log }
                    | Action::Amo { log, .. } => log.read(observation),
                    Action::StoreConditional {
                        outcome: Some(slot),
                        ..
                    } => slot.read(observation).map(|code| code.min(1)),
                    _ => None,
                };
                value.hash(&mut digest);
                self.reads.extend(value.map(|value| Read {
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
