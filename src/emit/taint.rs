//! Which of a hart's registers hold a value that is the same in every run.
//!
//! A register is *known* while its value depends on no racing access, and *tainted* otherwise. Only
//! known registers feed random code. A zero computed from a racing value stays tainted, though the
//! ISS has it right: hashed into the signature, it would add a dependency that orders accesses.

use super::register_set::{RegisterSet, bit};
use crate::{
    isa::{Class, Csr, Inst, Op, Reg, RegFile},
    program::StepSet,
};

/// The taint state of one register file.
#[derive(Clone, Debug, Default)]
struct FileTaint {
    /// The registers whose results are folded (hashed) into the signature.
    foldable: RegisterSet,
    /// The registers whose value is the same in every run.
    known: RegisterSet,
    /// Known results that have not reached the signature yet.
    unfolded: RegisterSet,
    /// The registers written since the current basic block began.
    written_in_block: RegisterSet,
    /// For each register, the racing accesses on which its value has a syntactic dependency.
    dependencies: [StepSet; 32],
}

/// Which registers and CSRs of a hart are tainted: their values may differ from run to run.
pub struct Taint {
    /// The state of the integer registers, and that of the floating-point ones.
    files: [FileTaint; 2],
    /// The CSRs whose values may differ from run to run.
    tainted_csrs: Vec<Csr>,
}

impl Taint {
    /// All registers but `x0` start tainted, since reset leaves them undefined.
    pub(super) fn new(foldable_ints: RegisterSet, foldable_floats: RegisterSet) -> Self {
        let file = |foldable, known| FileTaint {
            foldable,
            known,
            ..FileTaint::default()
        };
        Self {
            files: [
                file(foldable_ints, bit(Reg::ZERO)),
                file(foldable_floats, 0),
            ],
            tainted_csrs: Vec::new(),
        }
    }

    /// The registers whose value is the same in every run.
    pub(super) fn known(&self, file: RegFile) -> RegisterSet {
        self.files[file as usize].known
    }

    /// The known results that have not reached the signature yet.
    pub(super) fn unfolded(&self, file: RegFile) -> RegisterSet {
        self.files[file as usize].unfolded
    }

    /// The registers that have been written since the last call.
    pub(super) fn take_written(&mut self, file: RegFile) -> RegisterSet {
        std::mem::take(&mut self.files[file as usize].written_in_block)
    }

    /// Marks a register as newly written, with a known value or a tainted one.
    pub fn set_known(&mut self, file: RegFile, reg: Reg, known: bool) {
        let taint = &mut self.files[file as usize];
        taint.known = taint.known & !bit(reg) | u32::from(known) << reg.index();
        taint.unfolded = taint.unfolded & !bit(reg) | bit(reg) & taint.known & taint.foldable;
        taint.written_in_block |= bit(reg);
    }

    /// Keeps a result out of the signature, because a wrong one would show in some other way.
    pub fn skip_fold(&mut self, file: RegFile, reg: Reg) {
        self.files[file as usize].unfolded &= !bit(reg);
    }

    /// Whether the value of `csr` may differ from run to run.
    pub fn is_csr_tainted(&self, csr: Csr) -> bool {
        self.tainted_csrs.contains(&csr)
    }

    /// Records whether the value of `csr` may differ from run to run.
    pub fn set_csr_tainted(&mut self, csr: Csr, tainted: bool) {
        self.tainted_csrs.retain(|&other| other != csr);
        self.tainted_csrs.extend(tainted.then_some(csr));
    }

    /// The racing accesses of this section on which the value of `reg` depends.
    pub fn dependencies(&self, file: RegFile, reg: Reg) -> StepSet {
        self.files[file as usize].dependencies[reg.index()]
    }

    /// Records the racing accesses on which the value of `reg` depends. `x0` never depends on any.
    pub fn set_dependencies(&mut self, file: RegFile, reg: Reg, steps: StepSet) {
        if file == RegFile::Float || reg != Reg::ZERO {
            self.files[file as usize].dependencies[reg.index()] = steps;
        }
    }

    /// Clears all dependencies. Call at a barrier, after which racing accesses are numbered from 0
    /// again.
    pub fn clear_dependencies(&mut self) {
        for taint in &mut self.files {
            taint.dependencies.fill(StepSet::default());
        }
    }

    /// Passes taint and dependencies from the sources of `inst` to its destination in `file`.
    /// `is_deterministic` says whether the sources alone decide the result.
    pub(super) fn propagate(&mut self, inst: Inst, file: RegFile, is_deterministic: bool) {
        let op = inst.op;
        let (mut known, mut dependencies) = (is_deterministic, StepSet::default());
        let sources = [
            (op.rs1(), inst.rs1),
            (op.rs2(), inst.rs2),
            (op.rs3(), inst.rs3),
        ];
        for (source_file, reg) in sources {
            if let Some(source_file) = source_file {
                known &= self.known(source_file) & bit(reg) != 0;
                dependencies = dependencies.union(self.dependencies(source_file, reg));
            }
        }
        // RVWMO lets only these classes carry a dependency from a source to the destination.
        if !matches!(op.class(), Class::Alu | Class::MulDiv | Class::Float) {
            dependencies = StepSet::default();
        }
        let taint = &mut self.files[file as usize];
        if known && propagates_any_error(inst) && taint.foldable & bit(inst.rd) != 0 {
            taint.unfolded &= !bit(inst.rs1) & !bit(inst.rs2);
        }
        taint.dependencies[inst.rd.index()] = dependencies;
        self.set_known(file, inst.rd, known);
    }
}

/// Whether an error in any one source of `inst` always makes its result wrong. If so, hashing the
/// result into the signature checks the sources too.
fn propagates_any_error(inst: Inst) -> bool {
    matches!(inst.op, Op::Addi | Op::Xori)
        || matches!(inst.op, Op::Add | Op::Sub | Op::Xor) && inst.rs1 != inst.rs2
}
