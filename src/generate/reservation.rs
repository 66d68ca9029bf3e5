//! LR and SC in a race.
//!
//! A lone SC may always fail, so only its success is judged. A constrained loop must end, or the run
//! hangs. An SC with no reservation for its address must fail.

use super::{
    Draft,
    race::{Burst, Request},
    shared::Pointers,
};
use crate::{
    anchor::dataflow::Race,
    isa::{Inst, Op},
    profile::Feature,
};

/// A constrained loop has 16 instructions at most.
const MOST_LOOP_PADDING: usize = 13;

impl Burst {
    pub(super) fn reserve_and_store(
        &mut self,
        g: &mut Draft,
        pointers: &Pointers,
        lr: Request,
        sc: Op,
    ) {
        if self.race.is_looping() {
            self.access(g, pointers, lr);
            let request = self.random_request(g, sc, lr.address);
            self.access(g, pointers, request);
            return;
        }
        let granule = g.b.profile.choices.reservation_bytes;
        let mut addresses = self.words.iter().map(|word| word.address);
        let elsewhere = addresses
            .find(|&address| pointers.covers(address) && address / granule != lr.address / granule);
        let doom = |g: &mut Draft, address| {
            let (base, offset) = pointers.reach(address);
            Race::doomed_store_conditional(&mut g.b, sc, base, offset);
        };
        match (g.b.dice.below(10), elsewhere) {
            (0, Some(elsewhere)) => {
                self.access(g, pointers, lr);
                doom(g, elsewhere);
            }
            (0..5, _) => self.constrained_loop(g, pointers, lr, sc),
            _ => self.lone_pair(g, pointers, lr, sc),
        }
        // Any SC ends the reservation, whatever its address and its outcome.
        if g.b.dice.chance(0.2) {
            g.detail(Feature::LrSc, |g| doom(g, lr.address));
        }
    }

    fn constrained_loop(&mut self, g: &mut Draft, pointers: &Pointers, lr: Request, sc: Op) {
        let load = self.prepare(g, pointers, lr);
        let request = self.random_request(g, sc, lr.address);
        let store = self.prepare(g, pointers, request);
        let padding = if g.b.dice.chance(0.3) {
            g.b.dice.below(MOST_LOOP_PADDING + 1)
        } else {
            0
        };
        g.b.reserve(4 * (padding as u64 + 4));
        let retry = g.b.here();
        self.race.access(&mut g.b, load.inst, lr.address);
        for _ in 0..padding {
            g.detail(Feature::LrSc, |g| g.b.emit(Inst::NOP));
        }
        self.race
            .retried_store_conditional(&mut g.b, store.inst, lr.address, retry);
        load.release(g);
        store.release(g);
    }

    /// The longer the two lie apart, the likelier a remote store comes between them.
    fn lone_pair(&mut self, g: &mut Draft, pointers: &Pointers, lr: Request, sc: Op) {
        self.access(g, pointers, lr);
        for _ in 0..g.b.dice.pick(&[0, 0, 1, 3, 8]) {
            match g.b.dice.chance(0.3) {
                true => g.detail(Feature::MulDiv, Draft::mul_div),
                false => g.detail(Feature::Arithmetic, Draft::arithmetic),
            };
        }
        if g.b.dice.chance(0.15) {
            let request = Request::new(g.b.dice.pick(&[Op::Lw, Op::Sw]), lr.address);
            g.detail(Feature::Races, |g| self.access(g, pointers, request));
        }
        let request = self.random_request(g, sc, lr.address);
        self.access(g, pointers, request);
    }
}
