//! An observation against what its program expects.
//!
//! One bug trips several detectors: a wrong sum turns a branch, which hangs the other harts. So they
//! are asked in the order of cause before effect. First comes an assertion of the RTL; then the memory model, for the sections
//! through which every hart computed the right values; then block snapshots, the harts' logs, how the
//! run ended, and the final state.

mod cover;
mod log;
mod order;
mod outcomes;
mod state;
mod stop;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, fmt, ops::Range};

use serde::{Deserialize, Serialize};

#[cfg(test)]
pub use order::execution;
pub use outcomes::{Outcomes, Read};

use crate::{
    finding::Diagnosis,
    isa::{Cause, Interrupt, Xlen},
    profile::MemoryModel,
    program::{Ending, Observation, Program, Subject, coverage::Coverage, listing},
    rvwmo::{Checker, Rule},
};

/// Coverage costs more than the check, so it takes one in so many of the logs that reruns send.
const COVERED_LOGS: u64 = 127;

/// The target said that the run finished, but did not deliver all that it takes to judge it.
#[derive(Debug, thiserror::Error)]
#[error("the run finished, but the target did not deliver {0}")]
pub struct Incomplete(pub String);

#[derive(Clone, Debug, Default)]
pub struct Verdict {
    pub diagnosis: Option<Diagnosis>,
    pub tally: Tally,
}

/// What the memory-model checker was given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub sections: u64,
    /// The accesses in them.
    pub accesses: u64,
    /// Sections on which the checker ran out of budget. They are never taken for allowed.
    pub undecided: u64,
    /// SCs that hold a reservation and are not retried, so may fail or succeed.
    pub lone_scs: u64,
    pub lone_scs_succeeded: u64,
    /// The rules of preserved program order that ordered some pair in a race.
    pub rules: BTreeSet<Rule>,
    pub coverage: Coverage,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.sections += other.sections;
        self.accesses += other.accesses;
        self.undecided += other.undecided;
        self.lone_scs += other.lone_scs;
        self.lone_scs_succeeded += other.lone_scs_succeeded;
        self.rules.extend(&other.rules);
        self.coverage.add(&other.coverage);
    }
}

/// Keeps the checker's buffers from one run to the next.
pub struct Judge {
    model: MemoryModel,
    checker: Checker,
    /// Kept only if this is set.
    pub outcomes: Option<Outcomes>,
}

impl Judge {
    pub fn new(model: MemoryModel) -> Self {
        Self {
            model,
            checker: Checker::default(),
            outcomes: None,
        }
    }

    pub fn judge(
        &mut self,
        program: &Program,
        observation: &Observation,
    ) -> Result<Verdict, Incomplete> {
        let run = Run {
            program,
            observation,
        };
        let mut tally = Tally::default();
        if let Some(assertion) = &observation.assertion {
            let diagnosis = Some(run.failed_assertion(assertion));
            return Ok(Verdict { diagnosis, tally });
        }
        let is_read = |range: &Range<u64>| observation.read(range.start, 1).is_some();
        let mut results = program
            .image
            .results
            .iter()
            .filter(|range| !range.is_empty());
        if observation.ending == Ending::Finished && !results.all(is_read) {
            return Err(Incomplete("all the logs".to_owned()));
        }
        for check in program.harts.iter().flat_map(|plan| &plan.checks) {
            tally.cover_landing(run, check);
        }
        let diagnosis = self
            .check_sections(run, &mut tally)?
            .or_else(|| run.first_wrong_block())
            .or_else(|| run.first_wrong_check())
            .or_else(|| run.early_stop());
        let diagnosis = match diagnosis {
            None => run.wrong_end_state()?,
            found => found,
        };
        Ok(Verdict { diagnosis, tally })
    }

    /// Judges one log of a run whose certain values a SoC has found right.
    pub fn judge_part(
        &mut self,
        program: &Program,
        observation: &Observation,
        subject: &Subject,
        tally: &mut Tally,
    ) -> Result<Option<Diagnosis>, Incomplete> {
        let run = Run {
            program,
            observation,
        };
        match subject {
            Subject::Section(index) => {
                let is_sampled = tally.sections.is_multiple_of(COVERED_LOGS);
                self.check_section(run, *index, tally, is_sampled)
            }
            Subject::Checks { hart, checks } => Ok(checks.iter().find_map(|&index| {
                let check = &program.harts[*hart].checks[index];
                tally.cover_landing(run, check);
                let seen = run.logged(check.slot)?;
                run.judge_check(*hart, index, seen)
            })),
        }
    }
}

/// The first block whose snapshot differs, in a run that took block snapshots.
pub fn first_wrong_block(program: &Program, observation: &Observation) -> Option<Diagnosis> {
    Run {
        program,
        observation,
    }
    .first_wrong_block()
}

#[derive(Clone, Copy)]
struct Run<'a> {
    program: &'a Program,
    observation: &'a Observation,
}

impl Run<'_> {
    /// The pc and the instruction there.
    fn code(self, pc: u64) -> String {
        match listing::instruction(self.program, pc) {
            Some(text) => format!("{pc:#x} (`{text}`)"),
            None => format!("{pc:#x}"),
        }
    }

    /// Where in the program a pc of `hart` is.
    fn place(self, hart: usize, pc: u64) -> String {
        if let Some(index) = self.program.block_at(hart, pc) {
            let block = &self.program.harts[hart].blocks[index];
            if pc.wrapping_sub(block.pc) == u64::from(block.bytes) {
                return format!("{pc:#x}, just past the end of block {index}");
            }
            return format!(
                "{} in block {index} of section {}",
                self.code(pc),
                block.section
            );
        }
        match self.program.routine_at(pc) {
            Some(role) => format!("{pc:#x} in {}", role.describe()),
            None => format!("{pc:#x}, outside its code"),
        }
    }

    fn cause(self, value: u64) -> TrapCause {
        TrapCause {
            value,
            xlen: self.program.xlen,
        }
    }
}

/// A value of `mcause` or `scause`, shown by name.
#[derive(Clone, Copy)]
struct TrapCause {
    value: u64,
    xlen: Xlen,
}

impl TrapCause {
    fn is_interrupt(self) -> bool {
        self.xlen.signed(self.value) < 0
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
