//! What a target saw of one run.

use std::{collections::BTreeMap, ops::Range};

use serde::{Deserialize, Serialize};

use super::{bus_trace::BusTrace, image::Segment};
use crate::isa::Csr;

/// Why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// Every hart reached the exit with `HF_EXIT_FINISHED`.
    Finished,
    /// This hart reached the exit with `HF_EXIT_STRAY_TRAP`.
    StrayTrap { hart: usize },
    /// The time ran out.
    Watchdog,
    /// Every hart finished, but afterwards the debug bus or the coherent port did not answer.
    Wedged,
}

/// The architectural state of one hart. On RV32, values are zero-extended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub pc: u64,
    pub gprs: [u64; 32],
    /// The 32 floating-point registers, or none on a core without F.
    pub fprs: Vec<u64>,
    /// The value of each CSR that was read.
    pub csrs: BTreeMap<Csr, u64>,
}

/// What a target reports of one run: how it ended, and the harts' state and memory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observation {
    /// Why the run ended.
    pub ending: Ending,
    /// Each hart's state at the end. `None` for a hart that could not be halted or read.
    pub harts: Vec<Option<Snapshot>>,
    /// The final contents of the memory ranges that hold results, as the harts see them. Empty if a
    /// wedged core made them unreadable.
    pub memory: Vec<Segment>,
    /// For each hart, its state at each checkpoint that it reached. Empty unless asked for.
    pub blocks: Vec<Vec<Snapshot>>,
    /// The cycles from the release of reset to the end of the run. Zero on a target with no clock.
    pub test_cycles: u64,
    /// The first of the RTL's own assertions that failed, in a simulator that has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assertion: Option<Assertion>,
    /// What the CPU last did on its buses, if the watchdog of the gateware ended the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bus_trace: Option<BusTrace>,
}

/// A failed assertion in the RTL.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assertion {
    /// The RTL source file that holds the assertion.
    pub file: String,
    pub line: u32,
    /// The assertion's message, or its source text if it has none.
    pub text: String,
    /// The cycle in which it failed, counted from power-on.
    pub cycle: u64,
}

impl Observation {
    /// The read-back bytes at these physical addresses. `None` unless one segment holds them all.
    pub(super) fn bytes_mut(&mut self, range: Range<u64>) -> Option<&mut [u8]> {
        self.memory.iter_mut().find_map(|segment| {
            let start = range.start.checked_sub(segment.address)? as usize;
            segment
                .bytes
                .get_mut(start..)?
                .get_mut(..(range.end - range.start) as usize)
        })
    }

    /// The little-endian value of `size` bytes (at most 8) at `address`, if they were read back.
    pub fn read(&self, address: u64, size: usize) -> Option<u64> {
        // The search starts at the end, where the logs are, since they are read most.
        Some(
            match *self
                .memory
                .iter()
                .rev()
                .find_map(|s| s.slice(address, size))?
            {
                [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
                [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
                ref bytes => bytes
                    .iter()
                    .rfold(0, |high, &low| high << 8 | u64::from(low)),
            },
        )
    }
}
