//! Turns a section's log into an execution for the memory-model checker.
//!
//! An execution leaves out spills, spin loops, failed rounds of an LR/SC loop, and the order that
//! interrupts add. That only removes constraints, so what is forbidden without them is forbidden
//! with them too.

use crate::{
    isa::{self, Op, Xlen},
    iss,
    program::{Action, Observation, Section, Slot, Step, StepSet},
    rvwmo::{self, Access, Bytes, Dependency, DependencyKind, Event, Execution, Fence},
};

/// A section with the values that one run read.
pub struct ObservedSection<'a> {
    pub execution: Execution,
    /// The program's step for each event, indexed by hart and event.
    pub origins: Vec<Vec<&'a Step>>,
}

/// Fills a section with the values of a run. `None` if the observation lacks a part of its log.
pub fn execution<'a>(
    section: &'a Section,
    xlen: Xlen,
    observation: &Observation,
) -> Option<ObservedSection<'a>> {
    let mut observed = ObservedSection {
        execution: Execution::default(),
        origins: Vec::new(),
    };
    for word in &section.words {
        let bytes = |value| Bytes {
            address: word.address,
            size: 8,
            value,
        };
        observed.execution.initial.push(bytes(word.initial));
        observed
            .execution
            .final_values
            .push(bytes(observation.read(word.final_log, 8)?));
    }
    for steps in &section.steps {
        let mut events = Vec::with_capacity(steps.len());
        let mut origins = Vec::with_capacity(steps.len());
        // A failed SC is not a memory event, and carries no dependency.
        let mut event_of = [None; StepSet::CAPACITY];
        for (index, step) in steps.iter().enumerate() {
            let failed = match step.action {
                Action::StoreConditional {
                    outcome: Some(slot),
                    ..
                } => slot.read(observation)? != 0,
                _ => false,
            };
            if !failed {
                let event = event(step, xlen, observation, &event_of)?;
                event_of[index] = Some(events.len() as u32);
                events.push(event);
                origins.push(step);
            }
        }
        observed.execution.harts.push(events);
        observed.origins.push(origins);
    }
    Some(observed)
}

#[inline]
fn event(
    step: &Step,
    xlen: Xlen,
    observation: &Observation,
    event_of: &[Option<u32>],
) -> Option<Event> {
    use rvwmo::AccessKind::*;
    let inst = || isa::decode(step.encoding, xlen);
    let sources = |set: StepSet| set.iter().filter_map(|step| event_of[step]);
    let logged = |slot: Slot| slot.read(observation);
    let (kind, read, written) = match step.action {
        Action::Fence if inst()?.op == Op::FenceTso => return Some(Event::Fence(Fence::TSO)),
        Action::Fence => {
            let (before, after) = inst()?.fence_sets();
            return Some(Event::Fence(Fence::from_sets(before, after)));
        }
        Action::Branch => return Some(Event::Branch(sources(step.data_sources).collect())),
        Action::Load { log } => (Load, logged(log)?, 0),
        Action::LoadReserved { log } => (LoadReserved, logged(log)?, 0),
        Action::Store { value } => (Store, 0, value),
        Action::StoreConditional { value, .. } => (StoreConditional, 0, value),
        Action::Amo { operand, log } => {
            let read = logged(log)?;
            (Amo, read, iss::amo(inst()?.op, read, operand))
        }
    };
    let mut access = Access::new(kind, step.address, step.size, read, written);
    if !matches!(kind, Load | Store) {
        let inst = inst()?;
        (access.acquire, access.release) = (inst.aq, inst.rl);
    }
    for (set, kind) in [
        (step.address_sources, DependencyKind::Address),
        (step.data_sources, DependencyKind::Data),
    ] {
        for on in sources(set) {
            access.dependencies.push(Dependency { on, kind });
        }
    }
    Some(Event::Access(access))
}
