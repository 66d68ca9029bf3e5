//! Which findings a campaign reduces.
//!
//! Reductions get a fifth of the work. Work is counted in cycles and instructions, and spent in the
//! order of the programs, so neither the machine nor the number of workers changes what is reduced.

use serde::{Deserialize, Serialize};

use super::pending_finding::{LateReduction, PendingFinding, ReductionRequest};
use crate::{
    program::Ending,
    triage::{
        Groups,
        bugs::{BugPattern, Isolation, evident_bug, is_in_window},
    },
};

/// Fuzzing gets this many times the work of reducing.
const FUZZING_WORK_RATIO: u64 = 4;
/// The work that reductions may use before fuzzing has earned them any. It takes a few seconds, and
/// lets a short campaign reduce findings too.
const INITIAL_REDUCTION_WORK: u64 = 300_000;
/// A stored finding is not reduced once this many similar findings have been given to the reducer.
const MAX_TRIES: u64 = 5;
/// A reduction may use this many times its minimum work, or a quarter of the remaining budget if
/// that is more.
const MAX_WORK_FACTOR: u64 = 4;
/// A bug that is evident from a finding's log is accepted without a reduction once this many
/// findings have shown it.
const EVIDENT_FINDINGS: u64 = 2;
/// Of the findings that suggest the same bug pattern, the first this many are reduced without
/// waiting. Each further reduction waits until the number of such findings has about doubled.
const IMMEDIATE_REDUCTIONS: u64 = 4;

/// The work that a campaign has spent on fuzzing and on reducing, in the units of `work_of`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Budget {
    /// The work spent on generating, running and judging the campaign's own programs.
    pub fuzzing: u64,
    /// The work spent on reducing findings.
    pub reducing: u64,
}

impl Budget {
    pub fn add(&mut self, other: Self) {
        self.fuzzing += other.fuzzing;
        self.reducing += other.reducing;
    }

    /// Decides whether to reduce the finding `pending`, and with how much work. `small_run` is the
    /// work of one run of a short program.
    pub fn reduction_for(
        self,
        pending: &PendingFinding,
        groups: &Groups,
        small_run: u64,
    ) -> Option<ReductionRequest> {
        let impression = pending.impression.as_ref()?;
        let names_instruction = !pending.finding.diagnosis.places.is_empty();
        let least = small_run * least_runs(impression, names_instruction);
        let seen = groups.sightings(impression);
        let is_due = |prompt: u64| match seen.reductions.checked_sub(prompt) {
            None => true,
            Some(late) => seen.count >> late.min(63) > seen.reductions,
        };
        let (is_wanted, needs) = match groups.likeliest_bug(&pending.entry()) {
            // A reduction that ran out of work needs more the next time.
            None => (
                is_due(IMMEDIATE_REDUCTIONS),
                least << seen.reductions.min(3),
            ),
            // The program was generated to avoid this bug and still failed. So either the bug's
            // errata are not enough, or this is a new bug.
            Some(bug) if bug.is_avoided_by(&pending.profile) => {
                (is_due(IMMEDIATE_REDUCTIONS), least)
            }
            // A known bug explains the finding. Reduce the finding only if that match is doubtful
            // and the budget has work to spare.
            Some(bug) => {
                let is_certain = matches!(bug.pattern, BugPattern::Ordering { after: None, .. });
                let is_doubtful = impression.is_vague() && !is_certain || impression.is_symptom();
                let is_waiting = groups.as_slice().iter().any(|group| group.bug.is_none());
                (
                    is_doubtful && is_due(1),
                    if is_waiting { 8 * least } else { 2 * least },
                )
            }
        };
        self.affordable_reduction(needs, groups)
            .filter(|_| is_wanted)
    }

    /// The stored finding whose isolation explains the most findings for its work, if there is work
    /// to spare for it.
    pub fn late_reduction(
        self,
        groups: &Groups,
        small_run: u64,
    ) -> Option<(LateReduction, ReductionRequest)> {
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
            candidates.min_by_key(|&(needs, count, ..)| needs / count.max(1))?;
        let reduction = self.affordable_reduction(needs, groups)?;
        let (folder, impression) = (example.path.clone(), impression.clone());
        Some((
            LateReduction {
                folder,
                impression,
                pending: None,
            },
            reduction,
        ))
    }

    /// A request for a reduction, if the budget has at least `needs` units of work left.
    fn affordable_reduction(self, needs: u64, groups: &Groups) -> Option<ReductionRequest> {
        let left = (INITIAL_REDUCTION_WORK + self.fuzzing / FUZZING_WORK_RATIO)
            .saturating_sub(self.reducing);
        (left >= needs).then(|| ReductionRequest {
            limit: left.min((MAX_WORK_FACTOR * needs).max(left / 4)),
            known: groups.bugs().cloned().collect(),
        })
    }
}

/// The least budget that a reduction needs in order to start, counted in runs of a small program.
fn least_runs(impression: &BugPattern, names_instruction: bool) -> u64 {
    match impression {
        BugPattern::Cycle { .. } => 300,
        _ if impression.is_vague() || !names_instruction => 100,
        _ => 25,
    }
}

/// Records the bug that a finding's log plainly shows, although no reduction has isolated it. This
/// happens once such findings have recurred, or two reductions of them have failed, and only if no
/// known bug explains the finding.
pub fn accept_evident_bug(pending: &mut PendingFinding, groups: &Groups) {
    let Some(impression) = pending.impression.as_ref().filter(|seen| seen.is_evident()) else {
        return;
    };
    // An imprecise interrupt can spoil any CSR or trap, and a hart that has gone astray can log any
    // value. So there the log proves nothing.
    let has_strayed = pending.finding.observation.ending != Ending::Finished
        && matches!(impression, BugPattern::Csr { .. });
    if has_strayed || is_in_window(&pending.finding) {
        return;
    }
    let (entry, seen) = (pending.entry(), groups.sightings(impression));
    let is_open = groups
        .likeliest_bug(&entry)
        .is_none_or(|bug| bug.is_avoided_by(&pending.profile));
    let is_confirmed =
        seen.count >= EVIDENT_FINDINGS || seen.reductions > 0 && entry.reduced.is_some();
    if is_open && is_confirmed && entry.reduced.flatten().is_none() {
        let found = Some(evident_bug(&pending.finding, impression, &pending.profile));
        let work = pending.isolation.as_ref().map_or(0, |failed| failed.work);
        pending.isolation = Some(Isolation { found, work });
    }
}
