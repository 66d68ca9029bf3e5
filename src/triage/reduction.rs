//! Reduces a stored finding on a backend: replays it, shrinks it, and measures how often the result
//! fails.

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use super::{
    follow_up::explain_further,
    reduce::{NotRegenerable, Reducer},
    replay::{MAX_REPLAY_RUNS, ReplayRuns, replay},
    reproducer::{self, Reproducer},
    search::{FailureCounts, SeedSearch},
};
use crate::{
    backend::{PreparedTarget, Snapshots},
    finding::{Finding, REPORT_FILE, REPRODUCER_FILE, Reduction, StoreError, StoredFinding},
    generate::{Generator, timing_seed},
    profile::Profile,
    program::Program,
    recording::{DebugInfo, reduced_listing},
    runner::{RunError, Runner},
    stop::Stop,
};

/// Caps `--time`: far beyond any wait, and within what a clock can count.
const MAX_TIME: Duration = Duration::from_secs(1 << 30);
/// The share of `--time` after which shrinking the program ends.
const SHRINKING_SHARE: f64 = 0.75;
/// The share of `--time` after which measuring the failure rate ends. The rest is for the
/// reproducer.
const MEASURING_SHARE: f64 = 0.85;
/// How long the reduced program may run past its time, so that a short `--time` still measures it.
const OVERTIME: Duration = Duration::from_secs(1);

/// If the smallest program never fails again, the next that fails this often is tried first.
const FALLBACK_FAILURES: u32 = 3;
/// The most distinct failing outcomes of the reduced program that are counted.
const MAX_OUTCOMES: usize = 32;

#[derive(Debug, thiserror::Error)]
pub enum ReduceError {
    #[error(transparent)]
    Run(#[from] RunError),
    /// The finding's program cannot be generated again, as when another release made it.
    #[error(transparent)]
    OtherRelease(#[from] NotRegenerable),
    /// `--time` ran out before the finding came back.
    #[error("the time ran out before the finding came back: raise --time")]
    OutOfTime,
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl ReduceError {
    /// Whether the user's options or the stored finding are at fault, rather than the core or the
    /// host.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Run(error) => error.is_bad_input(),
            Self::OtherRelease(_) | Self::OutOfTime => true,
            Self::Store(_) => false,
        }
    }
}

/// How the reduction of one finding ended.
pub enum ReduceResult {
    /// Not even the whole program fails.
    NotReproduced,
    /// The whole program fails, but in the time given no part of it did.
    NotReduced,
    /// A smaller program fails too, and is stored in the folder `path`.
    Reduced {
        finding: Box<Finding>,
        reduction: Reduction,
        /// The listing of the test instructions that are left.
        listing: String,
        /// The stand-alone assembly test. `None` if no form of it passes on the fault-free model.
        reproducer: Option<Reproducer>,
        /// The folder in which the reduced finding is stored.
        path: PathBuf,
    },
}

/// The parent of the finding's `folder`, so that the reduced finding is stored beside it.
pub fn default_output_folder(folder: &Path) -> PathBuf {
    match folder.file_name() {
        Some(name) if folder.as_os_str() != name => folder.with_file_name(""),
        Some(_) => PathBuf::from("."),
        None => folder.join(".."),
    }
}

/// What bounds the reduction of one finding.
pub struct ReduceLimits {
    /// The time for the whole reduction, with measuring the result and making its reproducer.
    pub time: Duration,
    /// How many runs, under new timing seeds, measure how often the reduced program fails.
    pub runs: u32,
    /// A request to end early, such as by Ctrl-C.
    pub stop: Stop,
}

/// Reduces a finding, and stores the result in `out`: after a stop, the smallest program so far.
/// `on_progress` receives each smaller program that fails.
pub async fn reduce_finding(
    stored: &StoredFinding,
    generator: &Generator,
    target: &PreparedTarget,
    limits: &ReduceLimits,
    out: &Path,
    on_progress: &mut dyn FnMut(&Program),
) -> Result<ReduceResult, ReduceError> {
    let StoredFinding { record, program } = stored;
    let ReduceLimits { time, runs, stop } = limits;
    let runner = &mut Runner::start_until(target, stop).await?;
    let (start, time) = (Instant::now(), MAX_TIME.min(*time));
    let end_of_shrinking = start + time.mul_f64(SHRINKING_SHARE);
    let end = stop.child(Some(start + time + OVERTIME));

    runner.set_stop(end.clone());
    let counts = match replay(stored, runner, ReplayRuns::AtMost(MAX_REPLAY_RUNS)).await {
        Err(RunError::Stopped) if !stop.is_due() => return Err(ReduceError::OutOfTime),
        replayed => replayed?.counts,
    };
    let Some(original) = counts.example.filter(|_| counts.reproduced > 0) else {
        return match counts.runs < MAX_REPLAY_RUNS {
            true if stop.is_due() => Err(RunError::Stopped.into()),
            true => Err(ReduceError::OutOfTime),
            false => Ok(ReduceResult::NotReproduced),
        };
    };

    tracing::info!("the finding came back in run {}; reducing it", counts.runs);
    let first_seed = timing_seed(program.seed, program.index, 2);
    let mut search = SeedSearch::new(runner, &record.setup.soc, Snapshots::End, first_seed);
    search.set_stop(stop.child(Some(end_of_shrinking)));
    let mut reducer = Reducer::new(generator, &original, end_of_shrinking, on_progress)?;
    ignore_stop(reducer.run(&mut search).await)?;
    search.set_stop(stop.child(Some(start + time.mul_f64(MEASURING_SHARE) + OVERTIME)));
    ignore_stop(reducer.uncompress(&mut search).await)?;
    let Some(best) = reducer.best() else {
        return Ok(ReduceResult::NotReduced);
    };

    tracing::info!("running the reduced program under {runs} new timings");
    let programs = measure_choices(&mut search, best, reducer.earlier(), *runs).await?;

    // Naming the wrong instruction takes only a few runs, so it may go on past `--time`.
    runner.set_stop(stop.clone());
    let (chosen, reproducer) =
        choose_by_reproducer(programs, &record.setup.soc, runner, &end).await?;
    let Measured {
        mut finding,
        debug_info,
        counts,
    } = chosen;
    let before = record.reduction.map(|earlier| earlier.instructions_before);
    let reduction = Reduction {
        instructions_before: before.unwrap_or(program.listed_instructions()),
        runs: counts.runs,
        reproduced: counts.reproduced,
    };
    let listing = reduced_listing(&finding.program, debug_info);
    finding.reduction = Some((reduction, listing.clone()));
    let report = reproducer::report(
        &finding,
        reduction,
        &listing,
        reproducer.as_ref(),
        &target.setup,
    );
    let mut files = vec![(REPORT_FILE, report)];
    files.extend(
        reproducer
            .iter()
            .map(|made| (REPRODUCER_FILE, made.source.clone())),
    );
    Ok(ReduceResult::Reduced {
        path: finding.store_with(&target.setup, out, files)?,
        reproducer,
        finding: Box::new(finding),
        reduction,
        listing,
    })
}

/// A reduced program, and how often it failed under new timings.
struct Measured<'a> {
    /// The program's most frequent failure, since a reproducer checks for only one.
    finding: Finding,
    debug_info: &'a DebugInfo,
    counts: FailureCounts,
}

/// Measures the `smallest` program. One lucky run is enough for a cut, so if it never fails again,
/// the first of the `larger` ones that does is listed before it.
async fn measure_choices<'a>(
    search: &mut SeedSearch<'_>,
    smallest: &'a (Finding, DebugInfo),
    larger: impl Iterator<Item = &'a (Finding, DebugInfo)>,
    runs: u32,
) -> Result<Vec<Measured<'a>>, RunError> {
    let smallest = measure(search, smallest, runs).await?;
    if smallest.counts.reproduced == 0 {
        for program in larger {
            let measured = measure(search, program, runs).await?;
            if measured.counts.reproduced >= FALLBACK_FAILURES.min(runs) {
                return Ok(vec![measured, smallest]);
            }
        }
    }
    Ok(vec![smallest])
}

/// Takes the first of `programs` whose reproducer fails, or else the very first. A reproducer has
/// many rounds but checks one outcome, so that of a rare program can beat that of a frequent one.
/// The programs share the time until `end`.
async fn choose_by_reproducer<'a>(
    programs: Vec<Measured<'a>>,
    profile: &Profile,
    runner: &mut Runner,
    end: &Stop,
) -> Result<(Measured<'a>, Option<Reproducer>), RunError> {
    let mut first = None;
    for (programs_left, mut program) in (1..=programs.len() as u32).rev().zip(programs) {
        ignore_stop(explain_further(runner, &mut program.finding).await)?;
        tracing::info!("making the reproducer");
        let made = reproducer::make(
            &program.finding,
            program.debug_info,
            profile,
            runner,
            &end.share(programs_left),
        )
        .await;
        if made.as_ref().is_some_and(|made| made.failed > 0) {
            return Ok((program, made));
        }
        first.get_or_insert((program, made));
        if end.is_due() {
            break;
        }
    }
    Ok(first.expect("the smallest program is there"))
}

/// Runs the program of `finding` up to `runs` times, or until the search is stopped.
async fn measure<'a>(
    search: &mut SeedSearch<'_>,
    (finding, debug_info): &'a (Finding, DebugInfo),
    runs: u32,
) -> Result<Measured<'a>, RunError> {
    let (mut counts, mut outcomes) = (FailureCounts::default(), vec![(finding.clone(), 0)]);
    ignore_stop(count_outcomes(search, runs, &mut counts, &mut outcomes).await)?;
    let most_frequent = outcomes.into_iter().rev().max_by_key(|&(_, count)| count);
    let (finding, _) = most_frequent.expect("the first outcome is there");
    Ok(Measured {
        finding,
        debug_info,
        counts,
    })
}

/// Runs the program of the first of `outcomes`, and counts how often it fails in each way.
async fn count_outcomes(
    search: &mut SeedSearch<'_>,
    runs: u32,
    counts: &mut FailureCounts,
    outcomes: &mut Vec<(Finding, u32)>,
) -> Result<(), RunError> {
    let (program, kind) = (outcomes[0].0.program.clone(), outcomes[0].0.diagnosis.kind);
    while counts.runs < runs {
        let result = search.run_next(&program, runs - counts.runs).await?;
        if let Some(found) = result
            .finding
            .as_ref()
            .filter(|found| found.diagnosis.kind == kind)
        {
            let is_alike = |(known, _): &(Finding, u32)| {
                known.diagnosis.criterion == found.diagnosis.criterion
            };
            match outcomes.iter().position(is_alike) {
                Some(index) => outcomes[index].1 += 1,
                None if outcomes.len() < MAX_OUTCOMES => outcomes.push((found.clone(), 1)),
                None => {}
            }
        }
        counts.add(result, kind);
    }
    Ok(())
}

/// Turns `RunError::Stopped` into success, for a stage whose partial result is worth keeping.
fn ignore_stop(ended: Result<(), RunError>) -> Result<(), RunError> {
    match ended {
        Err(RunError::Stopped) => Ok(()),
        ended => ended,
    }
}
