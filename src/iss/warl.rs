//! WARL (write any, read legal) fields: the CSR values that behave alike on every core that fits
//! the profile.

use super::csr_file::{CsrFile, INHIBIT_CYCLE, INHIBIT_INSTRET, SSTATUS_FIELDS};
use super::envcfg;
use crate::isa::{Cause, Csr, Extension, Interrupt, Mode, Xlen, pmp, rounding, status::*};
use crate::profile::{Misaligned, Paging, Tval, UnstatedKey};

/// The bits of the machine and supervisor interrupts. Other extensions may hardwire the remaining
/// bits to one.
const STANDARD_INTERRUPTS: u64 = 0xaaa;
/// The bits of the S-mode software, timer and external interrupts in `mip` and `mie`.
const SUPERVISOR_INTERRUPTS: u64 = 0x222;

/// The bits of `csr` that a core must read as the ISS does, once the CSR has been written.
/// Timing can still change a value: `minstret` after a waiting loop, `mepc` after an interrupt.
pub fn known_bits(csrs: &CsrFile, csr: Csr) -> u64 {
    let unless = |key, bits: u64| {
        if csrs.profile.is_unknown(key) {
            0
        } else {
            bits
        }
    };
    // `mstatus.FS` is left out, because a core may mark the floating-point state dirty early.
    let status = writable_status(csrs) & !FS | unless(UnstatedKey::Modes, MPP | UXL | SXL);
    let all_if = |known: bool| if known { u64::MAX } else { 0 };
    let bits = match csr {
        _ if csrs.is_hardwired_zero(csr) => u64::MAX,
        _ if !csrs.has(csr) => 0,
        Csr::MSTATUS => status | zero_status_bits(csrs),
        Csr::SSTATUS => status & SSTATUS_FIELDS,
        Csr::MISA => all_if(csrs.profile.choices.misa.is_some()),
        Csr::MTVEC | Csr::STVEC => !1 | unless(UnstatedKey::Direct, 1),
        Csr::MIDELEG => {
            STANDARD_INTERRUPTS & !SUPERVISOR_INTERRUPTS
                | unless(UnstatedKey::Mideleg, SUPERVISOR_INTERRUPTS)
        }
        Csr::MIE | Csr::SIE => STANDARD_INTERRUPTS,
        // `SEIP` is left out, because the platform may drive it too.
        Csr::MIP | Csr::SIP => software_pending_bits(csrs) & !Interrupt::SupervisorExternal.bit(),
        Csr::MCOUNTEREN | Csr::SCOUNTEREN => csrs.profile.choices.counteren,
        Csr::MCOUNTINHIBIT => INHIBIT_CYCLE | INHIBIT_INSTRET,
        Csr::MENVCFG | Csr::MENVCFGH | Csr::SENVCFG => envcfg::known_fields(csrs, csr),
        Csr::MTVAL => all_if(csrs.machine.tval_known),
        Csr::STVAL => all_if(csrs.supervisor.tval_known),
        Csr::MCYCLE | Csr::MCYCLEH | Csr::CYCLE | Csr::CYCLEH | Csr::TIME | Csr::TIMEH => 0,
        Csr::MVENDORID | Csr::MARCHID | Csr::MIMPID => 0,
        _ if csr.pmpaddr_number().is_some() => unless(UnstatedKey::PmpGranularity, u64::MAX),
        _ => u64::MAX,
    };
    bits & csrs.xlen().mask()
}

/// The bits of `mstatus` that must always read as zero. Revision 1 of the generator compares none.
fn zero_status_bits(csrs: &CsrFile) -> u64 {
    match &csrs.profile {
        profile if profile.generator == 1 => 0,
        // An extension that the profile does not describe may use the reserved bits.
        profile if profile.choices.extra_csrs => BIG_ENDIAN,
        _ => BIG_ENDIAN | RESERVED,
    }
}

/// Whether `value` has a MODE that no core supports, so that writing it leaves `satp` unchanged.
pub fn has_reserved_satp_mode(csrs: &CsrFile, value: u64) -> bool {
    csrs.xlen() == Xlen::Rv64 && (1..8).contains(&(value >> 60))
}

/// A value near `raw` whose write to `csr` has the same effect on every core that fits the
/// profile. If `raw` is such a value, it is returned unchanged. The value never locks a PMP
/// region, because only a reset unlocks one.
pub fn legal_write(csrs: &CsrFile, csr: Csr, raw: u64) -> u64 {
    let choices = &csrs.profile.choices;
    let raw = raw & csrs.xlen().mask();
    match csr {
        Csr::FFLAGS => raw & 31,
        Csr::FRM => (raw & 7) % (u64::from(rounding::NEAREST_AWAY) + 1),
        Csr::FCSR => legal_write(csrs, Csr::FRM, raw >> 5) << 5 | raw & 31,
        Csr::MSTATUS => legal_status(csrs, raw),
        Csr::SSTATUS => legal_status(csrs, raw) & SSTATUS_FIELDS,
        Csr::MISA => csrs.read(csr),
        Csr::MEDELEG => raw & choices.medeleg,
        Csr::MIDELEG => raw & choices.mideleg,
        Csr::MIE if csrs.profile.has_mode(Mode::Supervisor) => raw & choices.mie,
        Csr::MIE => raw & choices.mie & !SUPERVISOR_INTERRUPTS,
        Csr::SIE => raw & choices.mie & csrs.mideleg,
        Csr::MIP => raw & software_pending_bits(csrs),
        Csr::SIP => {
            raw & software_pending_bits(csrs) & csrs.mideleg & Interrupt::SupervisorSoftware.bit()
        }
        Csr::MTVEC => legal_tvec(csrs, address_in_ram(csrs, raw)),
        Csr::STVEC => legal_tvec(csrs, valid_address(csrs, raw)),
        Csr::MEPC | Csr::SEPC => valid_address(csrs, raw) & !(csrs.instruction_alignment() - 1),
        Csr::MCAUSE => legal_cause(csrs, raw, Mode::Machine),
        Csr::SCAUSE => legal_cause(csrs, raw, Mode::Supervisor),
        Csr::MTVAL | Csr::STVAL if raw != 0 && tval_holds_addresses(csrs) => {
            valid_address(csrs, raw)
        }
        Csr::MTVAL | Csr::STVAL => 0,
        Csr::MCOUNTEREN | Csr::SCOUNTEREN => raw & choices.counteren,
        Csr::MCOUNTINHIBIT => raw & (INHIBIT_CYCLE | INHIBIT_INSTRET),
        Csr::MENVCFG | Csr::MENVCFGH | Csr::SENVCFG => envcfg::legal_value(csrs, csr, raw),
        Csr::SATP => legal_satp(csrs, raw),
        _ => match (csr.pmpcfg_number(), csr.pmpaddr_number()) {
            (Some(number), _) => {
                let bytes = raw.to_le_bytes();
                u64::from_le_bytes(std::array::from_fn(|i| {
                    csrs.pmp
                        .legal_config(4 * number + i, bytes[i] & !pmp::LOCKED)
                }))
            }
            (_, Some(_)) => csrs.pmp.legal_address(raw),
            _ => raw,
        },
    }
}

/// Whether writing `value` has the same effect on every core that fits the profile.
pub fn is_predictable_write(csrs: &CsrFile, csr: Csr, value: u64) -> bool {
    let ignored = match csr {
        // Writing zero to `UXL` and `SXL` is safe: start-up code does so on every core.
        Csr::MSTATUS | Csr::SSTATUS => {
            1 << (csrs.xlen().bits() - 1) | csrs.xlen_fields() | hardwired_mpp(csrs)
        }
        Csr::MIP => {
            let supervisor = u64::from(csrs.has_supervisor_timer_on());
            Interrupt::MachineSoftware.bit()
                | Interrupt::MachineTimer.bit()
                | (supervisor * Interrupt::SupervisorTimer.bit())
        }
        Csr::SIP => Interrupt::SupervisorTimer.bit() | Interrupt::SupervisorExternal.bit(),
        Csr::MEPC | Csr::SEPC => 1,
        _ if csrs.is_hardwired_zero(csr) => return true,
        Csr::MISA if csrs.profile.choices.misa.is_none() => return false,
        Csr::SATP if has_reserved_satp_mode(csrs, value) => return true,
        _ if csr.pmpcfg_number().is_some() && csrs.profile.choices.pmp_locks => {
            u64::from_le_bytes([pmp::LOCKED; 8])
        }
        _ => 0,
    };
    (legal_write(csrs, csr, value) ^ value) & !ignored == 0
}

/// The bits of `mip` that software sets.
pub fn software_pending_bits(csrs: &CsrFile) -> u64 {
    let mut bits = Interrupt::SupervisorSoftware.bit();
    if !csrs.has_supervisor_timer_on() {
        bits |= Interrupt::SupervisorTimer.bit();
    }
    if csrs.profile.has_mode(Mode::Supervisor) {
        (bits | Interrupt::SupervisorExternal.bit()) & csrs.profile.choices.mie
    } else {
        0
    }
}

/// The mask of the `mstatus` fields that software can write on this core.
fn writable_status(csrs: &CsrFile) -> u64 {
    let profile = &csrs.profile;
    let with = |present: bool, fields: u64| if present { fields } else { 0 };
    MIE | MPIE
        | with(profile.has_mode(Mode::User), MPP | MPRV | TW)
        | with(profile.has_mode(Mode::Supervisor), SIE | SPIE | SPP | TSR)
        | with(profile.paging != Paging::None, SUM | MXR | TVM)
        | with(csrs.isa.has(Extension::F), FS)
}

/// The `mstatus.MPP` field if the core has only M-mode, or else zero.
fn hardwired_mpp(csrs: &CsrFile) -> u64 {
    MPP & !writable_status(csrs)
}

/// A value near `raw` that `mstatus` can hold. An `MPP` that the core lacks becomes M.
fn legal_status(csrs: &CsrFile, raw: u64) -> u64 {
    let previous =
        Mode::from_bits((raw & MPP) >> MPP_SHIFT).filter(|&mode| csrs.profile.has_mode(mode));
    let previous = previous.unwrap_or(Mode::Machine) as u64;
    raw & writable_status(csrs) & !MPP | previous << MPP_SHIFT | csrs.xlen_fields()
}

/// `raw`, wrapped into the range of RAM's addresses.
fn address_in_ram(csrs: &CsrFile, raw: u64) -> u64 {
    let map = &csrs.profile.memory;
    map.ram_base + raw.wrapping_sub(map.ram_base) % map.ram_size
}

/// An address near `raw` that `epc` and `tval` must be able to hold.
fn valid_address(csrs: &CsrFile, raw: u64) -> u64 {
    match csrs.profile.paging {
        _ if csrs.is_hole(raw) || csrs.profile.memory.ram().contains(&raw) => raw,
        Paging::None => address_in_ram(csrs, raw),
        _ => csrs.canonical(raw),
    }
}

/// Whether some exception of this core writes its faulting address to `mtval`.
fn tval_holds_addresses(csrs: &CsrFile) -> bool {
    let tval = &csrs.profile.choices.tval;
    [tval.misaligned, tval.access_fault, tval.page_fault].contains(&Tval::Informative)
}

/// A value near `raw` for `mtvec` or `stvec`, with a mode and an alignment that the core has.
fn legal_tvec(csrs: &CsrFile, raw: u64) -> u64 {
    let choices = &csrs.profile.choices;
    if !choices.direct || choices.vectored && raw & 1 == 1 {
        raw & !(choices.vector_alignment.max(choices.tvec_alignment) - 1) | 1
    } else {
        raw & !(choices.tvec_alignment - 1)
    }
}

/// A value near `raw` that every core's `mcause` or `scause` can hold. The register is required to
/// hold only the causes of traps that `mode` can take.
fn legal_cause(csrs: &CsrFile, raw: u64, mode: Mode) -> u64 {
    let profile = &csrs.profile;
    let possible = |cause: Cause| match cause {
        Cause::IllegalInstruction | Cause::Breakpoint => true,
        Cause::MachineEcall => mode == Mode::Machine,
        Cause::SupervisorEcall => mode == Mode::Machine && profile.has_mode(Mode::Supervisor),
        Cause::UserEcall => profile.has_mode(Mode::User),
        Cause::FetchMisaligned => !csrs.isa.has(Extension::C),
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
        (Some(interrupt), _) if csrs.xlen().signed(raw) < 0 => interrupt.cause(csrs.xlen()),
        (_, Some(cause)) if possible(cause) => cause as u64,
        _ => Cause::IllegalInstruction as u64,
    }
}

/// A value near `raw` that `satp` is sure to hold. Zero if `raw` turns paging off, or if the core
/// has no paging.
fn legal_satp(csrs: &CsrFile, raw: u64) -> u64 {
    let choices = &csrs.profile.choices;
    let (on, asid_shift) = match csrs.xlen() {
        Xlen::Rv32 => (1 << 31, 22),
        Xlen::Rv64 => (8 << 60, 44),
    };
    let fields = ((1 << choices.asid_bits) - 1) << asid_shift
        | ((1 << (choices.physical_address_bits - 12)) - 1);
    if raw & on != 0 && csrs.profile.paging != Paging::None {
        // A core with Sv48, which is mode 9, also has Sv39.
        let sv48 = u64::from(csrs.profile.paging == Paging::Sv48) << 60;
        raw & (on | sv48 | fields)
    } else {
        0
    }
}
