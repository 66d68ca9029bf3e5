//! Two harts that signal each other through shared words, some in RAM and some in the test device.
//!
//! Why they raise no false alarm. Each word has one writer. Between any two accesses of a hart that
//! the algorithm needs in order, a fence names the set of the first and that of the second: `r` or
//! `w` for RAM, and `i` or `o` for the device. The ISA manual makes other harts and devices observe
//! the two in that order, so a message is complete when its flag is seen. Random placement of the
//! words tests every pair of fence sets.

use super::{
    channel::{self, FIRST_SHARED, Route},
    io_order::{order, order_all},
};
use crate::{
    generate::{
        locks::{Bases, Member, Variable, Variables},
        workload::{
            signals, sizes,
            writer::{Location, Writer},
        },
    },
    isa::{Op, Reg, fence},
    program::{
        Activity, Invariant,
        device::{CHANNEL_BYTES, STATE},
        layout,
    },
};

/// A handshake test runs this many times as many rounds as a DMA test, since its rounds are short.
const ROUNDS_FACTOR: u64 = 2;

/// Whether a word of a handshake is in RAM or in the device.
#[derive(Clone, Copy)]
enum Place {
    /// This shared variable in RAM.
    Ram(Variable),
    /// The `STATE` register of the shared device channel with this index.
    Device(u64),
}

/// A word of a handshake, in RAM or in the device, as one hart addresses it.
#[derive(Clone, Copy)]
struct Word {
    /// The base register, offset and size with which the hart accesses the word.
    at: Location,
    /// The fence set that covers loads of the word: `R` or `I`.
    reads: u8,
    /// The fence set that covers stores to the word: `W` or `O`.
    writes: u8,
}

impl Place {
    /// How a hart addresses this word, given its base registers for RAM and for the shared
    /// channels.
    fn word(self, bases: Bases, channels: Reg) -> Word {
        match self {
            Self::Ram(variable) => Word {
                at: bases.at(variable),
                reads: fence::R,
                writes: fence::W,
            },
            Self::Device(index) => Word {
                at: Location {
                    base: channels,
                    offset: (index * CHANNEL_BYTES) as i32 + STATE,
                    size: 4,
                },
                reads: fence::I,
                writes: fence::O,
            },
        }
    }
}

/// Message passing: one hart writes the data and then a flag. The other hart's reply lets it
/// overwrite the data in the next round.
pub fn messages(variables: &mut Variables, members: &mut [Member], routes: &[Route]) {
    let step = sizes::draw_increment(variables.rng());
    let roles = ["sends data and then a flag", "receives them and replies"];
    let round = |w: &mut Writer, member_index, [data, flag, reply]: [Word; 3]| {
        let (value, step, round) = (w.variable(0), w.constant(step), w.rounds_left());
        w.binary(Op::Add, value, value, step);
        if member_index == 0 {
            w.set_activity(Activity::Write);
            w.store(data.at, value);
            order(w, data.writes, flag.writes);
            w.store(flag.at, round);
            wait_for(w, reply, round);
            order(w, reply.reads, data.writes);
        } else {
            wait_for(w, flag, round);
            w.set_activity(Activity::Read);
            order(w, flag.reads, data.reads);
            let seen = w.temporary();
            w.load(seen, data.at);
            order(w, data.reads, reply.writes);
            w.store(reply.at, round);
            w.expect_equal(Invariant::Message, seen, value, 4);
        }
    };
    let names = ["data", "flag", "reply"];
    draft(variables, members, routes, names, roles, round);
}

/// The store-buffering litmus test: each hart writes its word and reads the other's, and at least
/// one must see the new value. The second hart reports its outcome to the first as twice the
/// round's number, plus one if it read the old value.
pub fn store_buffering(variables: &mut Variables, members: &mut [Member], routes: &[Route]) {
    let roles = [
        "starts a round, writes x and reads y",
        "writes y, reads x and reports",
    ];
    let round = |w: &mut Writer, member_index, [x, y, start, report]: [Word; 4]| {
        let (round, missed, other) = (w.rounds_left(), w.temporary(), w.temporary());
        let (own, theirs) = if member_index == 0 { (x, y) } else { (y, x) };
        if member_index == 0 {
            w.store(start.at, round);
            varying_delay(w, other);
        } else {
            wait_for(w, start, round);
            order(w, start.reads, own.writes);
        }
        w.set_activity(Activity::Update);
        w.store(own.at, round);
        order(w, own.writes, theirs.reads);
        w.load(missed, theirs.at);
        w.binary(Op::Xor, missed, missed, round);
        w.binary(Op::Sltu, missed, Reg::ZERO, missed);
        if member_index == 0 {
            let reported = w.temporary();
            poll(w, report, other, |w| {
                w.immediate(Op::Srli, reported, other, 1);
                (reported, round)
            });
            w.binary(Op::And, missed, missed, other);
            w.expect_zero(Invariant::StoreSeen, missed);
            order(w, theirs.reads | report.reads, start.writes | own.writes);
        } else {
            w.immediate(Op::Slli, other, round, 1);
            w.binary(Op::Or, other, other, missed);
            order(w, theirs.reads, report.writes);
            w.store(report.at, other);
        }
    };
    let names = ["x", "y", "start", "report"];
    draft(variables, members, routes, names, roles, round);
}

/// Drafts the loops of both harts of a handshake, with the same number of rounds. `round` drafts
/// the code of one round, given the hart's index (0 or 1) and the shared words.
fn draft<const N: usize>(
    variables: &mut Variables,
    members: &mut [Member],
    routes: &[Route],
    names: [&str; N],
    roles: [&'static str; 2],
    round: impl Fn(&mut Writer, usize, [Word; N]),
) {
    let [first, second] = members else { return };
    let rounds = ROUNDS_FACTOR * first.round().count().min(second.round().count());
    // At least one of the first two words, whose order is under test, is in the device.
    let in_device = variables.rng().bits() | 1 << variables.rng().below(2);
    let places: [Place; N] = std::array::from_fn(|index| match in_device >> index & 1 {
        0 => Place::Ram(variables.add(names[index], 4, 0)),
        _ => Place::Device(index as u64),
    });
    let cleared = variables.add("the device's words are cleared", 4, 1);
    for (member_index, member) in [first, second].into_iter().enumerate() {
        member.set_rounds(rounds);
        let (bases, w) = (member.round().bases(), member.writer());
        let (base, end) =
            channel::point_at(w, routes[member_index], layout::DEVICE_OFFSET, FIRST_SHARED);
        let words = places.map(|place| place.word(bases, base));
        if member_index == 0 {
            order_all(w);
            for word in words.iter().filter(|word| word.writes == fence::O) {
                w.store(word.at, Reg::ZERO);
            }
            order_all(w);
            w.store(bases.at(cleared), Reg::ZERO);
        } else {
            w.scope(|w| {
                let seen = w.temporary();
                signals::wait_for_zero(w, seen, bases.at(cleared));
            });
            order_all(w);
        }
        member.each_round(variables, roles[member_index], |w, _, _| {
            round(w, member_index, words)
        });
        order_all(member.writer());
        member.writer().bind(end);
    }
}

/// Loads `word` into `rd` until the two registers that `compared` gives are equal.
fn poll(w: &mut Writer, word: Word, rd: Reg, compared: impl FnOnce(&mut Writer) -> (Reg, Reg)) {
    w.scope(|w| {
        w.set_activity(Activity::Wait);
        let again = w.label_here();
        w.load(rd, word.at);
        let (a, b) = compared(w);
        w.branch(Op::Bne, a, b, again);
    });
}

/// Polls `word` until it equals the register `value`.
fn wait_for(w: &mut Writer, word: Word, value: Reg) {
    w.scope(|w| {
        let seen = w.temporary();
        poll(w, word, seen, |_| (seen, value));
    });
}

/// Waits for a time that changes each round, so that in some rounds the other hart catches up.
fn varying_delay(w: &mut Writer, left: Reg) {
    w.set_activity(Activity::OtherWork);
    let shift = w.rng().within(0..=2);
    w.immediate(Op::Andi, left, w.rounds_left(), 7);
    w.immediate(Op::Slli, left, left, shift);
    let again = w.label_here();
    w.immediate(Op::Addi, left, left, -1);
    w.branch(Op::Bge, left, Reg::ZERO, again);
    w.draft().add_cost(8 << shift);
}
