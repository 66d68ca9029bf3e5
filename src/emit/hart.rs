//! All that the emitter keeps for one hart.

use std::sync::Arc;

use super::{
    coverage::CoverageHistory,
    exposure::InterruptExposure,
    hart_log::HartLog,
    placement::Blocks,
    ram_map::RamMap,
    recent::RecentInstructions,
    register_set::bit,
    registers::{RegisterAllocator, ReservedRegisters},
    taint::Taint,
};
use crate::{
    isa::{Extension, Inst, Reg, RegFile},
    iss::Hart,
    profile::Profile,
    program::{Expected, Register, Translation},
    recording::StartState,
};

/// The emitter's state for one hart: its ISS, its code, its registers and its log.
pub(super) struct HartState {
    /// The reference simulator's hart, which has run all the code so far.
    pub iss: Hart,
    /// The hart's basic blocks, in the order of execution.
    pub blocks: Blocks,
    /// Which registers are free for random code, and which are claimed.
    pub registers: RegisterAllocator,
    /// Which registers and CSRs may differ from run to run.
    pub taint: Taint,
    /// The hart's interrupt windows, and the CSR state that their interrupts leave unknown.
    pub exposure: InterruptExposure,
    /// The private memory in which the hart stores results for the host.
    pub log: HartLog,
    /// The last instruction and trap, for coverage of pairs.
    pub history: CoverageHistory,
    /// The page-table walks of checked accesses, kept to explain a failure.
    pub translations: Vec<Translation>,
    /// The latest instructions, kept to avoid errata that concern a pair of them.
    pub recent: RecentInstructions,
    /// How many instructions the hart has run so far.
    pub counts: InstructionCounts,
    /// The hart's state at the start of the latest fragment. Set only while recording for the
    /// reducer.
    pub last_start: Option<Arc<StartState>>,
}

/// The instructions that a hart has run so far. Waiting loops are not counted.
#[derive(Clone, Copy, Default)]
pub(super) struct InstructionCounts {
    /// All instructions: those under test, and those that only set up or check them.
    pub executed: u64,
    /// The instructions under test.
    pub test: u64,
    /// The instructions in the second and later iterations of loops.
    pub repeated: u64,
    /// An allowance for the time that the hart waits for a lock or for other harts' long loops,
    /// counted in instructions.
    pub waiting: u64,
    /// The most instructions in one loop, or in one such allowance.
    pub longest_loop: u64,
}

impl InstructionCounts {
    /// Records that the hart runs or waits for a loop of this many instructions.
    pub fn note_loop(&mut self, instructions: u64) {
        self.longest_loop = self.longest_loop.max(instructions);
    }
}

impl HartState {
    pub fn new(profile: &Profile, map: &RamMap, reserved: &ReservedRegisters, id: usize) -> Self {
        let registers = RegisterAllocator::new(reserved, profile.isa.has(Extension::F));
        Self {
            iss: Hart::new(profile, id),
            blocks: Blocks::new(),
            taint: Taint::new(
                registers.writable(RegFile::Int),
                registers.writable(RegFile::Float),
            ),
            registers,
            exposure: InterruptExposure::default(),
            log: HartLog::new(map.logs[id].clone()),
            history: CoverageHistory::default(),
            translations: Vec::new(),
            recent: RecentInstructions::new(profile),
            counts: InstructionCounts::default(),
            last_start: None,
        }
    }

    /// Updates the taint of `inst`'s destination. `is_deterministic` says whether the sources alone
    /// decide the result.
    pub fn track_result(&mut self, inst: Inst, is_deterministic: bool) {
        let is_written = |&file: &RegFile| file == RegFile::Float || inst.rd != Reg::ZERO;
        if let Some(file) = inst.op.rd().filter(is_written) {
            self.taint.propagate(inst, file, is_deterministic);
            self.registers.set_last_written(file, inst.rd);
            if inst.op.uses_register_pairs(self.iss.xlen()) {
                let rd = Reg(inst.rd.0 + 1);
                self.taint
                    .propagate(Inst { rd, ..inst }, file, is_deterministic);
            }
        }
    }

    /// The ISS's value of an integer or floating-point register.
    pub fn value(&self, file: RegFile, reg: Reg) -> u64 {
        match file {
            RegFile::Int => self.iss.x[reg.index()],
            RegFile::Float => self.iss.f[reg.index()],
        }
    }

    /// What a snapshot taken now must show in a register. The mask is zero if it is tainted.
    pub fn expected(&self, profile: &Profile, file: RegFile, reg: Reg) -> Expected {
        let mask = match file {
            _ if self.taint.known(file) & bit(reg) == 0 => 0,
            RegFile::Int => profile.xlen().mask(),
            RegFile::Float if profile.isa.has(Extension::D) => u64::MAX,
            RegFile::Float => u32::MAX.into(),
        };
        Expected {
            register: Register::in_file(file, reg),
            value: self.value(file, reg) & mask,
            mask,
        }
    }
}
