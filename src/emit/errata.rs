//! Whether the profile's errata rule out an instruction as the selected hart's next one.
//!
//! `Supported::avoids` does not know the hart's state, and so rules out more.

use super::{
    emitter::Emitter,
    register_set::{RegisterSet, bit},
};
use crate::{
    isa::{Cause, Inst, Op, RegFile, fence},
    profile::{AvoidPattern, Circumstances},
};

impl Emitter<'_> {
    /// Whether an erratum rules out `inst` as the next instruction, given that it would retire.
    pub fn avoids(&self, inst: Inst) -> bool {
        self.avoids_outcome(inst, None)
    }

    /// Whether an erratum rules out `inst` as the next instruction, given that it would raise
    /// `cause`.
    pub fn avoids_trap(&self, inst: Inst, cause: Cause) -> bool {
        self.avoids_outcome(inst, Some(cause))
    }

    /// Whether an erratum rules out any instruction of `code`, if all come next, in order, and
    /// retire.
    pub fn avoids_sequence(&self, code: &[Inst]) -> bool {
        code.iter().enumerate().any(|(index, &inst)| {
            let pairs_with_earlier = |pattern: &AvoidPattern| {
                let is_pair =
                    |&first| (pattern.pair.iter()).any(|pair| pair.is_formed_by(first, inst));
                code[..index].iter().any(is_pair)
                    && pattern.matches(inst, self.circumstances(inst, None))
            };
            self.avoids(inst) || self.supported().exclusions().any(pairs_with_earlier)
        })
    }

    /// Whether an erratum rules out `inst` in a landing zone (a loop that waits for an interrupt),
    /// where it may follow any instruction.
    pub fn avoids_in_zone(&self, inst: Inst) -> bool {
        let how = Circumstances {
            may_be_interrupted: true,
            ..self.circumstances(inst, None)
        };
        (self.supported().exclusions()).any(|pattern| pattern.rules_out(inst, how))
    }

    /// The registers of `file` that an erratum forbids the next instruction to overwrite.
    pub(super) fn guarded_registers(&self, file: RegFile) -> RegisterSet {
        let pairs = self
            .supported()
            .exclusions()
            .flat_map(|pattern| &pattern.pair);
        let guarded = pairs.flat_map(|pair| {
            let latest = self.hart().recent.latest(pair.within);
            latest.filter(move |&first| pair.guards(first, file))
        });
        guarded.fold(0, |set, first| set | bit(first.rd))
    }

    /// Emits `fence before, after`, or `fence rw, rw` if an erratum rules out only the former.
    pub fn emit_fence(&mut self, before: u8, after: u8) {
        let (narrow, full) = (
            Inst::fence(before, after),
            Inst::fence(fence::RW, fence::RW),
        );
        let is_widened = self.avoids(narrow) && !self.avoids(full);
        self.emit(if is_widened { full } else { narrow });
    }

    /// Whether an erratum rules out `inst` here: alone, or as either instruction of a pair.
    fn avoids_outcome(&self, inst: Inst, raises: Option<Cause>) -> bool {
        let recent = &self.hart().recent;
        self.supported().exclusions().any(|pattern| {
            let how = self.circumstances(inst, raises);
            let Some(pair) = &pattern.pair else {
                return pattern.matches(inst, how);
            };
            let is_second = pattern.matches(inst, how)
                && (recent.latest(pair.within)).any(|first| pair.is_formed_by(first, inst));
            let earlier = Circumstances {
                mode: how.mode,
                ..Circumstances::default()
            };
            let is_first = (recent.repeated_after(inst))
                .any(|second| pair.is_formed_by(inst, second) && pattern.matches(second, earlier));
            is_second || is_first
        })
    }

    /// The mode, alignment and exception with which `inst` would run next.
    fn circumstances(&self, inst: Inst, raises: Option<Cause>) -> Circumstances {
        let alignment = match inst.op {
            Op::Jalr => self.supported().instruction_alignment,
            op => op.size().max(1) as u64,
        };
        let address = self.iss().address(self.value(inst.rs1), inst.imm);
        Circumstances {
            raises,
            mode: Some(self.iss().mode),
            // Take a jump's misalignment from `raises`: this check runs before the jump's base
            // register is loaded, so `address` does not show it.
            is_misaligned: Some(
                raises == Some(Cause::FetchMisaligned) || !address.is_multiple_of(alignment),
            ),
            may_be_interrupted: false,
        }
    }
}
