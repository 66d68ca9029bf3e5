//! Where the instructions of a recorded or reduced program came from.

use std::sync::Arc;

use super::fragment::{Recording, StartState};
use crate::{
    isa::{Reg, RegFile},
    program::Place,
};

/// What the generator knows of a program beyond the program itself.
#[derive(Clone, Debug, Default)]
pub struct DebugInfo {
    /// The tree of the program's fragments (removable parts). Empty unless the program was
    /// recorded.
    pub recording: Recording,
    /// One entry for each instruction, in the order of writing.
    pub instructions: Vec<InstructionOrigin>,
    /// In a reduced program: the state in which each hart starts its test, if it has one left.
    pub start_states: Vec<Option<Arc<StartState>>>,
    /// In a reduced program: the registers that the set-up loads for the test.
    pub initial_registers: Vec<InitialRegister>,
}

/// Which fragment (removable part of the program) wrote the instruction at `place`.
#[derive(Clone, Copy, Debug)]
pub struct InstructionOrigin {
    /// The instruction's hart and pc.
    pub place: Place,
    /// The number of the fragment that wrote the instruction.
    pub fragment: usize,
    /// Whether the instruction only sets up or checks the test, and is not itself under test.
    pub is_bookkeeping: bool,
}

/// A value that a reduced program loads into a register, in place of the code that computed it.
#[derive(Clone, Copy, Debug)]
pub struct InitialRegister {
    pub hart: usize,
    /// Whether the register is an integer or a floating-point one.
    pub file: RegFile,
    pub reg: Reg,
    pub value: u64,
}
