//! `hartfuzz reduce`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use super::{
    each_finding::for_each_finding,
    failure::{Failure, Outcome},
    finding_args::FindingArgs,
    output::{create_output_folder, print},
    runtime::block_on,
    signals,
    values::parse_time,
};
use crate::{
    finding::{StoredFinding, find_folders},
    generate::Generator,
    program::Program,
    report::{ReduceProgress, ReductionReport, note, reductions_json},
    stop::Stop,
    triage::{ReduceLimits, default_output_folder, reduce_finding},
};

/// Shrink a finding to a few instructions that fail in the same way
///
/// Each cut is tried under many timings. The result is a finding of its own, beside the first.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hartfuzz reduce hartfuzz-out/memory-order-1-3")]
pub struct Args {
    #[command(flatten)]
    findings: FindingArgs,
    /// Spend this long on each finding at most; the build does not count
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
    let (stop, mut reports, mut printed) = (signals::defer(), Vec::new(), Ok(()));
    let skipped = for_each_finding(&folders, &stop, |folder| {
        let stored = StoredFinding::load(folder)?;
        // Skip a finding that is already reduced, unless it is the only one given.
        if folders.len() == 1 || stored.record.reduction.is_none() {
            let report = reduce(&args, &stored, folder, &stop)?;
            if !args.json && printed.is_ok() {
                printed = print(report.text());
            }
            reports.push(report);
        }
        Ok(())
    });
    if args.json {
        let out = args.out.as_ref().unwrap_or(&args.findings.path);
        printed = print(&reductions_json(&reports, &skipped.findings, out));
    }
    let outcome = skipped.outcome(reports.iter().any(ReductionReport::fails), &stop)?;
    printed.map(|()| outcome)
}

/// Reduces the one finding `stored`, which was read from `folder`.
fn reduce(
    args: &Args,
    stored: &StoredFinding,
    folder: &Path,
    stop: &Stop,
) -> Result<ReductionReport, Failure> {
    let out = args
        .out
        .clone()
        .unwrap_or_else(|| default_output_folder(folder));
    create_output_folder(&out)?;
    let generator = Generator::new(&stored.record.setup.soc).map_err(Failure::input)?;
    let target = args.findings.prepare(stored, false, stop)?;

    let before = stored.program.listed_instructions();
    note!("reducing {}: {before} test instructions", folder.display());
    let mut progress = ReduceProgress::new(before);
    let show = &mut |program: &Program| progress.show(program.listed_instructions());
    let limits = ReduceLimits {
        time: args.time,
        runs: args.runs,
        stop: stop.clone(),
    };
    let result = block_on(reduce_finding(
        stored, &generator, &target, &limits, &out, show,
    ));
    let time = progress.finish();
    Ok(ReductionReport::new(folder, stored, &result?, time))
}
