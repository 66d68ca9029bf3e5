//! What `hartfuzz replay` prints.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{
    format::{SkippedJson, to_json},
    junit::{TestCase, TestResult, junit},
};
use crate::{
    finding::Kind,
    triage::{Replay, Waveform},
};

/// The replays of all findings so far. It serializes as the object that `replay --json` prints.
#[derive(Default, Serialize)]
pub struct ReplayReport {
    /// The number of runs, over all findings.
    runs: u64,
    /// The runs that failed as their stored finding does, over all findings.
    reproduced: u64,
    findings: Vec<FindingJson>,
    skipped: Vec<SkippedJson>,
    #[serde(skip)]
    test_cases: Vec<TestCase>,
}

/// The result of replaying one stored finding.
#[derive(Serialize)]
struct FindingJson {
    path: String,
    kind: Kind,
    runs: u32,
    /// The runs that ended in a finding of the stored kind.
    reproduced: u32,
    /// The runs that ended in a finding of another kind.
    other_findings: u32,
    /// The sections on which the memory-model checker ran out of budget.
    undecided: u64,
    /// The runs whose check ended at a failure that an erratum waives.
    waived_runs: u32,
    /// The failure that the replay showed, in one line. `None` if no run failed.
    summary: Option<String>,
    /// The timing seed of the failing run that `summary` describes.
    timing_seed: Option<u32>,
    /// The waveform of the failure, if one was recorded.
    trace: Option<WaveformJson>,
}

#[derive(Serialize)]
struct WaveformJson {
    path: String,
    first_cycle: u64,
    last_cycle: u64,
    /// The cycle to look at first.
    cycle: Option<u64>,
    /// What happens at which cycle, in order.
    moments: Vec<EventJson>,
}

/// Something that happens at one cycle of a recorded waveform.
#[derive(Serialize)]
struct EventJson {
    cycle: u64,
    /// What happens at the cycle, in words.
    what: String,
}

impl ReplayReport {
    /// Adds the replay of the finding in `folder`, and gives its lines for the terminal.
    pub fn add(
        &mut self,
        folder: &Path,
        kind: Kind,
        replay: &Replay,
        waveform: Option<&Waveform>,
    ) -> String {
        let (counts, example) = (&replay.counts, replay.counts.example.as_ref());
        self.runs += u64::from(counts.runs);
        self.reproduced += u64::from(counts.reproduced);
        let text = describe(folder, replay, waveform);
        let passed = match replay.waived_runs > 0 || replay.undecided > 0 {
            true => TestResult::Skipped(text.trim_end().to_owned()),
            false => TestResult::Passed,
        };
        self.test_cases.push(TestCase {
            name: folder.display().to_string(),
            result: example.map_or(passed, |finding| TestResult::Failed {
                message: finding.diagnosis.summary.clone(),
                details: finding.diagnosis.details.clone(),
            }),
        });
        self.findings.push(FindingJson {
            path: folder.display().to_string(),
            kind,
            runs: counts.runs,
            reproduced: counts.reproduced,
            other_findings: counts.other_kinds,
            undecided: replay.undecided,
            waived_runs: replay.waived_runs,
            summary: example.map(|finding| finding.diagnosis.summary.clone()),
            timing_seed: example.map(|finding| finding.timing_seed),
            trace: waveform.map(WaveformJson::new),
        });
        text
    }

    /// Adds findings that were not replayed, each with the cause.
    pub fn add_skipped(&mut self, findings: &[(PathBuf, String)]) {
        self.skipped.extend(findings.iter().map(SkippedJson::new));
        self.test_cases
            .extend(findings.iter().map(|(folder, cause)| TestCase {
                name: folder.display().to_string(),
                result: TestResult::Error(cause.clone()),
            }));
    }

    /// Whether any run failed, in the stored way or in another.
    pub fn has_failures(&self) -> bool {
        let mut findings = self.findings.iter();
        findings.any(|finding| finding.reproduced + finding.other_findings > 0)
    }

    /// The line that sums up several findings. It is empty for a single one.
    pub fn total_text(&self) -> String {
        let total = format!("in all: {} of {} reproduced", self.reproduced, self.runs);
        match (self.findings.len(), self.skipped.len()) {
            (0, _) | (1, 0) => String::new(),
            (_, 0) => format!("{total}\n"),
            (_, skipped) => format!("{total}, and {skipped} not replayed\n"),
        }
    }

    pub fn json(&self) -> String {
        to_json(self)
    }

    pub fn junit(&self) -> String {
        junit("hartfuzz replay", None, &self.test_cases)
    }
}

impl WaveformJson {
    fn new(waveform: &Waveform) -> Self {
        let events = waveform.events.iter().cloned();
        Self {
            path: waveform.file.display().to_string(),
            first_cycle: *waveform.cycles.start(),
            last_cycle: *waveform.cycles.end(),
            cycle: waveform.events.last().map(|&(cycle, _)| cycle),
            moments: events
                .map(|(cycle, what)| EventJson { cycle, what })
                .collect(),
        }
    }
}

/// The terminal's lines on the replay of the finding in `folder`, and on its waveform.
fn describe(folder: &Path, replay: &Replay, waveform: Option<&Waveform>) -> String {
    let Replay {
        counts,
        undecided,
        waived_runs,
    } = replay;
    let mut text = format!(
        "{}: {} of {} reproduced",
        folder.display(),
        counts.reproduced,
        counts.runs
    );
    if counts.other_kinds > 0 {
        let _ = write!(text, ", {} failed in another way", counts.other_kinds);
    }
    if *waived_runs > 0 {
        let _ = write!(text, ", {waived_runs} unchecked after a waived failure");
    }
    if *undecided > 0 {
        let _ = write!(text, ", {undecided} sections undecided");
    }
    if let Some(diagnosis) = counts.example.as_ref().map(|finding| &finding.diagnosis) {
        let _ = write!(text, "\n  {}: {}", diagnosis.kind, diagnosis.summary);
    }
    if let Some(Waveform {
        file,
        cycles,
        events,
    }) = waveform
    {
        let (first, last) = (cycles.start(), cycles.end());
        let _ = write!(text, "\n  {} has cycles {first} to {last}.", file.display());
        let _ = match events.last() {
            Some((cycle, _)) => write!(text, " Look at cycle {cycle}, at {cycle}0 ns."),
            None => write!(
                text,
                " No instruction could be placed, so they are the last of the run."
            ),
        };
        for (cycle, what) in events {
            let _ = write!(text, "\n    cycle {cycle}: {what}");
        }
    }
    text + "\n"
}
