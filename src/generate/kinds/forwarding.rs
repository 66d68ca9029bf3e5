//! Stores, each followed closely by a load that overlaps it, in every pair of sizes.
//!
//! Random accesses seldom overlap while the store is still in the store buffer.

use super::memory;
use crate::{
    emit::{Emitter, fragment, operand, ram_map::PRIVATE_BYTES},
    generate::kind::Kind,
    isa::{Inst, Op, Reg},
    profile::Feature,
};

/// The kinds of store-forwarding code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[Kind::new(Feature::PrivateMemory, 1.2, write)];

/// Emits a few stores to one doubleword of the hart's own data, each with a load behind it.
fn write(e: &mut Emitter) {
    let doubleword = e.rng().multiple_below(8, PRIVATE_BYTES);
    for _ in 0..4 {
        fragment::optional_part(e, Feature::PrivateMemory, |e| store_and_load(e, doubleword));
    }
}

/// Emits a store and a load that share a byte of the `doubleword` at that offset in the hart's
/// data. At times another access comes between them, and holds the store back.
fn store_and_load(e: &mut Emitter, doubleword: u64) {
    let supported = e.supported();
    let (store, load) = (
        e.rng().pick(&supported.stores),
        e.rng().pick(&supported.loads),
    );
    let byte = doubleword + e.rng().multiple_below(1, 8);
    let others = e
        .rng()
        .pick(&[&supported.loads, &supported.loads, &supported.stores]);
    let between = (
        e.rng().pick(others),
        e.rng().multiple_below(1, PRIVATE_BYTES),
    );
    let between = e.rng().chance(0.5).then_some(between);

    // Choose all registers first, since that may emit code.
    let accesses = [Some((store, byte)), between, Some((load, byte))];
    let accesses: Vec<_> = (accesses.into_iter().flatten())
        .map(|(op, byte)| access(e, op, byte))
        .collect();
    memory::emit_back_to_back(e, accesses);
}

/// The aligned access `op` that includes the byte at this offset, with its destination claimed.
fn access(e: &mut Emitter, op: Op, byte: u64) -> Inst {
    let rd = op.rd().map_or(Reg::ZERO, |file| operand::claim(e, file));
    let offset = byte - byte % op.size() as u64;
    Inst::i(op, rd, e.reserved().data, offset as i32)
}
