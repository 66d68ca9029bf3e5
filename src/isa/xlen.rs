//! The register width, XLEN, and sign extension.

use serde::{Deserialize, Serialize};

/// The width of the integer registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Xlen {
    Rv32,
    Rv64,
}

impl Xlen {
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Xlen::Rv32 => 32,
            Xlen::Rv64 => 64,
        }
    }

    #[inline]
    pub const fn bytes(self) -> usize {
        self.bits() as usize / 8
    }

    /// The low XLEN bits. Register values are kept zero-extended, so results are masked with this.
    #[inline]
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// A register's value as a signed number.
    #[inline]
    pub const fn signed(self, value: u64) -> i64 {
        sign_extend(value, self.bits())
    }
}

/// The low `bits` bits of `value` as a signed number.
#[inline]
pub const fn sign_extend(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}
