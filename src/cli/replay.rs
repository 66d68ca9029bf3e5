//! `hartfuzz replay`.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::{Failure, Outcome, block_on, finding_args::FindingArgs, print, write_file};
use crate::{
    backend::{Launcher, TargetName},
    campaign::{Extent, Replay, SEARCHED_TIMINGS, Waveform, record_waveform, replay},
    finding::Stored,
    report::{TestCase, TestResult, junit},
};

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
    let folders = args.findings.folders()?;
    let (mut entries, mut cases) = (Vec::new(), Vec::new());
    let (mut runs, mut reproduced, mut failed) = (0, 0, false);
    for folder in &folders {
        let stored = Stored::load(folder).map_err(Failure::input)?;
        let (result, waveform) = args.replay(&stored, folder)?;
        runs += u64::from(result.count.runs);
        reproduced += u64::from(result.count.reproduced);
        failed |= result.count.example.is_some();
        if !args.json {
            print(&describe(folder, &result, waveform.as_ref()))?;
        }
        let example = result.count.example.as_ref();
        cases.push(TestCase {
            name: folder.to_string_lossy().into_owned(),
            result: example.map_or(TestResult::Passed, |finding| TestResult::Failed {
                message: finding.diagnosis.summary.clone(),
                details: finding.diagnosis.details.clone(),
            }),
        });
        entries.push(json!({
            "path": folder.to_string_lossy(),
            "kind": stored.record.kind,
            "runs": result.count.runs,
            "reproduced": result.count.reproduced,
            "other_findings": result.count.other,
            "undecided": result.undecided,
            "summary": example.map(|finding| &finding.diagnosis.summary),
            "timing_seed": example.map(|finding| finding.timing_seed),
            "trace": waveform.map(|waveform| waveform_json(folder, &waveform)),
        }));
    }
    if let Some(path) = &args.junit {
        write_file(path, &junit("hartfuzz replay", None, &cases))?;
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
    fn replay(
        &self,
        stored: &Stored,
        folder: &Path,
    ) -> Result<(Replay, Option<Waveform>), Failure> {
        let (launcher, setup) = self.findings.prepare(stored, self.trace)?;
        let is_of_a_board = matches!(stored.record.setup.target.parse(), Ok(TargetName::Board(_)));
        let extent = match self.runs {
            Some(runs) => Extent::Exactly(runs),
            None if is_of_a_board || self.trace => Extent::AtMost(SEARCHED_TIMINGS),
            None => Extent::Exactly(1),
        };
        block_on(async {
            let result = replay(stored, &mut launcher.start(&setup.soc).await?, extent).await?;
            let waveform = match (&launcher, result.count.example.clone()) {
                (Launcher::Sim { soc, faults }, Some(finding)) if self.trace => {
                    let file = folder.join(TRACE_FILE);
                    Some(record_waveform(stored, finding, soc, faults, &file).await?)
                }
                _ => None,
            };
            Ok((result, waveform))
        })
    }
}

fn waveform_json(folder: &Path, waveform: &Waveform) -> Value {
    let moments = waveform.moments.iter();
    json!({
        "path": folder.join(TRACE_FILE).to_string_lossy(),
        "first_cycle": waveform.cycles.start(),
        "last_cycle": waveform.cycles.end(),
        "cycle": waveform.moments.last().map(|(cycle, _)| cycle),
        "moments": Vec::from_iter(moments.map(|(cycle, what)| json!({"cycle": cycle, "what": what}))),
    })
}

fn describe(folder: &Path, result: &Replay, waveform: Option<&Waveform>) -> String {
    let Replay { count, undecided } = result;
    let mut text = format!(
        "{}: {} of {} reproduced",
        folder.display(),
        count.reproduced,
        count.runs
    );
    if count.other > 0 {
        let _ = write!(text, ", {} failed in another way", count.other);
    }
    if *undecided > 0 {
        let _ = write!(text, ", {undecided} sections undecided");
    }
    if let Some(diagnosis) = count.example.as_ref().map(|finding| &finding.diagnosis) {
        let _ = write!(text, "\n  {}: {}", diagnosis.kind, diagnosis.summary);
    }
    if let Some(Waveform { cycles, moments }) = waveform {
        let file = folder.join(TRACE_FILE);
        let (first, last) = (cycles.start(), cycles.end());
        let _ = write!(text, "\n  {} has cycles {first} to {last}.", file.display());
        let _ = match moments.last() {
            Some((cycle, _)) => write!(text, " Look at cycle {cycle}, at {cycle}0 ns."),
            None => write!(
                text,
                " No instruction could be placed, so they are the last of the run."
            ),
        };
        for (cycle, what) in moments {
            let _ = write!(text, "\n    cycle {cycle}: {what}");
        }
    }
    text + "\n"
}
