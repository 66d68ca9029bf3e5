//! How often the generator uses each of its features.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

/// A kind of test code that a profile can weight or switch off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    /// Not a kind of code: this weight is a factor on the length of a program.
    Length,
    /// Random integer instructions, other than multiplication and division.
    Arithmetic,
    MulDiv,
    Float,
    Compressed,
    /// Loads and stores in memory that only one hart uses.
    PrivateMemory,
    /// Misaligned accesses that race with no other hart.
    Misaligned,
    Branches,
    /// Counted loops, whose later iterations run from the instruction cache.
    Loops,
    /// Reads and writes of CSRs.
    Csrs,
    /// Checks of what `minstret` counts.
    Counters,
    /// Instructions that are planned to raise an exception.
    Exceptions,
    /// Changes to a lower privilege mode.
    Privilege,
    Pmp,
    /// PMP regions in TOR mode whose two bounds are equal.
    EmptyPmpRanges,
    /// Code that runs with address translation on.
    Paging,
    /// TLB shoot-downs: one hart changes a page-table entry that another uses.
    Shootdowns,
    /// Self-modifying code.
    CodePatching,
    /// Accesses of several harts to the same words.
    Races,
    /// Racing accesses of different sizes to one word.
    MixedSizes,
    /// Racing accesses of 8 bytes, where sizes are not mixed.
    Doublewords,
    Amos,
    LrSc,
    Fences,
    /// The `cbo` and prefetch instructions.
    CacheBlocks,
    /// Address, data and control dependencies between racing accesses.
    Dependencies,
    /// Racing accesses arranged as a cycle of ordering edges, as in a litmus test.
    Cycles,
    /// Inter-processor interrupts, sent through the CLINT's `msip`.
    Ipis,
    /// Timer interrupts.
    Timers,
    /// Interrupts that are already pending when they are enabled.
    PendingInterrupts,
    /// Not a kind of code: a weight of zero switches off the delays that a timing seed sets.
    TimingNoise,
    /// Stretches of code in which an interrupt may land before any instruction.
    InterruptsAnywhere,
    /// Several interrupts pending at once, as part of `InterruptsAnywhere`.
    InterruptPriority,
    ExternalInterrupts,
    /// Locks, queues and atomic counters that several harts use at once.
    Locks,
    /// Streams and strides over more memory than the caches hold.
    Footprint,
    /// Changes to page-table entries while the program runs.
    PageTableUpdates,
    /// Code that remaps the page that it runs from, and continues after `sfence.vma`.
    RemapsOfRunningCode,
    /// Virtual addresses whose upper bits are no sign extension, which must fault.
    NoncanonicalAddresses,
    /// An instruction whose two halves lie in different pages.
    InstructionsAcrossPages,
    /// Misaligned accesses that race with other harts.
    MisalignedRaces,
    /// Reads and writes of the gateware's device, which have side effects.
    DeviceAccesses,
    /// Transfers of the gateware's DMA master on the coherent port.
    Dma,
    /// Writes to `satp` with a reserved MODE, which must change nothing.
    ReservedSatpModes,
    /// Those `PendingInterrupts` that a timer or another hart raises.
    AsynchronousPendingInterrupts,
}

impl Feature {
    /// Whether the feature's code accesses shared memory.
    pub fn is_racing(self) -> bool {
        use Feature::*;
        [
            Races,
            Cycles,
            Amos,
            LrSc,
            Dependencies,
            Locks,
            MisalignedRaces,
        ]
        .contains(&self)
    }

    /// The weight of a feature that a profile's `[weights]` do not name.
    fn default_weight(self, generator: u32) -> f64 {
        use Feature::*;
        match self {
            InterruptsAnywhere | ExternalInterrupts | Locks | Footprint | PageTableUpdates
            | MisalignedRaces | DeviceAccesses | Dma => f64::from(generator >= 2),
            _ => 1.0,
        }
    }

    /// Whether the feature's interrupts can hit any code, not only the loops that wait for them.
    pub(super) fn interrupts_any_code(self) -> bool {
        matches!(
            self,
            Feature::InterruptsAnywhere | Feature::ExternalInterrupts
        )
    }

    /// Whether the feature needs the privileged architecture.
    pub(super) fn needs_traps(self) -> bool {
        use Feature::*;
        let privileged = [
            Csrs,
            Counters,
            Exceptions,
            Privilege,
            Pmp,
            Paging,
            Shootdowns,
            PageTableUpdates,
        ];
        let interrupts = [
            Ipis,
            Timers,
            PendingInterrupts,
            InterruptsAnywhere,
            ExternalInterrupts,
        ];
        privileged.contains(&self) || interrupts.contains(&self)
    }
}

/// A feature displays as its key in the `[weights]` table.
impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The error that a profile's `[weights]` give a feature a negative or too large a factor.
#[derive(Debug, thiserror::Error)]
#[error("weights.{feature}: is {weight}, but must be from 0 to {max}", max = Weights::MAX)]
pub struct WeightOutOfRange {
    feature: Feature,
    weight: f64,
}

/// The `[weights]` table: a factor on each feature's default rate. Zero switches it off.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Weights(BTreeMap<Feature, f64>);

impl Weights {
    /// The largest weight that a profile may give a feature.
    const MAX: f64 = 100.0;

    /// The weight of `feature`: the stated one, or else its default in that revision of the
    /// generator.
    pub(super) fn of(&self, feature: Feature, generator: u32) -> f64 {
        let stated = self.0.get(&feature).copied();
        stated.unwrap_or(feature.default_weight(generator))
    }

    /// Gives a feature a weight of zero, whatever the profile states.
    pub fn switch_off(&mut self, feature: Feature) {
        self.0.insert(feature, 0.0);
    }

    /// Gives a feature a weight of zero, unless the profile states another.
    pub(crate) fn switch_off_by_default(&mut self, feature: Feature) {
        self.0.entry(feature).or_insert(0.0);
    }

    /// Multiplies a feature's weight, which is one unless the profile states another.
    pub(crate) fn scale(&mut self, feature: Feature, factor: f64) {
        *self.0.entry(feature).or_insert(1.0) *= factor;
    }

    pub fn validate(&self) -> Result<(), WeightOutOfRange> {
        let wrong = self
            .0
            .iter()
            .find(|(_, weight)| !(0.0..=Self::MAX).contains(*weight));
        match wrong {
            None => Ok(()),
            Some((&feature, &weight)) => Err(WeightOutOfRange { feature, weight }),
        }
    }
}
