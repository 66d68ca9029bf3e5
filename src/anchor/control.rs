//! The control-flow anchor: an interrupt may land anywhere in a waiting loop (the landing zone),
//! yet the hart always leaves the loop in the same state.
//!
//! The receiver's last instruction before the zone is the one that lets the interrupt come, so it
//! lands nowhere earlier; and the zone is an endless loop, so it lands nowhere later. The loop
//! writes only its witness registers, which show how far it has come. It computes them from
//! registers that it never writes, or has already written in the same iteration. So each pc has two
//! states, that of the first iteration and that of all others, and simulating two iterations lists
//! them all. The handler logs the epc and the witnesses, and treats both as unpredictable.
//!
//! A hart has one interrupt under way at a time: the handler lowers the line and polls `mip` until
//! it has fallen, and only then can the hart say that it is ready for the next.

use std::ops::Range;

use super::{clint, stimecmp, sync::Flag};
use crate::{
    emit::{
        CodeChunk, Emitter, constant, csr, fragment, log, operand,
        trap::{self, TrapCsrs},
    },
    isa::{Csr, Inst, Interrupt, Mode, Op, Reg, RegFile, fence},
    profile::UnstatedKey,
    program::{
        Expectation, InterruptSource, Landing, PreciseState, Quantity,
        coverage::{Area, op_id},
    },
};

/// What makes an interrupt pending.
#[derive(Clone, Copy)]
pub enum Trigger {
    /// Another hart sets `msip`, once the receiver signals `ready`. [`send_ipi`] gives this
    /// trigger.
    Ipi {
        ready: Flag,
        source: InterruptSource,
    },
    /// The hart sets its own `msip`. If the interrupt is to be pending before it is enabled, the
    /// hart first raises and clears it `toggles` times.
    SelfIpi { toggles: usize },
    /// The hart sets `mtimecmp` to `ticks` from now.
    Timer { ticks: i32 },
    /// The hart sets `stimecmp` to `ticks` from now, after [`stimecmp::switch_on`].
    SupervisorTimer { ticks: i32 },
    /// A supervisor interrupt, whose bit in `mip` software sets.
    Software(Interrupt),
}

impl Trigger {
    /// The interrupt that this trigger makes pending.
    pub fn interrupt(self) -> Interrupt {
        match self {
            Self::Ipi { .. } | Self::SelfIpi { .. } => Interrupt::MachineSoftware,
            Self::Timer { .. } => Interrupt::MachineTimer,
            Self::SupervisorTimer { .. } => Interrupt::SupervisorTimer,
            Self::Software(interrupt) => interrupt,
        }
    }

    /// Whether the firmware handler of `anchor::transparent`, if active, would intercept this
    /// interrupt.
    pub fn is_machine_level(self) -> bool {
        !matches!(self, Self::Software(_))
    }

    /// The origin of this interrupt, in the form that the program records for the host's checks.
    fn source(self) -> InterruptSource {
        match self {
            Self::Ipi { source, .. } => source,
            Self::SelfIpi { .. } => InterruptSource::SelfIpi,
            Self::Timer { .. } | Self::SupervisorTimer { .. } => InterruptSource::Timer,
            Self::Software(_) => InterruptSource::CsrWrite,
        }
    }

    /// Emits the code that raises or requests the interrupt. The interrupt cannot arrive before the
    /// last instruction of that code. `scratch` is overwritten.
    fn fire(self, e: &mut Emitter, scratch: Reg) {
        match self {
            Self::Ipi { ready, .. } => ready.signal(e),
            Self::SelfIpi { .. } => clint::raise_msip(e, e.hart_id(), scratch),
            Self::Timer { ticks } => clint::set_timer(e, ticks, scratch),
            Self::SupervisorTimer { ticks } => stimecmp::set(e, ticks, scratch),
            Self::Software(interrupt) => csr::update(e, Op::Csrrs, Csr::MIP, interrupt.bit()),
        }
    }
}

/// The loop in which a hart waits for an interrupt.
#[derive(Default)]
pub struct LandingZone {
    /// The loop's instructions before its jump back. There may be none, or just a `wfi`.
    pub body: Vec<Inst>,
    /// The only registers that the loop's body writes. Their values show how far the loop had come
    /// at the interrupt. The caller claims them and every register that the body reads, and the ISS
    /// must know all their values.
    pub witnesses: Vec<Reg>,
    /// Whether the handler returns to the epc, so that the hart finishes the interrupted iteration.
    pub resumed: bool,
}

/// Has the selected hart wait until `receiver` is ready, run `payload` and send the IPI.
pub fn send_ipi(e: &mut Emitter, receiver: usize, payload: impl FnOnce(&mut Emitter)) -> Trigger {
    let ready = Flag::new(e);
    ready.wait(e);
    payload(e);
    // The CLINT is I/O, so only a fence with `o` orders the `msip` store after the flag's load.
    e.emit(Inst::fence(fence::R, fence::O));
    let scratch = operand::destination(e, RegFile::Int);
    clint::raise_msip(e, receiver, scratch);
    let sent = fragment::bookkeeping(e, |e| log::store(e, RegFile::Int, Reg::ZERO, 4));
    Trigger::Ipi {
        ready,
        source: InterruptSource::Ipi {
            sender: e.hart_id(),
            sent,
        },
    }
}

/// Has the selected hart, which has the interrupt enabled, take it somewhere in `zone`.
pub fn take_in_zone(e: &mut Emitter, trigger: Trigger, zone: &LandingZone) {
    /// Bytes of room for the longest code that `Trigger::fire` emits to raise an interrupt.
    const TRIGGER_BYTES: u64 = 96;
    let (scratch, done) = (
        operand::claim(e, RegFile::Int),
        operand::claim(e, RegFile::Int),
    );
    constant::load_immediate(e, done, 0);
    let mode = match e.iss().csr(Csr::MIDELEG) & trigger.interrupt().bit() {
        0 => Mode::Machine,
        _ => Mode::Supervisor,
    };
    let handler = trap::plan_handler(e, mode);
    e.reserve(TRIGGER_BYTES + 4 * zone.body.len() as u64 + 8);
    trigger.fire(e, scratch);

    let start = e.blocks().next_pc();
    for &inst in &zone.body {
        e.place(inst);
    }
    let back = e.blocks().offset_to_pc(start);
    e.place(if zone.resumed {
        Inst::b(Op::Beq, done, Reg::ZERO, back)
    } else {
        Inst::jal(Reg::ZERO, back)
    });
    let end = e.blocks().next_pc();
    let exit = zone.resumed.then(|| {
        let next = e.plan_block(0);
        e.place(Inst::jal(
            Reg::ZERO,
            e.blocks().offset_to_address(next.address()),
        ));
        next
    });

    let mut precise = Vec::new();
    for _ in 0..2 * (zone.body.len() + 1) {
        let witnesses = zone.witnesses.iter().map(|&reg| e.value(reg)).collect();
        let state = PreciseState {
            epc: e.iss().pc,
            witnesses,
        };
        if !precise.contains(&state) {
            precise.push(state);
        }
        e.step();
    }
    for &witness in &zone.witnesses {
        e.taint_mut().set_known(RegFile::Int, witness, false);
    }
    let arrival = Arrival {
        zone: start..end,
        pending: false,
        others: None,
        precise,
    };
    fragment::bookkeeping(e, |e| {
        emit_handler(e, trigger, handler, arrival, &zone.witnesses)
    });

    if let Some(next) = exit {
        resume(e, zone, done, next);
    }
    e.taint_mut().set_csr_tainted(TrapCsrs::of(mode).epc, true);
    for &reg in [scratch, done].iter().chain(&zone.witnesses) {
        e.registers_mut().release(RegFile::Int, reg);
    }
}

/// Returns from the handler into the waiting loop. Wherever the interrupt landed, finishing the
/// iteration leaves the same values in the registers that the loop writes.
fn resume(e: &mut Emitter, zone: &LandingZone, done: Reg, next: CodeChunk) {
    constant::load_immediate(e, done, 1);
    e.emit(Inst::new(Op::Mret));
    for _ in 0..zone.body.len() + 2 {
        e.step();
    }
    for &witness in &zone.witnesses {
        e.taint_mut().set_known(RegFile::Int, witness, true);
    }
    e.begin_block(next);
}

/// Makes an interrupt pending while the selected hart, in M-mode, has it disabled. Gives the pcs
/// of the loop that waits for it to show in `mip`.
pub fn make_pending(e: &mut Emitter, trigger: Trigger) -> Range<u64> {
    /// Bytes of room for the code that raises the interrupt and polls `mip`.
    const POLLING_BYTES: u64 = 128;
    let scratch = operand::destination(e, RegFile::Int);
    let start = match trigger {
        Trigger::SelfIpi { toggles } if toggles > 0 => {
            Some(clint::toggle_msip(e, toggles, POLLING_BYTES))
        }
        _ => None,
    };
    e.reserve(POLLING_BYTES);
    trigger.fire(e, scratch);
    let (interrupt, start) = (trigger.interrupt(), start.unwrap_or(e.blocks().next_pc()));
    // `wfi` wakes for any interrupt that is enabled in `mie`, even if `mstatus` masks it.
    let wakes = e.iss().csr(Csr::MIE) & interrupt.bit() != 0;
    let sleep = e.rng().chance(0.5) && wakes && !e.avoids(Inst::new(Op::Wfi));
    clint::poll(e, interrupt, Op::Beq, sleep);
    let polling = start..e.blocks().next_pc();
    check_pending(e, interrupt);
    polling
}

/// Emits `enable`, the instruction after which a pending interrupt must be taken at once, in the
/// mode `handler`. `polling` has the pcs of the loop that waited for it to become pending.
pub fn take_when_enabled(
    e: &mut Emitter,
    trigger: Trigger,
    polling: Range<u64>,
    handler: Mode,
    enable: Inst,
) {
    take_once_enabled(e, trigger, polling, handler, enable, None);
}

/// Emits `enable`, after which the interrupt of `trigger` must be taken at once, ahead of the other
/// pending ones, whose `mip` bits are `others`. The handler also logs its status register.
pub fn take_before_others(
    e: &mut Emitter,
    trigger: Trigger,
    polling: Range<u64>,
    handler: Mode,
    enable: Inst,
    others: u64,
) {
    take_once_enabled(e, trigger, polling, handler, enable, Some(others));
}

/// Emits `enable`, the NOPs after it, and the handler of the pending interrupt. `others` has the
/// `mip` bits of other pending interrupts, or is `None` if priority is not under test.
fn take_once_enabled(
    e: &mut Emitter,
    trigger: Trigger,
    polling: Range<u64>,
    handler: Mode,
    enable: Inst,
    others: Option<u64>,
) {
    let next = trap::plan_handler(e, handler);
    e.reserve(4 + Landing::NOP_SLED_BYTES);
    e.emit(enable);
    for inst in NOP_SLED {
        e.place(inst);
    }
    let precise = vec![PreciseState {
        epc: e.iss().pc,
        witnesses: Vec::new(),
    }];
    let key = [
        op_id(enable.op),
        enable.imm as u32,
        e.iss().mode as u32,
        trigger.interrupt() as u32,
    ];
    e.cover(Area::TrapPairs, &key);
    let arrival = Arrival {
        zone: polling,
        pending: true,
        others,
        precise,
    };
    fragment::bookkeeping(e, |e| emit_handler(e, trigger, next, arrival, &[]));
}

/// The code after an instruction that enables an interrupt. If the interrupt is taken late, its epc
/// shows by how many instructions.
pub const NOP_SLED: [Inst; 4] = [Inst::NOP, Inst::NOP, Inst::NOP, Inst::jal(Reg::ZERO, 0)];

/// Where an interrupt may be taken, and in what state. It becomes part of a [`Landing`].
struct Arrival {
    /// The pcs at which the hart waits for the interrupt.
    zone: Range<u64>,
    /// Whether the interrupt is pending before it is enabled, so that only one epc is right.
    pending: bool,
    /// The `mip` bits of the other pending interrupts. `None` if priority is not under test.
    others: Option<u64>,
    /// Every combination of epc and register values that a precise interrupt can leave.
    precise: Vec<PreciseState>,
}

/// Takes the interrupt, logs it, and clears it. Only reserved registers are written.
fn emit_handler(
    e: &mut Emitter,
    trigger: Trigger,
    handler: CodeChunk,
    arrival: Arrival,
    witnesses: &[Reg],
) {
    let (interrupt, link, pc) = (trigger.interrupt(), e.reserved().link, arrival.zone.start);
    trap::take_interrupt(e, interrupt, handler);
    let csrs = TrapCsrs::of(e.iss().mode);
    let entry = e.value(link);
    let entry_slot = log::store_register(e, link);
    let [cause, epc] = [csrs.cause, csrs.epc].map(|csr| {
        e.emit_racing(Inst::csr(Op::Csrrs, link, csr, Reg::ZERO));
        log::store_register(e, link)
    });
    let landing = Landing {
        source: trigger.source(),
        cause: interrupt.cause(e.xlen()),
        zone: arrival.zone,
        pending: arrival.pending,
        others: arrival.others.unwrap_or(0),
        epc,
        witnesses: witnesses
            .iter()
            .map(|&reg| log::store_register(e, reg))
            .collect(),
        precise: arrival.precise,
    };
    log::expect(e, cause, pc, Expectation::Interrupt(Box::new(landing)));
    if !e.profile().is_unknown(UnstatedKey::Direct) {
        let (of, value, mask) = (Quantity::VectorEntry, entry, e.xlen().mask());
        log::expect(e, entry_slot, pc, Expectation::Value { of, value, mask });
    }
    if arrival.others.is_some() {
        let (known, pc) = (e.known_csr_bits(csrs.status), e.blocks().next_pc());
        e.emit(Inst::csr(Op::Csrrs, link, csrs.status, Reg::ZERO));
        log::check(e, link, Quantity::Csr(csrs.status), pc, known);
    }
    check_pending(e, interrupt);
    match trigger {
        Trigger::SupervisorTimer { .. } => stimecmp::switch_off(e),
        _ => clear_interrupt(e, interrupt),
    }
}

/// Has the host check that `mip` or `sip` still shows an interrupt that was pending and not
/// cleared.
fn check_pending(e: &mut Emitter, interrupt: Interrupt) {
    let (link, csr, bit) = (
        e.reserved().link,
        TrapCsrs::of(e.iss().mode).pending,
        interrupt.bit(),
    );
    let pc = e.emit_racing(Inst::csr(Op::Csrrs, link, csr, Reg::ZERO)).pc;
    let slot = log::store_register(e, link);
    let mask = bit & !e.supported().wrong_csr_bits(csr);
    log::expect(
        e,
        slot,
        pc,
        Expectation::Value {
            of: Quantity::Csr(csr),
            value: mask,
            mask,
        },
    );
}

/// Lowers an interrupt that the hart has disabled, and waits until it has fallen.
pub fn clear_interrupt(e: &mut Emitter, interrupt: Interrupt) {
    match interrupt {
        Interrupt::MachineSoftware => {
            constant::load_address(e, e.reserved().link, e.profile().memory.msip(e.hart_id()));
            let op = clint::msip_store(e);
            e.emit_unsimulated(Inst::s(op, e.reserved().link, Reg::ZERO, 0));
            clint::poll(e, interrupt, Op::Bne, false);
            // A CSR read counts as device input, so this fence orders the poll of `mip` before the
            // hart signals that it is ready for the next IPI.
            e.emit(Inst::fence(fence::I, fence::W | fence::O));
        }
        Interrupt::MachineTimer => clint::stop_timer(e),
        _ => {
            if interrupt != Interrupt::SupervisorSoftware {
                trap::enter_machine_mode(e);
            }
            csr::update(
                e,
                Op::Csrrc,
                TrapCsrs::of(e.iss().mode).pending,
                interrupt.bit(),
            );
        }
    }
}
