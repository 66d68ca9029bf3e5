//! The program itself: its image, and what each hart must do when it runs.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{
    check::{Check, Expectation, InterruptSource, Landing},
    image::{Image, Segment},
    interrupt_window::InterruptWindow,
    origin::Origin,
    section::Section,
    state::{Block, Expected},
    translation::Translation,
};
use crate::isa::Xlen;

/// A test case that can be run and judged again without the generator or the ISS.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    /// The seed of the campaign that generated the program.
    pub seed: u64,
    /// The program's number in that campaign.
    pub index: u64,
    /// What it takes, beside `seed` and `index`, to generate the program again.
    #[serde(default)]
    pub origin: Origin,
    pub xlen: Xlen,
    /// The code and data that a target loads.
    pub image: Image,
    /// For each hart, what it runs and the results to expect.
    pub harts: Vec<HartPlan>,
    /// The stretches of code between two barriers, in order, with their racing accesses.
    pub sections: Vec<Section>,
    /// The code that lies outside the harts' blocks.
    pub firmware: Vec<Routine>,
    /// The memory that a run may change, and that must be restored before the next run.
    pub written: Vec<Range<u64>>,
    /// What S-mode adds to a physical address to run code under paging.
    pub supervisor_offset: u64,
    /// The test instructions that a whole run executes: no set-up, waiting or bookkeeping.
    pub instructions: u64,
    /// How many of the test instructions run in the second or a later iteration of a loop.
    #[serde(default)]
    pub repeats: u64,
    /// An upper estimate of the instructions that the harts run between two fetches of new code.
    /// Programs of revision 1 of the generator have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub longest_stretch: Option<u64>,
}

/// The location of an instruction: its hart and its pc.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub hart: usize,
    pub pc: u64,
}

/// What one hart runs, and the deterministic results of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HartPlan {
    /// The hart's basic blocks, in the order of execution.
    pub blocks: Vec<Block>,
    /// The log entries with an expected value, in the order in which the hart writes them.
    pub checks: Vec<Check>,
    /// The stretches of the hart's code in which an interrupt may land before any instruction.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub interrupt_windows: Vec<InterruptWindow>,
    /// The registers and CSRs that are known when the hart exits.
    pub end: Vec<Expected>,
    /// The hart's private memory at the end.
    pub private: Vec<Segment>,
    /// The hart's accesses through page tables that change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub translations: Vec<Translation>,
}

/// A named range of code that the harts call or trap to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Routine {
    /// What the code is for.
    pub role: Role,
    /// The physical addresses of the code.
    pub range: Range<u64>,
}

/// What a [`Routine`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The start-up code, which sends each hart to its first block.
    Start,
    /// The trap vector of M-mode.
    MachineVector,
    /// The trap vector of S-mode.
    SupervisorVector,
    /// The handler of interrupt windows: code in which an interrupt may land anywhere.
    InterruptHandler,
    /// The routine that ends an interrupt window, and waits for its last interrupts.
    InterruptWait,
    /// The routine in which a hart waits for all others.
    Barrier,
    /// Code that harts rewrite while they run.
    Patch,
    /// Code that harts run through page tables that change.
    Remapped,
    /// The routine that the target supplies, and in which each hart ends its run.
    Exit,
}

impl Role {
    /// The routine's name in a report, such as "the barrier".
    pub fn describe(self) -> &'static str {
        match self {
            Self::Start => "the start-up code",
            Self::MachineVector => "the M-mode trap vector",
            Self::SupervisorVector => "the S-mode trap vector",
            Self::InterruptHandler => "the handler of interrupt windows",
            Self::InterruptWait => "the wait for a window's last interrupts",
            Self::Barrier => "the barrier",
            Self::Patch => "the rewritten code",
            Self::Remapped => "the remapped code",
            Self::Exit => "the exit routine",
        }
    }
}

impl Program {
    /// The number of test instructions in a listing, where a loop's body counts once.
    pub fn listed_instructions(&self) -> u64 {
        self.instructions.saturating_sub(self.repeats)
    }

    /// An upper estimate of the instructions that a hart runs without fetching new code, as in
    /// loops.
    pub fn warm_instructions(&self) -> u64 {
        let code_bytes = |hart: &HartPlan| hart.blocks.iter().map(|b| u64::from(b.bytes)).sum();
        let least: Option<u64> = self.harts.iter().map(code_bytes).min();
        let in_all_loops = self.image.length.saturating_sub(least.unwrap_or(0) / 4);
        in_all_loops.min(self.longest_stretch.unwrap_or(u64::MAX))
    }

    /// The physical addresses that `pc` can stand for.
    fn aliases(&self, pc: u64) -> [u64; 2] {
        [
            pc,
            pc.wrapping_sub(self.supervisor_offset) & self.xlen.mask(),
        ]
    }

    /// The role of the firmware routine that holds `pc`, if any does.
    pub fn routine_at(&self, pc: u64) -> Option<Role> {
        let holds =
            |routine: &&Routine| self.aliases(pc).iter().any(|at| routine.range.contains(at));
        self.firmware.iter().find(holds).map(|routine| routine.role)
    }

    /// The index of the block of `hart` that holds `pc`, or that ends just before it.
    pub fn block_at(&self, hart: usize, pc: u64) -> Option<usize> {
        let holds = |block: &Block| pc.wrapping_sub(block.pc) <= u64::from(block.bytes);
        self.harts.get(hart)?.blocks.iter().position(holds)
    }

    /// The four bytes at `pc` before the run. A compressed instruction is their low half.
    pub fn code_at(&self, pc: u64) -> Option<u32> {
        self.aliases(pc).into_iter().find_map(|address| {
            let bytes = self
                .image
                .segments
                .iter()
                .find_map(|s| s.slice(address, 4))?;
            Some(u32::from_le_bytes(bytes.try_into().ok()?))
        })
    }

    /// Replaces the four bytes that [`Self::code_at`] gives for `pc`.
    pub fn set_code(&mut self, pc: u64, bits: u32) {
        for address in self.aliases(pc) {
            let mut segments = self.image.segments.iter_mut();
            if let Some(segment) = segments.find(|s| s.slice(address, 4).is_some()) {
                let start = (address - segment.address) as usize;
                return segment.bytes[start..][..4].copy_from_slice(&bits.to_le_bytes());
            }
        }
    }

    /// The number of racing accesses in all sections, over all harts.
    pub fn shared_accesses(&self) -> u64 {
        let steps = self
            .sections
            .iter()
            .flat_map(|section| &section.steps)
            .flatten();
        steps.filter(|step| step.size > 0).count() as u64
    }

    /// The number of planned interrupts, not counting those of interrupt windows.
    pub fn interrupts(&self) -> u64 {
        self.landings().count() as u64
    }

    /// The number of planned interrupts that one hart sends to another.
    pub fn ipis(&self) -> u64 {
        let is_ipi = |landing: &&Landing| matches!(landing.source, InterruptSource::Ipi { .. });
        self.landings().filter(is_ipi).count() as u64
    }

    /// The planned interrupts of all harts.
    fn landings(&self) -> impl Iterator<Item = &Landing> {
        let checks = self.harts.iter().flat_map(|hart| &hart.checks);
        checks.filter_map(|check| match &check.expectation {
            Expectation::Interrupt(landing) => Some(&**landing),
            _ => None,
        })
    }
}
