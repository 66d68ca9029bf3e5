//! The register values that the reference simulator predicts, and the basic blocks at whose start
//! they are compared.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::observation::Snapshot;
use crate::isa::{Csr, Reg, RegFile};

/// A register that a snapshot can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Register {
    X(Reg),
    F(u8),
    Csr(Csr),
}

impl Register {
    /// The integer or floating-point register `reg`, as `file` says.
    pub fn in_file(file: RegFile, reg: Reg) -> Self {
        match file {
            RegFile::Int => Self::X(reg),
            RegFile::Float => Self::F(reg.0),
        }
    }

    /// The register's value in `snapshot`. `None` if the snapshot lacks it.
    pub fn read(self, snapshot: &Snapshot) -> Option<u64> {
        match self {
            Self::X(reg) => snapshot.gprs.get(usize::from(reg.0)),
            Self::F(index) => snapshot.fprs.get(usize::from(index)),
            Self::Csr(csr) => snapshot.csrs.get(&csr),
        }
        .copied()
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::X(reg) => reg.fmt(f),
            Self::F(index) => f.pad(Reg(*index).name(RegFile::Float)),
            Self::Csr(csr) => csr.fmt(f),
        }
    }
}

/// The expected value of `register`, in the bits of `mask`. A mask of zero means that the value may
/// differ from run to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expected {
    pub register: Register,
    pub value: u64,
    /// The bits of `value` that are the same in every run, and so are compared.
    pub mask: u64,
}

/// A basic block: straight-line code that ends with a jump, a taken branch or a trap.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    /// The physical address of the first instruction.
    pub address: u64,
    /// The pc of the first instruction, which under paging is a virtual address.
    pub pc: u64,
    /// The size of the block's code.
    pub bytes: u32,
    /// The index of the section (the code between two barriers) in which the block starts.
    pub section: usize,
    /// Whether a debugger may halt the hart at the block's start without changing any checked
    /// result.
    pub checkpoint: bool,
    /// The registers written between the start of the hart's previous block and that of this one.
    pub changes: Vec<Expected>,
}
