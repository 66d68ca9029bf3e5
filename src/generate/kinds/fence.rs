//! Fences outside a race.

use crate::{
    emit::Emitter,
    generate::{attempt, kind::Kind},
    isa::{self, Inst},
    profile::Feature,
};

pub const KINDS: &[Kind] = &[Kind::new(Feature::Fences, 0.3, random_fence)];

/// A fence with random sets. The checker is not told of it, which only makes it more lenient.
pub fn random_fence(e: &mut Emitter) {
    let mut set = || e.rng().within(1..=isa::fence::IORW.into()) as u8;
    let inst = Inst::fence(set(), set());
    attempt::unless_avoided(e, inst);
}
