//! Finds the shortest form of a reproducer that fails on the target, and the rounds that it needs.

use super::{
    harness::{UNPLANNED_TRAP, WRONG_RESULT},
    slice::{Omissions, ReducedProgram},
    source::{Form, Source},
    trace::trace,
};
use crate::{
    backend::{ExecutableRun, model::Model},
    finding::{Criterion, Finding},
    profile::Profile,
    program::{
        Ending,
        elf::{self, Executable, PASSED},
    },
    recording::DebugInfo,
    runner::{
        Runner,
        suite::{DEFAULT_RUNS, SuiteOptions},
    },
    stop::Stop,
};

/// The ways to write a reproducer, from the shortest to the one closest to the original program.
pub const FORMS: [Form; 5] = {
    let short = Omissions {
        setup: true,
        unused_results: true,
    };
    let own_setup = Omissions {
        setup: false,
        ..short
    };
    let whole = Omissions {
        unused_results: false,
        ..own_setup
    };
    [
        Form {
            cuts: short,
            evicts: false,
        },
        Form {
            cuts: short,
            evicts: true,
        },
        Form {
            cuts: own_setup,
            evicts: false,
        },
        Form {
            cuts: whole,
            evicts: false,
        },
        Form {
            cuts: whole,
            evicts: true,
        },
    ]
};

/// The instructions that one trial of a reproducer may run in an RTL simulator.
const RTL_TRIAL_INSTRUCTIONS: u64 = 100_000;
/// The instructions that one trial of a reproducer may run on any other target.
const TRIAL_INSTRUCTIONS: u64 = 2_000_000;
/// The instructions that a round costs beside those of the test.
const ROUND_COST: u64 = 200;
/// The lower bound on how often a trial run may repeat the test.
const MIN_ROUNDS: u64 = 4;
/// The upper bound on how often a trial run may repeat the test.
const MAX_ROUNDS: u64 = 5000;
/// A reproducer gets this many times the rounds that its failure took on average.
const ROUNDS_MARGIN: u64 = 10;
/// The runs on the fault-free model that a form of the reproducer has to pass.
const MODEL_RUNS: u32 = 12;
/// The most rounds of each run on the fault-free model.
const MODEL_ROUNDS: u64 = 4;

/// A stand-alone assembly test that repeats a reduced finding's program.
pub struct Reproducer {
    /// The text of the assembly file.
    pub source: String,
    /// How many times one run repeats the test, at most.
    pub rounds: u64,
    /// The runs made on the target, under the timings that `hartfuzz run` uses by default.
    pub runs: u32,
    /// How many of the `runs` failed as the finding does.
    pub failed: u32,
    /// Whether the test uses the device or the DMA master of hartfuzz's gateware.
    pub needs_gateware: bool,
}

/// Makes a reproducer of a reduced finding. `None` if no form passes on the fault-free model.
///
/// Once `deadline` is due, returns the best one so far, which may not have run on the target.
pub async fn make(
    finding: &Finding,
    info: &DebugInfo,
    profile: &Profile,
    runner: &mut Runner,
    deadline: &Stop,
) -> Option<Reproducer> {
    let (program, diagnosis) = (&finding.program, &finding.diagnosis);
    if diagnosis.criterion == Criterion::ChangedResults {
        return None;
    }
    let traces = trace(program, info, profile);
    let subject = ReducedProgram {
        program,
        profile,
        info,
        criterion: &diagnosis.criterion,
        traces,
    };
    let summary = format!("{}: {}", diagnosis.kind, diagnosis.summary);
    let budget = if runner.capabilities().builds_rtl {
        RTL_TRIAL_INSTRUCTIONS
    } else {
        TRIAL_INSTRUCTIONS
    };
    let max_rounds = (budget / (program.image.length + ROUND_COST)).clamp(MIN_ROUNDS, MAX_ROUNDS);
    let mut best: Option<Reproducer> = None;
    let mut forms = Vec::from_iter((1..).zip(FORMS));
    if runner.capabilities().real_core {
        // Try the form that evicts the caches first: on a real core the finding ran with cold ones.
        forms.swap(0, 1);
    }
    for (number, form) in forms {
        let Some(source) = Source::new(&subject, &summary, form) else {
            continue;
        };
        // A test that leaves state behind, such as a locked PMP entry, can run only once.
        let is_sound =
            |rounds: &u64| passes_on_sound_model(&source.text(MODEL_ROUNDS.min(*rounds)), profile);
        let Some(rounds) = [max_rounds, 1].into_iter().find(is_sound) else {
            tracing::info!("form {number} of the reproducer does not pass on the sound model");
            continue;
        };
        let tried = try_on_target(&source, rounds, finding, profile, runner, deadline).await;
        tracing::info!(
            "form {number} of the reproducer failed in {} of {} runs",
            tried.failed,
            tried.runs
        );
        let (is_reliable, has_not_run) = (2 * tried.failed > tried.runs, tried.runs == 0);
        if best.as_ref().is_none_or(|best| tried.failed > best.failed) {
            best = Some(tried);
        }
        if is_reliable || has_not_run || deadline.is_due() {
            break;
        }
    }
    best
}

/// Assembles and links a reproducer. `None`, with the error logged, if that fails.
fn build(source: &str, profile: &Profile) -> Option<Executable> {
    let file = elf::build(source, None, profile).inspect_err(|error| tracing::info!("{error}"));
    Executable::parse(file.ok()?, profile)
        .inspect_err(|error| tracing::info!("{error}"))
        .ok()
}

/// Whether the reproducer builds, and passes every run on the fault-free model.
fn passes_on_sound_model(source: &str, profile: &Profile) -> bool {
    let mut model = Model::new(profile);
    build(source, profile).is_some_and(|executable| {
        let mut jobs = (0..MODEL_RUNS).map(|run| SuiteOptions::DEFAULT.job(&executable, run));
        jobs.all(|job| model.run_to_tohost(&job).tohost == Some(PASSED))
    })
}

/// Runs a reproducer of up to `max_rounds` rounds on the target, and counts how often it fails as
/// `finding` does.
async fn try_on_target(
    source: &Source,
    max_rounds: u64,
    finding: &Finding,
    profile: &Profile,
    runner: &mut Runner,
    deadline: &Stop,
) -> Reproducer {
    let (mut runs, mut rounds_to_failure) = (0, Vec::new());
    // A failed assertion does not end a run, so more rounds would only take time.
    let max_rounds = if finding.observation.assertion.is_some() {
        max_rounds.min(MIN_ROUNDS)
    } else {
        max_rounds
    };
    let executable = build(&source.text(max_rounds), profile);
    while let Some(executable) = executable
        .as_ref()
        .filter(|_| runs < DEFAULT_RUNS && (runs == 0 || !deadline.is_due()))
    {
        let run = match runner
            .run_executable(&SuiteOptions::DEFAULT.job(executable, runs))
            .await
        {
            Ok(run) => run,
            // The reduced finding is worth keeping, also on a target that cannot run the file.
            Err(error) => {
                tracing::info!("the reproducer did not run: {error}");
                break;
            }
        };
        runs += 1;
        if fails_alike(&run, finding) {
            rounds_to_failure.push(run.rounds.map_or(max_rounds, |done| done + 1));
        }
        // Hangs and passes are slow, so stop early: one hang shows that this form fails, and after
        // two passes in an RTL simulator the next form is the better bet.
        if run.tohost.is_none()
            || runs == 2 && rounds_to_failure.is_empty() && runner.capabilities().builds_rtl
        {
            break;
        }
    }
    let failed = rounds_to_failure.len() as u32;
    let rounds = match rounds_to_failure
        .iter()
        .sum::<u64>()
        .checked_div(failed.into())
    {
        Some(mean) if failed == runs => (ROUNDS_MARGIN * mean).min(max_rounds),
        _ => max_rounds,
    };
    Reproducer {
        source: source.text(rounds),
        rounds,
        runs,
        failed,
        needs_gateware: source.needs_gateware,
    }
}

/// Whether `run` failed in the same way as `finding`. Any other failure might be a defect of the
/// reproducer, which would remain after the core is fixed.
fn fails_alike(run: &ExecutableRun, finding: &Finding) -> bool {
    match (
        &finding.observation.assertion,
        &finding.diagnosis.criterion,
        finding.observation.ending,
    ) {
        (Some(first), ..) => run
            .assertion
            .as_ref()
            .is_some_and(|again| (&again.file, again.line) == (&first.file, first.line)),
        (None, Criterion::Ending, Ending::StrayTrap { .. }) => run.tohost == Some(UNPLANNED_TRAP),
        (None, Criterion::Ending, _) => run.tohost.is_none(),
        (None, _, Ending::Finished) => run.tohost == Some(WRONG_RESULT),
        // The finding's run had a wrong value, and then trapped or hung. So the reproducer may also
        // trap or hang before it checks the value.
        (None, _, Ending::StrayTrap { .. }) => {
            matches!(run.tohost, Some(WRONG_RESULT | UNPLANNED_TRAP))
        }
        (None, _, Ending::Watchdog | Ending::Wedged) => {
            matches!(run.tohost, Some(WRONG_RESULT) | None)
        }
    }
}
