//! All that a target needs to run a test. An image does not say what the results must be.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::isa::Csr;

/// Bytes at a physical address. Address and length are multiples of 8.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Segment {
    pub address: u64,
    #[serde(with = "hex::serde")]
    pub bytes: Vec<u8>,
}

impl Segment {
    /// The physical addresses that the segment covers.
    pub fn range(&self) -> Range<u64> {
        self.address..self.address + self.bytes.len() as u64
    }

    /// The `length` bytes at `address`, if the segment holds them all.
    #[inline]
    pub fn slice(&self, address: u64, length: usize) -> Option<&[u8]> {
        let start = usize::try_from(address.checked_sub(self.address)?).ok()?;
        self.bytes.get(start..start.checked_add(length)?)
    }
}

/// Code and data for every hart of a SoC, laid out as `firmware/layout.h` says.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// The RAM to load, disjoint and ascending. No result depends on what the rest holds at first.
    pub segments: Vec<Segment>,
    /// The memory to read back when the run ends. Bounds are multiples of 8.
    pub results: Vec<Range<u64>>,
    /// The CSRs that a snapshot holds.
    pub csrs: Vec<Csr>,
    /// An upper estimate of the instructions that the busiest hart runs, not counting waiting
    /// loops. Each target derives its own watchdog limit from it.
    pub length: u64,
    /// For each hart, the pc (virtual) at which each block starts, in the order of execution.
    /// Each is reached once. Block snapshots are taken there, before the instruction runs.
    pub checkpoints: Vec<Vec<u64>>,
}

impl Image {
    /// What a range holds when a run starts. It is zero between the segments.
    pub fn at_start(&self, range: Range<u64>) -> Segment {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        for segment in &self.segments {
            let start = range.start.max(segment.address);
            let length = range.end.min(segment.range().end).saturating_sub(start) as usize;
            if let Some(part) = segment.slice(start, length).filter(|_| length > 0) {
                bytes[(start - range.start) as usize..][..length].copy_from_slice(part);
            }
        }
        Segment {
            address: range.start,
            bytes,
        }
    }
}
