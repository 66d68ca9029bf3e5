//! One hart's out-of-order engine: it starts instructions, performs their accesses when the
//! ordering rules allow, replays loads that ran too early, and retires in program order.

use super::access::{Context, is_due, locate, perform_store};
use super::event::{Bytes, Event, Kind};
use super::faults::{Fault, FaultSet};
use super::ordering::{self, Rules};
use super::reorder_buffer::{ReorderBuffer, Slot, is_self_remainder};
use super::store_buffer::StoreBuffer;
use super::system::{System, Written};
use super::timing::Timing;
use crate::isa::{Class, Inst};
use crate::iss::{InstResult, amo, compares_equal, extend_load};
use crate::profile::Profile;

/// The upper bound of the random delay of a division.
const MAX_DIVISION_TICKS: u64 = 64;

/// A hart's instruction window: its reorder buffer, store buffer and LR reservation.
pub struct Window {
    /// The hart's id.
    hart: u8,
    slots: ReorderBuffer,
    buffer: StoreBuffer,
    /// The first address and the size of the reservation set.
    reservation: Option<(u64, u64)>,
    /// The size of the reservation set that an LR takes in this run.
    reservation_bytes: u64,
    rules: Rules,
    /// The doubleword addresses of the last loads that were performed, for the planted fault
    /// [`Fault::B1`].
    recent_loads: [u64; 3],
    /// The next tick at which an access is due.
    pub next_due: u64,
    /// Whether the next instruction must wait for all earlier ones to retire and then run alone, as
    /// when it traps or is misaligned.
    pub next_runs_alone: bool,
}

impl Window {
    pub fn new(hart: usize, profile: &Profile, faults: FaultSet, timing: &mut Timing) -> Window {
        // The profile gives only an upper bound on the size of a reservation set.
        let largest = profile.choices.reservation_bytes;
        Window {
            hart: hart as u8,
            slots: ReorderBuffer::new(),
            buffer: StoreBuffer::new(),
            reservation: None,
            reservation_bytes: if timing.one_in(2) {
                largest
            } else {
                largest.min(8)
            },
            rules: Rules {
                model: profile.memory_model,
                faults,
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

    /// The store buffer, for an instruction that runs with the window empty.
    pub fn store_buffer(&mut self) -> &mut StoreBuffer {
        // Make the next tick check the buffer again, because the caller may add or remove stores.
        self.next_due = 0;
        &mut self.buffer
    }

    pub fn has_reservation(&self) -> bool {
        self.reservation.is_some()
    }

    pub fn is_full(&self) -> bool {
        self.slots.is_full()
    }

    /// The predicted pc of the next instruction to fetch. `None` if the window is empty.
    #[inline]
    pub fn predicted_pc(&self) -> Option<u64> {
        self.slots.back().map(|slot| slot.result.next_pc)
    }

    /// Whether an earlier fence holds back a CSR read, or with `writes` a CSR write.
    pub fn is_csr_access_fenced(&self, writes: bool) -> bool {
        ordering::is_csr_access_fenced(writes, self.buffer.youngest_first())
    }

    /// Starts an instruction, and executes as much of it as is possible in this tick. Returns the
    /// value for `rd` if the instruction can retire at once, without a reorder-buffer slot.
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
            && !self.buffer.is_full()
            && let Some(value) = self.finish_without_slot(inst, &mut event, context)
        {
            return Some(value);
        }
        if event.kind == Kind::Sc && context.system.timing.one_in(8) {
            (event.kind, event.acquire, event.release) = (Kind::FailingSc, false, false);
        }
        let timing = &mut context.system.timing;
        let index = self
            .slots
            .push(inst, pc, length, event, context.hart, timing);
        if !event.done {
            self.try_slot(index, context);
        }
        None
    }

    /// Completes `inst` without a reorder-buffer slot, if it can. This is the fast path for a
    /// fence, a store or an undelayed load when all earlier instructions have retired.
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
            let earlier = self.buffer.youngest_first();
            let now =
                ordering::may_perform(event, earlier.clone(), self.rules) && is_due(event, context);
            if event.kind == Kind::Load {
                let seen =
                    ordering::forward(bytes, context.system.read(bytes), earlier, self.rules)
                        .filter(|_| now)?;
                context.system.finish_read(bytes);
                self.record_load(bytes);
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

    /// Advances each buffered store and unfinished instruction that is ready. One pass in program
    /// order is enough, since none of them waits for a younger one.
    pub fn advance(&mut self, context: &mut Context) {
        self.next_due = self.buffer.advance(self.rules, context);
        let mut index = 0;
        while index < self.slots.len() {
            if !self.slots[index].event.done {
                self.slots.collect_operands(index);
                self.try_slot(index, context);
            }
            index += 1;
        }
    }

    /// Retires the oldest instruction if it has finished, or if it is a store or fence that can
    /// move to the store buffer.
    #[inline]
    pub fn retire(&mut self) -> Option<(Inst, InstResult)> {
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
            if self.buffer.is_full() {
                return None;
            }
            self.buffer.push(*event);
        }
        self.slots.pop_oldest();
        Some(retired)
    }

    /// Applies another hart's stores: they end the reservation, and mark performed loads as
    /// overwritten.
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
            for event in self.slots.events_mut() {
                if event.done && event.kind == Kind::Load {
                    event.overwritten |= match written {
                        Written::Bytes(bytes) => event.overlap(bytes),
                        Written::Anywhere => u8::MAX,
                    };
                }
            }
        }
    }

    /// Applies the DMA master's stores: they end the reservation, and mark performed loads as
    /// overwritten.
    pub fn snoop_dma(&mut self, stores: &[Written]) {
        let reservation = self.reservation;
        self.snoop(stores);
        if self.rules.faults.has(Fault::DmaKeepsReservation) {
            self.reservation = reservation;
        }
    }

    /// Performs all stores that are still in the store buffer, for the end of a run.
    pub fn flush_stores(&mut self, system: &mut System) {
        self.buffer.flush(system);
    }

    /// Executes as much of the unfinished instruction at `index` as its available operands allow.
    fn try_slot(&mut self, index: usize, context: &mut Context) {
        let slot = &mut self.slots[index];
        if slot.event.has_address() {
            self.advance_access(index, context);
        } else if slot.producer_distance == [0; 3] {
            if is_self_remainder(slot.inst) {
                let draw = || context.now + context.system.timing.below(MAX_DIVISION_TICKS);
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
                self.squash_from(index + 1);
            }
        }
    }

    /// Squashes the instruction at `index` and all later ones. They are fetched again.
    fn squash_from(&mut self, index: usize) {
        debug_assert!(
            self.rules.faults.any()
                || self
                    .slots
                    .range(index..)
                    .all(|s| !s.event.done || !s.event.has_address() || s.event.is_revocable())
        );
        self.slots.truncate(index);

        self.next_runs_alone = false;
    }

    /// Squashes an instruction so that it starts again with the window empty.
    fn run_alone(&mut self, index: usize) {
        self.squash_from(index);
        self.next_runs_alone = true;
    }

    /// Resolves an access's operands, and performs it if the ordering rules and its delay allow.
    fn advance_access(&mut self, index: usize, context: &mut Context) {
        let slot = &mut self.slots[index];
        let (faults, triggers) = (self.rules.faults, slot.event.triggers);
        let has_data = slot.producer_distance[1] == 0
            || faults.has(Fault::Rule(10)) && triggers.early_data.is_some();
        // An `amocas` also waits for its third operand, the value to compare with.
        if has_data && slot.producer_distance[2] == 0 {
            slot.event.data = Some(slot.sources[1]);
        }
        let has_early_address = faults.has(Fault::Rule(9)) && triggers.early_offset.is_some();
        if slot.producer_distance[0] != 0 && !has_early_address
            || slot.event.bytes.is_none() && !self.resolve_address(index, context)
        {
            return;
        }
        let event = &self.slots[index].event;
        if event.due.is_none_or(|due| due <= context.now) {
            let (Some(bytes), Some(_)) = (event.bytes, event.data) else {
                return;
            };
            let earlier = self
                .slots
                .range(..index)
                .rev()
                .map(|slot| &slot.event)
                .chain(self.buffer.youngest_first());
            let is_wider = |a: &Event| {
                !a.done
                    && a.writes()
                    && a.bytes.is_some_and(|wide| wide.size() == 8)
                    && a.overlap(bytes) != 0
            };
            let has_size_mismatch =
                faults.has(Fault::N1) && bytes.size() < 8 && earlier.clone().any(is_wider);
            let seen = match event.kind {
                _ if !ordering::may_perform(event, earlier.clone(), self.rules) => None,
                Kind::Load => {
                    ordering::forward(bytes, context.system.read(bytes), earlier, self.rules)
                }
                _ => Some(context.system.read(bytes)),
            };
            self.slots[index].event.triggers.has_size_mismatch |= has_size_mismatch;
            let Some(seen) = seen else { return };
            let slot = &mut self.slots[index];
            let seen = match faults.has(Fault::CasNotAtomic) && slot.inst.op.class() == Class::Cas {
                true => *slot.event.triggers.early_value.get_or_insert(seen),
                false => seen,
            };
            if is_due(&mut slot.event, context) {
                return self.perform(index, bytes, bytes.extract(seen), context);
            }
        }
        self.next_due = self
            .next_due
            .min(self.slots[index].event.due.unwrap_or(u64::MAX));
    }

    /// Translates an access's address. False if the access was squashed to run alone.
    fn resolve_address(&mut self, index: usize, context: &mut Context) -> bool {
        let slot = &mut self.slots[index];
        let Some(bytes) = locate(
            self.hart,
            slot.inst,
            slot.sources[0],
            &mut slot.event,
            context,
        ) else {
            self.run_alone(index);
            return false;
        };
        if slot.event.writes()
            && let Some(missed) =
                ordering::rule_12_missed_store(bytes, self.slots.events_after(index))
        {
            self.squash_from(index + 1 + missed);
        }
        true
    }

    /// Performs the access in slot `index`. `old` is the value that it finds at `bytes`.
    fn perform(&mut self, index: usize, bytes: Bytes, old: u64, context: &mut Context) {
        if !self.slots[index].event.is_revocable() {
            for earlier in self.slots.events_mut().take(index) {
                earlier.pinned = true;
            }
        }
        let is_waiting_lr = |slot: &Slot| slot.event.kind == Kind::Lr && !slot.event.done;
        let passes_its_lr =
            self.rules.faults.has(Fault::Rule(8)) && self.slots.range(..index).any(is_waiting_lr);
        let Slot {
            inst,
            event,
            result,
            sources,
            ..
        } = &mut self.slots[index];
        let (system, xlen) = (&mut *context.system, context.hart.xlen());
        let (address, size) = (bytes.address(), bytes.size() as u64);
        event.done = true;
        match event.kind {
            Kind::Load => system.finish_read(bytes),
            Kind::Store => perform_store(event, system),
            Kind::Amo if inst.op.class() == Class::Amo => {
                system.write(bytes, amo(inst.op, old, sources[1]))
            }
            // An `amocas` that fails writes nothing.
            Kind::Amo if compares_equal(old, sources[2], bytes.size()) => {
                system.write(bytes, sources[1])
            }
            Kind::Lr => {
                let size = self.reservation_bytes.max(size);
                self.reservation = Some((address & !(size - 1), size));
            }
            Kind::Sc | Kind::FailingSc => {
                let covers =
                    |(start, reserved)| start <= address && address + size <= start + reserved;
                let is_reserved = self.reservation.take().is_some_and(covers) || passes_its_lr;
                if is_reserved && event.kind == Kind::Sc {
                    perform_store(event, system);
                } else {
                    result.value = 1 + system.timing.log_uniform(8);
                }
            }
            _ => {}
        }
        if event.reads() {
            result.value = extend_load(inst.op, old, xlen);
            let load = *event;
            if let Some(stale) = ordering::rule_2_stale_load(bytes, self.slots.events_after(index))
                && !self.fault_skips_replay(&load, bytes)
            {
                self.squash_from(index + 1 + stale);
            }
            self.record_load(bytes);
        }
    }

    /// Adds a load that has just been performed to `recent_loads`.
    #[inline]
    fn record_load(&mut self, bytes: Bytes) {
        let [last, before, _] = self.recent_loads;
        self.recent_loads = [bytes.doubleword, last, before];
    }

    /// Whether a planted fault keeps the loads that ran ahead of `load` from being replayed.
    fn fault_skips_replay(&self, load: &Event, bytes: Bytes) -> bool {
        let alike = self
            .recent_loads
            .iter()
            .filter(|&&at| at == bytes.doubleword);
        self.rules.is_broken(2, load)
            || self.rules.faults.has(Fault::B1)
                && load.triggers.waits_on_division
                && alike.count() >= 2
            || load.triggers.has_size_mismatch
    }
}
