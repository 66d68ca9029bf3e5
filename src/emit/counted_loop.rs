//! Counted loops. Their later iterations run from the instruction cache, with trained predictors.
//!
//! All results are folded (hashed into the signature register) before the loop and at the end of
//! each iteration. The body lies in one block, and taints no register that it reads before writing.
//! So every iteration leaves the same registers tainted, and later ones need only compute values.

use std::ops::Range;

use super::{constant, emitter::Emitter, operand, signature};
use crate::isa::{self, Inst, Op, Reg, RegFile};

/// The largest size of a loop, from the start of its body to its backward branch.
pub const MAX_LOOP_BYTES: u64 = 400;
/// An instruction that hits in the cache is taken to run this many times faster than a cold one.
const WARM_SPEEDUP: u64 = 3;

/// A loop whose body is being written.
pub struct CountedLoop {
    /// The register that counts the iterations, from 0 up.
    counter: Reg,
    /// The pc of the body's first instruction.
    start_pc: u64,
    /// The hart's count of executed instructions at the start of the body.
    executed_before: u64,
    /// The pcs in the body that the ISS skips.
    unsimulated: Vec<Range<u64>>,
}

impl CountedLoop {
    /// Claims and clears a counter register, and starts a loop's body at the next instruction.
    pub fn begin(e: &mut Emitter) -> Self {
        let counter = operand::claim(e, RegFile::Int);
        constant::load_immediate(e, counter, 0);
        e.taint_mut().skip_fold(RegFile::Int, counter);
        signature::fold_all(e);
        e.reserve(MAX_LOOP_BYTES);
        e.hart_mut().recent.set_looping(true);
        Self {
            counter,
            start_pc: e.blocks().next_pc(),
            executed_before: e.executed(),
            unsimulated: Vec::new(),
        }
    }

    /// The size of the code that has been written since the body began.
    pub fn body_bytes(&self, e: &Emitter) -> u64 {
        e.blocks().next_pc() - self.start_pc
    }

    /// The number of instructions that the hart has run since the body began.
    pub fn body_instructions(&self, e: &Emitter) -> u64 {
        e.executed() - self.executed_before
    }

    /// Adds `code` to the loop's body, uncompressed. The ISS skips it in every iteration, so it
    /// must write no register but the link register.
    pub fn emit_unsimulated(&mut self, e: &mut Emitter, code: &[Inst]) {
        let start = e.blocks().next_pc();
        for &inst in code {
            e.stats.count(inst.op);
            e.write_encoding(isa::encode(inst));
            e.hart_mut().track_result(inst, false);
        }
        let end = e.blocks().next_pc();
        e.hart_mut().iss.pc = end;
        self.unsimulated.push(start..end);
    }

    /// Emits the loop's branch, and runs the later iterations on the ISS. `visit` sees each
    /// instruction before it runs.
    pub fn end(
        self,
        e: &mut Emitter,
        iterations: usize,
        mut visit: impl FnMut(&mut Emitter, Inst),
    ) {
        let (counter, link) = (self.counter, e.reserved().link);
        signature::fold_all(e);
        e.emit(Inst::i(Op::Addi, counter, counter, 1));
        e.emit(Inst::i(Op::Slti, link, counter, iterations as i32));
        let back = e.blocks().offset_to_pc(self.start_pc);
        e.emit(Inst::b(Op::Bne, link, Reg::ZERO, back));
        assert!(
            self.body_bytes(e) <= MAX_LOOP_BYTES,
            "a loop left its block"
        );

        e.hart_mut().recent.set_looping(false);

        let mut repeated = 0;
        while let Some((inst, encoding)) = e.pending_instruction() {
            if let Some(skipped) = self.unsimulated.iter().find(|pcs| pcs.start == e.iss().pc) {
                e.hart_mut().iss.pc = skipped.end;
                continue;
            }
            visit(e, inst);
            e.repeat(inst, encoding);
            repeated += 1;
        }
        e.hart_mut().counts.repeated += repeated;
        e.hart_mut().counts.note_loop(repeated);
        e.add_cost(repeated / WARM_SPEEDUP);
        e.taint_mut().skip_fold(RegFile::Int, counter);
        e.registers_mut().release(RegFile::Int, counter);
    }
}
