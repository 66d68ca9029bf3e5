//! IEEE 754 binary arithmetic on integers, with RISC-V's choices: one canonical NaN, and
//! tininess judged after rounding.
//!
//! Every operation forms its exact result as a 128-bit integer times a power of two, with any
//! further bits ORed into the lowest one (the sticky bit), and rounds once.

use std::cmp::Ordering;

use crate::isa::rounding;

/// The NX bit of `fflags`.
pub const INEXACT: u8 = 1;
/// The UF bit of `fflags`.
pub const UNDERFLOW: u8 = 2;
/// The OF bit of `fflags`.
pub const OVERFLOW: u8 = 4;
/// The DZ bit of `fflags`.
pub const DIVIDE_BY_ZERO: u8 = 8;
/// The NV (invalid operation) bit of `fflags`.
pub const INVALID: u8 = 16;

/// The field widths of a floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Precision {
    fraction_bits: u32,
    exponent_bits: u32,
}

pub const SINGLE: Precision = Precision {
    fraction_bits: 23,
    exponent_bits: 8,
};
pub const DOUBLE: Precision = Precision {
    fraction_bits: 52,
    exponent_bits: 11,
};

/// A nonzero magnitude: `significand` times two to the power `exponent`.
#[derive(Clone, Copy)]
struct Finite {
    significand: u128,
    exponent: i32,
}

impl Finite {
    /// The same value, with its leading one at bit `top`.
    fn normalized(self, top: u32) -> Finite {
        let shift = top - self.significand.ilog2();
        Finite {
            significand: self.significand << shift,
            exponent: self.exponent - shift as i32,
        }
    }
}

/// A floating-point value without its sign.
#[derive(Clone, Copy)]
enum Magnitude {
    Zero,
    Finite(Finite),
    Infinite,
    Nan,
}

/// An unpacked floating-point number.
#[derive(Clone, Copy)]
struct Value {
    negative: bool,
    magnitude: Magnitude,
}

impl Precision {
    /// The mask of the sign bit.
    pub const fn sign(self) -> u64 {
        1 << (self.fraction_bits + self.exponent_bits)
    }

    /// The encoding of positive infinity.
    const fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction_bits)
    }

    /// The encoding of the canonical NaN.
    pub const fn nan(self) -> u64 {
        self.infinity() | 1 << (self.fraction_bits - 1)
    }

    /// The exponent of the smallest subnormal number.
    const fn min_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - self.fraction_bits as i32
    }

    fn is_nan(self, bits: u64) -> bool {
        bits & !self.sign() > self.infinity()
    }

    /// Whether `bits` encodes a signaling NaN.
    fn is_signaling(self, bits: u64) -> bool {
        self.is_nan(bits) && bits & !self.sign() < self.nan()
    }

    /// The one-hot result of `fclass`.
    pub fn classify(self, bits: u64) -> u64 {
        let rank = match bits & !self.sign() {
            _ if self.is_signaling(bits) => return 1 << 8,
            _ if self.is_nan(bits) => return 1 << 9,
            0 => 0,
            magnitude if magnitude >> self.fraction_bits == 0 => 1,
            magnitude if magnitude < self.infinity() => 2,
            _ => 3,
        };
        1 << if bits & self.sign() == 0 {
            4 + rank
        } else {
            3 - rank
        }
    }
}

/// The precision and rounding mode of one operation, and the flags that it has raised.
pub struct Fpu {
    pub precision: Precision,
    /// The rounding mode, from 0 to 4 as in `frm`.
    pub rounding: u8,
    /// The exception flags raised so far, as in `fflags`.
    pub flags: u8,
}

impl Fpu {
    pub fn add(&mut self, a: u64, b: u64) -> u64 {
        let (a, b) = (self.unpack(a), self.unpack(b));
        let sum = self.sum(a, b);
        self.pack(sum)
    }

    pub fn multiply(&mut self, a: u64, b: u64) -> u64 {
        let product = self.product(a, b);
        self.pack(product)
    }

    /// The fused `a * b + c`, rounded once.
    pub fn multiply_add(&mut self, a: u64, b: u64, c: u64) -> u64 {
        let (product, addend) = (self.product(a, b), self.unpack(c));
        let sum = self.sum(product, addend);
        self.pack(sum)
    }

    pub fn divide(&mut self, a: u64, b: u64) -> u64 {
        use Magnitude::{Infinite, Nan, Zero};
        let (a, b) = (self.unpack(a), self.unpack(b));
        let magnitude = match (a.magnitude, b.magnitude) {
            (Nan, _) | (_, Nan) => Nan,
            (Zero, Zero) | (Infinite, Infinite) => self.invalid(),
            (Infinite, _) => Infinite,
            (Zero, _) | (_, Infinite) => Zero,
            (_, Zero) => {
                self.flags |= DIVIDE_BY_ZERO;
                Infinite
            }
            (Magnitude::Finite(a), Magnitude::Finite(b)) => {
                let (a, b) = (a.normalized(125), b.normalized(63));
                let quotient = a.significand / b.significand;
                let significand = quotient | u128::from(quotient * b.significand != a.significand);
                Magnitude::Finite(Finite {
                    significand,
                    exponent: a.exponent - b.exponent,
                })
            }
        };
        self.pack(Value {
            negative: a.negative != b.negative,
            magnitude,
        })
    }

    pub fn square_root(&mut self, a: u64) -> u64 {
        let a = self.unpack(a);
        let magnitude = match a.magnitude {
            Magnitude::Finite(_) | Magnitude::Infinite if a.negative => self.invalid(),
            Magnitude::Finite(square) => {
                let square = square.normalized(124);
                let square = square.normalized(124 + (square.exponent & 1) as u32);
                let root = square.significand.isqrt();
                let significand = root | u128::from(root * root != square.significand);
                Magnitude::Finite(Finite {
                    significand,
                    exponent: square.exponent / 2,
                })
            }
            other => other,
        };
        self.pack(Value { magnitude, ..a })
    }

    /// Compares two floats, or returns `None` if either is a NaN. A NaN raises the invalid flag
    /// unless both it and the comparison are quiet.
    pub fn compare(&mut self, a: u64, b: u64, quiet: bool) -> Option<Ordering> {
        let precision = self.precision;
        if precision.is_nan(a) || precision.is_nan(b) {
            if !quiet || precision.is_signaling(a) || precision.is_signaling(b) {
                self.flags |= INVALID;
            }
            return None;
        }
        let rank = |bits: u64| match bits & precision.sign() {
            0 => bits as i64,
            sign => -((bits ^ sign) as i64),
        };
        Some(rank(a).cmp(&rank(b)))
    }

    /// The lesser or the greater operand. A number wins over a NaN, and -0 is below +0.
    pub fn min_or_max(&mut self, a: u64, b: u64, wanted: Ordering) -> u64 {
        match self.compare(a, b, true) {
            // Values that compare equal differ at most in the sign bit, so their bits order -0
            // below +0.
            Some(order) if order.then(b.cmp(&a)) == wanted => a,
            Some(_) => b,
            None => [a, b]
                .into_iter()
                .find(|&x| !self.precision.is_nan(x))
                .unwrap_or(self.precision.nan()),
        }
    }

    /// Converts the float `a` from the current precision to `to`, which becomes the current one.
    pub fn convert(&mut self, a: u64, to: Precision) -> u64 {
        let value = self.unpack(a);
        self.precision = to;
        self.pack(value)
    }

    pub fn integer_to_float(&mut self, integer: i128) -> u64 {
        let magnitude = match integer.unsigned_abs() {
            0 => Magnitude::Zero,
            significand => Magnitude::Finite(Finite {
                significand,
                exponent: 0,
            }),
        };
        self.pack(Value {
            negative: integer < 0,
            magnitude,
        })
    }

    /// Rounds to an integer, and saturates outside `min..=max`.
    pub fn float_to_integer(&mut self, a: u64, min: i128, max: i128) -> i128 {
        /// A magnitude beyond every integer type, which stands in for a NaN or a value that is too
        /// large.
        const HUGE: u128 = 1 << 100;
        let a = self.unpack(a);
        let (magnitude, inexact) = match a.magnitude {
            Magnitude::Zero => (0, false),
            Magnitude::Finite(finite) if finite.exponent <= 64 => self.round(a.negative, finite, 0),
            _ => (HUGE, false),
        };
        let negative = a.negative && !matches!(a.magnitude, Magnitude::Nan);
        let integer = if negative {
            -(magnitude as i128)
        } else {
            magnitude as i128
        };
        if !(min..=max).contains(&integer) {
            self.flags |= INVALID;
        } else if inexact {
            self.flags |= INEXACT;
        }
        integer.clamp(min, max)
    }

    /// Raises the invalid flag, and returns a NaN.
    fn invalid(&mut self) -> Magnitude {
        self.flags |= INVALID;
        Magnitude::Nan
    }

    /// Decodes `bits` into a sign and a magnitude. A signaling NaN raises the invalid flag.
    fn unpack(&mut self, bits: u64) -> Value {
        let precision = self.precision;
        let magnitude = match bits & !precision.sign() {
            0 => Magnitude::Zero,
            _ if precision.is_signaling(bits) => self.invalid(),
            _ if precision.is_nan(bits) => Magnitude::Nan,
            magnitude if magnitude == precision.infinity() => Magnitude::Infinite,
            magnitude => {
                // Reduce the exponent field of a normal number to 1, which then serves as the
                // hidden bit of the significand.
                let scale = (magnitude >> precision.fraction_bits).saturating_sub(1);
                Magnitude::Finite(Finite {
                    significand: (magnitude - (scale << precision.fraction_bits)).into(),
                    exponent: precision.min_exponent() + scale as i32,
                })
            }
        };
        Value {
            negative: bits & precision.sign() != 0,
            magnitude,
        }
    }

    /// The exact product, not yet rounded.
    fn product(&mut self, a: u64, b: u64) -> Value {
        use Magnitude::{Infinite, Nan, Zero};
        let (a, b) = (self.unpack(a), self.unpack(b));
        let magnitude = match (a.magnitude, b.magnitude) {
            (Nan, _) | (_, Nan) => Nan,
            (Zero, Infinite) | (Infinite, Zero) => self.invalid(),
            (Infinite, _) | (_, Infinite) => Infinite,
            (Zero, _) | (_, Zero) => Zero,
            (Magnitude::Finite(a), Magnitude::Finite(b)) => Magnitude::Finite(Finite {
                significand: a.significand * b.significand,
                exponent: a.exponent + b.exponent,
            }),
        };
        Value {
            negative: a.negative != b.negative,
            magnitude,
        }
    }

    /// The sum, not yet rounded.
    fn sum(&mut self, a: Value, b: Value) -> Value {
        use Magnitude::{Infinite, Nan, Zero};
        let opposite = a.negative != b.negative;
        let cancelled = Value {
            negative: self.rounding == rounding::DOWN,
            magnitude: Zero,
        };
        let (x, y) = match (a.magnitude, b.magnitude) {
            (Nan, _) | (_, Nan) => {
                return Value {
                    magnitude: Nan,
                    ..a
                };
            }
            (Infinite, Infinite) if opposite => {
                return Value {
                    magnitude: self.invalid(),
                    ..a
                };
            }
            (Zero, Zero) if opposite => return cancelled,
            (Infinite, _) | (_, Zero) => return a,
            (_, Infinite) | (Zero, _) => return b,
            (Magnitude::Finite(x), Magnitude::Finite(y)) => (x.normalized(125), y.normalized(125)),
        };
        let swap = (x.exponent, x.significand) < (y.exponent, y.significand);
        let (negative, large, small) = if swap {
            (b.negative, y, x)
        } else {
            (a.negative, x, y)
        };
        // One sticky bit is enough: bits are lost only in a shift of over 20, after which at most
        // one leading bit can cancel.
        let shift = (large.exponent - small.exponent).min(127) as u32;
        let aligned =
            small.significand >> shift | u128::from(small.significand.trailing_zeros() < shift);
        match if opposite {
            large.significand - aligned
        } else {
            large.significand + aligned
        } {
            0 => cancelled,
            significand => Value {
                negative,
                magnitude: Magnitude::Finite(Finite {
                    significand,
                    ..large
                }),
            },
        }
    }

    /// Rounds `value` to a multiple of two to the power `exponent`. Returns the multiplier, and
    /// whether the result is inexact.
    fn round(&self, negative: bool, value: Finite, exponent: i32) -> (u128, bool) {
        let shift = exponent - value.exponent;
        let (kept, lost, half) = match shift {
            ..=0 => return (value.significand << -shift, false),
            1..128 => (
                value.significand >> shift,
                value.significand & ((1 << shift) - 1),
                1 << (shift - 1),
            ),
            _ => (0, 1, 2),
        };
        let up = match self.rounding {
            rounding::NEAREST_EVEN => lost > half || lost == half && kept & 1 == 1,
            rounding::NEAREST_AWAY => lost >= half,
            _ => lost != 0 && !self.rounds_toward_zero(negative),
        };
        (kept + u128::from(up), lost != 0)
    }

    /// Whether the rounding mode always moves a value of this sign toward zero.
    fn rounds_toward_zero(&self, negative: bool) -> bool {
        let against_sign = if negative {
            rounding::UP
        } else {
            rounding::DOWN
        };
        self.rounding == rounding::TOWARD_ZERO || self.rounding == against_sign
    }

    /// Rounds a value, and encodes it in the current precision.
    fn pack(&mut self, value: Value) -> u64 {
        let sign = if value.negative {
            self.precision.sign()
        } else {
            0
        };
        match value.magnitude {
            Magnitude::Nan => self.precision.nan(),
            Magnitude::Zero => sign,
            Magnitude::Infinite => sign | self.precision.infinity(),
            Magnitude::Finite(finite) => sign | self.pack_finite(value.negative, finite),
        }
    }

    /// Rounds and encodes a finite magnitude, without the sign bit, and raises the flags for that.
    fn pack_finite(&mut self, negative: bool, value: Finite) -> u64 {
        let (fraction_bits, min_exponent) =
            (self.precision.fraction_bits, self.precision.min_exponent());
        let unbounded = value.exponent + value.significand.ilog2() as i32 - fraction_bits as i32;
        let exponent = unbounded.max(min_exponent);
        let (significand, inexact) = self.round(negative, value, exponent);
        // The hidden bit, and any carry out of it, add to the exponent field.
        let bits = (((exponent - min_exponent) as u128) << fraction_bits) + significand;
        if bits >= self.precision.infinity().into() {
            self.flags |= OVERFLOW | INEXACT;
            return self.precision.infinity() - u64::from(self.rounds_toward_zero(negative));
        }
        if inexact {
            let carry = || (self.round(negative, value, unbounded).0 >> (fraction_bits + 1)) as i32;
            let tiny = unbounded < min_exponent && unbounded + carry() < min_exponent;
            self.flags |= if tiny { INEXACT | UNDERFLOW } else { INEXACT };
        }
        bits as u64
    }
}
