//! What `hartfuzz reduce` prints.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde::Serialize;

use super::format::{SkippedJson, to_json};
use crate::{
    finding::{Kind, REPRODUCER_FILE, StoredFinding},
    triage::{MAX_REPLAY_RUNS, ReduceResult, Reproducer},
};

/// The result for one finding. It serializes as an entry of `findings`.
#[derive(Serialize)]
pub struct ReductionReport {
    /// The folder of the finding that was given to the reducer.
    original: String,
    /// The reduced finding's folder, or the original's if it was not reduced.
    path: String,
    kind: Kind,
    /// Whether the original finding reproduced.
    fails: bool,
    instructions_before: u64,
    instructions_after: u64,
    /// The time that the reduction took.
    seconds: f64,
    /// The facts of the reduced finding. `None` if the finding was not reduced.
    #[serde(flatten)]
    reduced: Option<ReducedJson>,
    /// The report as it is printed on a terminal.
    #[serde(skip)]
    text: String,
}

/// How a reduced program fails, and how often.
#[derive(Serialize)]
struct ReducedJson {
    /// The runs of the reduced program under new timing seeds.
    runs: u32,
    /// How many of those runs failed as the finding does.
    reproduced: u32,
    summary: String,
    reproducer: Option<ReproducerJson>,
}

/// The stand-alone assembly test that was made of a reduced finding.
#[derive(Serialize)]
struct ReproducerJson {
    path: String,
    /// The number of lines in the assembly file.
    lines: usize,
    /// How many times one run repeats the test, at most.
    rounds: u64,
    /// The runs of the reproducer on the target.
    runs: u32,
    /// How many of the runs failed as the finding does.
    failed: u32,
    /// Whether the test uses the device or the DMA master of hartfuzz's gateware.
    needs_gateware: bool,
}

/// The object that `reduce --json` prints.
#[derive(Serialize)]
struct ReductionsJson<'a> {
    #[serde(flatten)]
    overall: OverallJson<'a>,
    findings: &'a [ReductionReport],
    skipped: Vec<SkippedJson>,
}

/// The top-level JSON fields: those of the only finding, or else sums over all findings.
#[derive(Serialize)]
#[serde(untagged)]
enum OverallJson<'a> {
    /// The report on the only finding that was given.
    Only(&'a ReductionReport),
    /// The output folder, and the test instructions of all findings before and after reduction.
    Sums {
        path: String,
        instructions_before: u64,
        instructions_after: u64,
    },
}

/// What is printed for a reduced finding that has no stand-alone assembly test.
const NO_REPRODUCER: &str = "no reproducer could be made of it; `hartfuzz replay` runs it";

impl ReproducerJson {
    fn new(folder: &Path, made: &Reproducer) -> Self {
        let &Reproducer {
            rounds,
            runs,
            failed,
            needs_gateware,
            ..
        } = made;
        let (path, lines) = (
            folder.join(REPRODUCER_FILE).display().to_string(),
            made.source.lines().count(),
        );
        Self {
            path,
            lines,
            rounds,
            runs,
            failed,
            needs_gateware,
        }
    }

    /// The terminal's line on the reproducer's size and how often it failed.
    fn text(&self) -> String {
        let Self {
            lines,
            runs,
            failed,
            ..
        } = self;
        let advice = if *failed == 0 {
            ": raise its ROUNDS, or use `hartfuzz replay`"
        } else {
            ""
        };
        format!(
            "{REPRODUCER_FILE} there has {lines} lines, and failed in {failed} of {runs} runs{advice}"
        )
    }
}

impl ReductionReport {
    /// The report on the finding `stored` in `folder`, whose reduction gave `result` and took
    /// `time`.
    pub fn new(
        folder: &Path,
        stored: &StoredFinding,
        result: &ReduceResult,
        time: Duration,
    ) -> Self {
        let (original, before) = (folder.display(), stored.program.listed_instructions());
        let mut report = Self {
            original: original.to_string(),
            path: original.to_string(),
            kind: stored.record.kind,
            fails: !matches!(result, ReduceResult::NotReproduced),
            instructions_before: before,
            instructions_after: before,
            seconds: time.as_secs_f64(),
            reduced: None,
            text: String::new(),
        };
        report.text = match result {
            ReduceResult::NotReproduced => {
                format!("{original}: it did not come back in {MAX_REPLAY_RUNS} timings\n")
            }
            ReduceResult::NotReduced => {
                format!("{original}: it fails, but no part of it did in the time: raise --time\n")
            }
            ReduceResult::Reduced {
                finding,
                reduction,
                listing,
                reproducer,
                path,
            } => {
                let reproducer = reproducer
                    .as_ref()
                    .map(|made| ReproducerJson::new(path, made));
                let handover = reproducer
                    .as_ref()
                    .map_or(NO_REPRODUCER.to_owned(), ReproducerJson::text);
                let (runs, reproduced) = (reduction.runs, reduction.reproduced);
                let (kind, summary) = (finding.diagnosis.kind, &finding.diagnosis.summary);
                let (path, after) = (path.display(), finding.program.listed_instructions());
                (report.path, report.instructions_after) = (path.to_string(), after);
                report.reduced = Some(ReducedJson {
                    runs,
                    reproduced,
                    summary: summary.clone(),
                    reproducer,
                });
                let measure = match runs {
                    0 => "it was stopped before it ran under new timings".to_owned(),
                    _ => format!("{reproduced} of {runs} new timings reproduced it"),
                };
                format!(
                    "{original}: from {before} test instructions to {after}; \
                     {measure}\n\n{listing}\n{kind}: {summary}\n  {path}\n  {handover}\n"
                )
            }
        };
        report
    }

    /// Whether the finding came back.
    pub fn fails(&self) -> bool {
        self.fails
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}

/// The object that `reduce --json` prints. `out` is the folder that holds the results.
pub fn reductions_json(
    findings: &[ReductionReport],
    skipped: &[(PathBuf, String)],
    out: &Path,
) -> String {
    let overall = match findings {
        [only] => OverallJson::Only(only),
        all => OverallJson::Sums {
            path: out.display().to_string(),
            instructions_before: all.iter().map(|report| report.instructions_before).sum(),
            instructions_after: all.iter().map(|report| report.instructions_after).sum(),
        },
    };
    let skipped = skipped.iter().map(SkippedJson::new).collect();
    to_json(&ReductionsJson {
        overall,
        findings,
        skipped,
    })
}
