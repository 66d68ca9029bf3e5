//! Which findings a campaign reduces.
//!
//! Reductions get a fifth of the work. Work is counted in cycles and instructions, and spent in the
//! order of the programs, so neither the machine nor the number of workers changes what is reduced.
//!
//! A reduction starts only when a certain amount of work has been saved. The less likely it is to
//! show a new bug, the larger that amount. So frequent bugs leave work over for a rare one.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::pending_finding::{LateReduction, PendingFinding, ReductionRequest};
use crate::{
    program::Ending,
    triage::{
        Groups,
        bugs::{Bug, BugPattern, Isolation, evident_bug, is_in_window},
    },
};

/// Fuzzing gets this many times the work of reducing.
const FUZZING_WORK_RATIO: u64 = 4;
/// The work that reductions may use before fuzzing has earned them any. It takes a few seconds, and
/// lets a short campaign reduce findings too.
const INITIAL_REDUCTION_WORK: u64 = 300_000;
/// For each point of doubt that it will show a new bug, a reduction waits until the work of this
/// many small runs has been saved.
const SAVED_RUNS: u64 = 100;
/// A stored finding is given to the reducer at most this often.
const MAX_TRIES: u64 = 3;
/// A bug that is evident from a finding's log is accepted without a reduction once this many
/// findings have shown it.
const EVIDENT_FINDINGS: u64 = 2;
/// After this many reductions of like findings have shown no new bug, each further one waits until
/// the number of such findings has about doubled.
const FRUITLESS_REDUCTIONS: u64 = 4;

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
        let doubt_if_unexplained = || {
            doubt_of_new(impression, groups, |bug| {
                bug.is_avoided_by(&pending.profile)
            })
        };
        let doubt = match groups.likeliest_bug(&pending.entry()) {
            None => doubt_if_unexplained(),
            // Any bug of ordering explains these, so a reduction would only add an erratum.
            Some(_)
                if matches!(
                    impression,
                    BugPattern::Workload | BugPattern::AtomicsOverlap
                ) =>
            {
                8
            }
            // The program should have avoided this bug, so its errata are not enough.
            Some(bug) if bug.is_avoided_by(&pending.profile) => 1,
            // A bug of the caches can cause these, but so can a bug of their own.
            Some(bug) if bug.pattern.breaks_coherence() && !is_usual_for_caches(impression) => {
                doubt_if_unexplained()
            }
            // Another bug with this symptom will show once programs avoid the known one.
            Some(bug) if bug.should_be_avoided() && impression.is_vague() => 8,
            Some(_) if impression.is_vague() || impression.is_symptom() => 2,
            // The bug is certain, but it has no erratum yet.
            Some(bug) if bug.avoids.is_empty() => 4,
            Some(_) => return None,
        };
        let terms = Terms::new(impression, groups, small_run, doubt)?;
        self.request(&terms, groups)
    }

    /// The stored finding that is likeliest to show a new bug, if there is work to spare for it.
    pub fn late_reduction(
        self,
        groups: &Groups,
        small_run: u64,
    ) -> Option<(LateReduction, ReductionRequest)> {
        let candidates = groups
            .examples_in_doubt()
            .filter(|e| e.tries < MAX_TRIES)
            .filter_map(|example| {
                let impression = example.impression.as_ref()?;
                let doubt = doubt_of_new(impression, groups, |bug| example.has_avoided(bug));
                let mut terms = Terms::new(impression, groups, small_run, doubt)?;
                // A finding that has not been tried goes first.
                terms.min_saved += small_run * SAVED_RUNS * example.tries;
                Some((terms, example, impression))
            });
        // A later program avoids more of the known bugs.
        let (terms, example, impression) = candidates.min_by_key(|(terms, example, _)| {
            (terms.min_saved, Reverse((terms.findings, example.index)))
        })?;
        let late_reduction = LateReduction {
            index: example.index,
            folder: example.path.clone(),
            impression: impression.clone(),
            pending: None,
        };
        let mut request = self.request(&terms, groups)?;
        // If this finding showed a bug, that bug is in doubt too.
        request.known.retain(|bug| bug.program != example.index);
        Some((late_reduction, request))
    }

    /// A request for a reduction, if enough work has been saved for `terms`.
    fn request(self, terms: &Terms, groups: &Groups) -> Option<ReductionRequest> {
        let saved = (INITIAL_REDUCTION_WORK + self.fuzzing / FUZZING_WORK_RATIO)
            .saturating_sub(self.reducing);
        (saved > terms.min_saved).then(|| ReductionRequest {
            // A reduction that stops halfway is wasted, so it may borrow from later fuzzing.
            limit: terms.limit.max(saved / 2),
            known: groups.bugs().cloned().collect(),
        })
    }
}

/// The terms on which a finding is reduced.
struct Terms {
    /// The work that must have been saved before the reduction starts.
    min_saved: u64,
    /// The work that the reduction may use.
    limit: u64,
    /// The number of like findings.
    findings: u64,
}

impl Terms {
    /// The terms for a finding that suggests `impression`. `doubt` goes from 0, if no known bug can
    /// explain the finding, to 8, if one nearly certainly does. `None` if reductions of its like
    /// have shown nothing new too often.
    fn new(impression: &BugPattern, groups: &Groups, small_run: u64, doubt: u64) -> Option<Self> {
        let like = groups.sightings_like(impression);
        let doublings = like.fruitless.saturating_sub(FRUITLESS_REDUCTIONS - 1);
        let usual = small_run * usual_runs(impression);
        (doublings == 0 || like.count >> doublings.min(63) > FRUITLESS_REDUCTIONS).then(|| Self {
            min_saved: small_run * SAVED_RUNS * (doubt + like.fruitless),
            // Most doubtful findings are of a known bug, so only one that reduces readily is worth
            // it.
            limit: usual * (if doubt < 2 { 3 + like.fruitless } else { 2 }),
            findings: like.count,
        })
    }
}

/// The doubt that a finding shows a new bug, if no known one explains it. A wrong result that the
/// program did not avoid can have most symptoms. It seldom gives a cycle that needs a rare ordering
/// rule, and hardly ever a wrong order of interrupts or a wrong outcome of an SC.
fn doubt_of_new(
    impression: &BugPattern,
    groups: &Groups,
    is_avoided: impl Fn(&Bug) -> bool,
) -> u64 {
    let is_wrong_result = |bug: &&Bug| matches!(bug.pattern, BugPattern::Instruction { .. });
    match impression.likeliest() {
        _ if groups.bugs().filter(is_wrong_result).all(is_avoided) => 0,
        Some(BugPattern::InterruptPriority | BugPattern::UnreservedSc | BugPattern::Starvation) => {
            0
        }
        Some(BugPattern::Ordering { .. }) => 1,
        _ => 3,
    }
}

/// Whether incoherent caches are the likeliest reason for a finding that suggests `impression`.
fn is_usual_for_caches(impression: &BugPattern) -> bool {
    match impression {
        BugPattern::Cycle { .. } | BugPattern::StaleTranslation(_) => true,
        BugPattern::WrongValue(_) => false,
        _ => impression.is_symptom(),
    }
}

/// The work that a reduction usually needs, counted in runs of a small program.
fn usual_runs(impression: &BugPattern) -> u64 {
    match impression {
        BugPattern::Cycle { .. } => 200,
        _ if impression.is_vague() => 100,
        _ => 50,
    }
}

/// Records the bug that a finding's log plainly shows, although no reduction has isolated it. This
/// happens once such findings have recurred, or two reductions of them have failed with no known
/// bug at large, and only if no known bug explains the finding.
pub fn accept_evident_bug(pending: &mut PendingFinding, groups: &Groups) {
    let Some(impression) = pending.impression.as_ref().filter(|seen| seen.is_evident()) else {
        return;
    };
    let (entry, seen) = (pending.entry(), groups.sightings(impression));
    // An imprecise interrupt can spoil any CSR or trap, and a hart that has gone astray can log any
    // value. So there the log proves nothing, unless the same one trap keeps going wrong.
    let has_strayed = pending.finding.observation.ending != Ending::Finished
        && matches!(impression, BugPattern::Csr { .. });
    let is_persistent = matches!(impression, BugPattern::Exception(_))
        && seen.count >= EVIDENT_FINDINGS
        && seen.fruitless >= MAX_TRIES
        && !groups
            .bugs()
            .any(|bug| matches!(bug.pattern, BugPattern::ImpreciseInterrupt(_)));
    // A known wrong result can spoil any CSR or trap too. Wait for a program that avoids it, if
    // there can be one.
    let may_be_operand = doubt_of_new(impression, groups, |bug| {
        bug.avoids.is_empty() || bug.is_avoided_by(&pending.profile)
    }) > 0;
    if has_strayed || may_be_operand || is_in_window(&pending.finding) && !is_persistent {
        return;
    }
    let is_open = groups
        .likeliest_bug(&entry)
        .is_none_or(|bug| bug.is_avoided_by(&pending.profile));
    // A failure that no reduction brings back is most likely a known bug's, if one was at large.
    let is_undisturbed = !groups.bugs().any(|bug| bug.may_disturb(&pending.profile));
    let is_confirmed = seen.count >= EVIDENT_FINDINGS
        || is_undisturbed && seen.reductions > 0 && entry.reduced.is_some();
    if is_open && is_confirmed && entry.reduced.flatten().is_none() {
        let found = Some(evident_bug(&pending.finding, impression, &pending.profile));
        let work = pending.isolation.as_ref().map_or(0, |failed| failed.work);
        pending.isolation = Some(Isolation { found, work });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        finding::Kind,
        generate::Generator,
        profile::Profile,
        program::Place,
        triage::{Example, test_finding::made_up_finding},
    };

    /// A finding of a hart that could be interrupted anywhere, whose reduction has failed.
    fn unreduced_in_window(impression: BugPattern) -> PendingFinding {
        let profile = Profile::parse("version = 1\nbase = 'rocket2'", "test").unwrap();
        let generator = Generator::new(&profile).unwrap();
        let program = (0..100)
            .map(|index| generator.program(1, index).0)
            .find(|program| !program.harts[0].interrupt_windows.is_empty())
            .unwrap();
        let mut finding = made_up_finding(&profile, program, Kind::Trap);
        let (hart, diagnosis) = (&finding.program.harts[0], &mut finding.diagnosis);
        diagnosis.section = Some(*hart.interrupt_windows[0].sections.start());
        diagnosis.places.push(Place {
            hart: 0,
            pc: hart.blocks[0].pc,
        });
        PendingFinding {
            finding,
            profile,
            impression: Some(impression),
            lacks_evidence: false,
            isolation: Some(Isolation {
                found: None,
                work: 0,
            }),
        }
    }

    #[test]
    fn among_interrupts_only_a_trap_that_keeps_going_wrong_is_accepted_unreduced() {
        let accepted_after = |impression| {
            let (mut pending, mut groups) = (unreduced_in_window(impression), Groups::default());
            (0..2 * MAX_TRIES).find(|_| {
                accept_evident_bug(&mut pending, &groups);
                let entry = pending.entry();
                groups.add(&entry, Some(Example::new(&entry, "x".into())));
                groups.bugs().count() == 1
            })
        };
        let wrong_trap = BugPattern::Exception("a load".into());
        assert_eq!(accepted_after(wrong_trap), Some(MAX_TRIES));
        assert_eq!(accepted_after(BugPattern::Counter), None);
    }

    #[test]
    fn a_doubtful_reduction_waits_for_savings_and_none_starts_in_debt() {
        let groups = Groups::default();
        let starts = |fuzzing, reducing, doubt| {
            let terms = Terms::new(&BugPattern::LostInterrupt, &groups, 2000, doubt).unwrap();
            Budget { fuzzing, reducing }
                .request(&terms, &groups)
                .is_some()
        };
        assert!(starts(0, 0, 0) && !starts(0, 0, 2) && starts(1_000_000, 0, 2));
        assert!(!starts(4_000_000, 1_400_000, 0) && starts(5_000_000, 1_400_000, 0));
    }
}
