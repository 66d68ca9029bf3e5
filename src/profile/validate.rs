//! Refuses a profile that no core could have, or that hartfuzz cannot test.

use std::ops::{Range, RangeInclusive};

use super::{Choices, CpuOption, Misaligned, Paging, Profile};
use crate::isa::{Cause, Csr, Extension, Interrupt, Mode, Xlen};

const PAGE: u64 = 4096;
const MOST_HARTS: u64 = 16;

type Checked = Result<(), String>;

fn require(holds: bool, key: &str, cause: impl std::fmt::Display) -> Checked {
    if holds {
        Ok(())
    } else {
        Err(format!("{key}: {cause}"))
    }
}

fn within(key: &str, value: u64, range: RangeInclusive<u64>) -> Checked {
    let (low, high) = (range.start(), range.end());
    require(
        range.contains(&value),
        key,
        format_args!("is {value}, but must be from {low} to {high}"),
    )
}

fn power_of_two(key: &str, value: u64, range: RangeInclusive<u64>) -> Checked {
    within(key, value, range)?;
    require(
        value.is_power_of_two(),
        key,
        format_args!("is {value}, but must be a power of two"),
    )
}

fn only_bits(key: &str, value: u64, allowed: u64) -> Checked {
    let extra = value & !allowed;
    require(
        extra == 0,
        key,
        format_args!("has the bits {extra:#x}, but only {allowed:#x} can be tested"),
    )
}

impl Profile {
    /// Names the key that is wrong and why. A profile that comes from a stored finding needs it too.
    pub fn validate(&self) -> Checked {
        // It names a bitstream's folder, and is printed.
        let plain = |c: char| c != '/' && !c.is_control();
        let named =
            !self.name.is_empty() && !self.name.starts_with('.') && self.name.chars().all(plain);
        require(
            named,
            "name",
            "must not be empty, start with a dot, or hold a slash or a control character",
        )?;
        within("harts", self.harts as u64, 1..=MOST_HARTS)?;
        self.validate_paging()?;
        self.validate_memory()?;
        require(
            self.memory.uncached_base.is_none() || self.paging == Paging::None,
            "memory.uncached_base",
            "needs `paging = \"none\"`",
        )?;
        require(
            self.has_traps() || !self.isa.has(Extension::F),
            "modes",
            "cannot be \"none\" with floating point, which mstatus switches on",
        )?;
        self.validate_litex()?;
        power_of_two("cache.line_bytes", self.cache.line_bytes, 8..=PAGE)?;
        power_of_two(
            "cache.way_bytes",
            self.cache.way_bytes,
            self.cache.line_bytes..=1 << 24,
        )?;
        within("cache.ways", self.cache.ways as u64, 1..=64)?;
        within("pmp.regions", self.pmp.regions as u64, 0..=64)?;
        power_of_two("pmp.granularity", self.pmp.granularity, 4..=1 << 30)?;
        self.validate_choices()?;
        if let Some(seconds) = self.exec.as_ref().and_then(|exec| exec.timeout_seconds) {
            within("exec.timeout_seconds", seconds, 1..=86_400)?;
        }
        for erratum in &self.errata {
            erratum
                .validate()
                .map_err(|cause| format!("errata `{}`: {cause}", erratum.name))?;
        }
        self.weights.validate()
    }

    /// These names and values become Verilog, and a profile may come with someone else's finding.
    fn validate_litex(&self) -> Checked {
        let Some(litex) = &self.litex else {
            return Ok(());
        };
        let texts = litex.options.values().filter_map(|option| match option {
            CpuOption::Text(text) => Some(text),
            _ => None,
        });
        let ports = litex
            .software_interrupt
            .iter()
            .chain(&litex.timer_interrupt);
        for word in litex.options.keys().chain(ports).chain(texts) {
            let plain = word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_+-.".contains(c));
            let cause = format_args!("`{word}` may hold only letters, digits and _+-.");
            require(plain && !word.starts_with('_'), "litex", cause)?;
        }
        Ok(())
    }

    fn validate_paging(&self) -> Checked {
        match (self.paging, self.xlen()) {
            (Paging::None, _) => Ok(()),
            (Paging::Sv32, Xlen::Rv64) => Err("paging: sv32 needs RV32; RV64 has sv39".into()),
            (Paging::Sv39, Xlen::Rv32) => Err("paging: sv39 needs RV64; RV32 has sv32".into()),
            _ => require(
                self.has_mode(Mode::Supervisor),
                "paging",
                "needs `modes = \"msu\"`",
            ),
        }
    }

    fn validate_memory(&self) -> Checked {
        let memory = &self.memory;
        let width = self.choices.physical_address_bits;
        let widest = if self.xlen() == Xlen::Rv32 { 34 } else { 56 };
        within("choices.physical_address_bits", width.into(), 16..=widest)?;
        within("memory.ram_size", memory.ram_size, 64 << 10..=256 << 20)?;
        require(
            memory.ram_size.is_multiple_of(PAGE),
            "memory.ram_size",
            "must be a multiple of 4K",
        )?;
        let areas = [
            ("memory.ram_base", Some(memory.ram_base), memory.ram_size),
            ("memory.clint_base", Some(memory.clint_base), 0x1_0000),
            ("memory.hole", memory.hole, PAGE),
            (
                "memory.uncached_base",
                memory.uncached_base,
                memory.ram_size,
            ),
        ];
        let width = width.min(self.xlen().bits());
        let mut taken: Vec<(&str, Range<u64>)> = Vec::new();
        for (key, start, size) in areas {
            let Some(start) = start else { continue };
            require(
                start.is_multiple_of(PAGE),
                key,
                format_args!("{start:#x} is not a multiple of 4K"),
            )?;
            let end = start.saturating_add(size);
            let cause = format_args!(
                "ends beyond {width} address bits (see isa and choices.physical_address_bits)"
            );
            require(end <= 1 << width, key, cause)?;
            for (other, range) in &taken {
                require(
                    end <= range.start || range.end <= start,
                    key,
                    format_args!("overlaps the area at {other}"),
                )?;
            }
            taken.push((key, start..end));
        }
        Ok(())
    }

    fn validate_choices(&self) -> Checked {
        let choices = &self.choices;
        let cause = "cannot be \"work\": misaligned atomics are not tested, so say \"unknown\"";
        require(
            choices.misaligned_atomics != Misaligned::Work,
            "choices.misaligned_atomics",
            cause,
        )?;
        power_of_two("choices.tvec_alignment", choices.tvec_alignment, 4..=PAGE)?;
        power_of_two(
            "choices.vector_alignment",
            choices.vector_alignment,
            4..=PAGE,
        )?;
        power_of_two(
            "choices.reservation_bytes",
            choices.reservation_bytes,
            4..=1 << 56,
        )?;
        let delegable = Cause::all().filter(|&cause| cause != Cause::MachineEcall);
        only_bits(
            "choices.medeleg",
            choices.medeleg,
            delegable.map(Cause::bit).sum(),
        )?;
        only_bits("choices.mideleg", choices.mideleg, 0x222)?;
        only_bits(
            "choices.mie",
            choices.mie,
            Interrupt::ALL.map(Interrupt::bit).iter().sum(),
        )?;
        require(
            choices.mie & Interrupt::MachineSoftware.bit() != 0,
            "choices.mie",
            "needs MSIE, 0x8",
        )?;
        only_bits("choices.counteren", choices.counteren, 0xffff_ffff)?;
        let most = if self.xlen() == Xlen::Rv32 { 9 } else { 16 };
        within("choices.asid_bits", choices.asid_bits.into(), 0..=most)?;
        for csr in &choices.counters {
            let known = Choices::COUNTERS.map(|csr| csr.to_string()).join(", ");
            require(
                Choices::COUNTERS.contains(csr),
                "choices.counters",
                format_args!("{csr} is not one of {known}"),
            )?;
        }
        let needed = [
            Csr::MSTATUS,
            Csr::MIE,
            Csr::MIP,
            Csr::MTVEC,
            Csr::MEPC,
            Csr::MCAUSE,
            Csr::MSCRATCH,
            Csr::MHARTID,
        ];
        for csr in &choices.absent_csrs {
            let key = "choices.absent_csrs";
            require(
                !needed.contains(csr),
                key,
                format_args!("tests cannot run without {csr}"),
            )?;
            require(
                !choices.counters.contains(csr),
                key,
                format_args!("{csr} is in choices.counters too"),
            )?;
        }
        Ok(())
    }
}
