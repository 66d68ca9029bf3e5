//! `hartfuzz replay`.

use std::path::PathBuf;

use super::{
    each_finding::for_each_finding,
    failure::{Failure, Outcome},
    finding_args::FindingArgs,
    output::{begin_junit, print, record_in_junit, write_junit},
    runtime::block_on,
    signals,
};
use crate::{
    finding::{StoredFinding, find_folders},
    report::ReplayReport,
    triage::replay_finding,
};

/// The name of the waveform that `--trace` writes in the finding's folder.
const TRACE_FILE: &str = "trace.fst";

/// Run findings again, and say how often each comes back
///
/// A finding runs on the core that it was found on, with its planted fault or its --rtl files,
/// unless --rtl, --fault or --stock names another.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  hartfuzz replay hartfuzz-out --rtl my_fixed_core.v --runs 20\n  hartfuzz replay hartfuzz-out/state-1-7-reduced --trace"
)]
pub struct Args {
    #[command(flatten)]
    findings: FindingArgs,
    /// Runs of each finding: the first with its stored timing seed, the others with new ones
    /// [default: 1; for a board's finding or a trace, up to 200 until it is back]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    runs: Option<u32>,
    /// Write the cycles round the failure to trace.fst in the finding's folder
    #[arg(long)]
    trace: bool,
    /// Write the result there as JUnit XML, with a test for each finding
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Outcome, Failure> {
    let junit = args.junit.as_deref();
    begin_junit(junit)?;
    let folders =
        find_folders(&args.findings.path).map_err(|error| record_in_junit(junit, error))?;
    let (stop, mut report, mut printed) = (signals::defer(), ReplayReport::default(), Ok(()));
    let skipped = for_each_finding(&folders, &stop, |folder| {
        let stored = StoredFinding::load(folder)?;
        let target = args.findings.prepare(&stored, args.trace, &stop)?;
        let trace_file = args.trace.then(|| folder.join(TRACE_FILE));
        let replayed = replay_finding(&stored, &target, args.runs, trace_file.as_deref(), &stop);
        let (replay, waveform) = block_on(replayed)?;
        let text = report.add(folder, stored.record.kind, &replay, waveform.as_ref());
        if !args.json && printed.is_ok() {
            printed = print(&text);
        }
        Ok(())
    });
    report.add_skipped(&skipped.findings);
    let written = write_junit(junit, || report.junit());
    let printed = printed.and(print(&match args.json {
        true => report.json(),
        false => report.total_text(),
    }));
    let outcome = skipped.outcome(report.has_failures(), &stop)?;
    written.and(printed).map(|()| outcome)
}
