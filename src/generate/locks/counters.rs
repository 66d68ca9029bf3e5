//! Words that all harts change with AMOs, LR/SC and compare-and-swap, under no lock.
//!
//! The changes to a word commute, or conserve a sum, so its last value is fixed. What a hart may
//! read follows from coherence and atomicity alone, and needs no fence.

use super::{
    member::{Member, RoundContext},
    variables::{Variable, Variables},
};
use crate::{
    generate::workload::{
        atomics::{self, Operation},
        ordering::Ordering,
        sizes,
        writer::{Location, Writer},
    },
    isa::{Op, Reg},
    profile::Feature,
    program::{Activity, Invariant},
};

/// How the harts update a shared word.
#[derive(Clone, Copy)]
enum Kind {
    /// Each hart adds small amounts, so the word only grows.
    Sum,
    /// Each hart keeps swapping a value of its own (its token) with the word, and finally adds it
    /// to the word.
    Exchange,
    /// Each hart sets and clears a bit of its own.
    Bits,
    /// Each hart counts in a byte of its own, with atomics on the word or plain accesses to the
    /// byte.
    Bytes,
    /// Each hart applies this minimum or maximum operation, with ever smaller or ever greater
    /// values.
    Extreme(Operation),
}

/// A shared word that all harts update atomically.
#[derive(Clone, Copy)]
struct Counter {
    /// How the harts update the word.
    kind: Kind,
    /// The shared variable that holds the counter.
    word: Variable,
    /// The word's value before the first update.
    initial: u64,
}

/// Has the harts update one or two shared words atomically, while some may only poll them.
pub fn draft(variables: &mut Variables, members: &mut [Member]) {
    let count = variables.rng().pick(&[1, 1, 2]);
    let counters: Vec<_> = (0..count).map(|_| Counter::new(variables)).collect();
    let stop = variables.add("flag that stops the pollers", 4, 0);
    // Polling harts test the forward progress of LR/SC, so the harts that update then use LR/SC,
    // not AMOs.
    let is_polled = variables.rng().chance(0.6);
    for (position, member) in members.iter_mut().enumerate() {
        if is_polled {
            member.writer().prefer_lr_sc();
        }
        if is_polled && position > 0 && member.round().member_index() % 2 == 1 {
            member.set_rounds(1);
            member.each_round(variables, "polls a counter", |w, _, round| {
                poll(w, round, counters[0], stop)
            });
            continue;
        }
        let mut tokens = Vec::new();
        member.each_round(variables, "updates the counters", |w, variables, round| {
            for counter in &counters {
                w.set_activity(Activity::Update);
                let token = w.scope(|w| counter.update(w, variables, round));
                tokens.extend(token.map(|token| (counter.word, token)));
            }
            round.work_inside(w, variables);
        });
        let (bases, w) = (member.round().bases(), member.writer());
        w.set_activity(Activity::Update);
        for (word, token) in tokens {
            atomics::update(
                w,
                Operation::Add,
                Reg::ZERO,
                bases.at(word),
                token,
                Ordering::RELAXED,
            );
        }
        if position == 0 {
            let one = w.constant(1);
            w.store(bases.at(stop), one);
        }
    }
}

/// Keeps reading the counter with loads or LRs until `stop` is set. These reads must not starve
/// other harts' SCs.
fn poll(w: &mut Writer, round: &RoundContext, counter: Counter, stop: Variable) {
    let (at, seen, last) = (
        round.bases().at(counter.word),
        w.temporary(),
        w.variable(counter.initial),
    );
    let lr = atomics::reservation(w, at.size).filter(|_| w.rng().chance(0.3));
    w.set_activity(Activity::Wait);
    let address = atomics::address(w, at);
    let again = w.label_here();
    match lr {
        Some((lr, _)) => w.binary(lr, seen, address, Reg::ZERO),
        None => w.load(seen, at),
    }
    if let Kind::Sum = counter.kind {
        expect_no_less(w, seen, last, at.size);
        w.copy(last, seen);
    }
    w.load(seen, round.bases().at(stop));
    w.branch(Op::Beq, seen, Reg::ZERO, again);
}

/// Checks that `value >= least`, for numbers of `size` bytes that may wrap and are less than half
/// their range apart.
fn expect_no_less(w: &mut Writer, value: Reg, least: Reg, size: usize) {
    w.scope(|w| {
        let gain = w.temporary();
        w.binary(Op::Sub, gain, value, least);
        w.align_left(gain, size);
        w.binary(Op::Slt, gain, gain, Reg::ZERO);
        w.expect_zero(Invariant::Monotonic, gain);
    });
}

impl Counter {
    /// Draws a kind of counter, and adds its word to `variables`.
    fn new(variables: &mut Variables) -> Self {
        use {Kind::*, Operation::*};
        let extreme = Extreme(variables.rng().pick(&[Min, Max, MinUnsigned, MaxUnsigned]));
        let mixes_sizes = variables.supported().profile.weight(Feature::MixedSizes) > 0.0;
        let bytes = if mixes_sizes { Bytes } else { Bits };
        let kind = variables
            .rng()
            .pick(&[Sum, Sum, Sum, Exchange, Bits, bytes, extreme]);
        let (name, least_size) = match kind {
            Sum => ("sum", 2),
            Exchange => ("word for swapping tokens", 1),
            Bits => ("word with a bit for each hart", 2),
            Bytes => ("word with a byte for each hart", 4),
            Extreme(Min | MinUnsigned) => ("minimum", 2),
            Extreme(_) => ("maximum", 2),
        };
        let size = variables.atomic_size(least_size);
        // Start a sum just below a boundary, so that it soon wraps, changes sign or carries into
        // its upper half.
        let carries_at = variables
            .rng()
            .pick(&[0, 1_u64 << (8 * size - 1), 1 << (4 * size)]);
        let initial = match kind {
            Sum => carries_at.wrapping_sub(variables.rng().below(32) as u64),
            Extreme(Max) => -100_i64 as u64,
            Extreme(Min) => 100,
            Extreme(MinUnsigned) => u64::MAX,
            _ => 0,
        };
        let word = variables.add(name, size, initial);
        variables.expect(word, |initial| initial);
        Self {
            kind,
            word,
            initial,
        }
    }

    /// Drafts one round's update. For `Kind::Exchange`, returns the register that the hart must add
    /// to the word after its last round.
    fn update(
        self,
        w: &mut Writer,
        variables: &mut Variables,
        round: &RoundContext,
    ) -> Option<Reg> {
        let (at, old) = (round.bases().at(self.word), w.temporary());
        let change = |w: &mut Writer, operation, operand| {
            atomics::update(w, operation, old, at, operand, Ordering::RELAXED);
        };
        match self.kind {
            Kind::Sum => {
                let amount = w.rng().pick(&[1, 1, 3, 7]);
                let (step, least) = (w.constant(amount), w.variable(self.initial));
                change(w, Operation::Add, step);
                expect_no_less(w, old, least, at.size);
                w.binary(Op::Add, least, old, step);
                variables.expect_added(self.word, round.count(), amount);
            }
            Kind::Exchange => {
                let amount = sizes::draw_increment(w.rng());
                let (step, token) = (w.constant(amount), w.variable(0));
                change(w, Operation::Swap, token);
                w.binary(Op::Add, token, old, step);
                variables.expect_added(self.word, round.count(), amount);
                return Some(token);
            }
            Kind::Bits => {
                let bit = 1 << (round.member_index() * (8 * at.size / variables.member_count()));
                let (own, difference) = (w.constant(bit), w.temporary());
                let set = w
                    .rng()
                    .pick(&[Operation::Or, Operation::Xor, Operation::Add]);
                let (clear, operand) = w
                    .rng()
                    .pick(&[(Operation::And, !bit), (Operation::Xor, bit)]);
                change(w, set, own);
                w.binary(Op::And, difference, old, own);
                w.expect_zero(Invariant::OwnBits, difference);
                let operand = w.constant(operand);
                change(w, clear, operand);
                w.binary(Op::And, difference, old, own);
                w.expect_equal(Invariant::OwnBits, difference, own, w.xlen().bytes());
            }
            Kind::Bytes if round.member_index() < at.size => {
                self.count_in_own_byte(w, variables, round, old)
            }
            Kind::Bytes => {}
            Kind::Extreme(operation) => self.update_extreme(w, variables, round, operation, old),
        }
        None
    }

    /// Drafts one round's increment of the hart's own byte of the word, and checks the old count.
    fn count_in_own_byte(
        self,
        w: &mut Writer,
        variables: &mut Variables,
        round: &RoundContext,
        old: Reg,
    ) {
        debug_assert!(
            round.count() < 256,
            "a count would carry into the next byte"
        );
        let (at, count, shift) = (
            round.bases().at(self.word),
            w.variable(0),
            8 * round.member_index(),
        );
        let byte = Location {
            offset: at.offset + round.member_index() as i32,
            size: 1,
            ..at
        };
        let is_plain = w.rng().chance(0.4);
        if is_plain {
            w.load(old, byte);
        } else {
            let one = w.constant(1 << shift);
            atomics::update(w, Operation::Add, old, at, one, Ordering::RELAXED);
            w.immediate(Op::Srli, old, old, shift as i32);
        }
        w.expect_equal(Invariant::OwnBits, old, count, 1);
        w.immediate(Op::Addi, count, count, 1);
        if is_plain {
            w.store(byte, count);
        }
        variables.expect_added(self.word, round.count(), 1 << shift);
    }

    /// Applies a minimum or maximum with a new value each round. Checks that the word is at least
    /// as extreme as the hart's previous value, and ends as the most extreme of all.
    fn update_extreme(
        self,
        w: &mut Writer,
        variables: &mut Variables,
        round: &RoundContext,
        operation: Operation,
        old: Reg,
    ) {
        let rises = matches!(operation, Operation::Max | Operation::MaxUnsigned);
        let step = w.rng().within(9..=12) * if rises { 1 } else { -1 };
        let (at, last, next) = (
            round.bases().at(self.word),
            w.variable(self.initial),
            w.temporary(),
        );
        w.immediate(Op::Addi, next, last, step);
        atomics::update(w, operation, old, at, next, Ordering::RELAXED);
        let (greater, less) = if rises { (old, last) } else { (last, old) };
        expect_no_less(w, greater, less, at.size);
        w.copy(last, next);
        let best = self.initial as i64 + i64::from(step) * round.count() as i64;
        let extreme = if rises { i64::max } else { i64::min };
        variables.expect(self.word, |others| extreme(others as i64, best) as u64);
    }
}
