//! One loop over a buffer, which fills it, checks it, or checks and changes it.
//!
//! The loop computes what each word must hold, so it logs only the first difference. The values
//! include the run's timing seed, so that data left in RAM by an earlier run cannot hide a lost
//! write-back.

use super::buffer::{Buffer, Shape};
use crate::{
    emit::{Emitter, fragment},
    generate::workload::{
        atomics::{self, Operation},
        ordering::{self, Ordering},
        results, sizes,
        walk::Walk,
        writer::{Location, Writer},
    },
    isa::{Mode, Op, Reg},
    profile::Feature,
    program::{Activity, Algorithm, Variable, Workload, layout},
    random::Rng,
};

/// How many loads are issued before the first result is used, so that their misses can overlap.
const LOADS_IN_FLIGHT: usize = 4;
/// The time of a prefetch or a write-back, counted in plain instructions.
const CACHE_HINT_COST: u64 = 2;

/// What a pass does to each word of a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    /// Stores a new value, without reading the old one.
    Fill,
    /// Loads the word, and checks its value.
    Check,
    /// Loads the word, checks its value, and stores an increased value.
    Update,
    /// Adds to the word with an atomic, and checks the old value.
    AtomicUpdate,
}

/// What the caller asks of a pass. The rest is drawn at random.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Anything,
    /// No store.
    Reads,
    /// No store, and one lap.
    OneRead,
    /// One lap that changes every word.
    OneWrite,
}

/// One loop over all elements of a buffer.
struct Pass {
    /// What the loop does to each word.
    access: Access,
    /// How many elements the pointer advances at a time. It wraps at the end of the buffer.
    step: u64,
    /// How many times the loop goes through the whole buffer.
    laps: u64,
    /// In a loop that updates the buffer, the amount added to every word each time through it.
    increment: u64,
    /// Whether each element's address depends on what the one before held, as in a linked list.
    is_dependent: bool,
}

/// Has the selected hart loop over `buffer`, unless that would race with another hart. Returns the
/// time of the loop, counted in plain instructions.
pub fn write(e: &mut Emitter, buffer: &mut Buffer, wanted: Wanted) -> u64 {
    let (hart, seed, new_key) = (e.hart_id(), e.rng().bits(), e.rng().bits());
    let mut pass = Pass::draw(e, buffer.shape(), wanted);
    if buffer.contents().is_none() {
        pass.access = Access::Fill;
    }
    let key = match buffer.contents() {
        Some(contents) if pass.access != Access::Fill => contents.key,
        _ => new_key,
    };
    if pass.access == Access::Fill {
        pass.laps = 1;
    }
    let mut writer = Writer::new(e, seed);
    pass.draft(&mut writer, buffer.shape(), key);
    if !writer.is_usable() || !buffer.is_free_for(hart, pass.access != Access::Check) {
        return 0;
    }
    let (cost, role) = (writer.cost(), pass.describe(buffer));
    let participant = writer.prepare(e).write(e, role);
    let word = |(index, &(offset, size)): (usize, &(i32, usize))| Variable {
        name: format!("word {index} of the first element"),
        address: buffer.shape().start + offset as u64,
        size: size as u8,
    };
    let workload = Workload {
        algorithm: Algorithm::Stream,
        variables: buffer.shape().words.iter().enumerate().map(word).collect(),
        participants: vec![participant],
    };
    results::workloads(e).push(workload);
    let left = match pass.access {
        Access::Check => None,
        Access::Fill => Some(key),
        _ => Some(key.wrapping_add(pass.increment.wrapping_mul(pass.laps))),
    };
    buffer.note_pass(hart, left);
    cost
}

/// Draws a step size with which a pointer visits each element once: forwards, backwards or
/// scattered.
fn draw_step(rng: &mut Rng, elements: u64) -> u64 {
    let scattered = 1 + rng.below(elements as usize) as u64;
    let least = rng.pick(&[1, 1, elements - 1, scattered]).max(1);
    let is_coprime = |&step: &u64| {
        let (mut a, mut b) = (step, elements);
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a == 1
    };
    (least..elements).find(is_coprime).unwrap_or(1)
}

/// Perhaps prefetches ahead of `pointer`, or writes its line back. Neither changes any value.
fn cache_hint(w: &mut Writer, shape: &Shape, pointer: Reg) {
    let ahead = (2 * shape.stride).min(1024).next_multiple_of(32) as i32;
    let hints = [
        ("prefetch.r", ahead),
        ("prefetch.w", ahead),
        ("cbo.clean", 0),
        ("cbo.flush", 0),
    ];
    // Below M-mode, `menvcfg` or `senvcfg` may make a `cbo` trap, so only prefetches are used
    // there.
    let count = if w.mode() == Mode::Machine { 4 } else { 2 };
    let (mnemonic, offset) = w.rng().pick(&hints[..count]);
    let op = atomics::usable(w.supported(), mnemonic, Feature::CacheBlocks);
    if let Some(op) = op.filter(|_| w.rng().chance(0.4)) {
        w.immediate(op, Reg::ZERO, pointer, offset);
        w.draft().add_cost(CACHE_HINT_COST);
    }
}

impl Pass {
    /// Draws a loop over a buffer of this `shape`.
    fn draw(e: &mut Emitter, shape: &Shape, wanted: Wanted) -> Self {
        use Access::*;
        let has_atomics = |&(_, size): &(i32, usize)| atomics::has_updates(e.supported(), size);
        let can_be_atomic = shape.words.len() <= 2 && shape.words.iter().all(has_atomics);
        let dependent_rate = 0.15 * e.profile().weight(Feature::Dependencies);
        let rng = e.rng();
        let access = match rng.pick(&[Fill, Check, Update, Update, Update, AtomicUpdate]) {
            _ if matches!(wanted, Wanted::Reads | Wanted::OneRead) => Check,
            Check if wanted == Wanted::OneWrite => Update,
            AtomicUpdate if !can_be_atomic => Update,
            access => access,
        };
        // Go through a short buffer many times, so that its elements keep evicting each other.
        let laps = match wanted {
            Wanted::OneRead | Wanted::OneWrite => 1,
            _ => (rng.pick(&[16, 32, 128]) / shape.elements).max(1),
        };
        Self {
            access,
            step: draw_step(rng, shape.elements),
            increment: sizes::draw_increment(rng),
            is_dependent: rng.chance(dependent_rate),
            laps: fragment::optional_part(e, Feature::Footprint, |_| laps).unwrap_or(1),
        }
    }

    /// Drafts the loop over the buffer. Each word's value derives from `key` and its address.
    fn draft(&self, w: &mut Writer, shape: &Shape, key: u64) {
        let (key, base) = (w.variable(key), w.temporary());
        let seed_address = w.constant(w.supported().map.base + layout::TIMING_SEED_OFFSET);
        w.immediate(Op::Lw, base, seed_address, 0);
        w.binary(Op::Add, key, key, base);
        let range = shape.start..shape.start + shape.elements * shape.stride;
        let first = shape.start + shape.stride * w.rng().below(shape.elements as usize) as u64;
        let first = w.rng().pick(&[shape.start, first]);
        let walk = Walk::new(w, range, first, self.step * shape.stride);
        let (pointer, elements, left) = (walk.pointer(), w.constant(shape.elements), w.temporary());
        w.repeat(self.laps, |w| {
            w.set_activity(match self.access {
                Access::Fill => Activity::Write,
                Access::Check => Activity::Read,
                Access::Update | Access::AtomicUpdate => Activity::Update,
            });
            w.copy(left, elements);
            w.count_down(left, shape.elements, |w| {
                w.immediate(Op::Srli, base, pointer, shape.shift);
                w.binary(Op::Add, base, base, pointer);
                w.binary(Op::Add, base, base, key);
                self.element(w, shape, pointer, base);
                cache_hint(w, shape, pointer);
                walk.advance(w);
            });
            if matches!(self.access, Access::Update | Access::AtomicUpdate) {
                let increment = w.constant(self.increment);
                w.binary(Op::Add, key, key, increment);
            }
        });
    }

    /// Drafts the accesses to the element at `pointer`. Each of its words holds `base` plus its
    /// offset.
    fn element(&self, w: &mut Writer, shape: &Shape, pointer: Reg, base: Reg) {
        let at = |&(offset, size): &(i32, usize)| Location {
            base: pointer,
            offset,
            size,
        };
        let (words, value): (Vec<_>, _) = (shape.words.iter().map(at).collect(), w.temporary());
        if self.access == Access::Fill {
            for word in words {
                w.immediate(Op::Addi, value, base, word.offset);
                w.store(word, value);
            }
            return;
        }
        let differences = w.temporary();
        w.copy(differences, Reg::ZERO);
        for words in words.chunks(LOADS_IN_FLIGHT) {
            w.scope(|w| {
                let seen: Vec<_> = words.iter().map(|&word| self.read(w, word)).collect();
                for (&word, seen) in words.iter().zip(seen) {
                    w.immediate(Op::Addi, value, base, word.offset);
                    w.difference(seen, seen, value, word.size);
                    w.binary(Op::Or, differences, differences, seen);
                    if self.access == Access::Update {
                        let increment = w.constant(self.increment);
                        w.binary(Op::Add, value, value, increment);
                        w.store(word, value);
                    }
                }
            });
        }
        w.expect_contents(differences, pointer);
        if self.is_dependent {
            ordering::depend(w, &[pointer], differences);
        }
    }

    /// Loads `word`, or in an atomic update adds to it, and gives the register with its old value.
    fn read(&self, w: &mut Writer, word: Location) -> Reg {
        let seen = w.temporary();
        if self.access == Access::AtomicUpdate {
            let increment = w.constant(self.increment);
            atomics::update(w, Operation::Add, seen, word, increment, Ordering::RELAXED);
        } else {
            w.load(seen, word);
        }
        seen
    }

    /// What the loop does to `buffer`, in words for a report.
    fn describe(&self, buffer: &Buffer) -> String {
        let Shape {
            start,
            stride,
            elements,
            ..
        } = *buffer.shape();
        let verb = match self.access {
            Access::Fill => "fills",
            Access::Check => "reads",
            Access::Update => "reads and rewrites",
            Access::AtomicUpdate => "atomically adds to",
        };
        let order = match self.step {
            1 => "upwards".to_owned(),
            step if step == elements - 1 => "downwards".to_owned(),
            step => format!("in steps of {step}"),
        };
        let origin = buffer.contents().map_or_else(String::new, |contents| {
            format!(", which hart {} wrote last", contents.writer)
        });
        format!("{verb} {elements} elements{origin}: {stride} bytes apart from {start:#x}, {order}")
    }
}
