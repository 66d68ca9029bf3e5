//! Trap entry and return, and the choice of the interrupt to take.

use super::{csr_file::CsrFile, exception::Exception};
use crate::isa::{Cause, Interrupt, Mode, status::*};

/// An exception or interrupt that is about to be taken.
pub struct Trap {
    /// The mode that handles the trap.
    mode: Mode,
    /// The value for `mcause` or `scause`.
    cause: u64,
    /// The handler's offset from the base in `tvec`, in vectored mode.
    vector_offset: u64,
    /// The value for `mtval` or `stval`.
    tval: u64,
    /// Whether every core that fits the profile writes this `tval`.
    tval_known: bool,
}

impl Trap {
    /// The trap for an exception that is raised in mode `current`.
    pub fn exception(csrs: &CsrFile, current: Mode, exception: Exception) -> Trap {
        Trap {
            mode: handler_mode(csrs, current, exception.cause),
            cause: exception.cause as u64,
            vector_offset: 0,
            tval: exception.tval,
            tval_known: exception.tval_known,
        }
    }

    /// The trap for `interrupt`: to S-mode if `mideleg` delegates it, and else to M-mode.
    pub fn interrupt(csrs: &CsrFile, interrupt: Interrupt) -> Trap {
        let delegated = csrs.mideleg & interrupt.bit() != 0;
        Trap {
            mode: if delegated {
                Mode::Supervisor
            } else {
                Mode::Machine
            },
            cause: interrupt.cause(csrs.xlen()),
            vector_offset: 4 * interrupt as u64,
            tval: 0,
            tval_known: true,
        }
    }

    /// Updates the CSRs for a trap at `pc` in mode `current`. Returns the new mode and `pc`.
    pub fn enter(self, csrs: &mut CsrFile, current: Mode, pc: u64) -> (Mode, u64) {
        let status = &mut csrs.status;
        let (registers, enable, previous) = if self.mode == Mode::Machine {
            *status = *status & !MPP | (current as u64) << MPP_SHIFT;
            (&mut csrs.machine, MIE, MPIE)
        } else {
            set_bits_to(status, SPP, current != Mode::User);
            (&mut csrs.supervisor, SIE, SPIE)
        };
        set_bits_to(status, previous, *status & enable != 0);
        *status &= !enable;
        (registers.epc, registers.cause) = (pc, self.cause);
        (registers.tval, registers.tval_known) = (self.tval, self.tval_known);
        let offset = if registers.tvec & 1 == 1 {
            self.vector_offset
        } else {
            0
        };
        let handler = (registers.tvec & !3).wrapping_add(offset) & csrs.isa.xlen.mask();
        (self.mode, handler)
    }
}

/// Updates `mstatus` for `mret` (`from` is M) or `sret` (`from` is S). Returns the mode and the
/// address at which execution resumes.
pub fn xret(csrs: &mut CsrFile, from: Mode) -> (Mode, u64) {
    let mode = csrs.previous_mode(from);
    let status = &mut csrs.status;
    let (epc, enable, previous) = if from == Mode::Machine {
        set_bits_to(status, MPP, !csrs.profile.has_mode(Mode::User));
        (csrs.machine.epc, MIE, MPIE)
    } else {
        *status &= !SPP;
        (csrs.supervisor.epc, SIE, SPIE)
    };
    set_bits_to(status, enable, *status & previous != 0);
    *status |= previous;
    if mode != Mode::Machine {
        *status &= !MPRV;
    }
    (mode, epc)
}

/// The mode that handles this exception when it is raised in mode `current`.
pub fn handler_mode(csrs: &CsrFile, current: Mode, cause: Cause) -> Mode {
    let delegated = current < Mode::Machine && csrs.medeleg & cause.bit() != 0;
    if delegated {
        Mode::Supervisor
    } else {
        Mode::Machine
    }
}

/// The interrupts that would be taken in mode `current` if they were pending, as bits of `mip`.
#[inline]
fn enabled_interrupts(csrs: &CsrFile, current: Mode) -> u64 {
    let on = |mode: Mode, bit: u64| current < mode || current == mode && csrs.status & bit != 0;
    let machine = if on(Mode::Machine, MIE) {
        !csrs.mideleg
    } else {
        0
    };
    let supervisor = if on(Mode::Supervisor, SIE) {
        csrs.mideleg
    } else {
        0
    };
    csrs.mie & (machine | supervisor)
}

/// Whether an interrupt is both pending and enabled in `mie`, which ends a `wfi`.
#[inline]
pub fn wakes_from_wfi(csrs: &CsrFile) -> bool {
    csrs.mip & csrs.mie != 0
}

/// The pending and enabled interrupt with the highest priority.
#[inline]
pub fn pending_interrupt(csrs: &CsrFile, current: Mode) -> Option<Interrupt> {
    if !wakes_from_wfi(csrs) {
        return None;
    }
    let ready = csrs.mip & enabled_interrupts(csrs, current);
    let first = |set: u64| {
        Interrupt::ALL
            .into_iter()
            .find(|interrupt| set & interrupt.bit() != 0)
    };
    first(ready & !csrs.mideleg).or_else(|| first(ready))
}

/// Sets the bits of `mask` in `word` if `set` is true, and else clears them.
fn set_bits_to(word: &mut u64, mask: u64, set: bool) {
    *word = *word & !mask | if set { mask } else { 0 };
}
