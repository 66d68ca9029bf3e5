//! Racing accesses in a loop, where no instruction fetch comes between them.
//!
//! Each round spills all its results, and moves the log register on. So a dependency never crosses from
//! one round to the next, and the steps of a later round are those of the first, with other values
//! stored and other slots of the log.

use super::dataflow::{MISS_COST, Race};
use crate::{
    emit::{Builder, Loop},
    isa::{File, Inst, Op, Reg},
    program::{Action, Slot, Step},
};

/// Adding it changes every byte, and no byte has a value twice in 254 steps.
const STRIDE: u64 = 0x0101_0101_0101_0101;

/// The values that the loops of a section store. Each loop goes on where the one before has stopped.
#[derive(Default)]
pub(super) struct Series {
    latest: Option<u64>,
    /// In a loop: the registers of the value and of the stride.
    registers: Option<[Reg; 2]>,
}

impl Series {
    /// In a loop, steps to the next value, and gives its register.
    pub fn next(&self, b: &mut Builder) -> Option<Reg> {
        let [value, stride] = self.registers?;
        b.emit(Inst::r(Op::Add, value, value, stride));
        // A wrong one shows in what is stored.
        b.skip_fold(File::Int, value);
        Some(value)
    }
}

impl Race {
    /// What is written until [`Self::end_loop`] runs again and again. No result may be waiting.
    pub fn begin_loop(&mut self, b: &mut Builder) -> (Loop, usize) {
        let first = self.series.latest.unwrap_or_else(|| b.luck.bits());
        self.series.registers = Some([first, STRIDE].map(|value| {
            let reg = b.claim(File::Int);
            b.load_immediate(reg, value & b.xlen.mask());
            b.skip_fold(File::Int, reg);
            reg
        }));
        b.turn_log();
        (b.begin_loop(), Self::steps(b).len())
    }

    pub fn is_looping(&self) -> bool {
        self.series.registers.is_some()
    }

    /// It runs as often as fits in so many `steps`, in the section and in the log.
    pub fn end_loop(&mut self, b: &mut Builder, (open, first_step): (Loop, usize), steps: usize) {
        self.spill(b);
        let log_bytes = b.turn_log();
        let body = Self::steps(b)[first_step..].to_vec();
        let room = Self::steps_left(b).min(b.free_log_slots());
        let further = steps
            .saturating_sub(body.len())
            .min(room)
            .checked_div(body.len());
        let rounds = 1 + further.unwrap_or(0);
        let later = (1..rounds).flat_map(|round| body.iter().map(move |step| (round, step)));
        let mut later = later.peekable();
        b.end_loop(open, rounds, |b, inst| {
            let pc = b.iss().pc;
            if let Some((round, step)) = later.next_if(|(_, step)| step.pc == pc) {
                let mut step = Step {
                    address_sources: step.address_sources.shifted(round * body.len()),
                    data_sources: step.data_sources.shifted(round * body.len()),
                    ..*step
                };
                self.renew(b, &mut step, inst, round as u64 * log_bytes);
                Self::steps(b).push(step);
            }
        });
        b.catch_up_with_log();
        let registers = self.series.registers.take().expect("a loop is open");
        self.series.latest = Some(b.value(registers[0]));
        for reg in registers {
            b.release(File::Int, reg);
        }
    }

    /// Gives a step of the first round the value that it stores now, and its slot further down the log.
    fn renew(&mut self, b: &mut Builder, step: &mut Step, inst: Inst, log_distance: u64) {
        let size = usize::from(step.size);
        if size == 0 {
            return;
        }
        b.charge(MISS_COST / 2);
        let stored = b.iss().register(inst.op.rs2(), inst.rs2) & u64::MAX >> (64 - 8 * size);
        let (value, slot): (_, Option<&mut Slot>) = match &mut step.action {
            Action::Load { log } | Action::LoadReserved { log } => (None, Some(log)),
            Action::Store { value } => (Some(value), None),
            Action::Amo { operand, log } => (Some(operand), Some(log)),
            Action::StoreConditional { value, outcome } => (Some(value), outcome.as_mut()),
            Action::Fence | Action::Branch => (None, None),
        };
        if let Some(value) = value {
            *value = stored;
            self.give(step.address, size, stored);
        }
        if let Some(slot) = slot {
            slot.address += log_distance;
        }
    }
}
