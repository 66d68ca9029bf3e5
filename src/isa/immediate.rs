//! Building a constant in a register.

use smallvec::SmallVec;

use super::inst::Inst;
use super::register::Reg;
use super::table::Op;
use super::xlen::{Xlen, sign_extend};

/// At most eight instructions that leave `value` in `rd` and read no other register.
pub fn load_immediate(rd: Reg, value: u64, xlen: Xlen) -> SmallVec<[Inst; 8]> {
    let mut sequence = SmallVec::new();
    append_constant(&mut sequence, rd, xlen.signed(value), xlen);
    sequence
}

/// Appends to `sequence` the instructions that leave `value` in `rd`.
fn append_constant(sequence: &mut SmallVec<[Inst; 8]>, rd: Reg, value: i64, xlen: Xlen) {
    let low = sign_extend(value as u64, 12);
    let high = value.wrapping_sub(low);
    if high == 0 {
        sequence.push(Inst::i(Op::Addi, rd, Reg::ZERO, low as i32));
        return;
    }
    let mut add = Op::Addi;
    if i32::try_from(value).is_ok() {
        sequence.push(Inst::u(Op::Lui, rd, (high >> 12) as i32));
        // For a value just below 2^31, `lui` gives a negative number, and only `addiw` wraps it
        // back.
        if xlen == Xlen::Rv64 && i32::try_from(high).is_err() {
            add = Op::Addiw;
        }
    } else {
        let mut shift = high.trailing_zeros();
        // `lui` supplies twelve low zeros itself, so the shift can be that much shorter.
        if (12..=20).contains(&(64 - (high >> shift).unsigned_abs().leading_zeros()))
            && i32::try_from(high >> (shift - 12)).is_ok()
        {
            shift -= 12;
        }
        append_constant(sequence, rd, high >> shift, xlen);
        sequence.push(Inst::i(Op::Slli, rd, rd, shift as i32));
    }
    if low != 0 {
        sequence.push(Inst::i(add, rd, rd, low as i32));
    }
}
