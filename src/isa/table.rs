//! The instruction table, after the opcode map of the unprivileged and privileged manuals.

use super::extension::Extension;
use super::format::{Class, Format};
use super::register::RegFile;
use super::xlen::Xlen;

/// One row of the instruction table. A word matches it if `word & mask == bits`.
pub(super) struct Row {
    pub mnemonic: &'static str,
    /// The values of the bits that identify the instruction.
    pub bits: u32,
    /// Which bits of a word identify the instruction: all that are not operands.
    pub mask: u32,
    /// Which operands the instruction has, and where they lie.
    pub format: Format,
    pub extension: Extension,
    /// The only XLEN at which the instruction exists. `None` if it exists at both.
    pub only_xlen: Option<Xlen>,
    /// What the instruction does, broadly: load, branch, AMO and so on.
    pub class: Class,
    /// The register files of `rd`, `rs1`, `rs2` and `rs3`. `None` for an operand that is not used.
    pub files: [Option<RegFile>; 4],
    /// The bytes of memory that the instruction accesses, or 0.
    pub size: u8,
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
    (@only_xlen Any) => { None };
    (@only_xlen $xlen:ident) => { Some(Xlen::$xlen) };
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
            only_xlen: table!(@only_xlen $xlen),
            class: Class::$class,
            files: parse_register_files($files),
            size: $size,
        }),*];
    };
}

// The last two columns are the register files of rd, rs1, rs2 and rs3, and the bytes accessed.
// The decoder needs rows with the same opcode, funct3 and funct7 to be adjacent, with the
// most specific mask first. Where RV32 encodes an instruction differently, its row ends in `.rv32`.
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
    PrefetchI  "prefetch.i" 0x0000_6013 Prefetch     Zicbop     Any  Prefetch "-x"   0;
    PrefetchR  "prefetch.r" 0x0010_6013 Prefetch     Zicbop     Any  Prefetch "-x"   0;
    PrefetchW  "prefetch.w" 0x0030_6013 Prefetch     Zicbop     Any  Prefetch "-x"   0;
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
    WrsNto     "wrs.nto"    0x00d0_0073 Bare         Zawrs      Any  System   ""     0;
    WrsSto     "wrs.sto"    0x01d0_0073 Bare         Zawrs      Any  System   ""     0;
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
    Sh1add     "sh1add"     0x2000_2033 Binary       Zba        Any  Alu      "xxx"  0;
    Sh2add     "sh2add"     0x2000_4033 Binary       Zba        Any  Alu      "xxx"  0;
    Sh3add     "sh3add"     0x2000_6033 Binary       Zba        Any  Alu      "xxx"  0;
    AddUw      "add.uw"     0x0800_003b Binary       Zba        Rv64 Alu      "xxx"  0;
    Sh1addUw   "sh1add.uw"  0x2000_203b Binary       Zba        Rv64 Alu      "xxx"  0;
    Sh2addUw   "sh2add.uw"  0x2000_403b Binary       Zba        Rv64 Alu      "xxx"  0;
    Sh3addUw   "sh3add.uw"  0x2000_603b Binary       Zba        Rv64 Alu      "xxx"  0;
    SlliUw     "slli.uw"    0x0800_101b Shift        Zba        Rv64 Alu      "xx"   0;
    Andn       "andn"       0x4000_7033 Binary       Zbb        Any  Alu      "xxx"  0;
    Orn        "orn"        0x4000_6033 Binary       Zbb        Any  Alu      "xxx"  0;
    Xnor       "xnor"       0x4000_4033 Binary       Zbb        Any  Alu      "xxx"  0;
    Clz        "clz"        0x6000_1013 Unary        Zbb        Any  Alu      "xx"   0;
    Ctz        "ctz"        0x6010_1013 Unary        Zbb        Any  Alu      "xx"   0;
    Cpop       "cpop"       0x6020_1013 Unary        Zbb        Any  Alu      "xx"   0;
    SextB      "sext.b"     0x6040_1013 Unary        Zbb        Any  Alu      "xx"   0;
    SextH      "sext.h"     0x6050_1013 Unary        Zbb        Any  Alu      "xx"   0;
    Clzw       "clzw"       0x6000_101b Unary        Zbb        Rv64 Alu      "xx"   0;
    Ctzw       "ctzw"       0x6010_101b Unary        Zbb        Rv64 Alu      "xx"   0;
    Cpopw      "cpopw"      0x6020_101b Unary        Zbb        Rv64 Alu      "xx"   0;
    Min        "min"        0x0a00_4033 Binary       Zbb        Any  Alu      "xxx"  0;
    Minu       "minu"       0x0a00_5033 Binary       Zbb        Any  Alu      "xxx"  0;
    Max        "max"        0x0a00_6033 Binary       Zbb        Any  Alu      "xxx"  0;
    Maxu       "maxu"       0x0a00_7033 Binary       Zbb        Any  Alu      "xxx"  0;
    ZextH      "zext.h"     0x0800_403b Unary        Zbb        Rv64 Alu      "xx"   0;
    ZextHRv32  "zext.h.rv32" 0x0800_4033 Unary        Zbb        Rv32 Alu      "xx"   0;
    Rol        "rol"        0x6000_1033 Binary       Zbb        Any  Alu      "xxx"  0;
    Ror        "ror"        0x6000_5033 Binary       Zbb        Any  Alu      "xxx"  0;
    Rori       "rori"       0x6000_5013 Shift        Zbb        Any  Alu      "xx"   0;
    Rolw       "rolw"       0x6000_103b Binary       Zbb        Rv64 Alu      "xxx"  0;
    Rorw       "rorw"       0x6000_503b Binary       Zbb        Rv64 Alu      "xxx"  0;
    Roriw      "roriw"      0x6000_501b ShiftWord    Zbb        Rv64 Alu      "xx"   0;
    OrcB       "orc.b"      0x2870_5013 Unary        Zbb        Any  Alu      "xx"   0;
    Rev8       "rev8"       0x6b80_5013 Unary        Zbb        Rv64 Alu      "xx"   0;
    Rev8Rv32   "rev8.rv32"  0x6980_5013 Unary        Zbb        Rv32 Alu      "xx"   0;
    Bclr       "bclr"       0x4800_1033 Binary       Zbs        Any  Alu      "xxx"  0;
    Bclri      "bclri"      0x4800_1013 Shift        Zbs        Any  Alu      "xx"   0;
    Bext       "bext"       0x4800_5033 Binary       Zbs        Any  Alu      "xxx"  0;
    Bexti      "bexti"      0x4800_5013 Shift        Zbs        Any  Alu      "xx"   0;
    Binv       "binv"       0x6800_1033 Binary       Zbs        Any  Alu      "xxx"  0;
    Binvi      "binvi"      0x6800_1013 Shift        Zbs        Any  Alu      "xx"   0;
    Bset       "bset"       0x2800_1033 Binary       Zbs        Any  Alu      "xxx"  0;
    Bseti      "bseti"      0x2800_1013 Shift        Zbs        Any  Alu      "xx"   0;
    CzeroEqz   "czero.eqz"  0x0e00_5033 Binary       Zicond     Any  Alu      "xxx"  0;
    CzeroNez   "czero.nez"  0x0e00_7033 Binary       Zicond     Any  Alu      "xxx"  0;
    AmoswapB   "amoswap.b"  0x0800_002f Atomic       Zabha      Any  Amo      "xxx"  1;
    AmoaddB    "amoadd.b"   0x0000_002f Atomic       Zabha      Any  Amo      "xxx"  1;
    AmoxorB    "amoxor.b"   0x2000_002f Atomic       Zabha      Any  Amo      "xxx"  1;
    AmoandB    "amoand.b"   0x6000_002f Atomic       Zabha      Any  Amo      "xxx"  1;
    AmoorB     "amoor.b"    0x4000_002f Atomic       Zabha      Any  Amo      "xxx"  1;
    AmominB    "amomin.b"   0x8000_002f Atomic       Zabha      Any  Amo      "xxx"  1;
    AmomaxB    "amomax.b"   0xa000_002f Atomic       Zabha      Any  Amo      "xxx"  1;
    AmominuB   "amominu.b"  0xc000_002f Atomic       Zabha      Any  Amo      "xxx"  1;
    AmomaxuB   "amomaxu.b"  0xe000_002f Atomic       Zabha      Any  Amo      "xxx"  1;
    AmoswapH   "amoswap.h"  0x0800_102f Atomic       Zabha      Any  Amo      "xxx"  2;
    AmoaddH    "amoadd.h"   0x0000_102f Atomic       Zabha      Any  Amo      "xxx"  2;
    AmoxorH    "amoxor.h"   0x2000_102f Atomic       Zabha      Any  Amo      "xxx"  2;
    AmoandH    "amoand.h"   0x6000_102f Atomic       Zabha      Any  Amo      "xxx"  2;
    AmoorH     "amoor.h"    0x4000_102f Atomic       Zabha      Any  Amo      "xxx"  2;
    AmominH    "amomin.h"   0x8000_102f Atomic       Zabha      Any  Amo      "xxx"  2;
    AmomaxH    "amomax.h"   0xa000_102f Atomic       Zabha      Any  Amo      "xxx"  2;
    AmominuH   "amominu.h"  0xc000_102f Atomic       Zabha      Any  Amo      "xxx"  2;
    AmomaxuH   "amomaxu.h"  0xe000_102f Atomic       Zabha      Any  Amo      "xxx"  2;
    AmocasB    "amocas.b"   0x2800_002f Atomic       NarrowCas  Any  Cas      "xxxx" 1;
    AmocasH    "amocas.h"   0x2800_102f Atomic       NarrowCas  Any  Cas      "xxxx" 2;
    AmocasW    "amocas.w"   0x2800_202f Atomic       Zacas      Any  Cas      "xxxx" 4;
    AmocasD    "amocas.d"   0x2800_302f Atomic       Zacas      Any  Cas      "xxxx" 8;
    AmocasQ    "amocas.q"   0x2800_402f Atomic       Zacas      Rv64 Cas      "xxxx" 16;
    LbAq       "lb.aq"      0x3400_002f Acquire      Zalasr     Any  Load     "xx"   1;
    LhAq       "lh.aq"      0x3400_102f Acquire      Zalasr     Any  Load     "xx"   2;
    LwAq       "lw.aq"      0x3400_202f Acquire      Zalasr     Any  Load     "xx"   4;
    LdAq       "ld.aq"      0x3400_302f Acquire      Zalasr     Rv64 Load     "xx"   8;
    SbRl       "sb.rl"      0x3a00_002f Release      Zalasr     Any  Store    "-xx"  1;
    ShRl       "sh.rl"      0x3a00_102f Release      Zalasr     Any  Store    "-xx"  2;
    SwRl       "sw.rl"      0x3a00_202f Release      Zalasr     Any  Store    "-xx"  4;
    SdRl       "sd.rl"      0x3a00_302f Release      Zalasr     Rv64 Store    "-xx"  8;
    CboInval   "cbo.inval"  0x0000_200f Block        Zicbom     Any  Block    "-x"   0;
    CboClean   "cbo.clean"  0x0010_200f Block        Zicbom     Any  Block    "-x"   0;
    CboFlush   "cbo.flush"  0x0020_200f Block        Zicbom     Any  Block    "-x"   0;
    CboZero    "cbo.zero"   0x0040_200f Block        Zicboz     Any  Block    "-x"   0;
    SinvalVma  "sinval.vma" 0x1600_0073 Sources      Svinval    Any  System   "-xx"  0;
    SfenceWInval "sfence.w.inval" 0x1800_0073 Bare         Svinval    Any  System   ""     0;
    SfenceInvalIr "sfence.inval.ir" 0x1810_0073 Bare         Svinval    Any  System   ""     0;
}

impl Op {
    /// The instruction's row in the instruction table.
    #[inline]
    pub(super) const fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }
}
