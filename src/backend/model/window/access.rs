//! An access in the window, from its address to its effect on memory.

use super::*;

impl Window {
    pub(super) fn advance_access(&mut self, index: usize, context: &mut Context) {
        let slot = &mut self.slots[index];
        let (flaws, traits) = (self.rules.flaws, slot.event.traits);
        if slot.awaited[1] == 0 || flaws.has(Flaw::Rule(10)) && traits.foreseen_data.is_some() {
            slot.event.data = Some(slot.sources[1]);
        }
        let is_foreseen = flaws.has(Flaw::Rule(9)) && traits.foreseen_offset.is_some();
        if slot.awaited[0] != 0 && !is_foreseen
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
                .chain(self.buffer.iter().rev());
            let is_wider = |a: &Event| {
                !a.done
                    && a.writes()
                    && a.bytes.is_some_and(|wide| wide.size() == 8)
                    && a.overlap(bytes) != 0
            };
            let mismatched =
                flaws.has(Flaw::N1) && bytes.size() < 8 && earlier.clone().any(is_wider);
            let seen = match event.kind {
                _ if !ordering::may_perform(event, earlier.clone(), self.rules) => None,
                Kind::Load => {
                    ordering::forward(bytes, context.system.read(bytes), earlier, self.rules)
                }
                _ => Some(context.system.read(bytes)),
            };
            self.slots[index].event.traits.mismatched |= mismatched;
            let Some(seen) = seen else { return };
            if is_due(&mut self.slots[index].event, context) {
                return self.perform(index, bytes, bytes.extract(seen), context);
            }
        }
        self.next_due = self
            .next_due
            .min(self.slots[index].event.due.unwrap_or(u64::MAX));
    }

    /// False if the instruction has had to leave the window.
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
            && let Some(missed) = ordering::rule_12_missed_store(bytes, self.events_after(index))
        {
            self.discard_from(index + 1 + missed);
        }
        true
    }

    /// `old` is what the access reads.
    fn perform(&mut self, index: usize, bytes: Bytes, old: u64, context: &mut Context) {
        if !self.slots[index].event.is_revocable() {
            for earlier in self.slots.range_mut(..index) {
                earlier.event.pinned = true;
            }
        }
        let is_waiting_lr = |slot: &Slot| slot.event.kind == Kind::Lr && !slot.event.done;
        let passes_its_lr =
            self.rules.flaws.has(Flaw::Rule(8)) && self.slots.range(..index).any(is_waiting_lr);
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
            Kind::Store => perform_store(event, system),
            Kind::Amo => system.write(bytes, amo(inst.op, old, sources[1])),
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
                    result.value = 1 + system.timing.lag(8);
                }
            }
            _ => {}
        }
        if event.reads() {
            result.value = extend_load(inst.op, old, xlen);
            let load = *event;
            if let Some(stale) = ordering::rule_2_stale_load(bytes, self.events_after(index))
                && !self.forgets_to_replay(&load, bytes)
            {
                self.discard_from(index + 1 + stale);
            }
            self.note_load(bytes);
        }
    }

    #[inline]
    pub(super) fn note_load(&mut self, bytes: Bytes) {
        let [last, before, _] = self.recent_loads;
        self.recent_loads = [bytes.doubleword, last, before];
    }

    /// Whether a flaw lets the loads that ran ahead of `load` stand.
    fn forgets_to_replay(&self, load: &Event, bytes: Bytes) -> bool {
        let alike = self
            .recent_loads
            .iter()
            .filter(|&&at| at == bytes.doubleword);
        self.rules.lifts(2, load)
            || self.rules.flaws.has(Flaw::B1) && load.traits.divided && alike.count() >= 2
            || load.traits.mismatched
    }
}

/// Gives an access its physical address, unless it traps or is otherwise unusual.
#[inline]
pub(super) fn locate(
    id: u8,
    inst: Inst,
    base: u64,
    event: &mut Event,
    context: &mut Context,
) -> Option<Bytes> {
    let Context {
        hart, tlb, system, ..
    } = context;
    let (size, memory) = (inst.op.size(), &*system.memory);
    let address = hart.address(base, inst.imm);
    let location = hart
        .locate(memory, inst.op, address, &mut |address| {
            tlb.walk(hart, memory, address)
        })
        .ok()?;
    if address & (size as u64 - 1) != 0 || !location.is_plain() {
        return None;
    }
    event.bytes = Some(Bytes::at(location.address, size));
    event.io = !memory.is_ram(location.address, size);
    event.traits.shared = !event.io && system.sharing.is_shared(location.address);
    event.prompt = !event.io
        && system.sharing.looks_private(id, location.address)
        && !system.timing.one_in(16);
    event.bytes
}

/// For an access that nothing holds back: draws its delay if it has none, and says whether that is over.
pub(super) fn is_due(event: &mut Event, context: &mut Context) -> bool {
    if event.prompt {
        return true;
    }
    let latency = if event.writes() {
        context.mood.stores
    } else {
        context.mood.loads
    };
    *event
        .due
        .get_or_insert_with(|| context.now + context.system.timing.delay(latency))
        <= context.now
}

pub(super) fn perform_store(store: &mut Event, system: &mut System) {
    store.done = true;
    if let (Some(bytes), Some(data)) = (store.bytes, store.data) {
        system.write(bytes, data);
    }
}
