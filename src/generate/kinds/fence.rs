//! Fences outside a race.

use crate::{
    emit::Emitter,
    generate::{attempt, kind::Kind},
    isa::{self, Inst},
    profile::Feature,
};

/// The kinds of fence code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[Kind::new(Feature::Fences, 0.3, random_fence)];

/// Emits a fence with random predecessor and successor sets. The memory-model checker is not told
/// of it, which is safe: without the fence, the checker only accepts more outcomes.
pub fn random_fence(e: &mut Emitter) {
    let mut set = || e.rng().within(1..=isa::fence::IORW.into()) as u8;
    let inst = Inst::fence(set(), set());
    attempt::unless_avoided(e, inst);
}
