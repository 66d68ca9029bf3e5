//! What `hartfuzz run` prints.

use std::path::Path;

use serde::Serialize;

use super::{
    format::{SkippedJson, to_json},
    junit::{TestCase, TestResult, junit},
};
use crate::runner::suite::FileResult;

/// The results of all files so far. It serializes as the object that `run --json` prints.
#[derive(Default, Serialize)]
pub struct SuiteReport {
    /// The number of runs, over all files.
    runs: u64,
    /// The number of runs that failed, over all files.
    failed: u64,
    files: Vec<FileJson>,
    skipped: Vec<SkippedJson>,
    #[serde(skip)]
    test_cases: Vec<TestCase>,
}

/// The result of running one test file.
#[derive(Serialize)]
struct FileJson {
    path: String,
    runs: u32,
    /// The number of the file's runs that failed.
    failed: u32,
    /// What the first failing run wrote to `tohost`, if anything.
    tohost: Option<u64>,
    /// The first failure, in words.
    summary: Option<String>,
}

impl SuiteReport {
    /// Adds the result of a file, and gives its line for the terminal.
    pub fn add(&mut self, path: &Path, result: &FileResult) -> String {
        let (path, &FileResult { runs, failed, .. }) = (path.display().to_string(), result);
        let summary = result.first_failure.as_ref().map(ToString::to_string);
        let (text, outcome) = match summary.clone() {
            None => (format!("passed {runs} of {runs} runs"), TestResult::Passed),
            Some(message) => {
                let details = format!("FAILED {failed} of {runs} runs: {message}");
                (details.clone(), TestResult::Failed { message, details })
            }
        };
        self.runs += u64::from(runs);
        self.failed += u64::from(failed);
        self.test_cases.push(TestCase {
            name: path.clone(),
            result: outcome,
        });
        let line = format!("{path}: {text}\n");
        let tohost = result
            .first_failure
            .as_ref()
            .and_then(|first| first.run.tohost);
        self.files.push(FileJson {
            path,
            runs,
            failed,
            tohost,
            summary,
        });
        line
    }

    /// Adds a file that was not run.
    pub fn add_skipped(&mut self, path: &Path, cause: &str) {
        self.skipped
            .push(SkippedJson::new(&(path.to_owned(), cause.to_owned())));
        self.test_cases.push(TestCase {
            name: path.display().to_string(),
            result: TestResult::Error(cause.to_owned()),
        });
    }

    pub fn has_failures(&self) -> bool {
        self.failed > 0
    }

    /// The line that sums up several files. It is empty for a single one.
    pub fn total_text(&self) -> String {
        let failed = self.files.iter().filter(|file| file.failed > 0).count();
        let total = format!(
            "in all: {} passed, {failed} failed",
            self.files.len() - failed
        );
        match (self.test_cases.len(), self.skipped.len()) {
            (..=1, _) => String::new(),
            (_, 0) => format!("{total}\n"),
            (_, skipped) => format!("{total}, {skipped} not run\n"),
        }
    }

    pub fn json(&self) -> String {
        to_json(self)
    }

    pub fn junit(&self) -> String {
        junit("hartfuzz run", None, &self.test_cases)
    }
}
