//! A hart's unretired instructions in program order, with the register dependencies among them.

use std::collections::VecDeque;
use std::ops::{Deref, Index, IndexMut};

use super::event::{Event, Kind};
use super::timing::Timing;
use crate::isa::{Class, Inst, Op, Reg, RegFile};
use crate::iss::{Hart, InstResult};

/// The most instructions that a hart has in flight.
const CAPACITY: usize = 40;

/// An instruction that has started and not retired.
pub struct Slot {
    pub inst: Inst,
    pub pc: u64,
    /// The instruction's length in bytes.
    pub length: usize,
    /// The values of the source operands. A value is only a prediction until its producer has
    /// finished.
    pub sources: [u64; 3],
    /// For each source operand: how many slots back its unfinished producer is, or 0 if the value
    /// is ready.
    pub producer_distance: [u8; 3],
    /// The result and the next pc. They are predictions until `event.done`, and predictions only
    /// steer the fetch.
    pub result: InstResult,
    /// The instruction's memory-ordering state.
    pub event: Event,
    /// Whether the predicted result is sure to be right, because it depends on unfinished producers
    /// only through a zero idiom such as `xor t0, a0, a0`.
    is_known_early: bool,
}

/// A hart's instructions in flight, the oldest at index 0. Slots are added and removed only through
/// the methods, which keep `writers` up to date.
pub struct ReorderBuffer {
    slots: VecDeque<Slot>,
    /// The serial number of the oldest slot. Later slots count up from it.
    oldest: u64,
    /// For each integer and floating-point register, the serial number of the last slot that writes
    /// it.
    writers: [u64; 64],
}

impl ReorderBuffer {
    pub fn new() -> ReorderBuffer {
        ReorderBuffer {
            slots: VecDeque::with_capacity(CAPACITY),
            oldest: 1,
            writers: [0; 64],
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.slots.len() == CAPACITY
    }

    /// Appends an instruction, renames its sources and predicts its result. Returns its index.
    pub fn push(
        &mut self,
        inst: Inst,
        pc: u64,
        length: usize,
        mut event: Event,
        hart: &Hart,
        timing: &mut Timing,
    ) -> usize {
        let (op, index) = (inst.op, self.slots.len());
        let (mut sources, mut producer_distance) = (hart.sources(inst), [0; 3]);
        let (mut is_known_early, mut waits_on_division) = ([true; 3], [false; 3]);
        let operands = [
            (op.rs1(), inst.rs1),
            (op.rs2(), inst.rs2),
            (op.rs3(), inst.rs3),
        ];
        for (source, (file, register)) in operands.into_iter().enumerate() {
            if let Some(at) = self.writers[writer_index(file, register)].checked_sub(self.oldest) {
                let producer = &self.slots[at as usize];
                sources[source] = producer.result.value;
                producer_distance[source] =
                    u8::from(!producer.event.done) * (index - at as usize) as u8;
                is_known_early[source] = producer.event.done || producer.is_known_early;
                waits_on_division[source] =
                    !producer.event.done && producer.event.triggers.waits_on_division;
            }
        }
        let triggers = &mut event.triggers;
        triggers.early_offset =
            is_known_early[0].then(|| hart.address(sources[0], inst.imm) as u16 % 4096);
        triggers.early_data = is_known_early[1].then_some(sources[1]);
        triggers.waits_on_division = waits_on_division[0]
            || op.size() == 0 && (waits_on_division[1] || is_self_remainder(inst));
        let is_known_early =
            event.kind == Kind::Arithmetic && (is_known_early == [true; 3] || is_zero_idiom(inst));
        let result = InstResult {
            next_pc: hart.address(pc, length as i32),
            ..InstResult::default()
        };
        self.slots.push_back(Slot {
            inst,
            pc,
            length,
            sources,
            producer_distance,
            result,
            event,
            is_known_early,
        });
        self.record_writer(index);
        if !event.has_address() && (producer_distance != [0; 3] || is_self_remainder(inst)) {
            predict(&mut self.slots[index], hart, timing);
        }
        index
    }

    /// Notes the slot at `index` as the last writer of its destination register.
    #[inline]
    fn record_writer(&mut self, index: usize) {
        let inst = &self.slots[index].inst;
        self.writers[writer_index(inst.op.rd(), inst.rd)] = self.oldest + index as u64;
        self.writers[0] = 0;
    }

    #[inline]
    pub fn pop_oldest(&mut self) {
        self.slots.pop_front();
        self.oldest += 1;
    }

    /// Removes the slot at `index` and all later ones.
    pub fn truncate(&mut self, index: usize) {
        self.slots.truncate(index);
        self.writers.fill(0);
        (0..index).for_each(|index| self.record_writer(index));
    }

    /// Fills in those source operands of the instruction at `index` whose producing instructions
    /// have finished.
    #[inline]
    pub fn collect_operands(&mut self, index: usize) {
        for source in 0..3 {
            let distance = usize::from(self.slots[index].producer_distance[source]);
            let producer = &self.slots[index - distance];
            if producer.event.done {
                let value = producer.result.value;
                let slot = &mut self.slots[index];
                (slot.sources[source], slot.producer_distance[source]) = (value, 0);
            }
        }
    }

    /// The ordering states of the instructions that are younger than the slot at `index`.
    pub fn events_after(&self, index: usize) -> impl Iterator<Item = &Event> {
        self.slots.range(index + 1..).map(|slot| &slot.event)
    }

    #[inline]
    pub fn events_mut(&mut self) -> impl Iterator<Item = &mut Event> {
        self.slots.iter_mut().map(|slot| &mut slot.event)
    }
}

impl Deref for ReorderBuffer {
    type Target = VecDeque<Slot>;

    #[inline]
    fn deref(&self) -> &VecDeque<Slot> {
        &self.slots
    }
}

impl Index<usize> for ReorderBuffer {
    type Output = Slot;

    #[inline]
    fn index(&self, index: usize) -> &Slot {
        &self.slots[index]
    }
}

impl IndexMut<usize> for ReorderBuffer {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut Slot {
        &mut self.slots[index]
    }
}

/// Whether this is `rem rd, rs, rs`: a slow zero, which programs use to delay a dependency.
#[inline]
pub fn is_self_remainder(inst: Inst) -> bool {
    matches!(inst.op, Op::Rem | Op::Remu | Op::Remw | Op::Remuw) && inst.rs1 == inst.rs2
}

/// Whether the result is zero whatever the operands are.
fn is_zero_idiom(inst: Inst) -> bool {
    is_self_remainder(inst)
        || matches!(inst.op, Op::Xor | Op::Sub) && inst.rs1 == inst.rs2
        || matches!(inst.op, Op::And | Op::Mul) && inst.rs2 == Reg::ZERO
}

/// A register's index in `ReorderBuffer::writers`. An unused operand counts as `x0`.
#[inline]
fn writer_index(file: Option<RegFile>, register: Reg) -> usize {
    register.index() * usize::from(file.is_some()) + 32 * usize::from(file == Some(RegFile::Float))
}

/// Predicts a result as if pending loads read zero, which is right wherever a dependency is only
/// syntactic. Some branches are predicted at random.
fn predict(slot: &mut Slot, hart: &Hart, timing: &mut Timing) {
    let inst = slot.inst;
    if inst.op.class() == Class::Branch && timing.one_in(2) {
        let target = hart.address(slot.pc, inst.imm);
        if timing.one_in(2) {
            slot.result.next_pc = target;
        }
    } else if let Ok(result) = hart.compute(inst, slot.pc, slot.length, slot.sources) {
        slot.result = result;
    }
}
