//! `hartfuzz run`.

use std::path::{Path, PathBuf};

use anyhow::anyhow;

use super::{
    failure::{Failure, Outcome},
    output::{begin_junit, print, record_in_junit, write_junit},
    program_args::load_profile,
    runtime::block_on,
    target_args::{BoardArgs, CoreArgs},
    values::parse_seed,
};
use crate::{
    backend::{PreparedTarget, TargetName},
    profile::Profile,
    report::{SuiteReport, note, with_build_progress},
    runner::{
        Runner,
        suite::{self, DEFAULT_RUNS, SuiteOptions},
    },
};

/// Run reproducers, or any ELF or assembly files that report through `tohost`
///
/// A file passes if every run writes 1 to `tohost`. All harts start at its entry point in M-mode,
/// with their id in a0. Assembly is linked at the start of RAM.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hartfuzz run reproducer.S --rtl my_fixed_core.v\n  hartfuzz run regressions --junit results.xml"
)]
pub struct Args {
    /// ELFs, assembly files, or folders of .elf and .S files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A built-in SoC or the path of a profile
    #[arg(long, value_name = "SOC", default_value = "rocket2")]
    soc: String,
    /// Where they run, as for `fuzz`
    #[arg(long, default_value = "sim")]
    target: TargetName,
    #[command(flatten)]
    core: CoreArgs,
    #[command(flatten)]
    board: BoardArgs,
    /// Runs of each file, each under another timing
    #[arg(long, value_name = "N", default_value_t = DEFAULT_RUNS, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// The same seed gives the same timings
    #[arg(long, default_value_t = SuiteOptions::DEFAULT.seed, value_parser = parse_seed)]
    seed: u64,
    /// The cycles after which a run counts as hung [default: what a reproducer needs; else 2 million in the simulator]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    cycles: Option<u64>,
    /// Use the checked simulator, in which a run also fails by the RTL's own assertions
    #[arg(long)]
    assertions: bool,
    /// Write the result there as JUnit XML, with a test for each file
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let junit = args.junit.as_deref();
    begin_junit(junit)?;
    let profile = load_profile(&args.soc).map_err(|failure| record_in_junit(junit, failure))?;
    let paths = Vec::from_iter(args.files.iter().flat_map(|path| suite::find_files(path)));
    let mut session = LazyRunner {
        args: &args,
        profile: &profile,
        runner: None,
    };
    let (mut report, mut failure, mut printed) = (SuiteReport::default(), None, Ok(()));
    block_on(async {
        for path in &paths {
            if matches!(failure, Some(Failure::Environment(_))) || session.is_unusable() {
                report.add_skipped(path, "the target had failed before");
                continue;
            }
            match session.run_file(path).await {
                Ok(result) => {
                    let line = report.add(path, &result);
                    if !args.json && printed.is_ok() {
                        printed = print(&line);
                    }
                }
                Err(error) => {
                    report.add_skipped(path, &error.to_string());
                    if let Some(earlier) = failure.replace(error) {
                        note!("error: {earlier}");
                    }
                }
            }
        }
        Ok::<_, Failure>(())
    })?;
    let written = write_junit(junit, || report.junit());
    let printed = printed.and(print(&match args.json {
        true => report.json(),
        false => report.total_text(),
    }));
    match failure {
        // If one file failed its test and another could not be read, the failed test decides the
        // exit status, as in `replay`.
        Some(failure @ Failure::Input(_)) if report.has_failures() => note!("error: {failure}"),
        Some(failure) => return Err(failure),
        None => {}
    }
    written
        .and(printed)
        .map(|()| Outcome::found_if(report.has_failures()))
}

/// Runs files on the target, which is built and started only once a file has loaded.
struct LazyRunner<'a> {
    args: &'a Args,
    profile: &'a Profile,
    /// `None` until the target is first needed, and `Some(None)` if it could not be started.
    runner: Option<Option<Runner>>,
}

impl LazyRunner<'_> {
    /// Whether the target has failed to build or start.
    fn is_unusable(&self) -> bool {
        matches!(self.runner, Some(None))
    }

    async fn run_file(&mut self, path: &Path) -> Result<suite::FileResult, Failure> {
        let named =
            |error: &dyn std::fmt::Display| Failure::input(anyhow!("{}: {error}", path.display()));
        let executable = suite::load(path, self.profile).map_err(|error| named(&error))?;
        if executable.needs_host_check {
            note!(
                "warning: {} writes 1 whatever its results are: `hartfuzz replay` judges a generated program",
                path.display()
            );
        }
        let Args {
            runs, seed, cycles, ..
        } = *self.args;
        let runner = match self.runner.get_or_insert(None) {
            Some(runner) => runner,
            unstarted => unstarted.insert(start(self.args, self.profile).await?),
        };
        match suite::run_file(runner, &executable, SuiteOptions { runs, seed, cycles }).await {
            Err(error) if error.is_bad_input() => Err(named(&error)),
            result => Ok(result?),
        }
    }
}

/// Builds and starts the target that `args` name.
async fn start(args: &Args, profile: &Profile) -> Result<Runner, Failure> {
    let (mut core, link) = (args.core.options(), args.board.options());
    core.instruments.assertions = args.assertions;
    let target = with_build_progress(|progress| {
        PreparedTarget::new(&args.target, profile, &core, &link, progress)
    })?;
    Ok(Runner::start(&target).await?)
}
