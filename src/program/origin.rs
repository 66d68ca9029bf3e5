//! The inputs, besides the seed and the index, that are needed to generate a program again.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::profile::Feature;

/// The inputs, besides the seed and the index, that are needed to generate a program again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// The factors that coverage feedback had put on the features' rates.
    pub mix: RateFactors,
    /// For a reduced program, the parts of the whole one that the reducer kept.
    pub cut: Option<KeptFragments>,
}

/// The factors that coverage feedback puts on the features' rates, in percent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RateFactors(pub BTreeMap<Feature, u16>);

impl RateFactors {
    /// The factor on the rate of `feature`, where 1.0 leaves the rate as it is.
    pub fn factor(&self, feature: Feature) -> f64 {
        self.0.get(&feature).map_or(1.0, |&p| f64::from(p) / 100.0)
    }
}

/// Which fragments (droppable parts) of a program a reduced program keeps, and how it is laid out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptFragments {
    /// The numbers of the fragments that the reducer kept, ascending.
    pub kept: Vec<usize>,
    /// The seed for the blocks' addresses, and for which instructions are compressed.
    #[serde(rename = "layout")]
    pub layout_seed: u64,
}

impl KeptFragments {
    /// With this bit in `layout_seed`, instructions are compressed only in code that tests
    /// compression.
    pub const UNCOMPRESSED: u64 = 1 << 63;
    /// With this bit in `layout_seed`, every instruction that has a compressed form gets it.
    pub const COMPRESSED: u64 = 1 << 62;
}
