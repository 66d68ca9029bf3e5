//! Detects a section (the code between two barriers) whose logged values the memory model forbids.

use super::logged_values;
use crate::{
    finding::{Cause, CycleFiles, Diagnosis, Kind},
    isa, litmus,
    profile::MemoryModel,
    program::{Action, HartPlan, Place, Step},
    rvwmo::{self, EventId},
    verdict::{
        context::{Context, Detection},
        coverage, criteria,
        error::Incomplete,
        execution::{ObservedSection, execution},
        torn_pair,
        view::RunView,
    },
};

/// Reports the first section (code between two barriers) whose logs the memory model forbids.
pub fn detect(run: RunView, context: &mut Context) -> Detection {
    for index in 0..trusted_sections(run).min(run.program.sections.len()) {
        if let Some(diagnosis) = check_section(run, index, context, true)? {
            return Ok(Some(diagnosis));
        }
    }
    Ok(None)
}

/// How many sections (code between two barriers), counted from the first, can be checked against
/// the memory model. Their logs must be complete, and every hart's signature (the hash of its
/// results) must be right up to their end.
pub fn trusted_sections(run: RunView) -> usize {
    let right_signatures = |plan: &HartPlan| {
        let signatures = plan
            .checks
            .iter()
            .filter_map(|check| Some((check.slot, check.signature()?)));
        signatures
            .take_while(|&(slot, value)| run.logged(slot) == Some(value))
            .count()
    };
    // Subtract 2, because one signature comes before the first section, and a section's final
    // values are logged in the next one.
    run.program
        .harts
        .iter()
        .filter(|plan| !plan.checks.is_empty())
        .map(right_signatures)
        .min()
        .unwrap_or(0)
        .saturating_sub(2)
}

/// Checks section `index` against the memory model, and counts it in the tally. With
/// `counts_coverage`, an allowed section's races are also recorded as coverage.
pub fn check_section(
    run: RunView,
    index: usize,
    context: &mut Context,
    counts_coverage: bool,
) -> Detection {
    let Context {
        memory_model,
        checker,
        tally,
        outcomes,
        known_weak,
    } = context;
    let section = &run.program.sections[index];
    let observed = execution(section, run.program.xlen, run.observation)
        .ok_or(Incomplete::SectionLog { section: index })?;
    tally.sections += 1;
    tally.accesses += observed.execution.accesses().count() as u64;
    if let Some(outcomes) = outcomes {
        outcomes.record(index, section, run.observation);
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
    if let Some(torn) = torn_pair::find(section, index, run.program.xlen, run.observation) {
        let criterion = criteria::for_outcome(
            section,
            run.program.xlen,
            run.observation,
            |_| false,
            |_| false,
        );
        return Ok(Some(Diagnosis { criterion, ..torn }));
    }
    // If sequential consistency allows the section, every model does. So skip the check under
    // `memory_model`, unless coverage needs that check's reads-from edges.
    if let Some(known) = known_weak.filter(|_| !counts_coverage)
        && tally.weak.is_still_sc(known, checker, &observed.execution)
    {
        return Ok(None);
    }
    match checker.check(&observed.execution, *memory_model) {
        rvwmo::Verdict::Allowed => {
            if counts_coverage {
                let witness = checker.witness(&observed.execution);
                coverage::record_races(tally, &observed.execution, &witness);
            }
            if let Some(known) = known_weak {
                let execution = &observed.execution;
                tally.weak.record(known, checker, execution, *memory_model);
            }
        }
        rvwmo::Verdict::Undecided => tally.undecided += 1,
        rvwmo::Verdict::Forbidden => {
            tally.weak.has_forbidden = true;
            // An SC that had to fail has made a store which the checker does not know of.
            let unreserved_sc = logged_values::unreserved_sc(run, index);
            let forbidden = || explain_forbidden(run, *memory_model, index, &observed);
            return Ok(Some(unreserved_sc.unwrap_or_else(forbidden)));
        }
    }
    Ok(None)
}

/// The diagnosis for a section that `model` forbids, with its proof, picture and litmus test.
fn explain_forbidden(
    run: RunView,
    model: MemoryModel,
    section: usize,
    observed: &ObservedSection,
) -> Diagnosis {
    let (steps, xlen) = (&run.program.sections[section], run.program.xlen);
    let Some(explanation) = rvwmo::explain(&observed.execution, model) else {
        let summary = format!("section {section}: the memory model forbids what the harts saw");
        let details = "observation.json has the logs.".to_owned();
        let diagnosis = Diagnosis::new(Kind::MemoryOrder, "forbidden", summary, details);
        return Diagnosis {
            section: Some(section),
            criterion: criteria::for_outcome(steps, xlen, run.observation, |_| true, |_| true),
            ..diagnosis
        };
    };
    let label = |id: EventId| {
        let step = observed.origins[id.hart][id.index];
        let instruction = isa::disassemble(step.encoding, step.pc, run.program.xlen);
        rvwmo::Origin::Instruction(format!("{:#x}  {instruction}", step.pc))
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
    diagnosis.rules = explanation.rules();
    let proof_uses_load = |step: &Step| {
        explanation
            .events()
            .any(|id| std::ptr::eq(observed.origins[id.hart][id.index], step))
    };
    let final_values = &explanation.execution().final_values;
    let proof_uses_final_value = |word: u64| {
        final_values
            .iter()
            .any(|bytes| bytes.address / 8 == word / 8)
    };
    diagnosis.criterion = criteria::for_outcome(
        steps,
        xlen,
        run.observation,
        proof_uses_load,
        proof_uses_final_value,
    );
    let mut accesses = explanation.execution().accesses();
    if accesses.any(|(_, access)| access.kind == rvwmo::AccessKind::StoreConditional)
        && explanation.breaks_atomicity()
    {
        diagnosis.cause = Cause::Reservations;
        diagnosis.summary += ": this SC must fail";
        diagnosis.details = format!(
            "This SC must fail: another hart's store came between it and the store that its LR read.\n\n{}",
            diagnosis.details
        );
    }
    if diagnosis.rules.is_empty() {
        diagnosis.details += &logged_values::unseen_scs(run, section);
    }
    let name = format!("hartfuzz-{}-{}", run.program.seed, run.program.index);
    diagnosis.cycle = Some(CycleFiles {
        svg: explanation.svg(&label),
        litmus: litmus::export(&explanation, &name).ok(),
    });
    diagnosis
}
