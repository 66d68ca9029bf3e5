//! Random accesses to CSRs, and the retired-instruction counter.

use super::arithmetic;
use crate::{
    emit::{Emitter, constant, fragment, log, operand, supported::scratch_bits, trap},
    generate::{attempt, kind::Kind, values},
    isa::{self, Csr, Inst, Interrupt, Mode, Op, Reg, RegFile},
    iss::Prediction,
    profile::Feature,
    program::Quantity,
};

/// The kinds of CSR and counter code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[
    Kind::new(Feature::Csrs, 2.0, several_accesses),
    Kind::new(Feature::Counters, 0.2, count_retired),
];

/// The six CSR instructions of Zicsr.
const OPS: [Op; 6] = [
    Op::Csrrw,
    Op::Csrrs,
    Op::Csrrc,
    Op::Csrrwi,
    Op::Csrrsi,
    Op::Csrrci,
];

/// A few accesses to one CSR, so that each reads what the one before has left.
pub fn several_accesses(e: &mut Emitter) {
    let Some(csr) = choose_csr(e) else {
        return;
    };
    let count = if scratch_bits(csr) == 0 { 1 } else { 3 };
    for _ in 0..count {
        fragment::optional_part(e, Feature::Csrs, |e| one_access(e, csr));
    }
}

/// Emits one random read or write of `csr`, and has the value that it reads checked.
fn one_access(e: &mut Emitter, csr: Csr) {
    let rd = if e.rng().chance(0.85) {
        operand::claim(e, RegFile::Int)
    } else {
        Reg::ZERO
    };
    let inst = csr_instruction(e, rd, csr);
    e.registers_mut().release(RegFile::Int, rd);
    access_and_check(e, inst, csr);
}

/// Emits the CSR access `inst`, which may trap, and has the host check the predictable bits of the
/// value that it reads.
pub fn access_and_check(e: &mut Emitter, inst: Inst, csr: Csr) {
    let rd = inst.rd;
    // No bit of a counter is predictable, since it keeps counting while the hart waits for others.
    let known = if csr.is_counter() {
        0
    } else {
        e.known_csr_bits(csr)
    };
    e.reserve(4);
    let pc = e.blocks().next_pc();
    if attempt::retire_or_trap(e, inst) && rd != Reg::ZERO {
        let is_fully_known = known == e.xlen().mask();
        e.taint_mut().set_known(RegFile::Int, rd, is_fully_known);
        log::check(e, rd, Quantity::Csr(csr), pc, known);
    }
}

/// Emits a plain read of `csr`, and has the host check the predictable bits of its value.
pub fn read_and_check(e: &mut Emitter, csr: Csr) {
    let rd = operand::destination(e, RegFile::Int);
    access_and_check(e, Inst::csr(Op::Csrrs, rd, csr, Reg::ZERO), csr);
}

/// Draws a CSR, mostly one that the hart may access in its current mode.
fn choose_csr(e: &mut Emitter) -> Option<Csr> {
    let absent = &e.profile().choices.absent_csrs;
    if !absent.is_empty() && e.rng().chance(0.02) {
        return Some(e.rng().pick(absent));
    }
    let level = if e.rng().chance(0.1) {
        Mode::Machine
    } else {
        e.iss().mode
    } as u8;
    // Writable CSRs are few, but are preferred, since more can go wrong in a write.
    let (csrs, writable) = (&e.supported().csrs, &e.supported().writable_csrs);
    let is_written = e.rng().chance(0.7) && !writable.is_empty();
    let regions = e.profile().pmp.regions_used();
    let draws = std::iter::repeat_with(|| e.rng().pick(if is_written { writable } else { csrs }));
    let defined = |csr: Csr| {
        csr.pmpaddr_number()
            .or(csr.pmpcfg_number().map(|n| 4 * n))
            .is_none_or(|n| n < regions)
    };
    draws
        .take(4)
        .find(|&csr| csr.level() <= level && defined(csr))
}

/// The bits of a CSR that random code may change on this core.
pub fn modifiable_bits(e: &Emitter, csr: Csr) -> u64 {
    // Never enable the timer interrupt on a core with no `mtimecmp` to set: it may be pending at
    // any time.
    match csr == Csr::MIE && !e.profile().choices.timer {
        true => scratch_bits(csr) & !Interrupt::MachineTimer.bit(),
        false => scratch_bits(csr),
    }
}

/// Draws an access to `csr`: a legal write of bits that no other code relies on, one that traps, or
/// a read.
fn csr_instruction(e: &mut Emitter, rd: Reg, csr: Csr) -> Inst {
    let op = e.rng().pick(&OPS);
    let source = if op.rs1().is_some() {
        operand::source(e, RegFile::Int)
    } else {
        Reg(e.rng().below(32) as u8)
    };
    let drawn = Inst::csr(op, rd, csr, source);
    let read = Inst::csr(
        e.rng()
            .pick(&[Op::Csrrs, Op::Csrrc, Op::Csrrsi, Op::Csrrci]),
        rd,
        csr,
        Reg::ZERO,
    );
    let traps = matches!(e.predict(isa::encode(drawn)), Prediction::Traps(_));
    let (old, free) = (e.iss().csr(csr), modifiable_bits(e, csr));
    if traps && e.rng().chance(0.3) {
        return drawn;
    } else if traps || free == 0 || e.rng().chance(0.2) {
        return read;
    }

    let operand = if op.rs1().is_some() {
        e.value(source)
    } else {
        source.0.into()
    };
    let replaces = matches!(op, Op::Csrrw | Op::Csrrwi);
    let touched = if replaces { operand ^ old } else { operand };
    // Setting or clearing bits of an unknown value may leave an illegal one, so such a CSR is only
    // overwritten.
    let unknown = e.taint().is_csr_tainted(csr) || e.known_csr_bits(csr) == 0;
    if touched & !free == 0
        && (replaces || !unknown)
        && e.predict(isa::encode(drawn)) == Prediction::Retires
    {
        return drawn;
    }
    let wanted = values::integer(e.rng()) ^ e.rng().bits() & 0xff_ffff;
    let new = e.iss().legal_write(csr, wanted & free | old & !free);
    // Write a random bit 0 to `mepc` or `sepc`, to test that the bit still reads as zero.
    let new = match csr {
        Csr::MEPC | Csr::SEPC => new | e.rng().bits() & 1,
        _ => new,
    };
    let (op, operand) = match op {
        Op::Csrrs | Op::Csrrsi if !unknown => (Op::Csrrs, new & !old & free),
        Op::Csrrc | Op::Csrrci if !unknown => (Op::Csrrc, old & !new & free),
        _ => (Op::Csrrw, new),
    };
    let link = e.reserved().link;
    constant::load_immediate(e, link, operand);
    Inst::csr(op, rd, csr, link)
}

/// Reads `minstret` before and after one instruction, which must not count if it traps.
pub fn count_retired(e: &mut Emitter) {
    if !e.iss().has_csr(Csr::MINSTRET) {
        return;
    }
    trap::enter_machine_mode(e);
    let (before, link) = (operand::claim(e, RegFile::Int), e.reserved().link);
    let subject = counted_instruction(e);
    // Allow no debugger halts here: `minstret` may count the instructions that the debugger runs.
    e.blocks_mut().allow_halts(false);
    e.taint_mut().set_csr_tainted(Csr::MINSTRET, false);
    e.emit_racing(Inst::csr(Op::Csrrs, before, Csr::MINSTRET, Reg::ZERO));
    let pc = e.blocks().next_pc();
    attempt::retire_or_trap(e, subject);
    e.emit_racing(Inst::csr(Op::Csrrs, link, Csr::MINSTRET, Reg::ZERO));
    e.blocks_mut().allow_halts(true);
    e.emit(Inst::r(Op::Sub, link, link, before));
    let known = e.known_csr_bits(Csr::MINSTRET);
    log::check(
        e,
        link,
        Quantity::Retired(subject.op.mnemonic().to_owned()),
        pc,
        known,
    );
    e.registers_mut().release(RegFile::Int, before);
}

/// Draws the instruction whose effect on `minstret` is checked. It may trap.
fn counted_instruction(e: &mut Emitter) -> Inst {
    let supported = e.supported();
    let rd = operand::destination(e, RegFile::Int);
    let data = e.reserved().data;
    match e.rng().below(6) {
        0 => Inst::new(Op::Ecall),
        1 => Inst::new(Op::Ebreak),
        2 => Inst::csr(Op::Csrrw, rd, Csr::MHARTID, data),
        3 => Inst::i(Op::Lw, rd, data, e.rng().within(0..=1)),
        _ => {
            let slow = !supported.mul_div.is_empty() && e.rng().chance(0.5);
            let op = e.rng().pick(if slow {
                &supported.mul_div
            } else {
                &supported.alu
            });
            arithmetic::with_operands(e, op, rd, |e| operand::source(e, RegFile::Int))
        }
    }
}
