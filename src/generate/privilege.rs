//! Leaving M-mode and S-mode. Any trap leads back up.

use super::Draft;
use crate::{
    emit::TrapCsrs,
    isa::{Csr, Inst, Mode, Op, status},
    profile::Feature,
};

impl Draft<'_> {
    /// Returns from a trap that never was, mostly to a lower mode.
    pub(super) fn descend(&mut self) {
        let modes = self.b.profile.modes.all();
        let lower = &modes[usize::from(modes.len() > 1 && self.b.dice.chance(0.9))..];
        let mode = self.b.dice.pick(lower);
        if self.b.mode() == Mode::Machine
            && self.b.pages.is_some()
            && self.wants(Feature::Paging, 0.3)
        {
            let on = self.b.dice.chance(0.8);
            self.switch_paging(on);
        }
        if self.b.mode() != Mode::User && mode <= self.b.mode() {
            self.enter_mode(mode);
        }
    }

    /// Ends the block with an `mret` or `sret` to `mode`, by way of M-mode if need be.
    pub(super) fn enter_mode(&mut self, mode: Mode) {
        let barred = self.b.csr(Csr::MSTATUS) & status::TSR != 0;
        if self.b.mode() == Mode::User || mode == Mode::Machine || barred {
            self.b.climb_to_machine_mode();
        }
        let next = self.b.plan_block(0);
        let inst = self.prepare_return(mode, self.b.code_pc(next.next, mode));
        self.b.reserve(4);
        self.b.pass_control(inst, next);
    }

    /// Sets the CSRs for a return to `pc` in `mode`, and gives the instruction that returns.
    pub(super) fn prepare_return(&mut self, mode: Mode, pc: u64) -> Inst {
        let may_sret = mode != Mode::Machine && self.b.profile.has_mode(Mode::Supervisor);
        let prefers_sret = self.b.dice.chance(0.2);
        let by_sret = self.b.mode() == Mode::Supervisor || may_sret && prefers_sret;
        let (from, op, field, value) = match by_sret {
            true => (
                Mode::Supervisor,
                Op::Sret,
                status::SPP,
                mode as u64 * status::SPP,
            ),
            false => (
                Mode::Machine,
                Op::Mret,
                status::MPP,
                (mode as u64) << status::MPP_SHIFT,
            ),
        };
        let csrs = TrapCsrs::of(from);
        self.b.set_csr_field(csrs.status, field, value);
        self.b.update_csr(Op::Csrrw, csrs.epc, pc);
        Inst::new(op)
    }

    /// Points a mode's trap vector at its firmware, direct or vectored.
    pub(super) fn set_vector(&mut self, mode: Mode) {
        let map = self.b.map;
        let address = if mode == Mode::Machine {
            map.machine_vector
        } else {
            map.supervisor_vector
        };
        let vectored = self.b.profile.choices.vectored && self.b.luck.chance(0.5);
        let value = self.b.code_pc(address, mode) | u64::from(vectored);
        self.b
            .update_csr(Op::Csrrw, TrapCsrs::of(mode).vector, value);
    }

    /// Makes an access from M-mode with the translation and protection of a lower mode.
    pub(super) fn access_as(&mut self, mode: Mode, op: Op, address: u64) {
        let inst = self.prepare_access(op, address);
        self.b.allow_halts(false);
        self.b.set_csr_field(
            Csr::MSTATUS,
            status::MPP,
            (mode as u64) << status::MPP_SHIFT,
        );
        self.b.update_csr(Op::Csrrs, Csr::MSTATUS, status::MPRV);
        self.attempt_then(inst, |g| {
            g.b.update_csr(Op::Csrrc, Csr::MSTATUS, status::MPRV)
        });
        self.b.allow_halts(true);
    }
}
