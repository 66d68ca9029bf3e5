//! What a core has, and which legal choices it makes.

mod errata;
mod weights;

use serde::{Deserialize, Serialize};

pub use errata::{Avoid, Erratum, Waive};
pub use weights::{Feature, Weights};

/// The memory model that a core promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MemoryModel {
    Rvwmo,
    Tso,
    Sc,
}
