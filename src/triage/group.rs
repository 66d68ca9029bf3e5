//! One group of findings: its bug or cause, its stored examples, and its counts.

use std::{ops::Not, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::bugs::{Bug, BugPattern};
use crate::{
    finding::{BoardCheck, Cause, Finding, Kind},
    profile::Profile,
};

/// A group stores the first finding of each symptom, up to this many.
const MAX_EXAMPLES: usize = 8;
/// The most findings that are stored for a group whose bug is known or suspected.
const MAX_EXAMPLES_OF_BUG: usize = 4;
/// The most findings that are stored of those that may come of any known bug.
const MAX_EXAMPLES_OF_REMAINDER: usize = 16;

/// Findings that are treated as one bug, or that arise in the same part of the core.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    /// The part of the core that a program must exercise for the group's findings to occur.
    pub cause: Cause,
    /// The number of findings in the group, stored or not.
    pub count: u64,
    /// The findings that are stored. There is at least one, and the first is the one that was
    /// reduced.
    pub examples: Vec<Example>,
    /// The bug that was isolated for the group, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bug: Option<Bug>,
    /// In a group with no isolated `bug`: the bug that its findings suggest, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    suspect: Option<BugPattern>,
    /// Whether the group holds the unisolated findings of programs that did not avoid a known bug.
    /// Those are no evidence of a further bug, whatever their symptoms.
    #[serde(default, skip_serializing_if = "Not::not")]
    is_remainder: bool,
    /// Counts of the findings by what they suggested before reduction. Empty if the campaign
    /// isolates no bugs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) sightings: Vec<ImpressionCounts>,
}

/// Counts the findings that suggested one bug pattern before any reduction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImpressionCounts {
    /// The bug pattern that these findings suggested before any reduction.
    pub(super) impression: BugPattern,
    /// The number of findings that suggested the pattern.
    pub count: u64,
    /// How many of these findings were given to the reducer.
    pub reductions: u64,
}

/// A stored finding, as its group lists it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Example {
    /// The number of the finding's program.
    pub index: u64,
    pub kind: Kind,
    pub summary: String,
    /// How the failure showed. A group stores the first finding of each symptom.
    pub symptom: String,
    /// The folder in which the finding is stored.
    pub path: PathBuf,
    /// The result of the reruns that tell a bug from marginal hardware, if they were made.
    pub board_check: Option<BoardCheck>,
    /// The bug pattern that the finding suggested before any reduction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impression: Option<BugPattern>,
}

/// A finding, with all that decides its group.
pub struct GroupEntry<'a> {
    pub finding: &'a Finding,
    /// The profile that generated the finding's program, with the errata that the campaign had
    /// added.
    pub profile: &'a Profile,
    /// The bug pattern that the finding suggested before any reduction.
    pub impression: Option<&'a BugPattern>,
    /// `None` if the finding was not reduced, and `Some(None)` if its reduction isolated no bug.
    pub reduced: Option<Option<&'a (Bug, Cause)>>,
}

impl Example {
    /// `path` is the folder in which the finding is stored.
    pub fn new(entry: &GroupEntry, path: PathBuf) -> Self {
        let Finding {
            program,
            diagnosis,
            board_check,
            ..
        } = entry.finding;
        Self {
            index: program.index,
            kind: diagnosis.kind,
            summary: diagnosis.summary.clone(),
            symptom: diagnosis.symptom.clone(),
            path,
            board_check: *board_check,
            impression: entry.impression.cloned(),
        }
    }
}

impl Group {
    pub(super) fn new(cause: Cause, bug: Option<Bug>, suspect: Option<BugPattern>) -> Self {
        Self {
            cause,
            count: 0,
            examples: Vec::new(),
            bug,
            suspect,
            is_remainder: false,
            sightings: Vec::new(),
        }
    }

    /// An empty group for the unisolated findings that may come of any known bug.
    pub(super) fn remainder() -> Self {
        Self {
            is_remainder: true,
            ..Self::new(Cause::NotIsolated, None, None)
        }
    }

    /// An empty group for the findings of `cause` that have this impression and are not isolated.
    pub(super) fn unisolated(cause: &Cause, impression: Option<&BugPattern>) -> Self {
        let suspect = impression.and_then(BugPattern::likeliest);
        match (cause, &suspect) {
            (Cause::NotIsolated, Some(_)) => Self::new(Cause::Privileged, None, suspect),
            _ => Self::new(cause.clone(), None, suspect),
        }
    }

    /// A copy of the group without its findings.
    pub(super) fn empty_copy(&self) -> Self {
        Self {
            is_remainder: self.is_remainder,
            ..Self::new(self.cause.clone(), self.bug.clone(), self.suspect.clone())
        }
    }

    /// Names the group's bug, or else the suspected bug, or else the part of the core.
    pub fn title(&self) -> String {
        match (&self.bug, &self.suspect) {
            (Some(bug), _) => bug.pattern.to_string(),
            _ if self.is_remainder => "not isolated; may come from the known bugs".into(),
            (None, Some(suspect)) => format!("probably: {suspect}"),
            (None, None) => self.cause.to_string(),
        }
    }

    /// Whether a finding that first showed only as a wrong value was reduced to the group's bug.
    pub fn shows_wrong_values(&self) -> bool {
        let mut reduced = self.sightings.iter().filter(|seen| seen.reductions > 0);
        reduced.any(|seen| matches!(seen.impression, BugPattern::WrongValue(_)))
    }

    /// Whether the group has room for another example, and has none like this one.
    pub(super) fn would_store(
        &self,
        kind: Kind,
        symptom: &str,
        impression: Option<&BugPattern>,
    ) -> bool {
        let is_alike = |known: &Example| {
            let impressions = known.impression.as_ref().zip(impression);
            (known.kind, &*known.symptom) == (kind, symptom)
                && (self.bug.is_some()
                    || self.suspect.is_some()
                    || impressions.is_none_or(|(a, b)| a == b))
        };
        let is_one_bug = self.bug.is_some() || self.suspect.is_some();
        let most = match (is_one_bug, self.is_remainder) {
            (true, _) => MAX_EXAMPLES_OF_BUG,
            (_, true) => MAX_EXAMPLES_OF_REMAINDER,
            _ => MAX_EXAMPLES,
        };
        // A failure of a new kind must get in, since only a stored one can be reduced later. Cycles
        // are exempt: there are hundreds of kinds.
        let is_new_kind = self.is_remainder
            && !matches!(impression, Some(BugPattern::Cycle { .. }))
            && (self.examples.iter()).all(|known| known.impression.as_ref() != impression);
        (self.examples.len() < most || is_new_kind) && !self.examples.iter().any(is_alike)
    }

    /// Whether findings that suggest `impression` belong to this group: its bug explains them, or
    /// one of them was reduced to that bug.
    pub(super) fn claims(&self, impression: &BugPattern) -> bool {
        self.has_reduced(impression)
            || *impression == BugPattern::WrongValue(self.cause.clone())
                && self.bug.is_some()
                && self.shows_wrong_values()
            || self
                .bug
                .as_ref()
                .is_some_and(|bug| bug.explains(impression) || bug.may_explain(impression))
    }

    /// Whether a finding that suggested `impression` was reduced to the group's bug.
    pub(super) fn has_reduced(&self, impression: &BugPattern) -> bool {
        let is_it = |seen: &ImpressionCounts| seen.impression == *impression && seen.reductions > 0;
        self.bug.is_some() && self.sightings.iter().any(is_it)
    }

    /// Merges `new` into the counts of findings that suggested the same bug pattern.
    /// `combine_counts` makes one count of two, such as their sum.
    pub(super) fn add_counts(
        &mut self,
        new: ImpressionCounts,
        combine_counts: fn(u64, u64) -> u64,
    ) {
        match self
            .sightings
            .iter_mut()
            .find(|seen| seen.impression == new.impression)
        {
            Some(seen) => {
                seen.count = combine_counts(seen.count, new.count);
                seen.reductions = combine_counts(seen.reductions, new.reductions);
            }
            None => self.sightings.push(new),
        }
    }

    /// Takes over all the findings of `other`.
    pub(super) fn absorb(&mut self, other: Self) {
        self.count += other.count;
        self.examples.extend(other.examples);
        for sighting in other.sightings {
            self.add_counts(sighting, u64::saturating_add);
        }
    }

    /// Removes and returns the findings that belong to the bug of the group `claimant`. If that
    /// would leave this group with no stored example, all its findings are removed.
    pub(super) fn split_off(&mut self, claimant: &Self) -> Self {
        let mut part = self.empty_copy();
        let is_claimed = |seen: Option<&BugPattern>| seen.is_some_and(|seen| claimant.claims(seen));
        part.examples.extend(
            self.examples
                .extract_if(.., |e| is_claimed(e.impression.as_ref())),
        );
        let is_emptied = self.examples.is_empty();
        let claimed = self
            .sightings
            .extract_if(.., |s| is_emptied || is_claimed(Some(&s.impression)));
        part.sightings
            .extend(claimed.map(|sighting| ImpressionCounts {
                reductions: 0,
                ..sighting
            }));
        let claimed: u64 = part.sightings.iter().map(|sighting| sighting.count).sum();
        part.count = if is_emptied {
            self.count
        } else {
            claimed.min(self.count)
        };
        self.count -= part.count;
        part
    }

    /// Whether two groups are of the same isolated bug, or else the same suspected bug or cause.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        match (&self.bug, &other.bug) {
            (Some(own), Some(other)) => own.pattern == other.pattern,
            (None, None) => {
                (&self.suspect, self.is_remainder) == (&other.suspect, other.is_remainder)
                    && (self.suspect.is_some() || self.cause == other.cause)
            }
            _ => false,
        }
    }
}
