//! Reduces a finding within a limit of work, and says which bug it is.

use std::{
    collections::BTreeSet,
    mem::discriminant,
    time::{Duration, Instant},
};

use super::{
    avoidance,
    bug::{Bug, erratum, is_listed},
    landings::has_wrong_epc,
    pattern::BugPattern,
    reading::{first_impression, stale_leaf},
    reduced_finding::{ReducedFinding, SMALL_INSTRUCTIONS},
    work::{LimitedSearch, SearchAbort, work_of},
};
use crate::{
    backend::Snapshots,
    finding::{Cause, Finding},
    generate::{Generator, timing_seed},
    isa,
    profile::{Avoid, Profile},
    program::Ending,
    runner::{RunError, RunStats, Runner},
    triage::{reduce::Reducer, search::SeedSearch},
};

/// A time limit that is never reached. Here a reduction is limited by work, not by the clock.
const NO_TIME_LIMIT: Duration = Duration::from_secs(1 << 30);
/// A program of this many test instructions runs quickly. Most forbidden executions need no further
/// reduction, since their cycle already names the accesses that matter.
const QUICK_INSTRUCTIONS: u64 = 120;
/// A reduced program of more test instructions still holds much that its failure does not need.
pub(super) const LONG_INSTRUCTIONS: u64 = 2 * QUICK_INSTRUCTIONS;
/// A reduction that runs out of work at this many test instructions is nearly there, and gets more.
const NEARLY_SMALL_INSTRUCTIONS: u64 = 3 * SMALL_INSTRUCTIONS;
/// Once a bug has this many `Avoid` entries and still recurs, the narrowest way to avoid it is
/// skipped in favour of a wider one.
const MAX_NARROW_ERRATA: usize = 3;

/// The result of reducing a finding to learn which bug it is.
pub struct Isolation {
    /// The bug and the part of the core that it lies in. `None` if the work did not suffice.
    pub found: Option<(Bug, Cause)>,
    /// The work spent, in the units of `work_of`.
    pub work: u64,
}

/// Reduces `finding` and names its bug. It aims to spend `limit` units of work, and takes more only
/// to finish what is nearly done. `generator` wrote its program. For a bug in `known`, the result
/// has that bug's pattern and only the errata that it still lacks.
pub async fn isolate_bug(
    runner: &mut Runner,
    generator: &Generator,
    finding: &Finding,
    impression: &BugPattern,
    known: &[Bug],
    limit: u64,
) -> Result<Isolation, RunError> {
    // A smaller program may fail through another bug, and the reduction must not follow that one.
    // With no other bug of ordering about, any forbidden cycle will do.
    let profile = generator.profile();
    let has_other_race_bug =
        (known.iter()).any(|bug| bug.pattern.concerns_races() && bug.may_disturb(profile));
    let is_sought = |other: &Finding| {
        first_impression(other).is_some_and(|other| {
            match impression.is_vague() && !has_other_race_bug {
                true => discriminant(&other) == discriminant(impression),
                false => other.is_like(impression) || other.shares_rare_rule(impression),
            }
        })
    };
    let seed = timing_seed(finding.program.seed, finding.program.index, 2);
    let mut isolator = BugIsolator {
        search: LimitedSearch {
            search: SeedSearch::new(runner, generator.profile(), Snapshots::End, seed),
            // Charge for generating the program twice, which the reduction does to record it.
            spent: 2 * work_of(finding.program.instructions, &RunStats::default()),
            limit,
            is_sought: &is_sought,
        },
        generator,
        known,
        runs: 0,
    };
    let found = match isolator.isolate(finding, impression).await {
        Ok(found) => found,
        Err(SearchAbort::OutOfWork) => None,
        Err(SearchAbort::Run(error)) => return Err(error),
    };
    let work = isolator.search.spent;
    let name = found.as_ref().map(|(bug, _)| bug.pattern.to_string());
    tracing::info!(
        "program {}: {}, after {work} of {limit} units of work",
        finding.program.index,
        name.as_deref().unwrap_or("not isolated")
    );
    Ok(Isolation { found, work })
}

/// Names the bug without further runs, for a finding whose log alone shows what is wrong.
pub fn evident_bug(finding: &Finding, impression: &BugPattern, profile: &Profile) -> (Bug, Cause) {
    let whole = ReducedFinding::unreduced(finding.clone());
    let choices = avoidance::candidates(impression, &whole, &BTreeSet::new(), profile);
    let is_valid = |avoid: &Avoid| erratum(avoid).validate().is_ok();
    let avoids = choices
        .into_iter()
        .find(|choice| choice.iter().all(is_valid) && !is_listed(choice, profile));
    let bug = Bug {
        pattern: impression.clone(),
        program: finding.program.index,
        listing: String::new(),
        needs_several_harts: false,
        outlives_wide_sfence: false,
        code: Vec::new(),
        instructions: finding.program.listed_instructions(),
        avoids: avoids.unwrap_or_default(),
        waives: Vec::new(),
    };
    match &finding.diagnosis.cause {
        Cause::NotIsolated => (bug, Cause::Privileged),
        cause => (bug, cause.clone()),
    }
}

/// Reduces one finding, names its bug, and tries out errata that avoid the bug.
pub(super) struct BugIsolator<'a> {
    pub search: LimitedSearch<'a>,
    pub generator: &'a Generator,
    /// The bugs that the campaign has isolated so far.
    pub known: &'a [Bug],
    /// The number of runs within which the reduced program is likely to fail.
    pub runs: u32,
}

impl BugIsolator<'_> {
    /// Reduces `finding`, and gives its bug and the part of the core that it lies in. `impression`
    /// is the bug pattern that the unreduced finding suggested. `None` if reducing gave no program.
    async fn isolate(
        &mut self,
        finding: &Finding,
        impression: &BugPattern,
    ) -> Result<Option<(Bug, Cause)>, SearchAbort> {
        let (deadline, on_progress) = (Instant::now() + NO_TIME_LIMIT, &mut |_: &_| {});
        let Ok(mut reducer) = Reducer::new(self.generator, finding, deadline, on_progress) else {
            return Ok(None);
        };
        // Most of a hang's cycles are spent waiting for the watchdog.
        let hangs = finding.observation.ending == Ending::Watchdog;
        self.search.search.set_impatient(hangs);
        let is_epc_wrong = has_wrong_epc(finding);
        let goal = match is_epc_wrong {
            // The log has named the bug already, and a landing zone is costly to cut.
            true => (QUICK_INSTRUCTIONS, u64::MAX),
            false => reduction_goal(impression, self.known_cache_bug().is_some()),
        };
        let remains = self.reduce(&mut reducer, goal).await?;
        self.search.search.set_impatient(false);
        let Some(mut remains) = remains else {
            return Ok(None);
        };
        // A lock's hang is too costly to run again, and its finding has named the bug already.
        let is_named = goal.0 == u64::MAX;
        if hangs && !is_named && !self.search.fails_again(&remains.finding, self.runs).await? {
            return Ok(None);
        }
        // Code that the failure does not need may have stayed, and taken the blame from a CSR or
        // trap.
        if impression.is_evident() && remains.bug_pattern() != *impression {
            let smallest = self.reduce(&mut reducer, (1, SMALL_INSTRUCTIONS)).await?;
            remains = smallest.unwrap_or(remains);
        }
        let suggested = match is_epc_wrong {
            true => impression.clone(),
            false => remains.bug_pattern(),
        };
        let is_cured_by_full_sfence = self.passes_with_wide_sfences(&remains, &suggested).await?;
        // A window changes the timing so much that a rare bug of the caches can seem to need it.
        let may_be_of_caches =
            finding.diagnosis.cycle.is_some() && self.known_cache_bug().is_some();
        let needs_window = !suggested.concerns_interrupts()
            && !may_be_of_caches
            && self.needs_window(&remains).await?;
        let (pattern, fences) = match suggested {
            _ if is_cured_by_full_sfence == Some(true) => (
                BugPattern::StaleTranslation(stale_leaf(&remains.finding)),
                BTreeSet::new(),
            ),
            _ if needs_window => (remains.imprecise_interrupt(), BTreeSet::new()),
            BugPattern::Hang(_) if remains.is_small() => (
                self.hang_of_pair(&remains).await?.unwrap_or(suggested),
                BTreeSet::new(),
            ),
            BugPattern::Cycle { .. } => match self.blame_cycle(&mut reducer, &mut remains).await? {
                Some(blame) => blame,
                None => return Ok(None),
            },
            BugPattern::Atomicity => (self.blame_reservation(&remains).await?, BTreeSet::new()),
            stale @ BugPattern::StaleTranslation(_) => (stale, BTreeSet::new()),
            _ if !impression.is_vague() && !remains.is_small() => {
                (impression.clone(), BTreeSet::new())
            }
            pattern => (pattern, BTreeSet::new()),
        };
        let needs_several_harts = remains.needs_several_harts();
        // A symptom that several bugs have is put down to one that the program did not avoid.
        let mut same = (self.known.iter())
            .filter(|bug| bug.pattern.includes(&pattern))
            .min_by_key(|bug| pattern.is_symptom() && bug.is_avoided_by(self.generator.profile()));
        if same.is_none() {
            same = self.matching_known_bug(&remains, &pattern).await?;
        }
        let instructions = remains.finding.program.listed_instructions();
        let is_long = instructions > LONG_INSTRUCTIONS && !is_named && !is_epc_wrong;
        if same.is_none() && is_long && self.known.iter().any(|bug| bug.may_pass_for(&pattern)) {
            return Ok(None);
        }
        let avoids = self
            .further_errata(&remains, &pattern, &fences, same)
            .await?;
        let bug = Bug {
            pattern: same.map_or(pattern, |bug| bug.pattern.clone()),
            program: finding.program.index,
            instructions,
            listing: remains.listing.clone(),
            needs_several_harts,
            outlives_wide_sfence: is_cured_by_full_sfence == Some(false),
            code: match instructions <= LONG_INSTRUCTIONS {
                true => remains.instructions().map(isa::encode).collect(),
                false => Vec::new(),
            },
            avoids,
            waives: Vec::new(),
        };
        let cause = match bug.pattern {
            // A shoot-down also needs an IPI, which would count as the more specific cause.
            BugPattern::StaleTranslation(_) => Cause::Translation,
            _ => remains.cause(),
        };
        Ok(Some((bug, cause)))
    }

    /// The errata that the bug with this `pattern` still lacks. `same` is that bug if it is known,
    /// and `fences` names the fence instructions that fail to order accesses.
    async fn further_errata(
        &mut self,
        remains: &ReducedFinding,
        pattern: &BugPattern,
        fences: &BTreeSet<String>,
        same: Option<&Bug>,
    ) -> Result<Vec<Avoid>, SearchAbort> {
        let profile = self.generator.profile();
        // A known bug needs no further errata if this program was generated without the errata that
        // the bug already has, because the failure then does not show that those are too narrow.
        let needs_errata = same.is_none_or(|bug| {
            bug.is_avoided_by(profile) || bug.pattern.includes(pattern) && bug.pattern != *pattern
        }) || matches!(pattern, BugPattern::Ordering { .. });
        // Switching off each kind of code in which such a bug shows would hide that code's own
        // bugs.
        let is_unavoidable = |bug: &Bug| bug.pattern.shows_in_any_code() && pattern.is_symptom();
        if !needs_errata || same.is_some_and(is_unavoidable) {
            return Ok(Vec::new());
        }
        let mut choices = avoidance::candidates(pattern, remains, fences, profile);
        let so_far = same.map_or(&[][..], |bug| &bug.avoids);
        let max_narrow = match pattern {
            // Each hang is costly, and there are many kinds of fence.
            BugPattern::HangOfPair { .. } => 1,
            _ => MAX_NARROW_ERRATA,
        };
        if so_far.len() >= max_narrow && choices.len() > 1 {
            choices.remove(0);
        }
        choices.retain(|choice| !choice.iter().all(|avoid| so_far.contains(avoid)));
        self.narrowest_avoidance(remains, choices).await
    }

    /// Reduces further, until at most `goal` test instructions are left. If the work runs out,
    /// `enough` will do. A quarter of the work limit is kept for the trials that follow.
    pub async fn reduce(
        &mut self,
        reducer: &mut Reducer<'_>,
        (goal, enough): (u64, u64),
    ) -> Result<Option<ReducedFinding>, SearchAbort> {
        let (start, limit) = (self.search.spent, self.search.limit);
        let work = limit.saturating_sub(start).max(limit / 2);
        // A failure that a third of the work does not bring back would be too costly to reduce.
        self.shrink(reducer, (u64::MAX, u64::MAX), start + work / 3)
            .await?;
        if reducer.best().is_none() {
            return Ok(None);
        }
        let mut is_done = self
            .shrink(reducer, (goal, enough), start + work / 4 * 3)
            .await?;
        if !is_done
            && (enough.saturating_add(1)..=NEARLY_SMALL_INSTRUCTIONS)
                .contains(&reducer.instructions())
        {
            is_done = self
                .shrink(reducer, (goal, enough), start + work / 4 * 5)
                .await?;
        }
        self.search.limit = limit.max(self.search.spent + work / 4);
        self.runs = reducer.runs_to_fail();
        let best = reducer
            .best()
            .filter(|_| is_done || reducer.instructions() <= enough);
        Ok(best.and_then(|(left, info)| ReducedFinding::new(self.generator, left.clone(), info)))
    }

    /// Runs `reducer` until `limit` units of work are spent in all. Returns whether it ended
    /// sooner.
    async fn shrink(
        &mut self,
        reducer: &mut Reducer<'_>,
        (goal, enough): (u64, u64),
        limit: u64,
    ) -> Result<bool, SearchAbort> {
        self.search.limit = limit;
        match reducer
            .run_quickly(&mut self.search, goal, enough.min(QUICK_INSTRUCTIONS))
            .await
        {
            Err(SearchAbort::OutOfWork) => Ok(false),
            ended => ended.map(|()| true),
        }
    }
}

/// How far a finding that suggests `impression` must be reduced to name its bug: the number of test
/// instructions to aim for, and the number that will do if the work runs out. `u64::MAX` stands for
/// any.
fn reduction_goal(impression: &BugPattern, has_cache_bug: bool) -> (u64, u64) {
    match impression {
        // A lost store between an LR and its SC looks the same, and most long races have one.
        BugPattern::Atomicity if has_cache_bug => (SMALL_INSTRUCTIONS, 2 * SMALL_INSTRUCTIONS),
        // Neither a stream nor a test of the device or of DMA can be cut much.
        BugPattern::Stream { .. } | BugPattern::WrongValue(Cause::Devices | Cause::Dma) => {
            (QUICK_INSTRUCTIONS, u64::MAX)
        }
        BugPattern::WrongValue(_) | BugPattern::ImpreciseInterrupt(_) => (1, SMALL_INSTRUCTIONS),
        // Any wrong result can corrupt an address and cause a trap, so the program must be small.
        BugPattern::UnplannedTrap(_) => (SMALL_INSTRUCTIONS, SMALL_INSTRUCTIONS),
        BugPattern::Hang(_) => (SMALL_INSTRUCTIONS / 2, QUICK_INSTRUCTIONS),
        // Only a short program shows whether the loads need what came before them.
        BugPattern::Cycle { preludes, .. } if !preludes.is_empty() => {
            (SMALL_INSTRUCTIONS / 2, QUICK_INSTRUCTIONS)
        }
        BugPattern::Cycle { .. } | BugPattern::Atomicity => (QUICK_INSTRUCTIONS, u64::MAX),
        BugPattern::Workload | BugPattern::Starvation | BugPattern::AtomicsOverlap => {
            (u64::MAX, u64::MAX)
        }
        // A wrong operand can also spoil a CSR or a trap, which only a short program rules out.
        _ if impression.is_evident() => (SMALL_INSTRUCTIONS, SMALL_INSTRUCTIONS),
        _ => (SMALL_INSTRUCTIONS, u64::MAX),
    }
}
