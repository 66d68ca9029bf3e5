//! Adds single instructions to the selected hart's code, and runs them on the ISS.

use super::{
    coverage,
    hart::HartState,
    hart_log::HartLog,
    memory::ProgramMemory,
    page_tables::PageTables,
    placement::{Blocks, CodeAllocator, CodeChunk},
    ram_map::RamMap,
    register_set::members,
    registers::{RegisterAllocator, ReservedRegisters},
    supported::Supported,
    taint::Taint,
};
use crate::{
    isa::{self, Cause, Compressed, Csr, Inst, Mode, Op, Reg, RegFile, Xlen},
    iss::{Hart, Prediction, Step},
    profile::{Paging, Profile},
    program::{Place, ProgramStats, RateFactors, Section, coverage::Area},
    random::Rng,
    recording::{Pass, Recorder},
};

/// The address and the encoding of an instruction that has been written into the program.
#[derive(Clone, Copy, Debug)]
pub struct Placed {
    pub pc: u64,
    pub encoding: u32,
}

/// Builds a program instruction by instruction. All code goes to the hart that [`Self::select`]
/// last named.
pub struct Emitter<'a> {
    /// The instructions, CSRs and RAM that programs for this core may use.
    supported: &'a Supported,
    /// The factors that coverage feedback puts on the features' rates in this program.
    rate_factors: &'a RateFactors,
    xlen: Xlen,
    /// The registers that have a fixed job in this program.
    reserved: ReservedRegisters,
    /// The page tables of all harts. `None` if the program uses no paging.
    page_tables: Option<PageTables>,
    /// The probability that an instruction with a compressed form gets it.
    compression: f64,
    /// The index of the hart that gets the next instruction.
    selected: usize,
    /// The random stream for registers, block addresses and encodings.
    pub(super) layout_rng: Rng,
    /// The state of each hart, by hart ID.
    pub(super) harts: Vec<HartState>,
    /// Hands out the space for basic blocks.
    pub(super) code: CodeAllocator,
    /// The initial image of RAM, and the ISS's memory after the code so far.
    pub(super) memory: ProgramMemory,
    /// Records the generator's choices, or replays them for the reducer.
    pub(super) recorder: Recorder<'a>,
    /// The sections (the code between two barriers) so far. The last is being written.
    pub(super) sections: Vec<Section>,
    /// The counts of the instructions, traps and coverage points so far.
    pub(super) stats: ProgramStats,
}

/// Construction and accessors.
impl<'a> Emitter<'a> {
    /// Creates an emitter, and puts the page tables in memory. Call `firmware::link` next, which
    /// starts each hart's first block.
    pub fn new(
        supported: &'a Supported,
        rate_factors: &'a RateFactors,
        mut rng: Rng,
        pass: Pass<'a>,
    ) -> Self {
        let (profile, map) = (&supported.profile, &supported.map);
        let mut layout_rng = match (pass, rng.bits()) {
            (Pass::Reduce { layout_seed, .. }, seed) => Rng::new(&[seed, layout_seed]),
            (_, seed) => Rng::new(&[seed]),
        };
        let reserved = ReservedRegisters::draw(&mut rng);
        let is_pageable = profile.paging != Paging::None && PageTables::can_map(profile);
        let page_tables = is_pageable.then(|| PageTables::new(profile, map, &mut rng));
        let mut memory = ProgramMemory::new(profile, map);
        for (address, entry) in page_tables.iter().flat_map(PageTables::entries) {
            memory.preset_word(address, entry);
        }
        let hart = |id| HartState::new(profile, map, &reserved, id);
        let page_tail = profile.avoided_page_tail();
        Self {
            supported,
            rate_factors,
            xlen: profile.xlen(),
            reserved,
            page_tables,
            compression: 0.0,
            selected: 0,
            harts: (0..profile.harts).map(hart).collect(),
            code: CodeAllocator::new(map.code.clone(), profile.harts, page_tail, &mut layout_rng),
            layout_rng,
            memory,
            recorder: Recorder::new(pass, rng, profile.harts),
            sections: Vec::new(),
            stats: ProgramStats::default(),
        }
    }

    /// The instructions, CSRs and RAM that programs for this core may use.
    pub fn supported(&self) -> &'a Supported {
        self.supported
    }

    pub fn profile(&self) -> &'a Profile {
        &self.supported.profile
    }

    /// Where the program's code and data lie in RAM.
    pub fn map(&self) -> &'a RamMap {
        &self.supported.map
    }

    /// The factors that coverage feedback puts on the features' rates in this program.
    pub fn rate_factors(&self) -> &'a RateFactors {
        self.rate_factors
    }

    pub fn xlen(&self) -> Xlen {
        self.xlen
    }

    /// The registers that have a fixed job in this program.
    pub fn reserved(&self) -> ReservedRegisters {
        self.reserved
    }

    /// The page tables of all harts. `None` if the program uses no paging.
    pub fn page_tables(&self) -> Option<&PageTables> {
        self.page_tables.as_ref()
    }

    /// The record of the generator's choices, which the reducer replays.
    pub fn recorder(&self) -> &Recorder<'a> {
        &self.recorder
    }

    /// The random stream of the current fragment (a part that the reducer can leave out). The
    /// number of draws must not depend on the harts' state, or dropping an earlier fragment would
    /// change this one.
    pub fn rng(&mut self) -> &mut Rng {
        self.recorder.rng()
    }

    /// The random stream for choices that may depend on the harts' state: registers, block
    /// addresses and encodings.
    pub fn layout_rng(&mut self) -> &mut Rng {
        &mut self.layout_rng
    }

    /// The program's RAM, in which the caller may set initial contents.
    pub fn memory_mut(&mut self) -> &mut ProgramMemory {
        &mut self.memory
    }

    /// The sections (the code between two barriers) so far. The last is being written.
    pub fn sections(&self) -> &[Section] {
        &self.sections
    }

    /// The sections (the code between two barriers) so far, to add one or to fill in the last.
    pub fn sections_mut(&mut self) -> &mut Vec<Section> {
        &mut self.sections
    }

    /// Directs all following code to `hart`.
    pub fn select(&mut self, hart: usize) {
        self.selected = hart;
    }

    /// The ID of the selected hart, which gets the next instruction.
    pub fn hart_id(&self) -> usize {
        self.selected
    }

    /// The state of the selected hart, which gets the next instruction.
    pub(super) fn hart(&self) -> &HartState {
        &self.harts[self.selected]
    }

    /// The state of the selected hart, to change it.
    pub(super) fn hart_mut(&mut self) -> &mut HartState {
        &mut self.harts[self.selected]
    }

    /// The selected hart's architectural state, after all the code that it has so far.
    pub fn iss(&self) -> &Hart {
        &self.hart().iss
    }

    /// The ISS's value of an integer register of the selected hart.
    pub fn value(&self, reg: Reg) -> u64 {
        self.hart().value(RegFile::Int, reg)
    }

    /// The selected hart's basic blocks.
    pub fn blocks(&self) -> &Blocks {
        &self.hart().blocks
    }

    /// The selected hart's basic blocks, to change them.
    pub fn blocks_mut(&mut self) -> &mut Blocks {
        &mut self.hart_mut().blocks
    }

    /// Which of the selected hart's registers are free, and which are claimed.
    pub fn registers(&self) -> &RegisterAllocator {
        &self.hart().registers
    }

    /// The selected hart's register allocator, to claim or release registers.
    pub fn registers_mut(&mut self) -> &mut RegisterAllocator {
        &mut self.hart_mut().registers
    }

    /// Which of the selected hart's registers and CSRs may differ from run to run.
    pub fn taint(&self) -> &Taint {
        &self.hart().taint
    }

    /// The record of which registers and CSRs of the selected hart may differ from run to run.
    pub fn taint_mut(&mut self) -> &mut Taint {
        &mut self.hart_mut().taint
    }

    /// The selected hart's log: the private memory in which it stores results for the host.
    pub fn log(&self) -> &HartLog {
        &self.hart().log
    }

    /// The instructions that the selected hart has run, not counting waiting loops.
    pub fn executed(&self) -> u64 {
        self.hart().counts.executed
    }

    /// The bits of a CSR that are the same in every run, and that no erratum gets wrong.
    pub fn known_csr_bits(&self, csr: Csr) -> u64 {
        match self.taint().is_csr_tainted(csr) {
            true => 0,
            false => {
                let overwritten = self.hart().exposure.unknown_bits(self.iss(), csr);
                self.iss().known_bits(csr) & !self.supported.wrong_csr_bits(csr) & !overwritten
            }
        }
    }

    /// Whether the selected hart would retire this instruction or trap on it.
    pub fn predict(&self, encoding: u32) -> Prediction {
        self.iss().predict(self.memory.simulated(), encoding)
    }

    /// Whether the program must end now, because code space, log slots or flag bytes (by which
    /// harts signal each other) are running out.
    pub fn is_nearly_full(&self) -> bool {
        self.code.is_nearly_full()
            || self.log().free_slots() == 0
            || self.memory.free_flags().count() < 4 * self.harts.len()
    }
}

/// Instructions.
impl Emitter<'_> {
    /// Sets the probability that an instruction with a compressed form is emitted in that form.
    pub fn set_compression(&mut self, probability: f64) {
        self.compression = probability;
    }

    /// Encodes an instruction, compressed with the program's probability if it can be.
    pub fn encode(&mut self, inst: Inst) -> u32 {
        let compress = self.compression > 0.0 && self.layout_rng.chance(self.compression);
        let half = compress
            .then(|| isa::compress(inst, self.profile().isa))
            .flatten();
        half.map_or_else(|| isa::encode(inst), u32::from)
    }

    /// Adds an instruction that retires, and runs it.
    pub fn emit(&mut self, inst: Inst) {
        let encoding = self.encode(inst);
        self.emit_encoded(inst, encoding);
    }

    /// Adds an instruction that retires, in the `encoding` that the caller has chosen, and runs it.
    pub fn emit_encoded(&mut self, inst: Inst, encoding: u32) -> Placed {
        self.reserve(4);
        let is_known = |csr| self.known_csr_bits(csr) == self.xlen.mask();
        let is_deterministic = inst.accessed_csr().is_none_or(is_known);
        let placed = self.write_encoding(encoding);
        let step = self.execute(inst, encoding);
        let pc = placed.pc;
        assert_eq!(
            step,
            Step::Retired,
            "`{}` at {pc:#x}",
            inst.at(pc, self.xlen)
        );
        self.retire(inst, is_deterministic);
        placed
    }

    /// Adds an instruction whose result differs from run to run, and marks that result as tainted.
    pub fn emit_racing(&mut self, inst: Inst) -> Placed {
        let encoding = self.encode(inst);
        let placed = self.emit_encoded(inst, encoding);
        self.hart_mut().track_result(inst, false);
        placed
    }

    /// Adds an instruction that the ISS skips, because it waits or talks to the CLINT. It is not
    /// counted, and its result is tainted.
    pub fn emit_unsimulated(&mut self, inst: Inst) -> Placed {
        self.reserve(4);
        let placed = self.place(inst);
        let hart = self.hart_mut();
        hart.iss.pc = hart.blocks.next_pc();
        hart.track_result(inst, false);
        placed
    }

    /// Writes an instruction without running it on the ISS. The caller must have reserved its room.
    pub fn place(&mut self, inst: Inst) -> Placed {
        self.note_use(inst);
        let encoding = self.encode(inst);
        self.write_encoding(encoding)
    }

    /// Runs the instruction at the ISS's pc, which is in the code already, without counting it.
    pub fn step(&mut self) {
        assert_eq!(self.step_or_trap(), Step::Retired);
    }

    /// Runs on the ISS the test code that has been emitted but not yet run, up to the end of the
    /// current block. That code must read no tainted value.
    pub fn catch_up(&mut self) {
        while let Some((inst, encoding)) = self.pending_instruction() {
            assert_eq!(self.execute(inst, encoding), Step::Retired);
            self.retire(inst, true);
        }
    }

    /// Adds to the estimated run time of the feature being generated, in units of one simple
    /// instruction.
    pub fn add_cost(&mut self, cost: u64) {
        if let Some(feature) = self.recorder.feature() {
            self.stats.coverage.add_cost(feature, cost);
        }
    }

    /// Counts a hit of a coverage point, and credits it to the feature being generated.
    pub fn cover(&mut self, area: Area, key: &[u32]) {
        if let Some(feature) = self.recorder.feature() {
            self.stats.coverage.hit(area, key, feature);
        }
    }

    /// The instruction at the ISS's pc with its encoding, unless the ISS has run all the code.
    pub(super) fn pending_instruction(&self) -> Option<(Inst, u32)> {
        (self.iss().pc != self.blocks().next_pc()).then(|| {
            let fetched = self.iss().fetch(self.memory.simulated()).ok();
            let decode = |(bits, _)| Some((isa::decode(bits, self.xlen)?, bits));
            fetched
                .and_then(decode)
                .expect("the emitter wrote this code")
        })
    }

    /// Appends an encoding to the current block, without running it on the ISS.
    pub(super) fn write_encoding(&mut self, encoding: u32) -> Placed {
        let length = isa::length(encoding).max(self.supported.instruction_alignment as usize);
        let (hart, pc) = (self.selected, self.blocks().next_pc());
        if length == 2
            && let Some((form, _)) = Compressed::decode(encoding as u16, self.xlen)
        {
            *self.stats.compressed.entry(form).or_default() += 1;
        }
        self.add_cost(1);
        self.recorder.record_instruction(Place { hart, pc });
        let address = self.blocks_mut().advance(length as u64);
        self.memory
            .preset(address, &encoding.to_le_bytes()[..length]);
        Placed { pc, encoding }
    }

    /// Runs an instruction that is at the ISS's pc, and keeps its operands for coverage.
    pub(super) fn execute(&mut self, inst: Inst, encoding: u32) -> Step {
        let hart = &mut self.harts[self.selected];
        let memory = self.memory.simulated_mut();
        debug_assert_eq!(hart.iss.fetch(memory).map(|(bits, _)| bits), Ok(encoding));
        debug_assert_ne!(
            hart.iss.predict(memory, encoding),
            Prediction::Unspecified,
            "{encoding:#x}"
        );
        hart.exposure.before(inst, &hart.iss, &mut hart.taint);
        hart.history.before(inst, &hart.iss);
        hart.iss.execute(memory, encoding)
    }

    /// Runs and counts an instruction in a later iteration of a loop, which changes no taint.
    pub(super) fn repeat(&mut self, inst: Inst, encoding: u32) {
        let iss = &mut self.harts[self.selected].iss;
        iss.execute(self.memory.simulated_mut(), encoding);
        self.stats.count(inst.op);
        self.count_instruction();
    }

    /// Runs the instruction at the ISS's pc or takes its exception, without counting it.
    pub(super) fn step_or_trap(&mut self) -> Step {
        self.harts[self.selected]
            .iss
            .step(self.memory.simulated_mut())
    }

    /// Updates taint, counts and coverage for an instruction that the ISS has just retired.
    pub(super) fn retire(&mut self, inst: Inst, is_deterministic: bool) {
        self.hart_mut().track_result(inst, is_deterministic);
        if matches!(inst.op, Op::Csrrw | Op::Csrrwi) {
            self.taint_mut()
                .set_csr_tainted(Csr(inst.imm as u16), false);
        }
        self.record_execution(inst, None);
    }

    /// Counts an instruction that has retired or trapped, and taints what its errata corrupt.
    pub(super) fn record_execution(&mut self, inst: Inst, raised: Option<Cause>) {
        self.note_use(inst);
        self.count_instruction();
        self.cover_instruction(inst, raised);
        for csr in self.supported.corrupted_csrs(inst, raised) {
            self.taint_mut().set_csr_tainted(csr, true);
        }
    }

    /// Counts one executed instruction for the selected hart: as test code too, unless it is set-up
    /// or other bookkeeping.
    pub(super) fn count_instruction(&mut self) {
        let is_test = !self.recorder.is_bookkeeping();
        let counts = &mut self.hart_mut().counts;
        counts.test += u64::from(is_test);
        counts.executed += 1;
    }

    /// Records the coverage points of a test instruction that has retired, or has `raised` an
    /// exception, and adds the cost of any flush.
    pub(super) fn cover_instruction(&mut self, inst: Inst, raised: Option<Cause>) {
        let hart = &mut self.harts[self.selected];
        if self.recorder.is_bookkeeping() {
            return hart.history.after_bookkeeping(inst);
        }
        let (feature, points) = (self.recorder.feature(), &mut self.stats.coverage);
        hart.history.after(inst, raised, &hart.iss, |area, key| {
            if let Some(feature) = feature {
                points.hit(area, key, feature);
            }
        });
        if let Some(cost) = coverage::extra_cost(inst.op) {
            self.add_cost(cost);
        }
    }

    /// Adds `inst` to the recent instructions and the statistics, and marks its registers as used.
    fn note_use(&mut self, inst: Inst) {
        self.hart_mut().recent.push(inst);
        self.stats.count(inst.op);
        if let Some(fragment) = self.recorder.fragment_number() {
            self.registers_mut().note_use(inst, fragment);
        }
    }
}

/// Basic blocks.
impl Emitter<'_> {
    /// The pc at which the selected hart, in `mode`, runs the code at a physical address.
    pub fn code_pc(&self, address: u64, mode: Mode) -> u64 {
        match &self.page_tables {
            Some(tables) if mode == Mode::Supervisor && self.iss().csr(Csr::SATP) != 0 => {
                (address + tables.supervisor_offset()) & self.xlen.mask()
            }
            _ => address,
        }
    }

    /// Makes sure that the next `bytes` of code lie in one block.
    pub fn reserve(&mut self, bytes: u64) {
        if !self.blocks().has_room(bytes) {
            let next = self.plan_block(bytes);
            self.jump_to(next);
        }
    }

    /// Allocates the space for a future block, with room for at least `bytes` of code.
    pub fn plan_block(&mut self, bytes: u64) -> CodeChunk {
        self.code.take(bytes, &mut self.layout_rng)
    }

    /// Allocates the space for a future block less than `reach` bytes from here, if any is free.
    pub fn plan_near_block(&mut self, reach: u64) -> Option<CodeChunk> {
        let from = self.blocks().next_address();
        self.code.take_near(from, reach, &mut self.layout_rng)
    }

    /// Ends the block with a jump to `next`.
    pub fn jump_to(&mut self, next: CodeChunk) {
        let offset = self.blocks().offset_to_address(next.address());
        self.end_block_with(Inst::jal(Reg::ZERO, offset), next);
    }

    /// Ends the block with an instruction that takes the hart to `next`.
    pub fn end_block_with(&mut self, inst: Inst, next: CodeChunk) {
        let encoding = self.encode(inst);
        self.write_encoding(encoding);
        self.execute(inst, encoding);
        self.retire(inst, true);
        self.begin_block(next);
    }

    /// Starts a block in `next`, at which the ISS has arrived.
    pub fn begin_block(&mut self, next: CodeChunk) {
        self.close_block();
        let (pc, profile) = (self.iss().pc, self.profile());
        let planned = self.code_pc(next.address(), self.iss().mode);
        assert_eq!(pc, planned, "the hart missed its next block");
        let section = self.sections.len().saturating_sub(1);
        let (hart, mut changes) = (self.hart_mut(), Vec::new());
        for file in [RegFile::Int, RegFile::Float] {
            let written = members(hart.taint.take_written(file));
            changes.extend(written.map(|reg| hart.expected(profile, file, reg)));
        }
        hart.blocks.open(next, pc, section, changes);
    }

    /// Ends the selected hart's current block, and gives its unused space back.
    pub(super) fn close_block(&mut self) {
        self.harts[self.selected].blocks.close(&mut self.code);
    }
}
