//! Code that is rewritten while the program runs. It counts only after a `fence.i` on its own hart.

use super::Draft;
use crate::{
    anchor::sync::Flag,
    isa::{self, Extension, File, Inst, Op, Reg, fence},
    profile::Feature,
    program::coverage::Area,
};

const INSTRUCTIONS: u64 = 3;

impl Draft<'_> {
    pub(super) fn can_patch(&self) -> bool {
        self.b.profile.isa.has(Extension::Zifencei) && !self.b.avoids(Inst::new(Op::FenceI), None)
    }

    /// It changes the signature alone, so a stale copy shows there.
    fn patch_instruction(&mut self) -> Inst {
        let (op, signature) = (
            self.b.dice.pick(&[Op::Addi, Op::Xori]),
            self.b.roles.signature,
        );
        Inst::i(op, signature, signature, self.b.dice.within(-2048..=2047))
    }

    fn new_patch(&mut self) -> Option<u64> {
        let mut code: Vec<_> = (0..INSTRUCTIONS)
            .map(|_| self.patch_instruction())
            .collect();
        code.push(Inst::i(Op::Jalr, Reg::ZERO, self.b.roles.link, 0));
        let (patch, cache) = (self.b.place_patch(&code)?, self.b.profile.cache);
        let set = patch % cache.way_bytes / cache.line_bytes;
        self.b
            .cover(Area::InstructionPairs, &[Op::FenceI as u32, set as u32]);
        Some(patch)
    }

    /// A `fence.i` is dear, so one serves several routines.
    fn new_patches(&mut self) -> Vec<u64> {
        let count = self.b.dice.within(2..=6);
        (0..count)
            .filter_map(|_| self.detail(Feature::CodePatching, Self::new_patch)?)
            .collect()
    }

    fn call_patches(&mut self, patches: &[u64]) {
        for &patch in patches {
            let call = self.b.call_to(patch);
            self.b.emit(call);
            self.b.run_to_here();
        }
    }

    fn rewrite_patches(&mut self, patches: &[u64]) {
        for &patch in patches {
            let (source, link) = (self.b.fresh(File::Int), self.b.roles.link);
            let encoding = isa::encode(self.patch_instruction());
            let index = self.b.dice.multiple_below(1, INSTRUCTIONS);
            self.b.load_immediate(source, encoding as i32 as u64);
            self.b.load_address(link, patch);
            self.b.emit(Inst::s(Op::Sw, link, source, 4 * index as i32));
        }
    }

    pub(super) fn patch_own_code(&mut self) {
        if self.can_patch() {
            let patches = self.new_patches();
            self.call_patches(&patches);
            self.rewrite_patches(&patches);
            self.b.emit(Inst::new(Op::FenceI));
            self.call_patches(&patches);
        }
    }

    /// `runner` runs its code, so that its caches hold it, and again after `writer` has changed it.
    pub(super) fn patch_remote_code(&mut self, writer: usize, runner: usize) {
        let (ready, written) = (Flag::new(&mut self.b), Flag::new(&mut self.b));
        let patches = self.new_patches();
        self.b.select(runner);
        self.call_patches(&patches);
        self.b.emit(Inst::fence(fence::RW, fence::W));
        ready.signal(&mut self.b);

        self.b.select(writer);
        ready.wait(&mut self.b);
        self.rewrite_patches(&patches);
        self.b.emit(Inst::fence(fence::W, fence::W));
        written.signal(&mut self.b);

        self.b.select(runner);
        written.wait(&mut self.b);
        self.b.emit(Inst::fence(fence::R, fence::RW));
        self.b.emit(Inst::new(Op::FenceI));
        self.call_patches(&patches);
    }
}
