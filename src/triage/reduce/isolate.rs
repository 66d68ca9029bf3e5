//! Finds which kind of code a wrong value needs, in a dozen short runs.

use std::collections::BTreeSet;

use super::{
    Runner,
    cutter::{Cutter, Kept},
};
use crate::{
    emit::tape::Piece,
    finding::{Cause, Finding},
    generate::Generator,
};

/// A kind of code is blamed if the failure comes so many times with it, and never without it.
/// One that comes at random does that in fewer than 1 case of 1,000.
const ROUNDS: usize = 5;

fn cause_of(piece: &Piece) -> Option<Cause> {
    piece.label.feature().map(Cause::tested_by)
}

pub async fn isolate<R: Runner>(
    generator: &Generator,
    finding: &Finding,
    runner: &mut R,
) -> Result<Cause, R::Error> {
    let Ok(mut cutter) = Cutter::new(generator, finding) else {
        return Ok(Cause::NotIsolated);
    };
    let mut fails = async |cutter: &mut Cutter, kept: &Kept| {
        Ok(cutter.attempt(runner, kept, |_| 1).await?.is_some())
    };
    let all = cutter.kept.clone();
    let parts = [0, 0, usize::MAX].map(|before| cutter.last_sections(before));
    for kept in parts.iter().map(|part| part.as_ref().unwrap_or(&all)) {
        if fails(&mut cutter, kept).await? {
            break;
        }
    }
    if cutter.best.is_none() {
        return Ok(Cause::NotIsolated);
    }

    let causes: BTreeSet<_> = cutter
        .kept_pieces()
        .filter_map(|(_, p)| cause_of(p))
        .collect();
    'causes: for cause in causes {
        let pieces = cutter.select(|piece| cause_of(piece).as_ref() == Some(&cause));
        if pieces.is_empty() {
            continue;
        }
        let (with, without) = (cutter.kept.clone(), cutter.without(&pieces));
        for _ in 0..ROUNDS {
            if let Some(without) = &without
                && fails(&mut cutter, without).await?
            {
                continue 'causes;
            }
            if !fails(&mut cutter, &with).await? {
                return Ok(Cause::NotIsolated);
            }
        }
        return Ok(cause);
    }
    Ok(Cause::NotIsolated)
}
