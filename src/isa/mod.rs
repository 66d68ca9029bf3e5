//! The RISC-V instruction set: one table that drives the encoder, decoder and disassembler.

mod assemble;
mod compressed;
mod csr;
mod encoding;
mod error;
mod expression;
mod extension;
mod format;
mod immediate;
mod inst;
mod isa_names;
mod isa_string;
mod macros;
mod op;
mod parse;
mod print;
mod privileged;
mod register;
mod statement;
mod table;
#[cfg(test)]
mod tests;
mod xlen;

pub use assemble::{Assembled, Symbols, assemble};
pub use compressed::{Compressed, compress};
pub use csr::Csr;
pub use encoding::{decode, encode, length};
pub use error::AsmError;
pub use extension::Extension;
pub use format::{Class, Format};
pub use immediate::load_immediate;
pub use inst::{Inst, fence, rounding};
pub use isa_string::Isa;
pub use parse::parse_instruction;
pub use print::disassemble;
pub use privileged::{Cause, Interrupt, Mode, envcfg, pmp, pte, status};
pub use register::{Reg, RegFile};
pub use table::Op;
pub use xlen::{Xlen, sign_extend};
