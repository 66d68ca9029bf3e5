//! Profiles, findings and campaigns that release 8820027 stored are still read in full.
//!
//! The fixture `campaign/` is the output of `fuzz --soc short.toml --target model --fault n2
//! --seed 5 --programs 3`, without the files that hartfuzz never reads.

use std::fs;

use serde_json::Value;

use crate::common::*;

/// The folder name of the one finding in the release's stored campaign.
const FINDING: &str = "trap-5-0";

/// Copies the release's campaign, with its one finding, to the folder `out`.
pub fn copy_campaign(dir: &Workdir, out: &str) {
    let finding = ["finding.json", "program.json"].map(|name| format!("{FINDING}/{name}"));
    for name in finding
        .iter()
        .map(String::as_str)
        .chain(["campaign-5.json"])
    {
        let text = fs::read_to_string(release::fixture("campaign").join(name)).unwrap();
        dir.write(&format!("{out}/{name}"), &text);
    }
}

/// The parsed JSON file `name` of `tests/fixtures/release`.
fn json_fixture(name: &str) -> Value {
    serde_json::from_slice(&fs::read(release::fixture(name)).unwrap()).unwrap()
}

/// Checks that `current` has every value of `released`. Its objects may have further fields.
#[track_caller]
fn assert_contains(current: &Value, released: &Value, path: &str) {
    match released {
        Value::Object(fields) => {
            for (key, field) in fields {
                assert_contains(&current[key], field, &format!("{path}.{key}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(
                current.as_array().map(Vec::len),
                Some(items.len()),
                "{path}"
            );
            for (index, item) in items.iter().enumerate() {
                assert_contains(&current[index], item, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(current, released, "{path}"),
    }
}

#[test]
fn every_key_of_a_profile_keeps_its_meaning() {
    let dir = Workdir::new();
    fs::copy(
        release::fixture("every-key.toml"),
        dir.path("every-key.toml"),
    )
    .unwrap();
    dir.json(
        "fuzz --soc every-key.toml --target model --seed 1 --programs 1 --out out",
        0,
    );
    // A campaign stores the profile as hartfuzz understood it.
    let campaign: Value = serde_json::from_str(&dir.read("out/campaign-1.json")).unwrap();
    assert_contains(
        &campaign["setup"]["soc"],
        &json_fixture("every-key.json"),
        "soc",
    );
}

#[test]
fn a_finding_replays_with_its_fault_only_and_reduces() {
    let dir = Workdir::new();
    copy_campaign(&dir, "out");
    let record = json_fixture(&format!("campaign/{FINDING}/finding.json"));
    let replayed = &dir.json("replay out", 1)["findings"][0];
    for field in ["kind", "summary", "timing_seed"] {
        assert_eq!(replayed[field], record[field]);
    }
    dir.expect("replay out --stock --runs 5", 0, &["0 of 5 reproduced"]);

    let reduced = dir.json("reduce out --runs 5", 1);
    assert!(10 * number(&reduced, "instructions_after") < number(&reduced, "instructions_before"));
    dir.expect(
        &format!("replay {}", reduced["path"]),
        1,
        &["1 of 1 reproduced"],
    );
}

#[test]
fn findings_made_on_rtl_run_clean_on_the_model() {
    for name in ["finding-v1", "reduced-v1"] {
        let mut command = Workdir::new().command("replay --target model --runs 3");
        command.arg(name).current_dir(repo_path("tests/fixtures"));
        expect(&mut command, 0, &["0 of 3 reproduced"]);
    }
}

#[test]
fn a_campaign_is_reported_as_the_release_reported_it() {
    let dir = Workdir::new();
    copy_campaign(&dir, "out");
    let report = dir.json("report out --junit junit.xml", 0);
    assert_contains(&report, &json_fixture("report.json"), "report");
    assert!(dir.read("out/report.html").contains(FINDING));
    assert!(dir.read("junit.xml").contains("<failure"));
}

#[test]
fn a_campaign_resumes_under_the_command_line_that_began_it() {
    let dir = Workdir::new();
    copy_campaign(&dir, "out");
    fs::copy(release::fixture("short.toml"), dir.path("short.toml")).unwrap();
    let line =
        "fuzz --soc short.toml --target model --fault n2 --seed 5 --resume --programs 30 --out out";
    assert_eq!(number(&dir.json(line, 1), "programs"), 30);
}

#[test]
fn a_campaign_resumes_to_the_results_of_an_uninterrupted_one() {
    let dir = Workdir::new();
    copy_campaign(&dir, "out");
    fs::copy(release::fixture("short.toml"), dir.path("short.toml")).unwrap();
    let resumed = dir.json("fuzz --resume --programs 30 --out out", 1);
    dir.write(
        "short.toml",
        &format!("generator = 1\n{}", dir.read("short.toml")),
    );
    let line = "fuzz --soc short.toml --target model --fault n2 --seed 5 --programs 30";
    assert_eq!(number(&resumed, "programs"), 30);
    assert_eq!(
        reproducible_fields(resumed),
        reproducible_fields(dir.json(line, 1))
    );
}
