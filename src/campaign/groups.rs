//! Findings by their cause.

use std::path::PathBuf;

use crate::finding::{BoardCheck, Cause, Diagnosis, Kind};

/// The findings of a group that are stored: the first of each symptom, up to so many.
const MOST_EXAMPLES: usize = 8;

#[derive(Clone, Debug)]
pub struct Group {
    pub cause: Cause,
    pub count: u64,
    /// At least one.
    pub examples: Vec<Example>,
}

#[derive(Clone, Debug)]
pub struct Example {
    pub kind: Kind,
    pub summary: String,
    pub symptom: String,
    pub path: PathBuf,
    pub board_check: Option<BoardCheck>,
}

#[derive(Clone, Debug, Default)]
pub struct Groups(pub Vec<Group>);

impl Groups {
    /// Whether a finding would be stored, and so is worth a closer look.
    pub fn want(&self, diagnosis: &Diagnosis) -> bool {
        let group = self.0.iter().find(|group| group.cause == diagnosis.cause);
        let examples = group.map_or(&[][..], |group| &group.examples);
        let is_alike = |e: &Example| (e.kind, &e.symptom) == (diagnosis.kind, &diagnosis.symptom);
        examples.len() < MOST_EXAMPLES && !examples.iter().any(is_alike)
    }

    /// Counts a finding. It has an `example` if it is wanted.
    pub fn add(&mut self, cause: &Cause, example: Option<Example>) {
        let known = self.0.iter().position(|group| group.cause == *cause);
        let index = known.unwrap_or_else(|| {
            self.0.push(Group {
                cause: cause.clone(),
                count: 0,
                examples: Vec::new(),
            });
            self.0.len() - 1
        });
        self.0[index].count += 1;
        self.0[index].examples.extend(example);
    }

    pub fn findings(&self) -> u64 {
        self.0.iter().map(|group| group.count).sum()
    }
}
