//! Reduces a finding within a limit of work, and says which bug it is.

use std::{
    collections::BTreeSet,
    mem::discriminant,
    time::{Duration, Instant},
};

use super::{
    avoidance,
    bug::{Bug, erratum},
    fences,
    pattern::BugPattern,
    reading::first_impression,
    reduced_finding::{ReducedFinding, SMALL_INSTRUCTIONS},
    work::{LimitedSearch, SearchAbort, work_of},
};
use crate::{
    backend::Snapshots,
    finding::{Cause, Finding},
    generate::{Generator, timing_seed},
    isa::{self, Class},
    profile::{Avoid, Feature, Profile},
    runner::{RunError, RunStats, Runner},
    rvwmo::Rule,
    triage::{
        reduce::{FailureSearch, Reducer},
        search::SeedSearch,
    },
};

/// A time limit that is never reached. Here a reduction is limited by work, not by the clock.
const NO_TIME_LIMIT: Duration = Duration::from_secs(1 << 30);
/// A program of this many test instructions runs quickly. Most forbidden executions need no further
/// reduction, since their cycle already names the accesses that matter.
const QUICK_INSTRUCTIONS: u64 = 120;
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

/// Reduces `finding` within `limit` units of work, and names its bug. `generator` wrote its
/// program. For a bug in `known`, the result has that bug's pattern and only the errata that it
/// still lacks.
pub async fn isolate_bug(
    runner: &mut Runner,
    generator: &Generator,
    finding: &Finding,
    impression: &BugPattern,
    known: &[Bug],
    limit: u64,
) -> Result<Isolation, RunError> {
    // A smaller program may fail through another bug, and the reduction must not follow that one.
    let is_sought = |other: &Finding| {
        first_impression(other).is_some_and(|other| match (&other, impression) {
            (BugPattern::Cycle { rules, .. }, BugPattern::Cycle { rules: first, .. }) => {
                rules.is_empty() == first.is_empty()
            }
            _ if impression.is_vague() => discriminant(&other) == discriminant(impression),
            _ => other == *impression,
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
    let is_listed = |avoid: &Avoid| {
        profile
            .errata
            .iter()
            .any(|e| e.avoid.as_ref() == Some(avoid))
    };
    let is_usable = |avoid: &Avoid| !is_listed(avoid) && erratum(avoid).validate().is_ok();
    let avoids = choices
        .into_iter()
        .find(|choice| choice.iter().all(is_usable));
    let bug = Bug {
        pattern: impression.clone(),
        program: finding.program.index,
        listing: String::new(),
        needs_several_harts: false,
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
struct BugIsolator<'a> {
    search: LimitedSearch<'a>,
    generator: &'a Generator,
    /// The bugs that the campaign has isolated so far.
    known: &'a [Bug],
    /// The number of runs within which the reduced program is likely to fail.
    runs: u32,
}

impl<'a> BugIsolator<'a> {
    /// Reduces `finding`, and gives its bug and the part of the core that it lies in. `impression`
    /// is the bug pattern that the unreduced finding suggested. `None` if reducing gave no program.
    async fn isolate(
        &mut self,
        finding: &Finding,
        impression: &BugPattern,
    ) -> Result<Option<(Bug, Cause)>, SearchAbort> {
        let Some(remains) = self.reduce(finding, impression).await? else {
            return Ok(None);
        };
        let suggested = remains.bug_pattern();
        let is_of_window = !suggested.concerns_interrupts() && self.needs_window(&remains).await?;
        let (pattern, fences) = match suggested {
            _ if is_of_window => (remains.imprecise_interrupt(), BTreeSet::new()),
            BugPattern::Cycle { .. } => {
                fences::blame(&mut self.search, self.generator, &remains, self.runs).await?
            }
            stale @ BugPattern::StaleTranslation(_) => (stale, BTreeSet::new()),
            _ if !impression.is_vague() && !remains.is_small() => {
                (impression.clone(), BTreeSet::new())
            }
            pattern => (pattern, BTreeSet::new()),
        };
        let needs_several_harts = remains.needs_several_harts();
        let mut same = (self.known.iter()).find(|bug| bug.pattern.includes(&pattern));
        if same.is_none() {
            same = self.matching_known_bug(&remains, &pattern).await?;
        }
        let profile = self.generator.profile();
        // A known bug needs no further errata if this program was generated without the errata that
        // the bug already has, because the failure then does not show that those are too narrow.
        let needs_errata = same.is_none_or(|bug| {
            bug.is_avoided_by(profile) || bug.pattern.includes(&pattern) && bug.pattern != pattern
        }) || matches!(pattern, BugPattern::Ordering { .. });
        // Nothing avoids a bug of the caches, and switching off each kind of code in which it shows
        // would hide that code's own bugs.
        let is_unavoidable = |bug: &Bug| bug.pattern.breaks_coherence() && pattern.is_symptom();
        let needs_errata = needs_errata && !same.is_some_and(is_unavoidable);
        let mut avoids = Vec::new();
        if needs_errata {
            let mut choices = avoidance::candidates(&pattern, &remains, &fences, profile);
            let so_far = same.map_or(&[][..], |bug| &bug.avoids);
            if so_far.len() >= MAX_NARROW_ERRATA && choices.len() > 1 {
                choices.remove(0);
            }
            choices.retain(|choice| !choice.iter().all(|avoid| so_far.contains(avoid)));
            avoids = self.narrowest_avoidance(&remains, choices).await?;
        }
        let bug = Bug {
            pattern: same.map_or(pattern, |bug| bug.pattern.clone()),
            program: finding.program.index,
            instructions: remains.finding.program.listed_instructions(),
            listing: remains.listing.clone(),
            needs_several_harts,
            code: match remains.is_small() {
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

    /// Whether the reduced program has an interrupt window, and passes without it.
    async fn needs_window(&mut self, remains: &ReducedFinding) -> Result<bool, SearchAbort> {
        if !remains.features.contains(&Feature::InterruptsAnywhere) {
            return Ok(false);
        }
        let Some(program) = remains.without_windows(self.generator) else {
            return Ok(true);
        };
        let result = self.search.search(&program, 4 * self.runs).await?;
        Ok(result.finding.is_none())
    }

    /// Reduces the finding just far enough to name its bug. A quarter of the work limit is kept for
    /// the trials that follow.
    async fn reduce(
        &mut self,
        finding: &Finding,
        impression: &BugPattern,
    ) -> Result<Option<ReducedFinding>, SearchAbort> {
        let (goal, enough) = match impression {
            BugPattern::WrongValue(_) | BugPattern::ImpreciseInterrupt(_) => {
                (1, SMALL_INSTRUCTIONS / 2)
            }
            // Any wrong result can corrupt an address and cause a trap, so the program must be
            // small.
            BugPattern::UnplannedTrap(_) => (SMALL_INSTRUCTIONS, SMALL_INSTRUCTIONS),
            BugPattern::Hang(_) => (SMALL_INSTRUCTIONS / 2, QUICK_INSTRUCTIONS),
            BugPattern::Cycle {
                rules, preludes, ..
            } => match preludes.is_empty() && !rules.is_empty() {
                true => (QUICK_INSTRUCTIONS, u64::MAX),
                false if rules.contains(&Rule::ReadRead) => {
                    (SMALL_INSTRUCTIONS / 2, QUICK_INSTRUCTIONS)
                }
                false => (SMALL_INSTRUCTIONS / 2, u64::MAX),
            },
            BugPattern::Workload | BugPattern::Starvation => (u64::MAX, u64::MAX),
            // A wrong operand can also spoil a CSR or a trap, which only a short program rules out.
            _ if impression.is_evident() => (SMALL_INSTRUCTIONS, SMALL_INSTRUCTIONS),
            _ => (SMALL_INSTRUCTIONS, u64::MAX),
        };
        let on_progress = &mut |_: &_| {};
        let deadline = Instant::now() + NO_TIME_LIMIT;
        let Ok(mut reducer) = Reducer::new(self.generator, finding, deadline, on_progress) else {
            return Ok(None);
        };
        let limit = self.search.limit;
        self.search.limit = limit / 2;
        reducer.start(&mut self.search).await?;
        self.search.limit = limit / 4 * 3;
        let is_minimal = match reducer.shrink_to(&mut self.search, goal).await {
            Err(SearchAbort::OutOfWork) => false,
            ended => ended.map(|()| true)?,
        };
        (self.search.limit, self.runs) = (limit, reducer.run_budget());
        let best = reducer.into_best();
        let best =
            best.filter(|(left, _)| is_minimal || left.program.listed_instructions() <= enough);
        Ok(best.and_then(|(left, info)| ReducedFinding::new(self.generator, left, &info)))
    }

    /// Finds a known bug whose errata make the reduced program pass, although the bug's pattern
    /// differs from `pattern`. One bug can have several patterns: a pipeline bug shows in racing
    /// and private code alike, and a hart that misses a trap may do anything.
    async fn matching_known_bug(
        &mut self,
        remains: &ReducedFinding,
        pattern: &BugPattern,
    ) -> Result<Option<&'a Bug>, SearchAbort> {
        for bug in self.known {
            // Switching a feature off removes all its code, and so proves nothing.
            let mut narrow = bug.avoids.clone();
            narrow.retain(|avoid| avoid.feature.is_none());
            if may_show_as(&bug.pattern, pattern, remains)
                && !bug.is_avoided_by(self.generator.profile())
                && !narrow.is_empty()
                && self.passes_with(remains, &narrow).await? == Some(true)
            {
                return Ok(Some(bug));
            }
        }
        Ok(None)
    }

    /// The first of `choices` with which the reduced program passes. A choice is accepted untried
    /// if it turns off a whole feature, which removes all its code, or if the work has run out.
    async fn narrowest_avoidance(
        &mut self,
        remains: &ReducedFinding,
        choices: Vec<Vec<Avoid>>,
    ) -> Result<Vec<Avoid>, SearchAbort> {
        let is_only_choice = choices.len() == 1;
        for choice in choices {
            if choice
                .iter()
                .any(|avoid| erratum(avoid).validate().is_err())
            {
                continue;
            }
            let needs_no_trial = |avoid: &Avoid| avoid.feature.is_some() || avoid.interrupted;
            if is_only_choice
                || choice.iter().any(needs_no_trial)
                || self.passes_with(remains, &choice).await? != Some(false)
            {
                return Ok(choice);
            }
        }
        Ok(Vec::new())
    }

    /// Whether the reduced program passes with `avoids` added to its profile. `None` if the work
    /// runs out.
    async fn passes_with(
        &mut self,
        remains: &ReducedFinding,
        avoids: &[Avoid],
    ) -> Result<Option<bool>, SearchAbort> {
        let mut profile = self.generator.profile().clone();
        profile.errata.extend(avoids.iter().map(erratum));
        let Ok(generator) = Generator::new(&profile) else {
            return Ok(Some(false));
        };
        let program = remains.variant(&generator, 0, 0);
        if program == remains.finding.program {
            return Ok(Some(false));
        }
        match self.search.search(&program, 2 * self.runs).await {
            Err(SearchAbort::OutOfWork) => Ok(None),
            result => Ok(Some(result?.finding.is_none())),
        }
    }
}

/// Whether the `known` bug can be why the reduced program `remains` fails with another `pattern`.
fn may_show_as(known: &BugPattern, pattern: &BugPattern, remains: &ReducedFinding) -> bool {
    use BugPattern::*;
    let is_of_results = matches!(pattern, Instruction { .. } | LostStore { .. } | Code(_));
    match (known, pattern) {
        _ if discriminant(known) == discriminant(pattern) => false,
        (Exception(_), _) => true,
        // A hazard between two instructions can spoil an interrupt's landing zone only if the pair
        // is still there. Otherwise the interrupt is a bug of its own.
        (Instruction { is_sequence, .. }, ImpreciseInterrupt(_)) => {
            let mut slow = remains
                .instructions()
                .filter(|inst| inst.op.class() == Class::MulDiv);
            !is_sequence || slow.any(|inst| remains.is_overwritten(inst))
        }
        (Instruction { .. }, UnplannedTrap(_)) => true,
        (Instruction { .. }, Ordering { rule, .. }) => *rule == Rule::OverlappingStore,
        (Instruction { .. } | LostStore { .. } | Code(_), _) => is_of_results,
        (Ordering { .. }, _) => pattern.is_symptom(),
        _ => false,
    }
}
