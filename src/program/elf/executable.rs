//! Reads a self-checking ELF: one that reports its result by writing to `tohost`.

use std::ops::Range;

use object::{
    Architecture, Endianness, FileKind, Object, ObjectSymbol, elf,
    read::elf::{ElfFile, FileHeader, ProgramHeader},
};

use crate::{
    isa::Xlen,
    profile::Profile,
    program::{Image, Segment, layout},
};

/// The value of `tohost` with which a test passes.
pub const PASSED: u64 = 1;
/// If an ELF has this symbol at the start of RAM, the target fills in the words that
/// `firmware/layout.h` describes there, such as the timing seed.
pub const HEADER_SYMBOL: &str = "hartfuzz_header";
/// The symbol of the three words of [`Rounds`].
pub const ROUNDS_SYMBOL: &str = "hartfuzz_rounds";
/// The most memory that a file may load.
const MAX_LOADED_BYTES: u64 = 64 << 20;

/// Why an ELF file cannot be run as a self-checking test.
#[derive(Debug, thiserror::Error)]
pub enum ElfError {
    #[error("it is no valid ELF: {0}")]
    Malformed(#[from] object::read::Error),
    /// The file is not a linked, little-endian RISC-V executable.
    #[error("it is no linked, little-endian RISC-V executable")]
    NotExecutable,
    /// The file is built for another XLEN than the profile's.
    #[error("it is built for RV{found}, and {profile} is RV{expected}")]
    OtherXlen {
        found: u32,
        expected: u32,
        profile: String,
    },
    /// The file lacks the symbol `tohost`, through which a test reports its result.
    #[error("it has no symbol `tohost`, through which a test reports its result")]
    NoTohost,
    /// The part of the file that `what` names is not aligned to `bytes`.
    #[error("its {what} at {address:#x} is not aligned to {bytes} bytes")]
    Misaligned {
        what: &'static str,
        address: u64,
        bytes: u64,
    },
    /// The part of the file that `what` names lies outside the profile's RAM.
    #[error("its {what} at {range:#x?} is outside the RAM at {ram:#x?}")]
    OutsideRam {
        what: &'static str,
        range: Range<u64>,
        ram: Range<u64>,
    },
    /// A segment's bytes lie beyond the end of the file.
    #[error("a segment's bytes lie outside the file")]
    Truncated,
    /// The file loads more memory than hartfuzz allows.
    #[error("it loads more than {} MiB", MAX_LOADED_BYTES >> 20)]
    TooLarge,
}

/// An ELF that fits a profile.
#[derive(Clone, Debug)]
pub struct Executable {
    /// The file itself, for a simulator that loads it.
    pub file: Vec<u8>,
    /// The address at which the harts start.
    pub entry: u64,
    /// The RAM to load, disjoint and ascending.
    pub segments: Vec<Segment>,
    /// The address to which the test writes its result.
    pub tohost: u64,
    /// Whether [`HEADER_SYMBOL`] is at the start of RAM.
    pub has_header: bool,
    /// The test's progress counter, if it has [`ROUNDS_SYMBOL`].
    pub rounds: Option<Rounds>,
    /// Whether this is a generated program, which writes 1 to `tohost` whatever its results are, so
    /// that the host must check them.
    pub needs_host_check: bool,
}

/// The progress counter of a test that repeats itself. It lets a target detect a hang early,
/// without waiting as long as the whole test may take.
#[derive(Clone, Copy, Debug)]
pub struct Rounds {
    /// The address of the word that counts the rounds done. The next two words hold `planned` and
    /// `length`.
    pub counter: u64,
    /// How many rounds the test runs.
    pub planned: u64,
    /// An upper estimate of the instructions of one round, as in [`Image::length`].
    pub length: u64,
}

impl Executable {
    /// Reads the bytes of an ELF file, and checks that it fits `profile`.
    pub fn parse(file: Vec<u8>, profile: &Profile) -> Result<Self, ElfError> {
        match FileKind::parse(&file[..])? {
            FileKind::Elf32 => read::<elf::FileHeader32<Endianness>>(&file, profile),
            _ => read::<elf::FileHeader64<Endianness>>(&file, profile),
        }
    }

    /// The memory that a target polls during the run: `tohost` and the count of rounds.
    pub fn watched(&self) -> Vec<Range<u64>> {
        let counter = self.rounds.map(|rounds| rounds.counter..rounds.counter + 4);
        let ranges = counter
            .into_iter()
            .chain(std::iter::once(self.tohost..self.tohost + 8));
        layout::merged(
            ranges
                .map(|range| range.start / 8 * 8..range.end.next_multiple_of(8))
                .collect(),
            64,
        )
    }
}

/// Reads an ELF file of the class `Elf` (32-bit or 64-bit), and checks that it fits `profile`.
fn read<Elf: FileHeader<Endian = Endianness>>(
    file: &[u8],
    profile: &Profile,
) -> Result<Executable, ElfError> {
    let elf = ElfFile::<Elf>::parse(file)?;
    let xlen = match elf.architecture() {
        Architecture::Riscv32 => Xlen::Rv32,
        Architecture::Riscv64 => Xlen::Rv64,
        _ => return Err(ElfError::NotExecutable),
    };
    if !elf.is_little_endian() || elf.kind() == object::ObjectKind::Relocatable {
        return Err(ElfError::NotExecutable);
    }
    if xlen != profile.xlen() {
        return Err(ElfError::OtherXlen {
            found: xlen.bits(),
            expected: profile.xlen().bits(),
            profile: profile.name.clone(),
        });
    }
    let symbol = |name| {
        let symbol = elf.symbol_by_name(name);
        symbol
            .filter(|symbol| !symbol.is_undefined())
            .map(|symbol| symbol.address())
    };
    let ram = profile.memory.ram();
    let place = |what, address: u64, bytes: u64, alignment: u64| {
        require_in_ram(what, address, bytes, &ram)?;
        match address.is_multiple_of(alignment) {
            true => Ok(address),
            false => Err(ElfError::Misaligned {
                what,
                address,
                bytes: alignment,
            }),
        }
    };
    let tohost = symbol("tohost").ok_or(ElfError::NoTohost)?;
    let segments = load(&elf, &ram)?;
    let counter = symbol(ROUNDS_SYMBOL).map(|address| place("count of rounds", address, 12, 4));
    let word = |address| {
        let bytes = segments
            .iter()
            .find_map(|segment| segment.slice(address, 4))?;
        Some(u64::from(u32::from_le_bytes(bytes.try_into().ok()?)))
    };
    let rounds = counter.transpose()?.and_then(|counter| {
        Some(Rounds {
            counter,
            planned: word(counter + 4)?,
            length: word(counter + 8)?,
        })
    });
    Ok(Executable {
        file: file.to_vec(),
        entry: place("entry point", elf.entry(), 2, 2)?,
        tohost: place("`tohost`", tohost, 8, xlen.bytes() as u64)?,
        has_header: symbol(HEADER_SYMBOL) == Some(ram.start),
        needs_host_check: ["timing_seed", "begin_signature"]
            .into_iter()
            .all(|name| symbol(name).is_some()),
        rounds,
        segments,
    })
}

/// Checks that the `bytes` at `address` lie in `ram`. `what` names them in the error.
fn require_in_ram(
    what: &'static str,
    address: u64,
    bytes: u64,
    ram: &Range<u64>,
) -> Result<(), ElfError> {
    let range = address..address.saturating_add(bytes);
    match ram.start <= range.start && range.end <= ram.end {
        true => Ok(()),
        false => Err(ElfError::OutsideRam {
            what,
            range,
            ram: ram.clone(),
        }),
    }
}

/// The loadable segments, padded with zeros to whole doublewords.
fn load<Elf: FileHeader<Endian = Endianness>>(
    elf: &ElfFile<Elf>,
    ram: &Range<u64>,
) -> Result<Vec<Segment>, ElfError> {
    let (endian, mut parts, mut ranges, mut total) = (elf.endian(), Vec::new(), Vec::new(), 0);
    for header in elf.elf_program_headers() {
        let (address, size): (u64, u64) =
            (header.p_paddr(endian).into(), header.p_memsz(endian).into());
        if header.p_type(endian) != elf::PT_LOAD || size == 0 {
            continue;
        }
        let bytes = header
            .data(endian, elf.data())
            .map_err(|_| ElfError::Truncated)?;
        // Skip the ELF's own headers, which a linker may put at the start of the first segment,
        // below RAM.
        let has_headers = header.p_offset(endian).into() == 0;
        let skipped = Some(ram.start.saturating_sub(address))
            .filter(|&below| has_headers && below <= size)
            .unwrap_or(0);
        let (address, size) = (address + skipped, size - skipped);
        require_in_ram("segment", address, size, ram)?;
        total += size;
        if total > MAX_LOADED_BYTES {
            return Err(ElfError::TooLarge);
        }
        let bytes = bytes.iter().skip(skipped as usize).take(size as usize);
        parts.push(Segment {
            address,
            bytes: bytes.copied().collect(),
        });
        ranges.push(address / 8 * 8..(address + size).next_multiple_of(8));
    }
    let parts = Image {
        segments: parts,
        results: Vec::new(),
        csrs: Vec::new(),
        length: 0,
        checkpoints: Vec::new(),
    };
    let ranges = layout::merged(ranges, 0).into_iter();
    Ok(ranges.map(|range| parts.at_start(range)).collect())
}
