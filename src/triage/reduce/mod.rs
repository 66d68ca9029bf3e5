//! Shrinks a failing program, on whatever can run one.
//!
//! Every cut changes the timing, so a smaller program that passes one run proves nothing. Each is run
//! under new timing seeds until the failure is back or the reducer's patience ends. The generator
//! writes every candidate, so each is as sound as a whole program: see `program::build::tape`.

mod cutter;
mod isolate;
#[cfg(test)]
mod tests;

use std::time::Instant;

pub use cutter::Foreign;
pub use isolate::isolate;

use crate::{
    emit::{Label, Notes},
    finding::Finding,
    generate::Generator,
    program::Program,
};
use cutter::{Cutter, Kept};

/// It fits a screen. Above this the reducer goes on for as long as it may.
const SMALL_ENOUGH: u64 = 30;
const LEAST_PATIENCE: u32 = 2;
const MOST_PATIENCE: u32 = 2048;
/// After so many cuts in a row have failed, the patience is put to the test.
const MISSES_TO_DOUBT: u32 = 8;
/// What a run costs beside its program, and what the first guesses may cost, in instructions.
const RUN_COST: u64 = 500;
const FIRST_BUDGET: u64 = 4000;

pub trait Runner {
    type Error;

    /// Runs a program under up to `runs` timing seeds that it has not used before, until one fails.
    async fn search(&mut self, program: &Program, runs: u32) -> Result<Search, Self::Error>;
}

pub struct Search {
    pub runs: u32,
    pub finding: Option<Finding>,
}

pub struct Reducer<'a> {
    cutter: Cutter<'a>,
    deadline: Instant,
    /// The runs that a cut gets.
    patience: u32,
    misses: u32,
    on_progress: &'a mut dyn FnMut(&Program),
}

impl<'a> Reducer<'a> {
    pub fn new(
        generator: &'a Generator,
        finding: &'a Finding,
        deadline: Instant,
        on_progress: &'a mut dyn FnMut(&Program),
    ) -> Result<Self, Foreign> {
        Ok(Self {
            cutter: Cutter::new(generator, finding)?,
            deadline,
            patience: LEAST_PATIENCE,
            misses: 0,
            on_progress,
        })
    }

    /// The smallest program that has failed so far. `None` before any cut has.
    pub fn into_best(self) -> Option<(Finding, Notes)> {
        self.cutter.best
    }

    pub async fn run<R: Runner>(&mut self, runner: &mut R) -> Result<(), R::Error> {
        self.first_cut(runner).await?;
        let mut fruitless = 0;
        while !self.is_over() {
            let before = self.cutter.pieces_left();
            self.pass(runner).await?;
            if self.cutter.pieces_left() < before {
                fruitless = 0;
                continue;
            }
            fruitless += 1;
            let is_small = self.cutter.instructions() <= SMALL_ENOUGH;
            if is_small && fruitless > 1 || self.patience == MOST_PATIENCE {
                break;
            }
            self.set_patience(2 * self.patience);
        }
        Ok(())
    }

    fn is_over(&self) -> bool {
        Instant::now() >= self.deadline
    }

    fn set_patience(&mut self, runs: u32) {
        self.patience = runs.clamp(LEAST_PATIENCE, MOST_PATIENCE);
    }

    /// Gives each guess the same time, and then each twice as much.
    async fn first_cut<R: Runner>(&mut self, runner: &mut R) -> Result<(), R::Error> {
        let guesses = self.cutter.guesses();
        for budget in (0..).map(|round: u32| FIRST_BUDGET << (round / 2).min(5)) {
            for kept in &guesses {
                if self.is_over() {
                    return Ok(());
                }
                let runs = |program: &Program| (budget / (program.image.length + RUN_COST)) as u32;
                if let Some(used) = self.cutter.attempt(runner, kept, runs).await? {
                    self.succeeded(used, 2 * used);
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// From coarse to fine.
    async fn pass<R: Runner>(&mut self, runner: &mut R) -> Result<(), R::Error> {
        self.thin_out(runner, |label| label == Label::Section)
            .await?;
        for hart in 0..self.cutter.harts() {
            let code = self.cutter.loose(|piece| piece.is_code_of(hart));
            self.try_without(runner, &code).await?;
        }
        let tiers: [fn(Label) -> bool; 4] = [
            |label| label == Label::Group,
            |label| matches!(label, Label::Code(_)),
            |label| label == Label::Word,
            |label| matches!(label, Label::Detail(_)),
        ];
        for tier in tiers {
            self.thin_out(runner, tier).await?;
        }
        Ok(())
    }

    /// Delta debugging: drops all pieces of a tier, then halves, then quarters, from the end.
    async fn thin_out<R: Runner>(
        &mut self,
        runner: &mut R,
        is_in_tier: fn(Label) -> bool,
    ) -> Result<(), R::Error> {
        let mut size = usize::MAX;
        while size > 1 {
            let pieces = self.cutter.loose(|piece| is_in_tier(piece.label));
            size = size.div_ceil(2).min(pieces.len());
            for chunk in pieces.rchunks(size.max(1)) {
                self.try_without(runner, chunk).await?;
            }
        }
        Ok(())
    }

    async fn try_without<R: Runner>(
        &mut self,
        runner: &mut R,
        pieces: &[usize],
    ) -> Result<(), R::Error> {
        let Some(kept) = self.cutter.without(pieces).filter(|_| !self.is_over()) else {
            return Ok(());
        };
        if self.attempt(runner, &kept).await? {
            return Ok(());
        }
        self.misses += 1;
        if self.misses >= MISSES_TO_DOUBT {
            self.misses = 0;
            let uncut = self.cutter.kept.clone();
            if !self.attempt(runner, &uncut).await? {
                self.set_patience(2 * self.patience);
            }
        }
        Ok(())
    }

    async fn attempt<R: Runner>(&mut self, runner: &mut R, kept: &Kept) -> Result<bool, R::Error> {
        let patience = self.patience;
        let used = self.cutter.attempt(runner, kept, |_| patience).await?;
        Ok(used
            .inspect(|&used| self.succeeded(used, patience))
            .is_some())
    }

    /// The patience drifts to three times the runs that a failure takes to come back.
    fn succeeded(&mut self, used: u32, patience: u32) {
        self.misses = 0;
        self.set_patience((2 * patience + 3 * used).div_ceil(3));
        if let Some((finding, _)) = &self.cutter.best {
            (self.on_progress)(&finding.program);
        }
    }
}
