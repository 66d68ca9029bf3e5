//! Runs a program on the fault-free model, and notes each instruction's accesses and successors.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::{
    backend::model::Model,
    isa::{Class, Csr, Inst, Mode, Op},
    iss::{Hart, Memory},
    profile::Profile,
    program::{Program, Role},
    recording::DebugInfo,
    triage::reference::{data_address, data_mode, fetch, translate},
};

/// The most runs of the model that are traced.
const MAX_RUNS: u32 = 24;
/// No further run starts once this many instructions have been traced.
const MAX_INSTRUCTIONS: u64 = 2_000_000;

/// What one instruction of a hart did, over all traced runs. Memory accesses are recorded as
/// aligned words, by the physical address that the hart used, and only for memory that the image
/// initialises.
#[derive(Default)]
pub struct InstructionTrace {
    /// The instructions seen at this address: more than one if the code is rewritten.
    pub instructions: Vec<Inst>,
    /// The addresses at which the hart went on without a trap.
    pub next: BTreeSet<u64>,
    /// The addresses to which an exception or an interrupt took the hart from this instruction.
    pub traps: BTreeSet<u64>,
    /// Every word read, with the page-table entries on the way and the instruction itself.
    pub reads: BTreeSet<u64>,
    /// The words in `reads` that the hart had not written before.
    pub first_reads: BTreeSet<u64>,
    /// The addresses of the words that the instruction wrote.
    pub writes: BTreeSet<u64>,
    /// Whether the instruction accessed an address that the image does not load.
    pub leaves_image: bool,
    /// Whether the instruction accessed an address outside RAM.
    pub leaves_ram: bool,
    /// Whether the instruction ran only during the hart's set-up.
    pub is_setup: bool,
}

/// The state in which the set-up leaves a hart.
pub struct Start {
    /// The hart's registers and CSRs at the end of the set-up.
    pub hart: Hart,
    /// The physical address of the next instruction, which runs in M-mode.
    pub address: u64,
    /// The CSRs that the set-up wrote.
    pub csrs: BTreeSet<Csr>,
}

/// What one hart did, over all the traced runs of the fault-free model.
#[derive(Default)]
pub struct HartTrace {
    /// What each instruction did, by its physical address.
    pub visits: BTreeMap<u64, InstructionTrace>,
    /// The hart's state at the end of its set-up. `None` if no run got there.
    pub start: Option<Start>,
    /// Whether any access after the set-up was checked as one from S-mode or U-mode.
    pub uses_lower_modes: bool,
}

/// The trace of each hart that has test code.
pub fn trace(program: &Program, info: &DebugInfo, profile: &Profile) -> BTreeMap<usize, HartTrace> {
    let (mut model, mut traces) = (Model::new(profile), BTreeMap::new());
    let harts =
        (0..profile.harts).filter(|&hart| info.start_states.get(hart).is_none_or(Option::is_some));
    let test_starts: BTreeMap<_, _> = harts
        .map(|hart| (hart, first_pc_after_setup(info, hart)))
        .collect();
    let mut instructions = 0;
    for seed in 0..MAX_RUNS {
        let mut tracers: BTreeMap<_, _> = (test_starts.iter())
            .map(|(&hart, &test_start)| {
                (
                    hart,
                    Tracer::new(program, profile, traces.remove(&hart), test_start),
                )
            })
            .collect();
        model.trace(&program.image, seed, &mut |id, hart, memory| {
            instructions += 1;
            if let Some(tracer) = tracers.get_mut(&id) {
                tracer.step(hart, memory);
            }
        });
        traces.extend(
            tracers
                .into_iter()
                .map(|(hart, tracer)| (hart, tracer.trace)),
        );
        if instructions > MAX_INSTRUCTIONS {
            break;
        }
    }
    traces
}

fn first_pc_after_setup(info: &DebugInfo, hart: usize) -> Option<u64> {
    let mut origins = info
        .instructions
        .iter()
        .filter(|origin| origin.place.hart == hart);
    let setup = origins.next()?.fragment;
    Some(origins.find(|origin| origin.fragment != setup)?.place.pc)
}

/// Follows one hart through one run.
struct Tracer<'a> {
    program: &'a Program,
    profile: &'a Profile,
    trace: HartTrace,
    /// The pc of the hart's first instruction after its set-up, if it has one.
    test_start: Option<u64>,
    is_in_setup: bool,
    /// The CSRs that the set-up has written so far.
    setup_csrs: BTreeSet<Csr>,
    /// The previous instruction's address, and the pcs to which it can lead without a trap. The pcs
    /// are `None` if it can lead anywhere.
    previous: Option<(u64, Option<[u64; 2]>)>,
    /// For each word, the bytes that this hart has written since its set-up.
    written: FxHashMap<u64, u8>,
}

impl<'a> Tracer<'a> {
    fn new(
        program: &'a Program,
        profile: &'a Profile,
        trace: Option<HartTrace>,
        test_start: Option<u64>,
    ) -> Self {
        Self {
            program,
            profile,
            trace: trace.unwrap_or_default(),
            test_start,
            is_in_setup: true,
            setup_csrs: BTreeSet::new(),
            previous: None,
            written: FxHashMap::default(),
        }
    }

    /// Records the instruction that `hart` is about to run: how it was reached, and what it
    /// accesses.
    fn step(&mut self, hart: &Hart, memory: &Memory) {
        let Some((address, bits, inst)) = fetch(hart, memory) else {
            // The fetch faults. Record its page-table reads as reads by the jump that led here.
            if let Some((jump, next_pcs)) = &mut self.previous {
                *next_pcs = Some([hart.pc; 2]);
                let jump = *jump;
                self.note_fetch(jump, hart, memory, 4);
            }
            return;
        };
        self.follow_setup(hart, address, inst);
        if let Some((from, next_pcs)) = self.previous {
            let visit = self.trace.visits.entry(from).or_default();
            match next_pcs.is_none_or(|pcs| pcs.contains(&hart.pc)) {
                true => visit.next.insert(address),
                false => visit.traps.insert(address),
            };
        }
        let length = crate::isa::length(bits) as u64;
        let is_first_visit = !self.trace.visits.contains_key(&address);
        let visit = self.trace.visits.entry(address).or_default();
        visit.is_setup = self.is_in_setup && (is_first_visit || visit.is_setup);
        visit
            .instructions
            .extend(inst.filter(|inst| !visit.instructions.contains(inst)));
        self.note_fetch(address, hart, memory, length);
        if let Some(inst) = inst {
            self.note_access(address, hart, memory, inst);
        }
        let after = hart.address(hart.pc, length as i32);
        let next_pcs = match inst.map(|inst| (inst.op, inst.op.class(), inst.imm)) {
            Some((Op::Jalr | Op::Mret | Op::Sret, ..)) => None,
            Some((_, Class::Jump | Class::Branch, offset)) => {
                Some([after, hart.address(hart.pc, offset)])
            }
            _ => Some([after; 2]),
        };
        self.previous = Some((address, next_pcs));
    }

    /// Notes the CSRs that the set-up writes, and the state at its end: where the test starts, or
    /// at the `mret` or `sret` that leads there.
    fn follow_setup(&mut self, hart: &Hart, address: u64, inst: Option<Inst>) {
        let is_return = inst.is_some_and(|inst| matches!(inst.op, Op::Mret | Op::Sret));
        if !self.is_in_setup {
            self.trace.uses_lower_modes |=
                self.profile.has_traps() && data_mode(hart) != Mode::Machine;
        } else if is_return || Some(hart.pc) == self.test_start {
            self.is_in_setup = false;
            let csrs = std::mem::take(&mut self.setup_csrs);
            self.trace.start.get_or_insert_with(|| Start {
                hart: hart.clone(),
                address,
                csrs,
            });
        } else if let Some(inst) = inst.filter(|inst| inst.writes_csr()) {
            self.setup_csrs.extend(inst.accessed_csr());
        }
    }

    /// Records the fetch of `length` bytes at the hart's pc, with its page-table walk, as reads by
    /// the instruction at address `at`.
    fn note_fetch(&mut self, at: u64, hart: &Hart, memory: &Memory, length: u64) {
        for offset in (0..length).step_by(2) {
            let (entries, physical) =
                translate(hart, memory, hart.pc.wrapping_add(offset), hart.mode);
            for entry in entries {
                self.read(at, entry.address, hart.xlen().bytes() as u64);
            }
            if let Some(physical) = physical {
                self.read(at, physical, 2);
            }
        }
    }

    /// Records the data access of `inst`, with its page-table walk, for the instruction at address
    /// `at`.
    fn note_access(&mut self, at: u64, hart: &Hart, memory: &Memory, inst: Inst) {
        let Some(address) = data_address(hart, inst) else {
            return;
        };
        let (class, size) = (inst.op.class(), inst.op.size() as u64);
        let mode = if self.profile.has_traps() {
            data_mode(hart)
        } else {
            Mode::Machine
        };
        // Whether the access completes without a fault. A prefetch has size 0, and is not checked.
        let retires = size > 0
            && hart
                .locate(memory, inst.op, address, &mut |address| {
                    hart.walk(memory, address)
                })
                .is_ok();
        // Translate a misaligned access byte by byte, since it may cross a page.
        let part = if address.is_multiple_of(size.max(1)) {
            size.max(1)
        } else {
            1
        };
        for offset in (0..size.max(1)).step_by(part as usize) {
            let (entries, physical) = translate(hart, memory, address.wrapping_add(offset), mode);
            for entry in entries {
                self.read(at, entry.address, hart.xlen().bytes() as u64);
            }
            let Some(physical) = physical.filter(|&physical| self.is_in_image(physical)) else {
                let visit = self.trace.visits.entry(at).or_default();
                visit.leaves_image = true;
                visit.leaves_ram |= physical.is_none_or(|physical| !memory.is_ram(physical, 1));
                continue;
            };
            if !matches!(class, Class::Store | Class::Sc) {
                self.read(at, physical, part);
            }
            if retires && matches!(class, Class::Store | Class::Sc | Class::Amo | Class::Cas) {
                self.write(at, physical, part, class == Class::Store);
            }
        }
    }

    /// Whether the program's image loads the byte at this physical address.
    fn is_in_image(&self, address: u64) -> bool {
        let address = in_ram(self.profile, address);
        let segments = &self.program.image.segments;
        let after = segments.partition_point(|segment| segment.address <= address);
        segments[..after]
            .last()
            .is_some_and(|segment| segment.range().contains(&address))
    }

    /// Records that the instruction at address `at` reads `size` bytes at `address`.
    fn read(&mut self, at: u64, address: u64, size: u64) {
        if !self.is_in_image(address) {
            return;
        }
        // Rewritten or remapped code always needs its initial value, which a faulty core may still
        // run.
        let is_code = matches!(
            self.program.routine_at(address),
            Some(Role::Patch | Role::Remapped)
        );
        let visit = self.trace.visits.entry(at).or_default();
        for (word, bytes) in words(address, size) {
            visit.reads.insert(word);
            if is_code
                || self
                    .written
                    .get(&word)
                    .is_none_or(|written| bytes & !written != 0)
            {
                visit.first_reads.insert(word);
            }
        }
    }

    /// Records that the instruction at address `at` writes `size` bytes at `address`. `is_certain`
    /// is false if the write may not take place.
    fn write(&mut self, at: u64, address: u64, size: u64, is_certain: bool) {
        let visit = self.trace.visits.entry(at).or_default();
        for (word, bytes) in words(address, size) {
            visit.writes.insert(word);
            if is_certain && !self.is_in_setup {
                *self.written.entry(word).or_default() |= bytes;
            }
        }
    }
}

/// The address in RAM proper, for one that may lie in its uncached alias.
pub fn in_ram(profile: &Profile, address: u64) -> u64 {
    let map = profile.memory;
    let offset = map.uncached_base.map(|base| address.wrapping_sub(base));
    offset
        .filter(|&offset| offset < map.ram_size)
        .map_or(address, |offset| map.ram_base + offset)
}

/// The aligned words that overlap `size` bytes at `address`, each with a mask of the bytes covered.
pub fn words(address: u64, size: u64) -> impl Iterator<Item = (u64, u8)> {
    (address / 4 * 4..address + size)
        .step_by(4)
        .map(move |word| {
            let holds = |byte: &u8| (address..address + size).contains(&(word + u64::from(*byte)));
            (word, (0..4).filter(holds).map(|byte| 1 << byte).sum())
        })
}
