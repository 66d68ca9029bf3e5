//! What it takes, beside its seed and index, to generate a program again.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::profile::Feature;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub mix: Mix,
    /// For a reduced program, what is left of the whole one.
    pub cut: Option<Cut>,
}

/// What feedback has made of each feature's rate, in percent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mix(pub BTreeMap<Feature, u16>);

impl Mix {
    pub fn factor(&self, feature: Feature) -> f64 {
        self.0.get(&feature).map_or(1.0, |&p| f64::from(p) / 100.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cut {
    /// The numbers of the pieces that stay, ascending.
    pub kept: Vec<usize>,
    /// Seeds the addresses of the blocks, and what is compressed.
    pub layout: u64,
}
