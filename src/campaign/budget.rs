//! Which findings a campaign reduces.
//!
//! Reductions get a fifth of the work. That is counted in cycles and instructions, and spent in the
//! order of the programs, so neither the machine nor the number of workers changes what is reduced.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::case::{Case, Order, Revisit};
use crate::triage::{
    Groups,
    bugs::{Isolation, Trigger, evident_bug},
};

/// Fuzzing gets this many times the work of reducing.
const FUZZING_SHARES: u64 = 4;
/// The work that reductions get in advance: a few seconds, so that a short campaign has some too.
const ADVANCE: u64 = 300_000;
/// A stored finding is not reduced again after so many tries with its first impression.
const MAX_TRIES: u64 = 5;
/// A reduction gets at most this many times its least work, or a quarter of all that is left.
const MOST_SHARES: u64 = 4;
/// A bug that is evident is taken as it seems, once it has so many findings and no reduction.
const EVIDENT_FINDINGS: u64 = 2;
/// A first impression gets this many reductions at once. After that it needs twice as many findings
/// for each further one.
const PROMPT_REDUCTIONS: u64 = 4;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Budget {
    pub fuzzing: u64,
    pub reducing: u64,
}

impl Budget {
    pub fn add(&mut self, other: Self) {
        self.fuzzing += other.fuzzing;
        self.reducing += other.reducing;
    }

    /// The reduction that a finding gets, if any. `small_run` is the work of a short program's run.
    pub fn order_for(self, case: &Case, groups: &Groups, small_run: u64) -> Option<Order> {
        let impression = case.impression.as_ref()?;
        let names_instruction = !case.finding.diagnosis.places.is_empty();
        let least = small_run * least_runs(impression, names_instruction);
        let seen = groups.sightings(impression);
        let is_due = |prompt: u64| match seen.reductions.checked_sub(prompt) {
            None => true,
            Some(late) => seen.count >> late.min(63) > seen.reductions,
        };
        let (is_wanted, needs) = match groups.likeliest_bug(&case.entry()) {
            // A reduction that ran out of work needs more the next time.
            None => (is_due(PROMPT_REDUCTIONS), least << seen.reductions.min(3)),
            // Either the errata fall short, or this is another bug.
            Some(bug) if bug.is_avoided_by(&case.profile) => (is_due(PROMPT_REDUCTIONS), least),
            // These are only checked with work that no new bug is waiting for.
            Some(bug) => {
                let is_certain = matches!(bug.trigger, Trigger::Ordering { after: None, .. });
                let is_doubtful =
                    impression.is_vague() && !is_certain || *impression == Trigger::Workload;
                let is_waiting = groups.as_slice().iter().any(|group| group.bug.is_none());
                (
                    is_doubtful && is_due(1),
                    if is_waiting { 8 * least } else { 2 * least },
                )
            }
        };
        self.order(needs, groups).filter(|_| is_wanted)
    }

    /// The stored finding that is cheapest to isolate, if there is work to spare for it.
    pub fn revisit(self, groups: &Groups, small_run: u64) -> Option<(Revisit, Order)> {
        let unisolated = groups.as_slice().iter().filter(|group| group.bug.is_none());
        let candidates = unisolated
            .flat_map(|group| &group.examples)
            .filter_map(|example| {
                let impression = example.impression.as_ref()?;
                let seen = groups.sightings(impression);
                let tries = seen.reductions;
                let needs = || (2 * small_run * least_runs(impression, false)) << tries;
                (tries < MAX_TRIES).then(|| (needs(), seen.count, example, impression))
            });
        let (needs, _, example, impression) =
            candidates.min_by_key(|&(needs, count, ..)| (needs, Reverse(count)))?;
        let order = self.order(needs, groups)?;
        let (folder, impression) = (example.path.clone(), impression.clone());
        Some((
            Revisit {
                folder,
                impression,
                case: None,
            },
            order,
        ))
    }

    fn order(self, needs: u64, groups: &Groups) -> Option<Order> {
        let left = (ADVANCE + self.fuzzing / FUZZING_SHARES).saturating_sub(self.reducing);
        (left >= needs).then(|| Order {
            limit: left.min((MOST_SHARES * needs).max(left / 4)),
            known: groups.bugs().cloned().collect(),
        })
    }
}

/// The least work with which a reduction starts, in runs of a small program.
fn least_runs(impression: &Trigger, names_instruction: bool) -> u64 {
    match impression {
        Trigger::Cycle { .. } => 300,
        _ if impression.is_vague() || !names_instruction => 100,
        _ => 25,
    }
}

/// Gives a finding that no reduction has isolated the bug that it plainly shows, if that has come
/// often enough or defied the reducer twice. It does not if a known bug explains the finding.
pub fn take_as_evident(case: &mut Case, groups: &Groups) {
    let Some(impression) = case.impression.as_ref().filter(|seen| seen.is_evident()) else {
        return;
    };
    let (entry, seen) = (case.entry(), groups.sightings(impression));
    let is_open = groups
        .likeliest_bug(&entry)
        .is_none_or(|bug| bug.is_avoided_by(&case.profile));
    let is_confirmed =
        seen.count >= EVIDENT_FINDINGS || seen.reductions > 0 && entry.reduced.is_some();
    if is_open && is_confirmed && entry.reduced.flatten().is_none() {
        let found = Some(evident_bug(&case.finding, impression, &case.profile));
        let work = case.isolation.as_ref().map_or(0, |failed| failed.work);
        case.isolation = Some(Isolation { found, work });
    }
}
