//! The C and Zcb extensions: each 16-bit form is a row that expands to a base instruction.

use super::extension::Extension;
use super::inst::Inst;
use super::isa_string::Isa;
use super::register::Reg;
use super::table::Op;
use super::xlen::{Xlen, sign_extend};

/// Where a compressed form encodes a register.
#[derive(Clone, Copy)]
enum RegField {
    /// No field: the form always uses this register.
    Fixed(u8),
    /// A five-bit field that starts at this bit.
    Full(u32),
    /// A three-bit field that starts at this bit, for registers 8 to 15.
    Short(u32),
}

/// The implied register `x0`, or an operand that the form lacks.
const X0: RegField = RegField::Fixed(0);
/// The implied register `ra`.
const RA: RegField = RegField::Fixed(1);
/// The implied register `sp`.
const SP: RegField = RegField::Fixed(2);
/// A five-bit register field that starts at bit 7.
const R7: RegField = RegField::Full(7);
/// A five-bit register field that starts at bit 2.
const R2: RegField = RegField::Full(2);
/// A three-bit (short) register field that starts at bit 7.
const S7: RegField = RegField::Short(7);
/// A three-bit (short) register field that starts at bit 2.
const S2: RegField = RegField::Short(2);

impl RegField {
    /// The register that this field names in the compressed instruction `half`.
    #[inline]
    fn read(self, half: u16) -> Reg {
        Reg(match self {
            RegField::Fixed(number) => number,
            RegField::Full(at) => (half >> at) as u8 & 31,
            RegField::Short(at) => 8 + ((half >> at) as u8 & 7),
        })
    }

    /// The bits that encode `reg` in this field, or `None` if the field cannot hold it.
    #[inline]
    fn place(self, reg: Reg) -> Option<u16> {
        match self {
            RegField::Fixed(number) => (reg.0 == number).then_some(0),
            RegField::Full(at) => Some(u16::from(reg.0) << at),
            RegField::Short(at) => (8..16).contains(&reg.0).then(|| u16::from(reg.0 - 8) << at),
        }
    }
}

/// Where a compressed form encodes the bits of its immediate.
#[derive(Clone, Copy)]
struct ImmLayout {
    /// Each slice of adjacent bits: its lowest bit in the halfword, its lowest bit in the
    /// immediate, and its length.
    slices: &'static [(u8, u8, u8)],
    /// The width from which the immediate is sign-extended.
    width: u32,
    /// The immediate of a form that encodes none.
    implied: i32,
}

/// The layout of a zero-extended immediate that is made of these slices of bits.
const fn unsigned(slices: &'static [(u8, u8, u8)]) -> ImmLayout {
    signed(32, slices)
}

/// The layout of an immediate that is made of these slices, and sign-extended from `width` bits.
const fn signed(width: u32, slices: &'static [(u8, u8, u8)]) -> ImmLayout {
    ImmLayout {
        slices,
        width,
        implied: 0,
    }
}

/// The layout of a form that encodes no immediate, but always expands with this one.
const fn implied(implied: i32) -> ImmLayout {
    ImmLayout { implied, ..NONE }
}

/// The layout of a form with no immediate.
const NONE: ImmLayout = unsigned(&[]);
/// The 6-bit signed immediate of `c.addi`, `c.li` and others.
const IMM6: ImmLayout = signed(6, &[(2, 0, 5), (12, 5, 1)]);
/// The shift amount of `c.slli`, `c.srli` and `c.srai`.
const SHIFT: ImmLayout = unsigned(&[(2, 0, 5), (12, 5, 1)]);
/// The immediate that `c.not` implies.
const ONES: ImmLayout = implied(-1);
/// The immediate that `c.zext.b` implies.
const LOW_BYTE: ImmLayout = implied(0xff);
/// The offset of `c.lbu` and `c.sb`.
const BYTE: ImmLayout = unsigned(&[(6, 0, 1), (5, 1, 1)]);
/// The offset of `c.lh`, `c.lhu` and `c.sh`.
const HALF: ImmLayout = unsigned(&[(5, 1, 1)]);
/// The offset of `c.lw`, `c.sw` and their floating-point forms.
const WORD: ImmLayout = unsigned(&[(6, 2, 1), (10, 3, 3), (5, 6, 1)]);
/// The offset of `c.ld`, `c.sd` and their floating-point forms.
const DOUBLE: ImmLayout = unsigned(&[(10, 3, 3), (5, 6, 2)]);
/// The offset of `c.lwsp` and `c.flwsp`.
const LWSP: ImmLayout = unsigned(&[(4, 2, 3), (12, 5, 1), (2, 6, 2)]);
/// The offset of `c.ldsp` and `c.fldsp`.
const LDSP: ImmLayout = unsigned(&[(5, 3, 2), (12, 5, 1), (2, 6, 3)]);
/// The offset of `c.swsp` and `c.fswsp`.
const SWSP: ImmLayout = unsigned(&[(9, 2, 4), (7, 6, 2)]);
/// The offset of `c.sdsp` and `c.fsdsp`.
const SDSP: ImmLayout = unsigned(&[(10, 3, 3), (7, 6, 3)]);
/// The immediate of `c.addi4spn`.
const ADDI4SPN: ImmLayout = unsigned(&[(6, 2, 1), (5, 3, 1), (11, 4, 2), (7, 6, 4)]);
/// The immediate of `c.addi16sp`.
const ADDI16SP: ImmLayout = signed(
    10,
    &[(6, 4, 1), (2, 5, 1), (5, 6, 1), (3, 7, 2), (12, 9, 1)],
);
/// The offset of `c.beqz` and `c.bnez`.
const BRANCH: ImmLayout = signed(
    9,
    &[(3, 1, 2), (10, 3, 2), (2, 5, 1), (5, 6, 2), (12, 8, 1)],
);
/// The offset of `c.j` and `c.jal`.
#[rustfmt::skip]
const JUMP: ImmLayout =
    signed(12, &[(3, 1, 3), (11, 4, 1), (2, 5, 1), (7, 6, 1), (6, 7, 1), (9, 8, 2), (8, 10, 1), (12, 11, 1)]);

/// The flag for `rd` in a set of operands, such as `Row::invalid_if_zero`.
const RD: u8 = 1;
/// The flag for `rs1` in a set of operands.
const RS1: u8 = 2;
/// The flag for `rs2` in a set of operands.
const RS2: u8 = 4;
/// The flag for the immediate in a set of operands.
const IMM: u8 = 8;

/// In the table, marks a form that exists at both XLENs.
const ANY: Option<Xlen> = None;
/// In the table, marks a form that exists only on RV32.
const RV32: Option<Xlen> = Some(Xlen::Rv32);
/// In the table, marks a form that exists only on RV64.
const RV64: Option<Xlen> = Some(Xlen::Rv64);

/// One compressed form. A halfword matches it if `half & mask == bits`.
struct Row {
    /// The form's mnemonic, such as `c.addi`.
    name: &'static str,
    /// The values of the bits that identify the form.
    bits: u16,
    /// Which bits of a halfword identify the form.
    mask: u16,
    /// The only XLEN at which the form exists. `None` if it exists at both.
    only_xlen: Option<Xlen>,
    /// The instruction that the form expands to.
    op: Op,
    /// Where `rd`, `rs1` and `rs2` are encoded.
    registers: [RegField; 3],
    imm_layout: ImmLayout,
    /// Flags of the operands that, if zero, make the halfword reserved or another form.
    invalid_if_zero: u8,
    /// Flags of the operands that, if zero, make the halfword a HINT, which decodes but is never
    /// generated.
    hint_if_zero: u8,
}

macro_rules! rows {
    ($($name:literal $bits:literal $mask:literal $only:ident $op:ident $rd:ident $rs1:ident $rs2:ident
       $imm_layout:ident [$($invalid:ident)*] [$($hint:ident)*];)*) => {
        &[$(Row {
            name: $name,
            bits: $bits,
            mask: $mask,
            only_xlen: $only,
            op: Op::$op,
            registers: [$rd, $rs1, $rs2],
            imm_layout: $imm_layout,
            invalid_if_zero: 0 $(| $invalid)*,
            hint_if_zero: 0 $(| $hint)*,
        }),*]
    };
}

/// The table of all compressed forms. Where two rows match a halfword, the first wins.
static ROWS: &[Row] = rows! {
    "c.addi4spn" 0x0000 0xe003 ANY  Addi   S2 SP X0 ADDI4SPN [IMM] [];
    "c.fld"      0x2000 0xe003 ANY  Fld    S2 S7 X0 DOUBLE   []    [];
    "c.lw"       0x4000 0xe003 ANY  Lw     S2 S7 X0 WORD     []    [];
    "c.flw"      0x6000 0xe003 RV32 Flw    S2 S7 X0 WORD     []    [];
    "c.ld"       0x6000 0xe003 RV64 Ld     S2 S7 X0 DOUBLE   []    [];
    "c.fsd"      0xa000 0xe003 ANY  Fsd    X0 S7 S2 DOUBLE   []    [];
    "c.sw"       0xc000 0xe003 ANY  Sw     X0 S7 S2 WORD     []    [];
    "c.fsw"      0xe000 0xe003 RV32 Fsw    X0 S7 S2 WORD     []    [];
    "c.sd"       0xe000 0xe003 RV64 Sd     X0 S7 S2 DOUBLE   []    [];
    "c.nop"      0x0001 0xffff ANY  Addi   X0 X0 X0 NONE     []    [];
    "c.addi"     0x0001 0xe003 ANY  Addi   R7 R7 X0 IMM6     []    [RD IMM];
    "c.jal"      0x2001 0xe003 RV32 Jal    RA X0 X0 JUMP     []    [];
    "c.addiw"    0x2001 0xe003 RV64 Addiw  R7 R7 X0 IMM6     [RD]  [];
    "c.li"       0x4001 0xe003 ANY  Addi   R7 X0 X0 IMM6     []    [RD];
    "c.addi16sp" 0x6101 0xef83 ANY  Addi   SP SP X0 ADDI16SP [IMM] [];
    "c.lui"      0x6001 0xe003 ANY  Lui    R7 X0 X0 IMM6     [IMM] [RD];
    "c.srli"     0x8001 0xec03 ANY  Srli   S7 S7 X0 SHIFT    []    [IMM];
    "c.srai"     0x8401 0xec03 ANY  Srai   S7 S7 X0 SHIFT    []    [IMM];
    "c.andi"     0x8801 0xec03 ANY  Andi   S7 S7 X0 IMM6     []    [];
    "c.sub"      0x8c01 0xfc63 ANY  Sub    S7 S7 S2 NONE     []    [];
    "c.xor"      0x8c21 0xfc63 ANY  Xor    S7 S7 S2 NONE     []    [];
    "c.or"       0x8c41 0xfc63 ANY  Or     S7 S7 S2 NONE     []    [];
    "c.and"      0x8c61 0xfc63 ANY  And    S7 S7 S2 NONE     []    [];
    "c.subw"     0x9c01 0xfc63 RV64 Subw   S7 S7 S2 NONE     []    [];
    "c.addw"     0x9c21 0xfc63 RV64 Addw   S7 S7 S2 NONE     []    [];
    "c.j"        0xa001 0xe003 ANY  Jal    X0 X0 X0 JUMP     []    [];
    "c.beqz"     0xc001 0xe003 ANY  Beq    X0 S7 X0 BRANCH   []    [];
    "c.bnez"     0xe001 0xe003 ANY  Bne    X0 S7 X0 BRANCH   []    [];
    "c.slli"     0x0002 0xe003 ANY  Slli   R7 R7 X0 SHIFT    []    [RD IMM];
    "c.fldsp"    0x2002 0xe003 ANY  Fld    R7 SP X0 LDSP     []    [];
    "c.lwsp"     0x4002 0xe003 ANY  Lw     R7 SP X0 LWSP     [RD]  [];
    "c.flwsp"    0x6002 0xe003 RV32 Flw    R7 SP X0 LWSP     []    [];
    "c.ldsp"     0x6002 0xe003 RV64 Ld     R7 SP X0 LDSP     [RD]  [];
    "c.jr"       0x8002 0xf07f ANY  Jalr   X0 R7 X0 NONE     [RS1] [];
    "c.mv"       0x8002 0xf003 ANY  Add    R7 X0 R2 NONE     [RS2] [RD];
    "c.ebreak"   0x9002 0xffff ANY  Ebreak X0 X0 X0 NONE     []    [];
    "c.jalr"     0x9002 0xf07f ANY  Jalr   RA R7 X0 NONE     [RS1] [];
    "c.add"      0x9002 0xf003 ANY  Add    R7 R7 R2 NONE     [RS2] [RD];
    "c.fsdsp"    0xa002 0xe003 ANY  Fsd    X0 SP R2 SDSP     []    [];
    "c.swsp"     0xc002 0xe003 ANY  Sw     X0 SP R2 SWSP     []    [];
    "c.fswsp"    0xe002 0xe003 RV32 Fsw    X0 SP R2 SWSP     []    [];
    "c.sdsp"     0xe002 0xe003 RV64 Sd     X0 SP R2 SDSP     []    [];
    // Zcb starts here, at `FIRST_ZCB_ROW`.
    "c.lbu"      0x8000 0xfc03 ANY  Lbu    S2 S7 X0 BYTE     []    [];
    "c.lhu"      0x8400 0xfc43 ANY  Lhu    S2 S7 X0 HALF     []    [];
    "c.lh"       0x8440 0xfc43 ANY  Lh     S2 S7 X0 HALF     []    [];
    "c.sb"       0x8800 0xfc03 ANY  Sb     X0 S7 S2 BYTE     []    [];
    "c.sh"       0x8c00 0xfc43 ANY  Sh     X0 S7 S2 HALF     []    [];
    "c.zext.b"   0x9c61 0xfc7f ANY  Andi   S7 S7 X0 LOW_BYTE []    [];
    "c.sext.b"   0x9c65 0xfc7f ANY  SextB  S7 S7 X0 NONE     []    [];
    "c.zext.h"   0x9c69 0xfc7f RV64 ZextH  S7 S7 X0 NONE     []    [];
    "c.zext.h"   0x9c69 0xfc7f RV32 ZextHRv32 S7 S7 X0 NONE  []    [];
    "c.sext.h"   0x9c6d 0xfc7f ANY  SextH  S7 S7 X0 NONE     []    [];
    "c.zext.w"   0x9c71 0xfc7f RV64 AddUw  S7 S7 X0 NONE     []    [];
    "c.not"      0x9c75 0xfc7f ANY  Xori   S7 S7 X0 ONES     []    [];
    "c.mul"      0x9c41 0xfc63 ANY  Mul    S7 S7 S2 NONE     []    [];
};

/// The index in [`ROWS`] from which all forms belong to Zcb.
const FIRST_ZCB_ROW: u8 = 42;

/// An index from 0 to 31, made of the quadrant and funct3 of a compressed instruction.
const fn opcode_index(half: u16) -> usize {
    ((half & 3) << 3 | half >> 13) as usize
}

/// Bit masks over `ROWS` that narrow a search. For decoding, the first array has the rows for each
/// [`opcode_index`]. For compressing, the second has the rows that expand to each `Op`.
static CANDIDATES: ([u64; 32], [u64; Op::ALL.len()]) = {
    let mut sets = ([0; 32], [0; Op::ALL.len()]);
    let mut index = 0;
    while index < ROWS.len() {
        sets.0[opcode_index(ROWS[index].bits)] |= 1 << index;
        sets.1[ROWS[index].op as usize] |= 1 << index;
        index += 1;
    }
    sets
};

/// The forms in a bit set of rows.
#[inline]
fn forms_in(mut set: u64) -> impl Iterator<Item = Compressed> {
    std::iter::from_fn(move || {
        let form = (set != 0).then(|| Compressed(set.trailing_zeros() as u8));
        set &= set.wrapping_sub(1);
        form
    })
}

/// The flags `RD`, `RS1`, `RS2` and `IMM` of those operands of `inst` that are zero.
#[inline]
fn zero_operands(inst: Inst) -> u8 {
    let flag = |zero: bool, bit: u8| u8::from(zero) * bit;
    flag(inst.rd.0 == 0, RD)
        | flag(inst.rs1.0 == 0, RS1)
        | flag(inst.rs2.0 == 0, RS2)
        | flag(inst.imm == 0, IMM)
}

/// One compressed form, such as `c.addi`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Compressed(u8);

impl Compressed {
    /// The compressed forms of a core.
    pub fn of(isa: Isa) -> impl Iterator<Item = Compressed> {
        Compressed::all(isa.xlen).filter(move |form| form.is_in(isa))
    }

    /// Whether a core with `isa` has this compressed form, which must exist at the core's XLEN.
    #[inline]
    pub fn is_in(self, isa: Isa) -> bool {
        let extension = match self.op().extension() {
            _ if self.0 >= FIRST_ZCB_ROW => Extension::Zcb,
            Extension::F => Extension::Zcf,
            Extension::D => Extension::Zcd,
            _ => Extension::C,
        };
        isa.has(extension) && isa.has(self.op().extension())
    }

    /// The compressed forms that exist at this XLEN.
    pub fn all(xlen: Xlen) -> impl Iterator<Item = Compressed> {
        (0..ROWS.len() as u8)
            .map(Compressed)
            .filter(move |form| form.exists(xlen))
    }

    /// The form of a halfword, and what it expands to.
    #[inline]
    pub fn decode(half: u16, xlen: Xlen) -> Option<(Compressed, Inst)> {
        let form = forms_in(CANDIDATES.0[opcode_index(half)])
            .find(|form| half & form.row().mask == form.row().bits && form.exists(xlen))?;
        let inst = form.expand(half);
        let reserved = zero_operands(inst) & form.row().invalid_if_zero != 0
            || xlen == Xlen::Rv32
                && matches!(inst.op, Op::Slli | Op::Srli | Op::Srai)
                && inst.imm >= 32;
        (!reserved).then_some((form, inst))
    }

    /// The form's mnemonic, such as `c.addi`.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// The instruction that the form expands to.
    pub fn op(self) -> Op {
        self.row().op
    }

    /// A random encoding of this form that is not a HINT, and its expansion.
    ///
    /// # Panics
    /// If the form does not exist at this XLEN.
    pub fn random(self, xlen: Xlen, mut random: impl FnMut() -> u16) -> (u16, Inst) {
        assert!(self.exists(xlen), "{} is not in {xlen:?}", self.name());
        loop {
            let half = self.row().bits | random() & !self.row().mask;
            if let Some(inst) = self.decode_unless_hint(half, xlen) {
                return (half, inst);
            }
        }
    }

    /// The halfword of this form that expands to `inst`, if there is one that is not a HINT.
    #[inline]
    pub fn encode(self, inst: Inst, xlen: Xlen) -> Option<u16> {
        let row = self.row();
        let [rd, rs1, rs2] = row.registers;
        let mut half =
            row.bits | rd.place(inst.rd)? | rs1.place(inst.rs1)? | rs2.place(inst.rs2)?;
        for &(at, from, length) in row.imm_layout.slices {
            half |= ((inst.imm >> from) as u16 & ((1 << length) - 1)) << at;
        }
        (self.decode_unless_hint(half, xlen)? == inst).then_some(half)
    }

    /// The form's row in the table of compressed forms.
    #[inline]
    fn row(self) -> &'static Row {
        &ROWS[usize::from(self.0)]
    }

    /// Whether the form exists at this XLEN.
    #[inline]
    fn exists(self, xlen: Xlen) -> bool {
        self.row().only_xlen.is_none_or(|only| only == xlen)
    }

    /// The expansion of `half`, if it is of this form and is not a HINT.
    #[inline]
    fn decode_unless_hint(self, half: u16, xlen: Xlen) -> Option<Inst> {
        let (form, inst) = Compressed::decode(half, xlen)?;
        (form == self && zero_operands(inst) & self.row().hint_if_zero == 0).then_some(inst)
    }

    /// The full instruction that `half`, a halfword of this form, stands for.
    #[inline]
    fn expand(self, half: u16) -> Inst {
        let row = self.row();
        let mut imm = 0;
        for &(at, to, length) in row.imm_layout.slices {
            imm |= u64::from(half >> at & ((1 << length) - 1)) << to;
        }
        let imm = sign_extend(imm, row.imm_layout.width) as i32 | row.imm_layout.implied;
        let [rd, rs1, rs2] = row.registers;
        if row.op == Op::Lui {
            return Inst::u(Op::Lui, rd.read(half), imm);
        }
        Inst {
            imm,
            ..Inst::r(row.op, rd.read(half), rs1.read(half), rs2.read(half))
        }
    }
}

/// A halfword that expands to exactly `inst`, if the core has one that is not a HINT.
#[inline]
pub fn compress(inst: Inst, isa: Isa) -> Option<u16> {
    let mut forms = forms_in(CANDIDATES.1[inst.op as usize]).filter(|form| form.is_in(isa));
    forms.find_map(|form| form.encode(inst, isa.xlen))
}
