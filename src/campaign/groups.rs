//! Findings by their cause.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::finding::{BoardCheck, Cause, Diagnosis, Kind};

/// The findings of a group that are stored: the first of each symptom, up to so many.
const MOST_EXAMPLES: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub cause: Cause,
    pub count: u64,
    /// At least one.
    pub examples: Vec<Example>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Example {
    /// The number of its program.
    pub index: u64,
    pub kind: Kind,
    pub summary: String,
    pub symptom: String,
    pub path: PathBuf,
    pub board_check: Option<BoardCheck>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Groups(pub Vec<Group>);

impl Group {
    fn wants(&self, kind: Kind, symptom: &str) -> bool {
        let is_alike = |known: &Example| known.kind == kind && known.symptom == symptom;
        self.examples.len() < MOST_EXAMPLES && !self.examples.iter().any(is_alike)
    }
}

impl Groups {
    /// Whether a finding would be stored, and so is worth a closer look.
    pub fn want(&self, diagnosis: &Diagnosis) -> bool {
        let group = self.0.iter().find(|group| group.cause == diagnosis.cause);
        group.is_none_or(|group| group.wants(diagnosis.kind, &diagnosis.symptom))
    }

    /// Counts a finding. It has an `example` if it is wanted.
    pub fn add(&mut self, cause: &Cause, example: Option<Example>) {
        let group = self.of(cause);
        group.count += 1;
        group.examples.extend(example);
    }

    fn of(&mut self, cause: &Cause) -> &mut Group {
        let known = self.0.iter().position(|group| group.cause == *cause);
        let index = known.unwrap_or_else(|| {
            self.0.push(Group {
                cause: cause.clone(),
                count: 0,
                examples: Vec::new(),
            });
            self.0.len() - 1
        });
        &mut self.0[index]
    }

    /// Shards merge to the groups that one campaign would have had.
    pub fn merge(&mut self, others: &Self) {
        for other in &others.0 {
            let group = self.of(&other.cause);
            group.count += other.count;
            let mut all = [std::mem::take(&mut group.examples), other.examples.clone()].concat();
            all.sort_by_key(|example| example.index);
            for example in all {
                if group.wants(example.kind, &example.symptom) {
                    group.examples.push(example);
                }
            }
        }
        self.0.sort_by_key(|group| group.examples[0].index);
    }

    pub(super) fn examples_mut(&mut self) -> impl Iterator<Item = &mut Example> {
        self.0.iter_mut().flat_map(|group| &mut group.examples)
    }

    pub fn findings(&self) -> u64 {
        self.0.iter().map(|group| group.count).sum()
    }
}
