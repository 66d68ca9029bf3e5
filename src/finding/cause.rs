//! The likely cause of a finding, by which findings are grouped.
//!
//! One bug has many symptoms: a wrong product is a wrong signature, a wrong branch or a stray trap.
//! So a cause is coarse. It names the part of a core that the failure needs.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::kind::Kind;
use crate::profile::Feature;

/// The part of a core that a failure points to, ordered from the most specific to the least. If a
/// failure involves several parts, the most specific is its cause.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A failed RTL assertion, named by `file:line`.
    Assertion(String),
    /// The harts did not finish, and nothing points to a more specific part.
    Hang,
    /// An interrupt was taken with the wrong epc or registers, or while it was masked.
    InterruptPrecision,
    /// Code that was rewritten at run time.
    InstructionCache,
    /// The hardware counters, such as `minstret`.
    Counters,
    /// Floating-point instructions.
    Float,
    /// Integer multiplication and division.
    MulDiv,
    /// The raising and taking of interrupts: IPIs, timers, external lines and their priority.
    InterruptDelivery,
    /// LR/SC reservations.
    Reservations,
    /// Virtual memory: page tables and TLBs.
    Translation,
    /// Exceptions, CSRs, modes and PMP.
    Privileged,
    /// Accesses to the gateware's I/O device, and the fences around them.
    Devices,
    /// Transfers by the gateware's DMA master, and their coherence with the caches.
    Dma,
    /// Loads, stores, atomics, fences and the data caches.
    Memory,
    /// Integer arithmetic and branches.
    Integer,
    /// A wrong value that did not recur when parts of its program were run alone.
    NotIsolated,
}

impl Cause {
    /// The cause to assume when only the kind of a finding is known.
    pub fn default_for(kind: Kind) -> Self {
        match kind {
            Kind::MemoryOrder => Self::Memory,
            Kind::Interrupt => Self::InterruptDelivery,
            Kind::Hang => Self::Hang,
            Kind::State | Kind::Trap | Kind::Assertion => Self::NotIsolated,
        }
    }

    /// The part of a core that a kind of code tests.
    pub fn tested_by(feature: Feature) -> Self {
        use Feature::*;
        match feature {
            CacheBlocks => Self::Memory,
            DeviceAccesses => Self::Devices,
            Dma => Self::Dma,
            CodePatching => Self::InstructionCache,
            Counters => Self::Counters,
            Float => Self::Float,
            MulDiv => Self::MulDiv,
            Ipis
            | Timers
            | PendingInterrupts
            | AsynchronousPendingInterrupts
            | InterruptPriority
            | ExternalInterrupts => Self::InterruptDelivery,
            InterruptsAnywhere => Self::InterruptPrecision,
            Csrs | Exceptions | Privilege | Pmp | EmptyPmpRanges | Misaligned => Self::Privileged,
            Paging
            | Shootdowns
            | PageTableUpdates
            | RemapsOfRunningCode
            | NoncanonicalAddresses
            | ReservedSatpModes
            | InstructionsAcrossPages => Self::Translation,
            PrivateMemory | Races | MixedSizes | Doublewords | Amos | LrSc | Fences
            | Dependencies | Cycles | Locks | Footprint | MisalignedRaces => Self::Memory,
            Arithmetic | Compressed | Branches | Loops | Length | TimingNoise => Self::Integer,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Assertion(place) => return write!(f, "the assertion at {place}"),
            Self::Hang => "hangs",
            Self::InterruptPrecision => "interrupt precision",
            Self::InstructionCache => "rewritten code",
            Self::Counters => "counters",
            Self::Float => "floating point",
            Self::MulDiv => "multiplication and division",
            Self::InterruptDelivery => "interrupt delivery",
            Self::Reservations => "reservations",
            Self::Translation => "address translation",
            Self::Privileged => "CSRs and traps",
            Self::Devices => "device accesses",
            Self::Dma => "DMA",
            Self::Memory => "memory accesses",
            Self::Integer => "integer instructions",
            Self::NotIsolated => "wrong values that were not isolated",
        })
    }
}
