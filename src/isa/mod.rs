//! The RISC-V instruction set: one table that drives the encoder, decoder and disassembler.

mod assemble;
mod compressed;
mod csr;
mod encoding;
mod expression;
mod extensions;
mod immediate;
mod inst;
mod parse;
mod print;
mod privileged;
mod register;
mod table;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use assemble::{AsmError, Assembled, Symbols, assemble};
pub use compressed::{Compressed, compress};
pub use csr::Csr;
pub use encoding::{decode, encode, length};
pub use extensions::{Extension, Isa};
pub use immediate::load_immediate;
pub use inst::{Inst, fence, rounding};
pub use parse::parse_instruction;
pub use print::disassemble;
pub use privileged::{Cause, Interrupt, Mode, pmp, pte, status};
pub use register::{File, Reg};
pub use table::{Class, Format, Op};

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

    /// The bits of a register. Values are kept zero-extended, so results are cut with this.
    #[inline]
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// A register's value as a signed number.
    #[inline]
    pub const fn signed(self, value: u64) -> i64 {
        sign_extend(value, self.bits())
    }

    /// The load of a whole register.
    pub const fn load(self) -> Op {
        match self {
            Xlen::Rv32 => Op::Lw,
            Xlen::Rv64 => Op::Ld,
        }
    }

    /// The store of a whole register.
    pub const fn store(self) -> Op {
        match self {
            Xlen::Rv32 => Op::Sw,
            Xlen::Rv64 => Op::Sd,
        }
    }
}

/// The low `bits` bits of `value` as a signed number.
#[inline]
pub const fn sign_extend(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}
