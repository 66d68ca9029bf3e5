//! Where things lie in RAM. Code and data lie apart, and the map is the same for every program.

use std::ops::Range;

use super::arena::Arena;
use super::remap_frames::RemapFrames;
use crate::{
    isa::{Extension, Reg, RegFile},
    profile::{Feature, Paging, Profile},
    program::layout,
};

/// The size of a page in bytes.
pub const PAGE: u64 = 4096;
/// The code area is handed out in chunks of this size.
pub const CHUNK_BYTES: u64 = 1024;

/// The part at the start of a hart's data area that random loads and stores use.
pub const PRIVATE_BYTES: u64 = 384;
/// Where a hart's data area holds the random state for its delay after each barrier.
pub const SKEW_STATE_OFFSET: i32 = 384;
/// Where a hart's data area has a doubleword for moving values between register files.
pub const SCRATCH_OFFSET: i32 = 392;
/// Where the handler of interrupt windows saves its first register, in a hart's data area.
pub const SAVED_LINK_OFFSET: i32 = 480;
/// Where a hart's data area holds the address of the hart's state for the handler of interrupt
/// windows.
pub const INTERRUPT_FRAME_OFFSET: i32 = 488;
/// Where a hart's data area holds an XLEN-bit mask of Smdbltrp's `MDT` bit, or zero if the core
/// lacks that bit.
pub const DOUBLE_TRAP_OFFSET: i32 = 496;
/// Where a hart's data area holds read-only operands: integers, then singles, then doubles.
pub const CONSTANTS_OFFSET: u64 = 512;
/// How many read-only operands a data area holds of each kind: integer, single and double.
pub const CONSTANTS_PER_KIND: u64 = 64;
/// The size of each hart's data area: its private memory, firmware state and read-only operands.
const DATA_AREA_BYTES: u64 = 2048;

/// The size of each hart's part of the fault page.
pub const FAULT_AREA_BYTES: u64 = 128;
/// The size of a routine that harts rewrite while they run.
pub const PATCH_BYTES: u64 = 16;
/// Where each shared frame holds a unique constant, which tells what frame a mapping leads to.
pub const FRAME_TAG_OFFSET: u64 = PAGE - 8;

/// Code lies in no more RAM than this, so that a `jal` reaches every block from every other.
const MAX_USED_RAM: u64 = 1 << 20;
/// With less RAM than this, rewritten routines get an eighth of a page, to leave room for code.
const SMALL_RAM: u64 = 128 << 10;
/// The room for the barrier's arrival counts and the flags together.
const FLAG_BYTES: u64 = 1024;
/// The room for the code of one trap vector.
const VECTOR_BYTES: u64 = 128;
/// The room for the code that handles interrupt windows.
const INTERRUPT_HANDLER_BYTES: u64 = 1792;
/// The room for one hart's state in the handler of interrupt windows.
const INTERRUPT_FRAME_BYTES: u64 = 256;
/// The code chunks that must be left, for each hart, to close a section and end the program.
pub const SPARE_CHUNKS: usize = 5;

/// The error that the profile's RAM cannot hold a program.
#[derive(Debug, thiserror::Error)]
#[error(
    "memory.ram_size: {ram_size} bytes are too few for {harts} harts and these features; try {enough}"
)]
pub struct RamTooSmall {
    /// The profile's size of RAM, in bytes.
    ram_size: u64,
    harts: usize,
    /// A size of RAM to suggest, in bytes: the least power of two that fits, up to 256 MiB.
    enough: u64,
}

/// The physical addresses of everything that a program keeps in RAM.
#[derive(Clone, Debug)]
pub struct RamMap {
    /// The physical address at which RAM starts.
    pub base: u64,
    /// The address of the start-up code, which sends each hart to its first block.
    pub start_routine: u64,
    /// The address of the routine in which a hart waits for all others.
    pub barrier_routine: u64,
    /// The address of M-mode's trap vector.
    pub machine_vector: u64,
    /// The address of S-mode's trap vector.
    pub supervisor_vector: u64,
    /// A word for each hart, which counts its arrivals at the barrier.
    arrivals: Range<u64>,
    /// Bytes that one hart clears once, to tell another to go on.
    pub flags: Range<u64>,
    /// Each hart's data area: its private memory, firmware state and read-only operands. A reserved
    /// register of the hart points at it.
    pub data_areas: Vec<Range<u64>>,
    /// The page for accesses that may fault. Tests restrict it with PMP regions and page
    /// permissions.
    pub fault_page: Range<u64>,
    /// Pages whose lines fall in the same cache sets. They hold the words that the harts race on.
    pub shared_frames: Vec<u64>,
    /// The memory for the page tables. Empty on a core without paging.
    pub page_tables: Range<u64>,
    /// The two physical frames between which page-table entries are switched at run time. The first
    /// is the fault page, whose unused part it takes. `None` if no entry is switched.
    pub remap_frames: Option<RemapFrames>,
    /// The memory for self-modifying code. With enough RAM it is a whole page, to reach every set
    /// of an instruction cache.
    pub patches: Range<u64>,
    /// The trap vector and the handler of interrupt windows. Empty if programs have none.
    pub interrupt_handler: Range<u64>,
    /// For each hart, the memory in which the handler of interrupt windows keeps its state.
    pub interrupt_frames: Vec<Range<u64>>,
    /// For each hart, the initial values of its integer and then its floating-point registers.
    pub register_tables: Vec<Range<u64>>,
    /// For each hart, the memory in which it stores results for the host.
    pub logs: Vec<Range<u64>>,
    /// The area over which the harts' basic blocks are scattered.
    pub code: Range<u64>,
    /// The memory for locks and streams.
    pub arena: Arena,
}

impl RamMap {
    pub fn new(profile: &Profile) -> Result<Self, RamTooSmall> {
        let ram_size = profile.memory.ram_size;
        Self::fit(profile, ram_size).ok_or_else(|| RamTooSmall {
            ram_size,
            harts: profile.harts,
            enough: (17..=28)
                .map(|bits| 1 << bits)
                .find(|&size| Self::fit(profile, size).is_some())
                .unwrap_or(1 << 28),
        })
    }

    /// Lays out `ram_size` bytes. If not everything fits, it drops the page tables that change at
    /// run time, and then interrupt windows too. `None` if that is still too little.
    fn fit(profile: &Profile, ram_size: u64) -> Option<Self> {
        let has_windows = profile.weight(Feature::InterruptsAnywhere) > 0.0;
        let weight = profile.weight(Feature::Paging) * profile.weight(Feature::PageTableUpdates);
        let remaps = profile.paging != Paging::None && weight > 0.0;
        Self::lay_out(profile, ram_size, has_windows, remaps)
            .or_else(|| Self::lay_out(profile, ram_size, has_windows, false))
            .or_else(|| Self::lay_out(profile, ram_size, false, false))
    }

    /// Places everything in `ram_size` bytes, or gives `None` if it does not fit. `has_windows`
    /// adds the handler of interrupt windows, and `remaps` the page tables that change at run time.
    fn lay_out(profile: &Profile, ram_size: u64, has_windows: bool, remaps: bool) -> Option<Self> {
        let harts = profile.harts as u64;
        let base = profile.memory.ram_base;
        let used_ram = ram_size.min(MAX_USED_RAM);
        let end = base + used_ram - layout::reserved_bytes(used_ram);
        let mut next = base + layout::IMAGE_OFFSET;
        let mut take = |bytes: u64, alignment: u64| {
            let start = next.next_multiple_of(alignment);
            next = start + bytes;
            start..next
        };

        let choices = &profile.choices;
        let vector_alignment = choices.tvec_alignment.max(choices.vector_alignment).max(64);
        let machine_vector = take(VECTOR_BYTES, vector_alignment).start;
        let supervisor_vector = take(VECTOR_BYTES, vector_alignment).start;
        let start_routine = take(64 + 4 * harts, 64).start;
        let barrier_routine = take(128 + 12 * harts, 64).start;
        let arrivals = take(64, 1024);
        let flags = take(FLAG_BYTES - 64, 64);
        let data_areas = (0..harts)
            .map(|_| take(DATA_AREA_BYTES, DATA_AREA_BYTES))
            .collect();
        let fault_page = take(FAULT_AREA_BYTES * harts, PAGE);
        let (handler_bytes, handler_alignment) = match has_windows {
            true => (
                INTERRUPT_HANDLER_BYTES + harts * INTERRUPT_FRAME_BYTES,
                vector_alignment,
            ),
            false => (0, 1),
        };
        // Without PMP and remapping, the rest of the fault page is unused, so the interrupt handler
        // can go there.
        let shares_fault_page = profile.pmp.regions == 0 && !remaps;
        let mut handler_area = 0..0;
        if shares_fault_page {
            handler_area = take(handler_bytes, handler_alignment);
        }
        let stride = profile
            .cache
            .way_bytes
            .clamp(PAGE, (used_ram / 32).next_power_of_two().max(PAGE));
        let shared_frames = (0..profile.cache.ways.clamp(2, 4) + 1)
            .map(|_| take(PAGE, stride).start)
            .collect();
        // Count pages for the root, its tables for RAM and for the test pages, and any second root.
        let tables = match profile.paging {
            Paging::None => 0,
            Paging::Sv32 | Paging::Sv39 => 5 + u64::from(remaps),
            Paging::Sv48 => 7 + u64::from(remaps),
        };
        let page_tables = take(tables * PAGE, PAGE);
        let mut patches = take(if used_ram < SMALL_RAM { PAGE / 8 } else { PAGE }, PAGE);
        patches.end -= profile.avoided_page_tail().next_multiple_of(PATCH_BYTES);
        let remap_frames = remaps.then(|| {
            let start = fault_page.end - fault_page.start;
            let second = take(RemapFrames::bytes(start, profile.harts), PAGE).start;
            RemapFrames::new([fault_page.start, second], start, profile.harts)
        });
        if !shares_fault_page {
            handler_area = take(handler_bytes, handler_alignment);
        }
        let frames_start = handler_area.start + handler_bytes.min(INTERRUPT_HANDLER_BYTES);
        let frames = (frames_start..handler_area.end).step_by(INTERRUPT_FRAME_BYTES as usize);

        // An exported ELF copies the logs to the end of RAM, so they must fit there beside `tohost`
        // and each hart's final state.
        let gathered =
            layout::reserved_bytes(used_ram).saturating_sub(PAGE + harts * DATA_AREA_BYTES);
        let logs = gathered.min(end.checked_sub(patches.end)? / 4);
        let log_bytes = (logs / harts).next_multiple_of(64).max(2048);
        let table_bytes = 256 << u8::from(profile.isa.has(Extension::F));
        let register_tables = (0..harts).map(|_| take(table_bytes, 64)).collect();
        let logs = (0..harts).map(|_| take(log_bytes, 64)).collect();
        let mut code = take(0, CHUNK_BYTES).start..end;
        let chunks = code.end.checked_sub(code.start)? / CHUNK_BYTES;
        let min_chunks = harts * (SPARE_CHUNKS as u64 + 3);
        let arena = Arena::take(
            profile,
            &mut code,
            min_chunks * CHUNK_BYTES,
            ram_size - used_ram,
        )?;
        (chunks >= min_chunks).then_some(Self {
            base,
            start_routine,
            barrier_routine,
            machine_vector,
            supervisor_vector,
            arrivals,
            flags,
            data_areas,
            fault_page,
            shared_frames,
            page_tables,
            remap_frames,
            patches,
            interrupt_handler: handler_area.start..frames_start,
            interrupt_frames: frames
                .map(|start| start..start + INTERRUPT_FRAME_BYTES)
                .collect(),
            register_tables,
            logs,
            code,
            arena,
        })
    }

    /// The memory that random loads and stores of `hart` use.
    pub fn private(&self, hart: usize) -> Range<u64> {
        self.data_areas[hart].start..self.data_areas[hart].start + PRIVATE_BYTES
    }

    /// All memory that only `hart` writes, and whose final contents are known.
    pub fn owned_by(&self, hart: usize) -> impl Iterator<Item = Range<u64>> + use<> {
        let remapped = self.remap_frames.map(|frames| frames.data_ranges(hart));
        let always = [self.private(hart), self.fault_area(hart)];
        always.into_iter().chain(remapped.into_iter().flatten())
    }

    /// The address of the word that counts the arrivals of `hart` at the barrier.
    pub fn barrier_count(&self, hart: usize) -> u64 {
        self.arrivals.start + 4 * hart as u64
    }

    /// The address from which the set-up of `hart` loads a register.
    pub fn initial_value_address(&self, hart: usize, file: RegFile, reg: Reg) -> u64 {
        self.register_tables[hart].start + 8 * (32 * file as u64 + u64::from(reg.0))
    }

    /// The part of the fault page that `hart` uses.
    pub fn fault_area(&self, hart: usize) -> Range<u64> {
        let start = self.fault_page.start + FAULT_AREA_BYTES * hart as u64;
        start..start + FAULT_AREA_BYTES
    }
}
