//! `hartfuzz fuzz`.

use std::{fs, num::NonZeroUsize, path::PathBuf, thread, time::Duration};

use anyhow::{Context, anyhow};
use tokio::signal::unix::{SignalKind, signal};

use super::{
    Failure, Outcome, block_on, create_out, print,
    program_args::ProgramArgs,
    target_args::{BoardArgs, CoreArgs, parse_time, prepare},
};
use crate::{
    campaign::{Campaign, Settings, Summary},
    finding::Setup,
    generate::Generator,
    profile::Profile,
    report::{Progress, summary_json, summary_text},
    target::{Launcher, Snapshots, TargetName, litex::MOST_RUNS},
};

/// Run random multi-hart programs and judge every run
///
/// With neither --programs nor --time it runs until Ctrl-C.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hartfuzz fuzz --soc rocket2 --rtl my_core.v --time 10m")]
pub struct Args {
    #[command(flatten)]
    source: ProgramArgs,
    /// Where programs run: sim, model, exec:COMMAND, or one or more boards with the same bitstream
    /// at udp://HOST[:PORT], tcp://HOST[:PORT] or serial:DEVICE[@BAUD]
    #[arg(long, default_value = "sim")]
    target: Vec<TargetName>,
    #[command(flatten)]
    board: BoardArgs,
    #[command(flatten)]
    core: CoreArgs,
    /// Stop after this many programs
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    programs: Option<u64>,
    /// Runs of each program, under new timing seeds [default: 1, or on a board by its link's speed;
    /// more while they show new outcomes]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_RUNS)))]
    runs: Option<u32>,
    /// Stop after this long, such as 90s, 10m or 8h; the build does not count
    #[arg(long, value_name = "DURATION", value_parser = parse_time)]
    time: Option<Duration>,
    /// Simulators to run at once; it changes no result [default: one a core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// The folder for findings
    #[arg(long, value_name = "DIR", default_value = "hartfuzz-out")]
    out: PathBuf,
    /// Stop at the first finding
    #[arg(long)]
    stop_on_finding: bool,
    /// Keep the profile's weights, and give no program more runs for its new outcomes
    #[arg(long)]
    no_feedback: bool,
    /// Use a slower simulator, with the RTL's own assertions on and its start state random
    #[arg(long)]
    assertions: bool,
    /// Use a slower simulator that counts Verilator's line coverage, for coverage.dat in --out
    #[arg(long)]
    rtl_coverage: bool,
    /// When to read the harts' registers
    #[arg(long, value_enum, default_value_t = When::End)]
    snapshots: When,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum When {
    /// At the end of each program
    End,
    /// At each block too: slow, and it disturbs races
    Block,
}

impl Args {
    fn prepare(&self, profile: Profile) -> Result<(Vec<Launcher>, Setup), Failure> {
        let is_new_board = |(index, target): (usize, &TargetName)| {
            matches!(target, TargetName::Board(_)) && !self.target[..index].contains(target)
        };
        if self.target.len() > 1 && !self.target.iter().enumerate().all(is_new_board) {
            return Err(Failure::input(anyhow!(
                "--target may be repeated only for different boards; --jobs runs several simulators"
            )));
        }
        let mut core = self.core.clone();
        core.instruments.assertions = self.assertions;
        core.instruments.coverage = self.rtl_coverage;
        let prepare = |target| prepare(profile.clone(), target, &core, &self.board);
        let (first, mut setup) = prepare(&self.target[0])?;
        let mut launchers = vec![first];
        for target in &self.target[1..] {
            launchers.push(prepare(target)?.0);
            setup.target += &format!(", {target}");
        }
        Ok((launchers, setup))
    }

    /// One for each board, or else for each job.
    fn workers<'a>(&self, launchers: &'a [Launcher]) -> Vec<&'a Launcher> {
        let cores = || thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let jobs = self.jobs.map_or_else(cores, usize::from);
        match launchers {
            [Launcher::Board(_), ..] => launchers.iter().collect(),
            _ => vec![&launchers[0]; self.programs.map_or(jobs, |n| n.min(jobs as u64) as usize)],
        }
    }
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let profile = args.source.profile()?;
    let generator = Generator::new(&profile).map_err(Failure::input)?;
    if args.snapshots == When::Block && matches!(args.target[0], TargetName::Exec(_)) {
        return Err(Failure::input(anyhow!(
            "--snapshots block needs a debug bus, and an exec: target has none"
        )));
    }
    create_out(&args.out)?;
    let (launchers, setup) = args.prepare(profile)?;
    let launchers = args.workers(&launchers);
    let settings = Settings {
        seed: args.source.seed(),
        programs: args.programs,
        time: args.time,
        runs: args.runs,
        out: args.out,
        snapshots: if args.snapshots == When::Block {
            Snapshots::Block
        } else {
            Snapshots::End
        },
        stop_on_finding: args.stop_on_finding,
        feedback: !args.no_feedback,
        follow_up: true,
    };

    let mut summary = Summary::default();
    let result = block_on(async {
        let interrupt = interrupt().map_err(Failure::environment)?;
        eprintln!(
            "fuzzing {} on {}, seed {}",
            setup.soc.name, setup.target, settings.seed
        );
        let observer = &mut Progress::new(&settings);
        let campaign = Campaign {
            settings: &settings,
            setup: &setup,
            launchers: &launchers,
            summary: &mut summary,
            observer,
        };
        Ok(campaign.run(generator, interrupt).await?)
    });

    if result.is_ok() || summary.programs > 0 {
        print(&match args.json {
            true => format!("{:#}\n", summary_json(&summary, &setup, settings.seed)),
            false => summary_text(&summary, &setup, settings.seed),
        })?;
    }
    if args.rtl_coverage {
        let path = settings.out.join("coverage.dat");
        fs::write(&path, summary.effort.rtl_coverage.to_file())
            .with_context(|| format!("cannot write {}", path.display()))
            .map_err(Failure::Environment)?;
    }
    result?;
    if summary.groups.findings() > 0 {
        Ok(Outcome::Found)
    } else if summary.instructions == 0 {
        Err(Failure::environment(anyhow!(
            "nothing was checked: no program ran to its end"
        )))
    } else {
        Ok(Outcome::Clean)
    }
}

/// Takes over Ctrl-C and a CI runner's request to stop, from this call on.
fn interrupt() -> std::io::Result<impl Future<Output = ()>> {
    let mut ctrl_c = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = ctrl_c.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
