//! JUnit XML, as CI systems read it.

use std::fmt::Write;

use maud::html;

use crate::{campaign::Account, finding::Evidence, triage::Group};

pub struct TestCase {
    pub name: String,
    pub result: TestResult,
}

pub enum TestResult {
    Passed,
    Failed {
        message: String,
        details: String,
    },
    /// The test could not be carried out.
    Error(String),
    /// Something went untested, for this reason.
    Skipped(String),
}

/// A campaign as a suite: a failing test for each group of findings, and a skipped one for each
/// topic of its warnings.
pub fn campaign_junit(account: &Account) -> String {
    let summary = &account.whole.summary;
    let mut cases = vec![TestCase {
        name: "the campaign runs".to_owned(),
        result: match &account.errors[..] {
            [] => TestResult::Passed,
            errors => TestResult::Error(errors.join("\n")),
        },
    }];
    cases.extend(summary.groups.as_slice().iter().map(failed_case));
    for warnings in account.warnings.chunk_by(|a, b| a.topic == b.topic) {
        let sentences = Vec::from_iter(warnings.iter().map(|warning| &*warning.sentence));
        cases.push(TestCase {
            name: format!("warning: {}", warnings[0].topic),
            result: TestResult::Skipped(sentences.join("\n")),
        });
    }
    let name = format!("hartfuzz: {}", account.whole.title());
    junit(&name, Some(summary.elapsed.as_secs_f64()), &cases)
}

/// The suite of a command that has no result, because of `error`.
pub fn error_junit(error: &str) -> String {
    let case = TestCase {
        name: "the command runs".to_owned(),
        result: TestResult::Error(error.to_owned()),
    };
    junit("hartfuzz", None, &[case])
}

/// A group of findings as one failed JUnit test.
fn failed_case(group: &Group) -> TestCase {
    let first = &group.examples[0];
    let mut details = format!("{} in all. Stored:\n", group.count);
    for example in &group.examples {
        let _ = writeln!(details, "  {}", example.path.display());
    }
    let explanation = Evidence::read(&first.path).explanation.unwrap_or_default();
    TestCase {
        name: group.title(),
        result: TestResult::Failed {
            message: format!("{}: {}", first.kind, first.summary),
            details: format!("{details}\n{explanation}"),
        },
    }
}

/// The JUnit XML of one test suite called `name`, which took `seconds`.
pub fn junit(name: &str, seconds: Option<f64>, cases: &[TestCase]) -> String {
    let count =
        |wanted: fn(&TestResult) -> bool| cases.iter().filter(|c| wanted(&c.result)).count();
    let failures = count(|result| matches!(result, TestResult::Failed { .. }));
    let errors = count(|result| matches!(result, TestResult::Error(_)));
    let skipped = count(|result| matches!(result, TestResult::Skipped(_)));
    let time = seconds.map(|seconds| format!("{seconds:.3}"));
    let xml = html! {
        testsuites {
            testsuite name=(name) tests=(cases.len()) failures=(failures) errors=(errors) skipped=(skipped) time=[time] {
                @for case in cases {
                    testcase classname="hartfuzz" name=(case.name) {
                        @match &case.result {
                            TestResult::Passed => {}
                            TestResult::Failed { message, details } => failure message=(message) { (details) },
                            TestResult::Error(message) => error message=(message) {},
                            TestResult::Skipped(message) => skipped message=(message) {},
                        }
                    }
                }
            }
        }
    };
    // XML cannot represent these characters even when escaped, so they are replaced.
    let is_illegal = |c| matches!(c, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    let xml = xml.into_string().replace(is_illegal, "\u{fffd}");
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{xml}\n")
}
