//! `hartfuzz slurm`.

use std::{env, iter, process::Command};

use anyhow::{Context, anyhow};
use clap::{Args as _, FromArgMatches};

use super::{Failure, Outcome, create_out, fuzz, print, write_file};
use crate::backend::TargetName;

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
    fn campaign(&self) -> Result<fuzz::Args, Failure> {
        let words = iter::once("fuzz").chain(self.options.iter().map(String::as_str));
        let command = fuzz::Args::augment_args(clap::Command::new("hartfuzz slurm --"));
        let matches = command.try_get_matches_from(words);
        let campaign = matches.and_then(|matches| fuzz::Args::from_arg_matches(&matches));
        let campaign = campaign.unwrap_or_else(|error| error.exit());
        let is_board = |target: &TargetName| matches!(target, TargetName::Board(_));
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
                campaign.target.iter().any(is_board),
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

    /// All that comes from the user is one quoted command, and none of it is in an `#SBATCH` line.
    fn script(&self, campaign: &fuzz::Args, seed: u64) -> Result<String, Failure> {
        let program = env::current_exe().map_err(Failure::environment)?;
        let mut words = vec![program.to_string_lossy().into_owned(), "fuzz".to_owned()];
        words.extend_from_slice(&self.options);
        words.extend(
            campaign
                .source
                .seed
                .is_none()
                .then(|| format!("--seed={seed}")),
        );
        words.extend(
            campaign
                .jobs
                .is_none()
                .then(|| format!("--jobs={}", self.cpus)),
        );
        words.extend((!campaign.resume).then(|| "--resume".to_owned()));
        let (command, shards, cpus) = (shell_words::join(words), self.shards, self.cpus);
        Ok(format!(
            "#!/bin/sh\n#SBATCH --job-name=hartfuzz\n#SBATCH --array=0-{last}\n#SBATCH --cpus-per-task={cpus}\n\
             #SBATCH --requeue\n#SBATCH --open-mode=append\n\
             exec {command} --shard \"$SLURM_ARRAY_TASK_ID/{shards}\"\n",
            last = shards - 1
        ))
    }
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let campaign = args.campaign()?;
    let (seed, out) = (campaign.source.seed(), &campaign.out);
    let script = args.script(&campaign, seed)?;
    if args.dry_run {
        return print(&script).map(|()| Outcome::Clean);
    }
    create_out(out)?;
    let path = std::path::absolute(out.join(format!("slurm-{seed}.sh"))).map_err(Failure::input)?;
    write_file(&path, &script)?;
    let logs = out.to_string_lossy().replace('%', "%%");
    let status = Command::new("sbatch")
        .arg(format!("--output={logs}/slurm-{seed}-%a.log"))
        .args(args.wait.then_some("--wait"))
        .args(&args.sbatch)
        .arg(&path)
        .status()
        .context("cannot run `sbatch`; is this a machine of a Slurm cluster?")
        .map_err(Failure::Environment)?;
    let report = shell_words::join(["hartfuzz", "report", &out.to_string_lossy()]);
    // With --wait its status is the highest of the tasks', but 1 is also its own failure.
    let has_findings = || crate::finding::find_folders(out).is_ok();
    let outcome = match status.code() {
        Some(0) => Outcome::Clean,
        Some(1) if args.wait && has_findings() => Outcome::Found,
        _ => {
            return Err(Failure::Environment(anyhow!(
                "sbatch failed ({status}); any logs are in {}",
                out.display()
            )));
        }
    };
    print(&format!(
        "The seed is {seed}. `{report}` merges the shards, also while they run.\n"
    ))?;
    Ok(outcome)
}
