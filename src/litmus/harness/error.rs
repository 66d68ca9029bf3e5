//! Why a litmus test cannot run on a SoC.

use crate::isa::Op;

/// Why a litmus test cannot be assembled to run on a SoC.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum HarnessError {
    #[error("it has {threads} threads, and the SoC has {harts} harts")]
    Threads { threads: usize, harts: usize },
    #[error("the SoC cannot run the `{op}` of line {line}")]
    Instruction { op: Op, line: usize },
    /// The statement on the given line of the test uses an address that would change when the
    /// harness moves the code.
    #[error("line {0} holds or takes an address in code")]
    CodeAddress(usize),
    /// The thread with the given number leaves fewer than 3 registers free for the firmware.
    #[error("P{0} leaves fewer than 3 registers unused")]
    Registers(usize),
    /// The test does not fit in the SoC's memory.
    #[error("it does not fit in the SoC's memory")]
    Memory,
}
