//! A campaign's output folder: its lock against a second writer, `--resume`, and damaged files.

use std::fs;

use crate::{common::*, outputs::*, stops::BackgroundCommand};

/// Damages `file` by cutting it to its first 100 bytes.
fn truncate_file(dir: &Workdir, file: &str) {
    dir.write(file, &dir.read(file)[..100]);
}

#[test]
fn a_folder_has_one_writer_or_one_for_each_shard() {
    let dir = Workdir::new();
    write_profile(&dir, "");
    let line = |options| format!("fuzz {MODEL} --seed 1 --junit fuzz.xml {options}");
    for (first, refused, accepted) in [
        ("--resume", ["--resume", "", "--shard 1/2"], "--out other"),
        (
            "--shard 1/2",
            ["--resume", "", "--resume --shard 1/2"],
            "--shard 2/2",
        ),
    ] {
        let running =
            BackgroundCommand::start_and_wait_for(dir.command(&line(first)), " program, ");
        for options in refused {
            dir.expect(&line(options), 2, &["another `hartfuzz fuzz` is writing"]);
        }
        assert!(dir.read("fuzz.xml").contains("has not ended"));
        dir.expect(&format!("{} --programs 4", line(accepted)), 0, &[]);
        running.end(libc::SIGKILL);
    }
    assert_report_says(&dir, "hartfuzz-out", 0, "or it was killed");
    dir.expect("fuzz --resume --shard 1/2 --programs 2", 0, &["resuming"]);
}

#[test]
fn resume_prints_its_options_and_accepts_changes_except_to_the_profile() {
    let dir = Workdir::new();
    write_profile(&dir, "");
    dir.json(&format!("fuzz {MODEL} --seed 3 --programs 4 --runs 1"), 0);
    let kept = "carrying on with: --soc core --target model --seed 3 --programs 4 --runs 1\n";
    dir.expect("fuzz --resume", 0, &[kept, "--programs is a total"]);
    let changes = [
        "new: --programs 6 --runs 3 --snapshots block --no-feedback\n",
        "no longer: --programs 4 --runs 1\n",
    ];
    let line = "fuzz --resume --programs 6 --runs 3 --snapshots block --no-feedback";
    dir.expect(line, 0, &changes);
    let summary = dir.json("fuzz --resume --programs 7", 0);
    assert_eq!(number(&summary, "runs"), 4 + 3 * 3);
    assert_eq!(summary["mix"], serde_json::json!({}));
    dir.expect("fuzz --resume --no-errata", 2, &["the profile differs"]);
}

#[test]
fn a_campaign_that_stopped_at_a_finding_resumes_with_keep_going() {
    let dir = Workdir::new();
    write_profile(&dir, "");
    let line = format!("fuzz {MODEL} --fault n2,t1 --seed 1 --stop-on-finding");
    let programs = number(&dir.json(&line, 1), "programs") + 2;
    let resume = format!("fuzz --resume --fault t1,n2 --programs {programs}");
    dir.expect(&resume, 1, &["--keep-going lifts"]);
    let summary = dir.json(&format!("{resume} --keep-going"), 1);
    assert_eq!(number(&summary, "programs"), programs);
}

#[test]
fn a_damaged_campaign_file_does_not_block_other_campaigns() {
    let dir = Workdir::new();
    write_profile(&dir, "");
    for seed in [2, 12] {
        dir.json(
            &format!("fuzz {MODEL} --seed {seed} --programs 2 --out out"),
            0,
        );
    }
    truncate_file(&dir, "out/campaign-12.json");
    let report = assert_report_says(&dir, "out", 2, "campaign-12.json is damaged");
    assert!(report["verdict"] == "incomplete" && number(&report, "programs") == 2);
    assert_report_says(&dir, "absent out/campaign-2.json", 2, "cannot read absent");

    let resume = |options| format!("fuzz --resume --programs 3 --out out {options}");
    dir.expect(
        &resume(""),
        0,
        &[
            "campaign-12.json is damaged",
            "resuming out/campaign-2.json",
        ],
    );
    dir.expect(&resume("--seed 12"), 2, &["campaign-12.json is damaged"]);
    dir.expect(&resume("--seed 1 --soc core.toml --target model"), 0, &[]);
}

/// Copies a finding stored by release 8820027 to `folder`. The model's fault `n2` reproduces it in
/// every run.
pub fn copy_finding(dir: &Workdir, folder: &str) {
    for name in ["finding.json", "program.json"] {
        let text = fs::read_to_string(release::fixture("campaign/trap-5-0").join(name)).unwrap();
        dir.write(&format!("{folder}/{name}"), &text);
    }
}

#[test]
fn a_damaged_finding_does_not_block_other_findings() {
    let dir = Workdir::new();
    for name in ["a", "b", "c", "d"] {
        copy_finding(&dir, &format!("out/{name}"));
    }
    truncate_file(&dir, "out/a/program.json");
    fs::remove_file(dir.path("out/b/finding.json")).unwrap();
    dir.write("out/d/finding.json", "{\"version\": 9}");
    let named = [
        "a/program.json is damaged",
        "cannot read out/b/finding.json",
        "version 9",
    ];

    dir.expect(
        "replay out",
        1,
        &[&named[..], &["out/c: 1 of 1", "3 not replayed"]].concat(),
    );
    // The one undamaged finding passes on the core without the fault. The status must still be 2,
    // because three findings were skipped.
    let replay = dir.json("replay out --stock --junit replay.xml", 2);
    assert_eq!(
        (
            number(&replay, "runs"),
            replay["skipped"].as_array().unwrap().len()
        ),
        (1, 3)
    );
    assert_eq!(junit_messages(&dir, "replay.xml", "error").len(), 3);
    dir.expect(
        "reduce out --runs 1",
        1,
        &[&named[..], &["out/c: from"]].concat(),
    );

    let failing = "replay out/c --target 'exec:false {elf} {signature}' --junit replay.xml";
    dir.expect(failing, 3, &[]);
    assert!(junit_messages(&dir, "replay.xml", "error")[0].contains("signature"));
}
