//! `hartfuzz reduce`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use super::{
    failure::{Failure, Outcome},
    finding_args::FindingArgs,
    output::{create_output_folder, print},
    runtime::block_on,
    values::parse_time,
};
use crate::{
    finding::{StoredFinding, find_folders},
    generate::Generator,
    program::Program,
    report::{ReduceProgress, ReductionReport, note, reductions_json},
    triage::{default_output_folder, reduce_finding},
};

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
    let folders = find_folders(&args.findings.path)?;
    let mut reports = Vec::new();
    for folder in &folders {
        let stored = StoredFinding::load(folder)?;
        // A finding that is reduced already is reduced further only if it is named alone.
        if folders.len() == 1 || stored.record.reduction.is_none() {
            let report = reduce(&args, &stored, folder)?;
            if !args.json {
                print(report.text())?;
            }
            reports.push(report);
        }
    }
    if args.json {
        let out = args.out.as_ref().unwrap_or(&args.findings.path);
        print(&reductions_json(&reports, out))?;
    }
    Ok(Outcome::found_if(
        reports.iter().any(ReductionReport::fails),
    ))
}

fn reduce(args: &Args, stored: &StoredFinding, folder: &Path) -> Result<ReductionReport, Failure> {
    let out = args
        .out
        .clone()
        .unwrap_or_else(|| default_output_folder(folder));
    create_output_folder(&out)?;
    let generator = Generator::new(&stored.record.setup.soc).map_err(Failure::input)?;
    let target = args.findings.prepare(stored, false)?;

    let before = stored.program.listed_instructions();
    note!("reducing {}: {before} test instructions", folder.display());
    let mut progress = ReduceProgress::new(before);
    let show = &mut |program: &Program| progress.show(program.listed_instructions());
    let result = block_on(reduce_finding(
        stored, &generator, &target, args.time, args.runs, &out, show,
    ));
    let time = progress.finish();
    Ok(ReductionReport::new(folder, stored, &result?, time))
}
