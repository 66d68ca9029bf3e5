//! Describes workloads: tests of locks, queues, streams and I/O. Their control flow depends on
//! timing, but their algorithms guarantee the results.

use std::{fmt, ops::Range};

use serde::{Deserialize, Serialize};

use crate::isa::Reg;

/// A lock, queue, stream or device test that some harts run. This description only explains a
/// failure: the harts' checks detect it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    /// The kind of lock, queue, stream or device test.
    pub algorithm: Algorithm,
    /// The words of RAM that the algorithm uses, with names for a report.
    pub variables: Vec<Variable>,
    /// The harts that take part, each with its role and its code.
    pub participants: Vec<Participant>,
}

/// The algorithm that a workload runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Algorithm {
    /// A test-and-set lock.
    SpinLock,
    TicketLock,
    /// The queue lock of Craig, Landin and Hagersten.
    ClhLock,
    /// The queue lock of Mellor-Crummey and Scott.
    McsLock,
    ReaderWriterLock,
    PetersonLock,
    /// Burns and Lamport's lock, with one flag for each hart and no atomics.
    OneBitLock,
    /// The harts take turns by passing a token round, with only loads, stores and fences.
    TokenRing,
    /// Words that the harts update with atomics.
    Counters,
    SequenceLock,
    RingBuffer,
    /// Message passing round a ring of harts, in many forms of acquire and release.
    Relay,
    /// A queue in which harts get their places by drawing tickets.
    TicketQueue,
    /// Passes over more memory than the caches hold.
    Stream,
    /// Reads and writes of the gateware's test device, which have side effects.
    DeviceAccesses,
    /// Message passing through the device.
    IoMessages,
    /// The store-buffering litmus test, through the device.
    IoStoreBuffering,
    /// The DMA master writes memory, which harts then read.
    DmaWrite,
    /// The DMA master reads memory that harts have written.
    DmaRead,
    /// The DMA master writes memory while harts access it.
    RacingDmaWrites,
    /// The DMA master reads memory while harts write it.
    RacingDmaReads,
}

impl Algorithm {
    /// Whether harts contend in it through memory alone.
    pub fn is_lock_or_queue(self) -> bool {
        use Algorithm::*;
        !matches!(
            self,
            Stream
                | DeviceAccesses
                | IoMessages
                | IoStoreBuffering
                | DmaWrite
                | DmaRead
                | RacingDmaWrites
                | RacingDmaReads
        )
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SpinLock => "test-and-set lock",
            Self::TicketLock => "ticket lock",
            Self::ClhLock => "CLH lock",
            Self::McsLock => "MCS lock",
            Self::ReaderWriterLock => "reader-writer lock",
            Self::PetersonLock => "Peterson lock",
            Self::OneBitLock => "one-bit lock",
            Self::TokenRing => "token ring",
            Self::Counters => "atomic counters",
            Self::SequenceLock => "sequence lock",
            Self::RingBuffer => "ring buffer",
            Self::Relay => "message relay",
            Self::TicketQueue => "ticket queue",
            Self::Stream => "stream",
            Self::DeviceAccesses => "I/O accesses",
            Self::IoMessages => "message passing through the device",
            Self::IoStoreBuffering => "store buffering through the device",
            Self::DmaWrite => "DMA write",
            Self::DmaRead => "DMA read",
            Self::RacingDmaWrites => "racing DMA writes",
            Self::RacingDmaReads => "racing DMA reads",
        })
    }
}

/// A named variable of a workload in RAM. In a stream, which has a copy of the variable in every
/// element, `address` is that of the first copy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub address: u64,
    /// The size in bytes.
    pub size: u8,
}

/// What one hart does in a workload.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Participant {
    pub hart: usize,
    /// What the hart does, as the rest of a sentence that starts with its name.
    pub role: String,
    /// How many times the hart repeats its part.
    pub rounds: u64,
    /// The register that counts the rounds down.
    pub rounds_left: Reg,
    /// All the hart's code for the workload, in the order of the pcs.
    pub code: Vec<CodeRange>,
}

impl Participant {
    /// The range of this hart's workload code that holds `pc`, if any does.
    pub fn code_at(&self, pc: u64) -> Option<&CodeRange> {
        self.code.iter().find(|range| range.pcs.contains(&pc))
    }
}

/// A range of a workload's code, and what that code does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeRange {
    /// The pcs of the code.
    pub pcs: Range<u64>,
    /// What the code is for.
    pub activity: Activity,
    /// Whether the code is a constrained LR/SC loop.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_constrained: bool,
}

/// What a piece of a workload's code is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// A loop that only another hart can end.
    Wait,
    /// Takes a lock.
    Acquire,
    /// Runs while the hart holds a lock.
    CriticalSection,
    /// Releases a lock.
    Release,
    /// Reads shared data and writes it back changed.
    Update,
    /// Reads the workload's shared data.
    Read,
    /// Writes the workload's shared data.
    Write,
    /// Delays, evictions and counters that the algorithm does not need.
    OtherWork,
    /// Counts a round, and branches back to start the next.
    NextRound,
    /// Reads the address of the device, and skips the workload if the target has none.
    FindDevice,
    /// Reads or writes the gateware's test device.
    AccessDevice,
    /// Accesses to the device just after a branch or jump that may skip them. A core must not make
    /// them speculatively.
    AccessDeviceInShadow,
    /// Reads the result from the test device or the DMA master.
    CheckDevice,
    StartDma,
    WaitForDma,
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Wait => "waits for another hart",
            Self::Acquire => "takes the lock",
            Self::CriticalSection => "holds the lock",
            Self::Release => "releases the lock",
            Self::Update => "updates",
            Self::Read => "reads",
            Self::Write => "writes",
            Self::OtherWork => "does other work",
            Self::NextRound => "ends a round",
            Self::FindDevice => "skips this if the target lacks the device",
            Self::AccessDevice => "accesses the device",
            Self::AccessDeviceInShadow => "accesses the device, unless that is skipped",
            Self::CheckDevice => "reads the device's result",
            Self::StartDma => "starts the DMA master",
            Self::WaitForDma => "waits for the DMA master",
        })
    }
}
