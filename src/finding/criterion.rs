//! What tells a failing run from a passing one, in terms that the harts can test by themselves.

use crate::program::{Expected, Slot};

/// A test that a standalone reproducer applies to its own run, to tell whether the bug showed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Criterion {
    /// The way in which the run ends shows the failure: an unplanned trap, a hang or an assertion.
    #[default]
    Ending,
    /// No legal run leaves all of these values.
    Forbidden(Vec<MemoryCondition>),
    /// In every legal run, `hart` leaves all values of one of the alternatives.
    Required {
        hart: usize,
        alternatives: Vec<Vec<MemoryCondition>>,
    },
    /// Every legal run of `hart` ends with these registers.
    Registers { hart: usize, values: Vec<Expected> },
    /// The SoC saw a wrong result after the run, which was right when the host read it again.
    ChangedResults,
}

/// A statement about a value that is in memory after a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryCondition {
    /// The address and size of the value in memory.
    pub slot: Slot,
    /// The bits of the slot that are compared with `value`.
    pub mask: u64,
    /// The value with which the slot is compared.
    pub value: u64,
    /// Whether the statement is that the slot equals `value` in the bits of `mask`, or that it
    /// differs.
    pub is_equal: bool,
    /// The statement in words.
    pub meaning: String,
}

impl MemoryCondition {
    /// The statement that the whole slot holds `value`. `name` describes the slot, for messages.
    pub fn equals(slot: Slot, value: u64, name: impl std::fmt::Display) -> Self {
        Self {
            slot,
            mask: u64::MAX,
            value,
            is_equal: true,
            meaning: format!("{name} is {value:#x}"),
        }
    }
}
