//! `hartfuzz init`.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::anyhow;

use super::{
    failure::{Failure, Outcome},
    output::{create_output_folder, print},
    runtime::block_on,
    target_args::{BoardArgs, CoreArgs},
};
use crate::{
    backend::TargetName,
    probe::{self, Draft, ProbeTarget},
    profile::Profile,
    report::{InitReport, with_build_progress, write_file},
};

/// Learn a core's profile by probing the core, and try a few programs with it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hartfuzz init --soc mine.toml\n  hartfuzz init --soc mine.toml --target exec:spike --out full.toml"
)]
pub struct Args {
    /// A profile whose gaps are to be filled. What it states is kept
    #[arg(long, value_name = "FILE")]
    soc: String,
    /// Where the core runs, as for `fuzz` [default: sim]
    #[arg(long)]
    target: Option<TargetName>,
    #[command(flatten)]
    board: BoardArgs,
    #[command(flatten)]
    core: CoreArgs,
    /// Where to write the profile [default: the file of --soc]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let text = Profile::read_text(&args.soc).map_err(Failure::input)?;
    let is_built_in = Profile::built_in_names().contains(&&*args.soc.to_ascii_lowercase());
    let out = match args.out {
        Some(out) => out,
        None if is_built_in => {
            let error = anyhow!("{} is built in, so --out must name a file", args.soc);
            return Err(Failure::input(error));
        }
        None => args.soc.clone().into(),
    };
    let target = ProbeTarget {
        name: args.target.unwrap_or_default(),
        core: args.core.options(),
        link: args.board.options(),
    };
    complete_and_try(&text, &args.soc, &target, &out, args.json)
}

/// Fills in the profile in `text`, writes it to `out`, fuzzes briefly and reports.
/// `origin` names the profile in errors.
fn complete_and_try(
    text: &str,
    origin: &str,
    target: &ProbeTarget,
    out: &Path,
    json: bool,
) -> Result<Outcome, Failure> {
    let draft = Draft::parse(text, origin)?;
    let folder = out.parent().filter(|folder| *folder != Path::new(""));
    create_output_folder(folder.unwrap_or(Path::new(".")))?;
    let provisional = draft.provisional_profile()?;
    let prepared = with_build_progress(|progress| target.prepare(&provisional, progress))?;

    eprintln!("probing {} on {}", provisional.name, target.name);
    let start = Instant::now();
    let completion = block_on(probe::complete(&draft, &*prepared.launcher))?;
    let probe_time = start.elapsed();
    write_file(out, &completion.text)?;

    eprintln!("trying {}", out.display());
    let prepared = with_build_progress(|progress| target.prepare(&completion.profile, progress))?;
    let trial = block_on(probe::trial(&prepared))?;
    let report = InitReport {
        path: out,
        completion: &completion,
        trial: &trial,
        probe_time,
    };
    print(&if json { report.json() } else { report.text() })?;
    Ok(Outcome::found_if(!trial.fuzzes()))
}
