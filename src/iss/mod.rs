//! The reference hart: a sequential RISC-V simulator that knows what it does not know.
//!
//! The manual leaves many results to the core. Where the profile does not settle one either, the
//! hart still does something legal, but says so: [`Hart::outlook`] is [`Outlook::Open`], an
//! [`Exception`] is not `certain`, or bits are missing from [`Hart::known_bits`]. A test that is
//! built only from settled results can raise no false alarm.
//!
//! The hart has no TLB and no instruction cache. Its user must emit `sfence.vma` after a change
//! to page tables, `satp` or PMP, and `fence.i` after a change to code.

mod access;
mod alu;
mod csr;
mod execute;
mod float;
mod hart;
mod memory;
mod paging;
mod pmp;
mod softfloat;
#[cfg(test)]
mod tests;
mod trap;
mod warl;

pub use access::{Access, Location};
pub use alu::{alu, amo, branch_taken, extend_load};
pub use execute::{Computed, Outlook, Step};
pub use hart::Hart;
pub use memory::Memory;
pub use paging::Walk;
pub use trap::Exception;
