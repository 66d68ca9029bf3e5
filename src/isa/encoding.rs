//! The encoder and the decoder of instructions.

use super::compressed::Compressed;
use super::format::Format;
use super::inst::Inst;
use super::register::Reg;
use super::table::Op;
use super::xlen::{Xlen, sign_extend};

/// The length in bytes of the instruction that starts with `bits`.
#[inline]
pub const fn length(bits: u32) -> usize {
    if bits & 3 == 3 { 4 } else { 2 }
}

/// The 32-bit encoding of `inst`, whose operands must be in range.
#[inline]
pub fn encode(inst: Inst) -> u32 {
    use Format::*;
    debug_assert!(
        inst.op.immediates(Xlen::Rv64).contains(&inst.imm),
        "{inst:?}"
    );
    let rd = u32::from(inst.rd.0) << 7;
    let rs1 = u32::from(inst.rs1.0) << 15;
    let rs2 = u32::from(inst.rs2.0) << 20;
    let rm = u32::from(inst.rm) << 12;
    let ordering = u32::from(inst.aq) << 26 | u32::from(inst.rl) << 25;
    let imm = inst.imm as u32;
    let place = |high, low, at| field(imm, high, low) << at;
    let operands: u32 = match inst.op.format() {
        Bare => 0,
        Unary => rd | rs1,
        UnaryRound => rd | rs1 | rm,
        Binary => rd | rs1 | rs2,
        BinaryRound => rd | rs1 | rs2 | rm,
        Fused => rd | rs1 | rs2 | u32::from(inst.rs3.0) << 27 | rm,
        Sources => rs1 | rs2,
        Immediate | Shift | ShiftWord | Offset | Csr | CsrImmediate => rd | rs1 | imm << 20,
        Store => rs1 | rs2 | place(11, 5, 25) | place(4, 0, 7),
        Branch => {
            rs1 | rs2 | place(12, 12, 31) | place(10, 5, 25) | place(4, 1, 8) | place(11, 11, 7)
        }
        Upper => rd | imm << 12,
        Jump => rd | place(20, 20, 31) | place(10, 1, 21) | place(11, 11, 20) | place(19, 12, 12),
        Reserve | Acquire => rd | rs1 | ordering,
        Release => rs1 | rs2 | ordering,
        Block => rs1,
        Prefetch => rs1 | place(11, 5, 25),
        Atomic => rd | rs1 | rs2 | ordering,
        Fence => imm << 20,
    };
    inst.op.row().bits | operands
}

/// Decodes the instruction in the low end of `bits`. A compressed one is expanded.
#[inline]
pub fn decode(bits: u32, xlen: Xlen) -> Option<Inst> {
    if length(bits) == 2 {
        return Compressed::decode(bits as u16, xlen).map(|(_, inst)| inst);
    }
    let key = decode_key(bits);
    let first = usize::from(FIRST_CANDIDATE[key & usize::from(KEY_MASKS[key % 256])]);
    let mut candidates = Op::ALL.get(first..)?.iter().take(MAX_CANDIDATES);
    let op = *candidates.find(|op| bits & op.row().mask == op.row().bits)?;
    let inst = decode_operands(op, bits);
    let shifts_too_far = op.format() == Format::Shift && inst.imm >= xlen.bits() as i32;
    (op.exists(xlen) && !shifts_too_far && !inst.has_odd_pair(xlen)).then_some(inst)
}

/// Reads the operands of `op` from its 32-bit encoding `bits`.
#[inline]
fn decode_operands(op: Op, bits: u32) -> Inst {
    use Format::*;
    let register = |at: u32| Reg(field(bits, at + 4, at) as u8);
    let (rd, rs1, rs2) = (register(7), register(15), register(20));
    let rm = field(bits, 14, 12) as u8;
    let (aq, rl) = (bits >> 26 & 1 != 0, bits >> 25 & 1 != 0);
    let take = |high: u32, low: u32, at: u32| field(bits, high, low) << at;
    let signed = |value: u32, width| sign_extend(value.into(), width) as i32;
    match op.format() {
        Bare => Inst::new(op),
        Unary => Inst::i(op, rd, rs1, 0),
        UnaryRound => Inst {
            rm,
            ..Inst::i(op, rd, rs1, 0)
        },
        Binary | Sources => Inst::r(op, rd, rs1, rs2),
        BinaryRound => Inst {
            rm,
            ..Inst::r(op, rd, rs1, rs2)
        },
        Fused => Inst {
            rm,
            rs3: register(27),
            ..Inst::r(op, rd, rs1, rs2)
        },
        Immediate | Offset => Inst::i(op, rd, rs1, bits as i32 >> 20),
        Shift | ShiftWord => Inst::i(op, rd, rs1, field(bits, 25, 20) as i32),
        Csr | CsrImmediate => Inst::i(op, rd, rs1, (bits >> 20) as i32),
        Store => Inst::s(op, rs1, rs2, signed(take(31, 25, 5) | take(11, 7, 0), 12)),
        Branch => {
            let offset = take(31, 31, 12) | take(30, 25, 5) | take(11, 8, 1) | take(7, 7, 11);
            Inst::b(op, rs1, rs2, signed(offset, 13))
        }
        Upper => Inst::u(op, rd, (bits >> 12) as i32),
        Jump => {
            let offset = take(31, 31, 20) | take(30, 21, 1) | take(20, 20, 11) | take(19, 12, 12);
            Inst::jal(rd, signed(offset, 21))
        }
        Atomic if op.rs3().is_some() => Inst::cas(op, rd, rs1, rs2).with_ordering(aq, rl),
        Reserve | Atomic | Acquire | Release => Inst::r(op, rd, rs1, rs2).with_ordering(aq, rl),
        Block => Inst::i(op, rd, rs1, 0),
        Prefetch => Inst::i(op, rd, rs1, bits as i32 >> 25 << 5),
        Fence => Inst::fence(field(bits, 27, 24) as u8, field(bits, 23, 20) as u8),
    }
}

/// Bits `high` down to `low` of `value`.
#[inline]
const fn field(value: u32, high: u32, low: u32) -> u32 {
    value >> low & ((1 << (high - low + 1)) - 1)
}

/// The key for the decoder's lookup table: an instruction's funct7, funct3 and opcode. At most
/// [`MAX_CANDIDATES`] adjacent rows of the instruction table share a key.
#[inline]
const fn decode_key(bits: u32) -> usize {
    (field(bits, 31, 25) << 8 | field(bits, 14, 12) << 5 | field(bits, 6, 2)) as usize
}

/// The number of different values of [`decode_key`].
const KEY_COUNT: usize = 1 << 15;
/// The most rows of the instruction table that share a decode key.
const MAX_CANDIDATES: usize = 5;

/// For each funct3 and opcode, the bits of a decode key that are not part of an operand. Masking
/// the others keeps the used part of [`FIRST_CANDIDATE`] small enough for the host's cache.
static KEY_MASKS: [u16; 256] = {
    let mut table = [0xff; 256];
    let mut index = 0;
    while index < 256 * Op::ALL.len() {
        let (row, low) = (Op::ALL[index / 256].row(), index % 256);
        if (low ^ decode_key(row.bits)) & decode_key(row.mask) & 0xff == 0 {
            table[low] |= decode_key(row.mask) as u16;
        }
        index += 1;
    }
    table
};

/// For each decode key, the first row of the instruction table that can match.
static FIRST_CANDIDATE: [u8; KEY_COUNT] = {
    assert!(Op::ALL.len() < u8::MAX as usize);
    let mut table = [u8::MAX; KEY_COUNT];
    let mut index = Op::ALL.len();
    while index > 0 {
        index -= 1;
        let row = Op::ALL[index].row();
        let (fixed, free) = (decode_key(row.bits), decode_key(!row.mask));
        let mut subset = free;
        loop {
            table[fixed | subset] = index as u8;
            if subset == 0 {
                break;
            }
            subset = (subset - 1) & free;
        }
    }
    table
};
