//! Finds which rule of a forbidden cycle the core breaks.
//!
//! Full fences are put between the accesses of the reduced program. If it still fails with fences
//! on every hart, the caches are to blame. Otherwise the broken rule is on the hart that has to
//! stay unfenced for the program to fail. If no one hart stands out, the cycle's likeliest rule is
//! named.

use std::collections::BTreeSet;

use super::{
    pattern::{BugPattern, RULES_BY_SUSPICION},
    reading,
    reduced_finding::ReducedFinding,
    work::{LimitedSearch, SearchAbort},
};
use crate::{
    finding::Finding, generate::Generator, isa::Class, rvwmo::Rule, triage::reduce::FailureSearch,
};

/// A mask with the bit of every hart set.
const ALL_HARTS: u32 = u32::MAX;
/// Fences count as curing the failure once the program has failed this often without them, and
/// never in twice as many runs with them. Useless fences pass that test by chance 1 time in 81.
const FAILURES_FOR_PROOF: u32 = 4;
/// The failures that are accepted in place of `FAILURES_FOR_PROOF` when the work limit is reached.
/// That is weak evidence: useless fences can pass it 1 time in 3.
const MIN_FAILURES: u32 = 2;

/// Finds the bug behind a forbidden execution. Also returns the fence instructions that the cycle
/// needs on the hart at fault.
pub async fn blame(
    search: &mut LimitedSearch<'_>,
    generator: &Generator,
    remains: &ReducedFinding,
    runs: u32,
) -> Result<(BugPattern, BTreeSet<String>), SearchAbort> {
    let mut suspects = Vec::from_iter(suspect_rules(&remains.finding).map(|(hart, _)| hart));
    let mut seen = BTreeSet::new();
    suspects.retain(|&hart| seen.insert(hart));
    let (mut failures, mut culprit) = (0, None);
    let trials = async {
        for layout in 0.. {
            let mut runs_without = 0;
            let none_fenced = culprit.is_none().then_some(None);
            let unfenced_harts = suspects.iter().map(|&hart| Some(hart)).chain(none_fenced);
            for hart in Vec::from_iter(unfenced_harts) {
                let fenced = hart.map_or(0, |hart| ALL_HARTS ^ 1 << hart);
                let result = search
                    .search(&remains.variant(generator, layout, fenced), runs)
                    .await?;
                runs_without = result.runs;
                if let Some(finding) = result.finding {
                    failures += 1;
                    if let Some(hart) = hart.filter(|_| culprit.is_none()) {
                        (suspects, culprit) = (vec![hart], Some((hart, finding)));
                    }
                    break;
                }
            }
            let fenced = remains.variant(generator, layout, ALL_HARTS);
            let result = search.search(&fenced, 2 * runs_without).await?;
            if result.finding.is_some() || failures == FAILURES_FOR_PROOF {
                return Ok(result.finding);
            }
        }
        Ok(None)
    };
    match trials.await {
        Ok(Some(despite_fences)) => {
            return Ok((cache_bug_pattern(remains, &despite_fences), BTreeSet::new()));
        }
        Err(SearchAbort::OutOfWork) if failures >= MIN_FAILURES => {}
        ended => drop(ended?),
    }
    let of_culprit = culprit.as_ref().and_then(|(hart, finding)| {
        Some((
            finding,
            suspect_rules(finding).find(|(other, _)| other == hart)?,
        ))
    });
    let likeliest = || Some((&remains.finding, suspect_rules(&remains.finding).next()?));
    Ok(match of_culprit.or_else(likeliest) {
        // The cycle uses no ordering rule, so a hart failed to read its own store. Treat that as a
        // wrong result, not as an ordering bug.
        None => (remains.wrong_result(), BTreeSet::new()),
        Some((finding, (hart, rule))) => {
            let preludes = reading::preludes(finding, hart);
            let after = preludes.first().copied().filter(|_| rule == Rule::ReadRead);
            (
                BugPattern::Ordering { rule, after },
                reading::fences(finding, hart),
            )
        }
    })
}

/// The ordering rules that the finding's diagnosis cites, each with its hart. The rule that is
/// likeliest to be broken comes first.
fn suspect_rules(finding: &Finding) -> impl Iterator<Item = (usize, Rule)> {
    RULES_BY_SUSPICION.into_iter().flat_map(|wanted| {
        let rules = finding.diagnosis.rules.iter().copied();
        rules.filter(move |&(_, rule)| rule == wanted)
    })
}

/// The bug behind a forbidden execution that occurs even with full fences on every hart.
fn cache_bug_pattern(remains: &ReducedFinding, finding: &Finding) -> BugPattern {
    let mut rules = finding.diagnosis.rules.iter();
    if rules.any(|&(_, rule)| rule != Rule::OverlappingStore) {
        return BugPattern::StaleLoad;
    }
    let amo = remains.last_of(Class::Amo).or(remains.last_of(Class::Cas));
    BugPattern::LostStore {
        has_amo: amo.is_some(),
    }
}
