//! Finds which kind of code causes a wrong value, by running about a dozen short programs.

use std::collections::BTreeSet;

use super::{
    candidate::{Candidates, KeptFlags},
    search::FailureSearch,
};
use crate::{
    finding::{Cause, Finding},
    generate::Generator,
    recording::Fragment,
};

/// A kind of code is blamed if the failure comes this many times with it, and never without it.
/// A failure that comes at random passes that test less than once in 1,000 times.
const ROUNDS: usize = 5;
/// The runs of a candidate program are spread over this many code layouts.
const LAYOUTS: u32 = 3;

/// The part of the core that a fragment of a program tests, if it belongs to one kind of code.
fn cause_of(fragment: &Fragment) -> Option<Cause> {
    fragment.kind().feature().map(Cause::tested_by)
}

/// Finds the kind of code without which the failure disappears, by leaving out one kind at a time.
pub async fn isolate<R: FailureSearch>(
    generator: &Generator,
    finding: &Finding,
    searcher: &mut R,
) -> Result<Cause, R::Error> {
    let Ok(mut candidates) = Candidates::new(generator, finding) else {
        return Ok(Cause::NotIsolated);
    };
    let max_runs = searcher.cheap_runs().max(LAYOUTS);
    // The runs that the failures so far have taken, and the number of those failures.
    let (mut spent, mut failures) = (0_u32, 0);
    let mut fails = async |candidates: &mut Candidates, kept: &KeptFlags, is_expected: bool| {
        // A failure may depend on a race or on the code layout. So it counts as gone only after
        // about three times the runs that it has taken on average.
        let patience = (3 * spent.div_ceil(failures.max(1))).saturating_sub(2);
        let runs = if is_expected {
            max_runs
        } else {
            patience.clamp(1, max_runs)
        };
        let (layouts, each) = (runs.min(LAYOUTS), runs.div_ceil(LAYOUTS));
        for layout in 0..layouts {
            if let Some(used) = candidates.attempt(searcher, kept, |_| each).await? {
                (spent, failures) = (spent + layout * each + used, failures + 1);
                return Ok(true);
            }
        }
        Ok(false)
    };
    let all = candidates.kept.clone();
    let parts = [0, usize::MAX].map(|before| candidates.last_sections(before));
    for kept in parts.iter().map(|part| part.as_ref().unwrap_or(&all)) {
        if fails(&mut candidates, kept, true).await? {
            break;
        }
    }
    if candidates.best.is_none() {
        return Ok(Cause::NotIsolated);
    }

    let causes: BTreeSet<_> = candidates
        .kept_fragments()
        .filter_map(|(_, p)| cause_of(p))
        .collect();
    'causes: for cause in causes {
        let fragments = candidates.select(|fragment| cause_of(fragment).as_ref() == Some(&cause));
        if fragments.is_empty() {
            continue;
        }
        let (with, without) = (candidates.kept.clone(), candidates.without(&fragments));
        for _ in 0..ROUNDS {
            if let Some(without) = &without
                && fails(&mut candidates, without, false).await?
            {
                continue 'causes;
            }
            if !fails(&mut candidates, &with, true).await? {
                return Ok(Cause::NotIsolated);
            }
        }
        return Ok(cause);
    }
    Ok(Cause::NotIsolated)
}
