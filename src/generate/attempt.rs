//! Emits a random instruction, unless an erratum rules it out or its effect may differ between
//! cores.

use crate::{
    emit::{Emitter, trap},
    isa::{self, Cause, Class, Inst},
    iss::Prediction,
    profile::Feature,
};

/// Emits an instruction that cannot trap, unless the profile's errata rule it out.
pub fn unless_avoided(e: &mut Emitter, inst: Inst) {
    if !e.avoids(inst) {
        e.emit(inst);
    }
}

/// Emits an instruction that may trap, unless cores may differ on whether or how it does. Returns
/// whether it was emitted and retired.
pub fn retire_or_trap(e: &mut Emitter, inst: Inst) -> bool {
    retire_or_trap_then(e, inst, |_| {})
}

/// Emits an instruction that may trap, unless cores may differ on whether or how it does, and
/// returns whether it retired. The code that `restore` emits goes right after the instruction, or
/// at the start of the trap handler if it traps.
pub fn retire_or_trap_then(
    e: &mut Emitter,
    inst: Inst,
    restore: impl FnOnce(&mut Emitter),
) -> bool {
    let encoding = e.encode(inst);
    let (mut retired, mut raised_at) = (false, None);
    match e.predict(encoding) {
        // An SC that does not trap may succeed or fail, which the ISS cannot predict. Only the
        // racing code, which logs the outcome, emits such an SC.
        Prediction::Retires if inst.op.class() != Class::Sc && !e.avoids(inst) => {
            e.emit_encoded(inst, encoding);
            retired = true;
        }
        Prediction::Traps(exception) if may_raise(e, encoding, exception.cause) => {
            raised_at = Some(trap::raise(e, encoding, exception.cause));
        }
        _ => {}
    }
    restore(e);
    if let Some(pc) = raised_at {
        trap::check_exception(e, pc);
    }
    retired
}

/// Whether the weights and the errata let this instruction raise `cause`.
pub fn may_raise(e: &Emitter, encoding: u32, cause: Cause) -> bool {
    let avoided = |inst| e.avoids_trap(inst, cause);
    e.profile().weight(Feature::Exceptions) > 0.0
        && !e.profile().avoids_encoding(encoding)
        && !isa::decode(encoding, e.xlen()).is_some_and(avoided)
}
