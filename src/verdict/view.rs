//! A read-only view of one run, with the look-ups and text that detectors share.

use std::{
    fmt::{self, Write},
    ops::Range,
};

use crate::{
    finding::{Diagnosis, SuspectBlocks},
    isa::{Cause, Interrupt, Xlen},
    program::{Check, Ending, Observation, Place, Program, Slot, Snapshot, listing},
};

/// A program, and what the target showed when it ran.
#[derive(Clone, Copy)]
pub struct RunView<'a> {
    pub program: &'a Program,
    /// The registers, logs and ending that the target reported.
    pub observation: &'a Observation,
}

impl<'a> RunView<'a> {
    /// The value in a log slot, unless the run stopped before its hart wrote it.
    pub fn logged(self, slot: Slot) -> Option<u64> {
        let value = slot.read(self.observation)?;
        (self.observation.ending == Ending::Finished || !slot.is_unwritten(value)).then_some(value)
    }

    /// The checks that `hart` did not reach before the run stopped.
    pub fn unlogged_checks(self, hart: usize) -> impl Iterator<Item = &'a Check> {
        self.program.harts[hart]
            .checks
            .iter()
            .skip_while(move |check| self.logged(check.slot).is_some())
    }

    /// The blocks of code in which to look for the cause if check `index` of `hart` fails: from the
    /// hart's previous signature check to the block after that of the failed check.
    pub fn suspect(self, hart: usize, index: usize) -> SuspectBlocks {
        let plan = &self.program.harts[hart];
        let signature = plan.checks[..index]
            .iter()
            .rfind(|check| check.signature().is_some());
        let first = signature.map_or(0, |check| check.block);
        let end = plan
            .checks
            .get(index)
            .map_or(plan.blocks.len(), |check| check.block + 2);
        SuspectBlocks {
            hart,
            blocks: first..end.min(plan.blocks.len()),
        }
    }

    /// The final registers of `hart`, if the target could read them.
    pub fn snapshot(self, hart: usize) -> Option<&'a Snapshot> {
        self.observation.harts.get(hart)?.as_ref()
    }

    /// Adds to `diagnosis` the pc at which a hart stopped, and the section that it was in.
    pub fn stopped_at(self, diagnosis: Diagnosis, hart: usize, pc: u64) -> Diagnosis {
        let known = self
            .program
            .harts
            .get(hart)
            .and_then(|_| self.unlogged_checks(hart).next());
        match known.filter(|_| !self.observation.memory.is_empty()) {
            Some(check) => diagnosis.at(check.section, Place { hart, pc }),
            None => diagnosis,
        }
    }

    /// The pc with its disassembly, for a message.
    pub fn describe_instruction(self, pc: u64) -> String {
        match listing::instruction(self.program, pc) {
            Some(text) => format!("{pc:#x} (`{text}`)"),
            None => format!("{pc:#x}"),
        }
    }

    /// Where in the program a pc of `hart` is, for a message.
    pub fn describe_location(self, hart: usize, pc: u64) -> String {
        if let Some(index) = self.program.block_at(hart, pc) {
            let block = &self.program.harts[hart].blocks[index];
            if pc.wrapping_sub(block.pc) == u64::from(block.bytes) {
                return format!("{pc:#x}, just past the end of block {index}");
            }
            return format!(
                "{} in block {index} of section {}",
                self.describe_instruction(pc),
                block.section
            );
        }
        match self.program.routine_at(pc) {
            Some(role) => format!("{pc:#x} in {}", role.describe()),
            None => format!("{pc:#x}, outside its code"),
        }
    }

    /// Wraps a value of `mcause` or `scause`, so that it can be classified and shown by name.
    pub fn trap_cause(self, value: u64) -> TrapCause {
        TrapCause {
            value,
            xlen: self.program.xlen,
        }
    }

    /// A listing of the code that leads up to `marked`. Empty if that is in no block of the hart.
    pub fn excerpt(self, hart: usize, marked: Range<u64>) -> String {
        self.program
            .block_at(hart, marked.start)
            .map_or_else(String::new, |index| {
                let block = &self.program.harts[hart].blocks[index];
                format!(
                    "In block {index} of hart {hart}:\n{}",
                    listing::excerpt(self.program, hart, block, marked)
                )
            })
    }

    /// One line for each hart: where it stopped, and how far its log goes.
    pub fn hart_positions(self) -> String {
        let mut text = String::new();
        for hart in 0..self.program.harts.len() {
            let _ = match self.snapshot(hart) {
                Some(snapshot) => write!(
                    text,
                    "Hart {hart} stood at {}.",
                    self.describe_location(hart, snapshot.pc)
                ),
                None => write!(text, "Hart {hart} could not be halted and read."),
            };
            let _ = match self.unlogged_checks(hart).next() {
                _ if self.observation.memory.is_empty() => {
                    writeln!(text, " Its log could not be read.")
                }
                Some(check) => writeln!(
                    text,
                    " Its log ends in section {}, before block {}.",
                    check.section, check.block
                ),
                None => writeln!(text, " Its log is complete."),
            };
        }
        text
    }
}

/// A value of `mcause` or `scause`, shown by name.
#[derive(Clone, Copy)]
pub struct TrapCause {
    value: u64,
    xlen: Xlen,
}

impl TrapCause {
    pub fn is_interrupt(self) -> bool {
        self.xlen.signed(self.value) < 0
    }

    /// Whether this is an exception that reports the address of an access in `tval`.
    pub fn has_address(self) -> bool {
        use Cause::*;
        let has_none = |cause| {
            matches!(
                cause,
                IllegalInstruction | Breakpoint | UserEcall | SupervisorEcall | MachineEcall
            )
        };
        Cause::from_code(self.value).is_some_and(|cause| !has_none(cause))
    }
}

impl fmt::Display for TrapCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let interrupt = Interrupt::ALL
            .into_iter()
            .find(|i| i.cause(self.xlen) == self.value);
        match (interrupt, Cause::from_code(self.value)) {
            (Some(interrupt), _) => interrupt.fmt(f),
            (None, Some(cause)) => cause.fmt(f),
            (None, None) => write!(f, "cause {:#x}", self.value),
        }
    }
}
