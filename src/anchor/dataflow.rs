//! The data-flow anchor: racing accesses whose results reach nothing but the log.
//!
//! A register that a racing load, AMO or SC writes is tainted. It is spilled to the hart's log, and
//! feeds only operations whose result is the same for every input: a zero, or a branch to the next
//! instruction. Those keep the syntactic dependency that RVWMO's rules 9 to 13 speak of, and change no
//! address, no stored value and no path. So the accesses of a section are the same in every run, and
//! only the values read differ.
//!
//! Dependencies are taken from the instructions as they are emitted, never from what was meant.

use super::rounds::Series;
use crate::{
    emit::{Builder, Placed},
    isa::{self, Class, File, Inst, Op, Reg},
    iss,
    profile::Feature,
    program::{Action, Expectation, SharedWord, Slot, Step, StepSet},
};

/// Each is followed or preceded by its opposite.
pub const BRANCHES: [Op; 6] = [Op::Beq, Op::Bne, Op::Blt, Op::Bge, Op::Bltu, Op::Bgeu];

/// What a racing access takes on average, in plain instructions.
pub(super) const MISS_COST: u64 = 6;

/// A result that waits in its register to be logged.
#[derive(Clone, Copy)]
pub struct Tainted {
    pub file: File,
    pub reg: Reg,
    step: usize,
}

/// The racing accesses of the open section.
#[derive(Default)]
pub struct Race {
    /// For each word and byte lane, the set of values that it has been given.
    given: Vec<(u64, [[u64; 4]; 8])>,
    /// Of the selected hart, oldest first. Spill before selecting another.
    waiting: Vec<Tainted>,
    pub(super) series: Series,
}

impl Race {
    /// Whether `address` is in a word of the section. One that is cut is not.
    pub fn has(&self, address: u64) -> bool {
        self.given.iter().any(|(word, _)| *word == address & !7)
    }

    /// Stores a first value to a word, before the section starts.
    pub(super) fn initialise(&mut self, b: &mut Builder, address: u64) -> SharedWord {
        self.given.push((address, [[0; 4]; 8]));
        let (mut initial, size) = (0, b.xlen.bytes());
        for offset in (0..8).step_by(size) {
            let value = self.unique_value(b, address + offset, size);
            b.load_address(b.roles.link, b.profile.memory.for_races(address + offset));
            b.emit(Inst::s(b.xlen.store(), b.roles.link, value, 0));
            self.give(address + offset, size, b.value(value));
            initial |= b.value(value) << (8 * offset);
        }
        SharedWord {
            address,
            initial,
            final_log: 0,
        }
    }

    /// The set of each lane that an access touches, with the lane's byte of `value`.
    fn lanes(
        &mut self,
        address: u64,
        size: usize,
        value: u64,
    ) -> impl Iterator<Item = (&mut u64, u64)> {
        let word = self
            .given
            .iter_mut()
            .filter(move |(word, _)| *word == address & !7);
        let sets = word.flat_map(move |(_, lanes)| &mut lanes[(address % 8) as usize..][..size]);
        sets.zip(value.to_le_bytes())
            .map(|(set, byte)| (&mut set[usize::from(byte / 64)], 1 << (byte % 64)))
    }

    pub(super) fn give(&mut self, address: u64, size: usize, value: u64) {
        self.lanes(address, size, value)
            .for_each(|(set, bit)| *set |= bit);
    }

    fn is_new(&mut self, address: u64, size: usize, value: u64) -> bool {
        self.lanes(address, size, value)
            .all(|(set, bit)| *set & bit == 0)
    }

    /// A known register whose bytes have not been stored at `address` in this section, so that a load
    /// names its writers. Should that fail, the checker tries each candidate.
    pub fn unique_value(&mut self, b: &mut Builder, address: u64, size: usize) -> Reg {
        if let Some(reg) = self.series.next(b) {
            return reg;
        }
        for _ in 0..3 {
            let reg = b.source(File::Int);
            // A value with few distinct bytes could also be one that is left from an earlier section.
            let varied = size < 4 || (b.value(reg) as u32).count_ones().abs_diff(16) < 9;
            if varied && self.is_new(address, size, b.value(reg)) {
                return reg;
            }
        }
        let (rd, signature) = (b.fresh(File::Int), b.roles.signature);
        let mut inst = Inst::NOP;
        for _ in 0..32 {
            let (op, other) = (
                b.luck.pick(&[Op::Add, Op::Sub, Op::Xor]),
                b.source(File::Int),
            );
            inst = Inst::r(op, rd, signature, other);
            if self.is_new(
                address,
                size,
                iss::alu(op, b.value(signature), b.value(other), b.xlen),
            ) {
                break;
            }
        }
        b.emit(inst);
        // Folded back, it could cancel an error in the signature. A wrong one shows in the race.
        b.set_known(rd, false);
        rd
    }

    pub(super) fn steps<'b>(b: &'b mut Builder) -> &'b mut Vec<Step> {
        let (section, hart) = (b.sections.len() - 1, b.hart_id());
        &mut b.sections[section].steps[hart]
    }

    /// How many more steps the selected hart can take in this section.
    pub fn steps_left(b: &mut Builder) -> usize {
        StepSet::CAPACITY - Self::steps(b).len()
    }

    fn record(b: &mut Builder, placed: Placed, action: Action, data_sources: StepSet) -> usize {
        let Placed { pc, encoding } = placed;
        let steps = Self::steps(b);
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

    /// Emits a load, store, AMO, LR or SC of the shared bytes at the physical `address`.
    /// Its destination is claimed, and is released when the result is spilled.
    pub fn access(&mut self, b: &mut Builder, inst: Inst, address: u64) -> Option<Tainted> {
        let step = self.emit_access(b, inst, address);
        let file = inst.op.rd()?;
        self.waiting.push(Tainted {
            file,
            reg: inst.rd,
            step,
        });
        self.waiting.last().copied()
    }

    fn emit_access(&mut self, b: &mut Builder, inst: Inst, address: u64) -> usize {
        let (op, size) = (inst.op, inst.op.size());
        let value = b.iss().register(op.rs2(), inst.rs2) & u64::MAX >> (64 - 8 * size);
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
            _ => Action::Store { value },
        };
        let address_sources = b.sources(File::Int, inst.rs1);
        let data_sources = op
            .rs2()
            .map(|file| b.sources(file, inst.rs2))
            .unwrap_or_default();
        if op.rs2().is_some() {
            self.give(address, size, value);
        }
        let placed = b.emit_racing(inst);
        b.charge(MISS_COST);
        let index = Self::record(b, placed, action, data_sources);
        let step = &mut Self::steps(b)[index];
        (step.address, step.size, step.address_sources) = (address, size as u8, address_sources);
        if let Some(file) = op.rd() {
            b.set_sources(file, inst.rd, StepSet::single(index));
        }
        index
    }

    /// Emits an SC, and a branch back to the LR at `retry` while it fails. The loop must be in one
    /// block and be constrained, so that the core owes it an end.
    pub fn retried_store_conditional(
        &mut self,
        b: &mut Builder,
        inst: Inst,
        address: u64,
        retry: u64,
    ) {
        self.emit_access(b, inst, address);
        let sources = b.sources(File::Int, inst.rd);
        let placed = b.emit_waiting(Inst::b(Op::Bne, inst.rd, Reg::ZERO, b.offset_to(retry)));
        Self::record(b, placed, Action::Branch, sources);
        b.release(File::Int, inst.rd);
    }

    /// Emits an SC that holds no reservation for its address. It is no step, since it must fail.
    pub fn doomed_store_conditional(b: &mut Builder, op: Op, base: Reg, offset: i32) {
        let link = b.roles.link;
        b.emit(Inst::i(Op::Addi, link, base, offset));
        let placed = b.emit_racing(Inst::r(op, link, link, b.roles.signature));
        let slot = b.log_register(link);
        b.expect(slot, placed.pc, Expectation::StoreConditionalFails);
    }

    pub fn fence(b: &mut Builder, inst: Inst) {
        let placed = b.emit_encoded(inst, isa::encode(inst));
        Self::record(b, placed, Action::Fence, StepSet::default());
    }

    /// The results that dependencies can start from, oldest first.
    pub fn waiting(&self) -> &[Tainted] {
        &self.waiting
    }

    /// Makes `zero` zero, and dependent on `source`. A `slow` way takes a division.
    fn zero_from(b: &mut Builder, zero: Reg, source: Tainted, slow: bool) {
        let mut from = source.reg;
        if source.file == File::Float {
            b.emit(Inst::r(Op::FmvXW, zero, from, Reg::ZERO));
            from = zero;
        }
        let with_itself = |op| Inst::r(op, zero, from, from);
        let with_zero = |op| Inst::r(op, zero, from, Reg::ZERO);
        let drawn = match b.dice.below(5) {
            _ if slow => with_itself(
                b.dice
                    .pick(&[Op::Rem, Op::Remu, Op::Remw, Op::Remuw][..b.xlen.bytes() / 2]),
            ),
            0 if b.profile.weight(Feature::MulDiv) > 0.0 => with_zero(Op::Mul),
            1 => with_zero(Op::And),
            2 => with_itself(Op::Sub),
            _ => with_itself(Op::Xor),
        };
        let usable = b.profile.isa.supports(drawn.op) && !b.avoids(drawn, None);
        b.emit(if usable { drawn } else { with_itself(Op::Xor) });
    }

    /// Copies `reg` to another register `rd`, which then depends on `source`.
    pub fn depend(b: &mut Builder, rd: Reg, reg: Reg, source: Tainted, slow: bool) {
        debug_assert_ne!(rd, reg);
        Self::zero_from(b, rd, source, slow);
        let op = b.dice.pick(&[Op::Add, Op::Xor, Op::Or]);
        b.emit(Inst::r(op, rd, rd, reg));
    }

    /// Gives every later step a control dependency on `source`. Either way leads to the next instruction.
    pub fn branch_on(b: &mut Builder, source: Tainted) {
        let (inst, sources) = if source.file == File::Int && b.dice.chance(0.8) {
            let op = b.dice.pick(&BRANCHES);
            (
                Inst::b(op, source.reg, b.source(File::Int), 4),
                b.sources(File::Int, source.reg),
            )
        } else {
            let (target, link) = (b.fresh(File::Int), b.roles.link);
            Self::zero_from(b, target, source, false);
            b.reserve(12);
            b.emit(Inst::u(Op::Auipc, link, 0));
            let add = Inst::r(Op::Add, target, target, link);
            b.emit_encoded(add, isa::encode(add));
            (
                Inst::i(Op::Jalr, Reg::ZERO, target, 12),
                b.sources(File::Int, target),
            )
        };
        let placed = b.emit_encoded(inst, isa::encode(inst));
        Self::record(b, placed, Action::Branch, sources);
    }

    /// Logs the waiting results. A spill disturbs the race, so it comes late, and never inside LR/SC.
    pub fn spill(&mut self, b: &mut Builder) {
        for Tainted { file, reg, step } in self.waiting.drain(..) {
            let is_outcome = matches!(Self::steps(b)[step].action, Action::StoreConditional { .. });
            let size = if is_outcome {
                b.xlen.bytes()
            } else {
                Self::steps(b)[step].size.into()
            };
            let slot = b.log(file, reg, size);
            b.release(file, reg);
            match &mut Self::steps(b)[step].action {
                Action::Load { log } | Action::LoadReserved { log } | Action::Amo { log, .. } => {
                    *log = slot
                }
                Action::StoreConditional { outcome, .. } => *outcome = Some(slot),
                Action::Store { .. } | Action::Fence | Action::Branch => {}
            }
        }
    }
}
