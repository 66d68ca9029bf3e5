//! Register allocation: which registers have a fixed job, and which ones random code may use.

use super::{
    register_set::{RegisterSet, bit, members},
    taint::Taint,
};
use crate::{
    isa::{Inst, Reg, RegFile},
    random::Rng,
};

/// The registers with a fixed job. They are chosen anew for each program, so that every register
/// gets tested in some program.
#[derive(Clone, Copy, Debug)]
pub struct ReservedRegisters {
    /// Holds the running hash into which every deterministic result is folded.
    pub signature: Reg,
    /// Points into the hart's log.
    pub log: Reg,
    /// Points at the hart's data area.
    pub data: Reg,
    /// Holds the address to which the trap vector jumps, or zero if no trap is planned.
    pub resume: Reg,
    /// Holds the return address in firmware calls, and is a scratch register between them.
    pub link: Reg,
    /// The scratch registers of firmware calls. Random code may use them between calls.
    pub firmware: [Reg; 3],
}

impl ReservedRegisters {
    /// Picks a different random register for each job.
    pub(super) fn draw(rng: &mut Rng) -> Self {
        // Compressed forms need x1 and x2, and the exit routine takes x30 and x31.
        let mut regs: Vec<_> = (3..30).map(Reg).collect();
        rng.shuffle(&mut regs);
        Self {
            signature: regs[0],
            log: regs[1],
            data: regs[2],
            resume: regs[3],
            link: regs[4],
            firmware: [regs[5], regs[6], regs[7]],
        }
    }
}

/// The allocation state of one register file.
#[derive(Clone, Debug, Default)]
struct FileAllocation {
    /// The registers that random code may write.
    writable: RegisterSet,
    /// The registers that random code may read, unless they are tainted.
    readable: RegisterSet,
    /// The registers that some code has reserved, until it releases them.
    claimed: RegisterSet,
    /// The number of the register that holds the latest result.
    last_written: u8,
    /// While reducing: the registers that nothing has used since the set-up loaded them.
    unused: RegisterSet,
    /// For each register, the number of the fragment that last wrote it. The reducer needs this.
    writers: [usize; 32],
}

/// The allocation of one hart's integer and floating-point registers.
pub struct RegisterAllocator([FileAllocation; 2]);

impl RegisterAllocator {
    pub(super) fn new(reserved: &ReservedRegisters, has_float: bool) -> Self {
        // Random code must not read the signature register. A result computed from a wrong
        // signature could cancel the error when it is hashed back in.
        let unreadable = bit(reserved.link) | bit(reserved.resume) | bit(reserved.signature);
        let read_only = bit(Reg::ZERO) | bit(reserved.log) | bit(reserved.data);
        let floats = if has_float { RegisterSet::MAX } else { 0 };
        let file = |writable, readable| FileAllocation {
            writable,
            readable,
            ..FileAllocation::default()
        };
        Self([
            file(!(unreadable | read_only), !unreadable),
            file(floats, floats),
        ])
    }

    /// The registers that random code may write, claimed or not.
    pub(super) fn writable(&self, file: RegFile) -> RegisterSet {
        self.0[file as usize].writable
    }

    /// The registers that random code may write, and that are not claimed.
    pub(super) fn free(&self, file: RegFile) -> RegisterSet {
        self.writable(file) & !self.0[file as usize].claimed
    }

    /// Whether random code may write `reg`, and nothing has claimed it.
    pub fn is_free(&self, file: RegFile, reg: Reg) -> bool {
        self.free(file) & bit(reg) != 0
    }

    /// The number of registers that random code may write, and that nothing has claimed.
    pub fn free_count(&self, file: RegFile) -> u32 {
        self.free(file).count_ones()
    }

    /// Reserves `reg`, so that it is not chosen as a destination until it is released.
    pub(super) fn claim(&mut self, file: RegFile, reg: Reg) {
        self.0[file as usize].claimed |= bit(reg);
    }

    /// Ends the claim on `reg`, so that random code may write it again.
    pub fn release(&mut self, file: RegFile, reg: Reg) {
        self.0[file as usize].claimed &= !bit(reg);
    }

    /// The registers that random code may read now.
    pub(super) fn readable(&self, file: RegFile, taint: &Taint) -> RegisterSet {
        self.0[file as usize].readable & taint.known(file)
    }

    /// Picks a free register, preferring one whose value need not be hashed into the signature
    /// first. It takes one of `guarded` only if no other is free.
    pub(super) fn draw_destination(
        &self,
        file: RegFile,
        taint: &Taint,
        guarded: RegisterSet,
        rng: &mut Rng,
    ) -> Reg {
        let (free, choice) = (self.free(file), rng.below(8));
        let free = if free & !guarded == 0 {
            free
        } else {
            free & !guarded
        };
        let candidates = match (free & !taint.known(file), free & !taint.unfolded(file)) {
            (tainted @ 1.., _) if choice < 5 => tainted,
            (_, folded @ 1..) if choice < 7 => folded,
            _ => free,
        };
        Reg(rng.pick_set_bit(candidates))
    }

    /// Picks an untainted register. Often it is the latest result, to exercise the bypass network.
    pub(super) fn draw_source(&self, file: RegFile, taint: &Taint, rng: &mut Rng) -> Reg {
        let latest = Reg(self.0[file as usize].last_written);
        let readable = self.readable(file, taint);
        if rng.below(4) == 0 && readable & bit(latest) != 0 {
            return latest;
        }
        Reg(rng.pick_set_bit(readable))
    }

    /// Records that `reg` holds the latest result, which later instructions prefer as a source.
    pub(super) fn set_last_written(&mut self, file: RegFile, reg: Reg) {
        self.0[file as usize].last_written = reg.0;
    }

    /// Marks the registers of `inst` as used, and records `fragment` as the writer of its
    /// destination.
    pub(super) fn note_use(&mut self, inst: Inst, fragment: usize) {
        let op = inst.op;
        let files = [op.rd(), op.rs1(), op.rs2(), op.rs3()];
        let regs = [inst.rd, inst.rs1, inst.rs2, inst.rs3];
        for (file, reg) in files.into_iter().zip(regs) {
            if let Some(file) = file {
                self.0[file as usize].unused &= !bit(reg);
            }
        }
        if let Some(file) = op.rd() {
            self.0[file as usize].writers[inst.rd.index()] = fragment;
        }
    }

    /// The number of the fragment that last wrote a register.
    pub(super) fn writer(&self, file: RegFile, reg: Reg) -> usize {
        self.0[file as usize].writers[reg.index()]
    }

    /// Records `regs` as the registers that nothing has used since the set-up loaded them.
    pub(super) fn set_unused(&mut self, file: RegFile, regs: RegisterSet) {
        self.0[file as usize].unused = regs;
    }

    /// Marks a register as used, and says whether it still held only the set-up's value.
    pub(super) fn take_unused(&mut self, file: RegFile, reg: Reg) -> bool {
        let unused = &mut self.0[file as usize].unused;
        let was_unused = *unused & bit(reg) != 0;
        *unused &= !bit(reg);
        was_unused
    }

    /// A free register that nothing has used since the set-up loaded it.
    pub(super) fn free_and_unused(&self, file: RegFile) -> Option<Reg> {
        members(self.0[file as usize].unused & self.free(file)).last()
    }
}
