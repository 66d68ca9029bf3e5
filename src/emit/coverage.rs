//! Records the coverage that is known at generation time: single instructions, pairs of consecutive
//! instructions, and traps.

use crate::{
    isa::{Cause, Class, Csr, Inst, Op, Reg, RegFile},
    iss::Hart,
    program::coverage::{Area, op_id, pipeline_path},
};

/// Remembers enough of one hart's last instruction and trap to pair them with the next.
#[derive(Clone, Copy, Default)]
pub(super) struct CoverageHistory {
    /// The last instruction, with the index of the doubleword that it accessed, or zero.
    instruction: Option<(Inst, u64)>,
    /// The last trap, as `cause << 2 | handling mode`.
    trap: u32,
    /// The values of `rs1` and `rs2` before the current instruction ran.
    operands: [u64; 2],
    /// Twice the privilege mode of the current instruction, plus 1 if `satp` was not zero.
    context: u32,
}

impl CoverageHistory {
    /// Notes the state that `inst` is about to start from.
    pub fn before(&mut self, inst: Inst, iss: &Hart) {
        let [first, second, _] = iss.sources(inst);
        self.operands = [first, second];
        self.context = 2 * iss.mode as u32 + u32::from(iss.csr(Csr::SATP) != 0);
    }

    /// Remembers a bookkeeping (non-test) instruction as the last one, but counts no coverage for
    /// it.
    pub fn after_bookkeeping(&mut self, inst: Inst) {
        self.instruction = Some((inst, self.doubleword(inst)));
    }

    /// Calls `hit` for each coverage point that the test instruction `inst` has just reached.
    /// `raised` is its exception, if it trapped.
    pub fn after(
        &mut self,
        inst: Inst,
        raised: Option<Cause>,
        iss: &Hart,
        mut hit: impl FnMut(Area, &[u32]),
    ) {
        let (path, doubleword) = (pipeline_path(inst.op), self.doubleword(inst));
        if let Some(cause) = raised {
            let trap = (cause as u32) << 2 | iss.mode as u32;
            hit(Area::TrapPairs, &[path, trap, self.context]);
            hit(Area::TrapPairs, &[self.trap, trap]);
            self.trap = trap;
        }
        if let Some((previous, accessed)) = self.instruction.replace((inst, doubleword)) {
            let same_memory = doubleword != 0 && doubleword == accessed;
            let hazard = hazard(previous, inst, same_memory) as u32;
            let key = [pipeline_path(previous.op), path, hazard];
            hit(Area::InstructionPairs, &key);
        }
        let [a, b, c] = self.operand_classes(inst);
        hit(Area::InstructionPairs, &[op_id(inst.op), a, b, c]);
    }

    /// The virtual address that `inst` accesses: its `rs1` from before it ran, plus its offset.
    fn address(&self, inst: Inst) -> u64 {
        self.operands[0].wrapping_add(inst.imm as u64)
    }

    /// The index of the doubleword that `inst` accesses, or zero if it accesses no memory.
    fn doubleword(&self, inst: Inst) -> u64 {
        if inst.op.size() > 0 {
            self.address(inst) / 8
        } else {
            0
        }
    }

    /// Classifies the operands and the mode of `inst`, so that each class is its own coverage
    /// point.
    fn operand_classes(&self, inst: Inst) -> [u32; 3] {
        let op = inst.op;
        match op.class() {
            Class::Csr => [inst.imm as u32, self.context, 0],
            Class::System | Class::Fence => {
                let [rs1, rs2] = [inst.rs1, inst.rs2].map(|reg| u32::from(reg != Reg::ZERO));
                [self.context, rs1, rs2]
            }
            _ if op.size() > 0 => [self.context, self.address(inst) as u32 % 8, 0],
            _ => {
                let [first, second] = self.operands.map(value_class);
                [
                    first,
                    second * u32::from(op.rs2().is_some()),
                    inst.rm.into(),
                ]
            }
        }
    }
}

/// How an instruction depends on the one before. Campaigns store digests of these numbers.
#[derive(Clone, Copy)]
enum Hazard {
    None = 0,
    ReadAfterWriteRs1 = 1,
    ReadAfterWriteRs2 = 2,
    WriteAfterWrite = 3,
    SameDoubleword = 4,
}

/// How `inst` depends on `previous`. `same_memory` says whether both access one doubleword.
fn hazard(previous: Inst, inst: Inst, same_memory: bool) -> Hazard {
    let was_written = |file: Option<RegFile>, reg| {
        file.is_some() && (file, reg) == (previous.op.rd(), previous.rd) && reg != Reg::ZERO
    };
    match () {
        _ if same_memory => Hazard::SameDoubleword,
        _ if was_written(inst.op.rs1(), inst.rs1) => Hazard::ReadAfterWriteRs1,
        _ if was_written(inst.op.rs2(), inst.rs2) => Hazard::ReadAfterWriteRs2,
        _ if was_written(inst.op.rd(), inst.rd) => Hazard::WriteAfterWrite,
        _ => Hazard::None,
    }
}

/// Classifies an operand as zero, -1, the most negative integer, another negative, or positive.
fn value_class(value: u64) -> u32 {
    match (value as i64, value as i32) {
        (0, _) => 0,
        (-1, _) => 1,
        (i64::MIN, _) | (_, i32::MIN) => 2,
        (..0, _) => 3,
        _ => 4,
    }
}

/// The extra run time of an instruction that flushes a cache or a TLB, in units of one simple
/// instruction. `None` for other instructions.
pub(super) fn extra_cost(op: Op) -> Option<u64> {
    const FLUSH_COST: u64 = 30;
    matches!(
        op,
        Op::FenceI | Op::SfenceVma | Op::SinvalVma | Op::CboFlush
    )
    .then_some(FLUSH_COST)
}
