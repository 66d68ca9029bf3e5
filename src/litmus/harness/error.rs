//! Why a test cannot run on a SoC.

use crate::isa::Op;

/// Why a litmus test cannot be assembled to run on a SoC.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum HarnessError {
    #[error("it has {threads} threads, and the SoC has {harts} harts")]
    Threads { threads: usize, harts: usize },
    #[error("the SoC cannot run the `{op}` of line {line}")]
    Instruction { op: Op, line: usize },
    /// The statement on this line uses an address that would change when the code is moved.
    #[error("line {0} holds or takes an address in code")]
    CodeAddress(usize),
    /// The thread with this number leaves the firmware fewer than 3 registers.
    #[error("P{0} leaves fewer than 3 registers unused")]
    Registers(usize),
    /// The test does not fit in the SoC's memory.
    #[error("it does not fit in the SoC's memory")]
    Memory,
}
