//! Each section's log against the memory model.
//!
//! What is left out of an execution (spills, waiting loops, failed rounds of an LR/SC loop, the order
//! that interrupts bring) only takes constraints away. So what is forbidden without it stays so with it.

use super::{Incomplete, Judge, Run, Tally};
use crate::{
    finding::{Cause, CycleFiles, Diagnosis, Kind},
    isa::{self, Op, Xlen},
    iss, litmus,
    program::{Action, Observation, Place, Section, Slot, Step, StepSet},
    rvwmo::{self, Access, Bytes, Dependency, Event, EventId, Execution, Fence, Through},
};

/// A section as it ran.
pub struct Observed<'a> {
    pub execution: Execution,
    /// The step behind each event.
    origins: Vec<Vec<&'a Step>>,
}

impl Judge {
    pub(super) fn check_sections(
        &mut self,
        run: Run,
        tally: &mut Tally,
    ) -> Result<Option<Diagnosis>, Incomplete> {
        for index in 0..run.sound_sections().min(run.program.sections.len()) {
            if let Some(diagnosis) = self.check_section(run, index, tally, true)? {
                return Ok(Some(diagnosis));
            }
        }
        Ok(None)
    }

    pub(super) fn check_section(
        &mut self,
        run: Run,
        index: usize,
        tally: &mut Tally,
        counts_coverage: bool,
    ) -> Result<Option<Diagnosis>, Incomplete> {
        let section = &run.program.sections[index];
        let observed = execution(section, run.program.xlen, run.observation)
            .ok_or_else(|| Incomplete(format!("the log of section {index}")))?;
        tally.sections += 1;
        tally.accesses += observed.execution.accesses().count() as u64;
        if let Some(outcomes) = &mut self.outcomes {
            outcomes.note(index, section, run.observation);
        }
        for step in section.steps.iter().flatten() {
            if let Action::StoreConditional {
                outcome: Some(slot),
                ..
            } = step.action
            {
                tally.lone_scs += 1;
                tally.lone_scs_succeeded += u64::from(slot.read(run.observation) == Some(0));
            }
        }
        match self.checker.check(&observed.execution, self.model) {
            rvwmo::Verdict::Allowed if !counts_coverage => {}
            rvwmo::Verdict::Allowed => {
                let witness = self.checker.witness(&observed.execution);
                tally.cover_races(&observed.execution, &witness);
            }
            rvwmo::Verdict::Undecided => tally.undecided += 1,
            rvwmo::Verdict::Forbidden => return Ok(Some(self.forbidden(run, index, &observed))),
        }
        Ok(None)
    }

    fn forbidden(&self, run: Run, section: usize, observed: &Observed) -> Diagnosis {
        let Some(explanation) = rvwmo::explain(&observed.execution, self.model) else {
            let summary = format!("section {section}: the memory model forbids what the harts saw");
            let details = "observation.json has the logs.".to_owned();
            let diagnosis = Diagnosis::new(Kind::MemoryOrder, "forbidden", summary, details);
            return Diagnosis {
                section: Some(section),
                ..diagnosis
            };
        };
        let label = |id: EventId| {
            let step = observed.origins[id.hart][id.index];
            format!(
                "{:#x}  {}",
                step.pc,
                isa::disassemble(step.encoding, step.pc, run.program.xlen)
            )
        };
        let summary = format!("section {section}: {}", explanation.summary());
        let mut diagnosis = Diagnosis::new(
            Kind::MemoryOrder,
            explanation.shape(),
            summary,
            explanation.text(&label),
        );
        diagnosis.section = Some(section);
        let place = |id: EventId| Place {
            hart: id.hart,
            pc: observed.origins[id.hart][id.index].pc,
        };
        diagnosis.places = explanation.events().map(place).collect();
        let mut accesses = explanation.execution().accesses();
        if accesses.any(|(_, access)| access.kind == rvwmo::Kind::StoreConditional)
            && explanation.shape().contains("atomicity")
        {
            diagnosis.cause = Cause::Reservations;
        }
        let name = format!("hartfuzz-{}-{}", run.program.seed, run.program.index);
        diagnosis.cycle = Some(CycleFiles {
            svg: explanation.svg(&label),
            litmus: litmus::export(&explanation, &name).ok(),
        });
        diagnosis
    }
}

/// Fills a section with the values of a run. `None` if the observation lacks a part of its log.
pub fn execution<'a>(
    section: &'a Section,
    xlen: Xlen,
    observation: &Observation,
) -> Option<Observed<'a>> {
    let mut observed = Observed {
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
            .last
            .push(bytes(observation.read(word.final_log, 8)?));
    }
    for steps in &section.steps {
        let mut events = Vec::with_capacity(steps.len());
        let mut origins = Vec::with_capacity(steps.len());
        // A failed SC is no event, and carries no dependency.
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
    use rvwmo::Kind::*;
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
    for (set, through) in [
        (step.address_sources, Through::Address),
        (step.data_sources, Through::Data),
    ] {
        for on in sources(set) {
            access.dependencies.push(Dependency { on, through });
        }
    }
    Some(Event::Access(access))
}
