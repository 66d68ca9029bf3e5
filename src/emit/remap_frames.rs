//! The two physical frames between which page-table entries are switched at run time. Both have the
//! same layout but different values, so what a hart reads or runs shows which frame it reached.

use std::ops::Range;

/// The room for each of the two routines that only return the number of their frame.
pub const ROUTINE_BYTES: u64 = 16;
/// The size of each of the four routines that remap their own page.
pub const REMAPPING_ROUTINE_BYTES: u64 = 20;
/// The size of each hart's data in a frame.
pub const DATA_BYTES: u64 = 32;
/// The size of the read-only part of a frame: the routines, and the word that is the same in both.
const CONSTANT_BYTES: u64 = 128;

/// The addresses and the layout of the two frames between which page-table entries are switched.
#[derive(Clone, Copy, Debug)]
pub struct RemapFrames {
    /// The physical address of each frame.
    frames: [u64; 2],
    /// The offset in each frame at which its contents start.
    start: u64,
    harts: usize,
}

impl RemapFrames {
    /// The bytes from the start of a frame to the end of its contents, if those begin at the offset
    /// `start`.
    pub(super) fn bytes(start: u64, harts: usize) -> u64 {
        start + CONSTANT_BYTES + DATA_BYTES * harts as u64
    }

    pub(super) fn new(frames: [u64; 2], start: u64, harts: usize) -> Self {
        Self {
            frames,
            start,
            harts,
        }
    }

    /// The frames' physical addresses.
    pub fn both(self) -> [u64; 2] {
        self.frames
    }

    /// Given the address of one of the two frames, returns that of the other.
    pub fn other_than(self, frame: u64) -> u64 {
        self.frames[usize::from(frame == self.frames[0])]
    }

    /// The offset of the first of two routines that return a number unique to their frame.
    pub fn routines(self) -> u64 {
        self.start
    }

    /// The offset in a frame of the routine that remaps the page it runs from. The arguments say
    /// whether its `sfence.vma` names an address and an ASID.
    pub fn remapping_routine(self, by_address: bool, by_asid: bool) -> u64 {
        let form = 2 * u64::from(by_address) + u64::from(by_asid);
        self.start + 2 * ROUTINE_BYTES + form * REMAPPING_ROUTINE_BYTES
    }

    /// The offset of a doubleword that is the same in both frames.
    pub fn common_word(self) -> u64 {
        self.start + CONSTANT_BYTES - 8
    }

    /// The offset of the data that only `hart` uses.
    pub fn data(self, hart: usize) -> u64 {
        Self::bytes(self.start, hart)
    }

    /// The data of `hart` in both frames.
    pub(super) fn data_ranges(self, hart: usize) -> [Range<u64>; 2] {
        self.frames
            .map(|frame| frame + self.data(hart)..frame + self.data(hart + 1))
    }

    /// The end of the first frame and the start of the second, for accesses that span two pages.
    pub(super) fn edges(self, page_bytes: u64) -> [Range<u64>; 2] {
        let [first, second] = self.frames;
        [
            first + page_bytes - 8..first + page_bytes,
            second..second + 8,
        ]
    }

    /// The used range of each frame, without the bytes of [`Self::edges`].
    pub(super) fn ranges(self) -> [Range<u64>; 2] {
        self.frames
            .map(|frame| frame + self.start..frame + self.data(self.harts))
    }
}
