//! The fixed places in RAM that firmware and host agree on, mostly from `firmware/layout.h`.

use std::ops::Range;

pub(super) mod header {
    include!(concat!(env!("OUT_DIR"), "/layout.rs"));
}

pub const MAX_HARTS: usize = header::HF_MAX_HARTS as usize;
pub const ENTRY_OFFSET: u64 = header::HF_ENTRY_OFFSET as u64;
pub const TIMING_SEED_OFFSET: u64 = header::HF_TIMING_SEED_OFFSET as u64;
pub const LINES_OFFSET: u64 = header::HF_LINES_OFFSET as u64;
pub const LINES_REGISTER_OFFSET: u64 = header::HF_LINES_REGISTER_OFFSET as u64;
pub const LINES_PLIC_PAGES: u64 = header::HF_LINES_PLIC_PAGES as u64;
pub const LINES_PLIC_SHIFT: u64 = header::HF_LINES_PLIC_SHIFT as u64;
pub const LINES_TWO_CONTEXTS: u64 = header::HF_LINES_TWO_CONTEXTS as u64;
pub const DEVICE_OFFSET: u64 = header::HF_DEVICE_OFFSET as u64;
pub const DMA_OFFSET: u64 = header::HF_DMA_OFFSET as u64;
pub const EXIT_OFFSET: u64 = header::HF_EXIT_OFFSET as u64;
pub const IMAGE_OFFSET: u64 = header::HF_IMAGE_OFFSET as u64;
pub const EXIT_FINISHED: u64 = header::HF_EXIT_FINISHED as u64;
pub const EXIT_STRAY_TRAP: u64 = header::HF_EXIT_STRAY_TRAP as u64;

/// How much of the end of RAM an image leaves to its target, for a script or for gathered results.
pub fn reserved_bytes(ram_size: u64) -> u64 {
    (ram_size / 4).min(64 << 10)
}

/// The word that tells a program of external lines, whose `register` and `plic` are at these
/// addresses. A `plic` of zero is none. Zero if the word cannot hold them.
pub fn lines_word(register: u64, plic: u64, has_two_contexts: bool) -> u32 {
    let page = register.wrapping_sub(LINES_REGISTER_OFFSET);
    let fits = page.is_multiple_of(4096) && plic.is_multiple_of(1 << LINES_PLIC_SHIFT);
    if !fits || (page | plic) > u32::MAX.into() {
        return 0;
    }
    (page | plic >> LINES_PLIC_SHIFT | (u64::from(has_two_contexts) * LINES_TWO_CONTEXTS)) as u32
}

/// Sorts ranges, and joins those with no more than `gap` bytes between them.
pub fn merged(mut ranges: Vec<Range<u64>>, gap: u64) -> Vec<Range<u64>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let joins = next.start <= last.end.saturating_add(gap);
        if joins {
            last.end = last.end.max(next.end);
        }
        joins
    });
    ranges
}

/// The longest delay of a hart after a barrier, in rounds of a loop. The firmware uses it as a mask.
pub const MAX_SKEW: u64 = 63;
