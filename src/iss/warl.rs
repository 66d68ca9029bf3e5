//! Which CSR values the manual and the profile settle, for writing and for reading.

use super::Hart;
use super::csr::{INHIBIT_CYCLE, INHIBIT_INSTRET, SSTATUS_FIELDS};
use crate::isa::{Cause, Csr, Extension, Interrupt, Mode, Xlen, pmp, rounding, status::*};
use crate::profile::{Misaligned, Paging, Tval};

/// The machine and supervisor interrupts. Other extensions may fix the remaining bits at one.
const STANDARD_INTERRUPTS: u64 = 0xaaa;
const SUPERVISOR_INTERRUPTS: u64 = 0x222;

impl Hart {
    /// The bits of a read that must equal [`Hart::csr`] now, once the CSR has been written.
    /// Timing can still spoil a value: `minstret` after a waiting loop, `mepc` after an interrupt.
    pub fn known_bits(&self, csr: Csr) -> u64 {
        // A core may mark the floating-point state dirty early.
        let status = self.writable_status() & !FS | MPP | UXL | SXL;
        let all_if = |known: bool| if known { u64::MAX } else { 0 };
        let bits = match csr {
            _ if !self.has_csr(csr) => 0,
            Csr::MSTATUS => status,
            Csr::SSTATUS => status & SSTATUS_FIELDS,
            Csr::MISA => all_if(self.profile.choices.misa.is_some()),
            Csr::MIDELEG | Csr::MIE | Csr::SIE => STANDARD_INTERRUPTS,
            Csr::MIP | Csr::SIP => self.software_pending_bits(),
            Csr::MCOUNTEREN | Csr::SCOUNTEREN => self.profile.choices.counteren,
            Csr::MCOUNTINHIBIT => INHIBIT_CYCLE | INHIBIT_INSTRET,
            Csr::MTVAL => all_if(self.machine.tval_known),
            Csr::STVAL => all_if(self.supervisor.tval_known),
            Csr::MCYCLE | Csr::MCYCLEH | Csr::CYCLE | Csr::CYCLEH | Csr::TIME | Csr::TIMEH => 0,
            Csr::MVENDORID | Csr::MARCHID | Csr::MIMPID => 0,
            _ => u64::MAX,
        };
        bits & self.xlen().mask()
    }

    /// A value near `raw` that has the same effect on every core that fits the profile.
    /// A value that is such already stays as it is. It never locks a PMP region: only reset undoes that.
    pub fn legal_write(&self, csr: Csr, raw: u64) -> u64 {
        let choices = &self.profile.choices;
        let raw = raw & self.xlen().mask();
        match csr {
            Csr::FFLAGS => raw & 31,
            Csr::FRM => (raw & 7) % (u64::from(rounding::NEAREST_AWAY) + 1),
            Csr::FCSR => self.legal_write(Csr::FRM, raw >> 5) << 5 | raw & 31,
            Csr::MSTATUS => self.legal_status(raw),
            Csr::SSTATUS => self.legal_status(raw) & SSTATUS_FIELDS,
            Csr::MISA => self.csr(csr),
            Csr::MEDELEG => raw & choices.medeleg,
            Csr::MIDELEG => raw & choices.mideleg,
            Csr::MIE if self.profile.has_mode(Mode::Supervisor) => raw & choices.mie,
            Csr::MIE => raw & choices.mie & !SUPERVISOR_INTERRUPTS,
            Csr::SIE => raw & choices.mie & self.mideleg,
            Csr::MIP => raw & self.software_pending_bits(),
            Csr::SIP => {
                raw & self.software_pending_bits()
                    & self.mideleg
                    & Interrupt::SupervisorSoftware.bit()
            }
            Csr::MTVEC => self.legal_tvec(self.address_in_ram(raw)),
            Csr::STVEC => self.legal_tvec(self.valid_address(raw)),
            Csr::MEPC | Csr::SEPC => self.valid_address(raw) & !(self.instruction_alignment() - 1),
            Csr::MCAUSE => self.legal_cause(raw, Mode::Machine),
            Csr::SCAUSE => self.legal_cause(raw, Mode::Supervisor),
            Csr::MTVAL | Csr::STVAL if raw != 0 && self.tval_holds_addresses() => {
                self.valid_address(raw)
            }
            Csr::MTVAL | Csr::STVAL => 0,
            Csr::MCOUNTEREN | Csr::SCOUNTEREN => raw & choices.counteren,
            Csr::MCOUNTINHIBIT => raw & (INHIBIT_CYCLE | INHIBIT_INSTRET),
            Csr::SATP => self.legal_satp(raw),
            _ => match (csr.pmpcfg_number(), csr.pmpaddr_number()) {
                (Some(number), _) => {
                    let bytes = raw.to_le_bytes();
                    u64::from_le_bytes(std::array::from_fn(|i| {
                        self.pmp
                            .legal_config(4 * number + i, bytes[i] & !pmp::LOCKED)
                    }))
                }
                (_, Some(_)) => self.pmp.legal_address(raw),
                _ => raw,
            },
        }
    }

    /// Whether writing `value` has the same effect on every core that fits the profile.
    pub(super) fn is_settled_write(&self, csr: Csr, value: u64) -> bool {
        let ignored = match csr {
            // Start-up code everywhere writes zero to the width fields.
            Csr::MSTATUS | Csr::SSTATUS => {
                1 << (self.xlen().bits() - 1) | self.width_fields() | self.fixed_previous_mode()
            }
            Csr::MIP => Interrupt::MachineSoftware.bit() | Interrupt::MachineTimer.bit(),
            Csr::SIP => Interrupt::SupervisorTimer.bit(),
            Csr::MEPC | Csr::SEPC => 1,
            Csr::MISA if self.profile.choices.misa.is_none() => return false,
            _ => 0,
        };
        (self.legal_write(csr, value) ^ value) & !ignored == 0
    }

    #[inline]
    pub(super) fn instruction_alignment(&self) -> u64 {
        if self.isa.has(Extension::C) { 2 } else { 4 }
    }

    /// The bits of `mip` that only software sets.
    pub(super) fn software_pending_bits(&self) -> u64 {
        let bits = Interrupt::SupervisorSoftware.bit() | Interrupt::SupervisorTimer.bit();
        if self.profile.has_mode(Mode::Supervisor) {
            bits & self.profile.choices.mie
        } else {
            0
        }
    }

    fn writable_status(&self) -> u64 {
        let profile = &self.profile;
        let with = |present: bool, fields: u64| if present { fields } else { 0 };
        MIE | MPIE
            | with(profile.has_mode(Mode::User), MPP | MPRV | TW)
            | with(profile.has_mode(Mode::Supervisor), SIE | SPIE | SPP | TSR)
            | with(profile.paging != Paging::None, SUM | MXR | TVM)
            | with(self.isa.has(Extension::F), FS)
    }

    fn fixed_previous_mode(&self) -> u64 {
        MPP & !self.writable_status()
    }

    fn legal_status(&self, raw: u64) -> u64 {
        let previous =
            Mode::from_bits((raw & MPP) >> MPP_SHIFT).filter(|&mode| self.profile.has_mode(mode));
        let previous = previous.unwrap_or(Mode::Machine) as u64;
        raw & self.writable_status() & !MPP | previous << MPP_SHIFT | self.width_fields()
    }

    fn address_in_ram(&self, raw: u64) -> u64 {
        let map = &self.profile.memory;
        map.ram_base + raw.wrapping_sub(map.ram_base) % map.ram_size
    }

    /// An address that `epc` and `tval` must be able to hold.
    fn valid_address(&self, raw: u64) -> u64 {
        match self.profile.paging {
            _ if self.is_hole(raw) || self.profile.memory.ram().contains(&raw) => raw,
            Paging::None => self.address_in_ram(raw),
            _ => self.canonical(raw),
        }
    }

    fn tval_holds_addresses(&self) -> bool {
        let tval = &self.profile.choices.tval;
        [tval.misaligned, tval.access_fault, tval.page_fault].contains(&Tval::Informative)
    }

    fn legal_tvec(&self, raw: u64) -> u64 {
        let choices = &self.profile.choices;
        if choices.vectored && raw & 1 == 1 {
            raw & !(choices.vector_alignment.max(choices.tvec_alignment) - 1) | 1
        } else {
            raw & !(choices.tvec_alignment - 1)
        }
    }

    /// A cause register need hold only the causes that can reach it.
    fn legal_cause(&self, raw: u64, mode: Mode) -> u64 {
        let profile = &self.profile;
        let possible = |cause: Cause| match cause {
            Cause::IllegalInstruction | Cause::Breakpoint => true,
            Cause::MachineEcall => mode == Mode::Machine,
            Cause::SupervisorEcall => mode == Mode::Machine && profile.has_mode(Mode::Supervisor),
            Cause::UserEcall => profile.has_mode(Mode::User),
            Cause::FetchMisaligned => !self.isa.has(Extension::C),
            Cause::LoadMisaligned | Cause::StoreMisaligned => {
                profile.choices.misaligned == Misaligned::Trap
            }
            Cause::FetchAccessFault | Cause::LoadAccessFault | Cause::StoreAccessFault => {
                mode == Mode::Machine && profile.memory.hole.is_some()
            }
            Cause::FetchPageFault | Cause::LoadPageFault | Cause::StorePageFault => {
                profile.paging != Paging::None
            }
        };
        let interrupts = if mode == Mode::Machine {
            profile.choices.mie
        } else {
            profile.choices.mideleg
        };
        let interrupt = Interrupt::ALL
            .into_iter()
            .find(|i| i.bit() & interrupts != 0 && *i as u64 == raw & 15);
        match (interrupt, Cause::from_code(raw & 15)) {
            _ if raw == 0 => 0,
            (Some(interrupt), _) if self.xlen().signed(raw) < 0 => interrupt.cause(self.xlen()),
            (_, Some(cause)) if possible(cause) => cause as u64,
            _ => Cause::IllegalInstruction as u64,
        }
    }

    fn legal_satp(&self, raw: u64) -> u64 {
        let choices = &self.profile.choices;
        let (on, asid_shift) = match self.xlen() {
            Xlen::Rv32 => (1 << 31, 22),
            Xlen::Rv64 => (8 << 60, 44),
        };
        let fields = ((1 << choices.asid_bits) - 1) << asid_shift
            | ((1 << (choices.physical_address_bits - 12)) - 1);
        if raw & on != 0 && self.profile.paging != Paging::None {
            raw & (on | fields)
        } else {
            0
        }
    }
}
