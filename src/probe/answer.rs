//! A snippet of code that asks the core one question, and the core's answer.

use crate::isa::Cause;

/// Assembly that runs within `firmware/probe.s`. An `@` marks the instruction under test.
#[derive(Clone, Debug)]
pub struct Snippet {
    pub code: String,
    /// An estimate of the instructions that the snippet's loops run, to set the watchdog.
    pub loop_length: u64,
}

impl Snippet {
    /// A snippet whose loops run about `loop_length` instructions.
    pub fn looping(code: impl Into<String>, loop_length: u64) -> Self {
        let code = code.into();
        Self { code, loop_length }
    }
}

impl From<String> for Snippet {
    fn from(code: String) -> Self {
        Self::looping(code, 0)
    }
}

impl From<&str> for Snippet {
    fn from(code: &str) -> Self {
        Self::looping(code, 0)
    }
}

/// What one hart recorded of one snippet. The default is that of a hart that hung.
#[derive(Clone, Copy, Debug, Default)]
pub struct Answer {
    pub ending: SnippetEnding,
    /// Register a1 at the snippet's end, which holds the main result.
    pub a1: u64,
    /// Register a2 at the snippet's end.
    pub a2: u64,
    /// Register a3 at the snippet's end.
    pub a3: u64,
    /// Register a4 at the snippet's end.
    pub a4: u64,
    /// The last trap that the snippet took.
    pub trap: Option<Trap>,
    /// The address of the instruction under test.
    pub tested_pc: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SnippetEnding {
    /// The hart left no record: it hung, ran wild or crashed the simulator.
    #[default]
    Hung,
    /// The snippet was ended by a trap that it did not plan for.
    Trapped,
    /// The snippet ran to its end, perhaps after a trap that it planned.
    Completed,
}

/// The CSRs as the probe's handler found them after a trap.
#[derive(Clone, Copy, Debug)]
pub struct Trap {
    pub cause: u64,
    pub epc: u64,
    pub tval: u64,
    /// The value of `mstatus` in the handler.
    pub status: u64,
    /// The index of the entry of the trap vector that was taken.
    pub entry: u64,
}

impl Answer {
    pub fn hung(&self) -> bool {
        self.ending == SnippetEnding::Hung
    }

    /// `a1`, if the snippet ran to its end.
    pub fn value(&self) -> Option<u64> {
        (self.ending == SnippetEnding::Completed).then_some(self.a1)
    }

    /// The cause of the last trap, at whichever instruction. `None` for an interrupt or no trap.
    pub fn cause(&self) -> Option<Cause> {
        Cause::from_code(self.trap?.cause)
    }

    /// The exception that the instruction under test raised.
    pub fn exception(&self) -> Option<Cause> {
        let is_at_tested_pc = self.trap?.epc == self.tested_pc;
        self.cause().filter(|_| is_at_tested_pc)
    }

    /// What happened, as evidence for an erratum.
    pub fn describe(&self) -> String {
        match self.trap {
            _ if self.hung() => "the hart hangs".into(),
            None => format!("no trap; a1 is {:#x}", self.a1),
            Some(Trap { cause, epc, .. }) => {
                let place = match epc.wrapping_sub(self.tested_pc) as i64 {
                    offset @ -256..=256 => format!("@{offset:+}"),
                    _ => format!("{epc:#x}"),
                };
                format!("mcause is {cause:#x}, mepc {place} and a1 {:#x}", self.a1)
            }
        }
    }
}

/// The one value that all of `values` have, if there are any and they agree.
pub fn unanimous<T: PartialEq>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut values = values.into_iter();
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}
