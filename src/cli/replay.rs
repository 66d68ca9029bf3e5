//! `hartfuzz replay`.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{
    Failure, Outcome, block_on, print,
    target_args::{BoardArgs, CoreArgs, prepare},
};
use crate::{
    campaign::{Replay, replay},
    finding::{Setup, Stored, find_folders},
    target::TargetName,
};

/// Run findings again, and say how often each comes back
///
/// A finding runs on the core that it was found on, with its planted fault or its --rtl files,
/// unless --rtl, --fault or --stock names another.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hartfuzz replay hartfuzz-out --rtl my_fixed_core.v --runs 20")]
pub struct Args {
    /// A finding's folder, or a folder of findings
    path: PathBuf,
    /// Where they run, as for `fuzz` [default: model if found there, or else sim]
    #[arg(long)]
    target: Option<TargetName>,
    #[command(flatten)]
    core: CoreArgs,
    #[command(flatten)]
    board: BoardArgs,
    /// Run on the packaged core as it is
    #[arg(long, conflicts_with_all = ["rtl", "fault"])]
    stock: bool,
    /// Runs of each finding: the first with its stored timing seed, the others with new ones
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let folders = find_folders(&args.path).map_err(Failure::input)?;
    let mut entries = Vec::new();
    let (mut runs, mut reproduced, mut failed) = (0, 0, false);
    for folder in &folders {
        let stored = Stored::load(folder).map_err(Failure::input)?;
        let result = args.replay(&stored)?;
        runs += u64::from(result.runs);
        reproduced += u64::from(result.reproduced);
        failed |= result.example.is_some();
        if !args.json {
            print(&describe(folder, &result))?;
        }
        entries.push(json!({
            "path": folder.to_string_lossy(),
            "kind": stored.record.kind,
            "runs": result.runs,
            "reproduced": result.reproduced,
            "other_findings": result.other,
            "undecided": result.undecided,
            "summary": result.example.map(|diagnosis| diagnosis.summary),
        }));
    }
    if args.json {
        print(&format!(
            "{:#}\n",
            json!({ "runs": runs, "reproduced": reproduced, "findings": entries })
        ))?;
    } else if folders.len() > 1 {
        print(&format!("in all: {reproduced} of {runs} reproduced\n"))?;
    }
    Ok(if failed {
        Outcome::Found
    } else {
        Outcome::Clean
    })
}

impl Args {
    fn replay(&self, stored: &Stored) -> Result<Replay, Failure> {
        let found_on = &stored.record.setup;
        let target = self.target_for(found_on)?;
        let as_found = target == TargetName::Sim && !self.stock && self.core == CoreArgs::default();
        let core = match as_found {
            true => CoreArgs {
                rtl: found_on.rtl.clone(),
                fault: found_on.fault.clone(),
            },
            false => self.core.clone(),
        };
        let (launcher, setup) = prepare(found_on.soc.clone(), &target, &core, &self.board)?;
        if as_found && found_on.rtl_hash.is_some() && setup.rtl_hash != found_on.rtl_hash {
            eprintln!("note: the RTL has changed since this was found");
        }
        block_on(async {
            let mut target = launcher.start(&setup.soc).await?;
            Ok(replay(stored, &mut target, self.runs).await?)
        })
    }

    /// A finding may be someone else's, so neither its command nor its board's address is used unasked.
    fn target_for(&self, found_on: &Setup) -> Result<TargetName, Failure> {
        match (&self.target, found_on.target.parse()) {
            (Some(target), _) => Ok(target.clone()),
            (None, Ok(TargetName::Model)) if self.core == CoreArgs::default() => {
                Ok(TargetName::Model)
            }
            (None, Ok(TargetName::Exec(_))) => Err(Failure::input(anyhow::anyhow!(
                "this was found on `{}`; pass --target to say what to run it on",
                found_on.target
            ))),
            (None, _) => Ok(TargetName::Sim),
        }
    }
}

fn describe(folder: &Path, result: &Replay) -> String {
    let mut text = format!(
        "{}: {} of {} reproduced",
        folder.display(),
        result.reproduced,
        result.runs
    );
    if result.other > 0 {
        text += &format!(", {} failed in another way", result.other);
    }
    if result.undecided > 0 {
        text += &format!(", {} sections undecided", result.undecided);
    }
    if let Some(diagnosis) = &result.example {
        text += &format!("\n  {}: {}", diagnosis.kind, diagnosis.summary);
    }
    text + "\n"
}
