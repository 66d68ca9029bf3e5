//! Page tables that change while the harts run.
//!
//! # Why this raises no false alarm
//!
//! The manual lets a hart use any translation of an address that was valid at some time since its
//! last `sfence.vma` that covers that address. The ISS has no TLB and always uses the newest. So
//! every access here meets one of two conditions:
//!
//! - Each change to an entry on its walk has been followed by a fence of its own hart that covers
//!   the change. `fence` works out the narrowest such fences from the tables themselves. A write
//!   and its fences lie in one fragment, so the reducer cannot drop one without the other.
//! - One entry has changed since, and the access gives the same result under its old value and
//!   under its new one.
//!
//! A hart uses only addresses whose changing entries it owns (`emit::remap_tables`). Where another
//! hart writes one of them, flags or an IPI order that write after the owner's earlier accesses and
//! before its fence. The entries that map code, logs and the CLINT never change, and both roots
//! have them, so a stale copy of those is harmless.
//!
//! A core may set the A bit speculatively, so a clear A is never checked. It may not set D
//! speculatively.

mod accessed_dirty;
mod change;
mod fence;
mod local;
pub mod phase;
mod probe;
mod protection;
mod remapping;
mod remote;
mod spaces;
mod target;
#[cfg(test)]
mod tests;
