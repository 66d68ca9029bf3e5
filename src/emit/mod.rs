//! Writes a program one instruction at a time, while the reference simulator (ISS) runs it.
//!
//! The generator therefore knows every deterministic value, can aim addresses and branches with
//! those values, and needs no second pass. Harts are written in turns, in an order in which they
//! could really run.
//!
//! An [`Emitter`] adds single instructions. It keeps its state in types that know nothing of it:
//! `placement`, `registers`, `taint`, `hart_log`, `memory`, `coverage` and the
//! [`Recorder`](crate::recording::Recorder). The public modules are functions on an emitter, each
//! for one kind of short sequence: loading a constant, taking a trap, writing to the log.

mod arena;
pub mod constant;
pub mod counted_loop;
mod coverage;
pub mod csr;
pub mod double_trap;
mod emitter;
mod errata;
mod exposure;
pub mod finish;
pub mod firmware;
pub mod fragment;
mod hart;
mod hart_log;
pub mod interrupt_handler;
pub mod log;
mod memory;
pub mod operand;
pub mod page_tables;
pub mod paging_scheme;
mod placement;
pub mod ram_map;
mod recent;
mod register_set;
mod registers;
pub mod remap_frames;
pub mod remap_presets;
pub mod remap_tables;
pub mod signature;
pub mod supported;
mod taint;
pub mod translation;
pub mod trap;
pub mod unsimulated;

pub use emitter::{Emitter, Placed};
pub use placement::CodeChunk;
