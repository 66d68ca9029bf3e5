//! Support for Smdbltrp: a trap to M-mode sets `mstatus.MDT`, and a second trap before an `mret` is
//! then fatal.
//!
//! A program's handlers seldom return, so each clears `MDT` itself. The set-up code finds out
//! whether the core has the bit, since the CSR that holds it may not exist on RV32.

use super::{constant, emitter::Emitter, ram_map::DOUBLE_TRAP_OFFSET};
use crate::isa::{Csr, Inst, Op, Reg, Xlen};

/// The CSR that holds Smdbltrp's `MDT` bit, and the mask of that bit.
fn mdt_csr_and_mask(xlen: Xlen) -> (Csr, u64) {
    match xlen {
        Xlen::Rv32 => (Csr::MSTATUSH, 1 << 10),
        Xlen::Rv64 => (Csr::MSTATUS, 1 << 42),
    }
}

/// Emits a store that notes in the hart's data area that the core lacks `mstatus.MDT`. The code
/// from [`detect`] later corrects that note on a core that has the bit.
pub fn assume_absent(e: &mut Emitter) {
    let (store, data) = (Op::store_xlen(e.xlen()), e.reserved().data);
    e.emit(Inst::s(store, data, Reg::ZERO, DOUBLE_TRAP_OFFSET));
}

/// Emits a load of the mask of `mstatus.MDT`, and returns further code for the caller to emit. The
/// returned code records whether the core has `MDT`, and leaves the bit clear. It traps on a core
/// that lacks the CSR.
pub fn detect(e: &mut Emitter) -> [Inst; 4] {
    let (csr, bit) = mdt_csr_and_mask(e.xlen());
    let ([mask, found, _], data) = (e.reserved().firmware, e.reserved().data);
    constant::load_immediate(e, mask, bit);
    [
        Inst::csr(Op::Csrrs, Reg::ZERO, csr, mask),
        Inst::csr(Op::Csrrc, found, csr, mask),
        Inst::r(Op::And, found, found, mask),
        Inst::s(Op::store_xlen(e.xlen()), data, found, DOUBLE_TRAP_OFFSET),
    ]
}

/// Clears `MDT`, if the core may have it. Clobbers the `resume` register.
pub fn allow_next_trap(e: &mut Emitter) {
    if !e.profile().choices.extra_csrs {
        return;
    }
    let (mask, data, xlen) = (e.reserved().resume, e.reserved().data, e.xlen());
    e.reserve(12);
    e.emit_unsimulated(Inst::i(Op::load_xlen(xlen), mask, data, DOUBLE_TRAP_OFFSET));
    // x0 is the first operand so that the branch cannot be compressed: its offset of 8 assumes that
    // it takes 4 bytes.
    e.emit_unsimulated(Inst::b(Op::Beq, Reg::ZERO, mask, 8));
    e.emit_unsimulated(Inst::csr(
        Op::Csrrc,
        Reg::ZERO,
        mdt_csr_and_mask(xlen).0,
        mask,
    ));
    // The ISS skipped these instructions, so its `minstret` is no longer the core's.
    e.taint_mut().set_csr_tainted(Csr::MINSTRET, true);
}
