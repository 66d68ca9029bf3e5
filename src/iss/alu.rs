//! Integer results, as pure functions. Register values are zero-extended on RV32.

use super::bitmanip::bitmanip;
use crate::isa::{Op, Xlen, sign_extend};

/// The result of an instruction of class `Alu` or `MulDiv`. `b` is `rs2` or the immediate.
///
/// # Panics
/// On an instruction of another class.
#[inline]
pub fn alu(op: Op, a: u64, b: u64, xlen: Xlen) -> u64 {
    use Op::*;
    let (a, b) = (a & xlen.mask(), b & xlen.mask());
    let (signed_a, signed_b) = (xlen.signed(a), xlen.signed(b));
    let shift = b as u32 & (xlen.bits() - 1);
    let word = |op| sign_extend(alu_32(op, a, b), 32) as u64;
    let result = match op {
        Add | Addi => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Slt | Slti => (signed_a < signed_b).into(),
        Sltu | Sltiu => (a < b).into(),
        Xor | Xori => a ^ b,
        Or | Ori => a | b,
        And | Andi => a & b,
        Sll | Slli => a << shift,
        Srl | Srli => a >> shift,
        Sra | Srai => (signed_a >> shift) as u64,
        Mul => a.wrapping_mul(b),
        Mulh => ((i128::from(signed_a) * i128::from(signed_b)) >> xlen.bits()) as u64,
        Mulhsu => ((i128::from(signed_a) * i128::from(b)) >> xlen.bits()) as u64,
        Mulhu => ((u128::from(a) * u128::from(b)) >> xlen.bits()) as u64,
        Div | Divu if b == 0 => u64::MAX,
        Rem | Remu if b == 0 => a,
        Div => signed_a.wrapping_div(signed_b) as u64,
        Divu => a / b,
        Rem => signed_a.wrapping_rem(signed_b) as u64,
        Remu => a % b,
        Addw | Addiw => word(Add),
        Subw => word(Sub),
        Sllw | Slliw => word(Sll),
        Srlw | Srliw => word(Srl),
        Sraw | Sraiw => word(Sra),
        Mulw => word(Mul),
        Divw => word(Div),
        Divuw => word(Divu),
        Remw => word(Rem),
        Remuw => word(Remu),
        _ => bitmanip(op, a, b, xlen),
    };
    result & xlen.mask()
}

/// The 32-bit operation behind RV64's W instructions. It is a separate function so that `alu` is
/// not recursive and can be inlined.
#[inline(never)]
fn alu_32(op: Op, a: u64, b: u64) -> u64 {
    alu(op, a, b, Xlen::Rv32)
}

/// Whether a branch is taken, given the values of `rs1` and `rs2`.
///
/// # Panics
/// If `op` is not a branch.
#[inline]
pub fn branch_taken(op: Op, a: u64, b: u64, xlen: Xlen) -> bool {
    // The unsigned comparisons can use these too, because sign extension preserves unsigned order.
    let (a, b) = (xlen.signed(a), xlen.signed(b));
    match op {
        Op::Beq => a == b,
        Op::Bne => a != b,
        Op::Blt => a < b,
        Op::Bge => a >= b,
        Op::Bltu => (a as u64) < b as u64,
        Op::Bgeu => a as u64 >= b as u64,
        _ => panic!("{op} is not a branch"),
    }
}

/// What a load, LR or AMO puts in its register, given the bytes that it read. `flw` NaN-boxes.
#[inline]
pub fn extend_load(op: Op, bytes: u64, xlen: Xlen) -> u64 {
    let bits = 8 * op.size() as u32;
    match op {
        Op::Fld => bytes,
        Op::Flw => bytes | super::float::NAN_BOX,
        Op::Lbu | Op::Lhu | Op::Lwu => bytes & u64::MAX >> (64 - bits),
        _ => sign_extend(bytes, bits) as u64 & xlen.mask(),
    }
}
