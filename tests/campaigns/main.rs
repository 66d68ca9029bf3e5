//! Tests of long campaigns on the software model of a CPU: crashes, shards, Slurm and reports.

mod account;
mod bugs;
#[path = "../common/mod.rs"]
mod common;
mod folders;
mod outputs;
mod stops;

use std::{fs, process::Command, time::Duration};

use common::*;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

/// Options of `fuzz` that run the software model with two planted faults, from a fixed seed.
const FAULTY_MODEL: &str = "--target model --fault t1,rule4 --seed 7";
/// A folder name that must be escaped in HTML, in XML and in a shell script.
const SPECIAL_CHARACTERS: &str = "<b id=\"x\">'&$(touch hacked) 100%a";

/// The name and content of each file in each subfolder of `out`, half-written findings included.
fn finding_files(dir: &Workdir, out: &str) -> Vec<(String, Vec<u8>)> {
    let mut files = Vec::new();
    for folder in fs::read_dir(dir.path(out)).unwrap().map(Result::unwrap) {
        for file in fs::read_dir(folder.path())
            .into_iter()
            .flatten()
            .map(Result::unwrap)
        {
            let name = format!("{:?} {:?}", folder.file_name(), file.file_name());
            files.push((name, fs::read(file.path()).unwrap_or_default()));
        }
    }
    files.sort();
    files
}

#[test]
fn a_campaign_that_is_killed_twenty_times_ends_like_an_uninterrupted_one() {
    let dir = Workdir::new();
    let line = |out| format!("fuzz {FAULTY_MODEL} --programs 150 --jobs 2 --resume --out {out}");
    let uninterrupted = dir.json(&line("whole"), 1);
    let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    // Scale the delay before each kill by the campaign's duration on this machine, so that the
    // kills are spread over the campaign.
    let duration = Duration::from_secs_f64(uninterrupted["seconds"].as_f64().unwrap());
    let mut killed_while_running = 0;
    for _ in 0..20 {
        let mut host = dir.spawn(&line("broken"));
        std::thread::sleep(duration.mul_f64(rng.random_range(0.0..0.25)));
        host.kill().unwrap();
        killed_while_running += u32::from(host.wait().unwrap().code().is_none());
        for finding in dir.findings("broken") {
            let files = |out| fs::read_dir(dir.path(out).join(&finding)).unwrap().count();
            assert_eq!(files("broken"), files("whole"), "{finding}");
        }
    }
    assert!(killed_while_running > 0 && !finding_files(&dir, "whole").is_empty());
    assert_eq!(
        reproducible_fields(dir.json("fuzz --resume --out broken", 1)),
        reproducible_fields(uninterrupted)
    );
    assert!(finding_files(&dir, "broken") == finding_files(&dir, "whole"));
}

#[test]
fn a_full_disk_ends_a_campaign_with_status_3_and_loses_nothing() {
    let dir = Workdir::new();
    let options = |out| format!("fuzz {FAULTY_MODEL} --programs 30 --resume --out {out}");
    let uninterrupted = dir.json(&options("whole"), 1);
    // Imitate a full disk with `ulimit -f`, which makes writes past that file size fail.
    for blocks in [0, 100] {
        let script = format!(
            "trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" {}",
            options("full")
        );
        let mut command = Command::new("sh");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_hartfuzz")]);
        expect(command.current_dir(&dir.0), 3, &["cannot write to full"]);
        assert_eq!(finding_files(&dir, "full"), []);
    }
    assert_eq!(
        reproducible_fields(dir.json(&options("full"), 1)),
        reproducible_fields(uninterrupted)
    );
    assert!(finding_files(&dir, "full") == finding_files(&dir, "whole"));
}

#[test]
fn resume_extends_a_campaign_but_refuses_another_profile_or_fault() {
    let dir = Workdir::new();
    dir.json("fuzz --target model --seed 2 --programs 7", 0);
    dir.expect("fuzz --resume --soc rocket4", 2, &["the profile differs"]);
    dir.expect(
        "fuzz --resume --fault n2",
        2,
        &["the planted fault differs"],
    );
    let extended = dir.json("fuzz --resume --programs 15", 0);
    let uninterrupted = dir.json("fuzz --target model --seed 2 --programs 15", 0);
    assert_eq!(
        reproducible_fields(extended),
        reproducible_fields(uninterrupted)
    );
    dir.expect("report", 0, &["ran more than once"]);
}

/// Checks that `report` on `folders` gives the same summary as a single `fuzz` with `options`.
#[track_caller]
fn assert_merges_to(dir: &Workdir, folders: &str, options: &str) {
    let mut merged = reproducible_fields(dir.json(&format!("report {folders}"), 0));
    for field in ["campaigns", "report"] {
        merged.as_object_mut().unwrap().remove(field);
    }
    let whole = dir.json(&format!("fuzz {options} --out whole"), 1);
    assert_eq!(merged, reproducible_fields(whole));
}

#[test]
fn shards_merge_to_the_campaign_of_one_process() {
    let dir = Workdir::new();
    let options = format!("{FAULTY_MODEL} --programs 40 --no-feedback");
    for shard in 1..=3 {
        dir.json(
            &format!("fuzz {options} --shard {shard}/3 --out {shard}"),
            1,
        );
    }
    dir.expect("report 1 3", 0, &["only 2 of the 3 shards"]);
    assert_merges_to(&dir, "3 1 2 ./1", &options);
    dir.json("fuzz --target model --programs 1 --shard 1/2 --out idle", 0);
}

#[test]
fn the_slurm_script_runs_a_shard_and_quotes_its_paths() {
    let dir = Workdir::new();
    let out = shell_words::quote(SPECIAL_CHARACTERS);
    let line =
        format!("slurm --shards 2 --dry-run -- --target model --programs 3 --json --out {out}");
    let script = dir.write("job.sh", &dir.expect(&line, 0, &["--array=0-1"]));
    let mut command = Command::new("sh");
    command
        .arg(script)
        .env("SLURM_ARRAY_TASK_ID", "1")
        .current_dir(&dir.0);
    expect(&mut command, 0, &["\"programs\": 1,", "\"shard\": \"1/2\""]);
    assert!(dir.path(SPECIAL_CHARACTERS).is_dir() && !dir.path("hacked").exists());
}

#[test]
fn a_path_stays_one_word_in_an_exec_command() {
    let dir = Workdir::new();
    let script = dir.write(
        &format!("{SPECIAL_CHARACTERS}/simulator"),
        "printf '%s\\n' \"$@\" > words",
    );
    let target = format!(
        "exec:sh {} {{elf}} +to={{signature}}",
        shell_words::quote(script.to_str().unwrap())
    );
    let mut command = dir.command("fuzz --soc spike --programs 1 --target");
    command
        .arg(target)
        .env("TMPDIR", dir.path(SPECIAL_CHARACTERS));
    expect(&mut command, 3, &["signature"]);
    let words = dir.read("words");
    assert!(
        words.lines().count() == 2 && words.lines().all(|word| word.contains(SPECIAL_CHARACTERS)),
        "{words}"
    );
    assert!(!dir.path("hacked").exists());
}

#[test]
#[ignore = "needs Slurm, as root"]
fn a_slurm_job_array_gives_the_same_results_as_one_process() {
    let dir = Workdir::new();
    let options = format!("{FAULTY_MODEL} --programs 40 --no-feedback");
    let out = shell_words::quote(SPECIAL_CHARACTERS);
    let line = format!("slurm --shards 3 --wait -- {options} --out {out}");
    let mut command = Command::new(repo_path("tests/with-slurm"));
    command
        .arg(env!("CARGO_BIN_EXE_hartfuzz"))
        .args(shell_words::split(&line).unwrap());
    expect(command.current_dir(&dir.0), 1, &["Submitted batch job"]);
    assert!(
        dir.read(&format!("{SPECIAL_CHARACTERS}/slurm-7-2.log"))
            .contains("shard 2/3")
    );
    assert_merges_to(&dir, &out, &options);
}

/// Runs a campaign in the folder [`SPECIAL_CHARACTERS`], reduces its memory-order finding, and
/// returns the HTML report.
fn html_report(dir: &Workdir) -> String {
    let out = shell_words::quote(SPECIAL_CHARACTERS);
    let summary = dir.json(
        &format!("fuzz {FAULTY_MODEL} --programs 40 --out {out} --junit fuzz.xml"),
        1,
    );
    let mut findings = summary["findings"].as_array().unwrap().iter();
    let race = findings
        .find(|finding| finding["kind"] == "memory-order")
        .unwrap();
    dir.json(
        &format!(
            "reduce {}",
            shell_words::quote(race["path"].as_str().unwrap())
        ),
        1,
    );
    dir.expect(&format!("report {out} --out page.html"), 0, &["page.html"]);
    dir.read("page.html")
}

#[test]
fn a_path_is_escaped_in_the_html_report_and_in_junit() {
    let dir = Workdir::new();
    let page = html_report(&dir);
    assert!(page.contains("&lt;b id=") && !page.contains("<b id=") && !page.contains("<script"));
    dir.expect(
        &format!(
            "replay {} --stock --junit fixed.xml",
            shell_words::quote(SPECIAL_CHARACTERS)
        ),
        0,
        &[],
    );
    for (file, has_failures) in [("fuzz.xml", true), ("fixed.xml", false)] {
        let text = dir.read(file);
        let xml = roxmltree::Document::parse(&text).unwrap();
        assert_eq!(
            xml.descendants().any(|node| node.has_tag_name("failure")),
            has_failures
        );
        let mut texts = xml
            .descendants()
            .filter_map(|node| node.attribute("name").or(node.text()));
        assert!(
            texts.any(|text| text.contains(SPECIAL_CHARACTERS)),
            "{text}"
        );
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_shows_harts_side_by_side_in_a_browser() {
    let dir = Workdir::new();
    // The page's security policy forbids scripts, so this script runs in a copy without the policy.
    let probe = "<script>onload = () => {
        const [a, b] = [...document.querySelectorAll('.harts pre')].map(e => e.getBoundingClientRect());
        document.title = JSON.stringify({
            beside: a.top == b.top && a.right <= b.left,
            drawn: document.querySelector('details[open] img').naturalWidth > 100,
            lines: [...document.querySelectorAll('polyline')].filter(l => l.points.length > 1).length,
            fits: document.documentElement.scrollWidth <= innerWidth,
            injected: document.getElementById('x') != null,
        }) }</script>";
    let page = dir.write(
        "probed.html",
        &(html_report(&dir).replace("Content-Security-Policy", "") + probe),
    );
    let mut command = Command::new("chromium");
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --window-size=1400,1000 --dump-dom";
    command
        .args(flags.split(' '))
        .arg("--host-resolver-rules=MAP * ~NOTFOUND");
    // SAFETY: `geteuid` takes no pointers.
    command.args((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
    command.arg(format!("--user-data-dir={}", dir.path("browser").display()));
    let dom = expect(command.arg(page), 0, &[]);
    let title = dom
        .split_once("<title>")
        .unwrap()
        .1
        .split_once("</title>")
        .unwrap()
        .0;
    assert_eq!(
        serde_json::from_str::<Value>(title).expect(title),
        json!({"beside": true, "drawn": true, "lines": 2, "fits": true, "injected": false})
    );
}

#[test]
fn a_stored_campaign_of_version_1_is_reported_and_resumed_and_a_newer_one_refused() {
    let dir = Workdir::new();
    let text = fs::read_to_string(repo_path("tests/fixtures/campaign-v1/campaign-1.json")).unwrap();
    dir.write("old/campaign-1.json", &text);
    let report = dir.json("report old", 0);
    assert_eq!(
        (number(&report, "programs"), finding_kinds(&report)),
        (3, vec!["memory-order"])
    );
    assert_eq!(
        number(
            &dir.json("fuzz --resume --programs 5 --out old", 1),
            "programs"
        ),
        5
    );
    for (from, to, cause) in [
        ("\"version\":1", "\"version\":2", "install a newer one"),
        (
            "\"programs\":3,\"instructions\"",
            "\"programs\":30,\"instructions\"",
            "contradict",
        ),
        ("\"guides\"", "", "is damaged"),
    ] {
        dir.write("bad/campaign-1.json", &text.replacen(from, to, 1));
        dir.expect("report bad", 2, &[cause]);
        dir.expect("fuzz --resume --out bad", 2, &[cause]);
    }
}

#[test]
fn bench_counts_first_runs_and_reruns_apart_and_lists_outcomes_unique_to_a_target() {
    let dir = Workdir::new();
    let speeds = dir.json("bench --target model --programs 2 --runs 3", 0);
    let [first, again] = ["first_runs", "reruns"].map(|pass| &speeds["targets"][0][pass]);
    assert_eq!([number(first, "runs"), number(again, "runs")], [2, 4]);
    assert_eq!(
        number(again, "instructions"),
        2 * number(first, "instructions")
    );
    assert!(number(again, "outcomes") > 0 && first["seconds_spent"]["check"].as_f64() > Some(0.0));
    let same_target_twice = dir.json("bench --target model --target model --programs 1", 0);
    assert_eq!(same_target_twice["targets"][1]["only_here"]["count"], 0);
}
