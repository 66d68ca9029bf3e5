//! The instructions of one hart that have started and not finished, and its store buffer.

mod access;

use std::collections::VecDeque;

use super::caches::Tlb;
use super::cpu::System;
use super::event::{Bytes, Event, Kind};
use super::flaws::{Flaw, Flaws};
use super::ordering::{self, Rules};
use super::timing::{Mood, Timing};
use crate::isa::{Class, File, Inst, Op, Reg};
use crate::iss::{Computed, Hart, amo, extend_load};
use crate::profile::Profile;
use access::{is_due, locate, perform_store};

const SLOTS: usize = 40;
const BUFFERED: usize = 24;
const LONGEST_DIVISION: u64 = 64;

/// What the window needs from the rest of the machine.
pub struct Context<'a, 'm> {
    pub hart: &'a Hart,
    pub tlb: &'a mut Tlb,
    pub system: &'a mut System<'m>,
    pub mood: &'a Mood,
    pub now: u64,
}

/// A write that other harts must hear of.
#[derive(Clone, Copy)]
pub enum Written {
    Bytes(Bytes),
    /// A misaligned store. It is rare, so it simply disturbs every load and reservation.
    Anywhere,
}

struct Slot {
    inst: Inst,
    pc: u64,
    length: usize,
    /// Where a producer is still awaited, a guess.
    sources: [u64; 3],
    /// For each source, how many slots back its awaited producer is, or 0.
    awaited: [u8; 3],
    /// A guess until the event is done. Guesses only steer the fetch.
    result: Computed,
    event: Event,
    /// The guess is right whatever the awaited producers give, thanks to a zero idiom.
    foreseen: bool,
}

pub struct Window {
    hart: u8,
    slots: VecDeque<Slot>,
    /// The serial number of the oldest slot. Those of the others follow on.
    oldest: u64,
    /// For each register of both files, the serial number of the last slot that writes it.
    writers: [u64; 64],
    /// Stores that have retired and are not performed, and the fences among them.
    buffer: Vec<Event>,
    /// The first address and the size of the reservation set.
    reservation: Option<(u64, u64)>,
    reservation_bytes: u64,
    rules: Rules,
    /// The doublewords of the last loads that were performed.
    recent_loads: [u64; 3],
    /// The next tick at which an access is due.
    pub next_due: u64,
    /// The next instruction traps or is otherwise unusual, and has to run with the window empty.
    pub next_runs_alone: bool,
}

impl Window {
    pub fn new(hart: usize, profile: &Profile, flaws: Flaws, timing: &mut Timing) -> Window {
        // The profile gives only an upper bound.
        let largest = profile.choices.reservation_bytes;
        Window {
            hart: hart as u8,
            slots: VecDeque::with_capacity(SLOTS),
            oldest: 1,
            writers: [0; 64],
            buffer: Vec::with_capacity(BUFFERED),
            reservation: None,
            reservation_bytes: if timing.one_in(2) {
                largest
            } else {
                largest.min(8)
            },
            rules: Rules {
                model: profile.memory_model,
                flaws,
            },
            recent_loads: [0; 3],
            next_due: u64::MAX,
            next_runs_alone: false,
        }
    }

    /// Whether every instruction has retired. Stores may still wait in the buffer.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn has_buffered_stores(&self) -> bool {
        !self.buffer.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.slots.len() == SLOTS
    }

    /// Where to fetch next, unless the window is empty.
    #[inline]
    pub fn predicted_pc(&self) -> Option<u64> {
        self.slots.back().map(|slot| slot.result.next_pc)
    }

    pub fn is_csr_access_fenced(&self, writes: bool) -> bool {
        ordering::is_csr_access_fenced(writes, self.buffer.iter().rev())
    }

    /// Starts an instruction, and takes it as far as it can go now.
    /// Gives the value for `rd` if it needs no slot and can retire at once.
    #[inline]
    pub fn start(
        &mut self,
        inst: Inst,
        pc: u64,
        length: usize,
        context: &mut Context,
    ) -> Option<u64> {
        let mut event = Event::new(inst);
        if self.is_empty()
            && self.buffer.len() < BUFFERED
            && let Some(value) = self.finish_without_slot(inst, &mut event, context)
        {
            return Some(value);
        }
        if event.kind == Kind::Sc && context.system.timing.one_in(8) {
            (event.kind, event.acquire, event.release) = (Kind::FailingSc, false, false);
        }
        self.push(inst, pc, length, event, context);
        None
    }

    /// The fast path, for a fence, a store or a prompt load with nothing unretired before it.
    #[inline]
    fn finish_without_slot(
        &mut self,
        inst: Inst,
        event: &mut Event,
        context: &mut Context,
    ) -> Option<u64> {
        if matches!(event.kind, Kind::Load | Kind::Store) {
            let hart = context.hart;
            let bytes = locate(self.hart, inst, hart.x[inst.rs1.index()], event, context)?;
            event.data = Some(hart.register(inst.op.rs2(), inst.rs2));
            let earlier = self.buffer.iter().rev();
            let now =
                ordering::may_perform(event, earlier.clone(), self.rules) && is_due(event, context);
            if event.kind == Kind::Load {
                let seen =
                    ordering::forward(bytes, context.system.read(bytes), earlier, self.rules)
                        .filter(|_| now)?;
                self.note_load(bytes);
                return Some(extend_load(inst.op, bytes.extract(seen), hart.xlen()));
            } else if now {
                perform_store(event, context.system);
                return Some(0);
            }
            self.next_due = self.next_due.min(event.due.unwrap_or(u64::MAX));
        } else if !event.done {
            return None;
        }
        if !event.done || self.has_buffered_stores() {
            self.buffer.push(*event);
        }
        Some(0)
    }

    fn push(
        &mut self,
        inst: Inst,
        pc: u64,
        length: usize,
        mut event: Event,
        context: &mut Context,
    ) {
        let (op, hart, index) = (inst.op, context.hart, self.slots.len());
        let (mut sources, mut awaited) = (hart.sources(inst), [0; 3]);
        let (mut foreseen, mut divided) = ([true; 3], [false; 3]);
        let operands = [
            (op.rs1(), inst.rs1),
            (op.rs2(), inst.rs2),
            (op.rs3(), inst.rs3),
        ];
        for (source, (file, register)) in operands.into_iter().enumerate() {
            if let Some(at) = self.writers[number(file, register)].checked_sub(self.oldest) {
                let producer = &self.slots[at as usize];
                sources[source] = producer.result.value;
                awaited[source] = u8::from(!producer.event.done) * (index - at as usize) as u8;
                foreseen[source] = producer.event.done || producer.foreseen;
                divided[source] = !producer.event.done && producer.event.traits.divided;
            }
        }
        let traits = &mut event.traits;
        traits.foreseen_offset =
            foreseen[0].then(|| hart.address(sources[0], inst.imm) as u16 % 4096);
        traits.foreseen_data = foreseen[1].then_some(sources[1]);
        traits.divided = divided[0] || op.size() == 0 && (divided[1] || is_slow_zero(inst));
        let foreseen =
            event.kind == Kind::Arithmetic && (foreseen == [true; 3] || is_zero_idiom(inst));
        let result = Computed {
            next_pc: hart.address(pc, length as i32),
            ..Computed::default()
        };
        self.slots.push_back(Slot {
            inst,
            pc,
            length,
            sources,
            awaited,
            result,
            event,
            foreseen,
        });
        self.note_writer(index);
        if !event.has_address() && (awaited != [0; 3] || is_slow_zero(inst)) {
            guess(&mut self.slots[index], hart, &mut context.system.timing);
        }
        if !event.done {
            self.try_slot(index, context);
        }
    }

    #[inline]
    fn note_writer(&mut self, index: usize) {
        let inst = &self.slots[index].inst;
        self.writers[number(inst.op.rd(), inst.rd)] = self.oldest + index as u64;
        self.writers[0] = 0;
    }

    /// Does all that has become possible. One pass is enough, since nothing waits for a later event.
    pub fn advance(&mut self, context: &mut Context) {
        self.next_due = u64::MAX;
        for index in 0..self.buffer.len() {
            let (earlier, rest) = self.buffer.split_at_mut(index);
            let store = &mut rest[0];
            if !store.done
                && store.due.is_none_or(|due| due <= context.now)
                && ordering::may_perform(store, earlier.iter().rev(), self.rules)
                && is_due(store, context)
            {
                perform_store(store, context.system);
            }
            if let Some(due) = store.due.filter(|_| !store.done) {
                self.next_due = self.next_due.min(due);
            }
        }
        let mut behind_a_store = false;
        self.buffer.retain(|event| {
            behind_a_store |= !event.done;
            behind_a_store && !(event.done && event.writes())
        });
        let mut index = 0;
        while index < self.slots.len() {
            if !self.slots[index].event.done {
                self.collect_operands(index);
                self.try_slot(index, context);
            }
            index += 1;
        }
    }

    /// Takes the oldest instruction out, if it is finished or can finish in the store buffer.
    #[inline]
    pub fn retire(&mut self) -> Option<(Inst, Computed)> {
        let Slot {
            inst,
            result,
            event,
            ..
        } = self.slots.front()?;
        let retired = (*inst, *result);
        let buffered = match event.kind {
            Kind::Store => !event.done,
            Kind::Fence { .. } | Kind::FenceTso => self.has_buffered_stores(),
            _ if event.done => false,
            _ => return None,
        };
        if buffered {
            if self.buffer.len() == BUFFERED {
                return None;
            }
            self.buffer.push(*event);
        }
        self.slots.pop_front();
        self.oldest += 1;
        Some(retired)
    }

    /// Hears of another hart's stores.
    #[inline]
    pub fn snoop(&mut self, stores: &[Written]) {
        for &written in stores {
            self.reservation
                .take_if(|&mut (start, size)| match written {
                    Written::Bytes(bytes) => {
                        bytes.address() < start + size
                            && start < bytes.address() + bytes.size() as u64
                    }
                    Written::Anywhere => true,
                });
            for Slot { event, .. } in &mut self.slots {
                if event.done && event.kind == Kind::Load {
                    event.overwritten |= match written {
                        Written::Bytes(bytes) => event.overlap(bytes),
                        Written::Anywhere => u8::MAX,
                    };
                }
            }
        }
    }

    /// Performs the buffered stores in program order, for the end of a run.
    pub fn flush_stores(&mut self, system: &mut System) {
        for store in self.buffer.iter_mut().filter(|event| !event.done) {
            perform_store(store, system);
        }
    }

    fn collect_operands(&mut self, index: usize) {
        for source in 0..3 {
            let distance = usize::from(self.slots[index].awaited[source]);
            let producer = &self.slots[index - distance];
            if producer.event.done {
                let value = producer.result.value;
                let slot = &mut self.slots[index];
                (slot.sources[source], slot.awaited[source]) = (value, 0);
            }
        }
    }

    fn try_slot(&mut self, index: usize, context: &mut Context) {
        let slot = &mut self.slots[index];
        if slot.event.has_address() {
            self.advance_access(index, context);
        } else if slot.awaited == [0; 3] {
            if is_slow_zero(slot.inst) {
                let draw = || context.now + context.system.timing.below(LONGEST_DIVISION);
                let due = *slot.event.due.get_or_insert_with(draw);
                if due > context.now {
                    self.next_due = self.next_due.min(due);
                    return;
                }
            }
            let Ok(result) = context
                .hart
                .compute(slot.inst, slot.pc, slot.length, slot.sources)
            else {
                return self.run_alone(index);
            };
            let mispredicted = result.next_pc != slot.result.next_pc;
            (slot.result, slot.event.done) = (result, true);
            if mispredicted {
                self.discard_from(index + 1);
            }
        }
    }

    fn events_after(&self, index: usize) -> impl Iterator<Item = &Event> {
        self.slots.range(index + 1..).map(|slot| &slot.event)
    }

    /// Throws away this slot and all later ones. They are fetched again.
    fn discard_from(&mut self, index: usize) {
        debug_assert!(
            self.rules.flaws.any()
                || self
                    .slots
                    .range(index..)
                    .all(|s| !s.event.done || !s.event.has_address() || s.event.is_revocable())
        );
        self.slots.truncate(index);
        self.writers.fill(0);
        (0..index).for_each(|index| self.note_writer(index));
        self.next_runs_alone = false;
    }

    fn run_alone(&mut self, index: usize) {
        self.discard_from(index);
        self.next_runs_alone = true;
    }
}

/// The remainder of a register by itself, which programs use to hold a dependency up.
#[inline]
pub fn is_slow_zero(inst: Inst) -> bool {
    matches!(inst.op, Op::Rem | Op::Remu | Op::Remw | Op::Remuw) && inst.rs1 == inst.rs2
}

fn is_zero_idiom(inst: Inst) -> bool {
    is_slow_zero(inst)
        || matches!(inst.op, Op::Xor | Op::Sub) && inst.rs1 == inst.rs2
        || matches!(inst.op, Op::And | Op::Mul) && inst.rs2 == Reg::ZERO
}

/// A register's place in `Window::writers`. No register at all counts as `x0`.
#[inline]
fn number(file: Option<File>, register: Reg) -> usize {
    register.index() * usize::from(file.is_some()) + 32 * usize::from(file == Some(File::Float))
}

/// Predicts from loads that read zero, which is right wherever a dependency is only syntactic.
fn guess(slot: &mut Slot, hart: &Hart, timing: &mut Timing) {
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
