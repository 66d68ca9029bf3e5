//! Names the bug behind a forbidden execution: a broken ordering rule, incoherent caches, or
//! atomics that are not atomic.

use std::collections::BTreeSet;

use super::{
    avoidance,
    bug::Bug,
    fences,
    isolation::{BugIsolator, LONG_INSTRUCTIONS},
    pairs::InstructionPair,
    pattern::BugPattern,
    reading::{family, first_impression},
    reduced_finding::{ReducedFinding, SMALL_INSTRUCTIONS},
    work::SearchAbort,
};
use crate::{isa::Class, profile::Feature, triage::reduce::Reducer};

/// A failure that is likely within this many runs needs no close timing.
const RELIABLE_RUNS: u32 = 12;
/// The bug of AMOs that are not atomic.
const LOST_AMO: BugPattern = BugPattern::LostStore { has_amo: true };

/// A bug's pattern, with the fence instructions that fail to order accesses, if any.
type Blame = (BugPattern, BTreeSet<String>);

impl<'a> BugIsolator<'a> {
    /// A known bug that makes the caches incoherent, and that the program did not avoid.
    pub fn known_cache_bug(&self) -> Option<&'a Bug> {
        let is_at_large = |bug: &&Bug| {
            bug.pattern.breaks_coherence() && !bug.is_avoided_by(self.generator.profile())
        };
        let bugs = self.known.iter().filter(is_at_large);
        bugs.min_by_key(|bug| bug.pattern == LOST_AMO)
    }

    /// Names the bug behind an LR/SC pair that was not atomic. A known bug of the caches gets the
    /// blame if the program also fails without LR and SC.
    pub async fn blame_reservation(
        &mut self,
        remains: &ReducedFinding,
    ) -> Result<BugPattern, SearchAbort> {
        let Some(bug) = self.known_cache_bug() else {
            return Ok(BugPattern::Atomicity);
        };
        match self.passes_without_atomics(remains, Feature::LrSc).await? {
            Some(true) => Ok(BugPattern::Atomicity),
            Some(false) => Ok(bug.pattern.clone()),
            None => Err(SearchAbort::OutOfWork),
        }
    }

    /// Names the bug behind the forbidden execution of `remains`, which it may reduce further.
    /// `None` if the program stays too long to tell.
    pub async fn blame_cycle(
        &mut self,
        reducer: &mut Reducer<'_>,
        remains: &mut ReducedFinding,
    ) -> Result<Option<Blame>, SearchAbort> {
        let needs_only_rule_1 = remains.bug_pattern().needs_only_rule_1();
        // A minimum or maximum that compares wrongly looks like a lost AMO, but needs no close
        // timing.
        let compares =
            needs_only_rule_1 && !remains.comparing_amos().is_empty() && self.runs <= RELIABLE_RUNS;
        let mut blamed = None;
        // Fences change the rules of a cycle.
        self.search.is_sought =
            &|other| matches!(first_impression(other), Some(BugPattern::Cycle { .. }));
        if remains.needs_several_harts() && !compares {
            let (pattern, fences) =
                fences::blame(&mut self.search, self.generator, remains, self.runs).await?;
            if pattern.breaks_coherence() {
                return Ok(Some((self.blame_caches(remains, pattern).await?, fences)));
            }
            if !needs_only_rule_1 {
                // In a long program, fences also cure a bug of the caches by chance.
                let is_long = remains.finding.program.listed_instructions() > LONG_INSTRUCTIONS;
                let is_doubtful = is_long && self.known_cache_bug().is_some();
                return Ok((!is_doubtful).then_some((pattern, fences)));
            }
            if self.search.spent >= self.search.limit {
                return Ok(None);
            }
            blamed = matches!(pattern, BugPattern::Ordering { .. }).then_some((pattern, fences));
        }
        // What is left is most likely a hart that does not see its own stores.
        let goal = (SMALL_INSTRUCTIONS / 2, u64::MAX);
        if let Some(smaller) = self.reduce(reducer, goal).await? {
            *remains = smaller;
        }
        // One hart fails reliably, and only its shortest program shows which instruction is wrong.
        if !remains.needs_several_harts() {
            if let Some(smallest) = self.reduce(reducer, (1, u64::MAX)).await? {
                *remains = smallest;
            }
        } else if blamed.is_some() || !remains.is_small() {
            return Ok(blamed);
        } else if compares && self.runs > RELIABLE_RUNS {
            // The short program fails more seldom than the long one did, so it does need close
            // timing.
            let pattern = self.blame_caches(remains, LOST_AMO).await?;
            return Ok(Some((pattern, BTreeSet::new())));
        }
        let comparison = self.wrong_comparison(remains).await?;
        let pattern = comparison.unwrap_or_else(|| remains.wrong_result());
        Ok(Some((pattern, BTreeSet::new())))
    }

    /// Blames the minima and maxima if the program passes without them, but still fails when its
    /// loads are kept away from atomics.
    async fn wrong_comparison(
        &mut self,
        remains: &ReducedFinding,
    ) -> Result<Option<BugPattern>, SearchAbort> {
        let amos = remains.comparing_amos();
        let Some(&op) = amos.first() else {
            return Ok(None);
        };
        let pair_errata = InstructionPair::errata(remains.load_after_atomic().as_slice());
        if let Some(apart) = pair_errata.first()
            && self
                .passes_with(remains, std::slice::from_ref(apart))
                .await?
                != Some(false)
        {
            return Ok(None);
        }
        let names = Vec::from_iter(amos.iter().map(|op| op.mnemonic()));
        let passes = self
            .passes_with(remains, &[avoidance::instructions(&names)])
            .await?;
        Ok((passes == Some(true)).then(|| BugPattern::Instruction {
            family: family(op),
            is_sequence: false,
        }))
    }

    /// Names the bug behind a failure that fences do not cure: `pattern`, unless it needs atomics.
    async fn blame_caches(
        &mut self,
        remains: &ReducedFinding,
        pattern: BugPattern,
    ) -> Result<BugPattern, SearchAbort> {
        if pattern == LOST_AMO {
            let has_amo = self.needs_amos(remains).await?;
            return Ok(BugPattern::LostStore { has_amo });
        }
        // A known bug of atomics loses stores too. If it is blamed wrongly, the other bug shows
        // again in the programs that avoid it.
        for (of_atomics, class, feature) in [
            (LOST_AMO, Class::Amo, Feature::Amos),
            (BugPattern::Atomicity, Class::Sc, Feature::LrSc),
        ] {
            if self.known.iter().any(|bug| bug.pattern == of_atomics)
                && remains.last_of(class).is_some()
                && self.passes_without_atomics(remains, feature).await? == Some(true)
            {
                return Ok(of_atomics);
            }
        }
        Ok(pattern)
    }

    /// Whether the reduced program passes both with its AMOs left out, and as it is generated with
    /// AMOs switched off. Beside a known bug that needs no AMO, only a finished trial counts.
    async fn needs_amos(&mut self, remains: &ReducedFinding) -> Result<bool, SearchAbort> {
        let without_amos = [avoidance::instructions(&["amo"])];
        if self.passes_with(remains, &without_amos).await? == Some(false) {
            return Ok(false);
        }
        let passes = self.passes_without_atomics(remains, Feature::Amos).await?;
        let has_no_rival = self
            .known_cache_bug()
            .is_none_or(|bug| bug.pattern == LOST_AMO);
        (passes.or(has_no_rival.then_some(true))).ok_or(SearchAbort::OutOfWork)
    }
}
