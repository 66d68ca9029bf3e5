//! A short loop in a window of its own, which takes an interrupt in most iterations.
//!
//! In cold code an interrupt mostly meets an empty pipeline. Here it meets a full one, and the few
//! instructions of `loop_body`, of which none can be skipped or repeated unseen.

use super::loop_body::{self, Body};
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

/// What the loop does at the start of each iteration.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Head {
    /// Nothing: only the timer interrupts.
    Empty,
    /// It sends the hart an IPI, unless one is under way.
    Ipi,
    /// It sends the hart an IPI, and sleeps until that comes.
    Sleep,
    /// The same with `MIE` clear until the end of the iteration, as in an idle loop.
    MaskedSleep,
}

/// The claimed registers with which a hart sends itself IPIs.
#[derive(Clone, Copy)]
struct IpiRegisters {
    frame: Reg,
    msip: Reg,
    one: Reg,
}

pub fn write(e: &mut Emitter) {
    let usable = interrupt_handler::usable_interrupts(e);
    if usable == 0 {
        return;
    }
    let has = |interrupt: Interrupt| usable & interrupt.bit() != 0;
    use Head::*;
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
    // The body may set a supervisor interrupt's bit in `mip`.
    csr::set_field(e, Csr::MIE, e.profile().choices.mie & !usable, 0);
    csr::set_field(e, Csr::MSTATUS, status::TSR | status::TW, 0);
    if rates::chance(e, Feature::Privilege, 0.4) && head != MaskedSleep {
        fragment::detail(e, Feature::Privilege, privilege::lower_mode);
        // That may have returned to M-mode, with `MIE` clear.
        csr::unmask_interrupts(e);
    }
    let wfi = Inst::new(Op::Wfi);
    let may_sleep =
        e.predict(isa::encode(wfi)) == Prediction::Retires && !e.supported().avoids(wfi);
    let head = match head {
        Sleep | MaskedSleep if !may_sleep => Ipi,
        head => head,
    };
    write_loop(e, head);
    transparent::close(e);
}

fn write_loop(e: &mut Emitter, head: Head) {
    let whole = match head {
        Head::Empty => 160,
        Head::Ipi => 24,
        Head::Sleep | Head::MaskedSleep => 8,
    };
    let iterations = fragment::detail(e, Feature::Loops, |_| whole).unwrap_or(whole / 4);
    let ipi = (head != Head::Empty).then(|| claim_ipi_registers(e));
    let body = Body::claim(e);
    let mut open = CountedLoop::begin(e);
    if let Some(ipi) = ipi {
        interrupt_handler::expect_interrupts(e, iterations as u64);
        write_head(e, &mut open, head, ipi);
    }
    for _ in 0..e.rng().within(1..=4) {
        let has_room = open.body_bytes(e) <= loop_body::MAX_BYTES_BEFORE;
        fragment::detail(e, Feature::InterruptsAnywhere, |e| {
            if has_room {
                body.add_to(e);
            }
        });
    }
    if head == Head::MaskedSleep {
        csr::update(e, Op::Csrrs, Csr::MSTATUS, status::MIE);
    }
    open.end(e, iterations, |_, _| {});
    body.release(e);
    for reg in ipi.iter().flat_map(|ipi| [ipi.frame, ipi.msip, ipi.one]) {
        e.registers_mut().release(RegFile::Int, reg);
    }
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

fn write_head(e: &mut Emitter, open: &mut CountedLoop, head: Head, ipi: IpiRegisters) {
    let (link, data, mailbox) = (e.reserved().link, e.reserved().data, Field::OwnMailbox);
    let read_mailbox = Inst::i(Op::Lbu, link, ipi.frame, mailbox.offset());
    let if_full = |offset| Inst::b(Op::Bne, link, Reg::ZERO, offset);
    let fill_mailbox = Inst::s(Op::Sb, ipi.frame, ipi.one, mailbox.offset());
    let send = Inst::s(Op::Sw, ipi.msip, ipi.one, 0);
    let wfi = Inst::new(Op::Wfi);
    match head {
        Head::Empty => {}
        // An IPI takes a fixed time, so a random delay after it moves the place where it lands.
        Head::Ipi => {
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
        Head::Sleep => {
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
        Head::MaskedSleep => {
            debug_assert_eq!(e.iss().mode, Mode::Machine);
            open.emit_unsimulated(e, &[read_mailbox, if_full(-4)]);
            csr::update(e, Op::Csrrc, Csr::MSTATUS, status::MIE);
            open.emit_unsimulated(e, &[fill_mailbox, send, wfi]);
        }
    }
}
