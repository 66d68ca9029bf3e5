//! Random operands, biased towards the corner cases of arithmetic.

use crate::{isa, random::Rng};

/// A random 64-bit operand, often near zero or a power of two.
pub fn integer(rng: &mut Rng) -> u64 {
    let random = rng.bits();
    let near = rng.within(-1..=1) as u64;
    match rng.below(12) {
        0 => near,
        1 => (1u64 << rng.pick(&[7, 11, 15, 31, 31, 32, 63, 63])).wrapping_add(near),
        2 => (u64::MAX << rng.pick(&[7, 11, 15, 31, 31, 32])).wrapping_add(near),
        3 => (1u64 << rng.below(64)).wrapping_add(near),
        4 => isa::sign_extend(random, rng.within(2..=63) as u32) as u64,
        5 => random >> rng.below(64),
        6 => random << rng.below(64),
        _ => random,
    }
}

/// Two extreme integers. The second is mostly 0 or -1, the divisors that the ISA treats specially.
pub fn extreme_pair(rng: &mut Rng) -> [u64; 2] {
    let ends = [
        0,
        -1,
        1,
        i64::MIN,
        i64::MAX,
        i32::MIN.into(),
        i32::MAX.into(),
    ];
    let seconds = if rng.chance(0.5) { &ends[..2] } else { &ends };
    [rng.pick(&ends) as u64, rng.pick(seconds) as u64]
}

/// The least integer of `bits` bits, and -1: the one signed division that overflows. At times the
/// bits above them are random, since an instruction on words must ignore those.
pub fn overflowing_pair(rng: &mut Rng, bits: u32) -> [u64; 2] {
    let upper = rng.bits().unbounded_shl(bits);
    [u64::MAX << (bits - 1), u64::MAX].map(|value| value ^ rng.pick(&[0, upper]))
}

/// A random immediate in `range`, often small or at one of its ends.
pub fn immediate(rng: &mut Rng, range: std::ops::RangeInclusive<i32>) -> i32 {
    let (low, high) = (*range.start(), *range.end());
    match rng.below(8) {
        0 => rng.pick(&[low, high, high / 2, (high / 2 + 1).min(high)]),
        1 | 2 => rng.within(low.max(-32)..=high.min(31)),
        _ => rng.within(range),
    }
}

/// A NaN-boxed single-precision value, or now and then one whose NaN-boxing is invalid.
pub fn single(rng: &mut Rng) -> u64 {
    let padding = if rng.chance(0.05) {
        rng.bits()
    } else {
        u64::MAX
    };
    padding << 32 | float(rng, 8, 23)
}

/// The bits of a random double-precision value, often a corner case.
pub fn double(rng: &mut Rng) -> u64 {
    float(rng, 11, 52)
}

/// The bits of a random IEEE 754 value with these field widths, often a corner case.
fn float(rng: &mut Rng, exponent_bits: u32, fraction_bits: u32) -> u64 {
    let (highest, ones) = ((1 << exponent_bits) - 1, (1u64 << fraction_bits) - 1);
    let bias = highest / 2;
    let exponent = match rng.below(16) {
        // Zeros and subnormals; infinities and NaNs; the edges of underflow and overflow.
        0 | 1 => 0,
        2 => highest,
        3 => rng.within(1..=3),
        4 => highest - rng.within(1..=3),
        // Exponents at which products underflow or overflow, and the ends of single precision's
        // range.
        5 => bias + rng.pick(&[-1, 1]) * (bias / 2 + rng.within(0..=1)),
        6 => (bias + rng.pick(&[-149, -127, -126, 127, 128])).clamp(1, highest - 1),
        // The edges of the integer formats, and of what rounds to an integer.
        7 | 8 => bias + rng.pick(&[30, 31, 32, 62, 63, 64, fraction_bits as i32 - 1]),
        9 => rng.within(0..=highest),
        // Exponents close enough to each other for sums to cancel and to round.
        _ => bias + rng.within(-3..=3),
    };
    let shift = rng.below(fraction_bits as usize);
    let fraction = match rng.below(8) {
        0 | 1 => 0,
        2 => ones,
        3 => 1 << shift,
        4 => ones << shift,
        5 => rng.bits() << shift,
        _ => rng.bits(),
    };
    ((rng.bits() & 1) << exponent_bits | exponent as u64) << fraction_bits | fraction & ones
}
