//! An instruction with its operands.

use serde::{Deserialize, Serialize};

use super::{
    csr::Csr,
    format::Format,
    register::{Reg, RegFile},
    table::Op,
    xlen::Xlen,
};

/// The bits of a fence's predecessor and successor sets.
pub mod fence {
    pub const W: u8 = 1;
    pub const R: u8 = 2;
    pub const O: u8 = 4;
    pub const I: u8 = 8;
    pub const RW: u8 = R | W;
    pub const IORW: u8 = I | O | RW;
}

/// The values of a rounding-mode field. 5 and 6 are reserved.
pub mod rounding {
    pub const NEAREST_EVEN: u8 = 0;
    pub const TOWARD_ZERO: u8 = 1;
    pub const DOWN: u8 = 2;
    pub const UP: u8 = 3;
    pub const NEAREST_AWAY: u8 = 4;
    /// Take the mode from `frm`.
    pub const DYNAMIC: u8 = 7;

    /// The assembly name of each rounding mode.
    pub const NAMES: [&str; 8] = ["rne", "rtz", "rdn", "rup", "rmm", "5", "6", "dyn"];
}

/// Each plain load or store, and its counterpart in Zalasr.
const ZALASR: [(Op, Op); 8] = [
    (Op::Lb, Op::LbAq),
    (Op::Lh, Op::LhAq),
    (Op::Lw, Op::LwAq),
    (Op::Ld, Op::LdAq),
    (Op::Sb, Op::SbRl),
    (Op::Sh, Op::ShRl),
    (Op::Sw, Op::SwRl),
    (Op::Sd, Op::SdRl),
];

/// An uncompressed instruction. Fields that its [`Format`] lacks are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Inst {
    pub op: Op,
    pub rd: Reg,
    pub rs1: Reg,
    pub rs2: Reg,
    pub rs3: Reg,
    /// The immediate, a CSR's address, or a fence's two sets. [`Op::immediates`] gives its range.
    pub imm: i32,
    /// The rounding mode of a floating-point instruction: see [`rounding`].
    pub rm: u8,
    /// The acquire bit of an atomic or ordered access.
    pub aq: bool,
    /// The release bit of an atomic or ordered access.
    pub rl: bool,
}

impl Inst {
    pub const NOP: Inst = Inst::new(Op::Addi);

    /// An instruction with every operand zero, such as `ecall`, `mret` or `fence.i`.
    #[inline]
    pub const fn new(op: Op) -> Inst {
        let zero = Reg::ZERO;
        Inst {
            op,
            rd: zero,
            rs1: zero,
            rs2: zero,
            rs3: zero,
            imm: 0,
            rm: 0,
            aq: false,
            rl: false,
        }
    }

    /// An R-type instruction. For an AMO, LR or SC, `rs1` is the address.
    #[inline]
    pub const fn r(op: Op, rd: Reg, rs1: Reg, rs2: Reg) -> Inst {
        Inst {
            rd,
            rs1,
            rs2,
            ..Inst::new(op)
        }
    }

    /// An `amocas`, which also reads `rd`.
    #[inline]
    pub const fn cas(op: Op, rd: Reg, address: Reg, swap: Reg) -> Inst {
        Inst {
            rs3: rd,
            ..Inst::r(op, rd, address, swap)
        }
    }

    /// An I-type instruction: arithmetic with an immediate, a load, or `jalr`.
    #[inline]
    pub const fn i(op: Op, rd: Reg, rs1: Reg, imm: i32) -> Inst {
        Inst {
            rd,
            rs1,
            imm,
            ..Inst::new(op)
        }
    }

    /// An S-type instruction: a store.
    #[inline]
    pub const fn s(op: Op, base: Reg, source: Reg, imm: i32) -> Inst {
        Inst {
            rs1: base,
            rs2: source,
            imm,
            ..Inst::new(op)
        }
    }

    /// A branch, by `offset` bytes from its own address.
    #[inline]
    pub const fn b(op: Op, rs1: Reg, rs2: Reg, offset: i32) -> Inst {
        Inst::s(op, rs1, rs2, offset)
    }

    /// `lui` or `auipc` with the low 20 bits of `field`.
    #[inline]
    pub const fn u(op: Op, rd: Reg, field: i32) -> Inst {
        Inst::i(op, rd, Reg::ZERO, field & 0xf_ffff)
    }

    #[inline]
    pub const fn jal(rd: Reg, offset: i32) -> Inst {
        Inst::i(Op::Jal, rd, Reg::ZERO, offset)
    }

    /// A CSR access. For the immediate forms, `source` holds the 5-bit immediate.
    #[inline]
    pub const fn csr(op: Op, rd: Reg, csr: Csr, source: Reg) -> Inst {
        Inst::i(op, rd, source, csr.0 as i32)
    }

    /// A fence between two sets of [`fence`] bits.
    #[inline]
    pub const fn fence(predecessors: u8, successors: u8) -> Inst {
        Inst {
            imm: (predecessors << 4 | successors) as i32,
            ..Inst::new(Op::Fence)
        }
    }

    /// This instruction with its acquire and release bits set to `aq` and `rl`.
    #[inline]
    pub const fn with_ordering(self, aq: bool, rl: bool) -> Inst {
        Inst { aq, rl, ..self }
    }

    /// For a plain load with `aq` or store with `rl`, the equivalent Zalasr instruction. `None` if
    /// there is none, as for an access with an offset.
    pub fn with_zalasr(self) -> Option<Inst> {
        let &(_, op) = ZALASR.iter().find(|(plain, _)| *plain == self.op)?;
        let is_annotated = if op.rd().is_some() { self.aq } else { self.rl };
        (is_annotated && self.imm == 0).then_some(Inst { op, ..self })
    }

    /// For an instruction of Zalasr, the plain load or store with the same `aq` and `rl`.
    pub fn without_zalasr(self) -> Inst {
        let plain = ZALASR.iter().find(|(_, annotated)| *annotated == self.op);
        plain.map_or(self, |&(op, _)| Inst { op, ..self })
    }

    /// Whether a register pair starts at an odd register, which is reserved.
    #[inline]
    pub(super) fn has_odd_pair(self, xlen: Xlen) -> bool {
        self.op.uses_register_pairs(xlen) && (self.rd.0 | self.rs2.0) & 1 != 0
    }

    /// The predecessor and successor sets of a `fence`.
    #[inline]
    pub const fn fence_sets(self) -> (u8, u8) {
        ((self.imm >> 4) as u8 & 15, self.imm as u8 & 15)
    }

    /// The CSR that the instruction names, if any.
    #[inline]
    pub fn accessed_csr(self) -> Option<Csr> {
        matches!(self.op.format(), Format::Csr | Format::CsrImmediate)
            .then_some(Csr(self.imm as u16))
    }

    /// Whether a CSR instruction writes. Setting or clearing with `x0` or 0 does not.
    #[inline]
    pub fn writes_csr(self) -> bool {
        matches!(self.op, Op::Csrrw | Op::Csrrwi)
            || self.accessed_csr().is_some() && self.rs1 != Reg::ZERO
    }

    /// Whether the instruction writes the register that holds the result of `earlier`.
    pub fn overwrites(self, earlier: Inst) -> bool {
        self.op.rd().is_some_and(|file| {
            (Some(file), self.rd) == (earlier.op.rd(), earlier.rd)
                && (file, self.rd) != (RegFile::Int, Reg::ZERO)
        })
    }
}
