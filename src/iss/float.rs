//! The F and D instructions, as a pure function on NaN-boxed register values.

use std::cmp::Ordering::{Equal, Greater, Less};

use super::softfloat::{DOUBLE, Precision, SINGLE, Unit};
use crate::isa::{Extension, File, Op, Xlen, sign_extend};

/// The upper half of a register that holds a single-precision value.
pub const BOX: u64 = 0xffff_ffff << 32;

fn unbox(precision: Precision, value: u64) -> u64 {
    match precision {
        DOUBLE => value,
        _ if value & BOX == BOX => value & !BOX,
        _ => SINGLE.nan(),
    }
}

/// The result and the flags of an instruction of class `Float`. `rounding` is from 0 to 4.
pub fn float(op: Op, sources: [u64; 3], rounding: u8, xlen: Xlen) -> (u64, u8) {
    use Op::*;
    let single = op.extension() == Extension::F || op == FcvtDS;
    let precision = if single { SINGLE } else { DOUBLE };
    let mut unit = Unit {
        precision,
        rounding,
        flags: 0,
    };
    let raw = sources[0];
    let [a, b, c] = sources.map(|value| unbox(precision, value));
    let sign = precision.sign();
    let word = |value: i128| sign_extend(value as u64, 32) as u64;
    let result = match op {
        FaddS | FaddD => unit.add(a, b),
        FsubS | FsubD => unit.add(a, b ^ sign),
        FmulS | FmulD => unit.multiply(a, b),
        FdivS | FdivD => unit.divide(a, b),
        FsqrtS | FsqrtD => unit.square_root(a),
        FmaddS | FmaddD => unit.multiply_add(a, b, c),
        FmsubS | FmsubD => unit.multiply_add(a, b, c ^ sign),
        FnmsubS | FnmsubD => unit.multiply_add(a ^ sign, b, c),
        FnmaddS | FnmaddD => unit.multiply_add(a ^ sign, b, c ^ sign),
        FsgnjS | FsgnjD => a & !sign | b & sign,
        FsgnjnS | FsgnjnD => a & !sign | !b & sign,
        FsgnjxS | FsgnjxD => a ^ b & sign,
        FminS | FminD => unit.select(a, b, Less),
        FmaxS | FmaxD => unit.select(a, b, Greater),
        FeqS | FeqD => (unit.compare(a, b, true) == Some(Equal)).into(),
        FltS | FltD => (unit.compare(a, b, false) == Some(Less)).into(),
        FleS | FleD => matches!(unit.compare(a, b, false), Some(Less | Equal)).into(),
        FclassS | FclassD => precision.classify(a),
        FcvtWS | FcvtWD => word(unit.float_to_integer(a, i32::MIN.into(), i32::MAX.into())),
        FcvtWuS | FcvtWuD => word(unit.float_to_integer(a, 0, u32::MAX.into())),
        FcvtLS | FcvtLD => unit.float_to_integer(a, i64::MIN.into(), i64::MAX.into()) as u64,
        FcvtLuS | FcvtLuD => unit.float_to_integer(a, 0, u64::MAX.into()) as u64,
        FcvtSW | FcvtDW => unit.integer_to_float((raw as i32).into()),
        FcvtSWu | FcvtDWu => unit.integer_to_float((raw as u32).into()),
        FcvtSL | FcvtDL => unit.integer_to_float((raw as i64).into()),
        FcvtSLu | FcvtDLu => unit.integer_to_float(raw.into()),
        FcvtSD => unit.convert(a, SINGLE),
        FcvtDS => unit.convert(a, DOUBLE),
        FmvXW => word(raw.into()),
        FmvWX | FmvXD | FmvDX => raw,
        _ => panic!("{op} is not floating-point arithmetic"),
    };
    let value = match op.rd() {
        Some(File::Int) => result & xlen.mask(),
        _ if unit.precision == SINGLE => result | BOX,
        _ => result,
    };
    (value, unit.flags)
}
