//! Gives the pieces of a cut program the registers and the values that they had in the whole one.
//!
//! The set-up loads every register from a table. So a value that a cut piece used to compute can be
//! put in that table afterwards, for a register that nothing has used yet, and costs no instruction.

use super::{
    Builder, Session,
    taint::{bit, members},
    tape::{Label, Operand},
};
use crate::{
    isa::{Extension, File, Inst, Op, Reg, Xlen},
    profile::Feature,
    program::Register,
};

impl Builder<'_> {
    /// Loads every register that is free from the selected hart's table, in which it puts `value`s.
    pub fn define_registers(&mut self, file: File, mut value: impl FnMut(&mut Self) -> u64) {
        let (link, table) = (self.roles.link, self.table_slot(file, Reg::ZERO));
        let op = match file {
            File::Int => self.xlen.load(),
            File::Float if self.profile.isa.has(Extension::D) => Op::Fld,
            File::Float => Op::Flw,
        };
        self.load_address(link, table);
        let free = self.hart().taint[file].free();
        for reg in members(free) {
            let (slot, value) = (self.table_slot(file, reg), value(self));
            self.preset(slot, &value.to_le_bytes());
            self.emit(Inst::i(op, reg, link, (slot - table) as i32));
            self.skip_fold(file, reg);
        }
        if matches!(self.session, Session::Cutting { .. }) {
            let clobbered = match file {
                File::Int => self.roles.firmware.map(bit).iter().sum(),
                File::Float => 0,
            };
            self.hart_mut().taint[file].untouched = free & !clobbered;
            let fixed = [self.roles.data, self.roles.log, self.roles.signature];
            for reg in fixed.into_iter().filter(|_| file == File::Int) {
                self.notes
                    .given
                    .push((self.current, file, reg, self.value(reg)));
            }
        }
    }

    fn table_slot(&self, file: File, reg: Reg) -> u64 {
        self.map.register_tables[self.current].start + 8 * (32 * file as u64 + u64::from(reg.0))
    }

    /// Has the set-up load `value`, if nothing has used `reg` since.
    pub(super) fn give(&mut self, file: File, reg: Reg, value: u64) -> bool {
        if self.hart().taint[file].untouched & bit(reg) == 0 {
            return false;
        }
        self.preset(self.table_slot(file, reg), &value.to_le_bytes());
        self.notes.given.push((self.current, file, reg, value));
        let hart = self.hart_mut();
        let (register, values) = match file {
            File::Int => (Register::X(reg), &mut hart.iss.x),
            File::Float => (Register::F(reg.0), &mut hart.iss.f),
        };
        values[reg.index()] = value;
        let changes = hart.blocks.iter_mut().flat_map(|block| &mut block.changes);
        for change in changes.filter(|change| change.register == register) {
            change.value = value & change.mask;
        }
        hart.taint[file].untouched &= !bit(reg);
        hart.taint[file].set_known(reg, true);
        self.skip_fold(file, reg);
        true
    }

    /// A free register that can be given a value.
    pub(super) fn untouched_register(&self, file: File) -> Option<Reg> {
        let taint = &self.hart().taint[file];
        members(taint.untouched & taint.free()).last()
    }

    pub(super) fn held_value(&self, file: File, reg: Reg) -> u64 {
        match file {
            File::Int => self.value(reg),
            File::Float => self.iss().f[reg.index()],
        }
    }

    /// A register that holds the operand's value: the same one as then, if possible.
    fn holder(&mut self, operand: Operand) -> Option<Reg> {
        let Operand {
            file, reg, value, ..
        } = operand;
        let holds = |b: &Self, reg| b.is_readable(file, reg) && b.held_value(file, reg) == value;
        if self.is_free(file, reg) && self.give(file, reg, value) || holds(self, reg) {
            return Some(reg);
        }
        let other = (0..32).map(Reg).find(|&other| holds(self, other));
        other.or_else(|| {
            let spare = self.untouched_register(file)?;
            self.give(file, spare, value).then_some(spare)
        })
    }

    /// Computes the operands of the open piece for which the table has no room.
    pub(super) fn provide_operands(&mut self) {
        let Session::Cutting { tape, kept, .. } = self.session else {
            return;
        };
        let (first, hart) = (self.frame.number, self.current);
        // What a racing store writes seldom matters, and the time to compute it does.
        let races = |label: Label| label.feature().is_some_and(Feature::is_of_races);
        let parts = (first..tape.pieces[first].end).filter(|&number| kept[number]);
        let parts = parts.map(|number| &tape.pieces[number]);
        let operands = parts.filter(|p| !races(p.label)).flat_map(|p| &p.sources);
        for &operand in operands.filter(|o| o.hart == hart && o.writer < first) {
            let Operand {
                file, reg, value, ..
            } = operand;
            if self.holder(operand).is_some() || !self.is_free(file, reg) || self.is_nearly_full() {
                continue;
            }
            self.fold(file, reg);
            if file == File::Int {
                self.load_immediate(reg, value);
            } else if self.xlen == Xlen::Rv64 && self.profile.isa.has(Extension::D) {
                self.load_immediate(self.roles.link, value);
                self.emit(Inst::r(Op::FmvDX, reg, self.roles.link, Reg::ZERO));
            }
            self.skip_fold(file, reg);
        }
    }

    pub(super) fn recall_destination(&mut self, file: File) -> Option<Reg> {
        let Session::Cutting { tape, .. } = self.session else {
            return None;
        };
        let recorded = &tape.pieces[self.frame.number].destinations;
        let &(then, reg) = recorded.get(self.frame.destinations_used)?;
        self.frame.destinations_used += 1;
        (then == file && self.is_free(file, reg)).then_some(reg)
    }

    pub(super) fn record_destination(&mut self, file: File, reg: Reg) {
        if matches!(self.session, Session::Recording) {
            let piece = &mut self.notes.tape.pieces[self.frame.number];
            piece.destinations.push((file, reg));
        }
    }

    pub(super) fn recall_source(&mut self, file: File) -> Option<Reg> {
        let Session::Cutting { tape, .. } = self.session else {
            return None;
        };
        let recorded = &tape.pieces[self.frame.number].sources;
        let &operand = recorded.get(self.frame.sources_used)?;
        self.frame.sources_used += 1;
        (operand.file == file).then(|| self.holder(operand))?
    }

    /// Notes that the open piece reads a known register.
    pub fn record_source(&mut self, file: File, reg: Reg) {
        if matches!(self.session, Session::Recording) {
            let operand = Operand {
                hart: self.current,
                file,
                reg,
                value: self.held_value(file, reg),
                writer: self.hart().taint[file].writers[reg.index()],
            };
            let piece = &mut self.notes.tape.pieces[self.frame.number];
            piece.sources.push(operand);
        }
    }
}
