//! The results of Zba, Zbb, Zbs and Zicond.

use crate::isa::{Op, Xlen, sign_extend};

/// The result of a bit-manipulation or Zicond instruction. `a` and `b` are zero-extended from XLEN
/// bits. The result may have higher bits set.
///
/// # Panics
/// On an instruction of another extension.
#[inline(never)]
pub fn bitmanip(op: Op, a: u64, b: u64, xlen: Xlen) -> u64 {
    use Op::*;
    let (bits, low) = (xlen.bits(), a as u32);
    let shift = b as u32 & (bits - 1);
    let word = |value: u32| sign_extend(value.into(), 32) as u64;
    let rotate_right = |by: u32| a >> by | a << ((bits - by) % bits);
    match op {
        Sh1add => (a << 1).wrapping_add(b),
        Sh2add => (a << 2).wrapping_add(b),
        Sh3add => (a << 3).wrapping_add(b),
        AddUw => u64::from(low).wrapping_add(b),
        Sh1addUw => (u64::from(low) << 1).wrapping_add(b),
        Sh2addUw => (u64::from(low) << 2).wrapping_add(b),
        Sh3addUw => (u64::from(low) << 3).wrapping_add(b),
        SlliUw => u64::from(low) << shift,

        Andn => a & !b,
        Orn => a | !b,
        Xnor => !(a ^ b),
        Clz => (a.leading_zeros() - (64 - bits)).into(),
        Ctz => a.trailing_zeros().min(bits).into(),
        Cpop => a.count_ones().into(),
        Clzw => low.leading_zeros().into(),
        Ctzw => low.trailing_zeros().into(),
        Cpopw => low.count_ones().into(),
        SextB => sign_extend(a, 8) as u64,
        SextH => sign_extend(a, 16) as u64,
        ZextH | ZextHRv32 => a & 0xffff,
        Min => xlen.signed(a).min(xlen.signed(b)) as u64,
        Max => xlen.signed(a).max(xlen.signed(b)) as u64,
        Minu => a.min(b),
        Maxu => a.max(b),
        Rol => rotate_right((bits - shift) % bits),
        Ror | Rori => rotate_right(shift),
        Rolw => word(low.rotate_left(shift)),
        Rorw | Roriw => word(low.rotate_right(shift)),
        OrcB => u64::from_le_bytes(a.to_le_bytes().map(|byte| 0xff * u8::from(byte != 0))),
        Rev8 | Rev8Rv32 => a.swap_bytes() >> (64 - bits),

        Bclr | Bclri => a & !(1 << shift),
        Bext | Bexti => a >> shift & 1,
        Binv | Binvi => a ^ 1 << shift,
        Bset | Bseti => a | 1 << shift,

        CzeroEqz => a * u64::from(b != 0),
        CzeroNez => a * u64::from(b == 0),
        _ => panic!("{op} is not integer arithmetic"),
    }
}
