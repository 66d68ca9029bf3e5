//! Turns the values logged in a section (the code between two barriers) into an execution for the
//! memory-model checker.
//!
//! An execution leaves out spills, spin loops, failed rounds of an LR/SC loop, and the order that
//! interrupts add. That only removes constraints, so what is forbidden without them is forbidden
//! with them too.
//!
//! Some instructions become events with weaker ordering than they have, which is safe for the same
//! reason:
//!
//! - An `amocas` that fails is a load, and no release. It may write the old value back, but no read
//!   can tell that write from the one before it.
//! - An `amocas` on a pair of registers is two accesses, one after the other. `torn_pair` checks that
//!   nothing came between them.
//! - `cbo.zero` is a store for each byte, since it may write them in any order.
//! - So is a misaligned store, and a misaligned load is a load for each byte.

use std::ops::Range;

use crate::{
    isa::{self, Class, Op, Xlen},
    iss,
    program::{Action, Half, Observation, Section, Slot, Step, StepSet},
    rvwmo::{self, Access, Bytes, Dependency, DependencyKind, Event, Execution, Fence},
};

/// A section (the code between two barriers), with the values that its accesses read in one run.
pub struct ObservedSection<'a> {
    /// The section's events and values, as the memory-model checker takes them.
    pub execution: Execution,
    /// The instruction that each event comes from, indexed by hart and event.
    pub origins: Vec<Vec<&'a Step>>,
}

/// Builds a section's execution from the values that a run logged. `None` if the observation lacks
/// a part of the log.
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
        // For each instruction, its range of `events`. A failed SC's range stays empty, because a
        // failed SC is no memory event and carries no dependency.
        let mut events_of = [const { 0..0 }; StepSet::CAPACITY];
        for (index, step) in steps.iter().enumerate() {
            let failed = match step.action {
                Action::StoreConditional {
                    outcome: Some(slot),
                    ..
                } => slot.read(observation)? != 0,
                _ => false,
            };
            if step.action == Action::ZeroBlock {
                events.extend(zeroed_bytes(section, step, &events_of).map(Event::Access));
                origins.resize(events.len(), step);
            } else if !failed {
                let first = events.len() as u32;
                match event(steps, index, xlen, observation, &events_of)? {
                    Event::Access(access) if access.address != step.address => {
                        events.extend(single_bytes(step.address, &access))
                    }
                    event => events.push(event),
                }
                events_of[index] = first..events.len() as u32;
                origins.resize(events.len(), step);
            }
        }
        observed.execution.harts.push(events);
        observed.origins.push(origins);
    }
    Some(observed)
}

/// Splits `access` into one-byte accesses from `address` on. Each has the dependencies of the
/// whole.
fn single_bytes(address: u64, access: &Access) -> impl Iterator<Item = Event> {
    (0..u64::from(access.size)).map(move |index| {
        Event::Access(Access {
            address: address + index,
            size: 1,
            read: access.read >> (8 * index) & 0xff,
            written: access.written >> (8 * index) & 0xff,
            ..access.clone()
        })
    })
}

/// The event of `steps[index]`. A misaligned access is returned with its address rounded down,
/// because the checker takes only aligned ones: the caller splits it into bytes.
#[inline]
fn event(
    steps: &[Step],
    index: usize,
    xlen: Xlen,
    observation: &Observation,
    events_of: &[Range<u32>],
) -> Option<Event> {
    use rvwmo::AccessKind::*;
    let step = &steps[index];
    let inst = || isa::decode(step.encoding, xlen);
    let sources = |set: StepSet| set.iter().flat_map(|step| events_of[step].clone());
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
        Action::CompareSwap { value, log, .. } => {
            let kind = if amocas_succeeds(steps, index, observation)? {
                Amo
            } else {
                Load
            };
            (kind, logged(log)?, value)
        }
        Action::ZeroBlock => unreachable!("a block is more than one event"),
    };
    let aligned = step.address & !(u64::from(step.size) - 1);
    let mut access = Access::new(kind, aligned, step.size, read, written);
    // Read `aq` and `rl` only from 32-bit instructions: no compressed one has them.
    if isa::length(step.encoding) == 4 {
        let inst = inst()?;
        let has_failed = inst.op.class() == Class::Cas && kind == Load;
        (access.acquire, access.release) = (inst.aq, inst.rl && !has_failed);
        access.rcsc = !inst.op.has_offset();
    }
    Some(Event::Access(with_dependencies(access, step, events_of)))
}

/// `access` with the address and data dependencies of its instruction, `step`. `events_of` has each
/// earlier instruction's range of events.
fn with_dependencies(mut access: Access, step: &Step, events_of: &[Range<u32>]) -> Access {
    let data_sources = match access.kind.writes() {
        true => step.data_sources,
        false => StepSet::default(),
    };
    for (set, kind) in [
        (step.address_sources, DependencyKind::Address),
        (data_sources, DependencyKind::Data),
    ] {
        for on in set.iter().flat_map(|step| events_of[step].clone()) {
            access.dependencies.push(Dependency { on, kind });
        }
    }
    access
}

/// Whether the `amocas` at `index` read what it expected, in both halves if it has two.
fn amocas_succeeds(steps: &[Step], index: usize, observation: &Observation) -> Option<bool> {
    let read = |index: usize| steps[index].action.read_log()?.read(observation);
    let is_equal = |index: usize| {
        let Action::CompareSwap { expected, .. } = steps[index].action else {
            return None;
        };
        let earlier = match expected.steps_back {
            Some(by) => read(index - usize::from(by))?,
            None => 0,
        };
        let size = steps[index].size.into();
        Some(iss::compares_equal(
            read(index)?,
            earlier ^ expected.constant,
            size,
        ))
    };
    let partner = match steps[index].action.half() {
        Some(Half::Low) => index + 1,
        Some(Half::High) => index - 1,
        None => index,
    };
    Some(is_equal(index)? && is_equal(partner)?)
}

/// The one-byte stores that a `cbo.zero` makes to the section's words. The rest of its cache block
/// is left out, because no racing access reads it.
fn zeroed_bytes(
    section: &Section,
    step: &Step,
    events_of: &[Range<u32>],
) -> impl Iterator<Item = Access> {
    let words = section.words.iter().map(|word| word.address);
    let zeroed = words.filter(|word| word.wrapping_sub(step.address) < step.size.into());
    zeroed.flat_map(|word| word..=word + 7).map(move |address| {
        let store = Access::new(rvwmo::AccessKind::Store, address, 1, 0, 0);
        with_dependencies(store, step, events_of)
    })
}
