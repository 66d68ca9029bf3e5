//! Reads one instruction in GNU syntax, with the usual pseudo-instructions.

use smallvec::{SmallVec, smallvec};

use super::csr::Csr;
use super::error::SyntaxError;
use super::expression::evaluate;
use super::format::{Class, Format};
use super::immediate::load_immediate;
use super::inst::{Inst, fence, rounding};
use super::register::{Reg, RegFile};
use super::table::Op;
use super::xlen::{Xlen, sign_extend};

/// What one line of assembly expands to.
pub type Expansion = SmallVec<[Inst; 8]>;

/// Reads the instruction at `pc`. `lookup` gives the values of labels and other symbols.
///
/// As in litmus tests, any load or store may carry `.aq` or `.rl`. Unless Zalasr has that form, the
/// result is a plain one with those bits, which no encoding can hold.
pub fn parse_instruction(
    text: &str,
    pc: u64,
    xlen: Xlen,
    mut lookup: impl FnMut(&str) -> Option<i64>,
) -> Result<Expansion, SyntaxError> {
    InstParser {
        pc,
        xlen,
        lookup: &mut lookup,
        alias: &|_| None,
    }
    .instruction(text)
}

/// Parses the instruction at `pc` and evaluates its operands.
pub(super) struct InstParser<'a> {
    pub pc: u64,
    pub xlen: Xlen,
    /// Gives the value of a label or another symbol, or `None` if it is not defined.
    pub lookup: &'a mut dyn FnMut(&str) -> Option<i64>,
    /// Looks up the caller's own names for integer registers.
    pub alias: &'a dyn Fn(&str) -> Option<Reg>,
}

/// The text of each operand of one instruction.
type Operands<'a> = SmallVec<[&'a str; 5]>;

/// Rewrites a pseudo-instruction that stands for one real instruction.
fn expand_pseudo<'a>(name: &'a str, operands: &[&'a str], xlen: Xlen) -> (&'a str, Operands<'a>) {
    /// The name of the zero register, as an operand.
    const ZERO: &str = "x0";
    let (name, operands): (&str, &[&str]) = match (name, operands) {
        ("lx", _) => (Op::load_xlen(xlen).mnemonic(), operands),
        ("sx", _) => (Op::store_xlen(xlen).mnemonic(), operands),
        ("nop", []) => ("addi", &[ZERO, ZERO, "0"]),
        ("mv", &[d, s]) => ("addi", &[d, s, "0"]),
        ("not", &[d, s]) => ("xori", &[d, s, "-1"]),
        ("neg", &[d, s]) => ("sub", &[d, ZERO, s]),
        ("negw", &[d, s]) => ("subw", &[d, ZERO, s]),
        ("sext.w", &[d, s]) => ("addiw", &[d, s, "0"]),
        ("zext.b", &[d, s]) => ("andi", &[d, s, "255"]),
        ("zext.w", &[d, s]) => ("add.uw", &[d, s, ZERO]),
        ("seqz", &[d, s]) => ("sltiu", &[d, s, "1"]),
        ("snez", &[d, s]) => ("sltu", &[d, ZERO, s]),
        ("sltz", &[d, s]) => ("slt", &[d, s, ZERO]),
        ("sgtz", &[d, s]) => ("slt", &[d, ZERO, s]),
        ("beqz", &[s, to]) => ("beq", &[s, ZERO, to]),
        ("bnez", &[s, to]) => ("bne", &[s, ZERO, to]),
        ("bltz", &[s, to]) => ("blt", &[s, ZERO, to]),
        ("bgez", &[s, to]) => ("bge", &[s, ZERO, to]),
        ("bgtz", &[s, to]) => ("blt", &[ZERO, s, to]),
        ("blez", &[s, to]) => ("bge", &[ZERO, s, to]),
        ("bgt", &[a, b, to]) => ("blt", &[b, a, to]),
        ("ble", &[a, b, to]) => ("bge", &[b, a, to]),
        ("bgtu", &[a, b, to]) => ("bltu", &[b, a, to]),
        ("bleu", &[a, b, to]) => ("bgeu", &[b, a, to]),
        ("j", &[to]) => ("jal", &[ZERO, to]),
        ("jal" | "jalr", &[to]) => (name, &["x1", to]),
        ("jr", &[to]) => ("jalr", &[ZERO, to]),
        ("ret", []) => ("jalr", &[ZERO, "x1"]),
        ("fence", []) => (name, &["iorw", "iorw"]),
        ("sfence.vma", []) => (name, &[ZERO, ZERO]),
        ("sfence.vma", &[address]) => (name, &[address, ZERO]),
        ("csrr", &[d, csr]) => ("csrrs", &[d, csr, ZERO]),
        ("csrw", &[csr, s]) => ("csrrw", &[ZERO, csr, s]),
        ("csrs", &[csr, s]) => ("csrrs", &[ZERO, csr, s]),
        ("csrc", &[csr, s]) => ("csrrc", &[ZERO, csr, s]),
        ("csrwi", &[csr, n]) => ("csrrwi", &[ZERO, csr, n]),
        ("csrsi", &[csr, n]) => ("csrrsi", &[ZERO, csr, n]),
        ("csrci", &[csr, n]) => ("csrrci", &[ZERO, csr, n]),
        ("fmv.s", &[d, s]) => ("fsgnj.s", &[d, s, s]),
        ("fmv.d", &[d, s]) => ("fsgnj.d", &[d, s, s]),
        _ => (name, operands),
    };
    (name, SmallVec::from_slice(operands))
}

/// Splits `.aq`, `.rl`, `.aqrl` or `.aq.rl` from a mnemonic.
fn split_ordering(name: &str) -> (&str, bool, bool) {
    let suffixes = [
        (".aqrl", true, true),
        (".aq.rl", true, true),
        (".aq", true, false),
        (".rl", false, true),
    ];
    suffixes
        .into_iter()
        .find_map(|(suffix, aq, rl)| Some((name.strip_suffix(suffix)?, aq, rl)))
        .unwrap_or((name, false, false))
}

/// Parses a fence's predecessor or successor set, such as `rw`, into its bits.
fn fence_set(text: &str) -> Result<u8, SyntaxError> {
    text.chars()
        .try_fold(0, |set, letter| match letter.to_ascii_lowercase() {
            'i' => Ok(set | fence::I),
            'o' => Ok(set | fence::O),
            'r' => Ok(set | fence::R),
            'w' => Ok(set | fence::W),
            '0' => Ok(set),
            _ => Err(SyntaxError::BadFenceSet(text.into())),
        })
}

impl InstParser<'_> {
    /// Parses one instruction or pseudo-instruction into the real instructions that it stands for.
    pub fn instruction(&mut self, text: &str) -> Result<Expansion, SyntaxError> {
        let text = text.trim();
        let (name, operands) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let lower;
        let name = if name.bytes().any(|c| c.is_ascii_uppercase()) {
            lower = name.to_ascii_lowercase();
            &lower
        } else {
            name
        };
        let operands: Operands = match operands {
            "" => smallvec![],
            _ => operands.split(',').map(str::trim).collect(),
        };
        match (name, &operands[..]) {
            ("li", &[rd, value]) => {
                let (rd, value) = (self.register(rd, None)?, self.value(value)?);
                return Ok(load_immediate(rd, value as u64, self.xlen));
            }
            ("la" | "lla", &[rd, to]) => {
                return self.auipc_pair(Op::Addi, self.register(rd, None)?, to);
            }
            ("call", &[to]) => return self.auipc_pair(Op::Jalr, Reg::RA, to),
            _ => {}
        }
        let (real, operands) = expand_pseudo(name, &operands, self.xlen);
        let (real, aq, rl) = split_ordering(real);
        let takes_ordering = |op: &Op| {
            matches!(
                op.class(),
                Class::Load | Class::Store | Class::Amo | Class::Cas | Class::Lr | Class::Sc
            )
        };
        let op = Op::from_mnemonic(real)
            .filter(|op| op.stem() == real && (!(aq || rl) || takes_ordering(op)))
            .map(|op| op.at_xlen(self.xlen))
            .ok_or_else(|| SyntaxError::UnknownInstruction {
                name: name.into(),
                operands: operands.len(),
            })?;
        if !op.exists(self.xlen) {
            return Err(SyntaxError::NeedsRv64(op));
        }
        let inst = self.operands(op, &operands)?.with_ordering(aq, rl);
        Ok(smallvec![inst.with_zalasr().unwrap_or(inst)])
    }

    /// Parses the operands of `op`, and checks their ranges.
    fn operands(&mut self, op: Op, operands: &[&str]) -> Result<Inst, SyntaxError> {
        use Format::*;
        let mut inst = Inst::new(op);
        let mut operands = operands;
        if op.has_rounding_mode() {
            let exact = matches!(op, Op::FcvtDS | Op::FcvtDW | Op::FcvtDWu);
            inst.rm = if exact { 0 } else { rounding::DYNAMIC };
            if let Some((last, rest)) = operands.split_last()
                && let Some(rm) = rounding::NAMES
                    .iter()
                    .position(|name| name.eq_ignore_ascii_case(last))
            {
                (inst.rm, operands) = (rm as u8, rest);
            }
        }
        let mut imm = 0;
        let registers: &[&str] = match (op.format(), operands) {
            (Bare, []) => &[],
            (Unary | UnaryRound, [_, _])
            | (Binary | BinaryRound, [_, _, _])
            | (Fused, [_, _, _, _]) => operands,
            (Sources, &[rs1, rs2]) => &["x0", rs1, rs2],
            (Immediate | Shift | ShiftWord | Offset, &[rd, rs1, value]) => {
                imm = self.value(value)?;
                &[rd, rs1]
            }
            (Offset | Reserve, &[rd, address]) => &[rd, self.address(address, &mut imm)?],
            (Store, &[rs2, address]) => &["x0", self.address(address, &mut imm)?, rs2],
            (Atomic, &[rd, rs2, address]) => {
                let compared = if op.rs3().is_some() { rd } else { "x0" };
                &[rd, self.address(address, &mut imm)?, rs2, compared]
            }
            (Block | Prefetch, &[address]) => &["x0", self.address(address, &mut imm)?],
            (Branch, &[rs1, rs2, to]) => {
                imm = self.distance(to)?;
                &["x0", rs1, rs2]
            }
            (Jump, &[rd, to]) => {
                imm = self.distance(to)?;
                &[rd]
            }
            (Upper, &[rd, value]) => {
                imm = self.value(value)?;
                &[rd]
            }
            (Csr, &[rd, csr, rs1]) => {
                imm = self.csr(csr)?;
                &[rd, rs1]
            }
            (CsrImmediate, &[rd, csr, number]) => {
                imm = self.csr(csr)?;
                inst.rs1 = match self.value(number)? {
                    number @ 0..32 => Reg(number as u8),
                    number => {
                        return Err(SyntaxError::ImmediateOutOfRange {
                            op,
                            min: 0,
                            max: 31,
                            value: number,
                        });
                    }
                };
                &[rd]
            }
            (Fence, &[before, after]) => {
                return Ok(Inst::fence(fence_set(before)?, fence_set(after)?));
            }
            _ => {
                return Err(SyntaxError::WrongOperandCount {
                    op,
                    operands: operands.len(),
                });
            }
        };
        let fields = [&mut inst.rd, &mut inst.rs1, &mut inst.rs2, &mut inst.rs3];
        let files = [op.rd(), op.rs1(), op.rs2(), op.rs3()];
        for ((field, file), name) in fields.into_iter().zip(files).zip(registers) {
            *field = self.register(name, file)?;
        }
        let range = op.immediates(self.xlen);
        inst.imm = i32::try_from(imm)
            .ok()
            .filter(|imm| range.contains(imm))
            .ok_or_else(|| SyntaxError::ImmediateOutOfRange {
                op,
                min: *range.start(),
                max: *range.end(),
                value: imm,
            })?;
        if matches!(op.format(), Branch | Jump) && imm % 2 != 0 {
            return Err(SyntaxError::OddTarget(op));
        } else if op.format() == Prefetch && imm % 32 != 0 {
            return Err(SyntaxError::UnalignedPrefetch(op));
        } else if inst.has_odd_pair(self.xlen) {
            return Err(SyntaxError::OddRegisterPair(op));
        }
        Ok(inst)
    }

    /// Evaluates a constant expression, in which `.` is the instruction's pc.
    pub fn value(&mut self, text: &str) -> Result<i64, SyntaxError> {
        let pc = self.pc as i64;
        evaluate(text, &mut |name| {
            if name == "." {
                Some(pc)
            } else {
                (self.lookup)(name)
            }
        })
    }

    /// Evaluates `target`, and returns its offset from the instruction's pc.
    fn distance(&mut self, target: &str) -> Result<i64, SyntaxError> {
        let target = self.value(target)? as u64;
        Ok(self.xlen.signed(target.wrapping_sub(self.pc)))
    }

    /// Reaches `target` with `auipc`, followed by `op` with the low 12 bits of the distance.
    fn auipc_pair(&mut self, op: Op, rd: Reg, target: &str) -> Result<Expansion, SyntaxError> {
        let distance = self.distance(target)?;
        let low = sign_extend(distance as u64, 12);
        let high = self.xlen.signed(distance.wrapping_sub(low) as u64);
        let high = i32::try_from(high).map_err(|_| SyntaxError::TargetTooFar(target.into()))?;
        Ok(smallvec![
            Inst::u(Op::Auipc, rd, high >> 12),
            Inst::i(op, rd, rd, low as i32)
        ])
    }

    /// The address of the CSR that `text` gives, by name or as an expression.
    fn csr(&mut self, text: &str) -> Result<i64, SyntaxError> {
        Csr::from_name(text).map_or_else(|| self.value(text), |csr| Ok(csr.0.into()))
    }

    /// Parses the name of a register of `file`. With `None`, that is the integer file.
    fn register(&self, text: &str, file: Option<RegFile>) -> Result<Reg, SyntaxError> {
        let file = file.unwrap_or(RegFile::Int);
        let alias = (file == RegFile::Int).then(|| (self.alias)(text)).flatten();
        alias
            .or_else(|| Reg::parse(text, file))
            .ok_or_else(|| match file {
                RegFile::Int => SyntaxError::NotIntRegister(text.into()),
                RegFile::Float => SyntaxError::NotFloatRegister(text.into()),
            })
    }

    /// Parses `offset(base)`, `(base)` or `base`. Returns the base, and sets `offset` if there is
    /// one.
    fn address<'t>(&mut self, text: &'t str, offset: &mut i64) -> Result<&'t str, SyntaxError> {
        let Some((before, base)) = text.strip_suffix(')').and_then(|t| t.rsplit_once('(')) else {
            return Ok(text);
        };
        if !before.trim().is_empty() {
            *offset = self.value(before)?;
        }
        Ok(base.trim())
    }
}
