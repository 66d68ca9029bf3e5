//! Code that the ISS does not run, because a race decides its path or it loops for too long.
//!
//! Such code is built as a [`Draft`] with labels and virtual registers, and then written into one
//! block. Every register that it writes is tainted afterwards. It must not trap, nor write memory
//! whose contents the ISS predicts.

use std::ops::Range;

use super::{constant, emitter::Emitter, operand, supported::Supported};
use crate::{
    isa::{self, Inst, Reg, RegFile},
    program::{Activity, CodeRange},
};

/// The most instructions that surely fit in one block.
const MAX_INSTRUCTIONS: usize = 125;
/// The most registers that a draft may take, which leaves a few for the surrounding code.
const MAX_REGISTERS: usize = 24;
/// A memory access may miss, so it costs as much as this many other instructions.
const ACCESS_COST: u64 = 3;

/// Raises the watchdog's limit for every hart by the time of this many instructions.
pub fn allow_waiting(e: &mut Emitter, instructions: u64) {
    for hart in &mut e.harts {
        hart.counts.waiting += instructions;
        hart.counts.note_loop(instructions);
    }
}

/// The total of the instructions that [`allow_waiting`] has added to the watchdog's limit.
pub fn waiting_allowance(e: &Emitter) -> u64 {
    e.hart().counts.waiting
}

/// Emits `code`, which the ISS skips, uncompressed and within one block. Returns its range of pcs.
/// Unlike a [`Draft`], `code` names real registers.
pub fn write(e: &mut Emitter, code: &[Inst]) -> Range<u64> {
    e.reserve(4 * code.len() as u64);
    let start = e.blocks().next_pc();
    for &inst in code {
        write_line(e, inst, isa::encode(inst), 1);
    }
    e.hart_mut().iss.pc = e.blocks().next_pc();
    start..e.blocks().next_pc()
}

/// Writes and counts an instruction that the ISS skips, and that each run executes `times` times.
fn write_line(e: &mut Emitter, inst: Inst, encoding: u32, times: u64) {
    e.stats.count(inst.op);
    if let Some(fragment) = e.recorder.fragment_number() {
        e.registers_mut().note_use(inst, fragment);
    }
    e.write_encoding(encoding);
    let hart = e.hart_mut();
    hart.track_result(inst, false);
    hart.counts.executed += times;
    hart.counts.test += times;
    hart.counts.repeated += times.saturating_sub(1);
}

/// A branch target in a [`Draft`].
#[derive(Clone, Copy)]
pub struct Label(usize);

/// The attributes that a [`Draft`] gives to the instructions that are pushed next.
#[derive(Clone, Copy)]
pub struct Context {
    /// How often a run executes each instruction. Retries and waiting are not counted.
    pub times: u64,
    /// What the instructions are for, so that a report can say what a hart was doing.
    pub activity: Activity,
    /// Whether the instructions are part of a constrained LR/SC loop.
    pub is_constrained: bool,
}

/// One instruction of a [`Draft`].
struct Line {
    inst: Inst,
    /// Where the instruction leads, if it is a branch or a jump.
    target: Option<Label>,
    /// How often the instruction runs, and what it is for.
    context: Context,
}

/// Code with labels and virtual registers, not yet given real registers or an address.
pub struct Draft {
    /// The instructions so far, in program order.
    lines: Vec<Line>,
    /// For each label, the index of the line that it marks.
    labels: Vec<usize>,
    /// The initial value of each virtual register, from `x1` on. `None` if it needs none.
    registers: Vec<Option<u64>>,
    /// The attributes that the next instructions get.
    context: Context,
    /// The sum of what [`Self::add_cost`] has added.
    extra_cost: u64,
}

impl Draft {
    pub fn new() -> Self {
        Self {
            lines: Vec::new(),
            labels: Vec::new(),
            registers: Vec::new(),
            context: Context {
                times: 1,
                activity: Activity::OtherWork,
                is_constrained: false,
            },
            extra_cost: 0,
        }
    }

    /// The attributes that the next instructions get, for the caller to change.
    pub fn context(&mut self) -> &mut Context {
        &mut self.context
    }

    /// A new virtual register. It starts as `value`, or with `None` is not initialised.
    pub fn register(&mut self, value: Option<u64>) -> Reg {
        self.registers.push(value);
        Reg(self.registers.len() as u8)
    }

    /// A new branch target, which [`Self::bind`] must place.
    pub fn label(&mut self) -> Label {
        self.labels.push(usize::MAX);
        Label(self.labels.len() - 1)
    }

    /// Makes `label` mark the next instruction.
    pub fn bind(&mut self, label: Label) {
        self.labels[label.0] = self.lines.len();
    }

    /// The number of instructions so far.
    pub fn len(&self) -> usize {
        self.lines.len()
    }

    /// Appends `inst`. For a branch or a jump, `target` is where it leads.
    pub fn push(&mut self, inst: Inst, target: Option<Label>) {
        self.lines.push(Line {
            inst,
            target,
            context: self.context,
        });
    }

    /// Raises the estimated run time by `instructions` for each time that a run executes the code
    /// being added (`Context::times`).
    pub fn add_cost(&mut self, instructions: u64) {
        self.extra_cost += instructions * self.context.times;
    }

    /// The estimated run time of the code when it need not wait, in units of one simple
    /// instruction.
    pub fn cost(&self) -> u64 {
        let cost = |line: &Line| match line.inst.op.size() {
            0 => line.context.times,
            _ => line.context.times * ACCESS_COST,
        };
        self.lines.iter().map(cost).sum::<u64>() + self.extra_cost
    }

    /// Whether the code fits in a block and in the registers, and no erratum rules out any of it.
    pub fn is_usable(&self, supported: &Supported) -> bool {
        self.lines.len() <= MAX_INSTRUCTIONS
            && self.registers.len() <= MAX_REGISTERS
            && !self.lines.iter().any(|line| supported.avoids(line.inst))
    }

    /// Claims a real register of the selected hart for each virtual one, and loads their initial
    /// values.
    pub fn allocate(self, e: &mut Emitter) -> Allocated {
        let mut registers = vec![Reg::ZERO];
        for &value in &self.registers {
            let reg = operand::claim(e, RegFile::Int);
            if let Some(value) = value {
                constant::load_immediate(e, reg, value);
                e.taint_mut().skip_fold(RegFile::Int, reg);
            }
            registers.push(reg);
        }
        Allocated {
            draft: self,
            registers,
            pcs: Vec::new(),
        }
    }
}

/// A [`Draft`] whose virtual registers have real ones, reserved until [`Self::release`].
pub struct Allocated {
    /// The code, which still names virtual registers.
    draft: Draft,
    /// The real register for each virtual one.
    registers: Vec<Reg>,
    /// Once the code is written: the pc of each line, and the one after the last.
    pcs: Vec<u64>,
}

impl Allocated {
    /// The real register that stands for the virtual register `reg`.
    pub fn register(&self, reg: Reg) -> Reg {
        self.registers[reg.index()]
    }

    /// The pc that `label` marks. The code must have been written.
    pub fn pc(&self, label: Label) -> u64 {
        self.pcs[self.draft.labels[label.0]]
    }

    /// Adds the code to the selected hart, and returns its ranges of pcs, each with its activity.
    pub fn write(&mut self, e: &mut Emitter) -> Vec<CodeRange> {
        let (code, offsets) = self.encode(e);
        e.reserve(offsets[code.len()]);
        let start = e.blocks().next_pc();
        self.pcs = offsets.iter().map(|offset| start + offset).collect();
        let mut ranges: Vec<CodeRange> = Vec::new();
        for (index, (inst, encoding)) in code.into_iter().enumerate() {
            let context = self.draft.lines[index].context;
            write_line(e, inst, encoding, context.times);
            ranges.push(CodeRange {
                pcs: self.pcs[index]..self.pcs[index + 1],
                activity: context.activity,
                is_constrained: context.is_constrained,
            });
        }
        e.hart_mut().iss.pc = e.blocks().next_pc();
        let cost = self.draft.cost();
        e.add_cost(cost);
        e.hart_mut().counts.note_loop(cost);
        ranges.dedup_by(|next, last| {
            let joins =
                (next.activity, next.is_constrained) == (last.activity, last.is_constrained);
            if joins {
                last.pcs.end = next.pcs.end;
            }
            joins
        });
        ranges
    }

    /// Returns each instruction with its encoding, and the byte offset of each, followed by the
    /// total size.
    fn encode(&self, e: &mut Emitter) -> (Vec<(Inst, u32)>, Vec<u64>) {
        let (mut code, mut offsets, mut forward) = (Vec::new(), vec![0_u64], Vec::new());
        for (index, line) in self.draft.lines.iter().enumerate() {
            let mut inst = line.inst;
            for reg in [&mut inst.rd, &mut inst.rs1, &mut inst.rs2, &mut inst.rs3] {
                *reg = self.register(*reg);
            }
            let encoding = match line.target.map(|label| self.draft.labels[label.0]) {
                // A forward branch is not compressed, so its size is known before its offset.
                Some(target) if target > index => {
                    forward.push((index, target));
                    isa::encode(inst)
                }
                Some(target) => {
                    inst.imm = offsets[target].wrapping_sub(offsets[index]) as i32;
                    e.encode(inst)
                }
                None => e.encode(inst),
            };
            code.push((inst, encoding));
            offsets.push(offsets[index] + isa::length(encoding) as u64);
        }
        for (index, target) in forward {
            let (inst, encoding) = &mut code[index];
            inst.imm = (offsets[target] - offsets[index]) as i32;
            *encoding = isa::encode(*inst);
        }
        (code, offsets)
    }

    /// Frees the real registers for other code.
    pub fn release(self, e: &mut Emitter) {
        for &reg in &self.registers[1..] {
            e.registers_mut().release(RegFile::Int, reg);
        }
    }
}
