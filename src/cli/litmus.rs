//! `hartfuzz litmus`.

use std::path::{Path, PathBuf};

use anyhow::anyhow;

use super::{
    failure::{Failure, Outcome},
    output::print,
    program_args::load_profile,
    runtime::block_on,
    target_args::{BoardArgs, CoreArgs},
    values::{model_parser, parse_reservation, parse_seed, random_seed},
};
use crate::{
    backend::{PreparedTarget, TargetName},
    litmus::{self, AllowedStates, Options, Test},
    profile::MemoryModel,
    report::{SearchProgress, note, with_build_progress},
    runner::{
        Runner,
        litmus::{DEFAULT_RUNS, Suite, TestResult, find_tests, run_test},
    },
    rvwmo::model_name,
};

/// List the final states that litmus tests may reach, or run the tests on a target
///
/// Reads herd7's format for RISC-V. With --target it prints a histogram as litmus7 does, and flags
/// each state that the memory model forbids.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hartfuzz litmus MP.litmus\n  hartfuzz litmus tests/@all --target sim --soc rocket2"
)]
pub struct Args {
    /// Tests, folders of tests, or lists of them whose names start with @
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The memory model [default: rvwmo, or with --target the SoC's]
    #[arg(long, ignore_case = true, value_parser = model_parser())]
    model: Option<MemoryModel>,
    /// How often a thread may jump back to each label
    #[arg(long, value_name = "N", default_value_t = Options::DEFAULT.unroll)]
    unroll: u32,
    /// Give up on a test after this many steps of the search, each about 10 ns
    #[arg(long, value_name = "N", default_value_t = Options::DEFAULT.max_steps, value_parser = clap::value_parser!(u64).range(1..))]
    steps: u64,
    /// Let an SC succeed anywhere in its LR's block of this size, and not only on the LR's bytes
    #[arg(long, value_name = "BYTES", conflicts_with = "target", value_parser = parse_reservation)]
    reservation: Option<u64>,
    /// Keep aligned accesses whole, as the ISA manual does; herd7's mixed-size mode lets them tear
    #[arg(long, conflicts_with = "target")]
    whole_accesses: bool,
    /// Run the tests there, as for `fuzz`
    #[arg(long)]
    target: Option<TargetName>,
    /// A built-in SoC or the path of a profile
    #[arg(
        long,
        value_name = "SOC",
        default_value = "rocket2",
        requires = "target"
    )]
    soc: String,
    #[command(flatten)]
    core: CoreArgs,
    #[command(flatten)]
    board: BoardArgs,
    /// How often each test runs
    #[arg(long, value_name = "N", default_value_t = DEFAULT_RUNS, requires = "target", value_parser = clap::value_parser!(u64).range(1..))]
    runs: u64,
    /// The same seed gives the same timings [default: drawn and printed]
    #[arg(long, requires = "target", value_parser = parse_seed)]
    seed: Option<u64>,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let paths = find_tests(&args.files)?;
    let suite = match &args.target {
        Some(target) => run_on_target(&args, target, &paths)?,
        None if args.core.options().is_modified() => {
            return Err(Failure::input(anyhow!(
                "--rtl and --fault need --target sim"
            )));
        }
        None => list_states(&args, &paths)?,
    };
    Ok(Outcome::found_if(suite.found_forbidden()?))
}

impl Args {
    /// The options of the search for allowed states: `defaults`, overridden by these arguments.
    fn options(&self, defaults: Options) -> Options {
        Options {
            model: self.model.unwrap_or(defaults.model),
            reservation: self.reservation.unwrap_or(defaults.reservation),
            unroll: self.unroll,
            max_steps: self.steps,
            // Runs on a target are judged by the ISA manual, which lets no aligned access tear.
            split_accesses: !self.whole_accesses && self.target.is_none(),
            ..defaults
        }
    }
}

/// Reads a test and computes its allowed final states. On failure, prints the error to stderr and
/// returns `None`.
fn load(
    suite: &mut Suite,
    path: &Path,
    progress: &SearchProgress,
) -> Option<(Test, AllowedStates)> {
    let subject = format!("listing the states of {}", path.display());
    let loaded = progress.metered(subject, || suite.load(path));
    let (test, allowed) = loaded.inspect_err(|error| note!("error: {error}")).ok()?;
    for warning in &test.warnings {
        note!("warning: {}: {warning}", path.display());
    }
    Some((test, allowed))
}

/// Prints each test's allowed final states in herd7's format, and runs nothing.
fn list_states(args: &Args, paths: &[PathBuf]) -> Result<Suite, Failure> {
    let progress = SearchProgress::start();
    let mut suite = Suite::with_meter(args.options(Options::DEFAULT), progress.meter());
    for path in paths {
        let Some((test, allowed)) = load(&mut suite, path, &progress) else {
            continue;
        };
        print(&litmus::herd_report(&test, &allowed))?;
        suite.count_listed();
        if let torn @ 1.. = allowed.torn {
            note!(
                "note: {}: as in herd7, {torn} of these states tear an aligned access. The ISA manual \
                 forbids that, and --whole-accesses leaves them out",
                test.name
            );
        }
    }
    Ok(suite)
}

fn run_on_target(args: &Args, name: &TargetName, paths: &[PathBuf]) -> Result<Suite, Failure> {
    let profile = load_profile(&args.soc)?;
    let options = args.options(Options::for_core(&profile));
    let progress = SearchProgress::start();
    let (model, mut suite) = (options.model, Suite::with_meter(options, progress.meter()));
    let tests = Vec::from_iter(
        paths
            .iter()
            .filter_map(|path| load(&mut suite, path, &progress)),
    );
    if tests.is_empty() {
        return Ok(suite);
    }
    let (core, link) = (args.core.options(), args.board.options());
    let target = with_build_progress(|progress| {
        PreparedTarget::new(name, &profile, &core, &link, progress)
    })?;
    let seed = args.seed.unwrap_or_else(random_seed);
    note!(
        "Running each test {} times on {} ({name}), with --seed {seed}",
        args.runs,
        profile.name
    );
    block_on(async {
        let mut runner = Runner::start(&target).await?;
        for loaded @ (test, allowed) in &tests {
            let result = run_test(&mut runner, &profile, loaded, args.runs, seed).await?;
            suite.count_result(&result, allowed);
            match result {
                TestResult::States(histogram) => print(&histogram.report(test, allowed, model))?,
                TestResult::Hang => print(&format!(
                    "Test {} HUNG: it has no loop, yet did not finish\n\n",
                    test.name
                ))?,
                TestResult::Skipped(reason) => note!("note: skipped {}: {reason}", test.name),
            }
        }
        Ok::<_, Failure>(())
    })?;
    let counts = suite.counts();
    note!(
        "Tests: {} ran, {} skipped, {} did what {} forbids",
        counts.done,
        counts.skipped,
        counts.forbidden,
        model_name(model)
    );
    Ok(suite)
}
