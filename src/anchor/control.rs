//! The control-flow anchor: an interrupt may land anywhere in a zone, and the hart leaves in one state.
//!
//! The receiver's last instruction before the zone is the one that lets the interrupt come, so it lands
//! nowhere earlier; and the zone is an endless loop, so it lands nowhere later. The loop writes only
//! its witness registers, from registers that it does not write or has already written in that pass.
//! So there are two states for each pc, that of the first pass and that of all others, and running two
//! passes lists them all. The handler logs the epc and the witnesses, and treats both as tainted.
//!
//! A hart has one interrupt under way at a time: the handler lowers the line and polls `mip` until it
//! has fallen, and only then can the hart say that it is ready for the next.

use std::ops::Range;

use super::sync::Flag;
use crate::{
    emit::{Builder, Lane, TrapCsrs},
    isa::{Csr, File, Inst, Interrupt, Mode, Op, Reg, fence},
    program::{Expectation, InterruptSource, Landing, LandingState, Quantity, coverage::Area},
};

/// What makes an interrupt pending.
#[derive(Clone, Copy)]
pub enum Trigger {
    /// Another hart, once `ready` is signalled. [`send_ipi`] makes it.
    Ipi {
        ready: Flag,
        source: InterruptSource,
    },
    SelfIpi,
    /// `mtimecmp`, so many ticks from now.
    Timer {
        ticks: i32,
    },
    /// A supervisor interrupt, whose bit in `mip` software sets.
    Software(Interrupt),
}

impl Trigger {
    pub fn interrupt(self) -> Interrupt {
        match self {
            Self::Ipi { .. } | Self::SelfIpi => Interrupt::MachineSoftware,
            Self::Timer { .. } => Interrupt::MachineTimer,
            Self::Software(interrupt) => interrupt,
        }
    }

    fn source(self) -> InterruptSource {
        match self {
            Self::Ipi { source, .. } => source,
            Self::SelfIpi => InterruptSource::SelfIpi,
            Self::Timer { .. } => InterruptSource::Timer,
            Self::Software(_) => InterruptSource::CsrWrite,
        }
    }

    /// The interrupt cannot come before the last instruction of this. It overwrites `scratch`.
    fn pull(self, b: &mut Builder, scratch: Reg) {
        match self {
            Self::Ipi { ready, .. } => ready.signal(b),
            Self::SelfIpi => raise_msip(b, b.hart_id(), scratch),
            Self::Timer { ticks } => set_timer(b, ticks, scratch),
            Self::Software(interrupt) => b.update_csr(Op::Csrrs, Csr::MIP, interrupt.bit()),
        }
    }
}

/// The loop in which a hart waits.
#[derive(Default)]
pub struct Zone {
    /// Empty for a jump to itself. It may be a `wfi`.
    pub body: Vec<Inst>,
    /// Claimed and known. The body writes no other register, and reads only these and held ones.
    pub witnesses: Vec<Reg>,
    /// The handler returns to the epc, and the hart leaves at the end of that pass.
    pub resumed: bool,
}

/// Has the selected hart wait until `receiver` is ready, run `payload` and send the IPI.
pub fn send_ipi(b: &mut Builder, receiver: usize, payload: impl FnOnce(&mut Builder)) -> Trigger {
    let ready = Flag::new(b);
    ready.wait(b);
    payload(b);
    // The CLINT is I/O: only a fence that names device output orders it after the flag.
    b.emit(Inst::fence(fence::R, fence::O));
    let scratch = b.fresh(File::Int);
    raise_msip(b, receiver, scratch);
    let sent = b.scaffold(|b| b.log(File::Int, Reg::ZERO, 4));
    Trigger::Ipi {
        ready,
        source: InterruptSource::Ipi {
            sender: b.hart_id(),
            sent,
        },
    }
}

/// Has the selected hart, which has the interrupt enabled, take it somewhere in `zone`.
pub fn land(b: &mut Builder, trigger: Trigger, zone: &Zone) {
    const PULL_BYTES: u64 = 96;
    let (scratch, done) = (b.claim(File::Int), b.claim(File::Int));
    b.load_immediate(done, 0);
    let handler = b.expect_trap(Mode::Machine);
    b.reserve(PULL_BYTES + 4 * zone.body.len() as u64 + 8);
    trigger.pull(b, scratch);

    let start = b.here();
    for &inst in &zone.body {
        b.place(inst);
    }
    let back = b.offset_to(start);
    b.place(if zone.resumed {
        Inst::b(Op::Beq, done, Reg::ZERO, back)
    } else {
        Inst::jal(Reg::ZERO, back)
    });
    let end = b.here();
    let exit = zone.resumed.then(|| {
        let next = b.plan_block(0);
        b.place(Inst::jal(
            Reg::ZERO,
            next.next.wrapping_sub(b.next_address()) as i32,
        ));
        next
    });

    let mut precise = Vec::new();
    for _ in 0..2 * (zone.body.len() + 1) {
        let witnesses = zone.witnesses.iter().map(|&reg| b.value(reg)).collect();
        let state = LandingState {
            epc: b.iss().pc,
            witnesses,
        };
        if !precise.contains(&state) {
            precise.push(state);
        }
        b.step();
    }
    for &witness in &zone.witnesses {
        b.set_known(witness, false);
    }
    let place = Place {
        zone: start..end,
        pending: false,
        precise,
    };
    b.scaffold(|b| handle(b, trigger, handler, place, &zone.witnesses));

    if let Some(next) = exit {
        resume(b, zone, done, next);
    }
    b.set_tainted(Csr::MEPC, true);
    for &reg in [scratch, done].iter().chain(&zone.witnesses) {
        b.release(File::Int, reg);
    }
}

/// Returns into the zone. Wherever that is, the pass ends with the witnesses as any pass leaves them.
fn resume(b: &mut Builder, zone: &Zone, done: Reg, next: Lane) {
    b.load_immediate(done, 1);
    b.emit(Inst::new(Op::Mret));
    for _ in 0..zone.body.len() + 2 {
        b.step();
    }
    for &witness in &zone.witnesses {
        b.set_known(witness, true);
    }
    b.enter(next);
}

/// Makes an interrupt pending while the selected hart, in M-mode, has it disabled.
pub fn make_pending(b: &mut Builder, trigger: Trigger) -> Range<u64> {
    const BYTES: u64 = 128;
    let scratch = b.fresh(File::Int);
    b.reserve(BYTES);
    trigger.pull(b, scratch);
    let (interrupt, start) = (trigger.interrupt(), b.here());
    // `wfi` ends for an interrupt that `mie` has, whatever `mstatus` says.
    let wakes = b.csr(Csr::MIE) & interrupt.bit() != 0;
    let sleep = b.dice.chance(0.5) && wakes && !b.avoids(Inst::new(Op::Wfi), None);
    poll(b, interrupt, Op::Beq, sleep);
    let polling = start..b.here();
    check_pending(b, interrupt);
    polling
}

/// Emits `enable`, after which a pending interrupt is due at once, in the mode `handler`.
/// `polling` is where the hart has waited for it to become pending.
pub fn land_at_once(
    b: &mut Builder,
    trigger: Trigger,
    polling: Range<u64>,
    handler: Mode,
    enable: Inst,
) {
    let next = b.expect_trap(handler);
    b.reserve(4 + Landing::RUNWAY_BYTES);
    b.emit(enable);
    for inst in RUNWAY {
        b.place(inst);
    }
    let precise = vec![LandingState {
        epc: b.iss().pc,
        witnesses: Vec::new(),
    }];
    let traits = [
        enable.op as u32,
        enable.imm as u32,
        b.mode() as u32,
        trigger.interrupt() as u32,
    ];
    b.cover(Area::TrapPairs, &traits);
    let place = Place {
        zone: polling,
        pending: true,
        precise,
    };
    b.scaffold(|b| handle(b, trigger, next, place, &[]));
}

/// Follows an enable, so that the epc of a late interrupt says how late it is.
pub const RUNWAY: [Inst; 4] = [Inst::NOP, Inst::NOP, Inst::NOP, Inst::jal(Reg::ZERO, 0)];

struct Place {
    zone: Range<u64>,
    pending: bool,
    precise: Vec<LandingState>,
}

/// Takes the interrupt, logs it, and lowers its line. It writes no register of the pool.
fn handle(b: &mut Builder, trigger: Trigger, handler: Lane, place: Place, witnesses: &[Reg]) {
    let (interrupt, link, pc) = (trigger.interrupt(), b.roles.link, place.zone.start);
    b.interrupt(interrupt, handler);
    let csrs = TrapCsrs::of(b.mode());
    let entry = b.value(link);
    let entry_slot = b.log_register(link);
    let [cause, epc] = [csrs.cause, csrs.epc].map(|csr| {
        b.emit_racing(Inst::csr(Op::Csrrs, link, csr, Reg::ZERO));
        b.log_register(link)
    });
    let landing = Landing {
        source: trigger.source(),
        cause: interrupt.cause(b.xlen),
        zone: place.zone,
        pending: place.pending,
        epc,
        witnesses: witnesses.iter().map(|&reg| b.log_register(reg)).collect(),
        precise: place.precise,
    };
    b.expect(cause, pc, Expectation::Interrupt(Box::new(landing)));
    let of = Quantity::VectorEntry;
    b.expect(
        entry_slot,
        pc,
        Expectation::Value {
            of,
            value: entry,
            mask: b.xlen.mask(),
        },
    );
    check_pending(b, interrupt);
    lower(b, interrupt);
}

/// A line that has been seen high, and that nobody has lowered, must read high.
fn check_pending(b: &mut Builder, interrupt: Interrupt) {
    let (link, csr, bit) = (
        b.roles.link,
        TrapCsrs::of(b.mode()).pending,
        interrupt.bit(),
    );
    let pc = b.emit_racing(Inst::csr(Op::Csrrs, link, csr, Reg::ZERO)).pc;
    let slot = b.log_register(link);
    b.expect(
        slot,
        pc,
        Expectation::Value {
            of: Quantity::Csr(csr),
            value: bit,
            mask: bit,
        },
    );
}

fn lower(b: &mut Builder, interrupt: Interrupt) {
    match interrupt {
        Interrupt::MachineSoftware => {
            b.load_address(b.roles.link, b.profile.memory.msip(b.hart_id()));
            let op = msip_store(b);
            b.emit_waiting(Inst::s(op, b.roles.link, Reg::ZERO, 0));
            poll(b, interrupt, Op::Bne, false);
            // A CSR read counts as device input. This keeps it before the next "ready".
            b.emit(Inst::fence(fence::I, fence::W | fence::O));
        }
        Interrupt::MachineTimer => stop_timer(b),
        _ => {
            if interrupt != Interrupt::SupervisorSoftware {
                b.climb_to_machine_mode();
            }
            b.update_csr(Op::Csrrc, TrapCsrs::of(b.mode()).pending, interrupt.bit());
        }
    }
}

/// Reads `mip` again and again while `repeat` holds between the interrupt's bit and zero.
fn poll(b: &mut Builder, interrupt: Interrupt, repeat: Op, sleep: bool) {
    let link = b.roles.link;
    b.reserve(16);
    let start = b.here();
    if sleep {
        b.emit_waiting(Inst::new(Op::Wfi));
    }
    b.emit_waiting(Inst::csr(Op::Csrrs, link, Csr::MIP, Reg::ZERO));
    b.emit_waiting(Inst::i(Op::Andi, link, link, interrupt.bit() as i32));
    b.emit_waiting(Inst::b(repeat, link, Reg::ZERO, b.offset_to(start)));
}

fn msip_store(b: &mut Builder) -> Op {
    if b.profile.choices.clint_subword {
        b.dice.pick(&[Op::Sw, Op::Sw, Op::Sh, Op::Sb])
    } else {
        Op::Sw
    }
}

fn raise_msip(b: &mut Builder, hart: usize, scratch: Reg) {
    b.load_immediate(scratch, 1);
    b.load_address(b.roles.link, b.profile.memory.msip(hart));
    let op = msip_store(b);
    b.emit_waiting(Inst::s(op, b.roles.link, scratch, 0));
}

/// Writes the low half first, while the high half keeps the timer off. Should the low half wrap
/// meanwhile, the time is in the past, and the interrupt only comes sooner.
fn set_timer(b: &mut Builder, ticks: i32, scratch: Reg) {
    let (link, memory) = (b.roles.link, b.profile.memory);
    for (half, delay) in [(0, ticks), (4, 0)] {
        b.load_address(link, memory.mtime());
        b.emit_waiting(Inst::i(Op::Lw, scratch, link, half));
        b.emit_waiting(Inst::i(Op::Addi, scratch, scratch, delay));
        b.load_address(link, memory.mtimecmp(b.hart_id()));
        b.emit(Inst::fence(fence::O, fence::O));
        b.emit_waiting(Inst::s(Op::Sw, link, scratch, half));
    }
}

/// Moves `mtimecmp` out of reach, and waits for the line to fall.
pub fn stop_timer(b: &mut Builder) {
    let link = b.roles.link;
    b.load_address(link, b.profile.memory.mtimecmp(b.hart_id()));
    // As the high half, the register's own address is far enough, and it takes no second register.
    b.emit_waiting(Inst::s(Op::Sw, link, link, 4));
    poll(b, Interrupt::MachineTimer, Op::Bne, false);
}
