//! `hartfuzz fuzz`.

use std::{path::PathBuf, time::Duration};

use super::{
    account::{outcome_of, print_account, write_errata_profile},
    failure::{Failure, Outcome},
    output::{begin_junit, create_output_folder, record_in_junit, write_junit},
    program_args::ProgramArgs,
    runtime::{block_on, jobs_or_cores},
    signals,
    target_args::{BoardArgs, CoreArgs},
    values::{parse_time, random_seed},
};
use crate::{
    backend::{Snapshots, TargetName},
    campaign::{CampaignError, CampaignRequest, OpenCampaign, Settings, Shard},
    report::{
        CampaignProgress, campaign_junit, note, nothing_left_text, resumption_text,
        with_build_progress, write_file,
    },
    stop::Stop,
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
    /// Lift the --stop-on-finding of the campaign that is resumed
    #[arg(long, requires = "resume", conflicts_with = "stop_on_finding")]
    keep_going: bool,
    /// Let no program depend on earlier ones: keep the profile's weights, give no more runs for new
    /// outcomes, and neither reduce findings nor steer round their bugs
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
    /// The campaign that these arguments ask for.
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
            stop_on_finding: (self.stop_on_finding || self.keep_going)
                .then_some(self.stop_on_finding),
            feedback: !self.no_feedback,
            resume: self.resume,
            jobs: jobs_or_cores(self.jobs),
            out: self.out.clone(),
        })
    }
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let junit = args.junit.as_deref();
    let request = args
        .request()
        .map_err(|failure| record_in_junit(junit, failure))?;
    create_output_folder(&args.out).map_err(|failure| record_in_junit(junit, failure))?;
    let stop = signals::defer();
    let on_damaged = &mut |error: &_| note!("warning: passing over a campaign: {error}");
    let mut campaign = OpenCampaign::new(request, on_damaged).map_err(|error| match error {
        // Leave the JUnit file alone: it may belong to the process that is running this campaign.
        CampaignError::InUse(_) => error.into(),
        error => record_in_junit(junit, error),
    })?;
    begin_junit(junit)?;
    if args.shard.is_some() && args.source.seed.is_none() && !args.resume {
        note!("warning: --shard without --seed draws a seed, but all shards need the same one");
    }
    let resumption = campaign.resumption().map(|found| resumption_text(&found));
    if let Some(text) = &resumption {
        note!("{text}");
    }
    let ended = match with_build_progress(|progress| campaign.build(&stop, progress)) {
        Ok(true) => fuzz(&mut campaign, &stop, resumption.is_some()),
        Ok(false) => Ok(()),
        Err(error) if error.is_bad_input() => return Err(record_in_junit(junit, error)),
        Err(error) => Err(error.into()),
    };

    // Write every output, even if an earlier one fails. The files go first, since stdout may block.
    let account = campaign.account();
    let mut written = write_junit(junit, || campaign_junit(&account));
    written = written.and(write_errata_profile(&account, &args.out));
    if campaign.counts_rtl_coverage() {
        let coverage = account.whole.summary.stats.rtl_coverage.to_dat_file();
        written =
            written.and(write_file(&args.out.join("coverage.dat"), coverage).map_err(Into::into));
    }
    let printed = print_account(&account, args.json, None);
    ended
        .and(written)
        .and(printed)
        .and_then(|()| outcome_of(&account))
}

/// Announces the campaign, and runs it with a progress display.
fn fuzz(campaign: &mut OpenCampaign, stop: &Stop, is_resumed: bool) -> Result<(), Failure> {
    let state = campaign.state();
    match state.limit_reached().filter(|_| is_resumed) {
        Some(limit) => note!("{}", nothing_left_text(limit)),
        None => note!("fuzzing {}", state.title()),
    }
    let progress = &mut CampaignProgress::new(&state.settings);
    block_on(campaign.run(progress, stop))
}
