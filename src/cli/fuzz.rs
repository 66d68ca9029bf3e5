//! `hartfuzz fuzz`.

use std::{path::PathBuf, time::Duration};

use super::{
    failure::{Failure, Outcome},
    output::{create_output_folder, print, print_styled},
    program_args::ProgramArgs,
    runtime::{block_on, jobs_or_cores},
    signals,
    target_args::{BoardArgs, CoreArgs},
    values::{parse_time, random_seed},
};
use crate::{
    backend::{Snapshots, TargetName},
    campaign::{CampaignRequest, Settings, Shard},
    report::{
        CampaignProgress, campaign_junit, note, summary_json, summary_text, title,
        with_build_progress, write_file,
    },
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
    fn request(&self) -> Result<CampaignRequest, Failure> {
        let mut core = self.core.options();
        core.instruments.assertions = self.assertions;
        core.instruments.coverage = self.rtl_coverage;
        Ok(CampaignRequest {
            profile: self.source.profile()?,
            profile_source: self.source.soc.clone(),
            no_errata: self.source.no_errata,
            seed: self.source.seed,
            default_seed: random_seed(),
            targets: self.target.clone(),
            core,
            link: self.board.options(),
            shard: self.shard,
            programs: self.programs,
            time: self.time,
            runs: self.runs,
            snapshots: self.snapshots,
            stop_on_finding: self.stop_on_finding,
            feedback: !self.no_feedback,
            resume: self.resume,
            jobs: jobs_or_cores(self.jobs),
            out: self.out.clone(),
        })
    }
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let request = args.request()?;
    create_output_folder(&args.out)?;
    let mut campaign = with_build_progress(|progress| request.open(progress))?;
    if let Some(file) = campaign.resumed_from() {
        let programs = campaign.state().summary.programs;
        note!("resuming {} after {programs} programs", file.display());
    }
    let ended = block_on(async {
        let stop = signals::defer();
        note!("fuzzing {}", title(campaign.state()));
        let progress = &mut CampaignProgress::new(&campaign.state().settings);
        campaign
            .run(progress, stop.due())
            .await
            .map_err(Failure::from)
    });

    let state = campaign.state();
    if ended.is_ok() || state.summary.programs > 0 {
        match args.json {
            true => print(&summary_json(state))?,
            false => print_styled(&summary_text(state))?,
        }
    }
    let result = ended.and_then(|()| Ok(Outcome::found_if(campaign.has_findings()?)));
    if campaign.counts_rtl_coverage() {
        let coverage = state.summary.stats.rtl_coverage.to_dat_file();
        write_file(&args.out.join("coverage.dat"), coverage)?;
    }
    if let Some(path) = &args.junit {
        let error = result.as_ref().err().map(Failure::to_string);
        write_file(path, campaign_junit(state, error))?;
    }
    result
}
