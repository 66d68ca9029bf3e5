//! Code that runs warm. Cold code waits for its fetches, so its instructions seldom meet in the pipeline.

use super::{Draft, race::Burst};
use crate::{
    anchor::dataflow::Race,
    isa::{File, Inst, Op},
    profile::Feature,
    program::build::LOOP_BYTES,
};

/// Short of the longest piece with its folds, the folds of all other registers and the branch.
const PRIVATE_BODY_BYTES: u64 = LOOP_BYTES - 256;
/// Short of the longest racing piece with its spills, and the branch.
const RACING_BODY_BYTES: u64 = LOOP_BYTES - 176;

impl Draft<'_> {
    /// A reduction can make them few, and then one.
    fn rounds(&mut self, many: usize) -> usize {
        let few = self.detail(Feature::Loops, |g| {
            g.detail(Feature::Loops, |_| many).unwrap_or(many.min(3))
        });
        few.unwrap_or(1).max(1)
    }

    pub(super) fn short_loop(&mut self) {
        let instructions = self.b.dice.within(10..=60);
        self.private_loop(instructions as usize);
    }

    /// A loop that runs about so many instructions.
    pub(super) fn private_loop(&mut self, instructions: usize) {
        let pieces = self.b.dice.within(2..=14) as usize;
        let rounds = self.rounds(instructions / (2 * pieces + 2));
        // Most loops have no slow instruction, so that the pipeline stays full.
        let slow = self.b.dice.pick(&[0.0, 0.0, 0.0, 0.1]);
        let memory = self.b.dice.pick(&[0.0, 0.2, 0.4]);
        let open = (rounds > 1).then(|| self.b.begin_loop(rounds));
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
        if let Some(open) = open {
            self.b.end_loop(open, |_, _| {});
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

/// How often a body of racing accesses runs, and the most steps that it takes each time.
#[derive(Clone, Copy)]
pub struct Rounds {
    pub count: usize,
    pub steps: usize,
}

impl Burst {
    /// Runs `body` so often, or as often as there is room for. It hears whether more of it would fit.
    pub(super) fn repeat(
        &mut self,
        g: &mut Draft,
        rounds: Option<Rounds>,
        body: impl FnOnce(&mut Self, &mut Draft, &dyn Fn(&Self, &mut Draft) -> bool),
    ) {
        let fitting = rounds.map(|Rounds { count, steps }| {
            let room = Race::steps_left(&mut g.b).min(g.b.free_log_slots());
            (g.rounds(count.min(room / steps)), steps)
        });
        let Some((count @ 2.., steps)) = fitting else {
            return body(self, g, &|_, _| true);
        };
        let open = self.race.begin_loop(&mut g.b, count);
        let least_left = Race::steps_left(&mut g.b) - steps;
        body(self, g, &|burst, g| {
            let spills = 4 * burst.race.waiting().len() as u64;
            g.b.length_of(&open.0) + spills <= RACING_BODY_BYTES
                && Race::steps_left(&mut g.b) >= least_left + Self::STEPS_OF_A_LOOPED_PIECE
        });
        self.race.end_loop(&mut g.b, open);
    }
}
