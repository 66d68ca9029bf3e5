//! Code that runs warm. Cold code waits for its fetches, so its instructions seldom meet in the pipeline.

use super::{Draft, race::Burst};
use crate::{
    emit::LOOP_BYTES,
    isa::{File, Inst, Op},
    profile::Feature,
};

/// Short of the longest piece with its folds, the folds of all other registers and the branch.
const PRIVATE_BODY_BYTES: u64 = LOOP_BYTES - 256;
/// Short of the longest racing piece with its spills, and the branch.
const RACING_BODY_BYTES: u64 = LOOP_BYTES - 176;

impl Draft<'_> {
    /// How long a loop runs. A reduction can make that a quarter, and then drop the loop.
    fn extent(&mut self, whole: usize) -> Option<usize> {
        self.detail(Feature::Loops, |g| {
            g.detail(Feature::Loops, |_| whole).unwrap_or(whole / 4)
        })
    }

    pub(super) fn short_loop(&mut self) {
        let instructions = self.b.dice.within(10..=60);
        self.private_loop(instructions as usize);
    }

    /// A loop that runs about so many instructions.
    pub(super) fn private_loop(&mut self, instructions: usize) {
        let pieces = self.b.dice.within(3..=18);
        // Most loops have no slow instruction, so that the pipeline stays full.
        let (slow, shortening) = self.b.dice.pick(&[(0.0, 1), (0.0, 1), (0.0, 1), (0.15, 4)]);
        let memory = self.b.dice.pick(&[0.0, 0.2, 0.4]);
        let extent = self.extent(instructions / shortening);
        let open = extent.map(|_| self.b.begin_loop());
        for _ in 0..pieces {
            let (feature, write): (_, fn(&mut Self)) = match self.b.dice.below(8) {
                _ if self.wants(Feature::MulDiv, slow) => (Feature::MulDiv, Self::mul_div),
                kind if self.wants(Feature::PrivateMemory, memory) => match kind {
                    0 | 1 => (Feature::PrivateMemory, Self::crowded_accesses),
                    _ => (Feature::PrivateMemory, Self::fixed_access),
                },
                0 => (Feature::Arithmetic, Self::edge_value),
                _ => (Feature::Arithmetic, Self::arithmetic),
            };
            let length = open.as_ref().map_or(0, |open| self.b.length_of(open));
            self.detail(feature, |g| {
                if length <= PRIVATE_BODY_BYTES {
                    write(g);
                }
            });
        }
        if let Some((open, extent)) = open.zip(extent) {
            self.b.fold_all();
            let rounds = extent / (self.b.instructions_of(&open) as usize + 3);
            self.b.end_loop(open, rounds, |_, _| {});
        }
    }

    /// Its address is the same in every round.
    fn fixed_access(&mut self) {
        let (data, xlen) = (self.b.roles.data, self.b.xlen);
        let offset = self.b.dice.multiple_below(8, 32) as i32;
        let inst = match self.b.dice.below(2) {
            0 => Inst::i(xlen.load(), self.b.fresh(File::Int), data, offset),
            _ => Inst::s(
                self.b.dice.pick(&[Op::Sb, Op::Sh, Op::Sw]),
                data,
                self.b.source(File::Int),
                offset,
            ),
        };
        self.emit_drawn(inst);
    }
}

impl Burst {
    /// Runs `body` once, or in a loop of about so many `steps`. It hears whether more of it would fit.
    pub(super) fn repeat(
        &mut self,
        g: &mut Draft,
        steps: Option<usize>,
        body: impl FnOnce(&mut Self, &mut Draft, &dyn Fn(&Self, &Draft) -> bool),
    ) {
        let Some(steps) = steps.and_then(|steps| g.extent(steps)) else {
            return body(self, g, &|_, _| true);
        };
        let open = self.race.begin_loop(&mut g.b);
        body(self, g, &|burst, g| {
            let spills = 4 * burst.race.waiting().len() as u64;
            g.b.length_of(&open.0) + spills <= RACING_BODY_BYTES
        });
        self.race.end_loop(&mut g.b, open, steps);
    }
}
