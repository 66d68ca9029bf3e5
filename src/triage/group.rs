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
    pub(super) suspect: Option<BugPattern>,
    /// Whether the group holds the unisolated findings that may come of a known bug: their program
    /// did not avoid it, or their symptom is one that many bugs have.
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
    /// How many of those reductions taught nothing: no new bug, and no further erratum.
    #[serde(default)]
    pub fruitless: u64,
}

impl ImpressionCounts {
    /// The counts of `count` findings that suggested `impression`, and were not reduced.
    pub(super) fn new(impression: &BugPattern, count: u64) -> Self {
        Self {
            impression: impression.clone(),
            count,
            reductions: 0,
            fruitless: 0,
        }
    }
}

/// What came of reducing a finding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    NotIsolated,
    /// A known bug, with no further erratum.
    Known,
    /// A new bug, or a further erratum for a known one.
    News,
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
    /// The known bugs that the finding's program avoided.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) avoided: Vec<BugPattern>,
    /// How often the finding was given to the reducer.
    #[serde(default)]
    pub tries: u64,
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
            avoided: Vec::new(),
            tries: entry.reduced.is_some().into(),
        }
    }

    /// Whether the finding's program was generated to avoid `bug`.
    pub fn has_avoided(&self, bug: &Bug) -> bool {
        self.avoided.contains(&bug.pattern)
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

    /// Whether the group has room for another example, and has none like this one.
    pub(super) fn would_store(
        &self,
        kind: Kind,
        symptom: &str,
        impression: Option<&BugPattern>,
    ) -> bool {
        let is_one_bug = self.bug.is_some() || self.suspect.is_some();
        let is_alike = |known: &Example| {
            let impressions = known.impression.as_ref().zip(impression);
            (known.kind, &*known.symptom) == (kind, symptom)
                && (is_one_bug || impressions.is_none_or(|(a, b)| a == b))
        };
        let most = match (is_one_bug, self.is_remainder) {
            (true, _) => MAX_EXAMPLES_OF_BUG,
            (_, true) => MAX_EXAMPLES_OF_REMAINDER,
            _ => MAX_EXAMPLES,
        };
        // A failure of a new kind must get in, since only a stored one can be reduced later. Cycles
        // are exempt: there are hundreds of kinds.
        let is_new_kind = (self.is_remainder
            || impression.is_some_and(|seen| self.keeps_on_trial(seen)))
            && !matches!(impression, Some(BugPattern::Cycle { .. }))
            && (self.examples.iter()).all(|known| known.impression.as_ref() != impression);
        is_new_kind || self.examples.len() < most && !self.examples.iter().any(is_alike)
    }

    /// Whether a finding that suggests `impression` belongs to this group: its bug explains the
    /// finding, or a like one was reduced to that bug. `is_avoided` says whether the finding's
    /// program avoided a bug. If so, only an impression that names the bug will do.
    pub(super) fn claims(
        &self,
        impression: &BugPattern,
        is_avoided: impl Fn(&Bug) -> bool,
    ) -> bool {
        self.bug.as_ref().is_some_and(|bug| match is_avoided(bug) {
            true => {
                bug.pattern.includes(impression)
                    || !impression.is_vague() && self.has_reduced(impression)
            }
            false => {
                self.has_reduced(impression)
                    || bug.explains(impression)
                    || bug.may_explain(impression)
            }
        })
    }

    /// Whether this is the group of a cache bug, which keeps findings with `impression` only until
    /// a reduction shows that they have a bug of their own.
    fn keeps_on_trial(&self, impression: &BugPattern) -> bool {
        (self.bug.iter()).any(|bug| bug.pattern.breaks_coherence())
            && matches!(
                impression,
                BugPattern::Atomicity | BugPattern::Stream { .. }
            )
    }

    /// Counts a finding that suggested `impression`. `reduction` is what came of reducing it.
    pub(super) fn record(&mut self, impression: Option<&BugPattern>, reduction: Option<Outcome>) {
        self.count += 1;
        let Some(impression) = impression else {
            return;
        };
        // In a bug's group, a reduction stands for proof that the finding is of that bug.
        let is_proof = |outcome| outcome != Outcome::NotIsolated || self.bug.is_none();
        let counts = ImpressionCounts {
            reductions: reduction.is_some_and(is_proof).into(),
            fruitless: reduction
                .is_some_and(|outcome| outcome != Outcome::News)
                .into(),
            ..ImpressionCounts::new(impression, 1)
        };
        self.add_counts(counts, u64::saturating_add);
    }

    /// Whether a further reduction may move `example` to another group. `later` are the bugs that
    /// were isolated after this group's.
    pub(super) fn is_in_doubt<'a>(
        &self,
        example: &Example,
        mut later: impl Iterator<Item = &'a Bug>,
    ) -> bool {
        match &self.bug {
            None => true,
            Some(bug) if bug.program == example.index => {
                example.tries < 2
                    && later.any(|other| other.may_be_behind(bug) && !example.has_avoided(other))
            }
            Some(_) => (example.impression.iter())
                .any(|seen| self.keeps_on_trial(seen) && !self.has_reduced(seen)),
        }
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
                seen.fruitless = combine_counts(seen.fruitless, new.fruitless);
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
        let is_claimed = |example: &mut Example| {
            let is_avoided = |bug: &Bug| example.has_avoided(bug);
            (example.impression.iter()).any(|seen| claimant.claims(seen, is_avoided))
        };
        part.examples
            .extend(self.examples.extract_if(.., is_claimed));
        let is_emptied = self.examples.is_empty();
        // Findings that were only counted stay with a stored one of their like.
        let claimed = self
            .sightings
            .extract_if(.., |ImpressionCounts { impression, .. }| {
                let mut stored = self.examples.iter().flat_map(|e| &e.impression);
                is_emptied
                    || claimant.claims(impression, |_| false) && !stored.any(|e| e == impression)
            });
        part.sightings.extend(claimed);
        let claimed: u64 = part.sightings.iter().map(|sighting| sighting.count).sum();
        part.count = if is_emptied {
            self.count
        } else {
            claimed.max(part.examples.len() as u64).min(self.count)
        };
        self.count -= part.count;
        part.without_reductions()
    }

    /// The group with its counts of reductions at zero, for findings that join another group
    /// unreduced.
    pub(super) fn without_reductions(mut self) -> Self {
        self.sightings
            .iter_mut()
            .for_each(|seen| seen.reductions = 0);
        self
    }

    /// Removes the stored finding of the program `index`, if the group has it.
    pub(super) fn take_example(&mut self, index: u64) -> Option<Example> {
        let position = self.examples.iter().position(|e| e.index == index)?;
        let example = self.examples.remove(position);
        self.count = self.count.saturating_sub(1);
        let is_its =
            |seen: &&mut ImpressionCounts| Some(&seen.impression) == example.impression.as_ref();
        if let Some(seen) = self.sightings.iter_mut().find(is_its) {
            seen.count = seen.count.saturating_sub(1);
        }
        Some(example)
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
