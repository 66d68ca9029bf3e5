//! The words that a lock guards, and the critical sections that use them.
//!
//! The words start equal, and each writer adds the same amount to all. So a holder finds them
//! equal, unless it sees only a part of another critical section. In the end each holds the sum of
//! all additions, unless one was lost. A holder may also write its id to a word, and must then read
//! it back.

use super::{
    member::RoundContext,
    variables::{Variable, Variables},
};
use crate::{
    generate::workload::{
        ordering::{self, Loaded},
        sizes,
        writer::{Location, Writer},
    },
    isa::{Op, Reg, fence},
    profile::Feature,
    program::{Activity, Invariant},
};

/// How reports describe a hart that takes the lock to write.
pub const WRITER_ROLE: &str = "takes the lock and adds to the guarded words";

/// The shared words that a lock protects.
pub struct GuardedWords {
    /// The protected variables, whose low bytes are equal whenever the lock is free.
    words: Vec<Variable>,
    /// A word to which the lock's holder may write its id.
    owner: Variable,
}

impl GuardedWords {
    /// Adds the protected words and the owner word to `variables`.
    pub fn new(variables: &mut Variables) -> Self {
        let initial = sizes::draw_increment(variables.rng());
        let count = variables.rng().pick(&[2, 2, 3]);
        let word = |number| {
            let size = variables.plain_size(1);
            variables.add(format!("guarded word {number}"), size, initial)
        };
        let words = (0..count).map(word).collect();
        let size = variables.plain_size(1);
        Self {
            words,
            owner: variables.add("owner", size, 0),
        }
    }

    /// Drafts a writer's critical section. `taken` is the read that acquired the lock. Returns the
    /// fence set of the accesses that the release must order.
    pub fn update(
        &self,
        w: &mut Writer,
        variables: &mut Variables,
        round: &RoundContext,
        taken: Loaded,
    ) -> u8 {
        let (bases, writes_owner) = (round.bases(), w.rng().chance(0.4));
        w.scope(|w| {
            let name = if writes_owner {
                w.constant(round.member_index() as u64 + 1)
            } else {
                Reg::ZERO
            };
            let values = self.enter(w, round, taken);
            if writes_owner {
                w.store(bases.at(self.owner), name);
            }
            round.work_inside(w, variables);
            let step = sizes::draw_increment(w.rng());
            for (word, value) in values {
                let step_register = w.constant(step);
                w.binary(Op::Add, value, value, step_register);
                store_whole_or_in_halves(w, bases.at(word), value);
                variables.expect_added(word, round.count(), step);
            }
            if writes_owner {
                let seen = w.temporary();
                w.load(seen, bases.at(self.owner));
                w.expect_equal(Invariant::Exclusion, seen, name, w.xlen().bytes());
            }
        });
        w.set_activity(Activity::Release);
        // A load stays before a later store to its word (RVWMO rule 1), so a release that orders
        // the stores orders those loads too. Only the load of `owner` has no such store, and needs
        // `R`.
        if writes_owner { fence::RW } else { fence::W }
    }

    /// Drafts a reader's critical section, which must read the same value at its start and at its
    /// end.
    pub fn read(
        &self,
        w: &mut Writer,
        variables: &mut Variables,
        round: &RoundContext,
        taken: Loaded,
    ) {
        w.scope(|w| {
            let (word, first) = self.enter(w, round, taken)[0];
            round.work_inside(w, variables);
            let second = w.temporary();
            w.load(second, round.bases().at(word));
            w.expect_equal(Invariant::Exclusion, first, second, w.xlen().bytes());
        });
        w.set_activity(Activity::Release);
    }

    /// Starts a critical section: loads the guarded words in a random order, and checks that they
    /// are equal.
    fn enter(&self, w: &mut Writer, round: &RoundContext, taken: Loaded) -> Vec<(Variable, Reg)> {
        ordering::acquire(w, taken, fence::RW, &round.bases().0);
        w.set_activity(Activity::CriticalSection);
        let mut values: Vec<_> = self
            .words
            .iter()
            .map(|&word| (word, w.temporary()))
            .collect();
        w.rng().shuffle(&mut values);
        for &(word, value) in &values {
            w.load(value, round.bases().at(word));
        }
        for pair in values.windows(2) {
            let size = pair[0].0.size().min(pair[1].0.size());
            w.expect_equal(Invariant::GuardedWordsAgree, pair[0].1, pair[1].1, size);
        }
        w.rng().shuffle(&mut values);
        values
    }
}

/// Stores `value` with one store, or at times with two of half the size. Clobbers `value`.
fn store_whole_or_in_halves(w: &mut Writer, at: Location, value: Reg) {
    let rate = 0.1 * w.profile().weight(Feature::MixedSizes);
    if !w.rng().chance(rate) || at.size == 1 {
        return w.store(at, value);
    }
    let size = at.size / 2;
    w.store(Location { size, ..at }, value);
    w.immediate(Op::Srli, value, value, 8 * size as i32);
    let offset = at.offset + size as i32;
    w.store(Location { size, offset, ..at }, value);
}
