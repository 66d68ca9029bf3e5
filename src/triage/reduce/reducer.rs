//! Delta debugging over the fragments of a failing program.
//!
//! Dropping code changes the timing, so a smaller program that passes one run proves nothing. Each
//! candidate is run under new timing seeds until it fails or its budget of runs is used up. The
//! generator writes every candidate, so each is as sound as a whole program: see `recording`.

use std::time::Instant;

use super::{
    candidate::{Candidates, KeptFlags, NotRegenerable},
    search::FailureSearch,
};
use crate::{
    finding::Finding,
    generate::Generator,
    program::Program,
    recording::{DebugInfo, FragmentKind},
};

/// A program of this many instructions fits on a screen. While the program is larger, the reducer
/// keeps trying until its time is up.
pub(super) const SMALL_ENOUGH_INSTRUCTIONS: u64 = 30;
/// A failure is likely to come within this many times the runs that it takes on average.
const SAFETY_FACTOR: u32 = 3;
/// The most runs that a candidate program gets in which to fail.
const MAX_RUN_BUDGET: u32 = 2048;
/// A quick reduction ends if a pass with this many runs for each candidate drops nothing.
const MAX_QUICK_RUN_BUDGET: u32 = 128;
/// After this many candidates in a row have passed, the reducer checks that its budget of runs
/// still brings the failure back at all.
const MISSES_BEFORE_RECHECK: u32 = 8;
/// The overhead of one run, counted in instructions.
const RUN_OVERHEAD: u64 = 500;
/// The budget of executed instructions that each initial guess at a smaller program gets in the
/// first round of guesses.
const FIRST_GUESS_INSTRUCTIONS: u64 = 4000;
/// The budget of executed instructions that a guess gets in any round, at most.
const MAX_GUESS_INSTRUCTIONS: u64 = 128_000;

/// The layouts that are tried before a failure counts as needing compressed instructions.
const UNCOMPRESSED_LAYOUTS: u32 = 8;

/// How many runs a reduction spends on its candidates.
#[derive(Clone, Copy)]
struct Effort {
    /// A candidate gets this many times the runs that the failure takes on average.
    safety_factor: u32,
    /// The fewest runs that a candidate gets.
    min_runs: u32,
    /// The weight of the earlier failures in that average, against 1 for the latest.
    history_weight: u32,
    /// Whether to save the runs of candidates that will most likely pass.
    is_thrifty: bool,
}

/// The effort of `hartfuzz reduce`, which has time for the smallest program.
const THOROUGH: Effort = Effort {
    safety_factor: SAFETY_FACTOR,
    min_runs: 2,
    history_weight: 2,
    is_thrifty: false,
};
/// The effort of a campaign, which only has to name the bug.
const QUICK: Effort = Effort {
    safety_factor: 1,
    min_runs: 1,
    history_weight: 1,
    is_thrifty: true,
};

/// Shrinks a failing program by leaving out parts of it, for as long as the failure comes back.
pub struct Reducer<'a> {
    candidates: Candidates<'a>,
    deadline: Instant,
    /// How many runs a candidate gets in which to fail.
    run_budget: u32,
    /// How many candidates in a row have not failed.
    misses: u32,
    effort: Effort,
    /// The number of test instructions at which the reduction ends, if it has one.
    goal: Option<u64>,
    /// In a thrifty reduction: the candidates that have passed under the present budget of runs.
    passed: Vec<KeptFlags>,
    /// Called with each smaller program that fails.
    on_progress: &'a mut dyn FnMut(&Program),
}

impl<'a> Reducer<'a> {
    pub fn new(
        generator: &'a Generator,
        finding: &'a Finding,
        deadline: Instant,
        on_progress: &'a mut dyn FnMut(&Program),
    ) -> Result<Self, NotRegenerable> {
        Ok(Self {
            candidates: Candidates::new(generator, finding)?,
            deadline,
            run_budget: THOROUGH.min_runs,
            effort: THOROUGH,
            misses: 0,
            goal: None,
            passed: Vec::new(),
            on_progress,
        })
    }

    /// The smallest program that has failed so far. `None` until a candidate has failed.
    pub fn best(&self) -> Option<&(Finding, DebugInfo)> {
        self.candidates.best.as_ref()
    }

    /// The short programs that failed before the [best](Self::best) one, from the smallest up.
    pub fn earlier(&self) -> impl Iterator<Item = &(Finding, DebugInfo)> {
        self.candidates.earlier.iter().rev()
    }

    /// The number of test instructions in the smallest program that has failed.
    pub fn instructions(&self) -> u64 {
        self.candidates.instructions()
    }

    /// Reduces the program until the deadline, or until further passes drop nothing.
    pub async fn run<R: FailureSearch>(&mut self, searcher: &mut R) -> Result<(), R::Error> {
        self.try_guesses(searcher).await?;
        let mut passes_without_gain = 0;
        while !self.is_done() {
            let before = self.candidates.fragments_left();
            self.pass(searcher).await?;
            if self.candidates.fragments_left() < before {
                passes_without_gain = 0;
                continue;
            }
            passes_without_gain += 1;
            let is_small = self.candidates.instructions() <= SMALL_ENOUGH_INSTRUCTIONS;
            if is_small && passes_without_gain > 1 || self.run_budget == MAX_RUN_BUDGET {
                break;
            }
            self.set_run_budget(2 * self.run_budget);
        }
        Ok(())
    }

    /// Reduces with as few runs as it can, until at most `goal` test instructions are left. It
    /// also ends once a pass drops nothing: at once if at most `enough` are left, and otherwise if
    /// a second pass with more runs drops nothing either.
    ///
    /// A candidate gets only the runs that the failure takes on average, and none if a larger one
    /// has passed. So it misses some cuts, which a later pass makes.
    pub async fn run_quickly<R: FailureSearch>(
        &mut self,
        searcher: &mut R,
        goal: u64,
        enough: u64,
    ) -> Result<(), R::Error> {
        (self.effort, self.goal) = (QUICK, Some(goal));
        if self.candidates.best.is_none() {
            self.try_guesses(searcher).await?;
        }
        let mut passes_without_gain = 0;
        while !self.is_done() {
            let before = self.candidates.fragments_left();
            self.passed.clear();
            self.pass(searcher).await?;
            if self.candidates.fragments_left() < before {
                passes_without_gain = 0;
                continue;
            }
            passes_without_gain += 1;
            // A pass that drops nothing proves little if the failure comes too seldom.
            let unchanged = self.candidates.kept.clone();
            if self.candidates.instructions() <= enough
                || self.run_budget >= MAX_QUICK_RUN_BUDGET
                || passes_without_gain > 1 && self.attempt(searcher, &unchanged).await?
            {
                break;
            }
            self.set_run_budget(2 * self.run_budget);
        }
        Ok(())
    }

    /// Tries the smallest program without compressed instructions, which makes it easier to read.
    pub async fn uncompress<R: FailureSearch>(&mut self, searcher: &mut R) -> Result<(), R::Error> {
        if self.candidates.best.is_none() || !self.candidates.stop_compressing() {
            return Ok(());
        }
        let kept = self.candidates.kept.clone();
        for _ in 0..UNCOMPRESSED_LAYOUTS {
            if self.attempt(searcher, &kept).await? {
                break;
            }
        }
        Ok(())
    }

    /// The number of runs within which the smallest program so far is likely to fail.
    pub fn runs_to_fail(&self) -> u32 {
        self.run_budget * SAFETY_FACTOR / self.effort.safety_factor
    }

    /// Whether the time is up, or a quick reduction has reached its goal.
    fn is_done(&self) -> bool {
        let is_reached = |goal| self.candidates.instructions() <= goal;
        Instant::now() >= self.deadline
            || self.candidates.best.is_some() && self.goal.is_some_and(is_reached)
    }

    fn set_run_budget(&mut self, runs: u32) {
        if runs > self.run_budget {
            self.passed.clear();
        }
        self.run_budget = runs.clamp(self.effort.min_runs, MAX_RUN_BUDGET);
    }

    /// Whether a candidate with all of `kept` has passed, so that `kept` most likely passes too.
    fn has_larger_passed(&self, kept: &KeptFlags) -> bool {
        let holds_all = |larger: &KeptFlags| kept.iter().zip(larger).all(|(own, its)| own <= its);
        self.passed.iter().any(holds_all)
    }

    /// Tries the subsets that the diagnosis suggests until one fails. Each gets the same budget of
    /// instructions, which grows with the rounds. A quick reduction first runs each once.
    async fn try_guesses<R: FailureSearch>(&mut self, searcher: &mut R) -> Result<(), R::Error> {
        let Effort {
            is_thrifty,
            history_weight,
            ..
        } = self.effort;
        let guesses = self.candidates.guesses(is_thrifty);
        for round in 0_u32.. {
            let budget =
                (FIRST_GUESS_INSTRUCTIONS << (round / 2).min(16)).min(MAX_GUESS_INSTRUCTIONS);
            for kept in &guesses {
                if self.is_done() {
                    return Ok(());
                }
                let runs = |program: &Program| match program.instructions {
                    0 if is_thrifty && round < 2 => 0,
                    // Each round must run something, since only work ends a quick reduction.
                    _ if is_thrifty
                        && (round == 0 || program.image.length >= MAX_GUESS_INSTRUCTIONS / 2) =>
                    {
                        1
                    }
                    _ => (budget / (program.image.length + RUN_OVERHEAD)) as u32,
                };
                if let Some(used) = self.candidates.attempt(searcher, kept, runs).await? {
                    self.record_failure(used, history_weight * used);
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Tries to drop fragments of every kind, from whole sections down to single accesses.
    async fn pass<R: FailureSearch>(&mut self, searcher: &mut R) -> Result<(), R::Error> {
        self.bisect(searcher, |kind| kind == FragmentKind::Section)
            .await?;
        for hart in 0..self.candidates.harts() {
            let code = self
                .candidates
                .droppable(|fragment| fragment.is_code_of(hart));
            self.try_without(searcher, &code).await?;
        }
        let levels: [fn(FragmentKind) -> bool; 4] = [
            |kind| kind == FragmentKind::Group,
            |kind| matches!(kind, FragmentKind::Code(_)),
            |kind| kind == FragmentKind::SharedWord,
            |kind| matches!(kind, FragmentKind::Detail(_)),
        ];
        for level in levels {
            self.bisect(searcher, level).await?;
        }
        Ok(())
    }

    /// Delta debugging: tries to drop all selected fragments, then halves, then quarters, last
    /// first.
    async fn bisect<R: FailureSearch>(
        &mut self,
        searcher: &mut R,
        is_selected: fn(FragmentKind) -> bool,
    ) -> Result<(), R::Error> {
        let mut size = usize::MAX;
        while size > 1 {
            let fragments = self
                .candidates
                .droppable(|fragment| is_selected(fragment.kind()));
            size = size.div_ceil(2).min(fragments.len());
            for chunk in fragments.rchunks(size.max(1)) {
                self.try_without(searcher, chunk).await?;
            }
        }
        Ok(())
    }

    /// Drops `fragments` if the program still fails without them. After many misses in a row it may
    /// raise the budget of runs.
    async fn try_without<R: FailureSearch>(
        &mut self,
        searcher: &mut R,
        fragments: &[usize],
    ) -> Result<(), R::Error> {
        let Some(kept) = self
            .candidates
            .without(fragments)
            .filter(|kept| !self.is_done() && !self.has_larger_passed(kept))
        else {
            return Ok(());
        };
        if self.attempt(searcher, &kept).await? {
            return Ok(());
        }
        self.passed.extend(self.effort.is_thrifty.then_some(kept));
        self.misses += 1;
        if self.misses >= MISSES_BEFORE_RECHECK {
            self.misses = 0;
            let unchanged = self.candidates.kept.clone();
            if !self.attempt(searcher, &unchanged).await? {
                self.set_run_budget(2 * self.run_budget);
            }
        }
        Ok(())
    }

    /// Runs the program that has only the `kept` fragments, and adopts it if it fails. Returns
    /// whether it did.
    async fn attempt<R: FailureSearch>(
        &mut self,
        searcher: &mut R,
        kept: &KeptFlags,
    ) -> Result<bool, R::Error> {
        let (run_budget, is_thrifty) = (self.run_budget, self.effort.is_thrifty);
        let runs = |program: &Program| match program.instructions {
            0 if is_thrifty => 0,
            _ => run_budget,
        };
        let used = self.candidates.attempt(searcher, kept, runs).await?;
        Ok(used
            .inspect(|&used| self.record_failure(used, run_budget))
            .is_some())
    }

    /// Reports a smaller failing program, and moves the budget of runs towards `used`, the runs
    /// that its failure took, times the safety factor.
    fn record_failure(&mut self, used: u32, run_budget: u32) {
        self.misses = 0;
        let Effort {
            safety_factor,
            history_weight,
            ..
        } = self.effort;
        self.set_run_budget(
            (history_weight * run_budget + safety_factor * used) / (history_weight + 1),
        );
        if let Some((finding, _)) = &self.candidates.best {
            (self.on_progress)(&finding.program);
        }
    }
}
