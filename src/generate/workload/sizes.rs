//! The sizes of the accesses in locks, queues and streams, and the values that they add.

use crate::{
    isa::Op,
    profile::{Feature, Profile},
    random::Rng,
};

/// Draws an access size in bytes, as the profile's weights allow.
pub fn draw_size(rng: &mut Rng, profile: &Profile) -> usize {
    let is_narrow = rng.chance(0.3 * profile.weight(Feature::MixedSizes));
    match (
        is_narrow,
        rng.chance(0.5 * profile.weight(Feature::Doublewords)),
    ) {
        (true, _) => rng.pick(&[1, 2]),
        (false, true) => profile.xlen().bytes(),
        (false, false) => 4,
    }
}

/// An odd number that changes most bytes of a sum, and takes two instructions to load.
pub fn draw_increment(rng: &mut Rng) -> u64 {
    i64::from(rng.bits() as i32 | 1) as u64
}

/// The integer store of `size` bytes.
pub fn store_op(size: usize) -> Op {
    [Op::Sb, Op::Sh, Op::Sw, Op::Sd][size.ilog2() as usize]
}

/// The load of `size` bytes that sign-extends, as atomics do.
pub fn load_op(size: usize) -> Op {
    [Op::Lb, Op::Lh, Op::Lw, Op::Ld][size.ilog2() as usize]
}
