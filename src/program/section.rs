//! Describes the harts' accesses to shared memory between two barriers. The values that loads
//! return are not included, because they differ from run to run.

use serde::{Deserialize, Serialize};

use super::{check::Slot, workload::Workload};

/// The code between two barriers. It is checked alone against the memory model.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Section {
    /// The words that the harts race on.
    pub words: Vec<SharedWord>,
    /// For each hart, its racing accesses, fences and dependent branches, in program order.
    pub steps: Vec<Vec<Step>>,
    /// The locks, queues and streams of the section. Their accesses are not in `steps`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workloads: Vec<Workload>,
}

/// Eight aligned bytes that the harts race on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedWord {
    /// The physical address of the word.
    pub address: u64,
    /// The word's value when the section starts.
    pub initial: u64,
    /// The address in a log that gets the word's eight bytes after the closing barrier.
    pub final_log: u64,
}

/// One instruction that the memory model orders: a racing access, a fence or a dependent branch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub pc: u64,
    /// The instruction's bits. A compressed one fills the low half.
    pub encoding: u32,
    /// What the instruction does, with the value that it writes and where it logs what it reads.
    pub action: Action,
    /// The physical address of the access. Zero for a fence or a branch.
    pub address: u64,
    /// The bytes that the instruction accesses. Zero for a fence or a branch.
    pub size: u8,
    /// The hart's earlier accesses on which this one has an address dependency.
    #[serde(default, skip_serializing_if = "StepSet::is_empty")]
    pub address_sources: StepSet,
    /// The hart's earlier accesses on which the stored data, or a branch's operands, depend.
    #[serde(default, skip_serializing_if = "StepSet::is_empty")]
    pub data_sources: StepSet,
}

/// What a racing access, fence or branch does. A `log` is where the hart stores the value read. The
/// `aq` and `rl` bits, an AMO's operation and a fence's sets are in `Step::encoding`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// A load. The hart stores the value that it read in `log`.
    Load {
        log: Slot,
    },
    /// A store of `value`.
    Store {
        value: u64,
    },
    /// An AMO with `operand` in `rs2`. The hart stores the value that it read in `log`.
    Amo {
        operand: u64,
        log: Slot,
    },
    /// An LR. The hart stores the value that it read in `log`.
    LoadReserved {
        log: Slot,
    },
    /// An SC that pairs with the last LR. With no `outcome`, it is retried until it succeeds.
    StoreConditional {
        value: u64,
        outcome: Option<Slot>,
    },
    /// An `amocas`, which writes `value` if it reads `expected`. An `amocas` on a register pair is
    /// recorded as two steps, which write only if both comparisons succeed.
    CompareSwap {
        expected: Comparand,
        value: u64,
        log: Slot,
        half: Option<Half>,
    },
    /// A `cbo.zero`. The step's address and size are those of the block.
    ZeroBlock,
    Fence,
    /// A branch or indirect jump: every later step has a control dependency on `data_sources`.
    Branch,
}

/// The value that an `amocas` compares memory with: `constant`, XORed with what an earlier access
/// read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comparand {
    /// The value to compare with, before any XOR.
    pub constant: u64,
    /// The earlier access whose loaded value is XORed into `constant`, as a number of the hart's
    /// steps before the `amocas`. `None` if there is no XOR.
    pub steps_back: Option<u8>,
}

/// A half of an `amocas` on a pair of registers. The step of the high half follows that of the low.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Half {
    Low,
    High,
}

impl Action {
    /// Where the hart logs the value that the step has read.
    pub fn read_log(self) -> Option<Slot> {
        match self {
            Self::Load { log }
            | Self::LoadReserved { log }
            | Self::Amo { log, .. }
            | Self::CompareSwap { log, .. } => Some(log),
            _ => None,
        }
    }

    /// Which half of an `amocas` on a register pair this is, if it is one.
    pub fn half(self) -> Option<Half> {
        match self {
            Self::CompareSwap { half, .. } => half,
            _ => None,
        }
    }
}

/// A set of one hart's steps (racing accesses, fences and branches) in one section, by index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<usize>", into = "Vec<usize>")]
pub struct StepSet(u128);

impl StepSet {
    /// The most steps that a hart takes in a section.
    pub const CAPACITY: usize = 128;

    /// The set that holds only the step with this index.
    pub fn single(step: usize) -> Self {
        Self(1 << step)
    }

    pub fn is_empty(&self) -> bool {
        self.0 == 0
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The set with every index raised by `by`.
    pub fn shifted(self, by: usize) -> Self {
        Self(self.0 << by)
    }

    /// The indices of the steps in the set, in ascending order.
    pub fn iter(self) -> impl Iterator<Item = usize> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let step = (rest != 0).then(|| rest.trailing_zeros() as usize)?;
            rest &= rest - 1;
            Some(step)
        })
    }
}

impl From<StepSet> for Vec<usize> {
    fn from(set: StepSet) -> Self {
        set.iter().collect()
    }
}

/// The error that a stored set names a step whose index is too large for a [`StepSet`].
#[derive(Debug, thiserror::Error)]
#[error("step {0} is past the limit of {limit}", limit = StepSet::CAPACITY)]
pub struct StepOutOfRange(usize);

impl TryFrom<Vec<usize>> for StepSet {
    type Error = StepOutOfRange;

    fn try_from(steps: Vec<usize>) -> Result<Self, StepOutOfRange> {
        steps.into_iter().try_fold(Self::default(), |set, step| {
            if step < Self::CAPACITY {
                Ok(set.union(Self::single(step)))
            } else {
                Err(StepOutOfRange(step))
            }
        })
    }
}
