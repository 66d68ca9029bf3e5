//! Instructions that are meant to trap. Page and PMP faults come with paging and PMP.

use super::{branch, float, memory};
use crate::{
    emit::{Emitter, csr, ram_map::PAGE, trap},
    generate::{attempt, kind::Kind},
    isa::{self, Cause, Csr, Inst, Mode, Op, status},
    iss::Prediction,
    profile::Feature,
};

/// The kinds of trapping code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[Kind::new(Feature::Exceptions, 0.7, random_exception)];

/// Emits an instruction of a random kind that is meant to trap, with its handler.
pub fn random_exception(e: &mut Emitter) {
    match e.rng().below(9) {
        0 => drop(attempt::retire_or_trap(e, Inst::new(Op::Ecall))),
        1 => drop(attempt::retire_or_trap(e, Inst::new(Op::Ebreak))),
        2 => illegal_encoding(e),
        3 => privileged_instruction(e),
        4 | 5 => unmapped_access(e),
        6 => misaligned_jump(e),
        7 => float_while_off(e),
        _ => memory::misaligned_access(e),
    }
}

/// Runs an encoding of all zeros or all ones: unlike other reserved encodings, these two must trap.
fn illegal_encoding(e: &mut Emitter) {
    let encoding = e.rng().pick(&[0, u32::MAX]);
    let cause = Cause::IllegalInstruction;
    if matches!(e.predict(encoding), Prediction::Traps(_)) && attempt::may_raise(e, encoding, cause)
    {
        let pc = trap::raise(e, encoding, cause);
        trap::check_exception(e, pc);
    }
}

/// An instruction that the mode, or `TVM`, `TW` or `TSR`, does not allow.
fn privileged_instruction(e: &mut Emitter) {
    let inst = Inst::new(e.rng().pick(&[Op::Mret, Op::Sret, Op::Wfi, Op::SfenceVma]));
    if matches!(e.predict(isa::encode(inst)), Prediction::Traps(_)) {
        attempt::retire_or_trap(e, inst);
    }
}

/// Accesses or jumps to the profile's `memory.hole`, where nothing answers, for an access fault.
fn unmapped_access(e: &mut Emitter) {
    let Some(hole) = e.profile().memory.hole else {
        return;
    };
    let address = hole + e.rng().multiple_below(8, PAGE);
    if e.rng().chance(0.3) {
        branch::jump_into_fault(e, address);
    } else {
        let op = memory::draw_any_op(e);
        memory::access(e, op, address);
    }
}

/// A jump to an odd halfword, which traps only on a core without compressed instructions.
fn misaligned_jump(e: &mut Emitter) {
    branch::jump_into_fault(e, e.blocks().guard_pc() + 2);
}

/// A floating-point instruction while `mstatus.FS` is off.
fn float_while_off(e: &mut Emitter) {
    let supported = e.supported();
    if supported.float.is_empty() {
        return;
    }
    if e.iss().mode == Mode::User {
        trap::enter_machine_mode(e);
    }
    let op = e.rng().pick(&supported.float);
    let inst = float::instruction(e, op);
    let csr = if e.iss().mode == Mode::Machine {
        Csr::MSTATUS
    } else {
        Csr::SSTATUS
    };
    // No debugger halts while `FS` is off: the debugger could not read the floating-point
    // registers.
    e.blocks_mut().allow_halts(false);
    csr::update(e, Op::Csrrc, csr, status::FS);
    attempt::retire_or_trap_then(e, inst, |e| csr::update(e, Op::Csrrs, csr, status::FS));
    e.blocks_mut().allow_halts(true);
}
