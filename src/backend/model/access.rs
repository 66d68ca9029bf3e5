//! The steps of one memory access: translating its address, drawing its delay, and writing memory.

use super::event::{Bytes, Event};
use super::system::System;
use super::timing::LatencyPhase;
use super::tlb::Tlb;
use crate::isa::Inst;
use crate::iss::Hart;

/// The parts of the hart and the machine that a memory access reads or updates.
pub struct Context<'a, 'm> {
    pub hart: &'a Hart,
    pub tlb: &'a mut Tlb,
    pub system: &'a mut System<'m>,
    /// The memory latencies that currently hold, which change during a run.
    pub latency_phase: &'a LatencyPhase,
    /// The current tick.
    pub now: u64,
}

/// Translates the address of an access by hart `id`, and records it in `event`. `None` if the
/// access traps, is misaligned or must set an A or D bit.
#[inline]
pub fn locate(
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
    if address & (size as u64 - 1) != 0 || !location.is_single_access() {
        return None;
    }
    event.bytes = Some(Bytes::at(location.address, size));
    event.io = !memory.is_ram(location.address, size);
    event.triggers.is_device = system.device.holds(Bytes::at(location.address, size));
    event.triggers.shared = !event.io && system.sharing.is_shared(location.address);
    event.has_no_delay = !event.io
        && system.sharing.looks_private(id, location.address)
        && !system.timing.one_in(16);
    event.bytes
}

/// Whether the access's random delay is over. Call this only once no ordering rule holds the access
/// back, because the first call draws the delay.
pub fn is_due(event: &mut Event, context: &mut Context) -> bool {
    if event.has_no_delay {
        return true;
    }
    let latency = if event.writes() {
        context.latency_phase.stores
    } else {
        context.latency_phase.loads
    };
    *event
        .due
        .get_or_insert_with(|| context.now + context.system.timing.delay(latency))
        <= context.now
}

pub fn perform_store(store: &mut Event, system: &mut System) {
    store.done = true;
    if let (Some(bytes), Some(data)) = (store.bytes, store.data) {
        system.write(bytes, data);
    }
}
