//! Groups findings by their bug, if a reduction has identified it, and otherwise by the part of the
//! core that a program must exercise in order to fail.

use std::{ops::Not, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::bugs::{Bug, BugPattern};
use crate::{
    finding::{BoardCheck, Cause, Finding, Kind},
    profile::{Erratum, Profile},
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
    sightings: Vec<ImpressionCounts>,
}

/// Counts the findings that suggested one bug pattern before any reduction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImpressionCounts {
    /// The bug pattern that these findings suggested before any reduction.
    impression: BugPattern,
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

/// All the findings of a campaign, grouped by bug or by cause.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Groups(Vec<Group>);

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
    fn new(cause: Cause, bug: Option<Bug>, suspect: Option<BugPattern>) -> Self {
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
    fn remainder() -> Self {
        Self {
            is_remainder: true,
            ..Self::new(Cause::NotIsolated, None, None)
        }
    }

    /// An empty group for the findings of `cause` that have this impression and are not isolated.
    fn unisolated(cause: &Cause, impression: Option<&BugPattern>) -> Self {
        let suspect = impression.and_then(BugPattern::likeliest);
        match (cause, &suspect) {
            (Cause::NotIsolated, Some(_)) => Self::new(Cause::Privileged, None, suspect),
            _ => Self::new(cause.clone(), None, suspect),
        }
    }

    /// A copy of the group without its findings.
    fn empty_copy(&self) -> Self {
        Self {
            is_remainder: self.is_remainder,
            ..Self::new(self.cause.clone(), self.bug.clone(), self.suspect.clone())
        }
    }

    /// Names the group's bug, or else the suspected bug, or else the part of the core.
    pub fn title(&self) -> String {
        match (&self.bug, &self.suspect) {
            (Some(bug), _) => bug.pattern.to_string(),
            _ if self.is_remainder => "not isolated, and perhaps of the other bugs".into(),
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
    fn would_store(&self, kind: Kind, symptom: &str, impression: Option<&BugPattern>) -> bool {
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
        self.examples.len() < most && !self.examples.iter().any(is_alike)
    }

    /// Whether findings that suggest `impression` belong to this group: its bug explains them, or
    /// one of them was reduced to that bug.
    fn claims(&self, impression: &BugPattern) -> bool {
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
    fn has_reduced(&self, impression: &BugPattern) -> bool {
        let is_it = |seen: &ImpressionCounts| seen.impression == *impression && seen.reductions > 0;
        self.bug.is_some() && self.sightings.iter().any(is_it)
    }

    /// Merges `new` into the counts of findings that suggested the same bug pattern.
    /// `combine_counts` makes one count of two, such as their sum.
    fn add_counts(&mut self, new: ImpressionCounts, combine_counts: fn(u64, u64) -> u64) {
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
    fn absorb(&mut self, other: Self) {
        self.count += other.count;
        self.examples.extend(other.examples);
        for sighting in other.sightings {
            self.add_counts(sighting, u64::saturating_add);
        }
    }

    /// Removes and returns the findings that belong to the bug of the group `claimant`. If that
    /// would leave this group with no stored example, all its findings are removed.
    fn split_off(&mut self, claimant: &Self) -> Self {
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
    fn is_same_as(&self, other: &Self) -> bool {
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

impl Groups {
    pub fn as_slice(&self) -> &[Group] {
        &self.0
    }

    /// The bugs that have been isolated.
    pub fn bugs(&self) -> impl Iterator<Item = &Bug> {
        self.0.iter().filter_map(|group| group.bug.as_ref())
    }

    /// The errata of all isolated bugs.
    pub fn errata(&self) -> Vec<Erratum> {
        self.bugs().flat_map(Bug::errata).collect()
    }

    /// Sums, over all groups, the findings that suggested `impression` before reduction.
    pub fn sightings(&self, impression: &BugPattern) -> ImpressionCounts {
        let all = self.0.iter().flat_map(|group| &group.sightings);
        let alike = all.filter(|seen| seen.impression == *impression);
        let (count, reductions) =
            alike.fold((0, 0), |sum, s| (sum.0 + s.count, sum.1 + s.reductions));
        ImpressionCounts {
            impression: impression.clone(),
            count,
            reductions,
        }
    }

    /// The isolated bug that a finding is counted as, unless it is reduced itself.
    pub fn likeliest_bug(&self, entry: &GroupEntry) -> Option<&Bug> {
        self.0[self.claimant(entry)?].bug.as_ref()
    }

    /// The index of the group whose bug best explains `entry`. It prefers a bug that the program
    /// did not avoid, and then a bug to which a similar finding was reduced.
    fn claimant(&self, entry: &GroupEntry) -> Option<usize> {
        let impression = entry.impression?;
        let claimants = (0..self.0.len()).filter(|&index| self.0[index].claims(impression));
        claimants.min_by_key(|&index| {
            let (group, bug) = (&self.0[index], self.0[index].bug.as_ref());
            (
                bug.is_some_and(|bug| bug.is_avoided_by(entry.profile)),
                !group.has_reduced(impression),
                bug.is_some_and(|bug| !bug.explains(impression)),
                bug.is_some_and(|bug| bug.pattern == BugPattern::StaleLoad),
            )
        })
    }

    /// An empty group for `entry`, for use when no existing group's bug explains it.
    fn new_group(&self, entry: &GroupEntry) -> Group {
        let may_be_known = self.bugs().any(|bug| bug.may_spoil(entry.profile));
        match entry.reduced.flatten().cloned() {
            Some((bug, cause)) => Group::new(cause, Some(bug), None),
            None if may_be_known && entry.impression.is_some() => Group::remainder(),
            None => Group::unisolated(&entry.finding.diagnosis.cause, entry.impression),
        }
    }

    /// Moves all unisolated findings to the remainder, if the bug that `entry` was reduced to may
    /// have spoilt their programs too.
    fn pool_unisolated(&mut self, entry: &GroupEntry) {
        let is_open = |(bug, _): &(Bug, Cause)| bug.may_spoil(entry.profile);
        if !entry.reduced.flatten().is_some_and(is_open) {
            return;
        }
        let is_pooled = |group: &mut Group| {
            group.bug.is_none() && group.examples.iter().all(|e| e.impression.is_some())
        };
        let mut remainder = Group::remainder();
        (self.0.extract_if(.., is_pooled)).for_each(|group| remainder.absorb(group));
        if !remainder.examples.is_empty() {
            self.0.push(remainder);
        }
    }

    /// The group that a finding belongs in, if that exists already.
    fn group_index_of(&self, entry: &GroupEntry) -> Option<usize> {
        let own = self.new_group(entry);
        let same = || self.0.iter().position(|group| group.is_same_as(&own));
        self.claimant(entry)
            .filter(|_| own.bug.is_none())
            .or_else(same)
    }

    /// Whether a finding would be stored, and so is worth a closer look.
    pub fn would_store(&self, entry: &GroupEntry) -> bool {
        let diagnosis = &entry.finding.diagnosis;
        self.group_index_of(entry).is_none_or(|index| {
            self.0[index].would_store(diagnosis.kind, &diagnosis.symptom, entry.impression)
        })
    }

    /// Counts a finding. `example` is present if the finding was stored.
    pub fn add(&mut self, entry: &GroupEntry, example: Option<Example>) {
        let (diagnosis, isolated) = (&entry.finding.diagnosis, entry.reduced.flatten());
        let index = self.group_index_of(entry).unwrap_or_else(|| {
            self.pool_unisolated(entry);
            self.0.push(self.new_group(entry));
            self.0.len() - 1
        });
        let group = &mut self.0[index];
        group.count += 1;
        group.examples.extend(example);
        if let Some(impression) = entry.impression.cloned() {
            let reductions = entry.reduced.is_some().into();
            group.add_counts(
                ImpressionCounts {
                    impression,
                    count: 1,
                    reductions,
                },
                u64::saturating_add,
            );
        }
        if let Some(bug) = &mut group.bug {
            bug.avoid(isolated.map_or(&[], |(found, _)| &found.avoids));
            // Add a waiver only if the finding is surely of this bug: an unreduced one may be of
            // another.
            if isolated.is_some() || bug.avoids.is_empty() && bug.pattern.concerns_races() {
                bug.note(diagnosis, entry.profile);
            }
        }
        if isolated.is_some() {
            self.regroup();
        }
    }

    /// Records the late reduction of a stored finding that suggested `impression`, and is already
    /// counted. `entry` is `None` if the finding did not reproduce.
    pub fn revise(&mut self, impression: &BugPattern, entry: Option<&GroupEntry>) {
        let tried = ImpressionCounts {
            impression: impression.clone(),
            count: 0,
            reductions: 1,
        };
        let Some((entry, (found, _))) = entry.and_then(|entry| Some((entry, entry.reduced??)))
        else {
            let has_it = |group: &&mut Group| {
                let mut examples = group.examples.iter();
                group.bug.is_none() && examples.any(|e| e.impression.as_ref() == Some(impression))
            };
            if let Some(group) = self.0.iter_mut().find(has_it) {
                group.add_counts(tried, u64::saturating_add);
            }
            return;
        };
        if self.group_index_of(entry).is_none() {
            self.pool_unisolated(entry);
        }
        let group = self.group_mut(self.new_group(entry));
        group.add_counts(tried, u64::saturating_add);
        if let Some(bug) = &mut group.bug {
            bug.avoid(&found.avoids);
            bug.note(&entry.finding.diagnosis, entry.profile);
        }
        self.regroup();
    }

    /// Counts a finding that was stored earlier, and of which no more is known.
    pub fn add_stored(&mut self, cause: &Cause, example: Example) {
        let group = self.group_mut(Group::unisolated(cause, example.impression.as_ref()));
        group.count += 1;
        if let Some(impression) = example.impression.clone() {
            group.add_counts(
                ImpressionCounts {
                    impression,
                    count: 1,
                    reductions: 0,
                },
                u64::saturating_add,
            );
        }
        group.examples.push(example);
        self.regroup();
    }

    /// Moves into each isolated bug's group the groups of bugs that it causes, and the unisolated
    /// findings that it explains.
    fn regroup(&mut self) {
        for to in 0..self.0.len() {
            for from in (0..self.0.len()).filter(|&from| from != to) {
                let Ok([taker, giver]) = self.0.get_disjoint_mut([to, from]) else {
                    continue;
                };
                match (&mut taker.bug, &giver.bug) {
                    (Some(_), None) => {
                        let part = giver.split_off(taker);
                        taker.absorb(part);
                    }
                    (Some(bug), Some(other)) if bug.causes(other) => {
                        bug.adopt_errata(other);
                        let placeholder = Group::unisolated(&giver.cause, None);
                        taker.absorb(std::mem::replace(giver, placeholder));
                    }
                    _ => {}
                }
            }
        }
        self.0.retain(|group| !group.examples.is_empty());
        for Group { bug, examples, .. } in &mut self.0 {
            examples.sort_by_key(|example| {
                bug.as_ref().is_some_and(|bug| bug.program != example.index)
            });
        }
    }

    /// The group with the same bug or cause as `empty`. If there is none, `empty` is added.
    fn group_mut(&mut self, empty: Group) -> &mut Group {
        let known = self.0.iter().position(|group| group.is_same_as(&empty));
        let index = known.unwrap_or_else(|| {
            self.0.push(empty);
            self.0.len() - 1
        });
        &mut self.0[index]
    }

    /// Adds another shard's groups. If feedback was off, the result equals the groups of one
    /// unsharded campaign.
    pub fn merge(&mut self, others: &Self) {
        self.merge_with(others, u64::saturating_add);
    }

    /// Adds the groups of a campaign that ran the same programs, so that no finding counts twice.
    /// The two may have grouped findings differently, so counts are raised to the larger, not
    /// summed.
    pub fn merge_repeated(&mut self, others: &Self) {
        let most = self.findings().max(others.findings());
        let is_isolating = self.bugs().chain(others.bugs()).next().is_some();
        let known = Vec::from_iter(self.examples().map(|(_, e)| (e.index, e.summary.clone())));
        let mut others = others.clone();
        if is_isolating && self.findings() == most {
            let is_known = |e: &Example| {
                known
                    .iter()
                    .any(|(i, text)| (*i, text) == (e.index, &e.summary))
            };
            others
                .0
                .retain(|group| !group.examples.iter().all(is_known));
        }
        self.merge_with(&others, u64::max);
    }

    /// Merges `others` into these groups. `combine_counts` makes one count of two: their sum, or
    /// the larger.
    fn merge_with(&mut self, others: &Self, combine_counts: fn(u64, u64) -> u64) {
        for other in &others.0 {
            let group = self.group_mut(other.empty_copy());
            group.count = combine_counts(group.count, other.count);
            for sighting in &other.sightings {
                group.add_counts(sighting.clone(), combine_counts);
            }
            if let Some((bug, other)) = group.bug.as_mut().zip(other.bug.as_ref()) {
                bug.merge(other);
            }
            if group.examples.is_empty() {
                group.examples.clone_from(&other.examples);
                continue;
            }
            let mut all = [std::mem::take(&mut group.examples), other.examples.clone()].concat();
            let reduced = group.bug.as_ref().map(|bug| bug.program);
            all.sort_by_key(|example| (Some(example.index) != reduced, example.index));
            for example in all {
                if group.would_store(example.kind, &example.symptom, example.impression.as_ref()) {
                    group.examples.push(example);
                }
            }
        }
        self.regroup();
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
