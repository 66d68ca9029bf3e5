//! What the instruction table says about an instruction.

use std::{fmt, ops::RangeInclusive, sync::LazyLock};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::extension::Extension;
use super::format::{Class, Format};
use super::register::RegFile;
use super::table::Op;
use super::xlen::Xlen;

impl Op {
    /// The load of a whole integer register: `lw` or `ld`.
    pub const fn load_xlen(xlen: Xlen) -> Op {
        match xlen {
            Xlen::Rv32 => Op::Lw,
            Xlen::Rv64 => Op::Ld,
        }
    }

    /// The store of a whole integer register: `sw` or `sd`.
    pub const fn store_xlen(xlen: Xlen) -> Op {
        match xlen {
            Xlen::Rv32 => Op::Sw,
            Xlen::Rv64 => Op::Sd,
        }
    }

    pub fn mnemonic(self) -> &'static str {
        self.row().mnemonic
    }

    /// The mnemonic as an assembler spells it, before any `.aq` or `.rl`.
    pub(super) fn stem(self) -> &'static str {
        let mnemonic = self.mnemonic();
        let mut suffixes = [".rv32", ".aq", ".rl"].into_iter();
        let stem = suffixes.find_map(|suffix| mnemonic.strip_suffix(suffix));
        stem.unwrap_or(mnemonic)
    }

    /// Looks up a lower-case mnemonic of the table.
    pub fn from_mnemonic(mnemonic: &str) -> Option<Op> {
        /// Every instruction of the table, by its mnemonic.
        static BY_NAME: LazyLock<FxHashMap<&str, Op>> =
            LazyLock::new(|| Op::ALL.iter().map(|&op| (op.mnemonic(), op)).collect());
        BY_NAME.get(mnemonic).copied()
    }

    /// Which operands the instruction has, and how they are encoded and written.
    #[inline]
    pub fn format(self) -> Format {
        self.row().format
    }

    /// The ISA extension that the instruction belongs to.
    #[inline]
    pub fn extension(self) -> Extension {
        self.row().extension
    }

    /// Whether the instruction exists at this XLEN.
    #[inline]
    pub fn exists(self, xlen: Xlen) -> bool {
        self.row().only_xlen.is_none_or(|only| only == xlen)
    }

    /// This instruction as `xlen` encodes it: `zext.h` and `rev8` have their own rows on RV32.
    pub fn at_xlen(self, xlen: Xlen) -> Op {
        match (self, xlen) {
            (Op::ZextH, Xlen::Rv32) => Op::ZextHRv32,
            (Op::Rev8, Xlen::Rv32) => Op::Rev8Rv32,
            _ => self,
        }
    }

    /// Whether the address is written `offset(rs1)`, as in a plain load or store but not in an
    /// atomic.
    #[inline]
    pub fn has_offset(self) -> bool {
        matches!(self.format(), Format::Offset | Format::Store)
    }

    /// Whether `rd` and `rs2` each name an even register and the next, as in a wide `amocas`.
    #[inline]
    pub fn uses_register_pairs(self, xlen: Xlen) -> bool {
        self.class() == Class::Cas && self.size() > xlen.bytes()
    }

    /// What the instruction does, broadly: load, branch, AMO and so on.
    #[inline]
    pub fn class(self) -> Class {
        self.row().class
    }

    /// The bytes of memory that the instruction accesses. 0 for none, and for a cache block.
    #[inline]
    pub fn size(self) -> usize {
        self.row().size.into()
    }

    /// The register file of the destination, if the instruction has one.
    #[inline]
    pub fn rd(self) -> Option<RegFile> {
        self.row().files[0]
    }

    /// The register file of the first source, if the instruction has one.
    #[inline]
    pub fn rs1(self) -> Option<RegFile> {
        self.row().files[1]
    }

    /// The register file of the second source, if the instruction has one.
    #[inline]
    pub fn rs2(self) -> Option<RegFile> {
        self.row().files[2]
    }

    /// The register file of the third source. For an `amocas` that is the value to compare, in
    /// `rd`.
    #[inline]
    pub fn rs3(self) -> Option<RegFile> {
        self.row().files[3]
    }

    #[inline]
    pub fn has_rounding_mode(self) -> bool {
        use Format::*;
        matches!(self.format(), UnaryRound | BinaryRound | Fused)
    }

    /// The values that `Inst::imm` can take. The offset of a branch or `jal` must also be even, and
    /// that of a prefetch a multiple of 32.
    pub fn immediates(self, xlen: Xlen) -> RangeInclusive<i32> {
        use Format::*;
        match self.format() {
            Immediate | Offset | Store => -2048..=2047,
            Prefetch => -2048..=2016,
            Shift => 0..=xlen.bits() as i32 - 1,
            ShiftWord => 0..=31,
            Branch => -4096..=4094,
            Jump => -(1 << 20)..=(1 << 20) - 2,
            Upper => 0..=0xf_ffff,
            Csr | CsrImmediate => 0..=0xfff,
            Fence => 0..=0xff,
            _ => 0..=0,
        }
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.mnemonic())
    }
}

impl Serialize for Op {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.mnemonic())
    }
}

impl<'de> Deserialize<'de> for Op {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Op::from_mnemonic(&name)
            .ok_or_else(|| de::Error::custom(format!("unknown instruction `{name}`")))
    }
}
