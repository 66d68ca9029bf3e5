//! The signature, which is the memory that a simulator dumps after a run: a header, a record of
//! each hart's state, and a slot for each run with a copy of the image's results. With several runs,
//! each slot starts with a copy of the records.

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
/// The offset of the header word that holds the number of the current run, from 0.
const RUN_OFFSET: u64 = 16;
/// The offset of the header word that holds the distance from the first slot to the current run's.
const SLOT_OFFSET_OFFSET: u64 = 24;
/// The offset of the header word that a hart sets if it has a locked PMP entry.
const LOCKED_OFFSET: u64 = 32;
/// The offset of a header word that the harts may overwrite.
const SCRATCH_OFFSET: u64 = 40;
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
    /// The number of runs that have a slot.
    runs: u32,
}

/// The size of one hart's record in the signature: its registers and CSRs, and padding.
fn record_bytes(image: &Image) -> u64 {
    (8 * (FIRST_CSR_SLOT + image.csrs.len()) as u64).next_multiple_of(LINE_BYTES)
}

/// The offset in the signature of the first run's slot.
fn slots_offset(image: &Image, profile: &Profile) -> u64 {
    LINE_BYTES + profile.harts as u64 * record_bytes(image)
}

impl<'a> Signature<'a> {
    /// A signature for `runs` runs that ends at the address `end`. `None` if it is larger than that.
    pub(super) fn ending_at(
        image: &'a Image,
        profile: &'a Profile,
        runs: u32,
        end: u64,
    ) -> Option<Self> {
        let mut signature = Signature {
            image,
            profile,
            address: 0,
            runs,
        };
        signature.address = end.checked_sub(signature.bytes())?;
        Some(signature)
    }

    /// The size of the whole signature.
    fn bytes(&self) -> u64 {
        slots_offset(self.image, self.profile) + u64::from(self.runs) * self.slot_bytes()
    }

    /// The size of one run's slot.
    fn slot_bytes(&self) -> u64 {
        let sizes = self.gathered().map(|range| range.end - range.start);
        sizes.sum::<u64>().next_multiple_of(LINE_BYTES)
    }

    /// The memory that is copied to a run's slot, in order.
    fn gathered(&self) -> impl Iterator<Item = Range<u64>> {
        let records = self.address + LINE_BYTES..self.first_slot();
        let records = (self.runs > 1).then_some(records);
        records
            .into_iter()
            .chain(self.image.results.iter().cloned())
    }

    /// The address of the first run's slot.
    fn first_slot(&self) -> u64 {
        self.address + slots_offset(self.image, self.profile)
    }

    /// Each range that is copied to a slot, with its place in the first slot.
    pub(super) fn copies(&self) -> impl Iterator<Item = (Range<u64>, u64)> {
        self.gathered().scan(self.first_slot(), |next, range| {
            let place = *next;
            *next += range.end - range.start;
            Some((range, place))
        })
    }

    /// The address of each hart's exit status, which must be zero when a run starts.
    pub(super) fn statuses(&self) -> impl Iterator<Item = u64> {
        (self.address + LINE_BYTES..self.first_slot()).step_by(record_bytes(self.image) as usize)
    }

    /// The physical addresses of the signature.
    pub fn range(&self) -> Range<u64> {
        self.address..self.address + self.bytes()
    }

    /// Zeros for the header and the records, which must start blank.
    pub(super) fn blank(&self) -> Vec<u8> {
        vec![0; slots_offset(self.image, self.profile) as usize]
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
            .with_value("RUNS", self.runs.into())
            .with_value("RUN", RUN_OFFSET)
            .with_value("SLOT_OFFSET", SLOT_OFFSET_OFFSET)
            .with_value("SLOT_BYTES", self.slot_bytes())
            .with_value("LOCKED", LOCKED_OFFSET)
            .with_value("SCRATCH", SCRATCH_OFFSET)
    }

    /// What the last run showed. `None` if `bytes` is not the signature of a run that came to its
    /// end.
    pub fn read(&self, bytes: &[u8]) -> Option<Observation> {
        let bytes = self.cut_to_size(bytes)?;
        if slot(bytes, 0) != COMPLETE_MAGIC {
            return None;
        }
        self.read_run(bytes, self.last_run(bytes))
    }

    /// What the runs before the last showed, whether or not the last came to its end. `None` if one
    /// of them has left no whole slot.
    pub fn read_earlier(&self, bytes: &[u8]) -> Option<Vec<Observation>> {
        let Some(bytes) = self.cut_to_size(bytes) else {
            return Some(Vec::new());
        };
        (0..self.last_run(bytes))
            .map(|run| self.read_run(bytes, run))
            .collect()
    }

    /// The number of the last run that began.
    fn last_run(&self, bytes: &[u8]) -> u64 {
        slot(bytes, RUN_OFFSET as usize / 8).min(u64::from(self.runs) - 1)
    }

    /// What the slot of `run` shows. `None` unless that run came to its end.
    fn read_run(&self, bytes: &[u8], run: u64) -> Option<Observation> {
        let first_slot = slots_offset(self.image, self.profile);
        let mut copies = &bytes[(first_slot + run * self.slot_bytes()) as usize..];
        let records = match self.runs {
            1 => &bytes[LINE_BYTES as usize..],
            _ => copies.split_off(..(first_slot - LINE_BYTES) as usize)?,
        };
        let statuses: Vec<_> = self
            .records(records)
            .map(|record| slot(record, FIRST_GPR_SLOT))
            .collect();
        let ending = match statuses.iter().position(|&s| s == layout::EXIT_STRAY_TRAP) {
            Some(hart) => Ending::StrayTrap { hart },
            None if statuses.iter().all(|&s| s == layout::EXIT_FINISHED) => Ending::Finished,
            None => return None,
        };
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
            harts: self.records(records).map(|r| self.snapshot(r)).collect(),
            memory: self.image.results.iter().map(copy).collect::<Option<_>>()?,
            ..self.read_unfinished(&[])
        })
    }

    /// The observation of a run that hung, with the state of any harts that had reached the exit.
    pub fn read_unfinished(&self, bytes: &[u8]) -> Observation {
        let harts = match self.cut_to_size(bytes) {
            Some(bytes) => self
                .records(&bytes[LINE_BYTES as usize..])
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
        bytes.get(..self.bytes() as usize)
    }

    /// Splits the start of `bytes` into each hart's record of its registers and CSRs.
    fn records<'b>(&self, bytes: &'b [u8]) -> impl Iterator<Item = &'b [u8]> {
        let records = bytes.chunks_exact(record_bytes(self.image) as usize);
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
