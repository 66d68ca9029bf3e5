//! The fixed places in RAM that firmware and host agree on, mostly from `firmware/layout.h`.

use std::ops::Range;

pub(super) mod header {
    include!(concat!(env!("OUT_DIR"), "/layout.rs"));
}

pub const MAX_HARTS: usize = header::HF_MAX_HARTS as usize;
/// The offset in RAM at which all harts start.
pub const ENTRY_OFFSET: u64 = header::HF_ENTRY_OFFSET as u64;
/// The offset in RAM of the word to which the target writes the seed of a run's delays.
pub const TIMING_SEED_OFFSET: u64 = header::HF_TIMING_SEED_OFFSET as u64;
/// The offset in RAM of the word that describes the external interrupt lines: see [`lines_word`].
pub const LINES_OFFSET: u64 = header::HF_LINES_OFFSET as u64;
/// The offset within its page of the register that controls the external interrupt lines.
pub const LINES_REGISTER_OFFSET: u64 = header::HF_LINES_REGISTER_OFFSET as u64;
/// The bits of [`lines_word`] that hold the PLIC's address, shifted right.
pub const LINES_PLIC_PAGES: u64 = header::HF_LINES_PLIC_PAGES as u64;
/// How far the PLIC's address is shifted right in [`lines_word`].
pub const LINES_PLIC_SHIFT: u64 = header::HF_LINES_PLIC_SHIFT as u64;
/// The bit of [`lines_word`] that says that each hart has an S-mode context in the PLIC too.
pub const LINES_TWO_CONTEXTS: u64 = header::HF_LINES_TWO_CONTEXTS as u64;
/// The offset in RAM at which a target with the test device writes that device's address.
pub const DEVICE_OFFSET: u64 = header::HF_DEVICE_OFFSET as u64;
/// The offset in RAM of the word that says whether the DMA master exists. A target that has one
/// writes the test device's address there; otherwise the word is zero.
pub const DMA_OFFSET: u64 = header::HF_DMA_OFFSET as u64;
/// The offset in RAM of the exit routine, which the target supplies.
pub const EXIT_OFFSET: u64 = header::HF_EXIT_OFFSET as u64;
/// The offset in RAM of the first byte after the exit routine's area.
pub const IMAGE_OFFSET: u64 = header::HF_IMAGE_OFFSET as u64;
/// The exit status of a hart that ran its whole test.
pub const EXIT_FINISHED: u64 = header::HF_EXIT_FINISHED as u64;
/// The exit status of a hart that took a trap which the test did not plan.
pub const EXIT_STRAY_TRAP: u64 = header::HF_EXIT_STRAY_TRAP as u64;

/// How much of the end of RAM an image leaves to its target, for a script or for gathered results.
pub fn reserved_bytes(ram_size: u64) -> u64 {
    (ram_size / 4).min(64 << 10)
}

/// Packs the addresses of the external interrupt lines' `register` and of the `plic` (zero if there
/// is none) into the word at [`LINES_OFFSET`]. Returns zero if they do not fit.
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

/// The longest delay of a hart after a barrier, in loop iterations. The firmware uses it as a mask.
pub const MAX_SKEW: u64 = 63;
