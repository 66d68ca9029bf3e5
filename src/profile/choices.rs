//! The behaviours that the ISA manual leaves to the implementation. The defaults assume as little
//! as possible: behaviour that a profile does not state is either never exercised or never checked.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::number;
use crate::isa::{Cause, Csr, Interrupt};

/// The `[choices]` table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Choices {
    /// What a misaligned load or store does.
    pub misaligned: Misaligned,
    /// What a misaligned AMO, LR or SC does.
    pub misaligned_atomics: Misaligned,
    /// Where a misaligned exception ranks against a page or access fault of the same access.
    pub misaligned_priority: Priority,
    /// What an access does if the page's A bit is clear, or for a store its D bit.
    pub accessed_dirty: AccessedDirty,
    /// The alignment of a trap handler in direct mode.
    #[serde(deserialize_with = "number::read")]
    pub tvec_alignment: u64,
    /// `mtvec` and `stvec` have direct mode.
    pub direct: bool,
    /// `mtvec` and `stvec` have vectored mode.
    pub vectored: bool,
    /// The alignment of the table in vectored mode.
    #[serde(deserialize_with = "number::read")]
    pub vector_alignment: u64,
    /// The bits of `medeleg` known to be writable. The others are only ever written with zero.
    #[serde(deserialize_with = "number::read")]
    pub medeleg: u64,
    /// The bits of `mideleg` known to be writable.
    #[serde(deserialize_with = "number::read")]
    pub mideleg: u64,
    /// The bits of `mie` known to be writable.
    #[serde(deserialize_with = "number::read")]
    pub mie: u64,
    /// The bits known to be writable in both `mcounteren` and `scounteren`.
    #[serde(deserialize_with = "number::read")]
    pub counteren: u64,
    /// The CSRs of [`Choices::COUNTERS`] that exist. On RV32 their upper halves exist too.
    #[serde(deserialize_with = "number::read_csrs")]
    pub counters: Vec<Csr>,
    /// CSRs to which every access raises an illegal-instruction exception.
    #[serde(deserialize_with = "number::read_csrs")]
    pub absent_csrs: Vec<Csr>,
    /// CSRs that read as zero whatever is written, such as the `pmpaddr` of a missing PMP entry.
    #[serde(
        deserialize_with = "number::read_csrs",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub zero_csrs: Vec<Csr>,
    /// What `misa` reads.
    #[serde(
        deserialize_with = "number::read_optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub misa: Option<u64>,
    /// How many bits of the ASID in `satp` are known to be writable.
    pub asid_bits: u32,
    /// The width of a physical address that `satp` and `pmpaddr` are known to hold.
    pub physical_address_bits: u32,
    /// No reservation reaches beyond the aligned block of this size.
    #[serde(deserialize_with = "number::read")]
    pub reservation_bytes: u64,
    /// The size of the block that `cbo` instructions work on, if it is not `cache.line_bytes`.
    #[serde(
        deserialize_with = "number::read_optional",
        skip_serializing_if = "Option::is_none"
    )]
    pub cache_block_bytes: Option<u64>,
    /// The values besides 0 that the `CBIE` fields of `menvcfg` and `senvcfg` are known to hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cbie: Vec<u64>,
    /// An SC with no reservation still raises the exceptions of a store.
    pub failed_sc_faults: bool,
    /// `mret` and `sret` to a lower mode clear `MPRV`, as they must from version 1.12 on.
    pub xret_clears_mprv: bool,
    /// Whether `wfi` traps at once where the manual lets it trap after a timeout: under
    /// `mstatus.TW`, or in U-mode on a core with S-mode.
    pub wfi_traps: bool,
    /// Byte and halfword accesses to the CLINT work.
    pub clint_subword: bool,
    /// `mtimecmp` reads back what was written, with accesses of up to XLEN bits.
    #[serde(skip_serializing_if = "Not::not")]
    pub mtimecmp_readable: bool,
    /// AMOs on `mtimecmp` work.
    #[serde(skip_serializing_if = "Not::not")]
    pub clint_atomics: bool,
    /// The instruction after a write of `minstret` reads the written value. The manual demands it,
    /// but many cores differ.
    #[serde(skip_serializing_if = "Not::not")]
    pub minstret_writable: bool,
    /// Each hart has an `mcycle` of its own, which counts on from a value that is written to it.
    #[serde(skip_serializing_if = "Not::not")]
    pub mcycle_writable: bool,
    /// A write of `misa`'s own value retires, and changes nothing.
    #[serde(skip_serializing_if = "Not::not")]
    pub misa_writable: bool,
    /// The L bit of PMP entries can be set, and holds until the next reset.
    #[serde(skip_serializing_if = "Not::not")]
    pub pmp_locks: bool,
    /// A page-table entry with any of bits 58 to 54 set raises a page fault, as it must from
    /// version 1.12 on.
    #[serde(skip_serializing_if = "Not::not")]
    pub reserved_pte_bits_fault: bool,
    /// The CLINT has `mtime` and `mtimecmp`.
    pub timer: bool,
    /// The CLINT's `msip` reaches the core.
    pub software_interrupt: bool,
    /// The core may have privileged extensions that the profile does not describe, such as Smrnmi,
    /// Smdbltrp or Sstc, so the set-up has to switch off what they do.
    pub extra_csrs: bool,
    /// What each kind of exception writes to `mtval` or `stval`.
    pub tval: Tvals,
}

impl Choices {
    /// The CSRs that `counters` may list.
    pub const COUNTERS: [Csr; 6] = [
        Csr::MCYCLE,
        Csr::MINSTRET,
        Csr::CYCLE,
        Csr::INSTRET,
        Csr::TIME,
        Csr::MCOUNTINHIBIT,
    ];

    /// These choices, with defaults for the keys that revision 1 of the generator ignores.
    pub fn for_generator_revision_1(self) -> Self {
        Self {
            zero_csrs: Vec::new(),
            mtimecmp_readable: false,
            clint_atomics: false,
            minstret_writable: false,
            mcycle_writable: false,
            misa_writable: false,
            pmp_locks: false,
            reserved_pte_bits_fault: false,
            ..self
        }
    }

    /// An alignment that suits a trap handler in every mode that the core has.
    pub fn handler_alignment(&self) -> u64 {
        match self.direct {
            true => self.tvec_alignment,
            false => self.tvec_alignment.max(self.vector_alignment),
        }
    }
}

/// The values of keys that a profile lacks. For a TOML file, `left_out.rs` replaces some with
/// values that assume less of the core.
impl Default for Choices {
    fn default() -> Self {
        Choices {
            misaligned: Misaligned::Unknown,
            misaligned_atomics: Misaligned::Unknown,
            misaligned_priority: Priority::Unknown,
            accessed_dirty: AccessedDirty::Unknown,
            tvec_alignment: 256,
            direct: true,
            vectored: false,
            vector_alignment: 256,
            medeleg: 0,
            mideleg: 0,
            mie: Interrupt::MachineSoftware.bit() | Interrupt::MachineTimer.bit(),
            counteren: 0,
            counters: Vec::new(),
            absent_csrs: Vec::new(),
            zero_csrs: Vec::new(),
            misa: None,
            asid_bits: 0,
            physical_address_bits: 32,
            reservation_bytes: 4096,
            cache_block_bytes: None,
            cbie: Vec::new(),
            failed_sc_faults: false,
            xret_clears_mprv: false,
            wfi_traps: false,
            clint_subword: false,
            mtimecmp_readable: false,
            clint_atomics: false,
            minstret_writable: false,
            mcycle_writable: false,
            misa_writable: false,
            pmp_locks: false,
            reserved_pte_bits_fault: false,
            timer: false,
            software_interrupt: true,
            extra_csrs: false,
            tval: Tvals::default(),
        }
    }
}

/// What a misaligned access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Misaligned {
    /// The profile does not say, so programs do not rely on any outcome.
    Unknown,
    /// The access raises an address-misaligned exception.
    Trap,
    /// The access raises an access fault.
    AccessFault,
    /// The access succeeds, though not atomically.
    Work,
}

/// Whether a misaligned exception comes before or after a page or access fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    /// The profile does not say, so either exception is right.
    Unknown,
    /// The misaligned exception wins.
    First,
    /// The page or access fault wins.
    Last,
}

/// What an access does to a page whose A bit, or for a store D bit, is clear.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AccessedDirty {
    /// The profile does not say whether the access faults or sets the bits.
    Unknown,
    /// The access raises a page fault.
    Fault,
    /// The hardware sets the bits.
    Update,
}

/// What a trap writes to `mtval` or `stval`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tval {
    /// The profile does not say, so the value is never compared.
    #[default]
    Unknown,
    /// The trap writes zero.
    Zero,
    /// The faulting address, or the encoding of an illegal instruction.
    Informative,
}

/// The `[choices.tval]` table: what each kind of exception writes to `mtval` or `stval`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tvals {
    /// What an illegal-instruction exception writes.
    pub illegal_instruction: Tval,
    /// What a breakpoint exception writes.
    pub breakpoint: Tval,
    /// What an address-misaligned exception writes.
    pub misaligned: Tval,
    /// What an access fault writes.
    pub access_fault: Tval,
    /// What a page fault writes.
    pub page_fault: Tval,
}

impl Tvals {
    /// What an exception with this `cause` writes to `mtval` or `stval`.
    pub fn of(&self, cause: Cause) -> Tval {
        use Cause::*;
        match cause {
            IllegalInstruction => self.illegal_instruction,
            Breakpoint => self.breakpoint,
            FetchMisaligned | LoadMisaligned | StoreMisaligned => self.misaligned,
            FetchAccessFault | LoadAccessFault | StoreAccessFault => self.access_fault,
            FetchPageFault | LoadPageFault | StorePageFault => self.page_fault,
            UserEcall | SupervisorEcall | MachineEcall => Tval::Zero,
        }
    }
}
