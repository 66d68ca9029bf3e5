//! Adds to an image the exit routine and the symbols that it needs to run as an ELF.
//!
//! The exit area gets the routine of `firmware/standalone.s`. Its data lies at the very end of RAM:
//! tables of the ranges to copy, the signature, and a page for `tohost` and `fromhost`.

use std::ops::Range;

use super::{
    file::{self, Section, Symbol},
    signature::Signature,
};
use crate::{
    isa::{self, Csr, Extension, Interrupt, Op, Reg, Symbols, status},
    profile::{Feature, Paging, Profile},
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

/// How an ELF runs its image several times.
#[derive(Clone, Copy)]
pub struct Reruns<'a> {
    /// The most runs. Fewer are made if RAM has no room for their results.
    pub runs: u32,
    /// What memory must hold again before the next run.
    pub restore: &'a [Segment],
    /// What is added to the timing seed for each further run.
    pub seed_step: u32,
    /// The first address from which on the test uses no RAM.
    pub free_from: u64,
}

impl Reruns<'_> {
    const NONE: Self = Self {
        runs: 1,
        restore: &[],
        seed_step: 0,
        free_from: 0,
    };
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
    /// The most runs that the ELF makes.
    pub runs: u32,
}

impl<'a> Standalone<'a> {
    pub fn new(
        image: &'a Image,
        profile: &'a Profile,
        timing_seed: u32,
    ) -> Result<Self, ExportError> {
        Self::with_reruns(image, profile, timing_seed, Reruns::NONE)
    }

    /// An image that runs as many of `reruns` as fit in RAM. `None` if not even two do.
    pub fn packed(
        image: &'a Image,
        profile: &'a Profile,
        timing_seed: u32,
        reruns: Reruns,
    ) -> Option<Self> {
        // Of the harts that finish together, an AMO picks the one that restores memory.
        let counts = (2..=reruns.runs).rev().filter(|_| can_swap(profile));
        let mut attempts = counts.map(|runs| Reruns { runs, ..reruns });
        attempts.find_map(|reruns| Self::with_reruns(image, profile, timing_seed, reruns).ok())
    }

    fn with_reruns(
        image: &'a Image,
        profile: &'a Profile,
        timing_seed: u32,
        reruns: Reruns,
    ) -> Result<Self, ExportError> {
        let ram = profile.memory.ram();
        let ends = image.segments.iter().map(|segment| segment.range().end);
        let ends = ends.chain(image.results.iter().map(|range| range.end));
        let free = ram
            .end
            .saturating_sub(ends.fold(ram.start.max(reruns.free_from), u64::max));
        let no_room = |needed| ExportError::NoRoom { needed, free };
        let tohost = ram.end.saturating_sub(HOST_PAGE);
        let signature = Signature::ending_at(image, profile, reruns.runs, tohost);
        let signature = signature.ok_or(no_room(ram.end))?;
        let tables = CopyTables::below(&signature, reruns);
        let needed = ram.end.wrapping_sub(tables.address);
        if needed > free {
            return Err(no_room(needed));
        }

        let mut segments = image.segments.clone();
        let entry = ram.start + layout::ENTRY_OFFSET;
        let start = first_jump(&segments, entry, profile).ok_or(ExportError::NoEntry)?;
        let symbols = platform_symbols(image, profile)
            .with_value("START", start)
            .with_value("RESULT_RANGES", tables.result_ranges)
            .with_value("RESTORE_RANGES", tables.restore_ranges)
            .with_value("SEED_STEP", reruns.seed_step.into())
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
            Section::data(".ranges", tables.address, tables.bytes),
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
            runs: reruns.runs,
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

/// What the exit routine copies: the memory's first contents for reruns, and two tables of ranges.
struct CopyTables {
    address: u64,
    bytes: Vec<u8>,
    /// The address of the table that copies the results to the signature.
    result_ranges: u64,
    /// The address of the table that restores memory for the next run.
    restore_ranges: u64,
}

impl CopyTables {
    /// The size of a row: a start, an end and a destination.
    const ROW_BYTES: usize = 24;

    /// Lays the tables out so that they end where `signature` starts.
    fn below(signature: &Signature, reruns: Reruns) -> Self {
        let cleared = signature.statuses().filter(|_| reruns.runs > 1);
        let cleared = cleared.map(|address| (address, &[0u8; 8][..]));
        let restored = reruns.restore.iter().map(|s| (s.address, &s.bytes[..]));
        let restored: Vec<_> = restored.chain(cleared).collect();
        let mut bytes: Vec<u8> = restored
            .iter()
            .flat_map(|&(_, bytes)| bytes)
            .copied()
            .collect();
        let rows = signature.copies().count() + restored.len() + 2;
        let size = (bytes.len() + rows * Self::ROW_BYTES).next_multiple_of(64);
        let address = signature.range().start.wrapping_sub(size as u64);

        let restores = restored
            .iter()
            .scan(address, |next, &(destination, bytes)| {
                let source = *next..next.wrapping_add(bytes.len() as u64);
                *next = source.end;
                Some((source, destination))
            });
        let mut append = |rows: Vec<(Range<u64>, u64)>| {
            let table = address.wrapping_add(bytes.len() as u64);
            let rows = rows.into_iter().filter(|(range, _)| !range.is_empty());
            let words = rows.flat_map(|(range, place)| [range.start, range.end, place]);
            bytes.extend(words.chain([0; 3]).flat_map(u64::to_le_bytes));
            table
        };
        let result_ranges = append(signature.copies().collect());
        let restore_ranges = append(restores.collect());
        Self {
            address,
            bytes,
            result_ranges,
            restore_ranges,
        }
    }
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

/// Whether the exit routine may use `amoswap.w`.
fn can_swap(profile: &Profile) -> bool {
    profile.isa.has(Extension::Zaamo) && !profile.firmware_avoids(isa::Inst::new(Op::AmoswapW))
}

/// The constants that tell the exit routine's source what the core and its CLINT have.
fn platform_symbols(image: &Image, profile: &Profile) -> Symbols {
    let has = |extension| u64::from(profile.isa.has(extension));
    let may_use = |op| profile.isa.supports(op) && !profile.firmware_avoids(isa::Inst::new(op));
    let msip_bit = Interrupt::MachineSoftware.bit();
    let has_ipis = profile.weight(Feature::Ipis) > 0.0 && profile.choices.mie & msip_bit != 0;
    // The probe's images, which dump no CSR, must run even if the profile is wrong about PMP.
    let moves_pmp = !image.csrs.is_empty();
    let pmp_csrs = profile.pmp.regions_used().div_ceil(profile.xlen().bytes());
    Symbols::default()
        .with_value("HARTS", profile.harts as u64)
        .with_value("FLEN", 32 * (has(Extension::F) + has(Extension::D)))
        .with_value("HAS_AMO", can_swap(profile).into())
        .with_value("HAS_SC", may_use(Op::ScW).into())
        .with_value("HAS_FENCE_I", may_use(Op::FenceI).into())
        .with_value("HAS_PAGING", (profile.paging != Paging::None).into())
        .with_value("PMP_CSRS", pmp_csrs as u64 * u64::from(moves_pmp))
        .with_value("WAKES", (profile.firmware_sleeps() && has_ipis).into())
        .with_value("MSIP_BIT", msip_bit)
        .with_value(
            "TIMING_SEED",
            profile.memory.ram_base + layout::TIMING_SEED_OFFSET,
        )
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
