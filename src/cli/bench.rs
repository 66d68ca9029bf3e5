//! `hartfuzz bench`.

use anyhow::anyhow;

use super::{
    bench_bugs, bench_mutants,
    failure::{Failure, Outcome},
    output::print,
    program_args::load_profile,
    runtime::block_on,
    target_args::{BoardArgs, CoreArgs},
    values::{parse_frequency, parse_seed},
};
use crate::{
    backend::TargetName,
    bench::{SpeedBench, SupportedBoard},
    campaign::Settings,
    generate::Generator,
    report::{note, speeds_json, speeds_text, with_build_progress},
};

/// Measure the speed of targets on one frozen set of programs, on one core
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hartfuzz bench --baseline --board ecpix5\n  hartfuzz bench --target sim --target udp://10.0.0.51 --csr build/csr.json"
)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// A built-in SoC or the path of a profile
    #[arg(long, default_value = "rocket2")]
    soc: String,
    /// What to measure, as for `fuzz` (may be repeated)
    #[arg(long, default_value = "sim")]
    target: Vec<TargetName>,
    #[command(flatten)]
    link: BoardArgs,
    #[command(flatten)]
    core: CoreArgs,
    /// Also run each program in LiteX's own simulation flow, started anew each time
    #[arg(long, conflicts_with_all = ["rtl", "fault"])]
    baseline: bool,
    /// Project the speed of this board from the simulator's cycles (may be repeated)
    #[arg(long, value_enum, ignore_case = true)]
    board: Vec<SupportedBoard>,
    /// The clock of a projection, such as 50MHz [default: the one that `soc build` uses]
    #[arg(long, value_name = "FREQUENCY", requires = "board", value_parser = parse_frequency)]
    clock: Option<u64>,
    /// The number of programs in the set
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u64).range(1..=10_000))]
    programs: u64,
    /// Runs of each program, the first among them [default: 5, or on a board by its link's speed]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(Settings::RUNS))]
    runs: Option<u32>,
    /// The seed from which the programs are generated
    #[arg(long, default_value = "1", value_parser = parse_seed)]
    seed: u64,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    Bugs(bench_bugs::Args),
    Mutants(bench_mutants::Args),
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    match args.command {
        Some(Command::Bugs(args)) => return bench_bugs::run(args),
        Some(Command::Mutants(args)) => return bench_mutants::run(args),
        None => {}
    }
    if !args.board.is_empty() && args.runs.is_some_and(|runs| runs < 3) {
        return Err(Failure::input(anyhow!(
            "a projection needs reruns: give --runs 3 or more"
        )));
    }
    let profile = load_profile(&args.soc)?;
    let bench = SpeedBench {
        generator: Generator::new(&profile).map_err(Failure::input)?,
        targets: args.target,
        core: args.core.options(),
        link: args.link.options(),
        baseline: args.baseline,
        boards: args.board,
        clock_hz: args.clock,
        seed: args.seed,
        programs: args.programs,
        reruns: args.runs.map(|runs| runs - 1),
    };
    let targets = with_build_progress(|progress| bench.prepare(progress))?;
    let on_program = &mut |index| note!("program {} of {}", index + 1, args.programs);
    let speeds = block_on(bench.run(targets, on_program))?;
    print(&match args.json {
        true => speeds_json(&speeds),
        false => speeds_text(&speeds),
    })?;
    Ok(Outcome::found_if(speeds.findings() > 0))
}
