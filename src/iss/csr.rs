//! Reading and writing CSRs, and who may.

use super::Hart;
use crate::isa::{Csr, Extension, Inst, Interrupt, Mode, Op, Xlen, status::*};
use crate::profile::Paging;

/// The fields of `mstatus` that `sstatus` shows, bar `SD`.
pub(super) const SSTATUS_FIELDS: u64 = SIE | SPIE | SPP | FS | SUM | MXR | UXL;

pub(super) const INHIBIT_CYCLE: u64 = 1;
pub(super) const INHIBIT_INSTRET: u64 = 4;

/// Why a CSR access does not retire.
pub(super) struct Refusal {
    pub certain: bool,
}

fn merge(word: &mut u64, mask: u64, value: u64) {
    *word = *word & !mask | value & mask;
}

/// The lower half of a counter, for the address of its upper half.
fn lower_half(csr: Csr) -> Option<Csr> {
    matches!(
        csr,
        Csr::MCYCLEH | Csr::MINSTRETH | Csr::CYCLEH | Csr::TIMEH | Csr::INSTRETH
    )
    .then_some(Csr(csr.0 & !0x80))
}

impl Hart {
    /// The CSRs that exist by the profile and are modelled, in ascending order.
    pub fn csrs(&self) -> Vec<Csr> {
        let candidates = [
            0x001..0x004,
            0x100..0x181,
            0x300..0x3f0,
            0xb00..0xb03,
            0xb80..0xb83,
            0xc00..0xc03,
            0xc80..0xc83,
            0xf11..0xf15,
        ];
        candidates
            .into_iter()
            .flatten()
            .map(Csr)
            .filter(|&csr| self.has_csr(csr))
            .collect()
    }

    pub fn has_csr(&self, csr: Csr) -> bool {
        let profile = &self.profile;
        let rv32 = self.xlen() == Xlen::Rv32;
        let exists = match csr {
            _ if !profile.has_traps() => false,
            Csr::MSTATUS
            | Csr::MIE
            | Csr::MIP
            | Csr::MTVEC
            | Csr::MSCRATCH
            | Csr::MEPC
            | Csr::MCAUSE
            | Csr::MHARTID => return true,
            Csr::MTVAL | Csr::MISA | Csr::MVENDORID | Csr::MARCHID | Csr::MIMPID => true,
            Csr::FFLAGS | Csr::FRM | Csr::FCSR => self.isa.has(Extension::F),
            Csr::MCOUNTEREN => profile.has_mode(Mode::User),
            Csr::MEDELEG
            | Csr::MIDELEG
            | Csr::SSTATUS
            | Csr::SIE
            | Csr::SIP
            | Csr::STVEC
            | Csr::SSCRATCH
            | Csr::SEPC
            | Csr::SCAUSE
            | Csr::STVAL
            | Csr::SCOUNTEREN => profile.has_mode(Mode::Supervisor),
            Csr::SATP => profile.paging != Paging::None,
            _ => match (csr.pmpcfg_number(), csr.pmpaddr_number(), lower_half(csr)) {
                (Some(number), _, _) => {
                    4 * number < profile.pmp.regions && (rv32 || number % 2 == 0)
                }
                (_, Some(number), _) => number < profile.pmp.regions,
                (_, _, Some(lower)) => rv32 && profile.choices.counters.contains(&lower),
                _ => profile.choices.counters.contains(&csr),
            },
        };
        exists && !profile.choices.absent_csrs.contains(&csr)
    }

    /// The value, with no check of privilege. Zero for a CSR that is not modelled.
    pub fn csr(&self, csr: Csr) -> u64 {
        let value = match csr {
            Csr::FFLAGS => self.fflags.into(),
            Csr::FRM => self.frm.into(),
            Csr::FCSR => (self.frm << 5 | self.fflags).into(),
            Csr::MSTATUS => self.status | self.width_fields() | self.dirty_summary(),
            Csr::SSTATUS => {
                (self.status | self.width_fields()) & SSTATUS_FIELDS | self.dirty_summary()
            }
            Csr::MISA => self.profile.choices.misa.unwrap_or(0),
            Csr::MEDELEG => self.medeleg,
            Csr::MIDELEG => self.mideleg,
            Csr::MIE => self.mie,
            Csr::SIE => self.mie & self.mideleg,
            Csr::MIP => self.mip,
            Csr::SIP => self.mip & self.mideleg,
            Csr::MTVEC => self.machine.tvec,
            Csr::STVEC => self.supervisor.tvec,
            Csr::MCOUNTEREN => self.machine.counteren,
            Csr::SCOUNTEREN => self.supervisor.counteren,
            Csr::MSCRATCH => self.machine.scratch,
            Csr::SSCRATCH => self.supervisor.scratch,
            Csr::MEPC => self.machine.epc,
            Csr::SEPC => self.supervisor.epc,
            Csr::MCAUSE => self.machine.cause,
            Csr::SCAUSE => self.supervisor.cause,
            Csr::MTVAL => self.machine.tval,
            Csr::STVAL => self.supervisor.tval,
            Csr::SATP => self.satp,
            Csr::MCOUNTINHIBIT => self.countinhibit,
            Csr::MCYCLE | Csr::CYCLE => self.cycle,
            Csr::MCYCLEH | Csr::CYCLEH => self.cycle >> 32,
            Csr::MINSTRET | Csr::INSTRET => self.instret,
            Csr::MINSTRETH | Csr::INSTRETH => self.instret >> 32,
            Csr::TIME => self.time,
            Csr::TIMEH => self.time >> 32,
            Csr::MHARTID => self.id as u64,
            _ => match (csr.pmpcfg_number(), csr.pmpaddr_number()) {
                (Some(number), _) => {
                    u64::from_le_bytes(std::array::from_fn(|i| self.pmp.config(4 * number + i)))
                }
                (_, Some(number)) => self.pmp.address(number),
                _ => 0,
            },
        };
        value & self.xlen().mask()
    }

    /// Writes as an instruction would, with no check of privilege. Fields that cannot hold their
    /// part of `value` get a legal one.
    pub fn set_csr(&mut self, csr: Csr, value: u64) {
        let whole = self.xlen().mask();
        let value = value & whole;
        let legal = self.legal_write(csr, value);
        let epc = value & !(self.instruction_alignment() - 1);
        match csr {
            Csr::FFLAGS | Csr::FRM | Csr::FCSR => {
                let fcsr = match csr {
                    Csr::FFLAGS => self.frm << 5 | value as u8 & 31,
                    Csr::FRM => (value as u8) << 5 | self.fflags,
                    _ => value as u8,
                };
                (self.frm, self.fflags) = (fcsr >> 5, fcsr & 31);
                self.status |= FS;
            }
            Csr::MSTATUS => self.status = legal & !(UXL | SXL),
            Csr::SSTATUS => merge(&mut self.status, SSTATUS_FIELDS & !UXL, legal),
            Csr::MEDELEG => self.medeleg = legal,
            Csr::MIDELEG => self.mideleg = legal,
            Csr::MIE => self.mie = legal,
            Csr::SIE => merge(&mut self.mie, self.mideleg, legal),
            Csr::MIP => {
                let writable = self.software_pending_bits();
                merge(&mut self.mip, writable, legal);
            }
            Csr::SIP => merge(
                &mut self.mip,
                self.mideleg & Interrupt::SupervisorSoftware.bit(),
                legal,
            ),
            Csr::MTVEC => self.machine.tvec = value & !3 | legal & 1,
            Csr::STVEC => self.supervisor.tvec = value & !3 | legal & 1,
            Csr::MCOUNTEREN => self.machine.counteren = legal,
            Csr::SCOUNTEREN => self.supervisor.counteren = legal,
            Csr::MSCRATCH => self.machine.scratch = value,
            Csr::SSCRATCH => self.supervisor.scratch = value,
            Csr::MEPC => self.machine.epc = epc,
            Csr::SEPC => self.supervisor.epc = epc,
            Csr::MCAUSE => self.machine.cause = value,
            Csr::SCAUSE => self.supervisor.cause = value,
            Csr::MTVAL => (self.machine.tval, self.machine.tval_known) = (value, value == legal),
            Csr::STVAL => {
                (self.supervisor.tval, self.supervisor.tval_known) = (value, value == legal)
            }
            Csr::SATP => self.satp = legal,
            Csr::MCOUNTINHIBIT => self.countinhibit = legal,
            Csr::MCYCLE => merge(&mut self.cycle, whole, value),
            Csr::MCYCLEH => merge(&mut self.cycle, !whole, value << 32),
            Csr::MINSTRET => merge(&mut self.instret, whole, value),
            Csr::MINSTRETH => merge(&mut self.instret, !whole, value << 32),
            _ => {
                if let Some(number) = csr.pmpcfg_number() {
                    self.pmp
                        .set_configs(4 * number, &value.to_le_bytes()[..self.isa.xlen.bytes()]);
                } else if let Some(number) = csr.pmpaddr_number() {
                    self.pmp.set_address(number, value);
                }
            }
        }
    }

    /// `UXL` and `SXL`, which say 64 bits for each mode that an RV64 core has.
    pub(super) fn width_fields(&self) -> u64 {
        let field = |mode, at: u32| {
            if self.profile.has_mode(mode) {
                2 << at
            } else {
                0
            }
        };
        (field(Mode::User, 32) | field(Mode::Supervisor, 34)) & self.xlen().mask()
    }

    pub(super) fn dirty_summary(&self) -> u64 {
        u64::from(self.status & FS == FS) << (self.xlen().bits() - 1)
    }

    /// What a CSR instruction writes, if it writes.
    pub(super) fn value_to_write(&self, inst: Inst, csr: Csr) -> Option<u64> {
        let operand = if inst.op.rs1().is_some() {
            self.x[inst.rs1.index()]
        } else {
            inst.rs1.0.into()
        };
        inst.writes_csr().then(|| match inst.op {
            Op::Csrrw | Op::Csrrwi => operand,
            Op::Csrrs | Op::Csrrsi => self.csr(csr) | operand,
            _ => self.csr(csr) & !operand,
        })
    }

    pub(super) fn check_csr_access(&self, csr: Csr, writes: bool) -> Result<(), Refusal> {
        const HYPERVISOR: u8 = 2;
        if writes && csr.is_read_only() || self.profile.choices.absent_csrs.contains(&csr) {
            return Err(Refusal { certain: true });
        }
        if csr.level() > self.mode as u8 {
            return Err(Refusal {
                certain: csr.level() != HYPERVISOR || self.mode == Mode::User,
            });
        }
        if !self.has_csr(csr) {
            return Err(Refusal { certain: false });
        }
        let (allowed, certain) = match lower_half(csr).unwrap_or(csr) {
            Csr::FFLAGS | Csr::FRM | Csr::FCSR => (self.status & FS != 0, true),
            Csr::SATP => (self.mode == Mode::Machine || self.status & TVM == 0, true),
            counter @ (Csr::CYCLE | Csr::TIME | Csr::INSTRET) => {
                let bit = 1 << (counter.0 - Csr::CYCLE.0);
                let enabled = match self.mode {
                    Mode::Machine => bit,
                    Mode::User if self.profile.has_mode(Mode::Supervisor) => {
                        self.machine.counteren & self.supervisor.counteren
                    }
                    _ => self.machine.counteren,
                };
                (
                    enabled & bit != 0,
                    self.profile.choices.counteren & bit != 0,
                )
            }
            _ => (true, true),
        };
        if allowed {
            Ok(())
        } else {
            Err(Refusal { certain })
        }
    }
}
