//! The CSRs of a hart: which ones exist, and what they hold.

use std::sync::Arc;

use super::{access::PAGE, pmp::Pmp};
use crate::isa::{
    Csr, Extension, Interrupt, Isa, Mode, Xlen, envcfg::STCE, sign_extend, status::*,
};
use crate::profile::{Paging, Profile};

/// The fields of `mstatus` that `sstatus` shows, except `SD`.
pub const SSTATUS_FIELDS: u64 = SIE | SPIE | SPP | FS | SUM | MXR | UXL;

/// `mcountinhibit.CY`.
pub const INHIBIT_CYCLE: u64 = 1;

/// `mcountinhibit.IR`.
pub const INHIBIT_INSTRET: u64 = 4;

/// The CSR that holds a counter's lower half, if `csr` holds its upper half.
pub fn lower_half(csr: Csr) -> Option<Csr> {
    matches!(
        csr,
        Csr::MCYCLEH | Csr::MINSTRETH | Csr::CYCLEH | Csr::TIMEH | Csr::INSTRETH
    )
    .then_some(Csr(csr.0 & !0x80))
}

/// The CSRs that M-mode and S-mode each have one of.
#[derive(Clone, Copy, Debug, Default)]
pub struct TrapRegisters {
    pub tvec: u64,
    pub scratch: u64,
    pub epc: u64,
    pub cause: u64,
    pub tval: u64,
    /// Whether every core that fits the profile holds this value of `tval`.
    pub tval_known: bool,
    /// `mcounteren` or `scounteren`.
    pub counteren: u64,
    pub envcfg: u64,
}

/// The privileged state of one hart, with the profile that says how the state behaves.
#[derive(Clone, Debug)]
pub struct CsrFile {
    pub hart_id: usize,
    pub isa: Isa,
    pub profile: Arc<Profile>,
    /// `mstatus`, without the fields that are fixed or derived.
    pub status: u64,
    /// `mtvec`, `mepc` and the other CSRs of M-mode that S-mode has too.
    pub machine: TrapRegisters,
    /// `stvec`, `sepc` and the other CSRs of S-mode that M-mode has too.
    pub supervisor: TrapRegisters,
    pub medeleg: u64,
    pub mideleg: u64,
    pub mie: u64,
    pub mip: u64,
    pub satp: u64,
    /// The `pmpcfg` and `pmpaddr` registers.
    pub pmp: Pmp,
    pub fflags: u8,
    pub frm: u8,
    pub cycle: u64,
    pub instret: u64,
    pub time: u64,
    pub stimecmp: u64,
    pub countinhibit: u64,
}

impl CsrFile {
    pub fn new(profile: &Profile, hart_id: usize) -> CsrFile {
        let only_machine = !profile.has_mode(Mode::User);
        CsrFile {
            hart_id,
            isa: profile.isa,
            profile: Arc::new(profile.clone()),
            status: if only_machine { MPP } else { 0 },
            machine: TrapRegisters::default(),
            supervisor: TrapRegisters::default(),
            medeleg: 0,
            mideleg: 0,
            mie: 0,
            mip: 0,
            satp: 0,
            pmp: Pmp::new(profile),
            fflags: 0,
            frm: 0,
            cycle: 0,
            instret: 0,
            time: 0,
            stimecmp: 0,
            countinhibit: 0,
        }
    }

    #[inline]
    pub fn xlen(&self) -> Xlen {
        self.isa.xlen
    }

    /// The modelled CSRs that the profile says exist, in ascending order.
    pub fn implemented(&self) -> Vec<Csr> {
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
            .filter(|&csr| self.has(csr))
            .collect()
    }

    /// Whether `csr` is modelled, and the profile says that it exists.
    pub fn has(&self, csr: Csr) -> bool {
        let profile = &self.profile;
        let rv32 = self.xlen() == Xlen::Rv32;
        let has_block_operations =
            || self.isa.has(Extension::Zicbom) || self.isa.has(Extension::Zicboz);
        let exists = match csr {
            _ if !profile.has_traps() => false,
            Csr::MSTATUS
            | Csr::MIE
            | Csr::MIP
            | Csr::MTVEC
            | Csr::MEPC
            | Csr::MCAUSE
            | Csr::MHARTID => return true,
            Csr::MSCRATCH
            | Csr::MTVAL
            | Csr::MISA
            | Csr::MVENDORID
            | Csr::MARCHID
            | Csr::MIMPID => true,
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
            Csr::STIMECMP => self.isa.has(Extension::Sstc) && profile.has_mode(Mode::Supervisor),
            Csr::STIMECMPH | Csr::MENVCFGH => rv32 && self.has(Csr::STIMECMP),
            // A core with none of these extensions may have `menvcfg` too, but the ISS models none
            // of its fields, and so treats it as absent.
            Csr::MENVCFG => {
                has_block_operations() && profile.has_mode(Mode::User) || self.has(Csr::STIMECMP)
            }
            Csr::SENVCFG => has_block_operations() && profile.has_mode(Mode::Supervisor),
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

    /// Whether `csr` is one of the profile's `zero_csrs`. A CSR that is modelled never is.
    pub fn is_hardwired_zero(&self, csr: Csr) -> bool {
        let profile = &self.profile;
        profile.generator > 1 && profile.choices.zero_csrs.contains(&csr) && !self.has(csr)
    }

    /// A CSR's value, with no check of privilege. A CSR that is not modelled reads as zero.
    pub fn read(&self, csr: Csr) -> u64 {
        let value = match csr {
            Csr::FFLAGS => self.fflags.into(),
            Csr::FRM => self.frm.into(),
            Csr::FCSR => (self.frm << 5 | self.fflags).into(),
            Csr::MSTATUS => self.status | self.xlen_fields() | self.sd_bit(),
            Csr::SSTATUS => (self.status | self.xlen_fields()) & SSTATUS_FIELDS | self.sd_bit(),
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
            Csr::MENVCFG => self.machine.envcfg,
            Csr::MENVCFGH => self.machine.envcfg >> 32,
            Csr::SENVCFG => self.supervisor.envcfg,
            Csr::STIMECMP => self.stimecmp,
            Csr::STIMECMPH => self.stimecmp >> 32,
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
            Csr::MHARTID => self.hart_id as u64,
            _ if self.is_hardwired_zero(csr) => 0,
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

    /// Whether `stimecmp` drives `mip.STIP`, which software then cannot write.
    #[inline]
    pub fn has_supervisor_timer_on(&self) -> bool {
        self.machine.envcfg & STCE != 0
    }

    /// Updates `mip.STIP` after a change of `time`, `stimecmp` or `menvcfg`.
    #[inline]
    pub fn compare_supervisor_timer(&mut self) {
        if self.has_supervisor_timer_on() {
            let bit = Interrupt::SupervisorTimer.bit();
            self.mip = self.mip & !bit | (bit * u64::from(self.time >= self.stimecmp));
        }
    }

    /// `UXL` and `SXL`, which say 64 bits for each mode that an RV64 core has.
    pub fn xlen_fields(&self) -> u64 {
        let field = |mode, at: u32| {
            if self.profile.has_mode(mode) {
                2 << at
            } else {
                0
            }
        };
        (field(Mode::User, 32) | field(Mode::Supervisor, 34)) & self.xlen().mask()
    }

    /// `mstatus.SD`, which is set while the floating-point state is dirty.
    fn sd_bit(&self) -> u64 {
        u64::from(self.status & FS == FS) << (self.xlen().bits() - 1)
    }

    /// The alignment of instructions in bytes: 2 with the C extension, and else 4.
    #[inline]
    pub fn instruction_alignment(&self) -> u64 {
        if self.isa.has(Extension::C) { 2 } else { 4 }
    }

    /// The mode to which `mret` (`from` is M) or `sret` (`from` is S) would return.
    pub fn previous_mode(&self, from: Mode) -> Mode {
        match from {
            Mode::Machine => {
                Mode::from_bits((self.status & MPP) >> MPP_SHIFT).unwrap_or(Mode::User)
            }
            _ if self.status & SPP != 0 => Mode::Supervisor,
            _ => Mode::User,
        }
    }

    /// Whether accesses in `mode` go through the page tables.
    #[inline]
    pub fn is_translated(&self, mode: Mode) -> bool {
        mode != Mode::Machine && self.satp >> (self.xlen().bits() - 1) != 0
    }

    /// The ASID field of `satp`.
    #[inline]
    pub fn asid(&self) -> u64 {
        match self.xlen() {
            Xlen::Rv32 => self.satp >> 22 & 0x1ff,
            Xlen::Rv64 => self.satp >> 44 & 0xffff,
        }
    }

    /// The width of a virtual address under the paging mode in `satp`. With paging off, it is that
    /// of Sv32 on RV32 and of Sv39 on RV64.
    #[inline]
    pub fn virtual_address_bits(&self) -> u32 {
        match self.xlen() {
            Xlen::Rv32 => 32,
            Xlen::Rv64 if self.satp >> 60 == 9 => 48,
            Xlen::Rv64 => 39,
        }
    }

    /// `address` sign-extended from its highest translated bit. On RV32 it is unchanged.
    pub fn canonical(&self, address: u64) -> u64 {
        sign_extend(address, self.virtual_address_bits()) as u64 & self.xlen().mask()
    }

    /// Whether `address` is in the profile's `memory.hole`, where every access faults.
    pub fn is_hole(&self, address: u64) -> bool {
        self.profile.memory.hole == Some(address & !(PAGE - 1))
    }
}
