//! `hartfuzz slurm`.

use std::iter;

use anyhow::anyhow;
use clap::{Args as _, FromArgMatches};

use super::{
    failure::{Failure, Outcome},
    fuzz,
    output::{create_output_folder, print},
    verbosity::Verbosity,
};
use crate::{backend::TargetName, campaign::slurm::JobArray, report::write_file};

/// Submit a campaign to Slurm, as an array of shards
///
/// The nodes need this binary, this folder and --out at the same paths. A task that is requeued goes on
/// where it was. `hartfuzz report` merges the results.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  hartfuzz slurm --shards 16 --cpus 8 --sbatch=--partition=night -- --time 8h --out night"
)]
pub struct Args {
    /// The tasks of the array
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    shards: u32,
    /// The cores of each task
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1024))]
    cpus: u16,
    /// An option for sbatch, such as --time=9:00:00 (may be repeated)
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    /// Return only when all tasks have ended
    #[arg(long)]
    wait: bool,
    /// Print the script, and submit nothing
    #[arg(long)]
    dry_run: bool,
    /// The options of `fuzz`
    #[arg(last = true, value_name = "FUZZ_OPTIONS")]
    options: Vec<String>,
}

impl Args {
    /// Parses the options of `fuzz`, and refuses those that do not suit an array.
    fn fuzz_args(&self) -> Result<fuzz::Args, Failure> {
        let words = iter::once("fuzz").chain(self.options.iter().map(String::as_str));
        let command = fuzz::Args::augment_args(clap::Command::new("hartfuzz slurm --"));
        let matches = Verbosity::augment_args(command).try_get_matches_from(words);
        let campaign = matches.and_then(|matches| fuzz::Args::from_arg_matches(&matches));
        let campaign = campaign.unwrap_or_else(|error| error.exit());
        let is_single_device = |target: &TargetName| target.capabilities().single_device;
        let refusals = [
            (
                campaign.shard.is_some(),
                "leave out --shard: --shards sets it",
            ),
            (
                campaign.junit.is_some(),
                "leave out --junit: `hartfuzz report` writes one for all shards",
            ),
            (
                campaign.target.iter().any(is_single_device),
                "shards cannot share a board: give all boards to one `fuzz`",
            ),
            (
                campaign.resume && campaign.source.seed.is_none(),
                "--resume needs the --seed of the array",
            ),
        ];
        match refusals.into_iter().find(|&(applies, _)| applies) {
            Some((_, cause)) => Err(Failure::Input(anyhow!(cause))),
            None => campaign.source.profile().map(|_| campaign),
        }
    }

    /// The `fuzz` options for each task: the user's, plus `--seed`, `--jobs` and `--resume` if they
    /// are missing.
    fn task_options(&self, campaign: &fuzz::Args, seed: u64) -> Vec<String> {
        let added = [
            campaign
                .source
                .seed
                .is_none()
                .then(|| format!("--seed={seed}")),
            campaign
                .jobs
                .is_none()
                .then(|| format!("--jobs={}", self.cpus)),
            (!campaign.resume).then(|| "--resume".to_owned()),
        ];
        let given = self.options.iter().cloned();
        given.chain(added.into_iter().flatten()).collect()
    }
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let campaign = args.fuzz_args()?;
    let (seed, out) = (campaign.source.seed_or_random(), &campaign.out);
    let array = JobArray {
        shards: args.shards,
        cpus_per_task: args.cpus,
        seed,
        fuzz_options: args.task_options(&campaign, seed),
        out,
    };
    let script = array.script()?;
    if args.dry_run {
        return print(&script).map(|()| Outcome::Clean);
    }
    create_output_folder(out)?;
    let path = std::path::absolute(out.join(format!("slurm-{seed}.sh"))).map_err(Failure::input)?;
    write_file(&path, &script)?;
    let has_findings = array.submit(&path, &args.sbatch, args.wait)?;
    let report = shell_words::join(["hartfuzz", "report", &out.to_string_lossy()]);
    print(&format!(
        "The seed is {seed}. `{report}` merges the shards, also while they run.\n"
    ))?;
    Ok(Outcome::found_if(has_findings))
}
