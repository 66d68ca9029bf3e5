//! Writes to CSRs, and the privilege checks on CSR instructions.

use super::csr_file::{CsrFile, SSTATUS_FIELDS, lower_half};
use super::warl::{has_reserved_satp_mode, legal_write, software_pending_bits};
use crate::isa::{Csr, Interrupt, Mode, status::*};

/// A CSR access that raises an illegal-instruction exception.
pub struct IllegalAccess {
    /// Whether every core that fits the profile raises the exception.
    pub certain: bool,
}

/// Replaces the bits of `mask` in `word` with those of `value`.
fn merge(word: &mut u64, mask: u64, value: u64) {
    *word = *word & !mask | value & mask;
}

/// Writes a CSR as an instruction would, with no check of privilege. A field that cannot hold
/// its part of `value` gets a legal value.
pub fn write_csr(csrs: &mut CsrFile, csr: Csr, value: u64) {
    if csrs.is_hardwired_zero(csr) {
        return;
    }
    let xlen_mask = csrs.xlen().mask();
    let value = value & xlen_mask;
    let legal = legal_write(csrs, csr, value);
    let epc = value & !(csrs.instruction_alignment() - 1);
    match csr {
        Csr::FFLAGS | Csr::FRM | Csr::FCSR => {
            let fcsr = match csr {
                Csr::FFLAGS => csrs.frm << 5 | value as u8 & 31,
                Csr::FRM => (value as u8) << 5 | csrs.fflags,
                _ => value as u8,
            };
            (csrs.frm, csrs.fflags) = (fcsr >> 5, fcsr & 31);
            csrs.status |= FS;
        }
        Csr::MSTATUS => csrs.status = legal & !(UXL | SXL),
        Csr::SSTATUS => merge(&mut csrs.status, SSTATUS_FIELDS & !UXL, legal),
        Csr::MEDELEG => csrs.medeleg = legal,
        Csr::MIDELEG => csrs.mideleg = legal,
        Csr::MIE => csrs.mie = legal,
        Csr::SIE => merge(&mut csrs.mie, csrs.mideleg, legal),
        Csr::MIP => {
            let writable = software_pending_bits(csrs);
            merge(&mut csrs.mip, writable, legal);
        }
        Csr::SIP => merge(
            &mut csrs.mip,
            csrs.mideleg & Interrupt::SupervisorSoftware.bit(),
            legal,
        ),
        Csr::MTVEC => csrs.machine.tvec = value & !3 | legal & 1,
        Csr::STVEC => csrs.supervisor.tvec = value & !3 | legal & 1,
        Csr::MCOUNTEREN => csrs.machine.counteren = legal,
        Csr::SCOUNTEREN => csrs.supervisor.counteren = legal,
        Csr::MENVCFG => merge(&mut csrs.machine.envcfg, xlen_mask, legal),
        Csr::MENVCFGH => merge(&mut csrs.machine.envcfg, !xlen_mask, legal << 32),
        Csr::SENVCFG => csrs.supervisor.envcfg = legal,
        Csr::STIMECMP => merge(&mut csrs.stimecmp, xlen_mask, value),
        Csr::STIMECMPH => merge(&mut csrs.stimecmp, !xlen_mask, value << 32),
        Csr::MSCRATCH => csrs.machine.scratch = value,
        Csr::SSCRATCH => csrs.supervisor.scratch = value,
        Csr::MEPC => csrs.machine.epc = epc,
        Csr::SEPC => csrs.supervisor.epc = epc,
        Csr::MCAUSE => csrs.machine.cause = value,
        Csr::SCAUSE => csrs.supervisor.cause = value,
        Csr::MTVAL => (csrs.machine.tval, csrs.machine.tval_known) = (value, value == legal),
        Csr::STVAL => (csrs.supervisor.tval, csrs.supervisor.tval_known) = (value, value == legal),
        Csr::SATP if has_reserved_satp_mode(csrs, value) => {}
        Csr::SATP => csrs.satp = legal,
        Csr::MCOUNTINHIBIT => csrs.countinhibit = legal,
        Csr::MCYCLE => merge(&mut csrs.cycle, xlen_mask, value),
        Csr::MCYCLEH => merge(&mut csrs.cycle, !xlen_mask, value << 32),
        Csr::MINSTRET => merge(&mut csrs.instret, xlen_mask, value),
        Csr::MINSTRETH => merge(&mut csrs.instret, !xlen_mask, value << 32),
        _ => {
            if let Some(number) = csr.pmpcfg_number() {
                csrs.pmp
                    .set_configs(4 * number, &value.to_le_bytes()[..csrs.isa.xlen.bytes()]);
            } else if let Some(number) = csr.pmpaddr_number() {
                csrs.pmp.set_address(number, value);
            }
        }
    }
    csrs.compare_supervisor_timer();
}

/// Checks that `mode` may read `csr`, and write it if `writes` is set.
pub fn check_csr_access(
    csrs: &CsrFile,
    mode: Mode,
    csr: Csr,
    writes: bool,
) -> Result<(), IllegalAccess> {
    /// The privilege level that the address of a hypervisor CSR encodes.
    const HYPERVISOR: u8 = 2;
    if writes && csr.is_read_only() || csrs.profile.choices.absent_csrs.contains(&csr) {
        return Err(IllegalAccess { certain: true });
    }
    if csr.level() > mode as u8 {
        return Err(IllegalAccess {
            certain: csr.level() != HYPERVISOR || mode == Mode::User,
        });
    }
    if !csrs.has(csr) && !csrs.is_hardwired_zero(csr) {
        return Err(IllegalAccess { certain: false });
    }
    let (allowed, certain) = match lower_half(csr).unwrap_or(csr) {
        Csr::FFLAGS | Csr::FRM | Csr::FCSR => (csrs.status & FS != 0, true),
        Csr::SATP => (mode == Mode::Machine || csrs.status & TVM == 0, true),
        Csr::STIMECMP | Csr::STIMECMPH if mode != Mode::Machine => {
            let (time, is_on) = (
                1 << (Csr::TIME.0 - Csr::CYCLE.0),
                csrs.has_supervisor_timer_on(),
            );
            (
                is_on && csrs.machine.counteren & time != 0,
                !is_on || csrs.profile.choices.counteren & time != 0,
            )
        }
        counter @ (Csr::CYCLE | Csr::TIME | Csr::INSTRET) => {
            let bit = 1 << (counter.0 - Csr::CYCLE.0);
            let enabled = match mode {
                Mode::Machine => bit,
                Mode::User if csrs.profile.has_mode(Mode::Supervisor) => {
                    csrs.machine.counteren & csrs.supervisor.counteren
                }
                _ => csrs.machine.counteren,
            };
            (
                enabled & bit != 0,
                csrs.profile.choices.counteren & bit != 0,
            )
        }
        _ => (true, true),
    };
    if allowed {
        Ok(())
    } else {
        Err(IllegalAccess { certain })
    }
}
