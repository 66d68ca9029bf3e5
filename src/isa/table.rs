//! The instruction table, after the opcode map of the unprivileged and privileged manuals.

use std::{fmt, ops::RangeInclusive, sync::LazyLock};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::extension::Extension;
use super::format::{Class, Format};
use super::register::RegFile;
use super::xlen::Xlen;

/// One row of the instruction table. A word matches it if `word & mask == bits`.
pub(super) struct Row {
    mnemonic: &'static str,
    pub bits: u32,
    pub mask: u32,
    format: Format,
    extension: Extension,
    rv64_only: bool,
    class: Class,
    files: [Option<RegFile>; 4],
    size: u8,
}

/// Reads a column such as `"-xf"`: `x` is an integer register, `f` a floating-point one, `-` none.
const fn parse_register_files(letters: &str) -> [Option<RegFile>; 4] {
    let mut files = [None; 4];
    let mut i = 0;
    while i < letters.len() {
        files[i] = match letters.as_bytes()[i] {
            b'x' => Some(RegFile::Int),
            b'f' => Some(RegFile::Float),
            _ => None,
        };
        i += 1;
    }
    files
}

macro_rules! table {
    (@rv64_only Any) => { false };
    (@rv64_only Rv64) => { true };
    ($($op:ident $mnemonic:literal $bits:literal $format:ident $extension:ident $xlen:ident
       $class:ident $files:literal $size:literal;)*) => {
        /// An instruction without its operands.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Op { $($op),* }

        impl Op {
            pub const ALL: &[Op] = &[$(Op::$op),*];
        }

        static ROWS: [Row; Op::ALL.len()] = [$(Row {
            mnemonic: $mnemonic,
            bits: $bits,
            mask: Format::$format.fixed_bits(),
            format: Format::$format,
            extension: Extension::$extension,
            rv64_only: table!(@rv64_only $xlen),
            class: Class::$class,
            files: parse_register_files($files),
            size: $size,
        }),*];
    };
}

// The last two columns are the register files of rd, rs1, rs2 and rs3, and the bytes accessed.
// The decoder needs rows with the same opcode, funct3 and funct7 to be adjacent, with the
// most specific mask first.
table! {
    Lui        "lui"        0x0000_0037 Upper        I          Any  Upper    "x"    0;
    Auipc      "auipc"      0x0000_0017 Upper        I          Any  Upper    "x"    0;
    Jal        "jal"        0x0000_006f Jump         I          Any  Jump     "x"    0;
    Jalr       "jalr"       0x0000_0067 Offset       I          Any  Jump     "xx"   0;
    Beq        "beq"        0x0000_0063 Branch       I          Any  Branch   "-xx"  0;
    Bne        "bne"        0x0000_1063 Branch       I          Any  Branch   "-xx"  0;
    Blt        "blt"        0x0000_4063 Branch       I          Any  Branch   "-xx"  0;
    Bge        "bge"        0x0000_5063 Branch       I          Any  Branch   "-xx"  0;
    Bltu       "bltu"       0x0000_6063 Branch       I          Any  Branch   "-xx"  0;
    Bgeu       "bgeu"       0x0000_7063 Branch       I          Any  Branch   "-xx"  0;
    Lb         "lb"         0x0000_0003 Offset       I          Any  Load     "xx"   1;
    Lh         "lh"         0x0000_1003 Offset       I          Any  Load     "xx"   2;
    Lw         "lw"         0x0000_2003 Offset       I          Any  Load     "xx"   4;
    Ld         "ld"         0x0000_3003 Offset       I          Rv64 Load     "xx"   8;
    Lbu        "lbu"        0x0000_4003 Offset       I          Any  Load     "xx"   1;
    Lhu        "lhu"        0x0000_5003 Offset       I          Any  Load     "xx"   2;
    Lwu        "lwu"        0x0000_6003 Offset       I          Rv64 Load     "xx"   4;
    Sb         "sb"         0x0000_0023 Store        I          Any  Store    "-xx"  1;
    Sh         "sh"         0x0000_1023 Store        I          Any  Store    "-xx"  2;
    Sw         "sw"         0x0000_2023 Store        I          Any  Store    "-xx"  4;
    Sd         "sd"         0x0000_3023 Store        I          Rv64 Store    "-xx"  8;
    Addi       "addi"       0x0000_0013 Immediate    I          Any  Alu      "xx"   0;
    Slti       "slti"       0x0000_2013 Immediate    I          Any  Alu      "xx"   0;
    Sltiu      "sltiu"      0x0000_3013 Immediate    I          Any  Alu      "xx"   0;
    Xori       "xori"       0x0000_4013 Immediate    I          Any  Alu      "xx"   0;
    Ori        "ori"        0x0000_6013 Immediate    I          Any  Alu      "xx"   0;
    Andi       "andi"       0x0000_7013 Immediate    I          Any  Alu      "xx"   0;
    Slli       "slli"       0x0000_1013 Shift        I          Any  Alu      "xx"   0;
    Srli       "srli"       0x0000_5013 Shift        I          Any  Alu      "xx"   0;
    Srai       "srai"       0x4000_5013 Shift        I          Any  Alu      "xx"   0;
    Add        "add"        0x0000_0033 Binary       I          Any  Alu      "xxx"  0;
    Sub        "sub"        0x4000_0033 Binary       I          Any  Alu      "xxx"  0;
    Slt        "slt"        0x0000_2033 Binary       I          Any  Alu      "xxx"  0;
    Sltu       "sltu"       0x0000_3033 Binary       I          Any  Alu      "xxx"  0;
    Xor        "xor"        0x0000_4033 Binary       I          Any  Alu      "xxx"  0;
    Or         "or"         0x0000_6033 Binary       I          Any  Alu      "xxx"  0;
    And        "and"        0x0000_7033 Binary       I          Any  Alu      "xxx"  0;
    Sll        "sll"        0x0000_1033 Binary       I          Any  Alu      "xxx"  0;
    Srl        "srl"        0x0000_5033 Binary       I          Any  Alu      "xxx"  0;
    Sra        "sra"        0x4000_5033 Binary       I          Any  Alu      "xxx"  0;
    Addiw      "addiw"      0x0000_001b Immediate    I          Rv64 Alu      "xx"   0;
    Slliw      "slliw"      0x0000_101b ShiftWord    I          Rv64 Alu      "xx"   0;
    Srliw      "srliw"      0x0000_501b ShiftWord    I          Rv64 Alu      "xx"   0;
    Sraiw      "sraiw"      0x4000_501b ShiftWord    I          Rv64 Alu      "xx"   0;
    Addw       "addw"       0x0000_003b Binary       I          Rv64 Alu      "xxx"  0;
    Subw       "subw"       0x4000_003b Binary       I          Rv64 Alu      "xxx"  0;
    Sllw       "sllw"       0x0000_103b Binary       I          Rv64 Alu      "xxx"  0;
    Srlw       "srlw"       0x0000_503b Binary       I          Rv64 Alu      "xxx"  0;
    Sraw       "sraw"       0x4000_503b Binary       I          Rv64 Alu      "xxx"  0;
    FenceTso   "fence.tso"  0x8330_000f Bare         I          Any  Fence    ""     0;
    Fence      "fence"      0x0000_000f Fence        I          Any  Fence    ""     0;
    FenceI     "fence.i"    0x0000_100f Bare         Zifencei   Any  Fence    ""     0;
    Ecall      "ecall"      0x0000_0073 Bare         I          Any  System   ""     0;
    Ebreak     "ebreak"     0x0010_0073 Bare         I          Any  System   ""     0;
    Sret       "sret"       0x1020_0073 Bare         Privileged Any  System   ""     0;
    Wfi        "wfi"        0x1050_0073 Bare         Privileged Any  System   ""     0;
    Mret       "mret"       0x3020_0073 Bare         Privileged Any  System   ""     0;
    SfenceVma  "sfence.vma" 0x1200_0073 Sources      Privileged Any  System   "-xx"  0;
    Csrrw      "csrrw"      0x0000_1073 Csr          Zicsr      Any  Csr      "xx"   0;
    Csrrs      "csrrs"      0x0000_2073 Csr          Zicsr      Any  Csr      "xx"   0;
    Csrrc      "csrrc"      0x0000_3073 Csr          Zicsr      Any  Csr      "xx"   0;
    Csrrwi     "csrrwi"     0x0000_5073 CsrImmediate Zicsr      Any  Csr      "x"    0;
    Csrrsi     "csrrsi"     0x0000_6073 CsrImmediate Zicsr      Any  Csr      "x"    0;
    Csrrci     "csrrci"     0x0000_7073 CsrImmediate Zicsr      Any  Csr      "x"    0;
    Mul        "mul"        0x0200_0033 Binary       Zmmul      Any  MulDiv   "xxx"  0;
    Mulh       "mulh"       0x0200_1033 Binary       Zmmul      Any  MulDiv   "xxx"  0;
    Mulhsu     "mulhsu"     0x0200_2033 Binary       Zmmul      Any  MulDiv   "xxx"  0;
    Mulhu      "mulhu"      0x0200_3033 Binary       Zmmul      Any  MulDiv   "xxx"  0;
    Div        "div"        0x0200_4033 Binary       M          Any  MulDiv   "xxx"  0;
    Divu       "divu"       0x0200_5033 Binary       M          Any  MulDiv   "xxx"  0;
    Rem        "rem"        0x0200_6033 Binary       M          Any  MulDiv   "xxx"  0;
    Remu       "remu"       0x0200_7033 Binary       M          Any  MulDiv   "xxx"  0;
    Mulw       "mulw"       0x0200_003b Binary       Zmmul      Rv64 MulDiv   "xxx"  0;
    Divw       "divw"       0x0200_403b Binary       M          Rv64 MulDiv   "xxx"  0;
    Divuw      "divuw"      0x0200_503b Binary       M          Rv64 MulDiv   "xxx"  0;
    Remw       "remw"       0x0200_603b Binary       M          Rv64 MulDiv   "xxx"  0;
    Remuw      "remuw"      0x0200_703b Binary       M          Rv64 MulDiv   "xxx"  0;
    LrW        "lr.w"       0x1000_202f Reserve      Zalrsc     Any  Lr       "xx"   4;
    ScW        "sc.w"       0x1800_202f Atomic       Zalrsc     Any  Sc       "xxx"  4;
    AmoswapW   "amoswap.w"  0x0800_202f Atomic       Zaamo      Any  Amo      "xxx"  4;
    AmoaddW    "amoadd.w"   0x0000_202f Atomic       Zaamo      Any  Amo      "xxx"  4;
    AmoxorW    "amoxor.w"   0x2000_202f Atomic       Zaamo      Any  Amo      "xxx"  4;
    AmoandW    "amoand.w"   0x6000_202f Atomic       Zaamo      Any  Amo      "xxx"  4;
    AmoorW     "amoor.w"    0x4000_202f Atomic       Zaamo      Any  Amo      "xxx"  4;
    AmominW    "amomin.w"   0x8000_202f Atomic       Zaamo      Any  Amo      "xxx"  4;
    AmomaxW    "amomax.w"   0xa000_202f Atomic       Zaamo      Any  Amo      "xxx"  4;
    AmominuW   "amominu.w"  0xc000_202f Atomic       Zaamo      Any  Amo      "xxx"  4;
    AmomaxuW   "amomaxu.w"  0xe000_202f Atomic       Zaamo      Any  Amo      "xxx"  4;
    LrD        "lr.d"       0x1000_302f Reserve      Zalrsc     Rv64 Lr       "xx"   8;
    ScD        "sc.d"       0x1800_302f Atomic       Zalrsc     Rv64 Sc       "xxx"  8;
    AmoswapD   "amoswap.d"  0x0800_302f Atomic       Zaamo      Rv64 Amo      "xxx"  8;
    AmoaddD    "amoadd.d"   0x0000_302f Atomic       Zaamo      Rv64 Amo      "xxx"  8;
    AmoxorD    "amoxor.d"   0x2000_302f Atomic       Zaamo      Rv64 Amo      "xxx"  8;
    AmoandD    "amoand.d"   0x6000_302f Atomic       Zaamo      Rv64 Amo      "xxx"  8;
    AmoorD     "amoor.d"    0x4000_302f Atomic       Zaamo      Rv64 Amo      "xxx"  8;
    AmominD    "amomin.d"   0x8000_302f Atomic       Zaamo      Rv64 Amo      "xxx"  8;
    AmomaxD    "amomax.d"   0xa000_302f Atomic       Zaamo      Rv64 Amo      "xxx"  8;
    AmominuD   "amominu.d"  0xc000_302f Atomic       Zaamo      Rv64 Amo      "xxx"  8;
    AmomaxuD   "amomaxu.d"  0xe000_302f Atomic       Zaamo      Rv64 Amo      "xxx"  8;
    Flw        "flw"        0x0000_2007 Offset       F          Any  Load     "fx"   4;
    Fsw        "fsw"        0x0000_2027 Store        F          Any  Store    "-xf"  4;
    FmaddS     "fmadd.s"    0x0000_0043 Fused        F          Any  Float    "ffff" 0;
    FmsubS     "fmsub.s"    0x0000_0047 Fused        F          Any  Float    "ffff" 0;
    FnmsubS    "fnmsub.s"   0x0000_004b Fused        F          Any  Float    "ffff" 0;
    FnmaddS    "fnmadd.s"   0x0000_004f Fused        F          Any  Float    "ffff" 0;
    FaddS      "fadd.s"     0x0000_0053 BinaryRound  F          Any  Float    "fff"  0;
    FsubS      "fsub.s"     0x0800_0053 BinaryRound  F          Any  Float    "fff"  0;
    FmulS      "fmul.s"     0x1000_0053 BinaryRound  F          Any  Float    "fff"  0;
    FdivS      "fdiv.s"     0x1800_0053 BinaryRound  F          Any  Float    "fff"  0;
    FsqrtS     "fsqrt.s"    0x5800_0053 UnaryRound   F          Any  Float    "ff"   0;
    FsgnjS     "fsgnj.s"    0x2000_0053 Binary       F          Any  Float    "fff"  0;
    FsgnjnS    "fsgnjn.s"   0x2000_1053 Binary       F          Any  Float    "fff"  0;
    FsgnjxS    "fsgnjx.s"   0x2000_2053 Binary       F          Any  Float    "fff"  0;
    FminS      "fmin.s"     0x2800_0053 Binary       F          Any  Float    "fff"  0;
    FmaxS      "fmax.s"     0x2800_1053 Binary       F          Any  Float    "fff"  0;
    FleS       "fle.s"      0xa000_0053 Binary       F          Any  Float    "xff"  0;
    FltS       "flt.s"      0xa000_1053 Binary       F          Any  Float    "xff"  0;
    FeqS       "feq.s"      0xa000_2053 Binary       F          Any  Float    "xff"  0;
    FclassS    "fclass.s"   0xe000_1053 Unary        F          Any  Float    "xf"   0;
    FcvtWS     "fcvt.w.s"   0xc000_0053 UnaryRound   F          Any  Float    "xf"   0;
    FcvtWuS    "fcvt.wu.s"  0xc010_0053 UnaryRound   F          Any  Float    "xf"   0;
    FcvtLS     "fcvt.l.s"   0xc020_0053 UnaryRound   F          Rv64 Float    "xf"   0;
    FcvtLuS    "fcvt.lu.s"  0xc030_0053 UnaryRound   F          Rv64 Float    "xf"   0;
    FcvtSW     "fcvt.s.w"   0xd000_0053 UnaryRound   F          Any  Float    "fx"   0;
    FcvtSWu    "fcvt.s.wu"  0xd010_0053 UnaryRound   F          Any  Float    "fx"   0;
    FcvtSL     "fcvt.s.l"   0xd020_0053 UnaryRound   F          Rv64 Float    "fx"   0;
    FcvtSLu    "fcvt.s.lu"  0xd030_0053 UnaryRound   F          Rv64 Float    "fx"   0;
    FmvXW      "fmv.x.w"    0xe000_0053 Unary        F          Any  Float    "xf"   0;
    FmvWX      "fmv.w.x"    0xf000_0053 Unary        F          Any  Float    "fx"   0;
    Fld        "fld"        0x0000_3007 Offset       D          Any  Load     "fx"   8;
    Fsd        "fsd"        0x0000_3027 Store        D          Any  Store    "-xf"  8;
    FmaddD     "fmadd.d"    0x0200_0043 Fused        D          Any  Float    "ffff" 0;
    FmsubD     "fmsub.d"    0x0200_0047 Fused        D          Any  Float    "ffff" 0;
    FnmsubD    "fnmsub.d"   0x0200_004b Fused        D          Any  Float    "ffff" 0;
    FnmaddD    "fnmadd.d"   0x0200_004f Fused        D          Any  Float    "ffff" 0;
    FaddD      "fadd.d"     0x0200_0053 BinaryRound  D          Any  Float    "fff"  0;
    FsubD      "fsub.d"     0x0a00_0053 BinaryRound  D          Any  Float    "fff"  0;
    FmulD      "fmul.d"     0x1200_0053 BinaryRound  D          Any  Float    "fff"  0;
    FdivD      "fdiv.d"     0x1a00_0053 BinaryRound  D          Any  Float    "fff"  0;
    FsqrtD     "fsqrt.d"    0x5a00_0053 UnaryRound   D          Any  Float    "ff"   0;
    FsgnjD     "fsgnj.d"    0x2200_0053 Binary       D          Any  Float    "fff"  0;
    FsgnjnD    "fsgnjn.d"   0x2200_1053 Binary       D          Any  Float    "fff"  0;
    FsgnjxD    "fsgnjx.d"   0x2200_2053 Binary       D          Any  Float    "fff"  0;
    FminD      "fmin.d"     0x2a00_0053 Binary       D          Any  Float    "fff"  0;
    FmaxD      "fmax.d"     0x2a00_1053 Binary       D          Any  Float    "fff"  0;
    FleD       "fle.d"      0xa200_0053 Binary       D          Any  Float    "xff"  0;
    FltD       "flt.d"      0xa200_1053 Binary       D          Any  Float    "xff"  0;
    FeqD       "feq.d"      0xa200_2053 Binary       D          Any  Float    "xff"  0;
    FclassD    "fclass.d"   0xe200_1053 Unary        D          Any  Float    "xf"   0;
    FcvtWD     "fcvt.w.d"   0xc200_0053 UnaryRound   D          Any  Float    "xf"   0;
    FcvtWuD    "fcvt.wu.d"  0xc210_0053 UnaryRound   D          Any  Float    "xf"   0;
    FcvtLD     "fcvt.l.d"   0xc220_0053 UnaryRound   D          Rv64 Float    "xf"   0;
    FcvtLuD    "fcvt.lu.d"  0xc230_0053 UnaryRound   D          Rv64 Float    "xf"   0;
    FcvtDW     "fcvt.d.w"   0xd200_0053 UnaryRound   D          Any  Float    "fx"   0;
    FcvtDWu    "fcvt.d.wu"  0xd210_0053 UnaryRound   D          Any  Float    "fx"   0;
    FcvtDL     "fcvt.d.l"   0xd220_0053 UnaryRound   D          Rv64 Float    "fx"   0;
    FcvtDLu    "fcvt.d.lu"  0xd230_0053 UnaryRound   D          Rv64 Float    "fx"   0;
    FmvXD      "fmv.x.d"    0xe200_0053 Unary        D          Rv64 Float    "xf"   0;
    FmvDX      "fmv.d.x"    0xf200_0053 Unary        D          Rv64 Float    "fx"   0;
    FcvtSD     "fcvt.s.d"   0x4010_0053 UnaryRound   D          Any  Float    "ff"   0;
    FcvtDS     "fcvt.d.s"   0x4200_0053 UnaryRound   D          Any  Float    "ff"   0;
}

impl Op {
    #[inline]
    pub(super) const fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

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

    /// Looks up a lower-case mnemonic that has no `.aq` or `.rl`.
    pub fn from_mnemonic(mnemonic: &str) -> Option<Op> {
        static BY_NAME: LazyLock<FxHashMap<&str, Op>> =
            LazyLock::new(|| Op::ALL.iter().map(|&op| (op.mnemonic(), op)).collect());
        BY_NAME.get(mnemonic).copied()
    }

    #[inline]
    pub fn format(self) -> Format {
        self.row().format
    }

    #[inline]
    pub fn extension(self) -> Extension {
        self.row().extension
    }

    #[inline]
    pub fn rv64_only(self) -> bool {
        self.row().rv64_only
    }

    #[inline]
    pub fn class(self) -> Class {
        self.row().class
    }

    /// The bytes of memory that the instruction accesses, or 0.
    #[inline]
    pub fn size(self) -> usize {
        self.row().size.into()
    }

    /// The register file of the destination, if the instruction has one.
    #[inline]
    pub fn rd(self) -> Option<RegFile> {
        self.row().files[0]
    }

    #[inline]
    pub fn rs1(self) -> Option<RegFile> {
        self.row().files[1]
    }

    #[inline]
    pub fn rs2(self) -> Option<RegFile> {
        self.row().files[2]
    }

    #[inline]
    pub fn rs3(self) -> Option<RegFile> {
        self.row().files[3]
    }

    #[inline]
    pub fn has_rounding_mode(self) -> bool {
        use Format::*;
        matches!(self.format(), UnaryRound | BinaryRound | Fused)
    }

    /// The values that `Inst::imm` can take. The offset of a branch or `jal` must also be even.
    pub fn immediates(self, xlen: Xlen) -> RangeInclusive<i32> {
        use Format::*;
        match self.format() {
            Immediate | Offset | Store => -2048..=2047,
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
