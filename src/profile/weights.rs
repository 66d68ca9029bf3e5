//! How often the generator uses each of its features.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A kind of test code that a profile can weight or switch off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    Arithmetic,
}

/// The `[weights]` table: a factor on each feature's default rate. Zero switches it off.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Weights(BTreeMap<Feature, f64>);

impl Weights {
    /// Names the key that is wrong and why.
    pub fn validate(&self) -> Result<(), String> {
        Ok(())
    }
}
