//! Planned traps. Each ends a block, and the trap vector (firmware/vector.s) jumps to the next.

use super::{
    constant, double_trap, emitter::Emitter, fragment, log, placement::CodeChunk, signature,
    unsimulated,
};
use crate::{
    isa::{self, Cause, Csr, Inst, Interrupt, Mode, Op, Reg, RegFile, status},
    iss::{Access, Exception, Step},
    profile::UnstatedKey,
    program::Quantity,
};

/// The CSRs of the mode that handles a trap.
#[derive(Clone, Copy)]
pub struct TrapCsrs {
    /// `mstatus` or `sstatus`.
    pub status: Csr,
    /// `mtvec` or `stvec`.
    pub vector: Csr,
    /// `mcause` or `scause`.
    pub cause: Csr,
    /// `mepc` or `sepc`.
    pub epc: Csr,
    /// `mtval` or `stval`.
    pub value: Csr,
    /// `mip` or `sip`.
    pub pending: Csr,
}

impl TrapCsrs {
    /// The trap CSRs of M-mode if `mode` is `Machine`, and otherwise those of S-mode.
    pub fn of(mode: Mode) -> Self {
        match mode {
            Mode::Machine => Self {
                status: Csr::MSTATUS,
                vector: Csr::MTVEC,
                cause: Csr::MCAUSE,
                epc: Csr::MEPC,
                value: Csr::MTVAL,
                pending: Csr::MIP,
            },
            _ => Self {
                status: Csr::SSTATUS,
                vector: Csr::STVEC,
                cause: Csr::SCAUSE,
                epc: Csr::SEPC,
                value: Csr::STVAL,
                pending: Csr::SIP,
            },
        }
    }
}

/// Allocates the block in which `handler_mode` continues after the next trap, and points the
/// `resume` register at it.
pub fn plan_handler(e: &mut Emitter, handler_mode: Mode) -> CodeChunk {
    let handler = e.plan_block(0);
    let (resume, pc) = (
        e.reserved().resume,
        e.code_pc(handler.address(), handler_mode),
    );
    fragment::bookkeeping(e, |e| constant::load_address(e, resume, pc));
    handler
}

/// Ends the block with an instruction that raises `cause`, and returns its pc. For a fetch fault,
/// `encoding` is the jump to the faulting address. Call [`check_exception`] next.
pub fn raise(e: &mut Emitter, encoding: u32, cause: Cause) -> u64 {
    raise_between(e, &[], (encoding, cause), &[])
}

/// Ends the block with an instruction that raises `cause`, and returns its pc. The instructions in
/// `before` precede it, and the ISS skips them. Those in `behind` follow it, and a core may fetch
/// but must not execute them. Neither list is compressed.
pub fn raise_between(
    e: &mut Emitter,
    before: &[Inst],
    (encoding, cause): (u32, Cause),
    behind: &[Inst],
) -> u64 {
    let handler = plan_handler(e, e.iss().handler_mode(cause));
    e.reserve(4 * (before.len() + 1 + behind.len()) as u64);
    unsimulated::write(e, before);
    let inst = isa::decode(encoding, e.xlen());
    let pc = e.write_encoding(encoding).pc;
    for &skipped in behind {
        e.write_encoding(isa::encode(skipped));
    }
    match (e.execute(inst.unwrap_or(Inst::NOP), encoding), inst) {
        (Step::Retired, Some(jump)) => {
            e.retire(jump, true);
            e.step_or_trap();
            e.cover_instruction(jump, Some(cause));
        }
        (_, Some(inst)) => e.record_execution(inst, Some(cause)),
        (_, None) => e.count_instruction(),
    }
    *e.stats.exceptions.entry(cause).or_default() += 1;
    enter_handler(e, handler, true);
    let is_vectored = e.iss().csr(TrapCsrs::of(e.iss().mode).vector) & 1 == 1;
    if is_vectored {
        // The link register shows which entry of the trap vector was taken. Hash it into the
        // signature, to check that an exception took the first.
        fragment::bookkeeping(e, |e| signature::mix_in(e, e.reserved().link));
    }
    pc
}

/// Adds an instruction that raises `cause`, with a handler that returns to the next instruction, so
/// that a loop can repeat it. Only programs with interrupt windows have that handler. Adds nothing
/// if an erratum or `mstatus.TSR` would break the handler.
pub fn raise_and_return(e: &mut Emitter, inst: Inst, cause: Cause) {
    let (mode, reserved) = (e.iss().handler_mode(cause), e.reserved());
    let csrs = TrapCsrs::of(mode);
    let mut corrupted = e.supported().corrupted_csrs(inst, Some(cause));
    // Ignore an erratum on bit 0 of the epc, which shows only after software has set that bit.
    let is_wrong = |csr| e.supported().wrong_csr_bits(csr) & !u64::from(csr == csrs.epc) != 0;
    if corrupted.any(|csr| [csrs.cause, csrs.epc, csrs.status].contains(&csr))
        || is_wrong(csrs.cause)
        || is_wrong(csrs.epc)
        || mode == Mode::Supervisor && e.iss().csr(Csr::MSTATUS) & status::TSR != 0
    {
        return;
    }
    let handler = e.memory.label(match mode {
        Mode::Machine => "machine_skip",
        _ => "supervisor_skip",
    });
    constant::load_address(e, reserved.resume, e.code_pc(handler, mode));
    e.reserve(4);
    let encoding = e.write_encoding(isa::encode(inst)).encoding;
    e.execute(inst, encoding);
    e.record_execution(inst, Some(cause));
    *e.stats.exceptions.entry(cause).or_default() += 1;
    while e.iss().pc != e.blocks().next_pc() {
        e.step();
    }
    e.taint_mut().set_known(RegFile::Int, reserved.link, false);
    e.taint_mut()
        .set_known(RegFile::Int, reserved.signature, true);
}

/// Ends the block with an interrupt at the ISS's pc.
pub fn take_interrupt(e: &mut Emitter, interrupt: Interrupt, handler: CodeChunk) {
    let interrupted = e.iss().mode;
    *e.stats
        .interrupts
        .entry((interrupt, interrupted))
        .or_default() += 1;
    e.hart_mut().iss.take_interrupt(interrupt);
    enter_handler(e, handler, !e.profile().is_unknown(UnstatedKey::Direct));
}

/// Runs the trap vector on the ISS, and starts the block `handler`. `is_entry_known` says whether
/// every core takes the same entry of the vector.
fn enter_handler(e: &mut Emitter, handler: CodeChunk, is_entry_known: bool) {
    while e.iss().pc != e.value(e.reserved().resume) {
        e.step();
    }
    let (reserved, csrs) = (e.reserved(), TrapCsrs::of(e.iss().mode));
    e.taint_mut()
        .set_known(RegFile::Int, reserved.link, is_entry_known);
    for csr in [csrs.cause, csrs.epc, csrs.value] {
        e.taint_mut().set_csr_tainted(csr, false);
    }
    e.begin_block(handler);
    if e.iss().mode == Mode::Machine {
        e.hart_mut().exposure.is_status_overwritten = false;
        fragment::bookkeeping(e, double_trap::allow_next_trap);
    }
    let no_trap_planned = Inst::i(Op::Addi, reserved.resume, Reg::ZERO, 0);
    fragment::bookkeeping(e, |e| e.emit(no_trap_planned));
}

/// Has the host check what the exception at `pc` left in the CSRs.
pub fn check_exception(e: &mut Emitter, pc: u64) {
    let (link, csrs) = (e.reserved().link, TrapCsrs::of(e.iss().mode));
    for csr in [csrs.cause, csrs.epc, csrs.value, csrs.status] {
        let known = e.known_csr_bits(csr);
        if known != 0 {
            fragment::bookkeeping(e, |e| {
                e.emit(Inst::csr(Op::Csrrs, link, csr, Reg::ZERO));
                log::check(e, link, Quantity::TrapCsr(csr), pc, known);
            });
        }
    }
}

/// The exception that a fetch at `pc` would raise, if the profile makes it certain.
pub fn fetch_fault(e: &Emitter, pc: u64) -> Option<Exception> {
    let translated = e
        .iss()
        .translate(e.memory.simulated(), pc, 2, Access::Fetch);
    translated.err().filter(|exception| exception.certain)
}

/// The physical address of a load from `address`, unless that load would trap.
pub fn load_target(e: &Emitter, address: u64) -> Option<u64> {
    let translated = e
        .iss()
        .translate(e.memory.simulated(), address, 1, Access::Load);
    translated.ok()
}

/// Emits `ecall`s until the hart is in M-mode. Two are enough, because an `ecall` from S-mode is
/// never delegated.
pub fn enter_machine_mode(e: &mut Emitter) {
    loop {
        let cause = match e.iss().mode {
            Mode::Machine => return,
            Mode::Supervisor => Cause::SupervisorEcall,
            Mode::User => Cause::UserEcall,
        };
        let pc = raise(e, isa::encode(Inst::new(Op::Ecall)), cause);
        check_exception(e, pc);
    }
}
