//! Exceptions and interrupts: taking them, and returning from them.

use super::{Hart, Memory};
use crate::isa::{Cause, Interrupt, Mode, status::*};
use crate::profile::Tval;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exception {
    pub cause: Cause,
    pub tval: u64,
    /// Whether every core that fits the profile traps here, with this cause and this `epc`.
    pub certain: bool,
    /// Whether it also writes this `tval`.
    pub tval_known: bool,
}

impl Exception {
    pub(super) fn certain_if(self, certain: bool) -> Exception {
        Exception {
            certain: self.certain && certain,
            ..self
        }
    }
}

fn assign(word: &mut u64, mask: u64, set: bool) {
    *word = *word & !mask | if set { mask } else { 0 };
}

impl Hart {
    /// `information` is the address or the instruction. It is `exact` if `tval` can surely hold it.
    #[cold]
    pub(super) fn exception(&self, cause: Cause, information: u64, exact: bool) -> Exception {
        let (tval, tval_known) = match self.profile.choices.tval.of(cause) {
            Tval::Zero => (0, true),
            Tval::Informative => (information, exact),
            Tval::Unknown => (information, false),
        };
        Exception {
            cause,
            tval,
            certain: true,
            tval_known,
        }
    }

    /// The mode that would handle this exception now.
    pub fn handler_mode(&self, cause: Cause) -> Mode {
        let delegated = self.mode < Mode::Machine && self.medeleg & cause.bit() != 0;
        if delegated {
            Mode::Supervisor
        } else {
            Mode::Machine
        }
    }

    pub fn take_exception(&mut self, exception: Exception) {
        let mode = self.handler_mode(exception.cause);
        self.enter(
            mode,
            exception.cause as u64,
            0,
            exception.tval,
            exception.tval_known,
        );
    }

    /// Takes the interrupt before the instruction at `pc`, whether or not it is pending.
    pub fn take_interrupt(&mut self, interrupt: Interrupt) {
        let delegated = self.mideleg & interrupt.bit() != 0;
        let mode = if delegated {
            Mode::Supervisor
        } else {
            Mode::Machine
        };
        self.enter(
            mode,
            interrupt.cause(self.xlen()),
            4 * interrupt as u64,
            0,
            true,
        );
    }

    /// Copies the CLINT's lines to `mip`, and its time to `time`. `step` does so before a CSR access.
    pub fn sample_clint(&mut self, memory: &Memory) {
        self.drive_inputs(memory.interrupt_lines(self.id), memory.mtime);
    }

    /// Sets `MSIP` and `MTIP` as `lines` has them, and `time`.
    #[inline]
    pub fn drive_inputs(&mut self, lines: u64, time: u64) {
        let driven = Interrupt::MachineSoftware.bit() | Interrupt::MachineTimer.bit();
        self.mip = self.mip & !driven | lines;
        self.time = time;
    }

    /// The interrupts that would be taken now if they were pending, as bits of `mip`.
    #[inline]
    pub fn enabled_interrupts(&self) -> u64 {
        let on =
            |mode: Mode, bit: u64| self.mode < mode || self.mode == mode && self.status & bit != 0;
        let machine = if on(Mode::Machine, MIE) {
            !self.mideleg
        } else {
            0
        };
        let supervisor = if on(Mode::Supervisor, SIE) {
            self.mideleg
        } else {
            0
        };
        self.mie & (machine | supervisor)
    }

    /// Whether a `wfi` has to end now.
    #[inline]
    pub fn is_woken(&self) -> bool {
        self.mip & self.mie != 0
    }

    /// The enabled interrupt in `mip` that comes first.
    #[inline]
    pub fn pending_interrupt(&self) -> Option<Interrupt> {
        if !self.is_woken() {
            return None;
        }
        let ready = self.mip & self.enabled_interrupts();
        let first = |set: u64| {
            Interrupt::ALL
                .into_iter()
                .find(|interrupt| set & interrupt.bit() != 0)
        };
        first(ready & !self.mideleg).or_else(|| first(ready))
    }

    fn enter(&mut self, mode: Mode, cause: u64, vector: u64, tval: u64, tval_known: bool) {
        let status = &mut self.status;
        let (registers, enable, previous) = if mode == Mode::Machine {
            *status = *status & !MPP | (self.mode as u64) << MPP_SHIFT;
            (&mut self.machine, MIE, MPIE)
        } else {
            assign(status, SPP, self.mode != Mode::User);
            (&mut self.supervisor, SIE, SPIE)
        };
        assign(status, previous, *status & enable != 0);
        *status &= !enable;
        (registers.epc, registers.cause) = (self.pc, cause);
        (registers.tval, registers.tval_known) = (tval, tval_known);
        let offset = if registers.tvec & 1 == 1 { vector } else { 0 };
        self.pc = (registers.tvec & !3).wrapping_add(offset) & self.isa.xlen.mask();
        self.mode = mode;
    }

    /// The mode to which `mret` or `sret` would return.
    pub(super) fn previous_mode(&self, from: Mode) -> Mode {
        match from {
            Mode::Machine => {
                Mode::from_bits((self.status & MPP) >> MPP_SHIFT).unwrap_or(Mode::User)
            }
            _ if self.status & SPP != 0 => Mode::Supervisor,
            _ => Mode::User,
        }
    }

    /// Does `mret` or `sret`, and gives the address to go on at.
    pub(super) fn leave(&mut self, from: Mode) -> u64 {
        self.mode = self.previous_mode(from);
        let status = &mut self.status;
        let (epc, enable, previous) = if from == Mode::Machine {
            assign(status, MPP, !self.profile.has_mode(Mode::User));
            (self.machine.epc, MIE, MPIE)
        } else {
            *status &= !SPP;
            (self.supervisor.epc, SIE, SPIE)
        };
        assign(status, enable, *status & previous != 0);
        *status |= previous;
        if self.mode != Mode::Machine {
            *status &= !MPRV;
        }
        epc
    }
}
