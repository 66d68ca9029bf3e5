//! The instruction-set simulator (ISS): a sequential reference hart that tracks which of its
//! results a real core has to match.
//!
//! The ISA manual leaves many results to the core. Where the profile does not specify one either,
//! the hart still does something legal, and flags it: [`Hart::predict`] returns
//! [`Prediction::Unspecified`], an [`Exception`] is not `certain`, or bits are missing from
//! [`Hart::known_bits`]. A test that is built only from unflagged results can raise no false alarm.
//!
//! The hart has no TLB and no instruction cache. Its user must emit `sfence.vma` after a change
//! to page tables, `satp` or PMP, and `fence.i` after a change to code.

mod access;
mod alu;
mod atomics;
mod bitmanip;
mod cache_block;
mod csr_access;
mod csr_file;
mod envcfg;
mod exception;
mod execute;
mod float;
mod hart;
mod memory;
mod mmu;
mod paging;
mod pmp;
mod softfloat;
mod system;
#[cfg(test)]
mod tests;
mod trap;
mod warl;

pub use access::Access;
pub use alu::{alu, branch_taken, extend_load};
pub use atomics::{amo, compares_equal};
pub use exception::Exception;
pub use execute::{InstResult, Prediction, Step};
pub use hart::Hart;
pub use memory::Memory;
pub use paging::Walk;
