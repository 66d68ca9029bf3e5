//! Finds which kind of code a wrong value needs, in a dozen short runs.

use std::collections::BTreeSet;

use super::{
    candidate::{Candidates, Kept},
    search::FailureSearch,
};
use crate::{
    finding::{Cause, Finding},
    generate::Generator,
    recording::Fragment,
};

/// A kind of code is blamed if the failure comes this many times with it, and never without it.
/// A failure that comes at random does that in fewer than 1 case of 1,000.
const ROUNDS: usize = 5;

fn cause_of(fragment: &Fragment) -> Option<Cause> {
    fragment.kind().feature().map(Cause::tested_by)
}

pub async fn isolate<R: FailureSearch>(
    generator: &Generator,
    finding: &Finding,
    searcher: &mut R,
) -> Result<Cause, R::Error> {
    let Ok(mut candidates) = Candidates::new(generator, finding) else {
        return Ok(Cause::NotIsolated);
    };
    let mut fails = async |candidates: &mut Candidates, kept: &Kept| {
        Ok(candidates.attempt(searcher, kept, |_| 1).await?.is_some())
    };
    let all = candidates.kept.clone();
    let parts = [0, 0, usize::MAX].map(|before| candidates.last_sections(before));
    for kept in parts.iter().map(|part| part.as_ref().unwrap_or(&all)) {
        if fails(&mut candidates, kept).await? {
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
                && fails(&mut candidates, without).await?
            {
                continue 'causes;
            }
            if !fails(&mut candidates, &with).await? {
                return Ok(Cause::NotIsolated);
            }
        }
        return Ok(cause);
    }
    Ok(Cause::NotIsolated)
}
