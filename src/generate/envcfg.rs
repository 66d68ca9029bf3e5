//! Sets the fields of `menvcfg` and `senvcfg`. The core may have others, which must keep their
//! values, so fields are only ever set and cleared.

use crate::{
    emit::{Emitter, csr},
    isa::{Csr, Op},
};

/// Gives the CSRs of Zicbom, Zicboz and Sstc known values. `stimecmp` is left switched off.
pub fn initialise(e: &mut Emitter) {
    for csr in [Csr::MENVCFG, Csr::MENVCFGH, Csr::SENVCFG] {
        let fields = e.iss().known_bits(csr);
        if fields != 0 {
            csr::update(e, Op::Csrrc, csr, fields);
        }
    }
    if e.iss().has_csr(Csr::STIMECMP) {
        // `stimecmp` may have set `mip.STIP` until now.
        for csr in [Csr::MIP, Csr::STIMECMP, Csr::STIMECMPH] {
            csr::write_legal(e, csr, 0);
        }
    }
}
