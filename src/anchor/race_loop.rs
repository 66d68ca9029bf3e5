//! Racing accesses in a loop, where no instruction-cache miss comes between them.
//!
//! Each iteration logs all its results, and advances the log pointer. So no dependency crosses from
//! one iteration to the next, and a later iteration makes the same accesses as the first, with
//! other stored values and other log slots.

use super::dataflow::{RACING_ACCESS_COST, Race};
use crate::{
    emit::{Emitter, counted_loop::CountedLoop, log},
    isa::Inst,
    program::{Action, Slot, Step},
};

/// A loop of racing accesses whose body is being written.
pub struct RaceLoop {
    /// The underlying loop, which counts the iterations.
    counted: CountedLoop,
    /// The index of the body's first entry among the hart's recorded accesses, fences and branches.
    first_step: usize,
}

impl RaceLoop {
    /// Starts the loop's body. Every earlier result of `race` must have been logged.
    pub fn begin(e: &mut Emitter, race: &mut Race) -> Self {
        race.series.enter_loop(e);
        log::advance_pointer(e);
        Self {
            counted: CountedLoop::begin(e),
            first_step: Race::steps(e).len(),
        }
    }

    /// The size of the code in the loop's body so far.
    pub fn body_bytes(&self, e: &Emitter) -> u64 {
        self.counted.body_bytes(e)
    }

    /// Ends the loop's body. The loop repeats for up to `steps` accesses, fences and branches in
    /// all, or fewer if the section or the log runs out of room.
    pub fn end(self, e: &mut Emitter, race: &mut Race, steps: usize) {
        race.spill(e);
        let log_bytes = log::advance_pointer(e);
        let body = Race::steps(e)[self.first_step..].to_vec();
        let room = Race::steps_left(e).min(e.log().free_slots());
        let further_steps = steps.saturating_sub(body.len()).min(room);
        let iterations = 1 + further_steps.checked_div(body.len()).unwrap_or(0);
        let later = (1..iterations).flat_map(|n| body.iter().map(move |step| (n, step)));
        let mut later = later.peekable();
        self.counted.end(e, iterations, |e, inst| {
            let pc = e.iss().pc;
            if let Some((iteration, step)) = later.next_if(|(_, step)| step.pc == pc) {
                let mut step = Step {
                    address_sources: step.address_sources.shifted(iteration * body.len()),
                    data_sources: step.data_sources.shifted(iteration * body.len()),
                    ..*step
                };
                update_step(e, race, &mut step, inst, iteration as u64 * log_bytes);
                Race::steps(e).push(step);
            }
        });
        log::skip_to_pointer(e);
        race.series.leave_loop(e);
    }
}

/// Turns `step`, a copy of a recorded access of the loop's first iteration, into that access in a
/// later iteration: updates the stored value, and advances the log slot by `log_distance` bytes.
fn update_step(e: &mut Emitter, race: &mut Race, step: &mut Step, inst: Inst, log_distance: u64) {
    let size = usize::from(step.size);
    if size == 0 {
        return;
    }
    e.add_cost(RACING_ACCESS_COST / 2);
    let stored = e.iss().register(inst.op.rs2(), inst.rs2) & u64::MAX >> (64 - 8 * size);
    let (value, slot): (_, Option<&mut Slot>) = match &mut step.action {
        Action::Load { log } | Action::LoadReserved { log } => (None, Some(log)),
        Action::Store { value } => (Some(value), None),
        Action::Amo { operand, log } => (Some(operand), Some(log)),
        Action::StoreConditional { value, outcome } => (Some(value), outcome.as_mut()),
        Action::CompareSwap { value, log, .. } => (Some(value), Some(log)),
        Action::ZeroBlock | Action::Fence | Action::Branch => (None, None),
    };
    if let Some(value) = value {
        *value = stored;
        race.note_stored(step.address, size, stored);
    }
    if let Some(slot) = slot {
        slot.address += log_distance;
    }
}
