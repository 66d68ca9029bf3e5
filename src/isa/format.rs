//! The two ways to group instructions: by what they do, and by their operands.

/// What an instruction does, broadly. Floating-point loads and stores are loads and stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Class {
    /// Integer arithmetic, logic, shifts and comparisons, other than those of M.
    Alu,
    /// `lui` and `auipc`.
    Upper,
    MulDiv,
    Load,
    Store,
    Amo,
    /// `amocas`.
    Cas,
    /// The `cbo` instructions, which work on a cache block.
    Block,
    Prefetch,
    Lr,
    Sc,
    Branch,
    /// `jal` and `jalr`.
    Jump,
    /// The instructions of F and D, other than loads and stores.
    Float,
    /// The six instructions of Zicsr.
    Csr,
    /// `fence`, `fence.tso` and `fence.i`.
    Fence,
    /// `ecall`, `ebreak`, `mret`, `sret`, `wfi`, `wrs`, `sfence.vma` and those of Svinval.
    System,
}

/// The operands of an instruction: where they lie in the word, and how they are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// No operand.
    Bare,
    /// `rd, rs1`
    Unary,
    /// `rd, rs1, rm`
    UnaryRound,
    /// `rd, rs1, rs2`
    Binary,
    /// `rd, rs1, rs2, rm`
    BinaryRound,
    /// `rd, rs1, rs2, rs3, rm`
    Fused,
    /// `rs1, rs2`
    Sources,
    /// `rd, rs1, imm`
    Immediate,
    /// `rd, rs1, shamt`, with a shift amount below XLEN.
    Shift,
    /// `rd, rs1, shamt`, with a shift amount below 32.
    ShiftWord,
    /// `rd, imm(rs1)`
    Offset,
    /// `rs2, imm(rs1)`
    Store,
    /// `rs1, rs2, target`
    Branch,
    /// `rd, imm`, with the 20-bit field unshifted.
    Upper,
    /// `rd, target`
    Jump,
    /// `rd, (rs1)`, as in LR.
    Reserve,
    /// `rd, rs2, (rs1)`
    Atomic,
    /// `rd, (rs1)`, with `aq` always set.
    Acquire,
    /// `rs2, (rs1)`, with `rl` always set.
    Release,
    /// `(rs1)`
    Block,
    /// `imm(rs1)`
    Prefetch,
    /// `rd, csr, rs1`
    Csr,
    /// `rd, csr, number`, with the number in `rs1`.
    CsrImmediate,
    /// `predecessors, successors`
    Fence,
}

impl Format {
    /// The bits of the word that are not operands.
    pub(super) const fn fixed_bits(self) -> u32 {
        use Format::*;
        match self {
            Bare => 0xffff_ffff,
            Unary => 0xfff0_707f,
            UnaryRound => 0xfff0_007f,
            Binary | ShiftWord => 0xfe00_707f,
            BinaryRound => 0xfe00_007f,
            Fused => 0x0600_007f,
            Sources => 0xfe00_7fff,
            Shift => 0xfc00_707f,
            Immediate | Offset | Store | Branch | Csr | CsrImmediate | Fence => 0x0000_707f,
            Upper | Jump => 0x0000_007f,
            Reserve => 0xf9f0_707f,
            Atomic => 0xf800_707f,
            Acquire => 0xfdf0_707f,
            Release => 0xfa00_7fff,
            Block => 0xfff0_7fff,
            Prefetch => 0x01f0_7fff,
        }
    }
}
