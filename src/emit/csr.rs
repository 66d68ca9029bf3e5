//! Writes chosen values to CSRs. Each function may clobber the link register.

use super::{constant, emitter::Emitter, exposure::OVERWRITTEN_STATUS};
use crate::{
    isa::{Class, Csr, Inst, Mode, Op, Reg, status},
    profile::UnstatedKey,
};

/// Emits a write, set or clear of a CSR's bits, as `op` says. It masks interrupts first if taking
/// one would undo the change.
pub fn update(e: &mut Emitter, op: Op, csr: Csr, value: u64) {
    mask_interrupts_for_write(e, csr, if op == Op::Csrrw { u64::MAX } else { value });
    write(e, op, csr, value);
}

/// Emits the CSR instruction `op` with `value` as its operand, without masking interrupts.
fn write(e: &mut Emitter, op: Op, csr: Csr, value: u64) {
    debug_assert_eq!(op.class(), Class::Csr);
    let immediate_op = match op {
        Op::Csrrw => Op::Csrrwi,
        Op::Csrrs => Op::Csrrsi,
        _ => Op::Csrrci,
    };
    let short = Inst::csr(immediate_op, Reg::ZERO, csr, Reg(value as u8 & 31));
    let is_avoided = e.profile().generator > 1 && e.supported().avoids(short);
    if value < 32 && !is_avoided {
        return e.emit(short);
    }
    let link = e.reserved().link;
    constant::load_address(e, link, value);
    e.emit(Inst::csr(op, Reg::ZERO, csr, link));
}

/// Emits code that changes the CSR bits in the mask `field` to match `value`. Bits that already
/// match are not written.
pub fn set_field(e: &mut Emitter, csr: Csr, field: u64, value: u64) {
    mask_interrupts_for_write(e, csr, field);
    let old = e.iss().csr(csr);
    // The core's `MPP` may be lower than M even where the ISS holds it at M. A core with modes that
    // the profile omits lowers `MPP` in `mret`, and a core with an erratum may keep a value that
    // random code wrote.
    let has_erratum =
        || e.profile().generator > 1 && e.supported().wrong_csr_bits(csr) & status::MPP != 0;
    let may_have_fallen =
        csr == Csr::MSTATUS && (has_erratum() || e.profile().is_unknown(UnstatedKey::Modes));
    let surely_set = if may_have_fallen {
        old & !status::MPP
    } else {
        old
    };
    let (to_set, to_clear) = (field & value & !surely_set, field & !value & old);
    // Set bits before clearing any, so that `MPP` never holds its reserved value (2) in between.
    for (op, bits) in [(Op::Csrrs, to_set), (Op::Csrrc, to_clear)] {
        if bits != 0 {
            update(e, op, csr, bits);
        }
    }
}

/// Writes the legal value nearest to `value`, if the core has the CSR.
pub fn write_legal(e: &mut Emitter, csr: Csr, value: u64) {
    if e.iss().has_csr(csr) {
        update(e, Op::Csrrw, csr, e.iss().legal_write(csr, value));
    }
}

/// Masks interrupts from here on, if taking one would undo a write to these `bits` of `csr`.
fn mask_interrupts_for_write(e: &mut Emitter, csr: Csr, bits: u64) {
    // `MPRV` counts too: while it is set, loads and stores use the mode in `MPP`, and an interrupt
    // overwrites `MPP`.
    let relies_on_status = csr == Csr::MSTATUS && bits & (OVERWRITTEN_STATUS | status::MPRV) != 0;
    if csr == Csr::MEPC || relies_on_status {
        mask_interrupts(e);
    }
}

/// Inside an interrupt window, clears `mstatus.MIE`, and restores `MPP` and `MPIE` in case an
/// interrupt has changed them. The hart must be in M-mode.
pub fn mask_interrupts(e: &mut Emitter) {
    if !e.hart().exposure.is_open() {
        return;
    }
    if e.iss().csr(Csr::MSTATUS) & status::MIE != 0 {
        write(e, Op::Csrrc, Csr::MSTATUS, status::MIE);
    }
    if std::mem::take(&mut e.hart_mut().exposure.is_status_overwritten) {
        let known = e.iss().csr(Csr::MSTATUS);
        for (op, bits) in [(Op::Csrrs, known), (Op::Csrrc, !known)] {
            if bits & OVERWRITTEN_STATUS != 0 {
                write(e, op, Csr::MSTATUS, bits & OVERWRITTEN_STATUS);
            }
        }
    }
}

/// Inside an interrupt window, enables its interrupts again if a trap or a CSR write in M-mode has
/// masked them.
pub fn unmask_interrupts(e: &mut Emitter) {
    let sources = e.hart().exposure.sources;
    let has_mprv = e.iss().csr(Csr::MSTATUS) & status::MPRV != 0;
    if sources != 0 && e.iss().mode == Mode::Machine && !has_mprv {
        set_field(e, Csr::MIE, sources, sources);
        set_field(e, Csr::MSTATUS, status::MIE, status::MIE);
    }
}
