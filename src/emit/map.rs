//! Where things lie in RAM. Code and data lie apart, and the map is the same for every program.

use std::ops::Range;

use super::code::LANE_BYTES;
use crate::{
    isa::Extension,
    profile::{Paging, Profile},
    program::layout,
};

pub const PAGE: u64 = 4096;

/// A hart's own area, which its data register points at. First comes what it reads and writes.
pub const PRIVATE_BYTES: u64 = 384;
/// The state of its skew generator, and a doubleword of scratch space.
pub const NOISE_OFFSET: i32 = 384;
pub const SCRATCH_OFFSET: i32 = 392;
/// Read-only operands: doublewords that are integers, then singles, then doubles.
pub const CONSTANTS_OFFSET: u64 = 512;
pub const CONSTANTS_OF_A_KIND: u64 = 64;
const OWN_BYTES: u64 = 2048;

/// A hart's part of the page that PMP regions and test mappings aim at.
pub const GUARDED_BYTES: u64 = 128;
pub const PATCH_BYTES: u64 = 16;
/// Each shared frame holds a constant of its own here, to tell which one a mapping leads to.
pub const FRAME_TAG_OFFSET: u64 = PAGE - 8;

/// Every block is within reach of a `jal` from every other.
const LARGEST_ARENA: u64 = 1 << 20;
/// Below this, code needs the room more than patches do.
const SMALL_ARENA: u64 = 128 << 10;
const FLAG_BYTES: u64 = 1024;
const VECTOR_BYTES: u64 = 128;
/// The root, and two levels each for RAM and for the window of single pages.
const PAGE_TABLES: u64 = 5;
/// The lanes that must be left, for each hart, to close a section and end the program.
pub const SPARE_LANES: usize = 5;

#[derive(Debug, thiserror::Error)]
#[error(
    "memory.ram_size: {ram_size} bytes are too few for {harts} harts and these features; try {enough}"
)]
pub struct RamTooSmall {
    ram_size: u64,
    harts: usize,
    enough: u64,
}

#[derive(Clone, Debug)]
pub struct Map {
    pub base: u64,
    pub start: u64,
    pub barrier: u64,
    pub machine_vector: u64,
    pub supervisor_vector: u64,
    /// A word a hart, for the barrier.
    pub arrivals: Range<u64>,
    /// Bytes that are each lowered once, to tell another hart to go on.
    pub flags: Range<u64>,
    pub own: Vec<Range<u64>>,
    pub guarded: Range<u64>,
    /// Pages whose lines fall in the same cache sets. They hold the shared words.
    pub frames: Vec<u64>,
    pub page_tables: Range<u64>,
    /// A page for code that is rewritten, so that it reaches every set of an instruction cache.
    pub patches: Range<u64>,
    /// What each hart loads into its integer registers, and then into its floating-point ones.
    pub register_tables: Vec<Range<u64>>,
    pub logs: Vec<Range<u64>>,
    pub code: Range<u64>,
}

impl Map {
    pub fn new(profile: &Profile) -> Result<Self, RamTooSmall> {
        let ram_size = profile.memory.ram_size;
        Self::fit(profile, ram_size).ok_or_else(|| RamTooSmall {
            ram_size,
            harts: profile.harts,
            enough: (17..=21)
                .map(|bits| 1 << bits)
                .find(|&size| Self::fit(profile, size).is_some())
                .unwrap_or(1 << 21),
        })
    }

    fn fit(profile: &Profile, ram_size: u64) -> Option<Self> {
        let harts = profile.harts as u64;
        let base = profile.memory.ram_base;
        let arena = ram_size.min(LARGEST_ARENA);
        let end = base + arena - layout::reserved_bytes(arena);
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
        let start = take(64 + 4 * harts, 64).start;
        let barrier = take(128 + 12 * harts, 64).start;
        let arrivals = take(64, 1024);
        let flags = take(FLAG_BYTES - 64, 64);
        let own = (0..harts).map(|_| take(OWN_BYTES, OWN_BYTES)).collect();
        let guarded = take(GUARDED_BYTES * harts, PAGE);
        let stride = profile
            .cache
            .way_bytes
            .clamp(PAGE, (arena / 32).next_power_of_two().max(PAGE));
        let frames = (0..profile.cache.ways.clamp(2, 4) + 1)
            .map(|_| take(PAGE, stride).start)
            .collect();
        let tables = if profile.paging == Paging::None {
            0
        } else {
            PAGE_TABLES
        };
        let page_tables = take(tables * PAGE, PAGE);
        let mut patches = take(if arena < SMALL_ARENA { PAGE / 8 } else { PAGE }, PAGE);
        patches.end -= profile.avoided_page_tail().next_multiple_of(PATCH_BYTES);

        // An exported program gathers its logs at the end of RAM, with a page and each hart's state.
        let gathered = layout::reserved_bytes(arena).saturating_sub(PAGE + harts * OWN_BYTES);
        let logs = gathered.min(end.checked_sub(patches.end)? / 4);
        let log_bytes = (logs / harts).next_multiple_of(64).max(2048);
        let table_bytes = 256 << u8::from(profile.isa.has(Extension::F));
        let register_tables = (0..harts).map(|_| take(table_bytes, 64)).collect();
        let logs = (0..harts).map(|_| take(log_bytes, 64)).collect();
        let code = take(0, LANE_BYTES).start..end;
        let lanes = code.end.checked_sub(code.start)? / LANE_BYTES;
        (lanes >= harts * (SPARE_LANES as u64 + 3)).then_some(Self {
            base,
            start,
            barrier,
            machine_vector,
            supervisor_vector,
            arrivals,
            flags,
            own,
            guarded,
            frames,
            page_tables,
            patches,
            register_tables,
            logs,
            code,
        })
    }

    pub fn private(&self, hart: usize) -> Range<u64> {
        self.own[hart].start..self.own[hart].start + PRIVATE_BYTES
    }

    pub fn guarded_part(&self, hart: usize) -> Range<u64> {
        let start = self.guarded.start + GUARDED_BYTES * hart as u64;
        start..start + GUARDED_BYTES
    }
}
