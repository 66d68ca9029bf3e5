//! Runs a reduced program with some code left out, to learn what its failure needs.

use std::mem::discriminant;

use super::{
    avoidance,
    bug::{Bug, erratum},
    isolation::BugIsolator,
    landings::may_have_late_result,
    pairs::InstructionPair,
    pattern::BugPattern,
    reduced_finding::ReducedFinding,
    work::SearchAbort,
};
use crate::{
    finding::{Cause, Finding, Kind},
    generate::Generator,
    isa::Class,
    profile::{Avoid, Feature},
    program::Program,
    rvwmo::Rule,
    triage::reduce::FailureSearch,
};

/// Plain accesses may meet a bug of the caches less often than the atomics that they replace. So
/// their trial gets this many times the runs in which the reduced program fails.
const PLAIN_ACCESS_MARGIN: u32 = 6;

impl<'a> BugIsolator<'a> {
    /// The pair of instructions that the reduced program needs in order to hang, if one stands out.
    pub async fn hang_of_pair(
        &mut self,
        remains: &ReducedFinding,
    ) -> Result<Option<BugPattern>, SearchAbort> {
        let mut pairs = InstructionPair::all_in(&remains.code_of_harts());
        // Leaving out any instruction of a reduced program makes it pass. So if it has pairs of
        // several kinds, a trial cannot tell which is at fault, and only a known one is taken.
        let is_known =
            |pair: &InstructionPair| self.known.iter().any(|bug| bug.pattern == pair.hang());
        if pairs.iter().any(is_known) {
            pairs.retain(is_known);
        }
        if pairs.is_empty() || pairs.iter().any(|pair| pair.kinds() != pairs[0].kinds()) {
            return Ok(None);
        }
        let passes = self
            .passes_with(remains, &InstructionPair::errata(&pairs)[..1])
            .await?;
        Ok((passes == Some(true)).then(|| pairs[0].hang()))
    }

    /// Whether the reduced program has an interrupt window, and passes without it. False if the
    /// work runs out.
    pub async fn needs_window(&mut self, remains: &ReducedFinding) -> Result<bool, SearchAbort> {
        if !remains.features.contains(&Feature::InterruptsAnywhere) {
            return Ok(false);
        }
        let Some(program) = remains.without_windows(self.generator) else {
            return Ok(true);
        };
        Ok(self.passes(&program, 4 * self.runs).await? == Some(true))
    }

    /// Finds a known bug whose errata make the reduced program pass, although the bug's pattern
    /// differs from `pattern`. One bug can have several patterns: a pipeline bug shows in racing
    /// and private code alike, and a hart that misses a trap may do anything.
    pub async fn matching_known_bug(
        &mut self,
        remains: &ReducedFinding,
        pattern: &BugPattern,
    ) -> Result<Option<&'a Bug>, SearchAbort> {
        for bug in self.known {
            let narrow = bug.narrow_avoids();
            if may_show_as(&bug.pattern, pattern, remains)
                && !bug.is_avoided_by(self.generator.profile())
                && !narrow.is_empty()
                && self.keeps_code(remains, &narrow)
                && self.passes_with(remains, &narrow).await? == Some(true)
            {
                return Ok(Some(bug));
            }
        }
        Ok(None)
    }

    /// The first of `choices` with which the reduced program passes. A choice is accepted untried
    /// if it turns off a whole feature, which removes all its code, or if the work has run out.
    pub async fn narrowest_avoidance(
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
    pub async fn passes_with(
        &mut self,
        remains: &ReducedFinding,
        avoids: &[Avoid],
    ) -> Result<Option<bool>, SearchAbort> {
        self.passes_in(2 * self.runs, remains, avoids).await
    }

    /// Like [`Self::passes_with`], for this many `runs`.
    async fn passes_in(
        &mut self,
        runs: u32,
        remains: &ReducedFinding,
        avoids: &[Avoid],
    ) -> Result<Option<bool>, SearchAbort> {
        let Some(program) = self.variant_with(remains, avoids) else {
            return Ok(Some(false));
        };
        self.passes(&program, runs).await
    }

    /// Whether `program` goes this many `runs` without the failure that is sought. It may fail in
    /// another way. `None` if the work runs out.
    pub async fn passes(
        &mut self,
        program: &Program,
        runs: u32,
    ) -> Result<Option<bool>, SearchAbort> {
        match self.search.search(program, runs).await {
            Err(SearchAbort::OutOfWork) => Ok(None),
            result => Ok(Some(result?.finding.is_none())),
        }
    }

    /// Whether `avoids` leave a longer program most of its code. A lock or stream that holds an
    /// avoided instruction goes as a whole, and then passes whatever its bug.
    fn keeps_code(&self, remains: &ReducedFinding, avoids: &[Avoid]) -> bool {
        let before = remains.finding.program.listed_instructions();
        remains.is_small()
            || self
                .variant_with(remains, avoids)
                .is_some_and(|program| 2 * program.listed_instructions() > before)
    }

    /// The reduced program with `avoids` added to its profile. `None` if they change nothing.
    fn variant_with(&self, remains: &ReducedFinding, avoids: &[Avoid]) -> Option<Program> {
        let mut profile = self.generator.profile().clone();
        profile.errata.extend(avoids.iter().map(erratum));
        let program = remains.variant(&Generator::new(&profile).ok()?, 0, 0);
        (program != remains.finding.program).then_some(program)
    }

    /// Whether the reduced program has no forbidden execution of any kind, when it is generated
    /// with the atomics of `feature` switched off. Its races then have plain accesses in their
    /// stead. `None` if the work runs out.
    pub async fn passes_without_atomics(
        &mut self,
        remains: &ReducedFinding,
        feature: Feature,
    ) -> Result<Option<bool>, SearchAbort> {
        let is_forbidden = &|other: &Finding| other.diagnosis.kind == Kind::MemoryOrder;
        let sought = std::mem::replace(&mut self.search.is_sought, is_forbidden);
        let plain = [avoidance::feature(feature)];
        let passes = self
            .passes_in(PLAIN_ACCESS_MARGIN * self.runs, remains, &plain)
            .await;
        self.search.is_sought = sought;
        passes
    }
}

/// Whether the `known` bug can be why the reduced program `remains` fails with another `pattern`.
/// If it is blamed wrongly, the other bug shows again in the programs that avoid it.
fn may_show_as(known: &BugPattern, pattern: &BugPattern, remains: &ReducedFinding) -> bool {
    use BugPattern::*;
    let is_of_results = matches!(
        pattern,
        Instruction { .. } | LostStore { .. } | Code(_) | Stream { .. }
    );
    match (known, pattern) {
        // A longer program may name the instruction that only used the wrong result.
        (Instruction { .. }, Instruction { .. }) => !remains.is_small(),
        _ if discriminant(known) == discriminant(pattern) => false,
        (Exception(_), _) => true,
        // A hazard between two instructions can spoil an interrupt's landing zone only if the pair
        // is still there. Otherwise the interrupt is a bug of its own.
        (Instruction { is_sequence, .. }, ImpreciseInterrupt(_)) => {
            let mut slow = remains
                .instructions()
                .filter(|inst| inst.op.class() == Class::MulDiv);
            let in_any_code = || slow.any(|inst| remains.is_overwritten(inst));
            !is_sequence || may_have_late_result(&remains.finding).unwrap_or_else(in_any_code)
        }
        (Instruction { .. }, UnplannedTrap(_) | Atomicity) => true,
        // A reordering within one hart can make it miss its own store.
        (Ordering { .. }, Instruction { .. }) => {
            remains.cause() == Cause::Memory && !remains.needs_several_harts()
        }
        (Instruction { .. }, Ordering { rule, .. }) => *rule == Rule::OverlappingStore,
        (Instruction { .. } | LostStore { .. } | Code(_), _) => is_of_results,
        (Ordering { .. }, _) => pattern.is_symptom() || *pattern == Stream { is_shared: true },
        _ => false,
    }
}
