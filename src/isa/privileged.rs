//! Modes, trap causes and bit fields of the privileged architecture, version 1.12.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::xlen::Xlen;

/// A privilege mode, numbered as in `mstatus.MPP`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    User = 0,
    Supervisor = 1,
    Machine = 3,
}

impl Mode {
    /// The mode that a value of `mstatus.MPP` stands for. `None` for the reserved value.
    pub const fn from_bits(bits: u64) -> Option<Mode> {
        match bits {
            0 => Some(Mode::User),
            1 => Some(Mode::Supervisor),
            3 => Some(Mode::Machine),
            _ => None,
        }
    }
}

/// The cause of a synchronous exception, numbered as in `mcause`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    FetchMisaligned = 0,
    FetchAccessFault = 1,
    IllegalInstruction = 2,
    Breakpoint = 3,
    LoadMisaligned = 4,
    LoadAccessFault = 5,
    StoreMisaligned = 6,
    StoreAccessFault = 7,
    UserEcall = 8,
    SupervisorEcall = 9,
    MachineEcall = 11,
    FetchPageFault = 12,
    LoadPageFault = 13,
    StorePageFault = 15,
}

impl Cause {
    /// Every cause, with the name under which it is printed.
    const NAMED: [(Cause, &str); 14] = [
        (Cause::FetchMisaligned, "misaligned fetch"),
        (Cause::FetchAccessFault, "fetch access fault"),
        (Cause::IllegalInstruction, "illegal instruction"),
        (Cause::Breakpoint, "breakpoint"),
        (Cause::LoadMisaligned, "misaligned load"),
        (Cause::LoadAccessFault, "load access fault"),
        (Cause::StoreMisaligned, "misaligned store"),
        (Cause::StoreAccessFault, "store access fault"),
        (Cause::UserEcall, "ecall from U-mode"),
        (Cause::SupervisorEcall, "ecall from S-mode"),
        (Cause::MachineEcall, "ecall from M-mode"),
        (Cause::FetchPageFault, "fetch page fault"),
        (Cause::LoadPageFault, "load page fault"),
        (Cause::StorePageFault, "store page fault"),
    ];

    pub fn all() -> impl Iterator<Item = Cause> {
        Cause::NAMED.into_iter().map(|(cause, _)| cause)
    }

    /// The exception that a value of `mcause` stands for.
    pub fn from_code(code: u64) -> Option<Cause> {
        Cause::all().find(|&cause| cause as u64 == code)
    }

    /// The exception's bit in `medeleg`.
    pub const fn bit(self) -> u64 {
        1 << self as u32
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = Cause::NAMED.iter().find(|(cause, _)| cause == self);
        f.pad(named.map_or("", |(_, name)| name))
    }
}

/// An interrupt, numbered as in `mcause` and `mip`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Interrupt {
    SupervisorSoftware = 1,
    MachineSoftware = 3,
    SupervisorTimer = 5,
    MachineTimer = 7,
    SupervisorExternal = 9,
    MachineExternal = 11,
}

impl Interrupt {
    /// Every interrupt, highest priority first.
    pub const ALL: [Interrupt; 6] = [
        Interrupt::MachineExternal,
        Interrupt::MachineSoftware,
        Interrupt::MachineTimer,
        Interrupt::SupervisorExternal,
        Interrupt::SupervisorSoftware,
        Interrupt::SupervisorTimer,
    ];

    /// The interrupt's bit in `mip`, `mie` and `mideleg`.
    pub const fn bit(self) -> u64 {
        1 << self as u32
    }

    /// The value of `mcause` when the interrupt is taken.
    pub const fn cause(self, xlen: Xlen) -> u64 {
        1 << (xlen.bits() - 1) | self as u64
    }
}

impl fmt::Display for Interrupt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Interrupt::SupervisorSoftware => "supervisor software interrupt",
            Interrupt::MachineSoftware => "machine software interrupt",
            Interrupt::SupervisorTimer => "supervisor timer interrupt",
            Interrupt::MachineTimer => "machine timer interrupt",
            Interrupt::SupervisorExternal => "supervisor external interrupt",
            Interrupt::MachineExternal => "machine external interrupt",
        })
    }
}

/// The fields of `mstatus`.
pub mod status {
    pub const SIE: u64 = 1 << 1;
    pub const MIE: u64 = 1 << 3;
    pub const SPIE: u64 = 1 << 5;
    pub const MPIE: u64 = 1 << 7;
    pub const SPP: u64 = 1 << 8;
    pub const MPP_SHIFT: u32 = 11;
    pub const MPP: u64 = 3 << MPP_SHIFT;
    pub const FS: u64 = 3 << 13;
    pub const MPRV: u64 = 1 << 17;
    pub const SUM: u64 = 1 << 18;
    pub const MXR: u64 = 1 << 19;
    pub const TVM: u64 = 1 << 20;
    pub const TW: u64 = 1 << 21;
    pub const TSR: u64 = 1 << 22;
    pub const UXL: u64 = 3 << 32;
    pub const SXL: u64 = 3 << 34;
    /// `UBE`, `SBE` and `MBE`, which are zero while every mode is little-endian.
    pub const BIG_ENDIAN: u64 = 1 << 6 | 3 << 36;
    /// The bits that no standard extension has ever used.
    pub const RESERVED: u64 = 0x3f << 25 | 1 << 40 | 0xf_ffff << 43;
}

/// The fields of `menvcfg`. `senvcfg` has all but `STCE`, which on RV32 is in `menvcfgh`.
pub mod envcfg {
    /// `cbo.inval` in a lower mode: 0 traps, [`CBIE_FLUSH`] flushes, and all ones invalidates.
    pub const CBIE: u64 = 3 << 4;
    /// The value of the `CBIE` field with which `cbo.inval` flushes its block.
    pub const CBIE_FLUSH: u64 = 1 << 4;
    /// Allows `cbo.clean` and `cbo.flush` in a lower mode.
    pub const CBCFE: u64 = 1 << 6;
    /// Allows `cbo.zero` in a lower mode.
    pub const CBZE: u64 = 1 << 7;
    /// Enables `stimecmp`, the S-mode timer of Sstc.
    pub const STCE: u64 = 1 << 63;
}

/// The bits of a page-table entry.
pub mod pte {
    /// The valid bit of a page-table entry.
    pub const V: u64 = 1;
    /// The read permission of a page-table entry.
    pub const R: u64 = 1 << 1;
    /// The write permission of a page-table entry.
    pub const W: u64 = 1 << 2;
    /// The execute permission of a page-table entry.
    pub const X: u64 = 1 << 3;
    /// The bit that makes a page a user page.
    pub const U: u64 = 1 << 4;
    /// The bit that makes a mapping global to all address spaces.
    pub const G: u64 = 1 << 5;
    /// The accessed bit of a page-table entry.
    pub const A: u64 = 1 << 6;
    /// The dirty bit of a page-table entry.
    pub const D: u64 = 1 << 7;
    /// The two bits that are left to software.
    pub const RSW: u64 = 3 << 8;
    /// The upper bits of an RV64 entry that no standard extension uses.
    pub const RESERVED: u64 = 0x1f << 54;
    /// The bit at which a page-table entry's physical page number starts.
    pub const PPN_SHIFT: u32 = 10;
    /// All bits below the page number.
    pub const FLAGS: u64 = (1 << PPN_SHIFT) - 1;
}

/// The fields of a PMP region's configuration byte.
pub mod pmp {
    /// The read permission of a PMP entry.
    pub const R: u8 = 1;
    /// The write permission of a PMP entry.
    pub const W: u8 = 1 << 1;
    /// The execute permission of a PMP entry.
    pub const X: u8 = 1 << 2;
    pub const TOR: u8 = 1 << 3;
    pub const NA4: u8 = 2 << 3;
    pub const NAPOT: u8 = 3 << 3;
    /// The A (address-matching) field: `TOR`, `NA4` or `NAPOT`, or 0 for off.
    pub const MATCHING: u8 = 3 << 3;
    /// The L bit, which locks a PMP entry until reset and applies it to M-mode too.
    pub const LOCKED: u8 = 1 << 7;
}
