//! The disassembler. It writes GNU syntax with no aliases, so the text assembles to the same word.

use std::fmt;

use super::compressed::Compressed;
use super::csr::Csr;
use super::encoding::{decode, length};
use super::format::Format;
use super::inst::{Inst, rounding};
use super::register::{Reg, RegFile};
use super::table::Op;
use super::xlen::Xlen;

/// Disassembles the instruction in the low end of `bits`, with absolute targets from `pc`. A
/// compressed one is shown expanded, with its form in a comment.
pub fn disassemble(bits: u32, pc: u64, xlen: Xlen) -> String {
    if length(bits) == 2 {
        return match Compressed::decode(bits as u16, xlen) {
            Some((form, inst)) => format!("{}  # {}", inst.at(pc, xlen), form.name()),
            None => format!(".half {:#06x}", bits as u16),
        };
    }
    decode(bits, xlen).map_or_else(|| format!(".word {bits:#010x}"), |inst| inst.at(pc, xlen))
}

/// The text of a fence's predecessor or successor set, such as `rw`. An empty set is `0`.
fn fence_set(set: u8) -> String {
    let letters = "iorw".chars().zip([8, 4, 2, 1]);
    match set {
        0 => "0".into(),
        _ => letters
            .filter(|(_, bit)| set & bit != 0)
            .map(|(letter, _)| letter)
            .collect(),
    }
}

impl Inst {
    /// The text of the instruction at `pc`, with the absolute target of a branch or `jal`.
    pub fn at(self, pc: u64, xlen: Xlen) -> String {
        let target = pc.wrapping_add_signed(self.imm.into()) & xlen.mask();
        self.text(format_args!("{target:#x}"))
    }

    /// The text of the instruction, with `target` standing for where a branch or `jal` goes.
    pub fn text(self, target: impl fmt::Display) -> String {
        let Inst { op, imm, .. } = self;
        let name = |reg: Reg, file: Option<RegFile>| reg.name(file.unwrap_or(RegFile::Int));
        let (rd, rs1) = (name(self.rd, op.rd()), name(self.rs1, op.rs1()));
        let (rs2, rs3) = (name(self.rs2, op.rs2()), name(self.rs3, op.rs3()));
        // GNU `as` takes no mode on a conversion that is always exact, and encodes 0.
        let exact = matches!(op, Op::FcvtDS | Op::FcvtDW | Op::FcvtDWu);
        let default_rm = if exact { 0 } else { rounding::DYNAMIC };
        let rm = match self.rm {
            rm if rm == default_rm || !op.has_rounding_mode() => String::new(),
            rm => format!(", {}", rounding::NAMES[usize::from(rm & 7)]),
        };
        let ordering = ["", ".rl", ".aq", ".aqrl"][usize::from(self.aq) * 2 + usize::from(self.rl)];
        let operands = match op.format() {
            Format::Bare => return op.mnemonic().into(),
            Format::Unary | Format::UnaryRound => format!("{rd}, {rs1}"),
            Format::Binary | Format::BinaryRound => format!("{rd}, {rs1}, {rs2}"),
            Format::Fused => format!("{rd}, {rs1}, {rs2}, {rs3}"),
            Format::Sources => format!("{rs1}, {rs2}"),
            Format::Immediate | Format::Shift | Format::ShiftWord => format!("{rd}, {rs1}, {imm}"),
            Format::Offset => format!("{rd}, {imm}({rs1})"),
            Format::Store => format!("{rs2}, {imm}({rs1})"),
            Format::Branch => format!("{rs1}, {rs2}, {target}"),
            Format::Upper => format!("{rd}, {imm:#x}"),
            Format::Jump => format!("{rd}, {target}"),
            Format::Reserve | Format::Acquire => format!("{rd}, ({rs1})"),
            Format::Release => format!("{rs2}, ({rs1})"),
            Format::Block => format!("({rs1})"),
            Format::Prefetch => format!("{imm}({rs1})"),
            Format::Atomic => format!("{rd}, {rs2}, ({rs1})"),
            Format::Csr => format!("{rd}, {}, {rs1}", Csr(imm as u16)),
            Format::CsrImmediate => format!("{rd}, {}, {}", Csr(imm as u16), self.rs1.0),
            Format::Fence => {
                let (before, after) = self.fence_sets();
                format!("{}, {}", fence_set(before), fence_set(after))
            }
        };
        format!("{}{ordering} {operands}{rm}", op.stem())
    }
}

/// Prints a branch or jump target relative to the instruction, as in `beq a0, a1, .+8`.
impl fmt::Display for Inst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text(format_args!(".{:+}", self.imm)))
    }
}
