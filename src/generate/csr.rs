//! Random accesses to CSRs, and the retired-instruction counter.

use super::{Draft, values};
use crate::{
    isa::{self, Cause, Csr, File, Inst, Interrupt, Mode, Op, Reg, status::*},
    iss::Outlook,
    profile::Feature,
    program::Quantity,
};

const OPS: [Op; 6] = [
    Op::Csrrw,
    Op::Csrrs,
    Op::Csrrc,
    Op::Csrrwi,
    Op::Csrrsi,
    Op::Csrrci,
];

/// The bits that random code may change. The rest of the program relies on the others.
pub fn free_bits(csr: Csr) -> u64 {
    // Nobody knows when an external interrupt is pending.
    let external = Interrupt::MachineExternal.bit() | Interrupt::SupervisorExternal.bit();
    match csr {
        Csr::MSTATUS | Csr::SSTATUS => SIE | MIE | SPIE | MPIE | SPP | MPP | MXR | TVM | TW | TSR,
        Csr::MIE | Csr::SIE => !external,
        // An `ecall` from S-mode is the way back to M-mode.
        Csr::MEDELEG => !Cause::SupervisorEcall.bit(),
        // The mode, but not the base.
        Csr::MTVEC | Csr::STVEC => 1,
        Csr::FFLAGS
        | Csr::FRM
        | Csr::FCSR
        | Csr::MIDELEG
        | Csr::MCOUNTEREN
        | Csr::SCOUNTEREN
        | Csr::MSCRATCH
        | Csr::SSCRATCH
        | Csr::MEPC
        | Csr::SEPC
        | Csr::MCAUSE
        | Csr::SCAUSE
        | Csr::MTVAL
        | Csr::STVAL => u64::MAX,
        _ => 0,
    }
}

impl Draft<'_> {
    /// A few accesses to one CSR, so that each reads what the one before has left.
    pub(super) fn csr_accesses(&mut self) {
        let Some(csr) = self.choose_csr() else {
            return;
        };
        let count = if free_bits(csr) == 0 { 1 } else { 3 };
        for _ in 0..count {
            self.detail(Feature::Csrs, |g| g.csr_access(csr));
        }
    }

    fn csr_access(&mut self, csr: Csr) {
        let rd = if self.b.dice.chance(0.85) {
            self.b.claim(File::Int)
        } else {
            Reg::ZERO
        };
        let inst = self.csr_instruction(rd, csr);
        self.b.release(File::Int, rd);
        // Counters run on through the waiting loops.
        let known = if csr.is_counter() {
            0
        } else {
            self.b.known_bits(csr)
        };
        self.b.reserve(4);
        let pc = self.b.here();
        if self.attempt(inst) && rd != Reg::ZERO {
            self.b.set_known(rd, known == self.b.xlen.mask());
            self.b.check(rd, Quantity::Csr(csr), pc, known);
        }
    }

    /// Mostly one that the hart may access.
    fn choose_csr(&mut self) -> Option<Csr> {
        let absent = &self.b.profile.choices.absent_csrs;
        if !absent.is_empty() && self.b.dice.chance(0.02) {
            return Some(self.b.dice.pick(absent));
        }
        let level = if self.b.dice.chance(0.1) {
            Mode::Machine
        } else {
            self.b.mode()
        } as u8;
        // Most CSRs can only be read here, and there is more to go wrong in a write.
        let (csrs, writable) = (&self.menu.csrs, &self.menu.writable_csrs);
        let is_written = self.b.dice.chance(0.7) && !writable.is_empty();
        let draws =
            std::iter::repeat_with(|| self.b.dice.pick(if is_written { writable } else { csrs }));
        let defined = |csr: Csr| {
            csr.pmpaddr_number()
                .or(csr.pmpcfg_number().map(|n| 4 * n))
                .is_none_or(|n| n < super::pmp::REGIONS)
        };
        draws
            .take(4)
            .find(|&csr| csr.level() <= level && defined(csr))
    }

    /// A write that changes only free bits and leaves a legal value, one that traps, or else a read.
    fn csr_instruction(&mut self, rd: Reg, csr: Csr) -> Inst {
        let op = self.b.dice.pick(&OPS);
        let source = if op.rs1().is_some() {
            self.b.source(File::Int)
        } else {
            Reg(self.b.dice.below(32) as u8)
        };
        let drawn = Inst::csr(op, rd, csr, source);
        let read = Inst::csr(
            self.b
                .dice
                .pick(&[Op::Csrrs, Op::Csrrc, Op::Csrrsi, Op::Csrrci]),
            rd,
            csr,
            Reg::ZERO,
        );
        let traps = matches!(self.b.outlook(isa::encode(drawn)), Outlook::Traps(_));
        let (old, mut free) = (self.b.csr(csr), free_bits(csr));
        if csr == Csr::MIE && !self.b.profile.choices.timer {
            // Nothing has silenced the timer.
            free &= !Interrupt::MachineTimer.bit();
        }
        if traps && self.b.dice.chance(0.3) {
            return drawn;
        } else if traps || free == 0 || self.b.dice.chance(0.2) {
            return read;
        }

        let operand = if op.rs1().is_some() {
            self.b.value(source)
        } else {
            source.0.into()
        };
        let replaces = matches!(op, Op::Csrrw | Op::Csrrwi);
        let touched = if replaces { operand ^ old } else { operand };
        // Setting or clearing bits of an unknown value may leave an illegal one.
        let unknown = self.b.is_tainted(csr) || self.b.known_bits(csr) == 0;
        if touched & !free == 0
            && (replaces || !unknown)
            && self.b.outlook(isa::encode(drawn)) == Outlook::Retires
        {
            return drawn;
        }
        let wanted = values::integer(&mut self.b.dice) ^ self.b.dice.bits() & 0xff_ffff;
        let new = self.b.iss().legal_write(csr, wanted & free | old & !free);
        // Bit 0 of an epc must drop what is written to it.
        let new = match csr {
            Csr::MEPC | Csr::SEPC => new | self.b.dice.bits() & 1,
            _ => new,
        };
        let (op, operand) = match op {
            Op::Csrrs | Op::Csrrsi if !unknown => (Op::Csrrs, new & !old & free),
            Op::Csrrc | Op::Csrrci if !unknown => (Op::Csrrc, old & !new & free),
            _ => (Op::Csrrw, new),
        };
        let link = self.b.roles.link;
        self.b.load_immediate(link, operand);
        Inst::csr(op, rd, csr, link)
    }

    /// Reads `minstret` round a piece of code. An instruction that traps does not retire.
    pub(super) fn count_retired(&mut self) {
        if !self.b.iss().has_csr(Csr::MINSTRET) {
            return;
        }
        self.b.climb_to_machine_mode();
        let (before, link) = (self.b.claim(File::Int), self.b.roles.link);
        let subject = self.counted_instruction();
        // A halted hart may count what the debugger runs on it.
        self.b.allow_halts(false);
        self.b.set_tainted(Csr::MINSTRET, false);
        self.b
            .emit_racing(Inst::csr(Op::Csrrs, before, Csr::MINSTRET, Reg::ZERO));
        let pc = self.b.here();
        self.attempt(subject);
        self.b
            .emit_racing(Inst::csr(Op::Csrrs, link, Csr::MINSTRET, Reg::ZERO));
        self.b.allow_halts(true);
        self.b.emit(Inst::r(Op::Sub, link, link, before));
        let known = self.b.known_bits(Csr::MINSTRET);
        self.b.check(
            link,
            Quantity::Retired(subject.op.mnemonic().to_owned()),
            pc,
            known,
        );
        self.b.release(File::Int, before);
    }

    fn counted_instruction(&mut self) -> Inst {
        let rd = self.b.fresh(File::Int);
        let data = self.b.roles.data;
        match self.b.dice.below(6) {
            0 => Inst::new(Op::Ecall),
            1 => Inst::new(Op::Ebreak),
            2 => Inst::csr(Op::Csrrw, rd, Csr::MHARTID, data),
            3 => Inst::i(Op::Lw, rd, data, self.b.dice.within(0..=1)),
            _ => {
                let slow = !self.menu.mul_div.is_empty() && self.b.dice.chance(0.5);
                let op = self.b.dice.pick(if slow {
                    &self.menu.mul_div
                } else {
                    &self.menu.alu
                });
                self.with_operands(op, rd, |g| g.b.source(File::Int))
            }
        }
    }
}
