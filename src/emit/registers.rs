//! Choosing registers, and folding their results into the signature.

use super::{
    Builder,
    map::SCRATCH_OFFSET,
    taint::{FileTaint, bit, members},
};
use crate::{
    isa::{Extension, File, Inst, Op, Reg, Xlen},
    program::StepSet,
};

impl Builder<'_> {
    fn taint(&self, file: File) -> &FileTaint {
        &self.hart().taint[file]
    }

    fn taint_mut(&mut self, file: File) -> &mut FileTaint {
        &mut self.hart_mut().taint[file]
    }

    /// A register to overwrite. It may emit code that changes the signature and `link`, so choose
    /// destinations before sources.
    pub fn fresh(&mut self, file: File) -> Reg {
        let recalled = self.recall_destination(file);
        let reg = recalled.unwrap_or_else(|| self.draw_destination(file));
        self.record_destination(file, reg);
        self.fold(file, reg);
        reg
    }

    fn draw_destination(&mut self, file: File) -> Reg {
        let taint = self.taint(file);
        let (free, junk, folded) = (taint.free(), !taint.known, !taint.unfolded);
        let choice = self.luck.below(8);
        let from = match (free & junk, free & folded) {
            (junk @ 1.., _) if choice < 5 => junk,
            (_, folded @ 1..) if choice < 7 => folded,
            _ => free,
        };
        Reg(self.luck.member(from))
    }

    /// A fresh register that stays the caller's until it is released. Its old value is no source.
    pub fn claim(&mut self, file: File) -> Reg {
        let reg = self.fresh(file);
        self.hold(file, reg)
    }

    /// A claimed register that holds `address`. A wrong one shows in what is accessed through it.
    pub fn claim_pointer(&mut self, address: u64) -> Reg {
        let spare = self.untouched_register(File::Int);
        let reg = spare.unwrap_or_else(|| self.draw_destination(File::Int));
        self.fold(File::Int, reg);
        self.hold(File::Int, reg);
        self.load_address(reg, address);
        self.skip_fold(File::Int, reg);
        reg
    }

    fn hold(&mut self, file: File, reg: Reg) -> Reg {
        let taint = self.taint_mut(file);
        taint.held |= bit(reg);
        taint.set_known(reg, false);
        reg
    }

    pub fn release(&mut self, file: File, reg: Reg) {
        self.taint_mut(file).held &= !bit(reg);
    }

    pub fn is_free(&self, file: File, reg: Reg) -> bool {
        self.taint(file).free() & bit(reg) != 0
    }

    pub fn free_registers(&self, file: File) -> u32 {
        self.taint(file).free().count_ones()
    }

    pub fn is_readable(&self, file: File, reg: Reg) -> bool {
        let taint = self.taint(file);
        taint.known & taint.readable & bit(reg) != 0
    }

    /// A known register, often the latest result, to exercise the bypass network.
    pub fn source(&mut self, file: File) -> Reg {
        let recalled = self.recall_source(file);
        let reg = recalled.unwrap_or_else(|| self.draw_source(file));
        // Callers look at its value before they emit anything, so it must not be given another.
        self.give(file, reg, self.held_value(file, reg));
        self.record_source(file, reg);
        reg
    }

    fn draw_source(&mut self, file: File) -> Reg {
        let latest = Reg(self.taint(file).last_written);
        if self.luck.below(4) == 0 && self.is_readable(file, latest) {
            return latest;
        }
        let taint = self.taint(file);
        let known = taint.known & taint.readable;
        Reg(self.luck.member(known))
    }

    /// The racing steps that the value of a register depends on.
    pub fn sources(&self, file: File, reg: Reg) -> StepSet {
        self.taint(file).sources[reg.index()]
    }

    pub fn set_sources(&mut self, file: File, reg: Reg, steps: StepSet) {
        if file == File::Float || reg != Reg::ZERO {
            self.taint_mut(file).sources[reg.index()] = steps;
        }
    }

    /// Steps are numbered anew in each section.
    pub fn forget_sources(&mut self) {
        for file in [File::Int, File::Float] {
            self.taint_mut(file).sources.fill(StepSet::default());
        }
    }

    /// Overrules what tracking says of an integer register.
    pub fn set_known(&mut self, reg: Reg, known: bool) {
        self.taint_mut(File::Int).set_known(reg, known);
    }

    /// Says that a wrong value in `reg` shows in some other way than in the signature.
    pub fn skip_fold(&mut self, file: File, reg: Reg) {
        self.taint_mut(file).unfolded &= !bit(reg);
    }

    /// Folds a result into the signature, unless it is there already.
    pub fn fold(&mut self, file: File, reg: Reg) {
        if self.taint(file).unfolded & bit(reg) == 0 {
            return;
        }
        self.skip_fold(file, reg);
        let link = self.roles.link;
        let double = self.profile.isa.has(Extension::D);
        match (file, double, self.xlen) {
            (File::Int, ..) => return self.mix(reg),
            (File::Float, false, _) => self.emit(Inst::r(Op::FmvXW, link, reg, Reg::ZERO)),
            (File::Float, true, Xlen::Rv64) => self.emit(Inst::r(Op::FmvXD, link, reg, Reg::ZERO)),
            (File::Float, true, Xlen::Rv32) => {
                self.emit(Inst::s(Op::Fsd, self.roles.data, reg, SCRATCH_OFFSET));
                self.emit(Inst::i(Op::Lw, link, self.roles.data, SCRATCH_OFFSET));
                self.mix(link);
                self.emit(Inst::i(Op::Lw, link, self.roles.data, SCRATCH_OFFSET + 4));
            }
        }
        self.mix(link);
    }

    pub fn fold_all(&mut self) {
        for file in [File::Int, File::Float] {
            for reg in members(self.taint(file).unfolded) {
                self.fold(file, reg);
            }
        }
    }

    /// Mixes a known integer into the signature. The operations vary, so that errors do not cancel.
    pub fn mix(&mut self, reg: Reg) {
        let op = self.luck.pick(&[Op::Add, Op::Add, Op::Xor, Op::Sub]);
        self.emit(Inst::r(op, self.roles.signature, self.roles.signature, reg));
    }

    /// Gives every tainted register a known value.
    pub(super) fn scrub(&mut self) {
        for reg in members(!self.taint(File::Int).known) {
            self.emit(Inst::i(Op::Addi, reg, self.roles.signature, reg.0.into()));
        }
        let floats = self.taint(File::Float);
        for reg in members(floats.pool & !floats.known) {
            self.emit(Inst::r(Op::FmvWX, reg, self.roles.signature, Reg::ZERO));
        }
    }
}
