//! Register numbers and their names.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A register number, 0 to 31. The instruction decides which [`RegFile`] it refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reg(pub u8);

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RegFile {
    Int,
    Float,
}

/// The ABI names of the integer registers, by number.
#[rustfmt::skip]
const INT_NAMES: [&str; 32] = [
    "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5",
    "a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6",
];

/// The ABI names of the floating-point registers, by number.
#[rustfmt::skip]
const FLOAT_NAMES: [&str; 32] = [
    "ft0", "ft1", "ft2", "ft3", "ft4", "ft5", "ft6", "ft7", "fs0", "fs1", "fa0", "fa1", "fa2", "fa3",
    "fa4", "fa5", "fa6", "fa7", "fs2", "fs3", "fs4", "fs5", "fs6", "fs7", "fs8", "fs9", "fs10", "fs11",
    "ft8", "ft9", "ft10", "ft11",
];

impl RegFile {
    /// The ABI names of this file's registers, by number.
    fn names(self) -> &'static [&'static str; 32] {
        match self {
            RegFile::Int => &INT_NAMES,
            RegFile::Float => &FLOAT_NAMES,
        }
    }
}

impl Reg {
    pub const ZERO: Reg = Reg(0);
    pub const RA: Reg = Reg(1);

    /// The register's number, for indexing an array of 32.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize % 32
    }

    /// The register's ABI name.
    pub fn name(self, file: RegFile) -> &'static str {
        file.names()[self.index()]
    }

    /// Reads a numbered name (`x5`, `f5`) or an ABI name, in any letter case.
    pub fn parse(text: &str, file: RegFile) -> Option<Reg> {
        let prefixes = match file {
            RegFile::Int => ['x', 'X'],
            RegFile::Float => ['f', 'F'],
        };
        if let Some(digits) = text.strip_prefix(prefixes)
            && digits.starts_with(|c: char| c.is_ascii_digit())
        {
            return digits.parse().ok().filter(|&n| n < 32).map(Reg);
        }
        if file == RegFile::Int && text.eq_ignore_ascii_case("fp") {
            return Some(Reg(8));
        }
        let mut names = file.names().iter();
        let number = names.position(|name| name.eq_ignore_ascii_case(text))?;
        Some(Reg(number as u8))
    }
}

/// The ABI name of the integer register.
impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name(RegFile::Int))
    }
}
