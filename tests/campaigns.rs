//! Long campaigns on the model: crashes, shards, Slurm and reports.

mod common;

use std::{fs, process::Command, time::Duration};

use common::*;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

const FAULTY: &str = "--target model --fault t1,rule4 --seed 7";
/// It must stay text in a page, in XML and in a script.
const AWKWARD: &str = "<b id=\"x\">'&$(touch hacked) 100%a";

/// The findings with all their files, and no draft beside them.
fn stored(desk: &Desk, out: &str) -> Vec<(String, Vec<u8>)> {
    let mut files = Vec::new();
    for folder in fs::read_dir(desk.path(out)).unwrap().map(Result::unwrap) {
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
fn a_campaign_that_is_killed_twenty_times_ends_like_an_unbroken_one() {
    let desk = Desk::new();
    let line = |out| format!("fuzz {FAULTY} --programs 300 --jobs 2 --resume --out {out}");
    let unbroken = desk.json(&line("whole"), 1);
    let mut dice = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    // The moments scale with the machine, so that the kills fall all over the campaign.
    let pace = Duration::from_secs_f64(unbroken["seconds"].as_f64().unwrap());
    for _ in 0..20 {
        let mut host = desk.spawn(&line("broken"));
        std::thread::sleep(pace.mul_f64(dice.random_range(0.0..0.25)));
        host.kill().unwrap();
        host.wait().unwrap();
        for finding in desk.findings("broken") {
            let files = |out| fs::read_dir(desk.path(out).join(&finding)).unwrap().count();
            assert_eq!(files("broken"), files("whole"), "{finding}");
        }
    }
    assert_eq!(
        results(desk.json("fuzz --resume --out broken", 1)),
        results(unbroken)
    );
    assert!(stored(&desk, "broken") == stored(&desk, "whole"));
}

#[test]
fn a_full_disk_ends_a_campaign_with_status_3_and_loses_nothing() {
    let desk = Desk::new();
    let options = |out| format!("fuzz {FAULTY} --programs 30 --resume --out {out}");
    let unbroken = desk.json(&options("whole"), 1);
    // A write past this limit fails as one to a full disk does.
    for blocks in [0, 100] {
        let script = format!(
            "trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" {}",
            options("full")
        );
        let mut command = Command::new("sh");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_hartfuzz")]);
        expect(command.current_dir(&desk.0), 3, &["cannot write to full"]);
        assert_eq!(stored(&desk, "full"), []);
    }
    assert_eq!(results(desk.json(&options("full"), 1)), results(unbroken));
    assert!(stored(&desk, "full") == stored(&desk, "whole"));
}

#[test]
fn a_campaign_is_extended_but_not_changed() {
    let desk = Desk::new();
    desk.json("fuzz --target model --seed 2 --programs 7", 0);
    desk.expect("fuzz --resume --soc rocket4", 2, &["the profile differs"]);
    desk.expect(
        "fuzz --resume --fault n2",
        2,
        &["the planted fault differs"],
    );
    let extended = desk.json("fuzz --resume --programs 15", 0);
    let unbroken = desk.json("fuzz --target model --seed 2 --programs 15", 0);
    assert_eq!(results(extended), results(unbroken));
    desk.expect("report", 0, &["ran more than once"]);
}

/// What `report` and `fuzz` both say.
#[track_caller]
fn assert_merges_to(desk: &Desk, folders: &str, options: &str) {
    let mut merged = results(desk.json(&format!("report {folders}"), 0));
    for field in ["campaigns", "report"] {
        merged.as_object_mut().unwrap().remove(field);
    }
    let whole = desk.json(&format!("fuzz {options} --out whole"), 1);
    assert_eq!(merged, results(whole));
}

#[test]
fn shards_merge_to_the_campaign_of_one_process() {
    let desk = Desk::new();
    let options = format!("{FAULTY} --programs 40 --no-feedback");
    for shard in 1..=3 {
        desk.json(
            &format!("fuzz {options} --shard {shard}/3 --out {shard}"),
            1,
        );
    }
    desk.expect("report 1 3", 0, &["only 2 of the 3 shards"]);
    assert_merges_to(&desk, "3 1 2 ./1", &options);
    desk.json("fuzz --target model --programs 1 --shard 1/2 --out idle", 0);
}

#[test]
fn the_slurm_script_runs_a_shard_and_keeps_a_path_as_text() {
    let desk = Desk::new();
    let out = shell_words::quote(AWKWARD);
    let line =
        format!("slurm --shards 2 --dry-run -- --target model --programs 3 --json --out {out}");
    let script = desk.write("job.sh", &desk.expect(&line, 0, &["--array=0-1"]));
    let mut command = Command::new("sh");
    command
        .arg(script)
        .env("SLURM_ARRAY_TASK_ID", "1")
        .current_dir(&desk.0);
    expect(&mut command, 0, &["\"programs\": 1,", "\"shard\": \"1/2\""]);
    assert!(desk.path(AWKWARD).is_dir() && !desk.path("hacked").exists());
}

#[test]
fn a_path_stays_one_word_in_an_exec_command() {
    let desk = Desk::new();
    let script = desk.write(
        &format!("{AWKWARD}/simulator"),
        "printf '%s\\n' \"$@\" > words",
    );
    let target = format!(
        "exec:sh {} {{elf}} +to={{signature}}",
        shell_words::quote(script.to_str().unwrap())
    );
    let mut command = desk.command("fuzz --soc spike --programs 1 --target");
    command.arg(target).env("TMPDIR", desk.path(AWKWARD));
    expect(&mut command, 3, &["signature"]);
    let words = desk.read("words");
    assert!(
        words.lines().count() == 2 && words.lines().all(|word| word.contains(AWKWARD)),
        "{words}"
    );
    assert!(!desk.path("hacked").exists());
}

#[test]
#[ignore = "needs Slurm, as root"]
fn an_array_on_a_real_slurm_equals_one_process() {
    let desk = Desk::new();
    let options = format!("{FAULTY} --programs 40 --no-feedback");
    let out = shell_words::quote(AWKWARD);
    let line = format!("slurm --shards 3 --wait -- {options} --out {out}");
    let mut command = Command::new(in_checkout("tests/with-slurm"));
    command
        .arg(env!("CARGO_BIN_EXE_hartfuzz"))
        .args(shell_words::split(&line).unwrap());
    expect(command.current_dir(&desk.0), 1, &["Submitted batch job"]);
    assert!(
        desk.read(&format!("{AWKWARD}/slurm-7-2.log"))
            .contains("shard 2/3")
    );
    assert_merges_to(&desk, &out, &options);
}

/// A report on a campaign in an awkward folder, with its race reduced.
fn reported(desk: &Desk) -> String {
    let out = shell_words::quote(AWKWARD);
    let summary = desk.json(
        &format!("fuzz {FAULTY} --programs 12 --out {out} --junit fuzz.xml"),
        1,
    );
    let mut findings = summary["findings"].as_array().unwrap().iter();
    let race = findings
        .find(|finding| finding["kind"] == "memory-order")
        .unwrap();
    desk.json(
        &format!(
            "reduce {}",
            shell_words::quote(race["path"].as_str().unwrap())
        ),
        1,
    );
    desk.expect(&format!("report {out} --out page.html"), 0, &["page.html"]);
    desk.read("page.html")
}

#[test]
fn a_path_stays_text_in_the_page_and_in_junit() {
    let desk = Desk::new();
    let page = reported(&desk);
    assert!(page.contains("&lt;b id=") && !page.contains("<b id=") && !page.contains("<script"));
    desk.expect(
        &format!(
            "replay {} --stock --junit fixed.xml",
            shell_words::quote(AWKWARD)
        ),
        0,
        &[],
    );
    for (file, has_failures) in [("fuzz.xml", true), ("fixed.xml", false)] {
        let text = desk.read(file);
        let xml = roxmltree::Document::parse(&text).unwrap();
        assert_eq!(
            xml.descendants().any(|node| node.has_tag_name("failure")),
            has_failures
        );
        let mut texts = xml
            .descendants()
            .filter_map(|node| node.attribute("name").or(node.text()));
        assert!(texts.any(|text| text.contains(AWKWARD)), "{text}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_shows_harts_side_by_side_in_a_browser() {
    let desk = Desk::new();
    // The page allows no script, so the measuring one goes into a copy without that rule.
    let probe = "<script>onload = () => {
        const [a, b] = [...document.querySelectorAll('.harts pre')].map(e => e.getBoundingClientRect());
        document.title = JSON.stringify({
            beside: a.top == b.top && a.right <= b.left,
            drawn: document.querySelector('details[open] img').naturalWidth > 100,
            lines: [...document.querySelectorAll('polyline')].filter(l => l.getBBox().width > 50).length,
            fits: document.documentElement.scrollWidth <= innerWidth,
            injected: document.getElementById('x') != null,
        }) }</script>";
    let page = desk.write(
        "probed.html",
        &(reported(&desk).replace("Content-Security-Policy", "") + probe),
    );
    let mut command = Command::new("chromium");
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --window-size=1400,1000 --dump-dom";
    command
        .args(flags.split(' '))
        .arg("--host-resolver-rules=MAP * ~NOTFOUND");
    // SAFETY: it takes no pointers.
    command.args((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
    command.arg(format!(
        "--user-data-dir={}",
        desk.path("browser").display()
    ));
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
    let desk = Desk::new();
    let text =
        fs::read_to_string(in_checkout("tests/fixtures/campaign-v1/campaign-1.json")).unwrap();
    desk.write("old/campaign-1.json", &text);
    let report = desk.json("report old", 0);
    assert_eq!(
        (number(&report, "programs"), kinds(&report)),
        (3, vec!["memory-order"])
    );
    assert_eq!(
        number(
            &desk.json("fuzz --resume --programs 5 --out old", 1),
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
        desk.write("bad/campaign-1.json", &text.replacen(from, to, 1));
        desk.expect("report bad", 2, &[cause]);
        desk.expect("fuzz --resume --out bad", 2, &[cause]);
    }
}

#[test]
fn bench_tells_first_runs_from_reruns_and_lists_what_one_target_showed() {
    let desk = Desk::new();
    let speeds = desk.json("bench --target model --programs 2 --runs 3", 0);
    let [first, again] = ["first_runs", "reruns"].map(|pass| &speeds["targets"][0][pass]);
    assert_eq!([number(first, "runs"), number(again, "runs")], [2, 4]);
    assert_eq!(
        number(again, "instructions"),
        2 * number(first, "instructions")
    );
    assert!(number(again, "outcomes") > 0 && first["seconds_spent"]["check"].as_f64() > Some(0.0));
    let twins = desk.json("bench --target model --target model --programs 1", 0);
    assert_eq!(twins["targets"][1]["only_here"]["count"], 0);
}
