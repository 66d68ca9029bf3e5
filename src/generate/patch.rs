//! Code that is rewritten while the program runs. It counts only after a `fence.i` on its own hart.

use super::Draft;
use crate::{
    anchor::sync::Flag,
    isa::{self, Extension, File, Inst, Op, Reg, fence},
};

const INSTRUCTIONS: u64 = 3;

impl Draft<'_> {
    pub(super) fn can_patch(&self) -> bool {
        self.b.profile.isa.has(Extension::Zifencei) && !self.b.avoids(Inst::new(Op::FenceI), None)
    }

    /// It changes the signature alone, so a stale copy shows there.
    fn patch_instruction(&mut self) -> u32 {
        let (op, signature) = (
            self.b.dice.pick(&[Op::Addi, Op::Xori]),
            self.b.roles.signature,
        );
        isa::encode(Inst::i(
            op,
            signature,
            signature,
            self.b.dice.within(-2048..=2047),
        ))
    }

    pub(super) fn preset_patch(&mut self) {
        let start = self.b.map.patch(self.b.hart_id());
        for index in 0..INSTRUCTIONS {
            let encoding = self.patch_instruction();
            self.b.preset(start + 4 * index, &encoding.to_le_bytes());
        }
        let back = isa::encode(Inst::i(Op::Jalr, Reg::ZERO, self.b.roles.link, 0));
        self.b.preset(start + 4 * INSTRUCTIONS, &back.to_le_bytes());
    }

    fn call_patch(&mut self) {
        let call = self.b.call_to(self.b.map.patch(self.b.hart_id()));
        self.b.emit(call);
        self.b.run_to_here();
    }

    fn rewrite_patch(&mut self, owner: usize) {
        let (source, link) = (self.b.fresh(File::Int), self.b.roles.link);
        let (encoding, index) = (
            self.patch_instruction(),
            self.b.dice.multiple_below(1, INSTRUCTIONS),
        );
        self.b.load_immediate(source, encoding as i32 as u64);
        self.b.load_address(link, self.b.map.patch(owner));
        self.b.emit(Inst::s(Op::Sw, link, source, 4 * index as i32));
    }

    pub(super) fn patch_own_code(&mut self) {
        if self.can_patch() {
            self.call_patch();
            self.rewrite_patch(self.b.hart_id());
            self.b.emit(Inst::new(Op::FenceI));
            self.call_patch();
        }
    }

    /// `runner` runs its code, so that its caches hold it, and again after `writer` has changed it.
    pub(super) fn patch_remote_code(&mut self, writer: usize, runner: usize) {
        let (ready, written) = (Flag::new(&mut self.b), Flag::new(&mut self.b));
        self.b.select(runner);
        self.call_patch();
        self.b.emit(Inst::fence(fence::RW, fence::W));
        ready.signal(&mut self.b);

        self.b.select(writer);
        ready.wait(&mut self.b);
        self.rewrite_patch(runner);
        self.b.emit(Inst::fence(fence::W, fence::W));
        written.signal(&mut self.b);

        self.b.select(runner);
        written.wait(&mut self.b);
        self.b.emit(Inst::fence(fence::R, fence::RW));
        self.b.emit(Inst::new(Op::FenceI));
        self.call_patch();
    }
}
