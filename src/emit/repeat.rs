//! Counted loops. Their further rounds run warm: from the instruction cache, with trained predictors.
//!
//! A loop starts with every result folded, and ends each round so. Its body lies in one block, and no
//! register that it reads before writing becomes tainted in it. So each round leaves the taint as the
//! first did, and only the values have to be followed.

use super::Builder;
use crate::isa::{self, File, Inst, Op, Reg};

/// The most that a loop may take, from the start of its body to its branch.
pub const LOOP_BYTES: u64 = 400;
/// A warm instruction takes this much less time than a cold one.
const WARM_SPEED: u64 = 3;

/// A loop whose body is being written.
pub struct Loop {
    counter: Reg,
    start: u64,
    executed: u64,
}

impl Builder<'_> {
    pub fn begin_loop(&mut self) -> Loop {
        let counter = self.claim(File::Int);
        self.load_immediate(counter, 0);
        self.skip_fold(File::Int, counter);
        self.fold_all();
        self.reserve(LOOP_BYTES);
        Loop {
            counter,
            start: self.here(),
            executed: self.executed(),
        }
    }

    /// The bytes of its body so far.
    pub fn length_of(&self, open: &Loop) -> u64 {
        self.here() - open.start
    }

    /// The instructions of its body so far.
    pub fn instructions_of(&self, open: &Loop) -> u64 {
        self.executed() - open.executed
    }

    /// Closes the loop, and runs its other rounds. `visit` sees each of their instructions before it runs.
    pub fn end_loop(&mut self, open: Loop, rounds: usize, mut visit: impl FnMut(&mut Self, Inst)) {
        let (Loop { counter, start, .. }, link) = (open, self.roles.link);
        self.fold_all();
        self.emit(Inst::i(Op::Addi, counter, counter, 1));
        self.emit(Inst::i(Op::Slti, link, counter, rounds as i32));
        self.emit(Inst::b(Op::Bne, link, Reg::ZERO, self.offset_to(start)));
        assert!(self.here() - start <= LOOP_BYTES, "a loop left its block");

        let mut repeats = 0;
        while self.iss().pc != self.here() {
            let (bits, _) = self.iss().fetch(&self.memory).expect("it has run once");
            let inst = isa::decode(bits, self.xlen).expect("the builder wrote it");
            visit(self, inst);
            self.execute(bits);
            self.reach.count(inst.op);
            self.count_instruction();
            repeats += 1;
        }
        self.hart_mut().repeats += repeats;
        self.charge(repeats / WARM_SPEED);
        self.skip_fold(File::Int, counter);
        self.release(File::Int, counter);
    }
}
