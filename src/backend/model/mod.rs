//! The target `model`: a machine of out-of-order harts that shows what RVWMO allows.
//!
//! There is one memory, and an access is *performed* when it reads or writes it. The order of
//! performing is therefore a global memory order, and it is legal for three reasons:
//!
//! - Preserved program order. An access waits while a rule in `ordering` ties it to an earlier one
//!   that is not performed. Dependencies hold since no instruction has its operands before the
//!   loads behind them are performed. A load that ran ahead of a branch or an unknown address is
//!   thrown away, with all that follows it, if that proves wrong; nothing that others can see is
//!   performed while an earlier instruction can still be thrown away.
//! - Load values. A load takes each byte from its hart's latest earlier store that is still
//!   waiting, or else from memory.
//! - Atomicity. An AMO is performed in one step, and a store of another hart or of the DMA
//!   master ends a reservation.
//!
//! Within those bounds every delay is drawn from the timing seed. The model shares the meaning of
//! single instructions with the reference hart, and nothing with the checker.

mod access;
mod caches;
mod cpu;
mod device;
mod dma;
mod dma_beats;
mod event;
mod faults;
mod machine;
mod misaligned;
mod ordering;
#[cfg(test)]
mod patched;
mod reorder_buffer;
mod store_buffer;
mod system;
#[cfg(test)]
mod tests;
mod timing;
mod tlb;
mod wide_access;
mod window;
mod wrs;

pub use faults::{FAULTS, FaultSet};
pub use machine::Model;
#[cfg(test)]
pub use patched::PatchedModel;
