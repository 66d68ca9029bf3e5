//! How a standalone reproducer tells a failing run from a passing one, with tests that its harts
//! can make without the host.

use crate::program::{Expected, Slot};

/// A test that a standalone reproducer applies to its own run, to tell whether the bug showed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Criterion {
    /// The way in which the run ends shows the failure: an unplanned trap, a hang or an assertion.
    #[default]
    Ending,
    /// The bug showed if all these conditions on memory hold after the run, since no legal run
    /// satisfies them all.
    Forbidden(Vec<MemoryCondition>),
    /// The bug showed unless the values that `hart` left in memory satisfy every condition of at
    /// least one of the `alternatives`.
    Required {
        hart: usize,
        alternatives: Vec<Vec<MemoryCondition>>,
    },
    /// Every legal run of `hart` ends with these registers.
    Registers { hart: usize, values: Vec<Expected> },
    /// The SoC's own check saw a wrong result after the run, but the result was right when the host
    /// read it again.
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
    /// True if the statement is that the slot equals `value` in the bits of `mask`. False if it is
    /// that the two differ there.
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
