//! Why a test cannot run on a SoC.

use crate::isa::Op;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum HarnessError {
    #[error("it has {threads} threads, and the SoC has {harts} harts")]
    Threads { threads: usize, harts: usize },
    #[error("the SoC cannot run the `{op}` of line {line}")]
    Instruction { op: Op, line: usize },
    #[error("line {0} holds or takes an address in code")]
    CodeAddress(usize),
    #[error("P{0} leaves fewer than 3 registers unused")]
    Registers(usize),
    #[error("it does not fit in the SoC's memory")]
    Memory,
}
