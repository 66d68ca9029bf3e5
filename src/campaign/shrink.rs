//! Reducing a stored finding on a target.

use std::time::Instant;

use super::{
    CampaignError, Extent,
    follow_up::narrow_down,
    replay::replay,
    searcher::{Count, Searcher},
};
use crate::{
    backend::Target,
    finding::{Finding, Reduction, Stored},
    generate::{Generator, timing_seed},
    program::{Program, listing},
    triage::reduce::Reducer,
};

/// The timings in which a finding must come back, whole, to be reduced.
pub const SEARCHED_TIMINGS: u32 = 200;

pub enum Shrunk {
    /// Not even the whole program fails.
    Gone,
    /// It does, but in the time given no part of it did.
    Uncut,
    Reduced(Box<Finding>),
}

/// The result is then run under `runs` new timings, to see how often it fails.
pub async fn shrink(
    stored: &Stored,
    generator: &Generator,
    target: &mut Target,
    deadline: Instant,
    runs: u32,
    on_progress: &mut dyn FnMut(&Program),
) -> Result<Shrunk, CampaignError> {
    let Stored { record, program } = stored;
    let count = replay(stored, target, Extent::AtMost(SEARCHED_TIMINGS))
        .await?
        .count;
    let Some(whole) = count.example.filter(|_| count.reproduced > 0) else {
        return Ok(Shrunk::Gone);
    };
    let first_seed = timing_seed(program.seed, program.index, 2);
    let mut searcher = Searcher::new(target, &record.setup.soc, first_seed);
    let mut reducer = Reducer::new(generator, &whole, deadline, on_progress)?;
    reducer.run(&mut searcher).await?;
    let Some((mut finding, notes)) = reducer.into_best() else {
        return Ok(Shrunk::Uncut);
    };

    let mut count = Count::default();
    searcher
        .count(&finding.program, record.kind, runs, &mut count)
        .await?;
    let before = record.reduction.map(|earlier| earlier.instructions_before);
    let reduction = Reduction {
        instructions_before: before.unwrap_or(program.listed_instructions()),
        runs: count.runs,
        reproduced: count.reproduced,
    };
    finding.reduction = Some((reduction, listing::test_alone(&finding.program, &notes)));
    narrow_down(&mut finding, target).await?;
    Ok(Shrunk::Reduced(Box::new(finding)))
}
