//! Instructions that are meant to trap. Page and PMP faults come with paging and PMP.

use super::Draft;
use crate::{
    emit::map::PAGE,
    isa::{self, Cause, Csr, Inst, Mode, Op, status},
    iss::Outlook,
};

impl Draft<'_> {
    pub(super) fn exception(&mut self) {
        match self.b.dice.below(9) {
            0 => drop(self.attempt(Inst::new(Op::Ecall))),
            1 => drop(self.attempt(Inst::new(Op::Ebreak))),
            2 => self.illegal_encoding(),
            3 => self.barred_instruction(),
            4 | 5 => self.touch_hole(),
            6 => self.misaligned_jump(),
            7 => self.float_while_off(),
            _ => self.misaligned_access(),
        }
    }

    /// Reserved encodings need not trap. These two always do.
    fn illegal_encoding(&mut self) {
        let encoding = self.b.dice.pick(&[0, u32::MAX]);
        let cause = Cause::IllegalInstruction;
        if matches!(self.b.outlook(encoding), Outlook::Traps(_)) && self.may_raise(encoding, cause)
        {
            let pc = self.b.raise(encoding, cause);
            self.b.check_exception(pc);
        }
    }

    /// An instruction that the mode, or `TVM`, `TW` or `TSR`, does not allow.
    fn barred_instruction(&mut self) {
        let inst = Inst::new(
            self.b
                .dice
                .pick(&[Op::Mret, Op::Sret, Op::Wfi, Op::SfenceVma]),
        );
        if matches!(self.b.outlook(isa::encode(inst)), Outlook::Traps(_)) {
            self.attempt(inst);
        }
    }

    fn touch_hole(&mut self) {
        let Some(hole) = self.b.profile.memory.hole else {
            return;
        };
        let address = hole + self.b.dice.multiple_below(8, PAGE);
        if self.b.dice.chance(0.3) {
            self.jump_into_fault(address);
        } else {
            let op = self.memory_op();
            self.access(op, address);
        }
    }

    /// It traps only on a core without compressed instructions.
    fn misaligned_jump(&mut self) {
        self.jump_into_fault(self.b.guard() + 2);
    }

    fn float_while_off(&mut self) {
        if self.menu.float.is_empty() {
            return;
        }
        if self.b.mode() == Mode::User {
            self.b.climb_to_machine_mode();
        }
        let op = self.b.dice.pick(&self.menu.float);
        let inst = self.float_instruction(op);
        let csr = if self.b.mode() == Mode::Machine {
            Csr::MSTATUS
        } else {
            Csr::SSTATUS
        };
        // A snapshot should not have to read registers that are switched off.
        self.b.allow_halts(false);
        self.b.update_csr(Op::Csrrc, csr, status::FS);
        self.attempt_then(inst, |g| g.b.update_csr(Op::Csrrs, csr, status::FS));
        self.b.allow_halts(true);
    }
}
