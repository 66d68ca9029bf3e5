//! Code that raises and clears the supervisor timer interrupt of Sstc.
//!
//! `menvcfg.STCE` is set only from [`switch_on`] to [`switch_off`], so all other code may rely on
//! `mip.STIP` being written by software alone. `STIP` may follow `stimecmp` with a delay, so both
//! functions wait for it to fall.

use super::clint;
use crate::{
    emit::{Emitter, csr, trap},
    isa::{Csr, Inst, Interrupt, Op, Reg, Xlen, envcfg},
};

const STIP: Interrupt = Interrupt::SupervisorTimer;

/// Sets or clears `menvcfg.STCE`, which enables `stimecmp`. `op` is `csrrs` or `csrrc`.
fn update_stce(e: &mut Emitter, op: Op) {
    match e.xlen() {
        Xlen::Rv32 => csr::update(e, op, Csr::MENVCFGH, envcfg::STCE >> 32),
        Xlen::Rv64 => csr::update(e, op, Csr::MENVCFG, envcfg::STCE),
    }
}

/// Sets `stimecmp` to its maximum, so that the timer never fires.
fn move_out_of_reach(e: &mut Emitter) {
    for csr in [Csr::STIMECMPH, Csr::STIMECMP] {
        csr::write_legal(e, csr, u64::MAX);
    }
}

/// Lets `stimecmp` drive `mip.STIP`. Leaves the hart in M-mode, with the interrupt disabled and
/// low.
pub fn switch_on(e: &mut Emitter) {
    trap::enter_machine_mode(e);
    csr::set_field(e, Csr::MIE, STIP.bit(), 0);
    move_out_of_reach(e);
    update_stce(e, Op::Csrrs);
    clint::poll(e, STIP, Op::Bne, false);
}

/// Sets `stimecmp` to `ticks` from now, or to the past if the profile does not say that `time`
/// runs. On RV32 the high half keeps the timer off until it is written last, as in
/// [`clint::set_timer`].
pub fn set(e: &mut Emitter, ticks: i32, scratch: Reg) {
    let has_time = e.iss().has_csr(Csr::TIME) && e.profile().choices.timer;
    let halves = [
        (Csr::TIME, Csr::STIMECMP, ticks),
        (Csr::TIMEH, Csr::STIMECMPH, 0),
    ];
    for (time, compare, delay) in halves {
        if !e.iss().has_csr(compare) {
            continue;
        } else if has_time {
            e.emit_unsimulated(Inst::csr(Op::Csrrs, scratch, time, Reg::ZERO));
            e.emit_unsimulated(Inst::i(Op::Addi, scratch, scratch, delay));
        }
        let source = if has_time { scratch } else { Reg::ZERO };
        e.emit_unsimulated(Inst::csr(Op::Csrrw, Reg::ZERO, compare, source));
    }
}

/// Called in the timer's handler: clears the interrupt, and makes `mip.STIP` writable by software
/// again. Leaves the hart in M-mode.
pub fn switch_off(e: &mut Emitter) {
    if !is_accessible_in_supervisor_mode(e) {
        trap::enter_machine_mode(e);
    }
    move_out_of_reach(e);
    trap::enter_machine_mode(e);
    clint::poll(e, STIP, Op::Bne, false);
    update_stce(e, Op::Csrrc);
    csr::update(e, Op::Csrrc, Csr::MIP, STIP.bit());
}

/// `mcounteren.TM`, which lets S-mode access `time` and `stimecmp`.
pub const TIME_ENABLE: u64 = 1 << 1;

/// Whether `mcounteren.TM` lets S-mode access `stimecmp`.
pub fn is_accessible_in_supervisor_mode(e: &Emitter) -> bool {
    e.iss().csr(Csr::MCOUNTEREN) & TIME_ENABLE != 0
}
