//! The signature, which is the memory that a simulator dumps after a run: a header, a record of
//! each hart's state, and a copy of the image's results.

use std::ops::Range;

use crate::{
    isa::{Extension, Symbols},
    profile::Profile,
    program::{Ending, Image, Observation, Segment, Snapshot, layout},
};

/// The signature's first word once the results are copied: "HFS" and the version of this layout.
const COMPLETE_MAGIC: u64 = u32::from_le_bytes(*b"HFS1") as u64;
/// The offset of the header word by which one hart takes on the job of copying the results.
const CLAIM_OFFSET: u64 = 8;
/// Records are padded to this size: each hart then writes cache lines of its own, and simulators
/// can print the signature in whole lines of any width.
const LINE_BYTES: u64 = 64;

/// The slot of `x0` in a hart's record, where each slot has 8 bytes. It holds the exit status, or
/// zero before the exit.
const FIRST_GPR_SLOT: usize = 0;
/// The slot of `f0` in a hart's record.
const FIRST_FPR_SLOT: usize = 32;
/// The slot of the first CSR in a hart's record.
const FIRST_CSR_SLOT: usize = 64;

/// Where an image's signature (the memory that a simulator dumps after a run) lies, and how to read
/// it.
pub struct Signature<'a> {
    /// The memory contents to upload, and the ranges to read back.
    image: &'a Image,
    profile: &'a Profile,
    /// The physical address at which the signature starts.
    address: u64,
}

/// The size of one hart's record in the signature: its registers and CSRs, and padding.
fn record_bytes(image: &Image) -> u64 {
    (8 * (FIRST_CSR_SLOT + image.csrs.len()) as u64).next_multiple_of(LINE_BYTES)
}

/// The offset in the signature of the copy of the results.
fn copies_offset(image: &Image, profile: &Profile) -> u64 {
    LINE_BYTES + profile.harts as u64 * record_bytes(image)
}

impl<'a> Signature<'a> {
    pub(super) fn new(image: &'a Image, profile: &'a Profile, address: u64) -> Self {
        Signature {
            image,
            profile,
            address,
        }
    }

    /// The size of the whole signature.
    pub(super) fn bytes(image: &Image, profile: &Profile) -> u64 {
        let results: u64 = image
            .results
            .iter()
            .map(|range| range.end - range.start)
            .sum();
        copies_offset(image, profile) + results.next_multiple_of(LINE_BYTES)
    }

    /// The physical addresses of the signature.
    pub fn range(&self) -> Range<u64> {
        self.address..self.address + Self::bytes(self.image, self.profile)
    }

    /// Zeros for the header and the records, which must start blank.
    pub(super) fn blank(&self) -> Vec<u8> {
        vec![0; copies_offset(self.image, self.profile) as usize]
    }

    /// Adds the names by which the exit routine knows this layout.
    pub(super) fn define(&self, symbols: Symbols) -> Symbols {
        symbols
            .with_value("SIGNATURE", self.address)
            .with_value("COMPLETE", COMPLETE_MAGIC)
            .with_value("CLAIM", CLAIM_OFFSET)
            .with_value("RECORDS", self.address + LINE_BYTES)
            .with_value("RECORD_BYTES", record_bytes(self.image))
            .with_value("GPRS", 8 * FIRST_GPR_SLOT as u64)
            .with_value("FPRS", 8 * FIRST_FPR_SLOT as u64)
            .with_value("CSRS", 8 * FIRST_CSR_SLOT as u64)
            .with_value(
                "COPIES",
                self.address + copies_offset(self.image, self.profile),
            )
    }

    /// What the run showed. `None` if `bytes` is not the signature of a run that came to its end.
    pub fn read(&self, bytes: &[u8]) -> Option<Observation> {
        let bytes = self.cut_to_size(bytes)?;
        if slot(bytes, 0) != COMPLETE_MAGIC {
            return None;
        }
        let statuses: Vec<_> = self
            .records(bytes)
            .map(|record| slot(record, FIRST_GPR_SLOT))
            .collect();
        let ending = match statuses.iter().position(|&s| s == layout::EXIT_STRAY_TRAP) {
            Some(hart) => Ending::StrayTrap { hart },
            None if statuses.iter().all(|&s| s == layout::EXIT_FINISHED) => Ending::Finished,
            None => return None,
        };
        let mut copies = &bytes[copies_offset(self.image, self.profile) as usize..];
        let copy = |range: &Range<u64>| {
            let bytes = copies
                .split_off(..(range.end - range.start) as usize)?
                .to_vec();
            Some(Segment {
                address: range.start,
                bytes,
            })
        };
        Some(Observation {
            ending,
            memory: self.image.results.iter().map(copy).collect::<Option<_>>()?,
            ..self.read_unfinished(bytes)
        })
    }

    /// The observation of a run that hung, with the state of any harts that had reached the exit.
    pub fn read_unfinished(&self, bytes: &[u8]) -> Observation {
        let harts = match self.cut_to_size(bytes) {
            Some(bytes) => self
                .records(bytes)
                .map(|record| self.snapshot(record))
                .collect(),
            None => vec![None; self.profile.harts],
        };
        Observation {
            ending: Ending::Watchdog,
            harts,
            memory: Vec::new(),
            blocks: Vec::new(),
            test_cycles: 0,
            assertion: None,
            bus_trace: None,
        }
    }

    /// `bytes` cut to the signature's size, or `None` if it is shorter.
    fn cut_to_size<'b>(&self, bytes: &'b [u8]) -> Option<&'b [u8]> {
        bytes.get(..Self::bytes(self.image, self.profile) as usize)
    }

    /// Splits the dumped signature `bytes` into each hart's record of its registers and CSRs.
    fn records<'b>(&self, bytes: &'b [u8]) -> impl Iterator<Item = &'b [u8]> {
        let records = bytes[LINE_BYTES as usize..].chunks_exact(record_bytes(self.image) as usize);
        records.take(self.profile.harts)
    }

    /// The state that a hart saved in its `record`. `None` if the hart did not reach the exit.
    fn snapshot(&self, record: &[u8]) -> Option<Snapshot> {
        let fprs = if self.profile.isa.has(Extension::F) {
            32
        } else {
            0
        };
        let csrs = self.image.csrs.iter().zip(FIRST_CSR_SLOT..);
        (slot(record, FIRST_GPR_SLOT) != 0).then(|| Snapshot {
            pc: self.profile.memory.ram_base + layout::EXIT_OFFSET,
            gprs: std::array::from_fn(|n| {
                if n == 0 {
                    0
                } else {
                    slot(record, FIRST_GPR_SLOT + n)
                }
            }),
            fprs: (0..fprs)
                .map(|n| slot(record, FIRST_FPR_SLOT + n))
                .collect(),
            csrs: csrs
                .map(|(&csr, index)| (csr, slot(record, index)))
                .collect(),
        })
    }
}

/// The doubleword at `index` in `bytes`.
fn slot(bytes: &[u8], index: usize) -> u64 {
    u64::from_le_bytes(bytes.as_chunks().0[index])
}
