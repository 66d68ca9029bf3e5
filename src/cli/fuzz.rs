//! `hartfuzz fuzz`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::anyhow;
use tokio::signal::unix::{SignalKind, signal};

use super::{
    Failure, Outcome, block_on, create_out, jobs_or_cores, print, print_styled,
    program_args::ProgramArgs,
    target_args::{BoardArgs, CoreArgs, parse_time, prepare},
    write_file,
};
use crate::{
    backend::{Launcher, Snapshots, TargetName},
    campaign::{Campaign, Checkpoint, Settings, Shard},
    finding::{Setup, remove_drafts},
    generate::Generator,
    profile::Profile,
    report::{Progress, campaign_junit, summary_json, summary_text, title},
};

/// Run random multi-hart programs and judge every run
///
/// With neither --programs nor --time it runs until Ctrl-C.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hartfuzz fuzz --soc rocket2 --rtl my_core.v --time 10m\n  hartfuzz fuzz --resume"
)]
pub struct Args {
    #[command(flatten)]
    pub source: ProgramArgs,
    /// Where programs run: sim, model, exec:COMMAND, or one or more boards with the same bitstream
    /// at udp://HOST[:PORT], tcp://HOST[:PORT] or serial:DEVICE[@BAUD] [default: sim]
    #[arg(long)]
    pub target: Vec<TargetName>,
    #[command(flatten)]
    board: BoardArgs,
    #[command(flatten)]
    core: CoreArgs,
    /// Stop after this many programs
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    programs: Option<u64>,
    /// Runs of each program, under new timing seeds [default: 1, or on a board by its link's speed;
    /// more while they show new outcomes]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(Settings::RUNS))]
    runs: Option<u32>,
    /// Stop after this long, such as 90s, 10m or 8h; the build does not count
    #[arg(long, value_name = "DURATION", value_parser = parse_time)]
    time: Option<Duration>,
    /// Simulators to run at once; it changes no result [default: one a core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub jobs: Option<u16>,
    /// The folder for findings
    #[arg(long, value_name = "DIR", default_value = "hartfuzz-out")]
    pub out: PathBuf,
    /// Run only every Nth program, beside processes with the other values of I and the same seed
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Go on with the latest campaign in --out, if there is one. Options left out stay as they were
    #[arg(long)]
    pub resume: bool,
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
    /// When to read the harts' registers [default: end]
    #[arg(long, value_enum)]
    snapshots: Option<Snapshots>,
    /// Write the result there as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
}

impl Args {
    /// Takes what the command line leaves open from the campaign that is resumed.
    fn inherit(&mut self, stored: &Checkpoint) -> Result<(), Failure> {
        let (setup, settings) = (&stored.setup, &stored.settings);
        if self.target.is_empty() {
            // The file may be someone else's, so neither a command nor an address is used unasked.
            let Ok(target @ (TargetName::Sim | TargetName::Model)) = setup.target.parse() else {
                let cause = anyhow!(
                    "that campaign ran on `{}`; pass --target again",
                    setup.target
                );
                return Err(Failure::Input(cause));
            };
            self.target.push(target);
        }
        if !self.core.is_changed() {
            self.core = CoreArgs::of(setup);
        }
        if self.programs.is_none() && self.time.is_none() {
            (self.programs, self.time) = (settings.programs, settings.time);
        }
        (self.source.seed, self.shard) = (Some(settings.seed), Some(settings.shard));
        self.runs = self.runs.or(settings.runs);
        self.snapshots = self.snapshots.or(Some(settings.snapshots));
        self.assertions |= setup.assertions;
        self.rtl_coverage |= stored.summary.effort.rtl_coverage.share().is_some();
        self.stop_on_finding |= settings.stop_on_finding;
        self.no_feedback |= !settings.feedback;
        Ok(())
    }

    fn settings(&self) -> Settings {
        Settings {
            seed: self.source.seed(),
            shard: self.shard.unwrap_or(Shard::WHOLE),
            programs: self.programs,
            time: self.time,
            runs: self.runs,
            snapshots: self.snapshots.unwrap_or_default(),
            stop_on_finding: self.stop_on_finding,
            feedback: !self.no_feedback,
            follow_up: true,
        }
    }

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
        let jobs = jobs_or_cores(self.jobs);
        match launchers {
            [Launcher::Board(_), ..] => launchers.iter().collect(),
            _ => vec![&launchers[0]; self.programs.map_or(jobs, |n| n.min(jobs as u64) as usize)],
        }
    }
}

pub fn run(mut args: Args) -> Result<Outcome, Failure> {
    let mut profile = args.source.profile()?;
    create_out(&args.out)?;
    let resumed = match args.resume {
        true => {
            Checkpoint::latest(&args.out, args.source.seed, args.shard).map_err(Failure::input)?
        }
        false => None,
    };
    if let Some((_, stored)) = &resumed {
        args.inherit(stored)?;
        if args.source.soc.is_none() {
            profile = args.source.with_errata(stored.setup.soc.clone());
        }
    } else if args.target.is_empty() {
        args.target.push(TargetName::Sim);
    }
    let generator = Generator::new(&profile).map_err(Failure::input)?;
    if args.snapshots == Some(Snapshots::Block) && matches!(args.target[0], TargetName::Exec(_)) {
        return Err(Failure::input(anyhow!(
            "--snapshots block needs a debug bus, and an exec: target has none"
        )));
    }
    let (launchers, setup) = args.prepare(profile)?;
    let (file, mut state) = open(resumed, Checkpoint::new(setup, args.settings()), &args.out)?;

    let result = block_on(async {
        let interrupt = interrupt().map_err(Failure::environment)?;
        eprintln!("fuzzing {}", title(&state));
        let observer = &mut Progress::new(&state.settings);
        let campaign = Campaign {
            state: &mut state,
            out: &args.out,
            file: Some(&file),
            launchers: &args.workers(&launchers),
            observer,
        };
        Ok(campaign.run(generator, interrupt).await?)
    });
    let summary = &state.summary;
    if result.is_ok() || summary.programs > 0 {
        match args.json {
            true => print(&format!("{:#}\n", summary_json(&state)))?,
            false => print_styled(&summary_text(&state))?,
        }
    }
    let is_idle = args
        .programs
        .is_some_and(|all| state.settings.shard.share_of(all) == 0);
    let result = result.and(match summary.groups.findings() {
        1.. => Ok(Outcome::Found),
        0 if summary.instructions > 0 || is_idle => Ok(Outcome::Clean),
        0 => Err(Failure::environment(anyhow!(
            "nothing was checked: no program ran to its end"
        ))),
    });
    if args.rtl_coverage {
        write_file(
            &args.out.join("coverage.dat"),
            &summary.effort.rtl_coverage.to_file(),
        )?;
    }
    if let Some(path) = &args.junit {
        let error = result.as_ref().err().map(Failure::to_string);
        write_file(path, &campaign_junit(&state, error))?;
    }
    result
}

/// The file of the campaign, and the state that it starts from.
fn open(
    resumed: Option<(PathBuf, Checkpoint)>,
    new: Checkpoint,
    out: &Path,
) -> Result<(PathBuf, Checkpoint), Failure> {
    let Some((file, mut state)) = resumed else {
        return Ok((new.create(out).map_err(Failure::environment)?, new));
    };
    let (then, now) = (&state.setup, &new.setup);
    let is_model = |setup: &Setup| setup.target == "model";
    let changes = [
        ("the profile", then.soc != now.soc),
        ("the target", is_model(then) != is_model(now)),
        ("the planted fault", then.fault != now.fault),
        ("the RTL", then.rtl_hash != now.rtl_hash),
        ("--assertions", then.assertions != now.assertions),
        ("--runs", state.settings.runs != new.settings.runs),
        (
            "--snapshots",
            state.settings.snapshots != new.settings.snapshots,
        ),
        (
            "--no-feedback",
            state.settings.feedback != new.settings.feedback,
        ),
    ];
    if let Some((what, _)) = changes.into_iter().find(|&(_, differs)| differs) {
        return Err(Failure::Input(anyhow!(
            "{what} differs from that of {}; leave out --resume to start a new campaign",
            file.display()
        )));
    }
    eprintln!(
        "resuming {} after {} programs",
        file.display(),
        state.summary.programs
    );
    remove_drafts(out, new.settings.seed, |index| {
        new.settings.shard.has(index)
    });
    (state.hartfuzz, state.setup, state.settings) = (new.hartfuzz, new.setup, new.settings);
    Ok((file, state))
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
