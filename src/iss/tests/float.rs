//! Tests floating point against the host's arithmetic: directly for rounding to nearest, and
//! through the exact rounding error of the host's result for the other modes and the inexact flag.

use std::cmp::Ordering;

use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::super::float::{NAN_BOX, float};
use super::super::softfloat::{DIVIDE_BY_ZERO, INEXACT, INVALID, OVERFLOW, UNDERFLOW};
use super::*;
use crate::isa::{Op, Op::*, Xlen::Rv64, rounding::*};

/// A random float, biased toward extreme exponents and runs of equal bits.
pub fn corner_case_float(rng: &mut impl Rng, exponent_bits: u32, fraction_bits: u32) -> u64 {
    let top = (1 << exponent_bits) - 1;
    let exponent = match rng.random_range(0..6) {
        0 => rng.random_range(0..3),
        1 => top - rng.random_range(0..3),
        2 => rng.random_range(0..=top),
        _ => top / 2 - 8 + rng.random_range(0..72),
    };
    let fraction = match rng.random_range(0..4) {
        0 => u64::MAX << rng.random_range(0..64),
        1 => 1 << rng.random_range(0..64),
        _ => rng.next_u64(),
    };
    (rng.next_u64() & 1) << (exponent_bits + fraction_bits)
        | exponent << fraction_bits
        | fraction & ((1 << fraction_bits) - 1)
}

/// The register value of a single: NaN-boxed, and canonical if it is a NaN.
fn single(value: f32) -> u64 {
    NAN_BOX
        | if value.is_nan() {
            0x7fc0_0000
        } else {
            u64::from(value.to_bits())
        }
}

/// The register value of a double: canonical if it is a NaN.
fn double(value: f64) -> u64 {
    if value.is_nan() {
        0x7ff8 << 48
    } else {
        value.to_bits()
    }
}

#[test]
fn rounding_to_nearest_agrees_with_the_host() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for _ in 0..100_000 {
        let wide: [u64; 3] = std::array::from_fn(|_| corner_case_float(&mut rng, 11, 52));
        let narrow: [u64; 3] =
            std::array::from_fn(|_| NAN_BOX | corner_case_float(&mut rng, 8, 23));
        let ([a, b, c], [x, y, z]) = (
            wide.map(f64::from_bits),
            narrow.map(|bits| f32::from_bits(bits as u32)),
        );
        let integer = (rng.next_u64() as i64 >> rng.random_range(0..64)) as u64;
        let cases = [
            (FaddD, wide, double(a + b)),
            (FsubS, narrow, single(x - y)),
            (FmulD, wide, double(a * b)),
            (FmulS, narrow, single(x * y)),
            (FdivD, wide, double(a / b)),
            (FdivS, narrow, single(x / y)),
            (FsqrtD, wide, double(a.sqrt())),
            (FsqrtS, narrow, single(x.sqrt())),
            (FmaddD, wide, double(a.mul_add(b, c))),
            (
                FmsubD,
                [wide[0], wide[1], double(a * b)],
                double(a.mul_add(b, -(a * b))),
            ),
            (FnmsubS, narrow, single((-x).mul_add(y, z))),
            (FnmaddS, narrow, single((-x).mul_add(y, -z))),
            (FcvtSD, wide, single(a as f32)),
            (FcvtDS, narrow, double(x.into())),
            (FcvtSL, [integer; 3], single(integer as i64 as f32)),
            (FcvtDLu, [integer; 3], double(integer as f64)),
            (FcvtSWu, [integer; 3], single(integer as u32 as f32)),
            (FltD, wide, (a < b).into()),
            (FleS, narrow, (x <= y).into()),
        ];
        for (op, sources, expected) in cases {
            assert_eq!(
                float(op, sources, NEAREST_EVEN, Rv64).0,
                expected,
                "{op} {sources:x?}"
            );
        }
        let rounded = [
            a.round_ties_even(),
            a.trunc(),
            a.floor(),
            a.ceil(),
            a.round(),
        ];
        for (mode, whole) in (0..).zip(rounded).filter(|_| !a.is_nan()) {
            let fits = (-2f64.powi(63)..2f64.powi(63)).contains(&whole);
            let flags = if fits { u8::from(whole != a) } else { INVALID };
            assert_eq!(
                float(FcvtLD, wide, mode, Rv64),
                (whole as i64 as u64, flags),
                "{a:e}"
            );
            assert_eq!(
                float(FcvtWuD, wide, mode, Rv64).0,
                whole as u32 as i32 as u64,
                "{a:e}"
            );
        }
    }
}

#[test]
fn directed_rounding_follows_the_sign_of_the_rounding_error() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    for _ in 0..100_000 {
        let sources: [u64; 3] = std::array::from_fn(|_| corner_case_float(&mut rng, 11, 52));
        let [a, b, _] = sources.map(f64::from_bits);
        if ![a, b].iter().all(|x| (1e-100..1e100).contains(&x.abs())) || a == -b {
            continue;
        }
        let (large, small) = if a.abs() > b.abs() { (a, b) } else { (b, a) };
        let cases = [
            (FaddD, a + b, small - ((a + b) - large)),
            (FmulD, a * b, a.mul_add(b, -(a * b))),
            (FdivD, a / b, (-(a / b)).mul_add(b, a) * b.signum()),
            (FsqrtD, a.sqrt(), (-a.sqrt()).mul_add(a.sqrt(), a)),
        ];
        for (op, nearest, residual) in cases {
            let (down, up) = match residual.partial_cmp(&0.0) {
                Some(Ordering::Less) => (nearest.next_down(), nearest),
                Some(Ordering::Greater) => (nearest, nearest.next_up()),
                Some(Ordering::Equal) => (nearest, nearest),
                None => continue,
            };
            let inward = if nearest > 0.0 { down } else { up };
            for (mode, expected) in [(DOWN, down), (UP, up), (TOWARD_ZERO, inward)] {
                let flags = u8::from(residual != 0.0);
                assert_eq!(
                    float(op, sources, mode, Rv64),
                    (double(expected), flags),
                    "{op} {a:e} {b:e}"
                );
            }
        }
    }
}

#[test]
fn flags_and_special_values() {
    /// The canonical single-precision NaN.
    const NAN: u32 = 0x7fc0_0000;
    /// A single-precision signaling NaN.
    const SIGNALING: u32 = 0x7f80_0001;
    const INFINITY: u32 = 0x7f80_0000;
    /// The largest finite single.
    const LARGEST: u32 = INFINITY - 1;
    /// The smallest positive single that is not subnormal.
    const LEAST_NORMAL: u32 = 0x0080_0000;
    const MINUS_ZERO: u32 = 1 << 31;
    /// The encoding of 1.0 as a single.
    const ONE: u32 = 0x3f80_0000;
    let cases: [(Op, [u32; 3], u8, u32, u8); 17] = [
        (
            FaddS,
            [LARGEST, LARGEST, 0],
            NEAREST_EVEN,
            INFINITY,
            OVERFLOW | INEXACT,
        ),
        (
            FaddS,
            [LARGEST, LARGEST, 0],
            DOWN,
            LARGEST,
            OVERFLOW | INEXACT,
        ),
        (FaddS, [ONE, 0x3380_0000, 0], NEAREST_AWAY, ONE + 1, INEXACT),
        (FsubS, [ONE, ONE, 0], DOWN, MINUS_ZERO, 0),
        (FsubS, [INFINITY, INFINITY, 0], UP, NAN, INVALID),
        // The next two products both round to the least normal number. With an unbounded exponent
        // the second would round to a smaller one, so only the second underflows.
        (
            FmulS,
            [LEAST_NORMAL - 1, ONE + 1, 0],
            NEAREST_EVEN,
            LEAST_NORMAL,
            INEXACT,
        ),
        (
            FmulS,
            [LEAST_NORMAL, ONE - 1, 0],
            NEAREST_EVEN,
            LEAST_NORMAL,
            UNDERFLOW | INEXACT,
        ),
        (FmulS, [2, 0x3f00_0000, 0], NEAREST_EVEN, 1, 0),
        (FmulS, [1, 1, 0], UP, 1, UNDERFLOW | INEXACT),
        (
            FdivS,
            [ONE, MINUS_ZERO, 0],
            UP,
            MINUS_ZERO | INFINITY,
            DIVIDE_BY_ZERO,
        ),
        (FmaddS, [INFINITY, 0, NAN], UP, NAN, INVALID),
        (FminS, [0, MINUS_ZERO, 0], 0, MINUS_ZERO, 0),
        (FmaxS, [MINUS_ZERO, 0, 0], 0, 0, 0),
        (FmaxS, [SIGNALING, ONE, 0], 0, ONE, INVALID),
        (FeqS, [NAN, NAN, 0], 0, 0, 0),
        (FltS, [NAN, ONE, 0], 0, 0, INVALID),
        (
            FcvtWS,
            [MINUS_ZERO | NAN, 0, 0],
            0,
            i32::MAX as u32,
            INVALID,
        ),
    ];
    for (op, sources, mode, value, flags) in cases {
        let (result, raised) = float(
            op,
            sources.map(|bits| NAN_BOX | u64::from(bits)),
            mode,
            Rv64,
        );
        assert_eq!((result as u32, raised), (value, flags), "{op} {sources:x?}");
    }
    let negative = [INFINITY, ONE, 1, 0].map(|bits| bits | MINUS_ZERO);
    for (class, bits) in negative
        .into_iter()
        .chain([0, 1, ONE, INFINITY, SIGNALING, NAN])
        .enumerate()
    {
        assert_eq!(
            float(FclassS, [NAN_BOX | u64::from(bits); 3], 0, Rv64),
            (1 << class, 0)
        );
    }
}

#[test]
fn a_badly_boxed_single_is_a_nan_except_to_moves() {
    let mut fixture = Fixture::new("");
    fixture.run("li t0, 0x3f800000; fmv.d.x f1, t0");
    assert_eq!(
        fixture.run("fsgnjn.s f2, f1, f1; fmv.x.d a0, f2"),
        NAN_BOX | 0xffc0_0000
    );
    assert_eq!(fixture.run("fmv.x.w a0, f1"), 0x3f80_0000);
}

#[test]
fn flags_accrue_and_the_dynamic_mode_comes_from_frm() {
    let mut fixture = Fixture::rv32();
    fixture.run("li t0, 3; fcvt.s.w f3, t0; li t0, 1; fcvt.s.w f1, t0; csrwi frm, 1");
    fixture.run("fdiv.s f2, f1, f3; fdiv.s f1, f1, f0");
    assert_eq!(fixture.hart.f[2], 0x3eaa_aaaa);
    assert_eq!(
        fixture.run("csrr a0, fcsr"),
        1 << 5 | u64::from(INEXACT | DIVIDE_BY_ZERO)
    );
    fixture.hart.set_csr(Csr::FRM, 5);
    assert_eq!(
        fixture.predict("fadd.s f1, f1, f1"),
        Prediction::Unspecified
    );
    fixture.in_mode(Mode::Machine, 0);
    for source in ["flw f1, (x0)", "fmv.x.w a0, f1", "csrr a0, fflags"] {
        assert_eq!(fixture.cause(source), Some(Cause::IllegalInstruction));
    }
}
