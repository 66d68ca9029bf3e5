//! Refuses a profile that no core could have, or that hartfuzz cannot test.

use std::ops::{Range, RangeInclusive};

use super::choices::{Choices, Misaligned};
use super::errata::ErratumError;
use super::litex::{Litex, LitexTableError};
use super::memory_map::MemoryMap;
use super::schema::{Paging, Profile};
use crate::isa::{Cause, Csr, Extension, Interrupt, Mode, Xlen};

/// The size of a page in bytes.
const PAGE: u64 = 4096;
const MAX_HARTS: u64 = 16;

/// Which key of a profile is wrong, and why.
#[derive(Debug, thiserror::Error)]
pub enum ValidationError {
    #[error("{key}: {cause}")]
    Key { key: &'static str, cause: BadValue },
    #[error("errata `{name}`: {cause}")]
    Erratum { name: String, cause: ErratumError },
    /// The `[litex]` table is wrong.
    #[error("litex: {0}")]
    Litex(#[from] LitexTableError),
    /// A value in the `[weights]` table is out of range.
    #[error(transparent)]
    Weights(super::weights::WeightOutOfRange),
}

/// Why a key of a profile cannot have its value.
#[derive(Debug, thiserror::Error)]
pub enum BadValue {
    #[error("is {value}, but must be from {min} to {max}")]
    OutOfRange { value: u64, min: u64, max: u64 },
    #[error("is {0}, but must be a power of two")]
    NotPowerOfTwo(u64),
    #[error("has the bits {extra:#x}, but only {allowed:#x} can be tested")]
    UntestableBits { extra: u64, allowed: u64 },
    /// The profile's name is not safe as the name of a file.
    #[error("must not be empty, start with a dot, or hold a slash or a control character")]
    UnsafeName,
    /// The value is allowed only on a core without paging.
    #[error("needs `paging = \"none\"`")]
    NeedsNoPaging,
    /// `modes` is `none`, but the ISA has floating point, which `mstatus.FS` switches on.
    #[error("cannot be \"none\" with floating point, which mstatus switches on")]
    FloatNeedsMstatus,
    #[error("sv32 needs RV32; RV64 has sv39 and sv48")]
    Sv32OnRv64,
    #[error("sv39 needs RV64; RV32 has sv32")]
    Sv39OnRv32,
    #[error("sv48 needs RV64; RV32 has sv32")]
    Sv48OnRv32,
    #[error("needs `modes = \"msu\"`")]
    NeedsSupervisorMode,
    /// The size is not a multiple of 4 KiB.
    #[error("must be a multiple of 4K")]
    NotWholePages,
    #[error("{0:#x} is not a multiple of 4K")]
    NotPageAligned(u64),
    #[error("ends beyond {width} address bits (see isa and choices.physical_address_bits)")]
    BeyondAddressSpace { width: u32 },
    #[error("overlaps the area at {other}")]
    Overlap { other: &'static str },
    /// The profile says that misaligned atomics work, which hartfuzz does not test.
    #[error("cannot be \"work\": misaligned atomics are not tested, so say \"unknown\"")]
    MisalignedAtomicsUntested,
    /// The profile gives `mtvec` neither direct nor vectored mode.
    #[error("cannot be false unless choices.vectored is true")]
    NoTrapVectorMode,
    /// `choices.mie` lacks `MSIE`, though the core has a software interrupt.
    #[error("needs MSIE, 0x8, unless choices.software_interrupt is false")]
    NeedsMsie,
    /// `choices.counters` lists this CSR, which is not one that it may list.
    #[error("{0} is not one of {known}", known = Choices::COUNTERS.map(|csr| csr.to_string()).join(", "))]
    NotCounter(Csr),
    /// `choices.cbie` lists this value, which is neither 1 (flush) nor 3 (invalidate).
    #[error("has {0}, but can have only 1 (flush) and 3 (invalidate)")]
    NotCbie(u64),
    /// The profile lists this CSR as absent, but programs cannot run without it.
    #[error("tests cannot run without {0}")]
    RequiredCsr(Csr),
    /// The profile lists this CSR both as absent and in `choices.counters`.
    #[error("{0} is in choices.counters too")]
    AbsentCounter(Csr),
}

/// The result of validating a part of a profile.
type Checked = Result<(), ValidationError>;

/// Fails with `cause` for the profile's `key`, unless `holds` is true.
fn require(holds: bool, key: &'static str, cause: BadValue) -> Checked {
    if holds {
        Ok(())
    } else {
        Err(ValidationError::Key { key, cause })
    }
}

/// Requires the value of `key` to lie in `range`.
fn require_within(key: &'static str, value: u64, range: RangeInclusive<u64>) -> Checked {
    let (min, max) = (*range.start(), *range.end());
    require(
        range.contains(&value),
        key,
        BadValue::OutOfRange { value, min, max },
    )
}

/// Requires the value of `key` to be a power of two in `range`.
fn require_power_of_two(key: &'static str, value: u64, range: RangeInclusive<u64>) -> Checked {
    require_within(key, value, range)?;
    require(value.is_power_of_two(), key, BadValue::NotPowerOfTwo(value))
}

/// Requires the value of `key` to have no bits outside `allowed`.
fn require_only_bits(key: &'static str, value: u64, allowed: u64) -> Checked {
    let extra = value & !allowed;
    require(extra == 0, key, BadValue::UntestableBits { extra, allowed })
}

impl Profile {
    /// Checks every key. Call it on a deserialized profile too, such as a stored finding's.
    pub fn validate(&self) -> Checked {
        // The name must be safe to print, and to use as the name of a bitstream's folder.
        let plain = |c: char| c != '/' && !c.is_control();
        let is_safe_name =
            !self.name.is_empty() && !self.name.starts_with('.') && self.name.chars().all(plain);
        require(is_safe_name, "name", BadValue::UnsafeName)?;
        require_within(
            "generator",
            self.generator.into(),
            1..=Self::LATEST_GENERATOR.into(),
        )?;
        require_within("harts", self.harts as u64, 1..=MAX_HARTS)?;
        self.validate_paging()?;
        self.validate_memory()?;
        require(
            self.memory.uncached_base.is_none() || self.paging == Paging::None,
            "memory.uncached_base",
            BadValue::NeedsNoPaging,
        )?;
        require(
            self.has_traps() || !self.isa.has(Extension::F),
            "modes",
            BadValue::FloatNeedsMstatus,
        )?;
        self.litex.iter().try_for_each(Litex::validate)?;
        require_power_of_two("cache.line_bytes", self.cache.line_bytes, 8..=PAGE)?;
        require_power_of_two(
            "cache.way_bytes",
            self.cache.way_bytes,
            self.cache.line_bytes..=1 << 24,
        )?;
        require_within("cache.ways", self.cache.ways as u64, 1..=64)?;
        if let Some(bytes) = self.cache.last_level_bytes {
            require_within(
                "cache.last_level_bytes",
                bytes,
                self.cache.way_bytes..=64 << 20,
            )?;
        }
        require_within("pmp.regions", self.pmp.regions as u64, 0..=64)?;
        require_power_of_two("pmp.granularity", self.pmp.granularity, 4..=1 << 30)?;
        self.validate_choices()?;
        if let Some(seconds) = self.exec.as_ref().and_then(|exec| exec.timeout_seconds) {
            require_within("exec.timeout_seconds", seconds, 1..=86_400)?;
        }
        if let Some(bytes) = self.exec.as_ref().and_then(|exec| exec.spare_bytes) {
            require_within("exec.spare_bytes", bytes, 0..=256 << 20)?;
        }
        for erratum in &self.errata {
            erratum
                .validate()
                .map_err(|cause| ValidationError::Erratum {
                    name: erratum.name.clone(),
                    cause,
                })?;
        }
        self.weights.validate().map_err(ValidationError::Weights)
    }

    /// Checks that the paging scheme fits the XLEN, and that the core has S-mode for it.
    fn validate_paging(&self) -> Checked {
        let key = "paging";
        let refuse = |cause| Err(ValidationError::Key { key, cause });
        match (self.paging, self.xlen()) {
            (Paging::None, _) => Ok(()),
            (Paging::Sv32, Xlen::Rv64) => refuse(BadValue::Sv32OnRv64),
            (Paging::Sv39, Xlen::Rv32) => refuse(BadValue::Sv39OnRv32),
            (Paging::Sv48, Xlen::Rv32) => refuse(BadValue::Sv48OnRv32),
            _ => require(
                self.has_mode(Mode::Supervisor),
                key,
                BadValue::NeedsSupervisorMode,
            ),
        }
    }

    /// Checks the sizes and alignments of the memory map, and that its areas do not overlap.
    fn validate_memory(&self) -> Checked {
        let memory = &self.memory;
        let width = self.choices.physical_address_bits;
        let max_width = if self.xlen() == Xlen::Rv32 { 34 } else { 56 };
        require_within(
            "choices.physical_address_bits",
            width.into(),
            16..=max_width,
        )?;
        require_within("memory.ram_size", memory.ram_size, 64 << 10..=256 << 20)?;
        require(
            memory.ram_size.is_multiple_of(PAGE),
            "memory.ram_size",
            BadValue::NotWholePages,
        )?;
        if let Some(stride) = memory.clint_stride {
            let strides = MemoryMap::CLINT_BYTES..=1 << 40;
            require_power_of_two("memory.clint_stride", stride, strides)?;
        }
        let further_clints = (1..self.harts as u64).filter_map(|hart| {
            let start = (memory.clint_base).saturating_add(hart * memory.clint_stride?);
            Some(("memory.clint_stride", Some(start), MemoryMap::CLINT_BYTES))
        });
        let areas = [
            ("memory.ram_base", Some(memory.ram_base), memory.ram_size),
            (
                "memory.clint_base",
                Some(memory.clint_base),
                MemoryMap::CLINT_BYTES,
            ),
            ("memory.hole", memory.hole, PAGE),
            (
                "memory.uncached_base",
                memory.uncached_base,
                memory.ram_size,
            ),
        ];
        let width = width.min(self.xlen().bits());
        let mut taken: Vec<(&str, Range<u64>)> = Vec::new();
        for (key, start, size) in areas.into_iter().chain(further_clints) {
            let Some(start) = start else { continue };
            require(
                start.is_multiple_of(PAGE),
                key,
                BadValue::NotPageAligned(start),
            )?;
            let end = start.saturating_add(size);
            let cause = BadValue::BeyondAddressSpace { width };
            require(end <= 1 << width, key, cause)?;
            for (other, range) in &taken {
                require(
                    end <= range.start || range.end <= start,
                    key,
                    BadValue::Overlap { other },
                )?;
            }
            taken.push((key, start..end));
        }
        Ok(())
    }

    /// Checks the keys of the `[choices]` table.
    fn validate_choices(&self) -> Checked {
        let choices = &self.choices;
        let cause = BadValue::MisalignedAtomicsUntested;
        require(
            choices.misaligned_atomics != Misaligned::Work,
            "choices.misaligned_atomics",
            cause,
        )?;
        require(
            choices.direct || choices.vectored,
            "choices.direct",
            BadValue::NoTrapVectorMode,
        )?;
        require_power_of_two("choices.tvec_alignment", choices.tvec_alignment, 4..=PAGE)?;
        require_power_of_two(
            "choices.vector_alignment",
            choices.vector_alignment,
            4..=PAGE,
        )?;
        require_power_of_two(
            "choices.reservation_bytes",
            choices.reservation_bytes,
            4..=1 << 56,
        )?;
        if let Some(bytes) = choices.cache_block_bytes {
            require_power_of_two("choices.cache_block_bytes", bytes, 8..=PAGE)?;
        }
        for &value in &choices.cbie {
            require(
                matches!(value, 1 | 3),
                "choices.cbie",
                BadValue::NotCbie(value),
            )?;
        }
        let delegable = Cause::all().filter(|&cause| cause != Cause::MachineEcall);
        require_only_bits(
            "choices.medeleg",
            choices.medeleg,
            delegable.map(Cause::bit).sum(),
        )?;
        require_only_bits("choices.mideleg", choices.mideleg, 0x222)?;
        require_only_bits(
            "choices.mie",
            choices.mie,
            Interrupt::ALL.map(Interrupt::bit).iter().sum(),
        )?;
        require(
            choices.mie & Interrupt::MachineSoftware.bit() != 0 || !choices.software_interrupt,
            "choices.mie",
            BadValue::NeedsMsie,
        )?;
        require_only_bits("choices.counteren", choices.counteren, 0xffff_ffff)?;
        let max_asid_bits = if self.xlen() == Xlen::Rv32 { 9 } else { 16 };
        require_within(
            "choices.asid_bits",
            choices.asid_bits.into(),
            0..=max_asid_bits,
        )?;
        for csr in &choices.counters {
            require(
                Choices::COUNTERS.contains(csr),
                "choices.counters",
                BadValue::NotCounter(*csr),
            )?;
        }
        for csr in &choices.absent_csrs {
            let key = "choices.absent_csrs";
            require(!self.needs_csr(*csr), key, BadValue::RequiredCsr(*csr))?;
            require(
                !choices.counters.contains(csr),
                key,
                BadValue::AbsentCounter(*csr),
            )?;
        }
        Ok(())
    }

    /// Whether programs for this core cannot do without `csr`.
    fn needs_csr(&self, csr: Csr) -> bool {
        match csr {
            Csr::MSTATUS
            | Csr::MIE
            | Csr::MIP
            | Csr::MTVEC
            | Csr::MEPC
            | Csr::MCAUSE
            | Csr::MHARTID => true,
            Csr::SSTATUS | Csr::SIP | Csr::STVEC | Csr::SEPC | Csr::SCAUSE => {
                self.has_mode(Mode::Supervisor)
            }
            Csr::SATP => self.paging != Paging::None,
            Csr::FCSR | Csr::FFLAGS => self.isa.has(Extension::F),
            _ => (csr.pmpaddr_number())
                .or(csr.pmpcfg_number().map(|number| 4 * number))
                .is_some_and(|region| region < self.pmp.regions_used()),
        }
    }
}
