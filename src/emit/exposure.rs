//! What an interrupt that lands anywhere may have changed on a hart.
//!
//! A hart is *exposed* while its interrupt window is open and `mstatus` lets machine interrupts in.
//! The handler restores all else, but a trap and its `mret` overwrite the CSRs and the fields here.

use super::taint::Taint;
use crate::{
    isa::{Class, Csr, Inst, Interrupt, Mode, Op, status},
    iss::Hart,
    program::InterruptWindow,
};

const OVERWRITTEN_CSRS: [Csr; 4] = [Csr::MEPC, Csr::MCAUSE, Csr::MTVAL, Csr::MINSTRET];
pub(super) const OVERWRITTEN_STATUS: u64 = status::MPP | status::MPIE;

#[derive(Default)]
pub(super) struct Exposure {
    /// The bits of `mie` that the open window needs. Zero while none is open.
    pub sources: u64,
    /// Whether the open window sets `mie.MEIE` on a target that has external lines.
    pub uses_external: bool,
    /// Whether [`OVERWRITTEN_STATUS`] may differ from the ISS's, though the hart is exposed no more.
    pub is_status_overwritten: bool,
    pub windows: Vec<InterruptWindow>,
    /// The instructions that the handler runs if it uses up every budget, for the watchdog.
    pub handler_instructions: u64,
}

impl Exposure {
    pub fn is_open(&self) -> bool {
        self.sources != 0
    }

    pub fn is_exposed(&self, iss: &Hart) -> bool {
        self.is_open() && (iss.mode != Mode::Machine || iss.csr(Csr::MSTATUS) & status::MIE != 0)
    }

    /// The bits of a CSR that are unknown now, beside those that [`Taint`] knows of.
    pub fn unknown_bits(&self, iss: &Hart, csr: Csr) -> u64 {
        match csr {
            Csr::MSTATUS if self.is_status_overwritten || self.is_exposed(iss) => {
                OVERWRITTEN_STATUS
            }
            Csr::MIE if self.uses_external => Interrupt::MachineExternal.bit(),
            _ if OVERWRITTEN_CSRS.contains(&csr) && self.is_exposed(iss) => u64::MAX,
            _ => 0,
        }
    }

    /// Follows an instruction that is about to run. Only a CSR write can end the exposure and keep
    /// what an interrupt has left: a trap to M-mode overwrites it all.
    pub fn before(&mut self, inst: Inst, iss: &Hart, taint: &mut Taint) {
        debug_assert!(
            !self.is_exposed(iss)
                || iss.csr(Csr::MSTATUS) & status::MPRV == 0
                    && (inst.op != Op::Mret || iss.mode != Mode::Machine),
            "code relies on MPP, and has not called `csr::mask_interrupts`"
        );
        if inst.op.class() == Class::Csr && self.is_exposed(iss) {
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
