//! Sets the fields of `menvcfg` and `senvcfg`. A core may have fields that the profile does not
//! know of, which must keep their values, so these CSRs are changed only with `csrrs` and `csrrc`.

use crate::{
    emit::{Emitter, csr},
    isa::{Csr, Inst, Op, Reg, envcfg::*},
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
        // If `STCE` was set at reset, `stimecmp` may have left `mip.STIP` set, so clear `mip` too.
        for csr in [Csr::MIP, Csr::STIMECMP, Csr::STIMECMPH] {
            csr::write_legal(e, csr, 0);
        }
    }
    for csr in [Csr::MENVCFG, Csr::SENVCFG] {
        draw_block_enables(e, csr, 0.85);
    }
}

/// Enables each kind of `cbo` in `csr` with probability `rate`, and disables the others. The hart's
/// mode must have access to `csr`.
pub fn draw_block_enables(e: &mut Emitter, csr: Csr, rate: f64) {
    let fields = e.iss().known_bits(csr) & (CBIE | CBCFE | CBZE);
    if fields == 0 {
        return;
    }
    let wanted = [e.rng().pick(&[CBIE_FLUSH, CBIE]), CBCFE, CBZE];
    let value = wanted.into_iter().filter(|_| e.rng().chance(rate)).sum();
    let link = e.reserved().link;
    if !e
        .supported()
        .avoids(Inst::csr(Op::Csrrs, Reg::ZERO, csr, link))
    {
        csr::set_field(e, csr, fields, e.iss().legal_write(csr, value));
    }
}
