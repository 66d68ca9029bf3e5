//! Random instances of compressed forms.
//!
//! Other code is compressed where it happens to fit, which seldom reaches the forms with narrow fields.

use super::Draft;
use crate::{
    emit::map::PRIVATE_BYTES,
    isa::{Class, File, Inst, Op, Reg},
};

impl Draft<'_> {
    pub(super) fn compressed(&mut self) {
        if self.menu.compressed.is_empty() {
            return;
        }
        let form = self.b.dice.pick(&self.menu.compressed);
        let (half, inst) = form.random(self.b.xlen, || self.b.dice.bits() as u16);
        let op = inst.op;
        let accesses = matches!(op.class(), Class::Load | Class::Store);
        // Jumps, branches and `c.ebreak` need a target or a handler, and come with the other such code.
        let straight = accesses || matches!(op.class(), Class::Alu | Class::Upper);
        if !straight || !self.can_use(inst, accesses) || self.b.avoids(inst, None) {
            return;
        }
        for (file, reg) in [
            (op.rs1().filter(|_| !accesses), inst.rs1),
            (op.rs2(), inst.rs2),
        ] {
            if let Some(file) = file {
                self.b.record_source(file, reg);
            }
        }
        if let Some(file) = op.rd() {
            self.b.fold(file, inst.rd);
        }
        if accesses {
            let offset = self.b.dice.multiple_below(op.size() as u64, PRIVATE_BYTES) as i32;
            self.b.fold(File::Int, inst.rs1);
            self.b.emit(Inst::i(
                Op::Addi,
                inst.rs1,
                self.b.roles.data,
                offset - inst.imm,
            ));
            self.b.skip_fold(File::Int, inst.rs1);
        }
        self.b.emit_encoded(inst, half.into());
    }

    fn can_use(&self, inst: Inst, sets_base: bool) -> bool {
        let (op, b) = (inst.op, &self.b);
        let writable =
            |file: File| b.is_free(file, inst.rd) || file == File::Int && inst.rd == Reg::ZERO;
        let base = |file| {
            if sets_base {
                b.is_free(file, inst.rs1)
            } else {
                b.is_readable(file, inst.rs1)
            }
        };
        op.rd().is_none_or(writable)
            && op.rs1().is_none_or(base)
            && op.rs2().is_none_or(|file| b.is_readable(file, inst.rs2))
    }
}
