//! Writes chosen values to CSRs. Each function may clobber the link register.

use super::{constant, emitter::Emitter};
use crate::isa::{Class, Csr, Inst, Op, Reg};

/// Writes, sets or clears bits of a CSR, as `op` says.
pub fn update(e: &mut Emitter, op: Op, csr: Csr, value: u64) {
    debug_assert_eq!(op.class(), Class::Csr);
    let inst = match (op, u8::try_from(value)) {
        (Op::Csrrw, Ok(small @ ..32)) => Inst::csr(Op::Csrrwi, Reg::ZERO, csr, Reg(small)),
        (Op::Csrrs, Ok(small @ ..32)) => Inst::csr(Op::Csrrsi, Reg::ZERO, csr, Reg(small)),
        (Op::Csrrc, Ok(small @ ..32)) => Inst::csr(Op::Csrrci, Reg::ZERO, csr, Reg(small)),
        _ => {
            let link = e.reserved().link;
            constant::load_address(e, link, value);
            Inst::csr(op, Reg::ZERO, csr, link)
        }
    };
    e.emit(inst);
}

/// Makes the bits of `field` in a CSR those of `value`, if they are not yet.
pub fn set_field(e: &mut Emitter, csr: Csr, field: u64, value: u64) {
    let old = e.iss().csr(csr);
    let (to_set, to_clear) = (field & value & !old, field & !value & old);
    // Setting before clearing never passes through the reserved value of `MPP`.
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
