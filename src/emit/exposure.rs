//! Tracks the CSR state that an interrupt at an unknown instruction may have changed on a hart.
//!
//! A hart is *interruptible* while it is in an interrupt window and `mstatus` lets machine
//! interrupts in. The handler restores everything except the CSRs and fields listed here, which the
//! trap and its `mret` overwrite.

use super::taint::Taint;
use crate::{
    isa::{Class, Csr, Inst, Interrupt, Mode, Op, status},
    iss::Hart,
    program::InterruptWindow,
};

/// The CSRs that change when the hart takes an interrupt and runs the handler.
const OVERWRITTEN_CSRS: [Csr; 4] = [Csr::MEPC, Csr::MCAUSE, Csr::MTVAL, Csr::MINSTRET];
/// The fields of `mstatus` that an interrupt and its `mret` overwrite.
pub(super) const OVERWRITTEN_STATUS: u64 = status::MPP | status::MPIE;

/// One hart's interrupt windows (code that may be interrupted anywhere), and what they leave
/// unknown.
#[derive(Default)]
pub(super) struct InterruptExposure {
    /// The bits of `mie` that the current interrupt window needs. Zero outside a window.
    pub sources: u64,
    /// Whether the current window sets `mie.MEIE`, on a target that has external interrupt lines.
    pub uses_external: bool,
    /// Whether an earlier interrupt may have left `MPP` and `MPIE` different from the ISS's.
    pub is_status_overwritten: bool,
    /// The hart's windows so far, in program order.
    pub windows: Vec<InterruptWindow>,
    /// An estimate of the handler's instructions if each window raises all the interrupts that it
    /// may. It lengthens the watchdog's limit.
    pub handler_instructions: u64,
}

impl InterruptExposure {
    /// Whether the hart is inside an interrupt window.
    pub fn is_open(&self) -> bool {
        self.sources != 0
    }

    /// Whether the hart is in an interrupt window, and its mode or `mstatus.MIE` lets machine
    /// interrupts in.
    pub fn is_interruptible(&self, iss: &Hart) -> bool {
        self.is_open() && (iss.mode != Mode::Machine || iss.csr(Csr::MSTATUS) & status::MIE != 0)
    }

    /// The bits of `csr` that an interrupt makes unpredictable now, beyond those that [`Taint`]
    /// tracks.
    pub fn unknown_bits(&self, iss: &Hart, csr: Csr) -> u64 {
        match csr {
            Csr::MSTATUS if self.is_status_overwritten || self.is_interruptible(iss) => {
                OVERWRITTEN_STATUS
            }
            Csr::MIE if self.uses_external => Interrupt::MachineExternal.bit(),
            _ if OVERWRITTEN_CSRS.contains(&csr) && self.is_interruptible(iss) => u64::MAX,
            _ => 0,
        }
    }

    /// Call before `inst` runs. If it is a CSR instruction and the hart is interruptible, this
    /// taints the CSRs that an interrupt overwrites: `inst` may mask interrupts just after one was
    /// taken. A trap to M-mode masks interrupts too, but gives those CSRs known values.
    pub fn before(&mut self, inst: Inst, iss: &Hart, taint: &mut Taint) {
        debug_assert!(
            !self.is_interruptible(iss)
                || iss.csr(Csr::MSTATUS) & status::MPRV == 0
                    && (inst.op != Op::Mret || iss.mode != Mode::Machine),
            "code relies on MPP, and has not called `csr::mask_interrupts`"
        );
        if inst.op.class() == Class::Csr && self.is_interruptible(iss) {
            self.assume_interrupt(taint);
        }
    }

    /// Notes that the hart may just have taken an interrupt, and returned from it.
    pub fn assume_interrupt(&mut self, taint: &mut Taint) {
        self.is_status_overwritten = true;
        for csr in OVERWRITTEN_CSRS {
            taint.set_csr_tainted(csr, true);
        }
    }
}
