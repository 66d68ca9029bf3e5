//! Two views of RAM during generation: its initial contents, and its contents after the
//! instructions that the ISS has run so far.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::ram_map::RamMap;
use crate::{
    isa::{self, Inst},
    iss::Memory,
    profile::Profile,
    program::{Role, Routine, Segment},
};

/// Two views of RAM: the initial image, and the ISS's memory after the code so far.
pub struct ProgramMemory {
    /// The physical address at which RAM starts.
    base: u64,
    /// The size of a register: XLEN in bytes.
    word_bytes: usize,
    /// What RAM holds when a run starts, from `base` up.
    initial: Vec<u8>,
    /// The ISS's memory, as the code so far has left it.
    simulated: Memory,
    /// The ranges of code outside the harts' blocks, each with its role.
    routines: Vec<Routine>,
    /// The address of each label in `routines`, by name.
    labels: FxHashMap<String, u64>,
    /// The flag bytes that [`Self::new_flag`] has not handed out yet.
    free_flags: Range<u64>,
}

impl ProgramMemory {
    pub(super) fn new(profile: &Profile, map: &RamMap) -> Self {
        Self {
            base: map.base,
            word_bytes: profile.xlen().bytes(),
            initial: vec![0; (map.code.end - map.base) as usize],
            simulated: Memory::new(profile),
            routines: Vec::new(),
            labels: FxHashMap::default(),
            free_flags: map.flags.clone(),
        }
    }

    /// Sets what memory holds when a run starts.
    pub fn preset(&mut self, address: u64, bytes: &[u8]) {
        let start = (address - self.base) as usize;
        self.initial[start..start + bytes.len()].copy_from_slice(bytes);
        let simulated = self.simulated.bytes_mut(address, bytes.len());
        simulated.copy_from_slice(bytes);
    }

    /// Presets a value as wide as a register.
    pub fn preset_word(&mut self, address: u64, value: u64) {
        self.preset(address, &value.to_le_bytes()[..self.word_bytes]);
    }

    /// Presets uncompressed instructions, one after the other.
    pub(super) fn preset_code(&mut self, address: u64, code: &[Inst]) {
        for (&inst, address) in code.iter().zip((address..).step_by(4)) {
            self.preset(address, &isa::encode(inst).to_le_bytes());
        }
    }

    /// Allocates a flag: a byte that starts as 1, and that one hart clears to tell another to go
    /// on.
    pub fn new_flag(&mut self) -> u64 {
        let flag = self.free_flags.start;
        self.free_flags.start += 1;
        self.preset(flag, &[1]);
        flag
    }

    /// The addresses of the flag bytes that [`Self::new_flag`] has not handed out yet.
    pub(super) fn free_flags(&self) -> Range<u64> {
        self.free_flags.clone()
    }

    /// Records the role of a range of code that lies outside the harts' blocks.
    pub(super) fn add_routine(&mut self, role: Role, range: Range<u64>) {
        self.routines.push(Routine { role, range });
    }

    /// Records the addresses of a firmware routine's labels, by name.
    pub(super) fn add_labels(&mut self, labels: FxHashMap<String, u64>) {
        self.labels.extend(labels);
    }

    /// The address of the firmware label `name`, which must exist.
    pub(super) fn label(&self, name: &str) -> u64 {
        self.labels[name]
    }

    /// The ranges of code outside the harts' blocks, each with its role.
    pub(super) fn routines(&self) -> &[Routine] {
        &self.routines
    }

    /// What the ISS has left in 1 to 8 bytes at a physical address.
    pub fn current(&self, address: u64, size: usize) -> u64 {
        self.simulated.read(address, size)
    }

    /// The ISS's memory, as the code so far has left it.
    pub(super) fn simulated(&self) -> &Memory {
        &self.simulated
    }

    /// The ISS's memory, for the ISS to run on. Writes to it do not change the initial image.
    pub(super) fn simulated_mut(&mut self) -> &mut Memory {
        &mut self.simulated
    }

    /// What a range holds when a run starts.
    pub(super) fn initial_segment(&self, range: Range<u64>) -> Segment {
        let offsets = (range.start - self.base) as usize..(range.end - self.base) as usize;
        Segment {
            address: range.start,
            bytes: self.initial[offsets].to_vec(),
        }
    }

    /// What a range holds after the code so far.
    pub(super) fn current_segment(&self, range: Range<u64>) -> Segment {
        let length = (range.end - range.start) as usize;
        Segment {
            address: range.start,
            bytes: self.simulated.bytes(range.start, length).to_vec(),
        }
    }
}
