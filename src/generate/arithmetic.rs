//! Integer arithmetic.

use super::{Draft, setup::Constant, values};
use crate::{
    isa::{File, Inst, Op, Reg},
    profile::Feature,
};

impl Draft<'_> {
    pub(super) fn arithmetic(&mut self) {
        let op = self.b.dice.pick(&self.menu.alu);
        self.compute(op);
    }

    pub(super) fn mul_div(&mut self) {
        if self.menu.mul_div.is_empty() {
            return;
        }
        if self.b.dice.chance(0.3) {
            self.detail(Feature::Arithmetic, Self::edge_value);
        }
        let op = self.b.dice.pick(&self.menu.mul_div);
        if self.b.dice.chance(0.15) {
            return self.extreme_operands(op);
        }
        self.compute(op);
    }

    /// The special cases of multiplication and division take two rare operands at once.
    fn extreme_operands(&mut self, op: Op) {
        let [rs1, rs2] = values::extreme_pair(&mut self.b.dice).map(|value| {
            let reg = self.b.claim(File::Int);
            self.b.load_immediate(reg, value);
            self.b.skip_fold(File::Int, reg);
            reg
        });
        let rd = self.b.fresh(File::Int);
        self.emit_drawn(Inst::r(op, rd, rs1, rs2));
        self.b.release(File::Int, rs1);
        self.b.release(File::Int, rs2);
    }

    /// Random results drift towards zero and one, so fresh operands keep coming in.
    pub(super) fn edge_value(&mut self) {
        let rd = self.b.fresh(File::Int);
        let offset = self.constant(Constant::Integer);
        self.b
            .emit(Inst::i(self.b.xlen.load(), rd, self.b.roles.data, offset));
        self.b.skip_fold(File::Int, rd);
    }

    /// A slow result that nothing reads. It must not land on top of the next one in its register.
    pub(super) fn overwritten_result(&mut self) {
        if self.menu.mul_div.is_empty() {
            return;
        }
        let rd = self.b.fresh(File::Int);
        for ops in [&self.menu.mul_div, &self.menu.alu] {
            let op = self.b.dice.pick(ops);
            let inst = self.with_operands(op, rd, |g| g.b.source(File::Int));
            self.emit_drawn(inst);
        }
    }

    fn compute(&mut self, op: Op) {
        // A write to x0 must be lost, also on a bypass.
        let rd = if self.b.dice.below(64) == 0 {
            Reg::ZERO
        } else {
            self.b.fresh(File::Int)
        };
        let inst = self.with_operands(op, rd, |g| g.b.source(File::Int));
        // With x0 as destination, the base instructions are hints, which extensions give meanings.
        if rd != Reg::ZERO || self.menu.mul_div.contains(&op) || op == Op::Sub {
            self.emit_drawn(inst);
        }
    }

    /// An integer instruction with a random immediate, and sources from `source`.
    pub(super) fn with_operands(
        &mut self,
        op: Op,
        rd: Reg,
        mut source: impl FnMut(&mut Self) -> Reg,
    ) -> Inst {
        let mut inst = Inst::r(op, rd, Reg::ZERO, Reg::ZERO);
        if op.rs1().is_some() {
            inst.rs1 = source(self);
        }
        if op.rs2().is_some() {
            inst.rs2 = source(self);
        } else {
            inst.imm = values::immediate(&mut self.b.dice, op.immediates(self.b.xlen));
        }
        inst
    }
}
