//! Floating-point arithmetic.

use super::{Draft, setup::Constant};
use crate::isa::{Csr, Extension, File, Inst, Op, Reg, rounding};

impl Draft<'_> {
    pub(super) fn float(&mut self) {
        if self.menu.float.is_empty() {
            return;
        }
        let op = self.b.dice.pick(&self.menu.float);
        let inst = self.float_instruction(op);
        self.emit_drawn(inst);
        // The flags only accrue, so each would soon be stuck at one.
        let flags = Inst::csr(Op::Csrrw, self.b.roles.link, Csr::FFLAGS, Reg::ZERO);
        if self.b.dice.chance(0.4) && !self.b.is_tainted(Csr::FFLAGS) {
            self.b.emit(flags);
            self.b.mix(self.b.roles.link);
        }
    }

    /// Draws operands and a rounding mode, and may load some of the operands first.
    pub(super) fn float_instruction(&mut self, op: Op) -> Inst {
        let mut inst = Inst::new(op);
        // The conversions between the two formats are both of the D extension.
        let single = op == Op::FcvtDS || op.extension() == Extension::F;
        let mut loaded = Vec::new();
        for file in [op.rs1(), op.rs2(), op.rs3()] {
            if file == Some(File::Float) && self.b.dice.chance(0.5) {
                let reg = self.b.claim(File::Float);
                self.load_float_constant(reg, single);
                self.b.skip_fold(File::Float, reg);
                loaded.push(reg);
            }
        }
        for &reg in &loaded {
            self.b.release(File::Float, reg);
        }
        if let Some(file) = op.rd() {
            inst.rd = self.b.fresh(file);
        }
        for (file, field) in [
            (op.rs3(), &mut inst.rs3),
            (op.rs2(), &mut inst.rs2),
            (op.rs1(), &mut inst.rs1),
        ] {
            if let Some(file) = file {
                *field = loaded.pop().unwrap_or_else(|| self.b.source(file));
            }
        }
        if op.has_rounding_mode() {
            let mode = self.b.dice.below(7) as u8;
            inst.rm = if mode <= rounding::NEAREST_AWAY {
                mode
            } else {
                rounding::DYNAMIC
            };
        }
        inst
    }

    pub(super) fn load_float_constant(&mut self, rd: Reg, single: bool) {
        let has_double = self.b.profile.isa.has(Extension::D);
        let (op, kind) = match (has_double, single) {
            (true, false) => (Op::Fld, Constant::Double),
            // A few of the singles in memory have a broken box.
            (true, true) if self.b.dice.chance(0.5) => (Op::Fld, Constant::Single),
            _ => (Op::Flw, Constant::Single),
        };
        let offset = self.constant(kind);
        self.b.emit(Inst::i(op, rd, self.b.roles.data, offset));
    }
}
