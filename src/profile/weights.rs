//! How often the generator uses each of its features.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A kind of test code that a profile can weight or switch off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    /// No kind of code, but a factor on the length of a program.
    Length,
    Arithmetic,
    MulDiv,
    Float,
    Compressed,
    PrivateMemory,
    Misaligned,
    Branches,
    Loops,
    Csrs,
    Counters,
    Exceptions,
    Privilege,
    Pmp,
    /// TOR regions whose bounds are equal.
    EmptyPmpRanges,
    Paging,
    Shootdowns,
    CodePatching,
    Races,
    MixedSizes,
    /// Racing accesses of 8 bytes, where sizes are not mixed.
    Doublewords,
    Amos,
    LrSc,
    Fences,
    Dependencies,
    Cycles,
    Ipis,
    Timers,
    PendingInterrupts,
    /// No kind of code, but the skews and the memory stalls that a timing seed sets. It is on or off.
    TimingNoise,
}

impl Feature {
    pub fn is_of_races(self) -> bool {
        use Feature::*;
        [Races, Cycles, Amos, LrSc, Dependencies].contains(&self)
    }

    pub(super) fn needs_traps(self) -> bool {
        use Feature::*;
        let privileged = [
            Csrs, Counters, Exceptions, Privilege, Pmp, Paging, Shootdowns,
        ];
        privileged.contains(&self) || [Ipis, Timers, PendingInterrupts].contains(&self)
    }
}

/// The `[weights]` table: a factor on each feature's default rate. Zero switches it off.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Weights(BTreeMap<Feature, f64>);

impl Weights {
    const MAX: f64 = 100.0;

    pub(super) fn of(&self, feature: Feature) -> f64 {
        self.0.get(&feature).copied().unwrap_or(1.0)
    }

    pub fn switch_off(&mut self, feature: Feature) {
        self.0.insert(feature, 0.0);
    }

    /// Names the key that is wrong and why.
    pub fn validate(&self) -> Result<(), String> {
        let wrong = self
            .0
            .iter()
            .find(|(_, weight)| !(0.0..=Self::MAX).contains(*weight));
        match wrong {
            None => Ok(()),
            Some((feature, weight)) => Err(format!(
                "weights.{}: is {weight}, but must be from 0 to {}",
                serde_json::json!(feature).as_str().unwrap_or_default(),
                Self::MAX
            )),
        }
    }
}
