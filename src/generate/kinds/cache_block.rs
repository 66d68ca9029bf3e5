//! Cache-block operations on a hart's private memory, and the enables that make them trap.
//!
//! To a coherent hart, a clean, a flush and a prefetch change nothing, and `cbo.zero` is stores to
//! a block that is the hart's own. `cbo.inval` may bring back any value since the block was last
//! cleaned. So it runs only right after a clean or flush of its block, or where `CBIE` makes it a
//! flush.

use super::{memory, privilege};
use crate::{
    emit::{Emitter, fragment, operand, ram_map::PRIVATE_BYTES, trap},
    generate::{attempt, envcfg, kind::Kind, rates},
    isa::{self, Class, Csr, Extension::*, Inst, Mode, Op, Reg, RegFile},
    iss::Prediction,
    profile::Feature,
};

/// The kinds of cache-block code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[
    Kind::new(Feature::CacheBlocks, 1.5, operation_among_accesses)
        .only_with(&[Zicbom, Zicbop, Zicboz]),
    Kind::new(Feature::CacheBlocks, 0.3, prefetch_anywhere).only_with(&[Zicbop]),
    Kind::new(Feature::CacheBlocks, 0.2, change_enables).only_with(&[Zicbom, Zicboz]),
];

/// Emits a cache-block operation, with stores to its block right before it and loads right after
/// it.
fn operation_among_accesses(e: &mut Emitter) {
    let supported = e.supported();
    if supported.block_operations.is_empty() {
        return;
    }
    let op = e.rng().pick(&supported.block_operations);
    let offset = e.rng().multiple_below(1, PRIVATE_BYTES);
    let base = operand::claim_pointer(e, e.value(e.reserved().data) + offset);
    accesses_near(e, &supported.stores, offset);
    let on_block = |op| Inst::i(op, Reg::ZERO, base, 0);
    if op == Op::CboInval {
        let write_back = on_block(e.rng().pick(&[Op::CboClean, Op::CboFlush]));
        let retires = e.predict(isa::encode(on_block(op))) == Prediction::Retires;
        let loses_stores = retires && !e.iss().invalidation_flushes();
        if !loses_stores || attempt::retire_or_trap(e, write_back) {
            attempt::retire_or_trap(e, on_block(op));
        }
    } else {
        attempt::retire_or_trap(e, on_block(op));
    }
    e.registers_mut().release(RegFile::Int, base);
    accesses_near(e, &supported.loads, offset);
}

/// Emits a few of `ops`, mostly to the cache block of the byte at `offset` in the private memory.
fn accesses_near(e: &mut Emitter, ops: &[Op], offset: u64) {
    let block_bytes = e.profile().cache_block_bytes();
    for _ in 0..e.rng().within(0..=3) {
        fragment::optional_part(e, Feature::PrivateMemory, |e| {
            let op = e.rng().pick(ops);
            let span = e
                .rng()
                .pick(&[8, block_bytes, block_bytes, 2 * block_bytes]);
            let near = offset / span * span + e.rng().multiple_below(op.size() as u64, span);
            let rd = op
                .rd()
                .map_or(Reg::ZERO, |file| operand::destination(e, file));
            let rs2 = op.rs2().map_or(Reg::ZERO, |file| operand::source(e, file));
            let access = Inst::i(op, rd, e.reserved().data, (near % PRIVATE_BYTES) as i32);
            attempt::unless_avoided(e, Inst { rs2, ..access });
        });
    }
}

/// Prefetches from an arbitrary address, which must never trap.
fn prefetch_anywhere(e: &mut Emitter) {
    let op = e.rng().pick(&[Op::PrefetchI, Op::PrefetchR, Op::PrefetchW]);
    let (base, offset) = (operand::source(e, RegFile::Int), e.rng().within(-64..=63));
    attempt::unless_avoided(e, Inst::i(op, Reg::ZERO, base, 32 * offset));
}

/// Changes `menvcfg` or `senvcfg`, and tries an operation in a mode that they govern.
fn change_enables(e: &mut Emitter) {
    let csr = e.rng().pick(&[Csr::MENVCFG, Csr::SENVCFG]);
    let mut ops = e.supported().block_operations.clone();
    ops.retain(|&op| op.class() == Class::Block && op != Op::CboInval);
    if !e.iss().has_csr(csr) || ops.is_empty() {
        return;
    }
    if csr == Csr::MENVCFG || e.iss().mode == Mode::User {
        trap::enter_machine_mode(e);
    }
    envcfg::draw_block_enables(e, csr, 0.7);
    if rates::chance(e, Feature::Privilege, 0.9) {
        fragment::optional_part(e, Feature::Privilege, privilege::lower_mode);
    }
    let (op, offset) = (e.rng().pick(&ops), e.rng().multiple_below(1, PRIVATE_BYTES));
    memory::access(e, op, e.map().private(e.hart_id()).start + offset);
}
