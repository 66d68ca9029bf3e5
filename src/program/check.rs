//! The entries that a hart writes to its private log during a run, and the value that each must
//! have.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{device::ChannelState, observation::Observation};
use crate::isa::Csr;

/// The byte that fills the logs before a run, so that the host sees how far a hart came.
pub const UNWRITTEN: u8 = 0xa5;

/// A place in a hart's log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    /// The physical address of the slot.
    pub address: u64,
    /// The size in bytes: 1, 2, 4 or 8.
    pub size: u8,
}

impl Slot {
    /// The value that a run left in the slot. `None` if the slot was not read back.
    pub fn read(self, observation: &Observation) -> Option<u64> {
        observation.read(self.address, self.size.into())
    }

    /// Whether `value` is what the slot held before the run.
    pub fn is_unwritten(self, value: u64) -> bool {
        let bytes = value.to_le_bytes();
        bytes
            .iter()
            .take(self.size.into())
            .all(|&byte| byte == UNWRITTEN)
    }
}

/// One entry of a hart's log, and what it must hold. It is judged without the memory model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// The index of the section in which the hart writes the entry.
    pub section: usize,
    /// The index of the hart's block that writes the entry.
    pub block: usize,
    /// The pc of the instruction whose effect the entry shows.
    pub pc: u64,
    /// Where the entry lies in the hart's log.
    pub slot: Slot,
    /// What the entry must hold after a run.
    pub expectation: Expectation,
}

impl Check {
    /// The expected value, if this is a check of the signature.
    pub fn signature(&self) -> Option<u64> {
        match self.expectation {
            Expectation::Value {
                of: Quantity::Signature,
                value,
                ..
            } => Some(value),
            _ => None,
        }
    }
}

/// What a slot of the log must hold after a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expectation {
    /// In the bits of `mask`, the slot equals `value`. `of` says what the slot holds.
    Value { of: Quantity, value: u64, mask: u64 },
    /// The slot holds the result of an SC with no reservation for its address, so it is not zero.
    StoreConditionalFails,
    /// The slot holds the cause of an interrupt.
    Interrupt(Box<Landing>),
}

/// Which quantity a logged value is, so that a report can name it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    /// The running signature of all deterministic results.
    Signature,
    /// A CSR, read by the test.
    Csr(Csr),
    /// A CSR, read on arrival from a planned exception.
    TrapCsr(Csr),
    /// The return address that the trap vector left, which shows the entry that a trap went
    /// through.
    VectorEntry,
    /// How far `minstret` advanced between a read before and a read after an instruction with this
    /// mnemonic.
    Retired(String),
    /// The bits of `misa` that a write of its own value has changed.
    MisaChange,
    /// Nonzero if `mcycle` has not counted on from the value just written to it.
    CycleCountError,
    /// A value loaded or stored through page tables that change at run time, or the return value of
    /// code fetched through them.
    Translated,
    /// A page-table entry, read by the test.
    PageTableEntry,
    /// A result of a workload (a lock, queue, stream or device test), by its index in the check's
    /// section.
    Invariant {
        workload: usize,
        invariant: Invariant,
    },
}

/// A property of every legal run of a workload (a lock, queue, stream or device test). Unless a
/// variant says otherwise, a hart logs the OR of all deviations that it saw, which must be zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Invariant {
    /// While a hart holds the lock, no other hart changes the data that the lock guards.
    Exclusion,
    /// The words that the lock guards are equal whenever a hart has taken it.
    GuardedWordsAgree,
    /// A word that atomics only increase, or only decrease, is never seen to change the other way.
    Monotonic,
    /// Bits that only one hart changes still hold the value that this hart last wrote.
    OwnBits,
    /// Data that is read under one sequence number of a seqlock was written under that number.
    Snapshot,
    /// Each message that is received from a queue equals the one that was sent at that position.
    Message,
    /// The hart logs the last value of the workload's variable with this index.
    FinalValue { variable: usize },
    /// A stream reads what was last written. The slot `element` gets the address of the first
    /// element that differs.
    Contents { element: Slot },
    /// A channel of the device ends in this state.
    DeviceState { expected: ChannelState },
    /// Fenced reads of a device channel return the channel's successive states, in order.
    DeviceReads,
    /// When two harts each store, fence and then load, at least one sees the other's store.
    StoreSeen,
    /// The DMA master ends with no error flag set.
    DmaStatus,
    /// The DMA master's hash of the bytes that it read matches the bytes that the harts wrote for
    /// it.
    DmaDigest,
}

/// One planned interrupt: the pcs at which it may be taken, and the register values allowed at
/// each.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landing {
    /// What raises the interrupt.
    pub source: InterruptSource,
    /// The value that `mcause` or `scause` must have.
    pub cause: u64,
    /// The pcs at which the hart waits for the interrupt.
    pub zone: Range<u64>,
    /// Whether the interrupt is pending before it is enabled, so that only one epc is right.
    pub pending: bool,
    /// The `mip` bits of other interrupts that are pending too, but must not be taken before this
    /// one.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub others: u64,
    /// Where the hart logs the epc of the interrupt.
    pub epc: Slot,
    /// Where the hart logs the registers that show how far it had come in `zone`.
    pub witnesses: Vec<Slot>,
    /// Every combination of epc and `witnesses` values that a precise interrupt can leave.
    pub precise: Vec<PreciseState>,
}

/// Whether no bit is set, so that serde leaves the field out.
fn is_zero(bits: &u64) -> bool {
    *bits == 0
}

impl Landing {
    /// The bytes of NOPs that follow the instruction which enables a pending interrupt.
    pub const NOP_SLED_BYTES: u64 = 16;

    /// Whether a hart at `pc` is waiting for this interrupt.
    pub fn is_awaited_at(&self, pc: u64) -> bool {
        let is_on_sled = |state: &PreciseState| pc.wrapping_sub(state.epc) < Self::NOP_SLED_BYTES;
        self.zone.contains(&pc) || self.pending && self.precise.iter().any(is_on_sled)
    }
}

/// What raises a planned interrupt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InterruptSource {
    /// An IPI from hart `sender`, which writes to `sent` in its own log once it has set `msip`.
    Ipi { sender: usize, sent: Slot },
    /// The hart sets its own `msip`.
    SelfIpi,
    /// The hart's timer reaches its compare value.
    Timer,
    /// A write to `mip` or `sip`.
    CsrWrite,
}

/// One state that a precise interrupt can leave.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PreciseState {
    /// The pc at which the interrupt is taken.
    pub epc: u64,
    /// The value at that epc of each register that `Landing::witnesses` logs.
    pub witnesses: Vec<u64>,
}
