//! `hartfuzz reduce`.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::Context;
use indicatif::ProgressBar;
use serde_json::{Value, json};

use super::{
    Failure, Outcome, block_on, create_out, finding_args::FindingArgs, print,
    target_args::parse_time,
};
use crate::{
    campaign::{SEARCHED_TIMINGS, Shrunk, shrink},
    finding::Stored,
    generate::Generator,
    program::Program,
};

/// Far beyond any wait, and within what a clock can count.
const LONGEST_TIME: Duration = Duration::from_secs(1 << 30);

/// Shrink a finding to a few instructions that fail in the same way
///
/// Each cut is tried under many timings. The result is a finding of its own, beside the first.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hartfuzz reduce hartfuzz-out/memory-order-1-3")]
pub struct Args {
    #[command(flatten)]
    findings: FindingArgs,
    /// Stop cutting each finding after this long; the build does not count
    #[arg(long, value_name = "DURATION", default_value = "4m", value_parser = parse_time)]
    time: Duration,
    /// New timings under which the result is run, to see how often it fails
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// The folder for the results [default: the one that holds the finding]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let folders = args.findings.folders()?;
    let mut entries = Vec::new();
    for folder in &folders {
        let stored = Stored::load(folder).map_err(Failure::input)?;
        if folders.len() == 1 || stored.record.reduction.is_none() {
            entries.push(args.reduce(&stored, folder)?);
        }
    }
    let failed = entries.iter().any(|entry| entry["fails"] == true);
    if args.json {
        let mut summary = match &entries[..] {
            [only] => only.clone(),
            all => {
                let sum = |field| all.iter().filter_map(|e| e[field].as_u64()).sum::<u64>();
                json!({
                    "path": args.out.as_ref().unwrap_or(&args.findings.path).to_string_lossy(),
                    "instructions_before": sum("instructions_before"),
                    "instructions_after": sum("instructions_after"),
                })
            }
        };
        summary["findings"] = entries.into();
        print(&format!("{summary:#}\n"))?;
    }
    Ok(if failed {
        Outcome::Found
    } else {
        Outcome::Clean
    })
}

impl Args {
    fn reduce(&self, stored: &Stored, folder: &Path) -> Result<Value, Failure> {
        let beside = || match folder.file_name() {
            Some(name) if folder.as_os_str() != name => folder.with_file_name(""),
            Some(_) => PathBuf::from("."),
            None => folder.join(".."),
        };
        let out = self.out.clone().unwrap_or_else(beside);
        create_out(&out)?;
        let generator = Generator::new(&stored.record.setup.soc).map_err(Failure::input)?;
        let (launcher, setup) = self.findings.prepare(stored, false)?;

        let (start, before) = (Instant::now(), stored.program.listed_instructions());
        eprintln!("reducing {}: {before} test instructions", folder.display());
        let mut progress = Progress::new(start, before);
        let shrunk = block_on(async {
            let target = &mut launcher.start(&setup.soc).await?;
            let deadline = start + self.time.min(LONGEST_TIME);
            let on_progress = &mut |program: &Program| progress.show(program.listed_instructions());
            Ok(shrink(stored, &generator, target, deadline, self.runs, on_progress).await?)
        })?;
        drop(progress);

        let mut entry = json!({
            "original": folder.to_string_lossy(),
            "path": folder.to_string_lossy(),
            "kind": stored.record.kind,
            "fails": !matches!(shrunk, Shrunk::Gone),
            "instructions_before": before,
            "instructions_after": before,
            "seconds": start.elapsed().as_secs_f64(),
        });
        let text = match shrunk {
            Shrunk::Gone => format!("it did not come back in {SEARCHED_TIMINGS} timings\n"),
            Shrunk::Uncut => "it fails, but no part of it did: raise --time\n".to_owned(),
            Shrunk::Reduced(finding) => {
                let path = finding.store(&setup, &out).map_err(Failure::environment)?;
                let (reduction, test) = finding
                    .reduction
                    .as_ref()
                    .context("no reduction")
                    .map_err(Failure::Environment)?;
                entry["path"] = path.to_string_lossy().into();
                entry["instructions_after"] = finding.program.listed_instructions().into();
                entry["runs"] = reduction.runs.into();
                entry["reproduced"] = reduction.reproduced.into();
                entry["summary"] = finding.diagnosis.summary.clone().into();
                format!(
                    "from {before} test instructions to {}; {} of {} new timings reproduced it\n\n\
                     {test}\n{}: {}\n  {}\n",
                    finding.program.listed_instructions(),
                    reduction.reproduced,
                    reduction.runs,
                    finding.diagnosis.kind,
                    finding.diagnosis.summary,
                    path.display()
                )
            }
        };
        if !self.json {
            print(&format!("{}: {text}", folder.display()))?;
        }
        Ok(entry)
    }
}

/// A spinner on a terminal, and elsewhere a line whenever the program has halved.
struct Progress {
    spinner: Option<ProgressBar>,
    start: Instant,
    shown: u64,
}

impl Progress {
    fn new(start: Instant, shown: u64) -> Self {
        let spinner = io::stderr().is_terminal().then(ProgressBar::new_spinner);
        if let Some(spinner) = &spinner {
            spinner.enable_steady_tick(Duration::from_millis(200));
        }
        Self {
            spinner,
            start,
            shown,
        }
    }

    fn show(&mut self, instructions: u64) {
        let line = format!(
            "{} s: {instructions} test instructions",
            self.start.elapsed().as_secs()
        );
        if let Some(spinner) = &self.spinner {
            spinner.set_message(line);
        } else if 2 * instructions <= self.shown {
            self.shown = instructions;
            eprintln!("{line}");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(spinner) = &self.spinner {
            spinner.finish_and_clear();
        }
    }
}
