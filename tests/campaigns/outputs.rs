//! Helpers that check the outputs of `fuzz` and `report`: terminal text, JSON, JUnit and HTML.

use std::fs;

use serde_json::Value;

use crate::common::*;

/// Writes `core.toml`: a profile of short programs, plus the TOML in `keys`. It pins the
/// generator's version, so that later releases give the same programs.
pub fn write_profile(dir: &Workdir, keys: &str) {
    dir.profile(
        "rocket2",
        &format!("generator = 1\nweights.length = 0.05\n{keys}"),
    );
}

/// The options that run the profile of [`write_profile`] on the model, with one worker.
pub const MODEL: &str = "--soc core.toml --target model --jobs 1";

/// The warnings in a campaign's JSON summary.
pub fn warnings(summary: &Value) -> Vec<&str> {
    let sentences = summary["warnings"].as_array().unwrap().iter();
    sentences
        .map(|sentence| sentence.as_str().unwrap())
        .collect()
}

/// The messages of the JUnit file's elements called `tag`.
pub fn junit_messages(dir: &Workdir, file: &str, tag: &str) -> Vec<String> {
    let text = dir.read(file);
    let xml = roxmltree::Document::parse(&text).unwrap();
    let elements = xml.descendants().filter(|node| node.has_tag_name(tag));
    elements
        .map(|node| node.attribute("message").unwrap().to_owned())
        .collect()
}

/// Runs `report` on `paths`. Checks that its terminal text, JSON, JUnit file and HTML page all
/// contain `words`, and that none shows a clean pass. Returns the JSON.
#[track_caller]
pub fn assert_report_says(dir: &Workdir, paths: &str, status: i32, words: &str) -> Value {
    let line = format!("report {paths} --out page.html --junit report.xml");
    let text = dir.expect(&line, status, &[words]);
    assert!(!text.contains("No findings."), "{text}");
    let page = dir.read("page.html");
    assert!(
        page.contains(words) && !page.contains("class=\"good\""),
        "{page}"
    );
    assert!(status == 0 || !text.contains("No findings") && !page.contains("No findings"));
    let tag = if status == 0 { "skipped" } else { "error" };
    let messages = junit_messages(dir, "report.xml", tag);
    assert!(messages.concat().contains(words), "{messages:?}");
    let summary = dir.json(&line, status);
    assert!(warnings(&summary).concat().contains(words), "{summary}");
    summary
}

/// Checks that `report` on the folder `out` gives the same `summary` and `junit` file as `fuzz`
/// did.
#[track_caller]
pub fn assert_report_repeats(dir: &Workdir, out: &str, summary: &Value, junit: &str, status: i32) {
    let mut reported = dir.json(&format!("report {out} --junit report.xml"), status);
    for field in ["campaigns", "report"] {
        reported.as_object_mut().unwrap().remove(field);
    }
    assert_eq!(&reported, summary);
    assert_eq!(dir.read("report.xml"), dir.read(junit));
}

/// Runs `fuzz` with `options`, and checks that `report` repeats its summary and shows a warning or
/// an error that contains `words`. Returns the summary.
#[track_caller]
pub fn assert_campaign_says(dir: &Workdir, options: &str, status: i32, words: &str) -> Value {
    let _ = fs::remove_dir_all(dir.path("out"));
    let summary = dir.json(
        &format!("fuzz {options} --out out --junit fuzz.xml"),
        status,
    );
    assert_report_repeats(dir, "out", &summary, "fuzz.xml", status);
    assert_report_says(dir, "out", status, words);
    summary
}

/// The number of findings in a campaign's JSON summary, over all their groups.
pub fn finding_count(summary: &Value) -> u64 {
    let groups = summary["findings"].as_array().unwrap().iter();
    groups.map(|group| number(group, "count")).sum()
}
