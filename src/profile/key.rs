//! The keys for which no value is safe on every core.

use serde::{Deserialize, Serialize};

/// A key that a profile has left open. Programs then work whatever its value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Unknown {
    /// Programs stay in M-mode, but `MPP` may hold a lower mode.
    #[serde(rename = "modes")]
    Modes,
    /// Programs use no paging, but `satp` may exist, and a TLB may hold PMP's permissions.
    #[serde(rename = "paging")]
    Paging,
    /// The core may have PMP, which denies a lower mode everything until a region is set.
    #[serde(rename = "pmp.regions")]
    PmpRegions,
    /// Any of the low bits of a `pmpaddr` may be fixed.
    #[serde(rename = "pmp.granularity")]
    PmpGranularity,
    /// The supervisor interrupts may be delegated for good.
    #[serde(rename = "choices.mideleg")]
    Mideleg,
    /// A trap vector may be fixed in either mode.
    #[serde(rename = "choices.direct")]
    Direct,
}
