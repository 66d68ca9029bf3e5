//! Data that one hart publishes and others read: a sequence lock and two queues.
//!
//! Each message is a function of its number. The sender orders its stores before the store that
//! publishes the number, and a receiver orders its read of that number before its loads. So the
//! receiver knows what it must find.

use super::{
    member::{Member, RoundContext},
    variables::{Variable, Variables},
};
use crate::{
    generate::workload::{
        atomics::{self, Operation},
        ordering::{self, Ordering},
        signals,
        writer::{Location, Writer},
    },
    isa::{Op, Reg, fence},
    program::{Activity, Invariant},
};

/// How reports describe a sender's role.
const SENDS: &str = "sends messages";
/// How reports describe a receiver's role.
const RECEIVES: &str = "receives messages";

/// One word of a message, and how its value follows from the message's number.
#[derive(Clone, Copy)]
struct Field {
    /// The shared variable that holds this word of the message.
    word: Variable,
    /// In message `n`, the word holds `((n << shift) + n) ^ mask`.
    shift: i32,
    /// What the word's value is XORed with, which is also its value in message 0.
    mask: i32,
}

/// The words of a message. In a queue, their addresses are those in the first slot.
struct Message(Vec<Field>);

impl Message {
    /// Adds a message's words to `variables`: one every 8 bytes from the position `start`, or at
    /// random places if `start` is `None`.
    fn new(variables: &mut Variables, start: Option<usize>) -> Self {
        let count = variables.rng().pick(&[1, 2, 2, 3]);
        let field = |index: usize| {
            let (size, mask) = (
                variables.plain_size(1),
                variables.rng().within(-2048..=2047),
            );
            let (name, initial) = (format!("message word {index}"), i64::from(mask) as u64);
            let word = match start {
                Some(start) => variables.add_at(start + 8 * index, name, size, initial),
                None => variables.add(name, size, initial),
            };
            let shift = variables.rng().within(4..=8 * size as i32 - 2);
            Field { word, shift, mask }
        };
        Self((0..count).map(field).collect())
    }

    /// Computes into `rd` what `field` holds in message `number`.
    fn value(w: &mut Writer, rd: Reg, field: Field, number: Reg) {
        w.immediate(Op::Slli, rd, number, field.shift);
        w.binary(Op::Add, rd, rd, number);
        w.immediate(Op::Xori, rd, rd, field.mask);
    }

    /// Stores the words of message `number`. `at` gives each word's location.
    fn store(&self, w: &mut Writer, at: impl Fn(Variable) -> Location, number: Reg) {
        w.set_activity(Activity::Write);
        let value = w.temporary();
        for &field in &self.0 {
            Self::value(w, value, field, number);
            w.store(at(field.word), value);
        }
    }

    /// Loads the message's words into new temporaries, and gives those. `at` gives each word's
    /// location.
    fn load(&self, w: &mut Writer, at: impl Fn(Variable) -> Location) -> Vec<Reg> {
        w.set_activity(Activity::Read);
        let load = |field: &Field| {
            let value = w.temporary();
            w.load(value, at(field.word));
            value
        };
        self.0.iter().map(load).collect()
    }

    /// Records a violation of `invariant` unless `values` hold the words of message `number`.
    fn check(&self, w: &mut Writer, invariant: Invariant, values: &[Reg], number: Reg) {
        w.scope(|w| {
            let expected = w.temporary();
            for (&field, &value) in self.0.iter().zip(values) {
                Self::value(w, expected, field, number);
                w.expect_equal(invariant, value, expected, field.word.size());
            }
        });
    }
}

/// A seqlock: its number is odd while the one writer changes the message. A reader that finds the
/// same even number before and after its loads has seen no later store, since each follows an odd
/// number.
pub fn sequence_lock(variables: &mut Variables, members: &mut [Member]) {
    let size = variables.plain_size(2);
    let (sequence, message) = (
        variables.add("sequence number", size, 0),
        Message::new(variables, None),
    );
    let write = |w: &mut Writer, variables: &mut Variables, round: &RoundContext| {
        let (bases, number) = (round.bases(), w.variable(0));
        w.set_activity(Activity::Write);
        w.immediate(Op::Addi, number, number, 1);
        w.store(bases.at(sequence), number);
        ordering::order(w, fence::W, fence::W);
        w.immediate(Op::Addi, number, number, 1);
        round.work_inside(w, variables);
        message.store(w, |word| bases.at(word), number);
        signals::store_release(w, bases.at(sequence), number, fence::W);
        variables.expect_added(sequence, round.count(), 2);
    };
    let read = |w: &mut Writer, variables: &mut Variables, round: &RoundContext| {
        let (bases, at) = (round.bases(), round.bases().at(sequence));
        let (before, after, retry) = (w.temporary(), w.temporary(), w.label_here());
        let first = signals::wait_until(w, before, at, |w, retry| {
            w.immediate(Op::Andi, after, before, 1);
            w.branch(Op::Bne, after, Reg::ZERO, retry);
        });
        w.set_activity(Activity::Read);
        ordering::acquire(w, first, fence::R, &bases.0);
        let values = message.load(w, |word| bases.at(word));
        ordering::order_loads(w, &values, fence::R, &[at.base]);
        w.load(after, at);
        w.branch(Op::Bne, before, after, retry);
        message.check(w, Invariant::Snapshot, &values, before);
        round.work_inside(w, variables);
    };
    for member in members {
        match member.round().member_index() {
            0 => member.each_round(variables, "writes new versions", write),
            _ => member.each_round(variables, "reads versions", read),
        }
    }
}

/// The slots of a queue. Each has a doubleword for a sequence number, and then a message.
struct Slots {
    /// The number of slots.
    count: usize,
    /// The bytes from the start of one slot to the start of the next.
    stride: usize,
    /// The byte position of the first slot in the memory of `Variables`.
    start: usize,
    /// The words of the message in the first slot.
    message: Message,
}

impl Slots {
    /// Draws the number and the size of a queue's slots, and reserves their memory.
    fn new(variables: &mut Variables) -> Self {
        let (count, stride) = variables
            .rng()
            .pick(&[(1, 32), (2, 32), (2, 64), (4, 64), (8, 32)]);
        let start = variables.reserve(count * stride, 8);
        Self {
            count,
            stride,
            start,
            message: Message::new(variables, Some(start + 8)),
        }
    }

    /// Computes a base register for the slot of message `number`, to use with the first slot's
    /// offsets.
    fn pointer(&self, w: &mut Writer, round: &RoundContext, number: Reg) -> Reg {
        let (pointer, base) = (w.temporary(), round.bases().at(self.message.0[0].word).base);
        w.immediate(Op::Andi, pointer, number, self.count as i32 - 1);
        w.immediate(Op::Slli, pointer, pointer, self.stride.ilog2() as i32);
        w.binary(Op::Add, pointer, pointer, base);
        pointer
    }
}

/// Returns a function that maps a word of the queue's first slot to the same word of the slot that
/// the register `base` selects.
fn in_slot(base: Reg) -> impl Fn(Variable) -> Location {
    move |word| Location {
        base,
        offset: word.offset(),
        size: word.size(),
    }
}

/// Divides the messages of the senders (even indices) among the receivers (odd indices). Returns
/// false if there is no sender or no receiver.
fn divide_messages(members: &mut [Member]) -> bool {
    let (senders, mut receivers): (Vec<_>, Vec<_>) = members.iter_mut().partition(|m| sends(m));
    let total: u64 = senders.iter().map(|sender| sender.round().count()).sum();
    let count = receivers.len() as u64;
    for (index, receiver) in (0..).zip(&mut receivers) {
        receiver.set_rounds((total + index) / count);
    }
    total > 0 && count > 0
}

/// Whether `member` is a sender, as those with an even index are. The others receive.
fn sends(member: &Member) -> bool {
    member.round().member_index().is_multiple_of(2)
}

/// A ring buffer with one sender and one receiver, each of which publishes its count. The receiver
/// orders its loads before that store, so the sender cannot overwrite a slot that is still being
/// read.
pub fn ring_buffer(variables: &mut Variables, members: &mut [Member]) {
    let slots = Slots::new(variables);
    let [sent, received] = ["messages sent", "messages received"].map(|name| {
        let size = variables.plain_size(2);
        variables.add(name, size, 0)
    });
    if !divide_messages(members) {
        return;
    }
    for member in members {
        let sends = sends(member);
        let (role, own, other) = if sends {
            (SENDS, sent, received)
        } else {
            (RECEIVES, received, sent)
        };
        member.each_round(variables, role, |w, variables, round| {
            let (bases, number, seen) = (round.bases(), w.variable(0), w.temporary());
            let pointer = slots.pointer(w, round, number);
            let ready = signals::wait_until(w, seen, bases.at(other), |w, retry| {
                if sends {
                    w.immediate(Op::Addi, seen, seen, slots.count as i32);
                }
                w.branch(Op::Bge, number, seen, retry);
            });
            let accesses = if sends { fence::W } else { fence::R };
            ordering::acquire(w, ready, accesses, &[pointer]);
            send_or_receive(w, &slots.message, sends, pointer, number);
            round.work_inside(w, variables);
            w.immediate(Op::Addi, number, number, 1);
            signals::store_release(w, bases.at(own), number, accesses);
            variables.expect_added(own, round.count(), 1);
        });
    }
}

/// Stores message `number` to the slot at `pointer` if `sends`, or else loads and checks it.
fn send_or_receive(w: &mut Writer, message: &Message, sends: bool, pointer: Reg, number: Reg) {
    w.set_activity(if sends {
        Activity::Write
    } else {
        Activity::Read
    });
    w.scope(|w| match sends {
        true => message.store(w, in_slot(pointer), number),
        false => {
            let values = message.load(w, in_slot(pointer));
            message.check(w, Invariant::Message, &values, number);
        }
    });
}

/// A queue with any number of senders and receivers, which take their messages' numbers with
/// atomics. A slot's sequence number is `2n` when message `n` may be written, and `2n + 1` when it
/// may be read.
pub fn ticket_queue(variables: &mut Variables, members: &mut [Member]) {
    let (slots, size) = (Slots::new(variables), variables.plain_size(2));
    let sequence = |slot| {
        let (position, name) = (
            slots.start + slot * slots.stride,
            format!("slot {slot}: sequence number"),
        );
        variables.add_at(position, name, size, 2 * slot as u64)
    };
    let sequence = (0..slots.count).map(sequence).collect::<Vec<_>>()[0];
    let [sent, received] = ["next message to send", "next message to receive"].map(|name| {
        let size = variables.atomic_size(2);
        variables.add(name, size, 0)
    });
    if !divide_messages(members) {
        return;
    }
    for member in members {
        let sends = sends(member);
        let (role, tickets) = if sends {
            (SENDS, sent)
        } else {
            (RECEIVES, received)
        };
        member.each_round(variables, role, |w, variables, round| {
            let [number, due, seen] = [(); 3].map(|()| w.temporary());
            let (at, one) = (round.bases().at(tickets), w.constant(1));
            w.set_activity(Activity::Update);
            atomics::update(w, Operation::Add, number, at, one, Ordering::RELAXED);
            let pointer = slots.pointer(w, round, number);
            w.binary(Op::Add, due, number, number);
            w.immediate(Op::Addi, due, due, i32::from(!sends));
            let at = in_slot(pointer)(sequence);
            let ready =
                signals::wait_until(w, seen, at, |w, retry| w.branch(Op::Bne, seen, due, retry));
            let accesses = if sends { fence::W } else { fence::R };
            ordering::acquire(w, ready, accesses, &[pointer]);
            send_or_receive(w, &slots.message, sends, pointer, number);
            round.work_inside(w, variables);
            w.immediate(
                Op::Addi,
                due,
                due,
                if sends { 1 } else { 2 * slots.count as i32 - 1 },
            );
            signals::store_release(w, at, due, accesses);
            variables.expect_added(tickets, round.count(), 1);
        });
    }
}
