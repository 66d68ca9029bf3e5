//! The F and D instructions, as a pure function on NaN-boxed register values.

use std::cmp::Ordering::{Equal, Greater, Less};

use super::softfloat::{DOUBLE, Fpu, Precision, SINGLE};
use crate::isa::{Extension, Op, RegFile, Xlen, sign_extend};

/// The upper half of a register that holds a single-precision value: all ones.
pub const NAN_BOX: u64 = 0xffff_ffff << 32;

/// The operand in a register. A single that is not NaN-boxed counts as the canonical NaN.
fn unbox(precision: Precision, value: u64) -> u64 {
    match precision {
        DOUBLE => value,
        _ if value & NAN_BOX == NAN_BOX => value & !NAN_BOX,
        _ => SINGLE.nan(),
    }
}

/// The result and the `fflags` of an instruction of class `Float`. `rounding` is from 0 to 4.
pub fn float(op: Op, sources: [u64; 3], rounding: u8, xlen: Xlen) -> (u64, u8) {
    use Op::*;
    let single = op.extension() == Extension::F || op == FcvtDS;
    let precision = if single { SINGLE } else { DOUBLE };
    let mut fpu = Fpu {
        precision,
        rounding,
        flags: 0,
    };
    let raw = sources[0];
    let [a, b, c] = sources.map(|value| unbox(precision, value));
    let sign = precision.sign();
    let word = |value: i128| sign_extend(value as u64, 32) as u64;
    let result = match op {
        FaddS | FaddD => fpu.add(a, b),
        FsubS | FsubD => fpu.add(a, b ^ sign),
        FmulS | FmulD => fpu.multiply(a, b),
        FdivS | FdivD => fpu.divide(a, b),
        FsqrtS | FsqrtD => fpu.square_root(a),
        FmaddS | FmaddD => fpu.multiply_add(a, b, c),
        FmsubS | FmsubD => fpu.multiply_add(a, b, c ^ sign),
        FnmsubS | FnmsubD => fpu.multiply_add(a ^ sign, b, c),
        FnmaddS | FnmaddD => fpu.multiply_add(a ^ sign, b, c ^ sign),
        FsgnjS | FsgnjD => a & !sign | b & sign,
        FsgnjnS | FsgnjnD => a & !sign | !b & sign,
        FsgnjxS | FsgnjxD => a ^ b & sign,
        FminS | FminD => fpu.min_or_max(a, b, Less),
        FmaxS | FmaxD => fpu.min_or_max(a, b, Greater),
        FeqS | FeqD => (fpu.compare(a, b, true) == Some(Equal)).into(),
        FltS | FltD => (fpu.compare(a, b, false) == Some(Less)).into(),
        FleS | FleD => matches!(fpu.compare(a, b, false), Some(Less | Equal)).into(),
        FclassS | FclassD => precision.classify(a),
        FcvtWS | FcvtWD => word(fpu.float_to_integer(a, i32::MIN.into(), i32::MAX.into())),
        FcvtWuS | FcvtWuD => word(fpu.float_to_integer(a, 0, u32::MAX.into())),
        FcvtLS | FcvtLD => fpu.float_to_integer(a, i64::MIN.into(), i64::MAX.into()) as u64,
        FcvtLuS | FcvtLuD => fpu.float_to_integer(a, 0, u64::MAX.into()) as u64,
        FcvtSW | FcvtDW => fpu.integer_to_float((raw as i32).into()),
        FcvtSWu | FcvtDWu => fpu.integer_to_float((raw as u32).into()),
        FcvtSL | FcvtDL => fpu.integer_to_float((raw as i64).into()),
        FcvtSLu | FcvtDLu => fpu.integer_to_float(raw.into()),
        FcvtSD => fpu.convert(a, SINGLE),
        FcvtDS => fpu.convert(a, DOUBLE),
        FmvXW => word(raw.into()),
        FmvWX | FmvXD | FmvDX => raw,
        _ => panic!("{op} is not floating-point arithmetic"),
    };
    let value = match op.rd() {
        Some(RegFile::Int) => result & xlen.mask(),
        _ if fpu.precision == SINGLE => result | NAN_BOX,
        _ => result,
    };
    (value, fpu.flags)
}
