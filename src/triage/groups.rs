//! Groups findings by their bug, if a reduction has identified it, and otherwise by the part of the
//! core that a program must exercise in order to fail.

use serde::{Deserialize, Serialize};

use super::{
    bugs::{Bug, BugPattern},
    group::{Example, Group, GroupEntry, ImpressionCounts, Outcome},
};
use crate::{
    finding::{Cause, Kind},
    profile::Erratum,
};

/// All the findings of a campaign, grouped by bug or by cause.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Groups(Vec<Group>);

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
        self.sum_sightings(impression, |other| other == impression)
    }

    /// Sums the findings that suggested `impression`, or a forbidden cycle [like
    /// it](BugPattern::is_like).
    pub fn sightings_like(&self, impression: &BugPattern) -> ImpressionCounts {
        self.sum_sightings(impression, |other| other.is_like(impression))
    }

    fn sum_sightings(
        &self,
        impression: &BugPattern,
        is_wanted: impl Fn(&BugPattern) -> bool,
    ) -> ImpressionCounts {
        let mut sum = ImpressionCounts::new(impression, 0);
        let all = self.0.iter().flat_map(|group| &group.sightings);
        for seen in all.filter(|seen| is_wanted(&seen.impression)) {
            sum.count += seen.count;
            sum.reductions += seen.reductions;
            sum.fruitless += seen.fruitless;
        }
        sum
    }

    /// The isolated bug that a finding is counted as, unless it is reduced itself.
    pub fn likeliest_bug(&self, entry: &GroupEntry) -> Option<&Bug> {
        self.0[self.claimant(entry)?].bug.as_ref()
    }

    /// The index of the group whose bug best explains `entry`. It prefers a bug that the finding
    /// names, then one that the program did not avoid, and then one to which a like finding was
    /// reduced.
    fn claimant(&self, entry: &GroupEntry) -> Option<usize> {
        let impression = entry.impression?;
        let is_avoided = |bug: &Bug| bug.is_avoided_by(entry.profile);
        let claimants =
            (0..self.0.len()).filter(|&index| self.0[index].claims(impression, is_avoided));
        claimants.min_by_key(|&index| {
            let (group, bug) = (&self.0[index], self.0[index].bug.as_ref());
            (
                bug.is_some_and(|bug| !bug.pattern.includes(impression)),
                bug.is_some_and(is_avoided),
                !group.has_reduced(impression),
                bug.is_some_and(|bug| !bug.explains(impression)),
                bug.is_some_and(|bug| bug.pattern == BugPattern::StaleLoad),
            )
        })
    }

    /// An empty group for `entry`, for use when no existing group's bug explains it.
    fn new_group(&self, entry: &GroupEntry) -> Group {
        let is_remainder = |seen: &BugPattern| {
            let names_no_bug = seen.likeliest().is_none();
            (self.bugs()).any(|bug| names_no_bug || bug.may_disturb(entry.profile))
        };
        match entry.reduced.flatten().cloned() {
            Some((bug, cause)) => Group::new(cause, Some(bug), None),
            None if entry.impression.is_some_and(is_remainder) => Group::remainder(),
            None => Group::unisolated(&entry.finding.diagnosis.cause, entry.impression),
        }
    }

    /// Moves unisolated findings to the remainder, since `entry` was reduced to a bug: those that
    /// suggest no bug of their own, and all if that bug may have disturbed their programs too.
    fn pool_unisolated(&mut self, entry: &GroupEntry) {
        let Some((bug, _)) = entry.reduced.flatten() else {
            return;
        };
        let is_pooled = |group: &mut Group| {
            group.bug.is_none()
                && (group.suspect.is_none() || bug.may_disturb(entry.profile))
                && group.examples.iter().all(|e| e.impression.is_some())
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

    /// What came of reducing `entry`. `None` if it was not reduced.
    fn outcome(&self, entry: &GroupEntry) -> Option<Outcome> {
        let Some((found, _)) = entry.reduced? else {
            return Some(Outcome::NotIsolated);
        };
        let is_known = |bug: &Bug| match bug.pattern == found.pattern {
            true => found.avoids.iter().all(|avoid| bug.avoids.contains(avoid)),
            false => bug.causes(found),
        };
        Some(match self.bugs().any(is_known) {
            true => Outcome::Known,
            false => Outcome::News,
        })
    }

    /// The stored findings that a further reduction may move to another group.
    pub fn examples_in_doubt(&self) -> impl Iterator<Item = &Example> {
        self.0.iter().enumerate().flat_map(move |(index, group)| {
            let later = move || self.0[index + 1..].iter().flat_map(|group| &group.bug);
            (group.examples.iter()).filter(move |example| group.is_in_doubt(example, later()))
        })
    }

    /// Whether a finding would be stored, and so is worth a closer look.
    pub fn would_store(&self, entry: &GroupEntry) -> bool {
        let diagnosis = &entry.finding.diagnosis;
        self.group_index_of(entry).is_none_or(|index| {
            self.0[index].would_store(diagnosis.kind, &diagnosis.symptom, entry.impression)
        })
    }

    /// Counts a finding. `example` is present if the finding was stored.
    pub fn add(&mut self, entry: &GroupEntry, mut example: Option<Example>) {
        let (diagnosis, isolated) = (&entry.finding.diagnosis, entry.reduced.flatten());
        if let Some(example) = &mut example {
            let avoided = self.bugs().filter(|bug| bug.is_avoided_by(entry.profile));
            example.avoided = avoided.map(|bug| bug.pattern.clone()).collect();
        }
        let outcome = self.outcome(entry);
        let index = self.group_index_of(entry).unwrap_or_else(|| {
            self.pool_unisolated(entry);
            self.0.push(self.new_group(entry));
            self.0.len() - 1
        });
        let group = &mut self.0[index];
        group.record(entry.impression, outcome);
        group.examples.extend(example);
        if let Some(bug) = &mut group.bug {
            bug.avoid(isolated.map_or(&[], |(found, _)| &found.avoids));
            // Add a waiver only if the finding is surely of this bug: an unreduced one may be of
            // another.
            let is_of_race = diagnosis.kind == Kind::MemoryOrder
                || entry.impression.is_some_and(|seen| bug.explains(seen));
            if isolated.is_some()
                || bug.avoids.is_empty() && bug.pattern.concerns_races() && is_of_race
            {
                bug.note(diagnosis, entry.profile);
            }
        }
        if isolated.is_some() {
            self.regroup();
        }
    }

    /// Records the late reduction of the stored finding of the program `index`, which is already
    /// counted. `entry` is `None` if the finding did not reproduce.
    pub fn revise(&mut self, index: u64, entry: Option<&GroupEntry>) {
        let mut groups = self.0.iter_mut().enumerate();
        let Some((from, mut example)) =
            groups.find_map(|(from, group)| Some((from, group.take_example(index)?)))
        else {
            return;
        };
        example.tries += 1;
        // The finding that showed a bug moves only to a bug that may be behind that one.
        let shown = self.0[from].bug.as_ref().filter(|bug| bug.program == index);
        let (has_shown_bug, may_move_to) = (shown.is_some(), |found: &Bug| {
            let mut same = self.bugs().filter(|bug| bug.pattern == found.pattern);
            shown.is_none_or(|shown| same.any(|bug| bug.may_be_behind(shown)))
        });
        let isolated = entry
            .and_then(|entry| Some((entry, &entry.reduced??.0)))
            .filter(|(_, found)| may_move_to(found));
        let is_new_bug = isolated.is_some_and(|(entry, _)| self.group_index_of(entry).is_none());
        let outcome = isolated.and_then(|(entry, _)| self.outcome(entry));
        let group = match isolated {
            Some((entry, _)) => self.group_mut(self.new_group(entry)),
            None => &mut self.0[from],
        };
        group.record(
            example.impression.as_ref(),
            outcome.or(Some(Outcome::NotIsolated)),
        );
        group.examples.push(example);
        let Some((entry, found)) = isolated else {
            return;
        };
        if let Some(bug) = &mut group.bug {
            bug.avoid(&found.avoids);
            bug.note(&entry.finding.diagnosis, entry.profile);
        }
        // A group cannot stay without a stored finding, nor without the one that showed its bug.
        if self.0[from].examples.is_empty() || has_shown_bug {
            let rest = self.0.remove(from);
            self.group_mut(self.new_group(entry))
                .absorb(rest.without_reductions());
        }
        if is_new_bug {
            self.pool_unisolated(entry);
        }
        self.regroup();
    }

    /// Counts a finding that was stored earlier, and of which no more is known.
    pub fn add_stored(&mut self, cause: &Cause, example: Example) {
        let group = self.group_mut(Group::unisolated(cause, example.impression.as_ref()));
        group.record(example.impression.as_ref(), None);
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
