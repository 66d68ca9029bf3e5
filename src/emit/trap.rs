//! Planned traps. Each ends a block, and the trap vector leads on to the next (firmware/vector.s).

use super::{Builder, Lane};
use crate::{
    isa::{self, Cause, Csr, Inst, Interrupt, Mode, Op, Reg},
    iss::{Access, Exception, Step},
    program::Quantity,
};

/// The CSRs of the mode that handles a trap.
#[derive(Clone, Copy)]
pub struct TrapCsrs {
    pub status: Csr,
    pub vector: Csr,
    pub cause: Csr,
    pub epc: Csr,
    pub value: Csr,
    pub pending: Csr,
}

impl TrapCsrs {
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

impl Builder<'_> {
    /// Plans the block that the next trap, which `handler` takes, leads to.
    pub fn expect_trap(&mut self, handler: Mode) -> Lane {
        let next = self.plan_block(0);
        self.scaffold(|b| b.load_address(b.roles.resume, b.code_pc(next.next, handler)));
        next
    }

    /// Ends the block with an instruction that raises `cause`, and gives its pc. For a fault of a
    /// fetch, the instruction is the jump before it. The caller goes on with [`Self::check_exception`].
    pub fn raise(&mut self, encoding: u32, cause: Cause) -> u64 {
        let next = self.expect_trap(self.iss().handler_mode(cause));
        self.reserve(4);
        let inst = isa::decode(encoding, self.xlen);
        let pc = self.place_encoded(encoding).pc;
        self.note_operands(inst.unwrap_or(Inst::NOP));
        match (self.execute(encoding), inst) {
            (Step::Retired, Some(jump)) => {
                self.retired(jump, true);
                self.harts[self.current].iss.step(&mut self.memory);
                self.cover_instruction(jump, Some(cause));
            }
            (_, Some(inst)) => self.ran(inst, Some(cause)),
            (_, None) => self.count_instruction(),
        }
        *self.reach.exceptions.entry(cause).or_default() += 1;
        self.arrive(next);
        if self.csr(TrapCsrs::of(self.mode()).vector) & 1 == 1 {
            // Exceptions take the first entry of the table.
            self.scaffold(|b| b.mix(b.roles.link));
        }
        pc
    }

    /// Ends the block with an interrupt at the reference simulator's pc.
    pub fn interrupt(&mut self, interrupt: Interrupt, next: Lane) {
        *self
            .reach
            .interrupts
            .entry((interrupt, self.mode()))
            .or_default() += 1;
        self.hart_mut().iss.take_interrupt(interrupt);
        self.arrive(next);
    }

    fn arrive(&mut self, next: Lane) {
        const VECTOR_STEPS: usize = 3;
        for _ in 0..VECTOR_STEPS {
            self.step();
        }
        self.set_known(self.roles.link, true);
        let csrs = TrapCsrs::of(self.mode());
        for csr in [csrs.cause, csrs.epc, csrs.value] {
            self.set_tainted(csr, false);
        }
        self.enter(next);
        self.scaffold(|b| b.emit(Inst::i(Op::Addi, b.roles.resume, Reg::ZERO, 0)));
    }

    /// Has the host check what the exception at `pc` left in the CSRs.
    pub fn check_exception(&mut self, pc: u64) {
        let csrs = TrapCsrs::of(self.mode());
        for csr in [csrs.cause, csrs.epc, csrs.value, csrs.status] {
            let known = self.known_bits(csr);
            if known != 0 {
                self.scaffold(|b| {
                    b.emit(Inst::csr(Op::Csrrs, b.roles.link, csr, Reg::ZERO));
                    b.check(b.roles.link, Quantity::TrapCsr(csr), pc, known);
                });
            }
        }
    }

    /// What a fetch at `pc` would raise, if the profile settles that it does.
    pub fn fetch_fault(&self, pc: u64) -> Option<Exception> {
        let fault = self
            .iss()
            .translate(&self.memory, pc, 2, Access::Fetch)
            .err();
        fault.filter(|exception| exception.certain)
    }

    /// Climbs to M-mode. An `ecall` from S-mode is never delegated.
    pub fn climb_to_machine_mode(&mut self) {
        while self.mode() != Mode::Machine {
            let cause = if self.mode() == Mode::User {
                Cause::UserEcall
            } else {
                Cause::SupervisorEcall
            };
            let pc = self.raise(isa::encode(Inst::new(Op::Ecall)), cause);
            self.check_exception(pc);
        }
    }
}
