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
/// The fewest runs that a candidate program gets in which to fail.
const MIN_RUN_BUDGET: u32 = 2;
/// The most runs that a candidate program gets in which to fail.
const MAX_RUN_BUDGET: u32 = 2048;
/// After this many candidates in a row have passed, the reducer checks that its budget of runs
/// still brings the failure back at all.
const MISSES_BEFORE_RECHECK: u32 = 8;
/// The overhead of one run, counted in instructions.
const RUN_OVERHEAD: u64 = 500;
/// The budget of executed instructions that each initial guess at a smaller program gets in the
/// first round of guesses.
const FIRST_GUESS_INSTRUCTIONS: u64 = 4000;

/// The layouts that are tried before a failure counts as needing compressed instructions.
const UNCOMPRESSED_LAYOUTS: u32 = 8;

/// Shrinks a failing program by leaving out parts of it, for as long as the failure comes back.
pub struct Reducer<'a> {
    candidates: Candidates<'a>,
    deadline: Instant,
    /// How many runs a candidate gets in which to fail.
    run_budget: u32,
    /// How many candidates in a row have not failed.
    misses: u32,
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
            run_budget: MIN_RUN_BUDGET,
            misses: 0,
            on_progress,
        })
    }

    /// The smallest program that has failed so far. `None` until a candidate has failed.
    pub fn into_best(self) -> Option<(Finding, DebugInfo)> {
        self.candidates.best
    }

    /// Reduces the program until the deadline, or until further passes drop nothing.
    pub async fn run<R: FailureSearch>(&mut self, searcher: &mut R) -> Result<(), R::Error> {
        self.try_guesses(searcher).await?;
        let mut passes_without_gain = 0;
        while !self.is_out_of_time() {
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

    /// Begins a reduction: tries the parts of the program that the diagnosis suggests, until one
    /// fails too.
    pub async fn start<R: FailureSearch>(&mut self, searcher: &mut R) -> Result<(), R::Error> {
        self.try_guesses(searcher).await
    }

    /// Reduces until at most `instructions` test instructions are left, or a pass drops nothing.
    pub async fn shrink_to<R: FailureSearch>(
        &mut self,
        searcher: &mut R,
        instructions: u64,
    ) -> Result<(), R::Error> {
        let mut before = usize::MAX;
        while self.candidates.instructions() > instructions
            && self.candidates.fragments_left() < before
        {
            before = self.candidates.fragments_left();
            self.pass(searcher).await?;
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
    pub fn run_budget(&self) -> u32 {
        self.run_budget
    }

    fn is_out_of_time(&self) -> bool {
        Instant::now() >= self.deadline
    }

    fn set_run_budget(&mut self, runs: u32) {
        self.run_budget = runs.clamp(MIN_RUN_BUDGET, MAX_RUN_BUDGET);
    }

    /// Tries the subsets that the diagnosis suggests until one fails. Each gets the same budget of
    /// instructions, which grows with the rounds.
    async fn try_guesses<R: FailureSearch>(&mut self, searcher: &mut R) -> Result<(), R::Error> {
        let guesses = self.candidates.guesses();
        for budget in (0..).map(|round: u32| FIRST_GUESS_INSTRUCTIONS << (round / 2).min(5)) {
            for kept in &guesses {
                if self.is_out_of_time() {
                    return Ok(());
                }
                let runs =
                    |program: &Program| (budget / (program.image.length + RUN_OVERHEAD)) as u32;
                if let Some(used) = self.candidates.attempt(searcher, kept, runs).await? {
                    self.record_failure(used, 2 * used);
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
            .filter(|_| !self.is_out_of_time())
        else {
            return Ok(());
        };
        if self.attempt(searcher, &kept).await? {
            return Ok(());
        }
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
        let run_budget = self.run_budget;
        let used = self
            .candidates
            .attempt(searcher, kept, |_| run_budget)
            .await?;
        Ok(used
            .inspect(|&used| self.record_failure(used, run_budget))
            .is_some())
    }

    /// Reports a smaller failing program, and moves the budget of runs towards three times `used`,
    /// the runs that its failure took.
    fn record_failure(&mut self, used: u32, run_budget: u32) {
        self.misses = 0;
        self.set_run_budget((2 * run_budget + 3 * used).div_ceil(3));
        if let Some((finding, _)) = &self.candidates.best {
            (self.on_progress)(&finding.program);
        }
    }
}
