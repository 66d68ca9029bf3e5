//! Branches, jumps and loops whose way the reference simulator knows.

use super::Draft;
use crate::{
    anchor::dataflow::BRANCHES,
    isa::{Cause, File, Inst, Op, Reg},
    iss,
    profile::Feature,
};

impl Draft<'_> {
    /// A branch on earlier results that is `taken`, or is not. Its offset is still to be set.
    fn branch(&mut self, taken: bool) -> Inst {
        let index = self.b.dice.below(BRANCHES.len());
        // With x0 and the right registers, `beq` and `bne` have compressed forms.
        let against_zero = self.b.dice.chance(0.3);
        let rs1 = self.b.source(File::Int);
        let rs2 = if against_zero {
            Reg::ZERO
        } else {
            self.b.source(File::Int)
        };
        let goes = iss::branch_taken(
            BRANCHES[index],
            self.b.value(rs1),
            self.b.value(rs2),
            self.b.xlen,
        );
        Inst::b(BRANCHES[index ^ usize::from(goes != taken)], rs1, rs2, 0)
    }

    pub(super) fn branch_not_taken(&mut self) {
        self.b.reserve(4);
        let imm = self.b.offset_to(self.b.guard());
        let inst = Inst {
            imm,
            ..self.branch(false)
        };
        self.emit_drawn(inst);
    }

    /// Ends the block with a taken branch, a `jal` or a `jalr`.
    pub(super) fn leave_block(&mut self) {
        let rd = self.link_register();
        self.b.reserve(32);
        let reach = self.b.dice.pick(&[250, 2000, 4000]);
        let near = self
            .b
            .dice
            .chance(0.7)
            .then(|| self.b.plan_near_block(reach))
            .flatten();
        let is_near = near.is_some();
        let next = near.unwrap_or_else(|| self.b.plan_block(0));
        let target = self.b.code_pc(next.next, self.b.mode());
        let drawn = match self.b.dice.below(4) {
            0..=2 if is_near => Inst {
                imm: self.b.offset_to(target),
                ..self.branch(true)
            },
            0 | 1 => {
                let (base, offset) = (
                    self.b.fresh(File::Int),
                    self.b.dice.pick(&[0, 0, 1, -4, 2047, -2048]),
                );
                // `jalr` drops the lowest bit of its sum.
                let odd = u64::from(self.b.dice.chance(0.2));
                self.b.load_address(
                    base,
                    (target + odd).wrapping_sub(offset as u64) & self.b.xlen.mask(),
                );
                self.b.skip_fold(File::Int, base);
                Inst::i(Op::Jalr, rd, base, offset)
            }
            _ => Inst::jal(rd, self.b.offset_to(target)),
        };
        if self.b.avoids(drawn, None) {
            self.b.jump_to(next, Reg::ZERO);
        } else {
            self.b.pass_control(drawn, next);
        }
    }

    /// x1 as a link register drives the return-address stack.
    fn link_register(&mut self) -> Reg {
        match self.b.dice.below(3) {
            0 => self.b.fresh(File::Int),
            1 if self.b.is_free(File::Int, Reg::RA) => {
                self.b.fold(File::Int, Reg::RA);
                Reg::RA
            }
            _ => Reg::ZERO,
        }
    }

    /// Code that runs warm: from the instruction cache, with trained predictors.
    pub(super) fn counted_loop(&mut self) {
        const PIECES: usize = 8;
        const BODY_BYTES: u64 = 96;
        /// The longest piece with its operands and folds, and the end of the loop.
        const SPARE_BYTES: u64 = 96;
        self.b.fold_all();
        let counter = self.b.claim(File::Int);
        let rounds = self.b.dice.within(2..=8);
        self.b.load_immediate(counter, rounds as u64);
        self.b.reserve(BODY_BYTES + SPARE_BYTES);
        let start = self.b.here();
        for _ in 0..=self.b.dice.below(PIECES) {
            let (feature, write): (_, fn(&mut Self)) = match self.b.dice.below(6) {
                0 => (Feature::MulDiv, Self::mul_div),
                1 | 2 => (Feature::PrivateMemory, Self::loop_access),
                _ => (Feature::Arithmetic, Self::arithmetic),
            };
            self.detail(feature, write);
            self.b.fold_all();
            if self.b.here() - start > BODY_BYTES {
                break;
            }
        }
        self.b.emit(Inst::i(Op::Addi, counter, counter, -1));
        self.b.emit(Inst::b(
            Op::Bne,
            counter,
            Reg::ZERO,
            self.b.offset_to(start),
        ));
        self.b.run_to_here();
        self.b.release(File::Int, counter);
    }

    /// Its address is the same in every round.
    fn loop_access(&mut self) {
        let (data, xlen) = (self.b.roles.data, self.b.xlen);
        let offset = self.b.dice.multiple_below(8, 32) as i32;
        let inst = match self.b.dice.below(2) {
            0 => Inst::i(xlen.load(), self.b.fresh(File::Int), data, offset),
            _ => Inst::s(
                self.b.dice.pick(&[Op::Sb, Op::Sh, Op::Sw]),
                data,
                self.b.source(File::Int),
                offset,
            ),
        };
        self.emit_drawn(inst);
    }

    /// Jumps to `target`, if a fetch there must fault or the jump itself must.
    pub(super) fn jump_into_fault(&mut self, target: u64) {
        let cause = match self.b.fetch_fault(target) {
            _ if !target.is_multiple_of(self.b.instruction_alignment()) => Cause::FetchMisaligned,
            Some(fault) => fault.cause,
            None => return,
        };
        let (rd, base) = (self.link_register(), self.b.fresh(File::Int));
        let encoding = self.b.encode(Inst::i(Op::Jalr, rd, base, 0));
        if self.may_raise(encoding, cause) {
            self.b.load_address(base, target);
            let pc = self.b.raise(encoding, cause);
            self.b.check_exception(pc);
        }
    }
}
