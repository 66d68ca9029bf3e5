//! Adds to an image the exit routine and the symbols that it needs to run as an ELF.
//!
//! The exit area gets the routine of `firmware/standalone.s`. Its data lies at the very end of RAM:
//! a table of the results' ranges, the signature, and a page for `tohost` and `fromhost`.

use super::{
    file::{self, Section, Symbol},
    signature::Signature,
};
use crate::{
    isa::{self, Csr, Extension, Op, Reg, Symbols, status},
    profile::Profile,
    program::{Image, Segment, layout},
};

/// The assembly source of the exit routine of an exported ELF.
const ROUTINE: &str = include_str!("../../../firmware/standalone.s");
/// The bytes kept for `tohost` and `fromhost`: a whole page, since QEMU makes that page slow I/O.
const HOST_PAGE: u64 = 4096;
/// The distance in bytes from `tohost` to `fromhost`.
const FROMHOST_OFFSET: u64 = 64;

/// Why an image cannot be exported as an ELF file.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("the signature needs the last {needed} bytes of RAM, but the image leaves {free}")]
    NoRoom { needed: u64, free: u64 },
    /// The image does not start with a jump, followed by room for the timing seed.
    #[error("the image does not start with a jump, followed by room for the timing seed")]
    NoEntry,
    #[error("the exit routine is {needed} bytes with {csrs} CSRs to dump, but its area is {free}")]
    RoutineTooLong { needed: u64, free: u64, csrs: usize },
    /// The exit routine does not assemble.
    #[error("cannot assemble the exit routine: {0}")]
    Routine(#[from] isa::AsmError),
    /// The ELF file cannot be laid out.
    #[error("cannot lay out the ELF: {0}")]
    File(#[from] object::write::Error),
}

/// The ELF that runs `image` under `timing_seed`. It is entered at the start of RAM.
pub fn export(image: &Image, profile: &Profile, timing_seed: u32) -> Result<Vec<u8>, ExportError> {
    Standalone::new(image, profile, timing_seed)?.to_elf()
}

/// An image with all that it needs to run alone.
pub struct Standalone<'a> {
    profile: &'a Profile,
    /// The sections of the ELF file.
    pub(super) sections: Vec<Section>,
    /// The symbols of the ELF file, such as `tohost`.
    symbols: Vec<Symbol>,
    /// The place and layout of the memory that a simulator dumps after the run.
    pub signature: Signature<'a>,
}

impl<'a> Standalone<'a> {
    pub fn new(
        image: &'a Image,
        profile: &'a Profile,
        timing_seed: u32,
    ) -> Result<Self, ExportError> {
        let ram = profile.memory.ram();
        let ranges = range_table(image);
        let needed = HOST_PAGE + Signature::bytes(image, profile) + ranges.len() as u64;
        let ends = image.segments.iter().map(|segment| segment.range().end);
        let used = ends
            .chain(image.results.iter().map(|range| range.end))
            .max();
        let free = ram.end.saturating_sub(used.unwrap_or(ram.start));
        if needed > free {
            return Err(ExportError::NoRoom { needed, free });
        }
        let (table, tohost) = (ram.end - needed, ram.end - HOST_PAGE);
        let signature = Signature::new(image, profile, table + ranges.len() as u64);

        let mut segments = image.segments.clone();
        let entry = ram.start + layout::ENTRY_OFFSET;
        let start = first_jump(&segments, entry, profile).ok_or(ExportError::NoEntry)?;
        let symbols = platform_symbols(profile)
            .with_value("START", start)
            .with_value("RANGES", table)
            .with_value("TOHOST", tohost);
        let exit = ram.start + layout::EXIT_OFFSET;
        let routine = routine(image, profile, exit, &signature.define(symbols))?;
        let boot = Symbols::default().with_value("boot", routine.labels["boot"]);
        let detour = isa::assemble("j boot", entry, profile.xlen(), &boot)?;
        let seed = ram.start + layout::TIMING_SEED_OFFSET;
        patch(&mut segments, entry, &detour.bytes)?;
        patch(&mut segments, seed, &timing_seed.to_le_bytes())?;

        let code = |segment: Segment| Section::code(".text", segment.address, segment.bytes);
        let mut sections: Vec<_> = segments.into_iter().map(code).collect();
        sections.extend([
            Section::code(".exit", exit, routine.bytes),
            Section::data(".ranges", table, ranges),
            Section::data(".signature", signature.range().start, signature.blank()),
            Section::data(".tohost", tohost, vec![0; 2 * FROMHOST_OFFSET as usize]),
        ]);
        sections.sort_by_key(|section| section.address);
        let symbols = [
            ("_start", entry, 0),
            ("timing_seed", seed, 4),
            ("exit", exit, 0),
            ("boot", routine.labels["boot"], 0),
            ("begin_signature", signature.range().start, 0),
            ("end_signature", signature.range().end, 0),
            ("tohost", tohost, 8),
            ("fromhost", tohost + FROMHOST_OFFSET, 8),
        ];
        let symbol = |(name, address, size)| Symbol {
            name,
            address,
            size,
        };
        Ok(Standalone {
            profile,
            sections,
            symbols: symbols.map(symbol).into(),
            signature,
        })
    }

    /// The bytes of the ELF file.
    pub fn to_elf(&self) -> Result<Vec<u8>, ExportError> {
        let entry = self.profile.memory.ram_base + layout::ENTRY_OFFSET;
        Ok(file::write(
            self.profile.isa,
            entry,
            &self.sections,
            &self.symbols,
        )?)
    }
}

/// The table of result ranges for the exit routine: each one's start and end, then an empty range.
/// It is padded so that the signature after it starts on a cache line.
fn range_table(image: &Image) -> Vec<u8> {
    let ranges = image.results.iter().filter(|range| !range.is_empty());
    let bounds = ranges.flat_map(|range| [range.start, range.end]);
    let mut table: Vec<u8> = bounds.flat_map(u64::to_le_bytes).collect();
    table.resize((table.len() + 16).next_multiple_of(64), 0);
    table
}

/// Where the jump at `entry` leads.
fn first_jump(segments: &[Segment], entry: u64, profile: &Profile) -> Option<u64> {
    let bytes = segments
        .iter()
        .find_map(|segment| segment.slice(entry, 4))?;
    let inst = isa::decode(u32::from_le_bytes(bytes.try_into().ok()?), profile.xlen())?;
    (inst.op == Op::Jal && inst.rd == Reg::ZERO).then(|| entry.wrapping_add_signed(inst.imm.into()))
}

/// Overwrites the bytes at `address` in the segment that holds them.
fn patch(segments: &mut [Segment], address: u64, bytes: &[u8]) -> Result<(), ExportError> {
    let holds = |segment: &&mut Segment| segment.slice(address, bytes.len()).is_some();
    let segment = segments
        .iter_mut()
        .find(holds)
        .ok_or(ExportError::NoEntry)?;
    let offset = (address - segment.address) as usize;
    segment.bytes[offset..][..bytes.len()].copy_from_slice(bytes);
    Ok(())
}

/// The constants that tell the exit routine's source what the core and its CLINT have.
fn platform_symbols(profile: &Profile) -> Symbols {
    let has = |extension| u64::from(profile.isa.has(extension));
    let may_swap = !profile.firmware_avoids(isa::Inst::new(Op::AmoswapW));
    Symbols::default()
        .with_value("HARTS", profile.harts as u64)
        .with_value("FLEN", 32 * (has(Extension::F) + has(Extension::D)))
        .with_value("HAS_AMO", has(Extension::Zaamo) * u64::from(may_swap))
        .with_value("SLEEPS", profile.firmware_sleeps().into())
        .with_value("HAS_MSIP", profile.choices.software_interrupt.into())
        .with_value("MSIP_SHIFT", profile.memory.msip_shift())
        .with_value("MTIMECMP_SHIFT", profile.memory.mtimecmp_shift())
        .with_value("HAS_TIMER", profile.choices.timer.into())
        .with_value("MSIP", profile.memory.msip(0))
        .with_value("MTIMECMP", profile.memory.mtimecmp(0))
        .with_value("STATUS_FS", status::FS)
        .with_value("STATUS_MIE", status::MIE)
        .with_value("LAST_FLOAT_CSR", Csr::FCSR.0.into())
        .with_value("EXIT_FINISHED", layout::EXIT_FINISHED)
        .with_value("EXIT_STRAY_TRAP", layout::EXIT_STRAY_TRAP)
}

/// Assembles the exit routine for the address `origin`, and checks that it fits its area.
fn routine(
    image: &Image,
    profile: &Profile,
    origin: u64,
    symbols: &Symbols,
) -> Result<isa::Assembled, ExportError> {
    let list: String = image
        .csrs
        .iter()
        .map(|csr| format!(", {}", csr.0))
        .collect();
    let source = ROUTINE.replace("@CSR_LIST@", &list);
    let routine = isa::assemble(&source, origin, profile.xlen(), symbols)?;
    let needed = routine.bytes.len() as u64;
    let free = layout::IMAGE_OFFSET - layout::EXIT_OFFSET;
    if needed > free {
        let csrs = image.csrs.len();
        return Err(ExportError::RoutineTooLong { needed, free, csrs });
    }
    Ok(routine)
}
