//! Message passing round a ring of harts, with another form of acquire and release at each step.
//!
//! Why it raises no false alarm. The hart that reads its own number in `turn` acquires, and must
//! then find that number in its predecessor's word, which was written before `turn` was released.
//! It orders that load before its own release. So the predecessor, which first waits for its next
//! turn, cannot have overwritten the word.
//!
//! Each hart still holds its predecessor's word from the step before. So a load that runs too early
//! hits in the cache, and returns the old number.

use super::{member::Member, variables::Variables};
use crate::{
    generate::workload::{ordering, signals},
    isa::{Op, fence},
    profile::Feature,
    program::{Activity, Invariant},
};

/// The steps of one hart in a round. More would seldom fit in a block.
const STEPS: u64 = 5;
/// The rounds of each hart. The second runs from the instruction cache.
const ROUNDS: u64 = 2;
/// The share of the steps that poll with an LR, which half of the time acquires by its `aq` bit.
const LR_RATE: f64 = 0.4;

/// Drafts the relay for each of `members`.
pub fn draft(variables: &mut Variables, members: &mut [Member]) {
    let size = variables.plain_size(2);
    let turn = variables.add("turn", size, 0);
    let words: Vec<_> = (0..variables.member_count())
        .map(|position| {
            let size = variables.plain_size(2);
            variables.add(format!("message {position}"), size, 0)
        })
        .collect();
    let harts = members.len();
    for (position, member) in members.iter_mut().enumerate() {
        member.set_rounds(ROUNDS);
        member.each_round(variables, "passes messages on", |w, variables, round| {
            let bases = round.bases();
            let received = bases.at(words[(position + harts - 1) % harts]);
            let (own, seen, next) = (w.variable(position as u64), w.temporary(), w.temporary());
            for _ in 0..STEPS {
                let taken = signals::poll(w, seen, bases.at(turn), LR_RATE, |w, retry| {
                    w.branch(Op::Bne, seen, own, retry)
                });
                ordering::acquire(w, taken, fence::R, &[received.base]);
                w.set_activity(Activity::Read);
                w.load(seen, received);
                w.expect_equal(Invariant::Message, seen, own, w.xlen().bytes());

                w.set_activity(Activity::Write);
                w.immediate(Op::Addi, next, own, 1);
                w.store(bases.at(words[position]), next);
                // With a data dependency on the load, the release need only order the store.
                let rate = 0.5 * w.profile().weight(Feature::Dependencies);
                let depends = w.rng().chance(rate);
                if depends {
                    ordering::depend(w, &[next], seen);
                }
                let releases = if depends { fence::W } else { fence::RW };
                w.scope(|w| signals::store_release(w, bases.at(turn), next, releases));
                w.immediate(Op::Addi, own, own, harts as i32);
            }
            variables.expect_added(turn, round.count(), STEPS);
        });
    }
}
