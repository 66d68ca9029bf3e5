//! The timer interrupt of Sstc, set from M-mode or S-mode and taken in either. Like any other
//! planned interrupt, it is taken by the code of `anchor::control`.

use super::{
    interrupt::{self, Arrival},
    privilege,
};
use crate::{
    anchor::{
        control::Trigger,
        stimecmp::{self, TIME_ENABLE},
        transparent,
    },
    emit::{Emitter, csr, trap},
    generate::{attempt, kind::Kind, rates},
    isa::{Csr, Extension, Inst, Interrupt, Mode, Op, Reg, status},
    profile::Feature,
};

/// The kinds of Sstc timer code that programs draw from, with their relative rates.
pub const KINDS: &[Kind] = &[Kind::new(Feature::Timers, 0.15, write).only_with(&[Extension::Sstc])];

/// The supervisor timer interrupt's bit in `mip`, `mie` and `mideleg`.
const STIP: u64 = Interrupt::SupervisorTimer.bit();

/// Has the selected hart set `stimecmp` and take its interrupt, in M-mode or S-mode.
fn write(e: &mut Emitter) {
    let set = Inst::csr(Op::Csrrw, Reg::ZERO, Csr::STIMECMP, e.reserved().link);
    let needed = [Csr::STIMECMP, Csr::MENVCFG, Csr::MCOUNTEREN];
    let is_usable = needed.into_iter().all(|csr| e.iss().has_csr(csr));
    if !is_usable || e.iss().legal_write(Csr::MIP, STIP) == 0 || e.supported().avoids(set) {
        return;
    }
    let trigger = Trigger::SupervisorTimer {
        ticks: e.rng().within(0..=2),
    };
    let [opens, delegates] = [0.7, 0.6].map(|rate| rates::chance(e, Feature::Privilege, rate));
    let [probes_access, is_pending] =
        [(Feature::Privilege, 0.2), (Feature::PendingInterrupts, 0.3)]
            .map(|(feature, rate)| rates::chance(e, feature, rate));
    let is_pending = is_pending && interrupt::may_be_pending(e.profile(), trigger);
    transparent::close(e);
    stimecmp::switch_on(e);
    let time_enable = e
        .iss()
        .legal_write(Csr::MCOUNTEREN, TIME_ENABLE * u64::from(opens));
    csr::set_field(e, Csr::MCOUNTEREN, TIME_ENABLE, time_enable);
    if probes_access {
        privilege::enter_mode(e, Mode::Supervisor);
        attempt::retire_or_trap(e, Inst::csr(Op::Csrrs, Reg::ZERO, Csr::STIMECMP, Reg::ZERO));
        trap::enter_machine_mode(e);
    }
    // Delegate only if S-mode may set the timer itself, or if the interrupt is made pending
    // beforehand.
    let in_supervisor = stimecmp::is_accessible_in_supervisor_mode(e);
    let delegated = STIP * u64::from(delegates && (in_supervisor || is_pending));
    csr::set_field(
        e,
        Csr::MIDELEG,
        STIP,
        e.iss().legal_write(Csr::MIDELEG, delegated),
    );
    if is_pending {
        return interrupt::take(e, trigger, Arrival::Pending);
    }
    csr::update(e, Op::Csrrs, Csr::MIE, STIP);
    if in_supervisor {
        privilege::enter_mode(e, Mode::Supervisor);
        csr::set_field(e, Csr::SSTATUS, status::SIE, status::SIE);
    } else {
        csr::set_field(e, Csr::MSTATUS, status::MIE, status::MIE);
    }
    interrupt::wait_in_zone(e, trigger);
}
