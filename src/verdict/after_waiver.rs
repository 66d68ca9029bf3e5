//! Judges the rest of a run whose first failure is waived (accepted as one of the known errata).
//!
//! A correct core fails no check, so a further failure is never a false alarm. But it may be a mere
//! effect of the first. So only the checks that the first failure cannot have affected are judged:
//!
//! - No deterministic value depends on a race, and each section starts from words of its own. So
//!   after a forbidden section, all other checks stand.
//! - Harts share no deterministic values. So after a wrong log entry, the logs of the other harts
//!   stand. A hang or a stray trap may well be its effect.

use super::{
    context::{Context, Detection},
    detectors::{after_memory_order, logged_values, memory_order},
    view::RunView,
};
use crate::{
    finding::{Diagnosis, Kind},
    profile::Erratum,
};

/// A later failure that no erratum waives. `None` if there is none, or if `first` is not waived.
pub fn unwaived_failure(
    run: RunView,
    context: &mut Context,
    errata: &[Erratum],
    first: &Diagnosis,
) -> Detection {
    let is_waived = |found: &Diagnosis| errata.iter().any(|erratum| found.is_waived_by(erratum));
    if !is_waived(first) || first.kind == Kind::Assertion || run.observation.memory.is_empty() {
        return Ok(None);
    }
    if let Some(section) = first.section.filter(|_| first.cycle.is_some()) {
        let trusted = memory_order::trusted_sections(run).min(run.program.sections.len());
        for index in section + 1..trusted {
            match memory_order::check_section(run, index, context, true)? {
                Some(found) if !is_waived(&found) => return Ok(Some(found)),
                _ => {}
            }
        }
        let mut detectors = after_memory_order();
        match detectors
            .find_map(|detect| detect(run, context).transpose())
            .transpose()?
        {
            Some(found) if is_waived(&found) => {}
            found => return Ok(found),
        }
    }
    let first_wrong_entry = |hart: usize| {
        let checks = run.program.harts[hart].checks.iter();
        let mut logged = checks.map_while(|check| run.logged(check.slot)).enumerate();
        logged.find_map(|(index, seen)| logged_values::judge_check(run, hart, index, seen))
    };
    let wrong_entries = (0..run.program.harts.len()).filter_map(first_wrong_entry);
    Ok(wrong_entries
        .filter(|found| !is_waived(found))
        .min_by_key(|found| found.section))
}
