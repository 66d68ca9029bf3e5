//! CSR writes that the manual treats apart: a counter's, and one to `satp` that must be ignored.

use super::csr_access;
use crate::{
    emit::{Emitter, constant, csr, fragment, log, trap},
    generate::{kind::Kind, rates, values},
    isa::{Csr, Inst, Op, Reg, Xlen},
    profile::Feature,
    program::Quantity,
};

/// The kinds of special CSR write that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[
    Kind::new(Feature::Counters, 0.04, write_minstret),
    Kind::new(Feature::Paging, 0.03, write_reserved_satp_mode),
];

/// Writes `minstret`. The write replaces the increment, so the next instruction reads that value.
fn write_minstret(e: &mut Emitter) {
    let (csr, link) = (Csr::MINSTRET, e.reserved().link);
    let write = Inst::csr(Op::Csrrw, Reg::ZERO, csr, link);
    let read = Inst::csr(Op::Csrrs, link, csr, Reg::ZERO);
    let is_writable = e.iss().has_csr(csr) && e.profile().choices.minstret_writable;
    if !is_writable || e.supported().avoids(write) || e.supported().avoids(read) {
        return;
    }
    trap::enter_machine_mode(e);
    csr::mask_interrupts(e);
    let value = values::integer(e.rng()) & e.xlen().mask();
    constant::load_immediate(e, link, value);
    e.reserve(8);
    let pc = e.emit_racing(write).pc;
    e.emit_racing(read);
    let known = e.known_csr_bits(csr);
    log::check(e, link, Quantity::Csr(csr), pc, known);
}

/// Writes `satp` with a reserved MODE and other random fields, and checks that nothing changed.
fn write_reserved_satp_mode(e: &mut Emitter) {
    let write = Inst::csr(Op::Csrrw, Reg::ZERO, Csr::SATP, e.reserved().link);
    let has_modes = e.xlen() == Xlen::Rv64 && e.page_tables().is_some();
    if !has_modes
        || e.supported().avoids(write)
        || !rates::chance(e, Feature::ReservedSatpModes, 1.0)
    {
        return;
    }
    trap::enter_machine_mode(e);
    fragment::optional_part(e, Feature::ReservedSatpModes, |e| {
        let mode = e.rng().within(1..=7) as u64;
        let value = mode << 60 | e.rng().bits() >> 4;
        csr::update(e, Op::Csrrw, Csr::SATP, value);
        csr_access::read_and_check(e, Csr::SATP);
    });
}
