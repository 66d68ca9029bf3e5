//! Finds which rule of a forbidden cycle the core breaks.
//!
//! Full fences are put between the accesses of the reduced program. If it fails with them on every
//! hart, no rule is to blame, but the caches. Otherwise the hart that must go without has the rule.

use std::collections::BTreeSet;

use super::{
    reading,
    remains::Remains,
    trigger::{RULES_BY_SUSPICION, Trigger},
    work::{Cutoff, LimitedSearch},
};
use crate::{
    finding::Finding, generate::Generator, isa::Class, rvwmo::Rule, triage::reduce::FailureSearch,
};

const ALL_HARTS: u32 = u32::MAX;
/// Fences are said to help once the program has failed this often without them, and never in twice as
/// many runs with them. If they change nothing, that comes about in 1 case of 81.
const FAILURES_FOR_PROOF: u32 = 4;
/// These do where the work runs out.
const LEAST_FAILURES: u32 = 2;

/// The trigger of a forbidden execution, and the fences that fail if it is those.
pub async fn blame(
    search: &mut LimitedSearch<'_>,
    generator: &Generator,
    remains: &Remains,
    runs: u32,
) -> Result<(Trigger, BTreeSet<String>), Cutoff> {
    let mut suspects = Vec::from_iter(ranked(&remains.finding).map(|(hart, _)| hart));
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
            return Ok((of_caches(remains, &despite_fences), BTreeSet::new()));
        }
        Err(Cutoff::OutOfWork) if failures >= LEAST_FAILURES => {}
        ended => drop(ended?),
    }
    let of_culprit = culprit.as_ref().and_then(|(hart, finding)| {
        Some((finding, ranked(finding).find(|(other, _)| other == hart)?))
    });
    let likeliest = || Some((&remains.finding, ranked(&remains.finding).next()?));
    Ok(match of_culprit.or_else(likeliest) {
        // No rule is needed to see a hart's own stores.
        None => (remains.wrong_result(), BTreeSet::new()),
        Some((finding, (hart, rule))) => {
            let preludes = reading::preludes(finding, hart);
            let after = preludes.first().copied().filter(|_| rule == Rule::ReadRead);
            (
                Trigger::Ordering { rule, after },
                reading::fences(finding, hart),
            )
        }
    })
}

/// The rules in a finding's proof with their harts, the most suspect first.
fn ranked(finding: &Finding) -> impl Iterator<Item = (usize, Rule)> {
    RULES_BY_SUSPICION.into_iter().flat_map(|wanted| {
        let rules = finding.diagnosis.rules.iter().copied();
        rules.filter(move |&(_, rule)| rule == wanted)
    })
}

fn of_caches(remains: &Remains, finding: &Finding) -> Trigger {
    let mut rules = finding.diagnosis.rules.iter();
    match rules.any(|&(_, rule)| rule != Rule::OverlappingStore) {
        true => Trigger::StaleLoad,
        false => Trigger::LostStore {
            has_amo: remains
                .last_of(Class::Amo)
                .or(remains.last_of(Class::Cas))
                .is_some(),
        },
    }
}
