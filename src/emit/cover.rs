//! The coverage that is certain before a program runs, and what each kind of code costs.

use super::Builder;
use crate::{
    isa::{Cause, Class, Csr, File, Inst, Op, Reg},
    program::coverage::{Area, path_of},
};

/// What a hart did last.
#[derive(Clone, Copy, Default)]
pub(super) struct Past {
    /// With the doubleword that it accessed.
    instruction: Option<(Inst, u64)>,
    trap: u32,
    /// What the instruction that runs now started from.
    operands: [u64; 2],
    context: u32,
}

/// Tells the values apart at which arithmetic has its special cases.
fn kind_of_value(value: u64) -> u32 {
    match (value as i64, value as i32) {
        (0, _) => 0,
        (-1, _) => 1,
        (i64::MIN, _) | (_, i32::MIN) => 2,
        (..0, _) => 3,
        _ => 4,
    }
}

impl Builder<'_> {
    /// Adds to the cost of the open code, in the time of a plain instruction.
    pub fn charge(&mut self, cost: u64) {
        if let Some(feature) = self.frame.feature {
            *self.reach.coverage.costs.entry(feature).or_default() += cost;
        }
    }

    pub fn cover(&mut self, area: Area, traits: &[u32]) {
        if let Some(feature) = self.frame.feature {
            self.reach.coverage.hit(area, traits, feature);
        }
    }

    /// Before `inst` runs.
    pub(super) fn note_operands(&mut self, inst: Inst) {
        let [first, second, _] = self.iss().sources(inst);
        let context = 2 * self.mode() as u32 + u32::from(self.csr(Csr::SATP) != 0);
        let past = &mut self.hart_mut().past;
        (past.operands, past.context) = ([first, second], context);
    }

    pub(super) fn cover_instruction(&mut self, inst: Inst, raised: Option<Cause>) {
        const FLUSH_COST: u64 = 30;
        let (op, past) = (inst.op, self.hart().past);
        let address = past.operands[0].wrapping_add(inst.imm as u64);
        let doubleword = if op.size() > 0 { address / 8 } else { 0 };
        self.hart_mut().past.instruction = Some((inst, doubleword));
        if self.frame.is_scaffolding {
            return;
        }
        if let Some(cause) = raised {
            let trap = (cause as u32) << 2 | self.mode() as u32;
            self.cover(Area::TrapPairs, &[path_of(op), trap, past.context]);
            self.cover(Area::TrapPairs, &[past.trap, trap]);
            self.hart_mut().past.trap = trap;
        }
        if let Some((before, accessed)) = past.instruction {
            let wrote = |file: Option<File>, reg| {
                file.is_some() && (file, reg) == (before.op.rd(), before.rd) && reg != Reg::ZERO
            };
            let hazard = match () {
                _ if doubleword != 0 && doubleword == accessed => 4,
                _ if wrote(op.rs1(), inst.rs1) => 1,
                _ if wrote(op.rs2(), inst.rs2) => 2,
                _ => 3 * u32::from(wrote(op.rd(), inst.rd)),
            };
            let traits = [path_of(before.op), path_of(op), hazard];
            self.cover(Area::InstructionPairs, &traits);
        }
        let [first, second] = past.operands.map(kind_of_value);
        let detail = match op.class() {
            Class::Csr => [inst.imm as u32, past.context, 0],
            Class::System | Class::Fence => {
                let named = [inst.rs1, inst.rs2].map(|reg| u32::from(reg != Reg::ZERO));
                [past.context, named[0], named[1]]
            }
            _ if op.size() > 0 => [past.context, address as u32 % 8, 0],
            _ => [
                first,
                second * u32::from(op.rs2().is_some()),
                inst.rm.into(),
            ],
        };
        let traits = [op as u32, detail[0], detail[1], detail[2]];
        self.cover(Area::InstructionPairs, &traits);
        if matches!(op, Op::FenceI | Op::SfenceVma) {
            self.charge(FLUSH_COST);
        }
    }
}
