//! Operands, biased to where arithmetic goes wrong.

use crate::{isa, random::Rng};

pub fn integer(dice: &mut Rng) -> u64 {
    let random = dice.bits();
    let near = dice.within(-1..=1) as u64;
    match dice.below(12) {
        0 => near,
        1 => (1u64 << dice.pick(&[7, 11, 15, 31, 31, 32, 63, 63])).wrapping_add(near),
        2 => (u64::MAX << dice.pick(&[7, 11, 15, 31, 31, 32])).wrapping_add(near),
        3 => (1u64 << dice.below(64)).wrapping_add(near),
        4 => isa::sign_extend(random, dice.within(2..=63) as u32) as u64,
        5 => random >> dice.below(64),
        6 => random << dice.below(64),
        _ => random,
    }
}

/// The ends of the ranges, and as the second mostly a divisor that the manual makes a case of.
pub fn extreme_pair(dice: &mut Rng) -> [u64; 2] {
    let ends = [
        0,
        -1,
        1,
        i64::MIN,
        i64::MAX,
        i32::MIN.into(),
        i32::MAX.into(),
    ];
    let seconds = if dice.chance(0.5) { &ends[..2] } else { &ends };
    [dice.pick(&ends) as u64, dice.pick(seconds) as u64]
}

pub fn immediate(dice: &mut Rng, range: std::ops::RangeInclusive<i32>) -> i32 {
    let (low, high) = (*range.start(), *range.end());
    match dice.below(8) {
        0 => dice.pick(&[low, high, high / 2, high / 2 + 1]),
        1 | 2 => dice.within(low.max(-32)..=high.min(31)),
        _ => dice.within(range),
    }
}

/// A NaN-boxed single, or now and then one whose box is broken.
pub fn single(dice: &mut Rng) -> u64 {
    let padding = if dice.chance(0.05) {
        dice.bits()
    } else {
        u64::MAX
    };
    padding << 32 | float(dice, 8, 23)
}

pub fn double(dice: &mut Rng) -> u64 {
    float(dice, 11, 52)
}

fn float(dice: &mut Rng, exponent_bits: u32, fraction_bits: u32) -> u64 {
    let (highest, ones) = ((1 << exponent_bits) - 1, (1u64 << fraction_bits) - 1);
    let bias = highest / 2;
    let exponent = match dice.below(16) {
        // Zeros and subnormals; infinities and NaNs; the edges of underflow and overflow.
        0 | 1 => 0,
        2 => highest,
        3 => dice.within(1..=3),
        4 => highest - dice.within(1..=3),
        // Where products underflow or overflow, and the ends of a single's range.
        5 => bias + dice.pick(&[-1, 1]) * (bias / 2 + dice.within(0..=1)),
        6 => (bias + dice.pick(&[-149, -127, -126, 127, 128])).clamp(1, highest - 1),
        // The edges of the integer formats, and of what rounds to an integer.
        7 | 8 => bias + dice.pick(&[30, 31, 32, 62, 63, 64, fraction_bits as i32 - 1]),
        9 => dice.within(0..=highest),
        // Close enough for sums to cancel and to round.
        _ => bias + dice.within(-3..=3),
    };
    let shift = dice.below(fraction_bits as usize);
    let fraction = match dice.below(8) {
        0 | 1 => 0,
        2 => ones,
        3 => 1 << shift,
        4 => ones << shift,
        5 => dice.bits() << shift,
        _ => dice.bits(),
    };
    ((dice.bits() & 1) << exponent_bits | exponent as u64) << fraction_bits | fraction & ones
}
