//! Groups findings by their cause.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::finding::{BoardCheck, Cause, Diagnosis, Finding, Kind};

/// A group stores the first finding of each symptom, up to this many.
const MAX_EXAMPLES: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub cause: Cause,
    pub count: u64,
    /// The findings that are stored. There is at least one.
    pub examples: Vec<Example>,
}

/// A stored finding, as its group lists it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Example {
    /// The number of the finding's program.
    pub index: u64,
    pub kind: Kind,
    pub summary: String,
    pub symptom: String,
    pub path: PathBuf,
    pub board_check: Option<BoardCheck>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Groups(Vec<Group>);

impl Example {
    /// `path` is the folder in which `finding` is stored.
    pub fn new(finding: &Finding, path: PathBuf) -> Self {
        let diagnosis = &finding.diagnosis;
        Self {
            index: finding.program.index,
            kind: diagnosis.kind,
            summary: diagnosis.summary.clone(),
            symptom: diagnosis.symptom.clone(),
            path,
            board_check: finding.board_check,
        }
    }
}

impl Group {
    fn would_store(&self, kind: Kind, symptom: &str) -> bool {
        let is_alike = |known: &Example| known.kind == kind && known.symptom == symptom;
        self.examples.len() < MAX_EXAMPLES && !self.examples.iter().any(is_alike)
    }
}

impl Groups {
    pub fn as_slice(&self) -> &[Group] {
        &self.0
    }

    /// Whether a finding would be stored, and so is worth a closer look.
    pub fn would_store(&self, diagnosis: &Diagnosis) -> bool {
        let group = self.0.iter().find(|group| group.cause == diagnosis.cause);
        group.is_none_or(|group| group.would_store(diagnosis.kind, &diagnosis.symptom))
    }

    /// Counts a finding. `example` is present if the finding was stored.
    pub fn add(&mut self, cause: &Cause, example: Option<Example>) {
        let group = self.group_mut(cause);
        group.count += 1;
        group.examples.extend(example);
    }

    /// The group of `cause`, which is made if there is none.
    fn group_mut(&mut self, cause: &Cause) -> &mut Group {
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

    /// Adds another shard's groups. The result is what one campaign would have had.
    pub fn merge(&mut self, others: &Self) {
        self.merge_with(others, u64::saturating_add);
    }

    /// Adds the groups of a campaign that ran the same programs, so that no finding counts twice.
    pub fn merge_repeated(&mut self, others: &Self) {
        self.merge_with(others, u64::max);
    }

    fn merge_with(&mut self, others: &Self, combine_counts: fn(u64, u64) -> u64) {
        for other in &others.0 {
            let group = self.group_mut(&other.cause);
            group.count = combine_counts(group.count, other.count);
            let mut all = [std::mem::take(&mut group.examples), other.examples.clone()].concat();
            all.sort_by_key(|example| example.index);
            for example in all {
                if group.would_store(example.kind, &example.symptom) {
                    group.examples.push(example);
                }
            }
        }
        self.0.sort_by_key(|group| group.examples[0].index);
    }

    /// Each stored finding, with its cause.
    pub fn examples(&self) -> impl Iterator<Item = (&Cause, &Example)> {
        let groups = self.0.iter();
        groups.flat_map(|group| group.examples.iter().map(|example| (&group.cause, example)))
    }

    pub fn examples_mut(&mut self) -> impl Iterator<Item = &mut Example> {
        self.0.iter_mut().flat_map(|group| &mut group.examples)
    }

    /// The number of findings in all groups.
    pub fn findings(&self) -> u64 {
        self.0.iter().map(|group| group.count).sum()
    }
}
