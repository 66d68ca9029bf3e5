//! The data-flow anchor: racing accesses whose results reach nothing but the log.
//!
//! A register that a racing load, AMO or SC writes is tainted: its value differs between runs. It
//! is stored to the hart's log, and feeds only operations whose result is the same for every input:
//! a zero, or a branch to the next instruction. Those operations keep the syntactic dependencies of
//! RVWMO's rules 9 to 13, and change no address, no stored value and no path. So the accesses of a
//! section are the same in every run, and only the values read differ.
//!
//! Dependencies are derived from the instructions actually emitted, not from the generator's
//! intent.

use super::value_series::ValueSeries;
use crate::{
    emit::{Emitter, Placed, constant, log, operand},
    isa::{self, Class, Inst, Op, Reg, RegFile},
    iss,
    profile::Feature,
    program::{Action, Comparand, Expectation, SharedWord, Slot, Step, StepSet},
};

/// The conditional branches. Flipping bit 0 of an index gives the opposite condition.
pub const BRANCH_OPS: [Op; 6] = [Op::Beq, Op::Bne, Op::Blt, Op::Bge, Op::Bltu, Op::Bgeu];

/// The average time of a racing access, counted in plain instructions.
pub(super) const RACING_ACCESS_COST: u64 = 6;

/// The unpredictable result of a racing access, held in its register until it is logged.
#[derive(Clone, Copy)]
pub struct RacingResult {
    /// Whether the register is an integer or a floating-point one.
    pub file: RegFile,
    pub reg: Reg,
    /// The index of the access among its hart's steps (racing accesses, fences and branches).
    pub(super) step: usize,
}

/// Emits and records the racing accesses of the current section, the code between two barriers.
#[derive(Default)]
pub struct Race {
    /// For each word's address and each of its bytes, a bit set of the values stored there so far.
    stored_values: Vec<(u64, [[u64; 4]; 8])>,
    /// The selected hart's results that are not logged yet, oldest first. Call `spill` before
    /// selecting another hart.
    pub(super) unlogged: Vec<RacingResult>,
    /// The source of the values that racing stores write inside loops.
    pub(super) series: ValueSeries,
}

impl Race {
    /// Whether `address` is in one of the section's shared words. The reducer may have dropped
    /// some.
    pub fn has_word(&self, address: u64) -> bool {
        self.stored_values
            .iter()
            .any(|(word, _)| *word == address & !7)
    }

    /// Stores the initial value of the shared word at `address`, before the section starts.
    pub(super) fn initialise(&mut self, e: &mut Emitter, address: u64) -> SharedWord {
        self.stored_values.push((address, [[0; 4]; 8]));
        let (mut initial, size) = (0, e.xlen().bytes());
        for offset in (0..8).step_by(size) {
            let value = self.unique_value(e, address + offset, size);
            constant::load_address(
                e,
                e.reserved().link,
                e.profile().memory.shared_address(address + offset),
            );
            e.emit(Inst::s(
                Op::store_xlen(e.xlen()),
                e.reserved().link,
                value,
                0,
            ));
            self.note_stored(address + offset, size, e.value(value));
            initial |= e.value(value) << (8 * offset);
        }
        SharedWord {
            address,
            initial,
            final_log: 0,
        }
    }

    /// For each byte of a store of `value`, gives the element of the bit set `stored_values`, and
    /// the bit in it, that records whether this byte value has been stored at that address.
    fn value_bits(
        &mut self,
        address: u64,
        size: usize,
        value: u64,
    ) -> impl Iterator<Item = (&mut u64, u64)> {
        let (end, bytes) = (address + size as u64, value.to_le_bytes());
        let words = self.stored_values.iter_mut();
        let words = words.filter(move |(word, _)| *word < end && address < *word + 8);
        let sets = words.flat_map(|(word, value_bits)| (*word..).zip(value_bits));
        let sets = sets.filter(move |(at, _)| (address..end).contains(at));
        sets.map(move |(at, set)| {
            let byte = bytes[(at - address) as usize];
            (&mut set[usize::from(byte / 64)], 1 << (byte % 64))
        })
    }

    /// Records the bytes of a store, so that `unique_value` avoids them from now on.
    pub fn note_stored(&mut self, address: u64, size: usize, value: u64) {
        self.value_bits(address, size, value)
            .for_each(|(set, bit)| *set |= bit);
    }

    /// Whether no byte of `value` has been stored at its address before in this section.
    fn is_new(&mut self, address: u64, size: usize, value: u64) -> bool {
        self.value_bits(address, size, value)
            .all(|(set, bit)| *set & bit == 0)
    }

    /// Gives a register whose value the ISS knows, and whose bytes have not been stored at
    /// `address` in this section, so that a load's result identifies the store that it read. If a
    /// byte does repeat, the checker tries each possible store.
    pub fn unique_value(&mut self, e: &mut Emitter, address: u64, size: usize) -> Reg {
        if let Some(reg) = self.series.next(e) {
            return reg;
        }
        for _ in 0..3 {
            let reg = operand::source(e, RegFile::Int);
            // Reject values with mostly equal bits, such as 0 or -1: an earlier section may have
            // left the same value in memory.
            let varied = size < 4 || (e.value(reg) as u32).count_ones().abs_diff(16) < 9;
            if varied && self.is_new(address, size, e.value(reg)) {
                return reg;
            }
        }
        let (rd, signature) = (
            operand::destination(e, RegFile::Int),
            e.reserved().signature,
        );
        let mut inst = Inst::NOP;
        for _ in 0..32 {
            let (op, other) = (
                e.layout_rng().pick(&[Op::Add, Op::Sub, Op::Xor]),
                operand::source(e, RegFile::Int),
            );
            inst = Inst::r(op, rd, signature, other);
            if self.is_new(
                address,
                size,
                iss::alu(op, e.value(signature), e.value(other), e.xlen()),
            ) {
                break;
            }
        }
        e.emit(inst);
        // Keep `rd` out of the signature: it derives from the signature, so hashing it in could
        // cancel an error. A wrong value shows in the racing loads instead.
        e.taint_mut().set_known(RegFile::Int, rd, false);
        rd
    }

    /// The selected hart's steps (racing accesses, fences and branches) in the current section.
    pub(super) fn steps<'e>(e: &'e mut Emitter) -> &'e mut Vec<Step> {
        let (section, hart) = (e.sections().len() - 1, e.hart_id());
        &mut e.sections_mut()[section].steps[hart]
    }

    /// How many more racing accesses, fences and branches the selected hart may add to this
    /// section.
    pub fn steps_left(e: &mut Emitter) -> usize {
        StepSet::CAPACITY - Self::steps(e).len()
    }

    /// Records the instruction `placed` for the memory-model checker, with no address yet, and
    /// gives its index among the hart's racing accesses, fences and branches.
    fn record(e: &mut Emitter, placed: Placed, action: Action, data_sources: StepSet) -> usize {
        let Placed { pc, encoding } = placed;
        let steps = Self::steps(e);
        let address_sources = StepSet::default();
        steps.push(Step {
            pc,
            encoding,
            action,
            address: 0,
            size: 0,
            address_sources,
            data_sources,
        });
        steps.len() - 1
    }

    /// Emits a load, store, AMO, LR or SC of the shared bytes at the physical `address`. The caller
    /// claims the destination register, and [`Self::spill`] releases it.
    pub fn access(&mut self, e: &mut Emitter, inst: Inst, address: u64) -> Option<RacingResult> {
        let step = self.emit_access(e, inst, address);
        let file = inst.op.rd()?;
        self.unlogged.push(RacingResult {
            file,
            reg: inst.rd,
            step,
        });
        self.unlogged.last().copied()
    }

    /// Emits a racing access to the physical `address`, records it for the memory-model checker,
    /// and gives its index among the hart's steps.
    fn emit_access(&mut self, e: &mut Emitter, inst: Inst, address: u64) -> usize {
        // For an `amocas` on a register pair, this records only the lower register's half.
        let (op, size) = (
            inst.op,
            inst.op.size() >> u8::from(inst.op.uses_register_pairs(e.xlen())),
        );
        let value = e.iss().register(op.rs2(), inst.rs2) & u64::MAX >> (64 - 8 * size);
        let log = Slot::default();
        let action = match op.class() {
            Class::Load => Action::Load { log },
            Class::Lr => Action::LoadReserved { log },
            Class::Amo => Action::Amo {
                operand: value,
                log,
            },
            Class::Sc => Action::StoreConditional {
                value,
                outcome: None,
            },
            Class::Cas => Action::CompareSwap {
                expected: Comparand::default(),
                value,
                log,
                half: None,
            },
            _ => Action::Store { value },
        };
        let address_sources = e.taint().dependencies(RegFile::Int, inst.rs1);
        let data_sources = op
            .rs2()
            .map(|file| e.taint().dependencies(file, inst.rs2))
            .unwrap_or_default();
        if op.rs2().is_some() {
            self.note_stored(address, size, value);
        }
        let placed = e.emit_racing(inst);
        e.add_cost(RACING_ACCESS_COST);
        let index = Self::record(e, placed, action, data_sources);
        let step = &mut Self::steps(e)[index];
        (step.address, step.size, step.address_sources) = (address, size as u8, address_sources);
        if let Some(file) = op.rd() {
            e.taint_mut()
                .set_dependencies(file, inst.rd, StepSet::single(index));
        }
        index
    }

    /// Emits an SC, and a branch back to the LR at `retry` while it fails. The loop must be in one
    /// block and be constrained, so that the ISA guarantees that it ends.
    pub fn retried_store_conditional(
        &mut self,
        e: &mut Emitter,
        inst: Inst,
        address: u64,
        retry: u64,
    ) {
        self.emit_access(e, inst, address);
        let sources = e.taint().dependencies(RegFile::Int, inst.rd);
        let placed = e.emit_unsimulated(Inst::b(
            Op::Bne,
            inst.rd,
            Reg::ZERO,
            e.blocks().offset_to_pc(retry),
        ));
        Self::record(e, placed, Action::Branch, sources);
        e.registers_mut().release(RegFile::Int, inst.rd);
    }

    /// Whether the accesses being emitted are in the body of a `RaceLoop`.
    pub fn is_looping(&self) -> bool {
        self.series.is_in_loop()
    }

    /// Emits an SC that holds no reservation for its address. It must fail, so the host checks only
    /// that, and the memory-model checker is not told of it.
    pub fn unreserved_store_conditional(e: &mut Emitter, op: Op, base: Reg, offset: i32) {
        let link = e.reserved().link;
        e.emit(Inst::i(Op::Addi, link, base, offset));
        let placed = e.emit_racing(Inst::r(op, link, link, e.reserved().signature));
        let slot = log::store_register(e, link);
        log::expect(e, slot, placed.pc, Expectation::StoreConditionalFails);
    }

    /// Emits the fence `inst`, and records it for the memory-model checker.
    pub fn fence(e: &mut Emitter, inst: Inst) {
        let placed = e.emit_encoded(inst, isa::encode(inst));
        Self::record(e, placed, Action::Fence, StepSet::default());
    }

    /// Emits a `cbo.zero` of the block at the physical address `start`.
    pub fn zero_block(e: &mut Emitter, inst: Inst, start: u64) {
        let size = e.profile().cache_block_bytes() as u8;
        let sources = e.taint().dependencies(RegFile::Int, inst.rs1);
        let placed = e.emit_racing(inst);
        e.add_cost(RACING_ACCESS_COST);
        let index = Self::record(e, placed, Action::ZeroBlock, StepSet::default());
        let step = &mut Self::steps(e)[index];
        (step.address, step.size, step.address_sources) = (start, size, sources);
    }

    /// The results of racing accesses that are still in registers, not yet logged. Later accesses
    /// can be made to depend on them.
    pub fn unlogged(&self) -> &[RacingResult] {
        &self.unlogged
    }

    /// Sets the register `zero` to 0, with a dependency on `source`: through a division if `slow`.
    fn zero_from(e: &mut Emitter, zero: Reg, source: RacingResult, slow: bool) {
        let mut from = source.reg;
        if source.file == RegFile::Float {
            e.emit(Inst::r(Op::FmvXW, zero, from, Reg::ZERO));
            from = zero;
        }
        let with_itself = |op| Inst::r(op, zero, from, from);
        let with_zero = |op| Inst::r(op, zero, from, Reg::ZERO);
        let remainders = &[Op::Rem, Op::Remu, Op::Remw, Op::Remuw][..e.xlen().bytes() / 2];
        let drawn = match e.rng().below(5) {
            _ if slow => with_itself(e.rng().pick(remainders)),
            0 if e.profile().weight(Feature::MulDiv) > 0.0 => with_zero(Op::Mul),
            1 => with_zero(Op::And),
            2 => with_itself(Op::Sub),
            _ => with_itself(Op::Xor),
        };
        let usable = e.profile().isa.supports(drawn.op) && !e.avoids(drawn);
        e.emit(if usable { drawn } else { with_itself(Op::Xor) });
    }

    /// Copies `reg` to another register `rd`, which then depends on `source`.
    pub fn depend(e: &mut Emitter, rd: Reg, reg: Reg, source: RacingResult, slow: bool) {
        debug_assert_ne!(rd, reg);
        Self::zero_from(e, rd, source, slow);
        let op = e.rng().pick(&[Op::Add, Op::Xor, Op::Or]);
        e.emit(Inst::r(op, rd, rd, reg));
    }

    /// Emits a branch or jump that gives every later access a control dependency on `source`. Its
    /// target is the next instruction, so the path is the same whether or not it is taken.
    pub fn branch_on(e: &mut Emitter, source: RacingResult) {
        let (inst, sources) = if source.file == RegFile::Int && e.rng().chance(0.8) {
            let op = e.rng().pick(&BRANCH_OPS);
            (
                Inst::b(op, source.reg, operand::source(e, RegFile::Int), 4),
                e.taint().dependencies(RegFile::Int, source.reg),
            )
        } else {
            let (target, link) = (operand::destination(e, RegFile::Int), e.reserved().link);
            Self::zero_from(e, target, source, false);
            e.reserve(12);
            e.emit(Inst::u(Op::Auipc, link, 0));
            let add = Inst::r(Op::Add, target, target, link);
            e.emit_encoded(add, isa::encode(add));
            (
                Inst::i(Op::Jalr, Reg::ZERO, target, 12),
                e.taint().dependencies(RegFile::Int, target),
            )
        };
        let placed = e.emit_encoded(inst, isa::encode(inst));
        Self::record(e, placed, Action::Branch, sources);
    }

    /// Stores the unlogged results to the log, and frees their registers. These stores disturb the
    /// race, so call this late, and never between an LR and its SC.
    pub fn spill(&mut self, e: &mut Emitter) {
        for RacingResult { file, reg, step } in self.unlogged.drain(..) {
            let is_outcome = matches!(Self::steps(e)[step].action, Action::StoreConditional { .. });
            let size = if is_outcome {
                e.xlen().bytes()
            } else {
                Self::steps(e)[step].size.into()
            };
            let slot = log::store(e, file, reg, size);
            e.registers_mut().release(file, reg);
            match &mut Self::steps(e)[step].action {
                Action::Load { log }
                | Action::LoadReserved { log }
                | Action::Amo { log, .. }
                | Action::CompareSwap { log, .. } => *log = slot,
                Action::StoreConditional { outcome, .. } => *outcome = Some(slot),
                Action::Store { .. } | Action::ZeroBlock | Action::Fence | Action::Branch => {}
            }
        }
    }
}
