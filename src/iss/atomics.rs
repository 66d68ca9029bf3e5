//! What AMOs store and when an `amocas` succeeds, as pure functions.

use crate::isa::{Op, sign_extend};

/// The value that an AMO stores, given the old value in memory and `rs2`, truncated to the size of
/// the access.
///
/// # Panics
/// If `op` is not of class `Amo`.
#[inline]
pub fn amo(op: Op, old: u64, operand: u64) -> u64 {
    use Op::*;
    let bits = 8 * op.size() as u32;
    // `amominu` and `amomaxu` can use these too, because sign extension preserves unsigned order.
    let (a, b) = (sign_extend(old, bits), sign_extend(operand, bits));
    let result = match op {
        AmoswapB | AmoswapH | AmoswapW | AmoswapD => b,
        AmoaddB | AmoaddH | AmoaddW | AmoaddD => a.wrapping_add(b),
        AmoxorB | AmoxorH | AmoxorW | AmoxorD => a ^ b,
        AmoandB | AmoandH | AmoandW | AmoandD => a & b,
        AmoorB | AmoorH | AmoorW | AmoorD => a | b,
        AmominB | AmominH | AmominW | AmominD => a.min(b),
        AmomaxB | AmomaxH | AmomaxW | AmomaxD => a.max(b),
        AmominuB | AmominuH | AmominuW | AmominuD => (a as u64).min(b as u64) as i64,
        AmomaxuB | AmomaxuH | AmomaxuW | AmomaxuD => (a as u64).max(b as u64) as i64,
        _ => panic!("{op} is not an AMO"),
    };
    result as u64 & u64::MAX >> (64 - bits)
}

/// Whether an `amocas` finds `size` bytes of memory equal to its register, whose higher bytes it
/// ignores.
#[inline]
pub fn compares_equal(old: u64, expected: u64, size: usize) -> bool {
    (old ^ expected) << (64 - 8 * size) == 0
}
