//! Accesses to memory that no other hart touches.

use super::Draft;
use crate::{
    emit::map::{GUARDED_BYTES, PRIVATE_BYTES},
    isa::{Class, File, Inst, Op, Reg, fence},
    profile::Feature,
};

impl Draft<'_> {
    /// A load or store, or less often an atomic.
    pub(super) fn memory_op(&mut self) -> Op {
        let menu = self.menu;
        if !menu.amos.is_empty() && self.wants(Feature::Amos, 0.1) {
            self.b.dice.pick(&menu.amos)
        } else if !menu.reservations.is_empty() && self.wants(Feature::LrSc, 0.03) {
            let (lr, sc) = self.b.dice.pick(&menu.reservations);
            self.b.dice.pick(&[lr, sc])
        } else if self.b.dice.chance(0.5) {
            self.b.dice.pick(&menu.loads)
        } else {
            self.b.dice.pick(&menu.stores)
        }
    }

    pub(super) fn private_access(&mut self) {
        let op = self.memory_op();
        // Half of them crowd into a few bytes, where stores are forwarded to loads.
        let span = self.b.dice.pick(&[16, PRIVATE_BYTES]);
        let offset = self.b.dice.multiple_below(op.size() as u64, span);
        self.access(op, self.b.map.private(self.b.hart_id()).start + offset);
    }

    /// Loads and stores back to back in two doublewords, which fill a store buffer and read from it.
    pub(super) fn crowded_accesses(&mut self) {
        let first = self.b.dice.multiple_below(16, PRIVATE_BYTES);
        let mut run = Vec::new();
        for _ in 0..self.b.dice.within(2..=6) {
            run.extend(self.detail(Feature::PrivateMemory, |g| {
                let ops = g.b.dice.pick(&[&g.menu.loads, &g.menu.stores]);
                let op = g.b.dice.pick(ops);
                let span = g.b.dice.pick(&[8, 8, 16]);
                let offset = first + g.b.dice.multiple_below(op.size() as u64, span);
                let rd = op.rd().map_or(Reg::ZERO, |file| g.b.claim(file));
                Inst::i(op, rd, g.b.roles.data, offset as i32)
            }));
        }
        for inst in &mut run {
            if let Some(file) = inst.op.rs2() {
                inst.rs2 = self.b.source(file);
            }
        }
        for inst in run {
            self.emit_drawn(inst);
            if let Some(file) = inst.op.rd() {
                self.b.release(file, inst.rd);
            }
        }
    }

    pub(super) fn misaligned_access(&mut self) {
        let op = self.memory_op();
        let offset = self.b.dice.multiple_below(1, PRIVATE_BYTES - 8);
        self.access(op, self.b.map.private(self.b.hart_id()).start + offset);
    }

    /// An access at the hart's part of the guarded page, which is mapped at `page`.
    pub(super) fn guarded_access(&mut self, page: u64) {
        let op = self.memory_op();
        let address = page + self.guarded_offset(op);
        self.access(op, address);
    }

    pub(super) fn guarded_offset(&mut self, op: Op) -> u64 {
        GUARDED_BYTES * self.b.hart_id() as u64
            + self.b.dice.multiple_below(op.size() as u64, GUARDED_BYTES)
    }

    /// Makes the access, or takes its trap.
    pub(super) fn access(&mut self, op: Op, address: u64) {
        let inst = self.prepare_access(op, address);
        self.attempt(inst);
    }

    /// Sets up the registers of an access.
    pub(super) fn prepare_access(&mut self, op: Op, address: u64) -> Inst {
        let rd = op.rd().map(|file| (file, self.b.claim(file)));
        let has_offset = matches!(op.class(), Class::Load | Class::Store);
        let (base, imm) = self.aim(address, has_offset);
        let mut inst = Inst::i(op, Reg::ZERO, base, imm);
        if let Some((file, rd)) = rd {
            self.b.release(file, rd);
            inst.rd = rd;
        }
        if let Some(file) = op.rs2() {
            inst.rs2 = self.b.source(file);
        }
        if !has_offset {
            (inst.aq, inst.rl) = self.annotations(op, 0.2);
        }
        inst
    }

    /// A base register and an offset that make `address`. Some lean on an earlier result.
    pub(super) fn aim(&mut self, address: u64, with_offset: bool) -> (Reg, i32) {
        let data = self.b.roles.data;
        let distance = address.wrapping_sub(self.b.value(data));
        let near = distance < PRIVATE_BYTES;
        if self.b.dice.chance(0.7) && near && with_offset {
            return (data, distance as i32);
        }
        let base = self.b.fresh(File::Int);
        if near && with_offset {
            let source = self.b.source(File::Int);
            self.b.emit(Inst::i(Op::Andi, base, source, 0xff));
            self.b.emit(Inst::r(Op::Add, base, base, data));
        } else if near {
            self.b.emit(Inst::i(Op::Addi, base, data, distance as i32));
        } else {
            let offset = if with_offset {
                self.b.dice.within(-2048..=2047)
            } else {
                0
            };
            self.b.load_address(
                base,
                address.wrapping_sub(offset as u64) & self.b.xlen.mask(),
            );
        }
        self.b.skip_fold(File::Int, base);
        (base, address.wrapping_sub(self.b.value(base)) as i32)
    }

    /// The `aq` and `rl` bits. Software should not set `rl` alone on an LR, or `aq` alone on an SC.
    pub(super) fn annotations(&mut self, op: Op, rate: f64) -> (bool, bool) {
        let (aq, rl) = (self.b.dice.chance(rate), self.b.dice.chance(rate));
        match op.class() {
            Class::Lr => (aq, aq && rl),
            Class::Sc => (aq && rl, rl),
            _ => (aq, rl),
        }
    }

    /// A fence outside a race. The checker does not hear of it, which only makes it more lenient.
    pub(super) fn idle_fence(&mut self) {
        let mut set = || self.b.dice.within(1..=fence::IORW.into()) as u8;
        let inst = Inst::fence(set(), set());
        self.emit_drawn(inst);
    }
}
