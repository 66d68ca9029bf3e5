//! `hartfuzz litmus`.

use std::path::{Path, PathBuf};

use anyhow::anyhow;

use super::check::model_parser;
use super::program_args::{given_or_drawn, parse_seed};
use super::target_args::{BoardArgs, CoreArgs, load_profile, prepare};
use super::{Failure, Outcome, block_on, print};
use crate::backend::TargetName;
use crate::campaign::{Observed, observe};
use crate::litmus::{self, Allowed, ExploreError, Options, Test};
use crate::profile::MemoryModel;
use crate::rvwmo::{Checker, model_name};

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
    #[arg(long, value_name = "N", default_value_t = 200, requires = "target", value_parser = clap::value_parser!(u64).range(1..))]
    runs: u64,
    /// The same seed gives the same timings [default: drawn and printed]
    #[arg(long, requires = "target", value_parser = parse_seed)]
    seed: Option<u64>,
}

fn parse_reservation(text: &str) -> Result<u64, String> {
    match text.parse::<u64>() {
        _ if text.eq_ignore_ascii_case("all") => Ok(u64::MAX),
        Ok(bytes) if bytes.is_power_of_two() => Ok(bytes),
        _ => Err("give a power of two, or `all`".into()),
    }
}

/// How the tests came out. One that fails does not keep the others from running.
#[derive(Default)]
struct Tally {
    done: usize,
    forbidden: usize,
    skipped: usize,
    malformed: usize,
    too_large: usize,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let paths = litmus::find_tests(&args.files).map_err(Failure::input)?;
    if paths.is_empty() {
        return Err(Failure::input(anyhow!("found no .litmus file")));
    }
    let mut tally = Tally::default();
    match &args.target {
        Some(target) => run_on_target(&args, target, &paths, &mut tally)?,
        None if args.core.is_changed() => {
            return Err(Failure::input(anyhow!(
                "--rtl and --fault need --target sim"
            )));
        }
        None => {
            let options = args.options(Options::DEFAULT);
            let mut checker = Checker::default();
            for path in &paths {
                if let Some((test, allowed)) = load(path, &options, &mut checker, &mut tally) {
                    print(&litmus::herd_report(&test, &allowed))?;
                    note_torn_states(&test, &allowed, &options, &mut checker);
                    tally.done += 1;
                }
            }
        }
    }
    let total = paths.len();
    match tally {
        Tally { forbidden: 1.., .. } => Ok(Outcome::Found),
        Tally {
            malformed: count @ 1..,
            ..
        } => Err(Failure::input(anyhow!(
            "{count} of {total} tests could not be read"
        ))),
        Tally {
            too_large: count @ 1..,
            ..
        } => Err(Failure::environment(anyhow!(
            "{count} of {total} tests were too large"
        ))),
        Tally { done: 0, .. } => Err(Failure::environment(anyhow!("no test could be run"))),
        _ => Ok(Outcome::Clean),
    }
}

impl Args {
    fn options(&self, defaults: Options) -> Options {
        Options {
            model: self.model.unwrap_or(defaults.model),
            reservation: self.reservation.unwrap_or(defaults.reservation),
            unroll: self.unroll,
            // A core is held to the manual.
            split_accesses: !self.whole_accesses && self.target.is_none(),
            ..defaults
        }
    }
}

/// Reads a test and lists its states, or says on stderr why not.
fn load(
    path: &Path,
    options: &Options,
    checker: &mut Checker,
    tally: &mut Tally,
) -> Option<(Test, Allowed)> {
    let test = litmus::read_test(path).inspect_err(|error| {
        eprintln!("error: {error}");
        tally.malformed += 1;
    });
    let test = test.ok()?;
    let allowed = litmus::explore(&test, options, checker).inspect_err(|error| {
        eprintln!("error: {}: {error}", path.display());
        match error {
            ExploreError::Malformed(_) => tally.malformed += 1,
            ExploreError::TooLarge => tally.too_large += 1,
        }
    });
    Some((test, allowed.ok()?))
}

fn note_torn_states(test: &Test, allowed: &Allowed, options: &Options, checker: &mut Checker) {
    if !options.split_accesses || !test.mixes_sizes() {
        return;
    }
    let whole = Options {
        split_accesses: false,
        ..*options
    };
    let kept = litmus::explore(test, &whole, checker).map_or(0, |whole| whole.states.len());
    if (1..allowed.states.len()).contains(&kept) {
        eprintln!(
            "note: {}: as in herd7, {} of these states tear an aligned access. The ISA manual \
             forbids that, and --whole-accesses leaves them out",
            test.name,
            allowed.states.len() - kept
        );
    }
}

fn run_on_target(
    args: &Args,
    name: &TargetName,
    paths: &[PathBuf],
    tally: &mut Tally,
) -> Result<(), Failure> {
    let profile = load_profile(&args.soc)?;
    let options = args.options(Options::for_core(&profile));
    let mut checker = Checker::default();
    let tests: Vec<_> = paths
        .iter()
        .filter_map(|path| load(path, &options, &mut checker, tally))
        .collect();
    if tests.is_empty() {
        return Ok(());
    }
    let (launcher, _) = prepare(profile.clone(), name, &args.core, &args.board)?;
    let seed = given_or_drawn(args.seed);
    eprintln!(
        "Running each test {} times on {} ({name}), with --seed {seed}",
        args.runs, profile.name
    );
    block_on(async {
        let mut target = launcher.start(&profile).await?;
        for (test, allowed) in &tests {
            let observed = observe(&mut target, &profile, test, args.runs, seed).await?;
            tally.forbidden += usize::from(observed.is_forbidden(allowed));
            match observed {
                Observed::States(histogram) => {
                    print(&histogram.report(test, allowed, options.model))?;
                    tally.done += 1;
                }
                Observed::Hang if !allowed.loops_cut => {
                    print(&format!(
                        "Test {} HUNG: it has no loop, yet did not finish\n\n",
                        test.name
                    ))?;
                    tally.done += 1;
                }
                Observed::Hang => tally.skip(test, "one of its loops did not end"),
                Observed::Nothing(why) => tally.skip(test, &why),
            }
        }
        Ok(())
    })?;
    let Tally {
        done,
        forbidden,
        skipped,
        ..
    } = tally;
    eprintln!(
        "Tests: {done} ran, {skipped} skipped, {forbidden} did what {} forbids",
        model_name(options.model)
    );
    Ok(())
}

impl Tally {
    fn skip(&mut self, test: &Test, why: &str) {
        eprintln!("note: skipped {}: {why}", test.name);
        self.skipped += 1;
    }
}
