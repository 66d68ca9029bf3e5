//! `hartfuzz bench`.

use anyhow::anyhow;

use super::{
    Failure, Outcome, bench_bugs, block_on, print,
    program_args::parse_seed,
    soc::{build_simulator, parse_frequency},
    target_args::{BoardArgs, CoreArgs, load_profile, prepare},
};
use crate::{
    backend::{Launcher, TargetName},
    campaign::{Contender, Settings, checking_rate, measure},
    generate::Generator,
    profile::Profile,
    report::{ReadyBoard, Speeds},
    soc::BuildOptions,
};

/// Enough to time the host's checker.
const CHECKED_PROGRAMS: u64 = 8;

/// Measure the speed of targets on one frozen set of programs, on one core
#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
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
    board: Vec<ReadyBoard>,
    /// The clock of a projection, such as 50MHz [default: the one that `soc build` uses]
    #[arg(long, value_name = "FREQUENCY", requires = "board", value_parser = parse_frequency)]
    clock: Option<u64>,
    /// The size of the set
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u64).range(1..=10_000))]
    programs: u64,
    /// Runs of each program, the first among them [default: 5, or on a board by its link's speed]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(Settings::RUNS))]
    runs: Option<u32>,
    /// The seed of the set
    #[arg(long, default_value = "1", value_parser = parse_seed)]
    seed: u64,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    Bugs(bench_bugs::Args),
}

impl Args {
    fn contenders(&self, profile: &Profile) -> Result<Vec<Contender>, Failure> {
        let mut targets = self.target.clone();
        if (self.baseline || !self.board.is_empty()) && !targets.contains(&TargetName::Sim) {
            targets.push(TargetName::Sim);
        }
        let is_board = |target: &TargetName| matches!(target, TargetName::Board(_));
        // Among several targets, each option goes to those that it is for.
        let has_board = targets.iter().any(is_board);
        let has_sim = targets.contains(&TargetName::Sim);
        let (stock, unlinked) = (CoreArgs::default(), BoardArgs::none());
        let mut contenders = Vec::new();
        for target in &targets {
            let core = if *target == TargetName::Sim || !has_sim {
                &self.core
            } else {
                &stock
            };
            let link = if is_board(target) || !has_board {
                &self.link
            } else {
                &unlinked
            };
            let (launcher, setup) = prepare(profile.clone(), target, core, link)?;
            contenders.push(Contender {
                name: setup.target,
                launcher,
                is_baseline: false,
            });
        }
        if self.baseline {
            let options = BuildOptions {
                baseline: true,
                ..BuildOptions::default()
            };
            let (soc, faults) = (build_simulator(profile, &options)?, Vec::new());
            contenders.push(Contender {
                name: Speeds::BASELINE.to_owned(),
                launcher: Launcher::Sim { soc, faults },
                is_baseline: true,
            });
        }
        Ok(contenders)
    }
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    if let Some(Command::Bugs(args)) = args.command {
        return bench_bugs::run(args);
    }
    if !args.board.is_empty() && args.runs.is_some_and(|runs| runs < 3) {
        return Err(Failure::input(anyhow!(
            "a projection needs reruns: give --runs 3 or more"
        )));
    }
    let profile = load_profile(&args.soc)?;
    let generator = Generator::new(&profile).map_err(Failure::input)?;
    let contenders = args.contenders(&profile)?;
    let set = (args.seed, args.programs, args.runs.map(|runs| runs - 1));
    let progress = &mut |index| eprintln!("program {} of {}", index + 1, args.programs);
    let measured = block_on(async { Ok(measure(&generator, &contenders, set, progress).await?) })?;
    let checking = checking_rate(&generator, args.seed, args.programs.min(CHECKED_PROGRAMS))?;
    let mut speeds = Speeds::new(&profile, args.seed, measured, checking);
    for &board in &args.board {
        speeds.project(&profile, board, args.clock);
    }
    print(&match args.json {
        true => format!("{:#}\n", speeds.json()),
        false => speeds.text(),
    })?;
    Ok(if speeds.findings() > 0 {
        Outcome::Found
    } else {
        Outcome::Clean
    })
}
