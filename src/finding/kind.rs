//! The kinds of finding.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What sort of failure a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// A register, a signature or private memory differs from the reference simulator's.
    State,
    /// The memory model forbids what the harts saw of shared memory.
    MemoryOrder,
    /// An interrupt was lost, doubled, late, imprecise or taken by the wrong hart.
    Interrupt,
    /// An exception was missing, unplanned or wrongly reported.
    Trap,
    /// The harts did not finish.
    Hang,
    /// One of the RTL's own assertions failed.
    Assertion,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::State => "state",
            Self::MemoryOrder => "memory-order",
            Self::Interrupt => "interrupt",
            Self::Trap => "trap",
            Self::Hang => "hang",
            Self::Assertion => "assertion",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
