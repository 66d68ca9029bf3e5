//! CSR writes that the manual treats apart: those to counters, and those that must change nothing.

use super::csr_access;
use crate::{
    emit::{Emitter, constant, csr, fragment, log, operand, trap},
    generate::{attempt, kind::Kind, rates, values},
    isa::{Csr, Inst, Mode, Op, Reg, RegFile, Xlen},
    profile::Feature,
    program::{Expectation, Quantity},
};

/// The kinds of special CSR write that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[
    Kind::new(Feature::Counters, 0.04, write_minstret),
    Kind::new(Feature::Paging, 0.03, write_reserved_satp_mode),
    Kind::new(Feature::Counters, 0.03, write_mcycle),
    Kind::new(Feature::Csrs, 0.02, rewrite_misa),
    Kind::new(Feature::Csrs, 0.05, write_zero_csr),
];

/// `mcycle` must advance by fewer than 2^this cycles in a few instructions. That leaves time for a
/// debugger to halt the hart.
const MAX_CYCLES_BITS: i32 = 30;

/// Whether no erratum concerns a plain read or write of `csr`.
fn works(e: &Emitter, csr: Csr) -> bool {
    let (supported, link) = (e.supported(), e.reserved().link);
    let accesses = [
        Inst::csr(Op::Csrrw, Reg::ZERO, csr, link),
        Inst::csr(Op::Csrrs, link, csr, Reg::ZERO),
    ];
    supported.wrong_csr_bits(csr) == 0 && !accesses.into_iter().any(|inst| supported.avoids(inst))
}

/// Logs the link register, which code that the ISS skips must have left at zero.
fn expect_zero(e: &mut Emitter, of: Quantity, pc: u64) {
    let (slot, mask) = (log::store_register(e, e.reserved().link), e.xlen().mask());
    log::expect(e, slot, pc, Expectation::Value { of, value: 0, mask });
}

/// Writes `mcycle`, and checks a few instructions later that it has counted on from that value.
fn write_mcycle(e: &mut Emitter) {
    let (csr, link) = (Csr::MCYCLE, e.reserved().link);
    // The set-up clears `mcountinhibit` only if the profile lists it or `minstret`.
    let runs = e.iss().has_csr(Csr::MCOUNTINHIBIT) || e.iss().has_csr(Csr::MINSTRET);
    if !e.profile().choices.mcycle_writable || !e.iss().has_csr(csr) || !runs || !works(e, csr) {
        return;
    }
    trap::enter_machine_mode(e);
    let (written, value) = (operand::claim(e, RegFile::Int), values::integer(e.rng()));
    constant::load_immediate(e, written, value & e.xlen().mask());
    let write = e.emit_unsimulated(Inst::csr(Op::Csrrw, Reg::ZERO, csr, written));
    // Each step also gives the counter time to advance.
    for _ in 0..8 {
        e.emit_unsimulated(Inst::i(Op::Addi, link, written, 1));
    }
    e.emit_unsimulated(Inst::csr(Op::Csrrs, written, csr, Reg::ZERO));
    e.emit_unsimulated(Inst::r(Op::Sub, link, written, link));
    e.emit_unsimulated(Inst::i(Op::Srli, link, link, MAX_CYCLES_BITS));
    expect_zero(e, Quantity::CycleCountError, write.pc);
    e.registers_mut().release(RegFile::Int, written);
}

/// Writes `misa` with the value that it reads, and checks that it still reads the same.
fn rewrite_misa(e: &mut Emitter) {
    let (csr, link) = (Csr::MISA, e.reserved().link);
    if !e.profile().choices.misa_writable || !e.iss().has_csr(csr) || !works(e, csr) {
        return;
    }
    trap::enter_machine_mode(e);
    let before = operand::claim(e, RegFile::Int);
    e.emit_unsimulated(Inst::csr(Op::Csrrs, before, csr, Reg::ZERO));
    let write = e.emit_unsimulated(Inst::csr(Op::Csrrw, Reg::ZERO, csr, before));
    e.emit_unsimulated(Inst::csr(Op::Csrrs, link, csr, Reg::ZERO));
    e.emit_unsimulated(Inst::r(Op::Xor, link, link, before));
    expect_zero(e, Quantity::MisaChange, write.pc);
    e.registers_mut().release(RegFile::Int, before);
}

/// Writes random bits to a few of the profile's `zero_csrs`, and checks that each reads as zero.
fn write_zero_csr(e: &mut Emitter) {
    let (csrs, link) = (&e.profile().choices.zero_csrs, e.reserved().link);
    if csrs.is_empty() || !e.profile().has_traps() {
        return;
    }
    trap::enter_machine_mode(e);
    for _ in 0..3 {
        fragment::optional_part(e, Feature::Csrs, |e| {
            let (csr, value) = (e.rng().pick(csrs), e.rng().bits());
            if e.iss().mode == Mode::Machine && !e.iss().has_csr(csr) && works(e, csr) {
                constant::load_immediate(e, link, value as i32 as u64 & e.xlen().mask());
                attempt::retire_or_trap(e, Inst::csr(Op::Csrrw, Reg::ZERO, csr, link));
                csr_access::read_and_check(e, csr);
            }
        });
    }
}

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
