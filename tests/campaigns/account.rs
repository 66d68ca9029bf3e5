//! Tests that every output says so when a campaign failed, or tested less than it seems to have.

use std::fs;

use serde_json::{Value, json};

use crate::{common::*, folders::copy_finding, outputs::*};

/// Options that plant broken fences in the model. Each program runs once. Feedback is off, so that
/// no program depends on the results of earlier programs.
const BROKEN_FENCES: &str = "--fault rule4 --seed 1 --runs 1 --no-feedback";

#[test]
fn a_clean_campaign_has_no_warning_and_is_green() {
    let dir = Workdir::new();
    write_profile(&dir, "");
    let summary = dir.json(
        &format!("fuzz {MODEL} --seed 1 --programs 5 --out out --junit fuzz.xml"),
        0,
    );
    assert_eq!(
        [&summary["verdict"], &summary["warnings"]],
        [&json!("passed"), &json!([])]
    );
    assert_report_repeats(&dir, "out", &summary, "fuzz.xml", 0);
    dir.expect("report out", 0, &["No findings."]);
    assert!(dir.read("out/report.html").contains("class=\"good\""));
    for tag in ["error", "failure", "skipped"] {
        assert!(junit_messages(&dir, "fuzz.xml", tag).is_empty());
    }
}

#[test]
fn a_report_of_a_failed_and_a_passed_campaign_fails() {
    let dir = Workdir::new();
    let options = "--soc spike --seed 1 --target 'exec:false {elf} {signature}'";
    let summary = assert_campaign_says(&dir, options, 3, "signature");
    assert_eq!(summary["verdict"], "failed");
    // A resume with no time left runs nothing, so the campaign keeps its failure.
    let resume = "fuzz --resume --target model --time 1ns --out out";
    assert_eq!(dir.json(resume, 3)["errors"], summary["errors"]);
    dir.json(
        "fuzz --soc spike --target model --seed 2 --programs 1 --out out",
        0,
    );
    let merged = assert_report_says(&dir, "out", 3, "campaign-1.json failed");
    assert_eq!(number(&merged, "programs"), 1);
}

#[test]
fn a_failed_build_is_on_record_until_the_campaign_is_resumed() {
    let dir = Workdir::new();
    write_profile(&dir, "");
    let mut command = dir.command("fuzz --soc core.toml --programs 2 --out out --junit fuzz.xml");
    command.env("PATH", "").env_remove("HARTFUZZ_PYTHON");
    expect(
        command.env("HARTFUZZ_CACHE", dir.path("cache")),
        3,
        &["The campaign failed"],
    );
    assert_eq!(junit_messages(&dir, "fuzz.xml", "error").len(), 1);
    assert_report_says(&dir, "out", 3, "apt-get install");
    // The failed campaign ran no program, so a resume may even change its target.
    dir.expect("fuzz --resume --target model --out out", 0, &[]);
    assert_eq!(number(&dir.json("report out", 0), "programs"), 2);
}

#[test]
fn bad_input_replaces_a_passing_junit_file_and_leaves_no_campaign() {
    let dir = Workdir::new();
    for (line, cause) in [
        ("fuzz --soc absent", "absent"),
        ("fuzz --target model --fault absent", "no fault"),
        ("report", "holds no campaign"),
        ("replay hartfuzz-out", "holds no finding"),
    ] {
        dir.write("result.xml", "<testsuites/>");
        dir.expect(&format!("{line} --junit result.xml"), 2, &[cause]);
        assert!(junit_messages(&dir, "result.xml", "error")[0].contains(cause));
    }
}

#[test]
fn waived_runs_are_a_warning_with_their_share_and_status_3_if_they_are_all() {
    let dir = Workdir::new();
    let options = format!("{MODEL} {BROKEN_FENCES} --programs 200");
    write_profile(&dir, "errata = []");
    let unwaived = dir.json(&format!("fuzz {options} --out found"), 1);
    let failures = finding_count(&unwaived);

    let waiver = |kind| format!("[[errata]]\nname = 'any-{kind}'\nwaive.kind = '{kind}'\n");
    let kinds = ["state", "memory-order", "interrupt", "trap", "hang"];
    write_profile(&dir, &kinds.map(waiver).concat());
    let summary = assert_campaign_says(&dir, &options, 0, &format!("{failures} of 200 runs ("));
    assert_eq!(number(&summary, "waived_runs"), failures);
    assert!(number(&summary, "instructions") < number(&unwaived, "instructions"));

    // Run a shard of just one program, which is known to fail, so that every run is waived.
    let index = dir.findings("found")[0]
        .rsplit('-')
        .next()
        .unwrap()
        .to_owned();
    let line = format!("fuzz {options} --shard {index}/200 --out all");
    dir.expect(&line, 3, &["1 of 1 runs (100%)", "Nothing was checked"]);
    let report = assert_report_says(&dir, "all", 3, "nothing was checked");
    assert_eq!(report["verdict"], "nothing-checked");
}

#[test]
fn a_replay_whose_failure_is_waived_does_not_pass() {
    let dir = Workdir::new();
    copy_finding(&dir, "finding");
    let mut record: Value = serde_json::from_str(&dir.read("finding/finding.json")).unwrap();
    record["soc"]["errata"] = json!([{"name": "known", "waive": {"kind": "trap"}}]);
    dir.write("finding/finding.json", &record.to_string());
    let words = "1 unchecked after a waived failure";
    dir.expect("replay finding --junit replay.xml", 0, &[words]);
    assert!(junit_messages(&dir, "replay.xml", "skipped")[0].contains(words));
}

#[test]
fn a_campaign_without_races_says_so() {
    let dir = Workdir::new();
    for (keys, cause) in [("weights.races = 0", "off"), ("harts = 1", "one hart")] {
        dir.profile("spike", &format!("weights.length = 0.05\n{keys}"));
        let options = format!("{MODEL} --programs 2");
        let summary = assert_campaign_says(&dir, &options, 0, "no race was tested");
        assert!(warnings(&summary)[0].ends_with(cause));
    }
}

#[test]
fn extensions_that_are_not_tested_are_listed() {
    let dir = Workdir::new();
    dir.profile(
        "spike",
        "isa = 'rv64gcv_zfh_xmine1p0'\nweights.length = 0.05",
    );
    let options = format!("{MODEL} --seed 1 --programs 2");
    let summary = assert_campaign_says(&dir, &options, 0, "not tested: v, xmine, zfh");
    assert_eq!(summary["untested_extensions"], json!(["v", "xmine", "zfh"]));
    dir.expect(
        "fuzz --resume --programs 3 --out out",
        0,
        &["v, xmine, zfh"],
    );
}

#[test]
fn undecided_checks_empty_coverage_and_lost_boards_each_give_a_warning() {
    let dir = Workdir::new();
    write_profile(&dir, "");
    dir.json(&format!("fuzz {MODEL} --seed 1 --programs 2 --out out"), 0);
    let stored: Value = serde_json::from_str(&dir.read("out/campaign-1.json")).unwrap();
    for (field, value, words) in [
        ("effort/tally/undecided", json!(1), "budget ran out"),
        (
            "effort/tally/coverage/points",
            json!([]),
            "no checked load read",
        ),
        (
            "lost_boards",
            json!(["udp://127.0.0.2: no answer"]),
            "lost udp:",
        ),
    ] {
        let mut edited = stored.clone();
        *edited["summary"].pointer_mut(&format!("/{field}")).unwrap() = value;
        dir.write("out/campaign-1.json", &edited.to_string());
        assert_report_says(&dir, "out", 0, words);
    }
}

#[test]
fn no_program_counts_twice_and_no_finding_is_dropped() {
    let dir = Workdir::new();
    write_profile(&dir, "");
    let fuzz = |options: &str, status| {
        dir.json(&format!("fuzz {MODEL} {BROKEN_FENCES} {options}"), status)
    };
    let whole = fuzz("--programs 200 --out whole", 1);
    fs::create_dir(dir.path("copy")).unwrap();
    fs::copy(
        dir.path("whole/campaign-1.json"),
        dir.path("copy/campaign-1.json"),
    )
    .unwrap();
    let first = fuzz("--programs 200 --stop-on-finding --out first", 1);
    for paths in ["whole copy", "first whole", "copy first whole"] {
        let merged = assert_report_says(&dir, paths, 0, "ran more than once");
        for field in ["programs", "runs", "instructions"] {
            assert_eq!(merged[field], whole[field], "{paths}");
        }
        assert_eq!(finding_count(&merged), finding_count(&whole));
    }

    // Run a shard that has more programs than the campaign `first` and shares program 0 with it,
    // but lacks the program that failed there. The merged report must take its counts from the
    // shard, and still keep the finding of `first`.
    let index = number(&first, "programs") - 1;
    let mut longer = dir.command(&format!("fuzz {MODEL} {BROKEN_FENCES} --out longer"));
    longer.args([
        "--shard=0/1000",
        &format!("--programs={}", 1000 * (index + 2)),
    ]);
    assert!(longer.output().unwrap().status.code() < Some(2));
    let merged = assert_report_says(&dir, "first longer", 0, "the counts of first");
    assert!(number(&merged, "programs") == index + 2 && finding_count(&merged) > 0);

    // Programs that ran on a core without the fault do not duplicate the same programs on the
    // faulty core, so the report counts both.
    dir.json(
        &format!("fuzz {MODEL} --seed 1 --programs 3 --out sound"),
        0,
    );
    assert_eq!(number(&dir.json("report whole sound", 0), "programs"), 203);
}
