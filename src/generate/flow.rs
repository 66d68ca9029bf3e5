//! Branches and jumps whose way the reference simulator knows.

use super::Draft;
use crate::{
    anchor::dataflow::BRANCHES,
    isa::{Cause, File, Inst, Op, Reg},
    iss,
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
