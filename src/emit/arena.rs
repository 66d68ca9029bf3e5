//! The arena: the RAM after the code, used by the lock tests and by streams (passes over more
//! memory than the caches hold). They initialise it themselves, so it is not part of the image.

use std::ops::Range;

use crate::profile::{Feature, Profile};

/// The arena is a multiple of this size, which is also the least that locks need.
const UNIT_BYTES: u64 = 1024;
/// Streams cover this many times the largest cache, so that lines are evicted under any policy.
const CACHE_SIZE_FACTOR: u64 = 2;

/// The RAM for locks and for streams. Either range is empty if its feature is off, or if RAM has no
/// room for it.
#[derive(Clone, Debug)]
pub struct Arena {
    /// The memory for the variables of locks, queues and device tests.
    pub locks: Range<u64>,
    /// The footprint: the memory that streaming tests pass over. With coherent caches it overlaps
    /// `locks`, because lock tests and streams never use the arena at the same time.
    footprint: Range<u64>,
    /// The size of each hart's private part of `footprint`. `None` with coherent caches, where all
    /// harts share the whole of it.
    private_bytes: Option<u64>,
}

impl Arena {
    /// Allocates the arena in the `bytes_above` free bytes after the code area, and shrinks `code`
    /// by up to a third if it needs more. `None` if the profile states a last-level cache, and the
    /// arena is too small for streams to overflow that cache.
    pub(super) fn take(
        profile: &Profile,
        code: &mut Range<u64>,
        min_code_bytes: u64,
        bytes_above: u64,
    ) -> Option<Self> {
        let (cache, memory, harts) = (profile.cache, profile.memory, profile.harts as u64);
        let is_on = |feature| profile.weight(feature) > 0.0;
        // Tests of the device and the DMA master keep their variables in the locks' range too.
        let has_locks = is_on(Feature::Locks) || profile.uses_agents();
        let is_coherent = memory.shared_address(memory.ram_base) == memory.ram_base;
        let first_level = cache.way_bytes * cache.ways as u64;
        let largest = first_level.max(cache.last_level_bytes.unwrap_or(0));
        let unit = UNIT_BYTES.max(cache.line_bytes);
        let footprint_bytes = (CACHE_SIZE_FACTOR * largest).next_multiple_of(unit);
        let wanted = match (is_on(Feature::Footprint), has_locks) {
            (true, _) if is_coherent => footprint_bytes,
            (true, _) => 2 * unit + harts * footprint_bytes,
            // Twice the size of a cache way has room to put a lock and its data in the same cache
            // set.
            (false, true) if is_coherent => (2 * cache.way_bytes).next_multiple_of(UNIT_BYTES),
            (false, true) => UNIT_BYTES,
            (false, false) => 0,
        };

        let code_bytes = code.end - code.start;
        let spare_code = (code_bytes / 3).min(code_bytes.saturating_sub(min_code_bytes));
        let mut bytes = wanted.min((bytes_above + spare_code) / UNIT_BYTES * UNIT_BYTES);
        if bytes < wanted && is_on(Feature::Footprint) && cache.last_level_bytes.is_some() {
            return None;
        }
        let hart_bytes = match is_coherent {
            true => bytes,
            false => bytes.saturating_sub(2 * unit) / harts / unit * unit,
        };
        let streams_fit = hart_bytes > largest;
        if !streams_fit && !is_coherent {
            bytes = bytes.min(UNIT_BYTES);
        }
        code.end -= bytes.saturating_sub(bytes_above);
        let (start, end) = (code.end, code.end + bytes);
        let locks_end = match has_locks {
            true if is_coherent => end,
            true => end.min(start + UNIT_BYTES),
            false => start,
        };
        let footprint_start = match is_on(Feature::Footprint) && streams_fit {
            true if is_coherent => start,
            // Start on a new line: without coherence, no cached line may hold what another hart
            // writes.
            true => (start + UNIT_BYTES).next_multiple_of(unit),
            false => end,
        };
        Some(Self {
            locks: start..locks_end,
            footprint: footprint_start..end,
            private_bytes: (!is_coherent).then_some(hart_bytes),
        })
    }

    /// The physical address just past the arena.
    pub fn end(&self) -> u64 {
        self.footprint.end
    }

    /// Whether the arena has memory for streams (passes over more memory than the caches hold).
    pub fn has_footprint(&self) -> bool {
        !self.footprint.is_empty()
    }

    /// Whether all harts stream through the same memory, and so can hand it to each other.
    pub fn is_shared(&self) -> bool {
        self.private_bytes.is_none()
    }

    /// The memory through which `hart` streams.
    pub fn footprint(&self, hart: usize) -> Range<u64> {
        let Some(bytes) = self.private_bytes else {
            return self.footprint.clone();
        };
        let start = self.footprint.start + bytes * hart as u64;
        start..start + bytes
    }
}
