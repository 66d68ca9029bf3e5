//! A racing `amocas`, emitted so that its result affects only the log (see `dataflow`).
//!
//! The value that the `amocas` compares may come from a racing read, so whether it writes differs
//! from run to run. But its address and the value that it would write are fixed, and that read is
//! logged too. So the host can tell from the log whether the `amocas` had to write.

use super::dataflow::{Race, RacingResult};
use crate::{
    emit::Emitter,
    isa::{self, Inst, Op, Reg, RegFile},
    program::{Action, Comparand, Half, Step, StepSet},
};

/// Where the value that an `amocas` compares with memory comes from.
#[derive(Clone, Copy)]
pub enum CompareValue {
    Constant(u64),
    /// The result of an earlier read of the same bytes, still in its register, XOR an immediate.
    Read(RacingResult, i32),
}

impl Race {
    /// The latest read of exactly these bytes whose result is still in an integer register.
    pub fn latest_read(&self, e: &mut Emitter, address: u64, size: usize) -> Option<RacingResult> {
        let steps = Self::steps(e);
        self.unlogged.iter().copied().rfind(|result| {
            let step = &steps[result.step];
            result.file == RegFile::Int
                && step.action.read_log().is_some()
                && (step.address, usize::from(step.size)) == (address, size)
        })
    }

    /// Emits an `amocas` whose `rd` the caller has claimed. `expected` has one entry, or two if
    /// `rd` is a register pair.
    pub fn compare_swap(
        &mut self,
        e: &mut Emitter,
        inst: Inst,
        address: u64,
        expected: &[CompareValue],
    ) {
        for (rd, &expected) in (inst.rd.0..).map(Reg).zip(expected) {
            match expected {
                // Not `constant::load_immediate`, which may leave the load to the set-up: the
                // `amocas` overwrites `rd`, so each iteration of a loop must load the value again.
                CompareValue::Constant(value) => {
                    for inst in isa::load_immediate(rd, value, e.xlen()) {
                        e.emit(inst);
                    }
                }
                CompareValue::Read(read, flipped) => {
                    e.emit(Inst::i(Op::Xori, rd, read.reg, flipped))
                }
            }
        }
        let first = Self::steps(e).len();
        self.access(e, inst, address);
        if expected.len() == 2 {
            self.add_high_half(e, inst);
        }
        let halves = [Half::Low, Half::High].map(|half| (expected.len() == 2).then_some(half));
        for (number, &source) in expected.iter().enumerate() {
            let index = first + number;
            if let Action::CompareSwap { expected, half, .. } = &mut Self::steps(e)[index].action {
                let (constant, steps_back) = match source {
                    CompareValue::Constant(value) => (value, None),
                    CompareValue::Read(read, flipped) => {
                        (flipped as u64, Some((index - read.step) as u8))
                    }
                };
                (*expected, *half) = (
                    Comparand {
                        constant,
                        steps_back,
                    },
                    halves[number],
                );
            }
        }
    }

    /// Records the upper half of `inst`, the register-pair `amocas` just emitted, as a second
    /// access.
    fn add_high_half(&mut self, e: &mut Emitter, inst: Inst) {
        let (reg, high_value) = (Reg(inst.rd.0 + 1), e.value(Reg(inst.rs2.0 + 1)));
        let steps = Self::steps(e);
        let (step, low) = (steps.len(), &steps[steps.len() - 1]);
        let mut high = Step {
            address: low.address + u64::from(low.size),
            ..*low
        };
        if let Action::CompareSwap { value, .. } = &mut high.action {
            *value = high_value;
        }
        self.note_stored(high.address, high.size.into(), high_value);
        steps.push(high);
        let file = RegFile::Int;
        e.taint_mut()
            .set_dependencies(file, reg, StepSet::single(step));
        self.unlogged.push(RacingResult { file, reg, step });
    }
}
