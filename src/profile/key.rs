//! The keys of a profile for which no default is safe on every core.

use serde::{Deserialize, Serialize};

/// A key that a profile does not state. Programs must then work whatever the core's true value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum UnstatedKey {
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
    /// The supervisor interrupts may be hardwired as delegated.
    #[serde(rename = "choices.mideleg")]
    Mideleg,
    /// `mtvec` and `stvec` may be hardwired to either direct or vectored mode.
    #[serde(rename = "choices.direct")]
    Direct,
}
