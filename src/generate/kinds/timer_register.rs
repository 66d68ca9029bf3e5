//! Loads, stores and AMOs on the hart's own `mtimecmp`, which test the core's uncached path.
//!
//! The register's top byte never becomes zero, so the timer stays far in the future. Fences order
//! the accesses, since no order of I/O is assumed even at one address.

use crate::{
    emit::{Emitter, constant, fragment, interrupt_handler, operand},
    generate::{attempt, kind::Kind},
    isa::{Extension, Inst, Op, Reg, RegFile, fence},
    profile::Feature,
};

/// The kinds of `mtimecmp` code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[Kind::new(Feature::Timers, 0.2, access_mtimecmp)];

/// The top byte of `mtimecmp` before the accesses.
const FIRST_TOP_BYTE: u64 = 0x30;
/// The top bytes of a doubleword operand. No AMO makes zero of one of them and [`FIRST_TOP_BYTE`].
const OPERAND_TOP_BYTES: [u64; 2] = [0x18, 0x98];

/// Fills `mtimecmp`, changes it with one random store or AMO, and reads it back in parts.
fn access_mtimecmp(e: &mut Emitter) {
    let choices = &e.profile().choices;
    // Inside an interrupt window, the handler uses the register.
    if !choices.timer || !choices.mtimecmp_readable || interrupt_handler::is_open(e) {
        return;
    }
    let address = e.profile().memory.mtimecmp(e.hart_id());
    let base = operand::claim_pointer(e, address);
    let value = FIRST_TOP_BYTE << 56 | e.rng().bits() >> 8;
    for (offset, word) in [(4, value >> 32), (0, value & 0xffff_ffff)] {
        let link = e.reserved().link;
        constant::load_immediate(e, link, word);
        e.emit(Inst::s(Op::Sw, base, link, offset));
    }
    order_io(e);
    fragment::optional_part(e, Feature::Timers, |e| change(e, base));
    fragment::optional_part(e, Feature::Timers, |e| load_back_to_back(e, base));
    e.registers_mut().release(RegFile::Int, base);
}

/// Emits a fence between all earlier and all later I/O accesses.
fn order_io(e: &mut Emitter) {
    e.emit(Inst::fence(fence::I | fence::O, fence::I | fence::O));
}

/// Those of `ops` that work on integer registers, in a size that the CLINT takes.
fn accepted(e: &Emitter, ops: &[Op]) -> Vec<Op> {
    let is_accepted = |op: &Op| {
        let is_float = matches!(op.extension(), Extension::F | Extension::D);
        !is_float && (op.size() >= 4 || op.has_offset() && e.profile().choices.clint_subword)
    };
    ops.iter().copied().filter(is_accepted).collect()
}

/// Emits a store or an AMO to the register at `base`. Only a doubleword reaches its top byte.
fn change(e: &mut Emitter, base: Reg) {
    let amos = accepted(e, &e.supported().amos);
    let ops = match e.rng().chance(0.7) && e.profile().choices.clint_atomics && !amos.is_empty() {
        true => amos,
        false => accepted(e, &e.supported().stores),
    };
    let (op, link) = (e.rng().pick(&ops), e.reserved().link);
    let size = op.size() as u64;
    let inst = match op.has_offset() {
        true => {
            let offset = e.rng().multiple_below(size, (8 - size).max(size));
            Inst::s(op, base, link, offset as i32)
        }
        false => Inst::r(op, operand::destination(e, RegFile::Int), base, link),
    };
    let value = e.rng().pick(&OPERAND_TOP_BYTES) << 56 | e.rng().bits() >> 8;
    constant::load_immediate(e, link, value & e.xlen().mask());
    attempt::unless_avoided(e, inst);
    order_io(e);
}

/// Emits independent loads of random sizes from the register at `base`, which a core may overlap.
fn load_back_to_back(e: &mut Emitter, base: Reg) {
    let ops = accepted(e, &e.supported().loads);
    let loads = [(); 3].map(|()| {
        let op = e.rng().pick(&ops);
        let offset = e.rng().multiple_below(op.size() as u64, 8);
        Inst::i(op, operand::claim(e, RegFile::Int), base, offset as i32)
    });
    for load in loads {
        attempt::unless_avoided(e, load);
        e.registers_mut().release(RegFile::Int, load.rd);
    }
    order_io(e);
}
