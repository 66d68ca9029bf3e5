//! A short loop that takes an interrupt in most iterations, at any of its instructions.
//!
//! In code that runs once, an interrupt mostly finds an empty pipeline. Here it finds a full one,
//! with instructions from `loop_body`, each of which changes the result if it is skipped or
//! repeated.

use super::loop_body::{self, Body, Part};
use crate::{
    anchor::transparent,
    emit::{
        Emitter, constant,
        counted_loop::CountedLoop,
        csr, fragment,
        interrupt_handler::{self, Field, Sources},
        operand,
        ram_map::SKEW_STATE_OFFSET,
    },
    generate::{kinds::privilege, rates},
    isa::{self, Csr, Inst, Interrupt, Mode, Op, Reg, RegFile, status},
    iss::Prediction,
    profile::Feature,
};

/// The share of the loops with IPIs that are written several times, each time with one more `nop`
/// between the IPI and the same kind of body. An IPI takes a fixed time to arrive, so in a single
/// loop it hits only a few instructions. The copies move its arrival through the body cycle by
/// cycle.
const SWEEP_SHARE: f64 = 0.7;
/// How many copies of a loop, each with one more `nop` after its IPI, are written to vary the cycle
/// in which the IPI arrives.
const SWEPT_DELAYS: usize = 6;

/// What the loop does at the start of each iteration.
#[derive(Clone, Copy, PartialEq, Eq)]
enum IterationStart {
    /// The hart sends no IPI, so only the timer interrupts the loop.
    Empty,
    /// The hart sends itself an IPI, unless one is under way.
    Ipi,
    /// The hart sends itself an IPI, unless one is under way, and then runs this many `nop`s.
    IpiAndNops(usize),
    /// The hart sends itself an IPI, and waits for it with `wfi`.
    Sleep,
    /// The hart sends itself an IPI and waits with `wfi`, with `MIE` clear until the end of the
    /// iteration, as in a kernel's idle loop.
    MaskedSleep,
}

/// The registers with which a hart sends itself IPIs.
#[derive(Clone, Copy)]
struct IpiRegisters {
    /// Points at the interrupt handler's data for this hart.
    frame: Reg,
    /// Points at the hart's `msip`.
    msip: Reg,
    /// Holds the constant 1.
    one: Reg,
}

/// Has the selected hart run a short loop while interrupts keep arriving.
pub fn write(e: &mut Emitter) {
    let usable = interrupt_handler::usable_interrupts(e);
    if usable == 0 {
        return;
    }
    let has = |interrupt: Interrupt| usable & interrupt.bit() != 0;
    use IterationStart::*;
    let drawn = e
        .rng()
        .pick(&[Empty, Ipi, Ipi, Ipi, Ipi, Ipi, Sleep, MaskedSleep]);
    let head = match drawn {
        _ if !has(Interrupt::MachineSoftware) => Empty,
        Empty if !has(Interrupt::MachineTimer) => Ipi,
        head => head,
    };
    let timer = (e.rng().chance(0.25) || head == Empty) && has(Interrupt::MachineTimer);
    let external = rates::chance(e, Feature::ExternalInterrupts, 0.3);
    let sources = Sources {
        timer,
        external,
        remote_ipis: false,
        dense: true,
        budget: if timer || external { 16 } else { 0 },
    };
    transparent::open(e, sources);
    // Disable all other interrupts, since the loop's body may set a supervisor interrupt's bit in
    // `mip`.
    csr::set_field(e, Csr::MIE, e.profile().choices.mie & !usable, 0);
    csr::set_field(e, Csr::MSTATUS, status::TSR | status::TW, 0);
    if rates::chance(e, Feature::Privilege, 0.4) && head != MaskedSleep {
        fragment::optional_part(e, Feature::Privilege, privilege::lower_mode);
        // Enable interrupts again: `lower_mode` may have stayed in M-mode, with `MIE` cleared by
        // its `mret`.
        csr::unmask_interrupts(e);
    }
    let wfi = Inst::new(Op::Wfi);
    let may_sleep =
        e.predict(isa::encode(wfi)) == Prediction::Retires && !e.supported().avoids(wfi);
    let head = match head {
        Sleep | MaskedSleep if !may_sleep => Ipi,
        head => head,
    };
    write_loops(e, head);
    transparent::close(e);
}

/// Writes one loop to be interrupted, or several that differ in the delay after their IPI. `head`
/// is what each iteration begins with.
fn write_loops(e: &mut Emitter, head: IterationStart) {
    let ipi = (head != IterationStart::Empty).then(|| claim_ipi_registers(e));
    let body = Body::claim(e);
    if head == IterationStart::Ipi && e.rng().chance(SWEEP_SHARE) {
        let part = Body::draw_part(e);
        for nops in 0..SWEPT_DELAYS {
            fragment::optional_part(e, Feature::InterruptsAnywhere, |e| {
                if !e.is_nearly_full() {
                    write_loop(e, IterationStart::IpiAndNops(nops), ipi, &body, part);
                }
            });
        }
    } else {
        write_loop(e, head, ipi, &body, None);
    }
    body.release(e);
    for reg in ipi.iter().flat_map(|ipi| [ipi.frame, ipi.msip, ipi.one]) {
        e.registers_mut().release(RegFile::Int, reg);
    }
}

/// Writes one loop. Its body repeats `only_part`, or with `None` is a random mix of parts.
fn write_loop(
    e: &mut Emitter,
    head: IterationStart,
    ipi: Option<IpiRegisters>,
    body: &Body,
    only_part: Option<Part>,
) {
    let whole = match head {
        IterationStart::Empty => 160,
        IterationStart::Ipi => 24,
        IterationStart::IpiAndNops(_) => 4,
        IterationStart::Sleep | IterationStart::MaskedSleep => 8,
    };
    let iterations =
        fragment::optional_part(e, Feature::Loops, |_| whole).unwrap_or((whole / 4).max(2));
    let mut open = CountedLoop::begin(e);
    if let Some(ipi) = ipi {
        interrupt_handler::expect_interrupts(e, iterations as u64);
        write_iteration_start(e, &mut open, head, ipi);
    }
    let parts = if only_part.is_some() { 2..=3 } else { 1..=4 };
    for _ in 0..e.rng().within(parts) {
        let has_room = open.body_bytes(e) <= loop_body::MAX_BYTES_BEFORE_PART;
        fragment::optional_part(e, Feature::InterruptsAnywhere, |e| {
            if let Some(part) = only_part
                .or_else(|| Body::draw_part(e))
                .filter(|_| has_room)
            {
                part(body, e);
            }
        });
    }
    if head == IterationStart::MaskedSleep {
        csr::update(e, Op::Csrrs, Csr::MSTATUS, status::MIE);
    }
    open.end(e, iterations, |_, _| {});
}

fn claim_ipi_registers(e: &mut Emitter) -> IpiRegisters {
    let hart = e.hart_id();
    let one = operand::claim(e, RegFile::Int);
    constant::load_immediate(e, one, 1);
    IpiRegisters {
        frame: operand::claim_pointer(e, e.map().interrupt_frames[hart].start),
        msip: operand::claim_pointer(e, e.profile().memory.msip(hart)),
        one,
    }
}

/// Emits the code that begins each iteration of the loop `open`: the IPI, and any delay or `wfi`.
fn write_iteration_start(
    e: &mut Emitter,
    open: &mut CountedLoop,
    head: IterationStart,
    ipi: IpiRegisters,
) {
    let (link, data, mailbox) = (e.reserved().link, e.reserved().data, Field::OwnMailbox);
    let read_mailbox = Inst::i(Op::Lbu, link, ipi.frame, mailbox.offset());
    let if_full = |offset| Inst::b(Op::Bne, link, Reg::ZERO, offset);
    let fill_mailbox = Inst::s(Op::Sb, ipi.frame, ipi.one, mailbox.offset());
    let send = Inst::s(Op::Sw, ipi.msip, ipi.one, 0);
    let wfi = Inst::new(Op::Wfi);
    match head {
        IterationStart::Empty => {}
        // An IPI takes a fixed time, so a random delay after it moves the place where it lands.
        IterationStart::Ipi => {
            let code = [
                read_mailbox,
                if_full(28),
                Inst::i(Op::Lw, link, data, SKEW_STATE_OFFSET),
                Inst::i(Op::Andi, link, link, e.rng().pick(&[0, 1, 1, 3])),
                fill_mailbox,
                send,
                Inst::i(Op::Addi, link, link, -1),
                Inst::b(Op::Bge, link, Reg::ZERO, -4),
            ];
            open.emit_unsimulated(e, &code);
        }
        IterationStart::IpiAndNops(nops) => {
            let mut code = vec![read_mailbox, if_full(12), fill_mailbox, send];
            code.resize(code.len() + nops, Inst::NOP);
            open.emit_unsimulated(e, &code);
        }
        IterationStart::Sleep => {
            let store_pc = Op::store_xlen(e.xlen());
            let code = [
                read_mailbox,
                if_full(-4),
                Inst::u(Op::Auipc, link, 0),
                Inst::i(Op::Addi, link, link, 20),
                Inst::s(store_pc, ipi.frame, link, Field::WfiPc.offset()),
                fill_mailbox,
                send,
                wfi,
            ];
            open.emit_unsimulated(e, &code);
        }
        IterationStart::MaskedSleep => {
            debug_assert_eq!(e.iss().mode, Mode::Machine);
            open.emit_unsimulated(e, &[read_mailbox, if_full(-4)]);
            csr::update(e, Op::Csrrc, Csr::MSTATUS, status::MIE);
            open.emit_unsimulated(e, &[fill_mailbox, send, wfi]);
        }
    }
}
