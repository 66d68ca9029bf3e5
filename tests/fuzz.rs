//! Campaigns and stored findings, on the model.

mod common;

use std::fs;

use common::*;
use serde_json::{Value, json};

/// A copy of a finding of the fault `wrong-mul`.
fn stored_finding(desk: &Desk) -> std::path::PathBuf {
    let copy = desk.path("finding");
    fs::create_dir(&copy).unwrap();
    for name in ["finding.json", "program.json"] {
        fs::copy(
            in_checkout("tests/fixtures/finding-v1").join(name),
            copy.join(name),
        )
        .unwrap();
    }
    copy
}

fn edit(path: &std::path::Path, change: impl FnOnce(&mut Value)) {
    let mut value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    change(&mut value);
    fs::write(path, value.to_string()).unwrap();
}

#[test]
fn the_summary_has_its_fields_and_jobs_change_nothing() {
    let desk = Desk::new();
    let run = |jobs| {
        desk.json(
            &format!("fuzz --target model --seed 5 --programs 12 --runs 2 --jobs {jobs}"),
            0,
        )
    };
    let summary = run(1);
    assert_eq!(
        [number(&summary, "programs"), number(&summary, "runs")],
        [12, 24]
    );
    for (field, least) in [
        ("instructions", 2000),
        ("shared_ops", 200),
        ("interrupts", 10),
    ] {
        assert!(number(&summary, field) > 24 * least, "{field}");
    }
    for field in ["undecided", "cycles", "test_cycles"] {
        assert_eq!(number(&summary, field), 0);
    }
    assert!(summary["seconds"].is_f64() && kinds(&summary).is_empty());
    assert_eq!(results(run(3)), results(summary));
}

#[test]
fn gen_writes_the_same_programs_for_the_same_seed() {
    let desk = Desk::new();
    for out in ["one", "two"] {
        desk.expect(
            &format!("gen --seed 0x10 --programs 2 --out {out}"),
            0,
            &["wrote 2"],
        );
    }
    let read = |name: &str| fs::read(desk.path(name)).unwrap();
    assert!(read("one/program-16-1.elf").starts_with(b"\x7fELF"));
    assert_eq!(read("one/program-16-1.s"), read("two/program-16-1.s"));
    assert_ne!(read("one/program-16-0.s"), read("one/program-16-1.s"));
    desk.expect("gen --dry-run", 0, &["a second"]);
}

#[test]
fn bad_usage_is_status_2_with_its_cause() {
    let desk = Desk::new();
    desk.profile("rocket2", "harts = 99");
    desk.write("empty.csv", "");
    for (line, cause) in [
        ("fuzz --soc core.toml", "harts: is 99"),
        ("fuzz --soc rocket9", "rocket2"),
        ("fuzz --time 0", "longer than zero"),
        ("fuzz --fault wrong-mul", "rocket2 has no fault `wrong-mul`"),
        (
            "fuzz --target model --fault stale-line",
            "the model has no fault `stale-line`",
        ),
        (
            "fuzz --target model --target sim",
            "only for different boards",
        ),
        ("fuzz --target udp://", "no default board address"),
        ("fuzz --target udp://127.0.0.2", "needs --csr"),
        (
            "fuzz --target udp://127.0.0.2 --csr empty.csv",
            "hartfuzz_version",
        ),
        ("fuzz --csr empty.csv", "describes a board"),
        ("fuzz --target model --out core.toml/out", "cannot write"),
        ("fuzz --shard 3/2", "give it as I/N"),
        ("report .", "holds no campaign"),
        ("slurm --shards 2 -- --shard 1/2", "leave out --shard"),
        ("bench --board ulx3s --runs 1", "needs reruns"),
        ("replay .", "holds no finding"),
        ("soc build --board ulx3s --clock 40", "such as 40MHz"),
    ] {
        desk.expect(line, 2, &[cause]);
    }
}

#[test]
fn a_stored_finding_of_version_1_replays() {
    let desk = Desk::new();
    let folder = stored_finding(&desk);
    desk.expect(
        "replay . --target model --runs 2",
        0,
        &["0 of 2 reproduced"],
    );
    // The model has no fault, so the program is made to expect one.
    edit(&folder.join("program.json"), |program| {
        let register = &mut program["harts"][0]["end"][0]["value"];
        *register = json!(register.as_u64().unwrap() ^ 1);
    });
    let replay = desk.json("replay finding --target model --runs 3", 1);
    assert_eq!(
        [number(&replay, "runs"), number(&replay, "reproduced")],
        [3, 3]
    );
}

#[test]
fn a_newer_or_damaged_finding_is_refused() {
    type Change = fn(&mut Value);
    let changes: [(&str, Change, &str); 4] = [
        (
            "finding.json",
            |v| v["version"] = json!(2),
            "install a newer one",
        ),
        (
            "finding.json",
            |v| v["soc"]["harts"] = json!(0),
            "harts: is 0",
        ),
        (
            "program.json",
            |v| v["image"]["segments"][0]["address"] = json!(8),
            "outside RAM",
        ),
        ("program.json", |v| drop(v["sections"].take()), "is damaged"),
    ];
    for (file, change, cause) in changes {
        let desk = Desk::new();
        edit(&stored_finding(&desk).join(file), change);
        desk.expect("replay finding --target model", 2, &[cause]);
    }
}

#[test]
fn feedback_changes_the_mix_whatever_the_number_of_jobs() {
    let desk = Desk::new();
    let run = |options| {
        results(desk.json(
            &format!("fuzz --target model --seed 3 --programs 16 {options}"),
            0,
        ))
    };
    let (steered, plain) = (run("--jobs 1"), run("--no-feedback"));
    assert_eq!(run("--jobs 5"), steered);
    assert!(steered["mix"]["csrs"].as_u64().unwrap() > 100 && plain["mix"] == json!({}));
    let pairs = |summary: &Value| number(&summary["coverage"], "trap_pairs");
    assert!(pairs(&steered) > pairs(&plain));
}

#[test]
fn two_faults_end_in_two_groups_and_each_reduces() {
    let desk = Desk::new();
    let line = "fuzz --target model --fault x1,rule4 --seed 1 --programs 40 --out out";
    let summary = desk.json(line, 1);
    let groups = summary["findings"].as_array().unwrap();
    assert!((2..=3).contains(&groups.len()), "{groups:#?}");
    let race = groups
        .iter()
        .find(|group| group["cause"] == "memory accesses")
        .unwrap();
    assert!(number(race, "count") > 1);

    let reduced = desk.json(&format!("reduce {}", race["path"]), 1);
    assert!(number(&reduced, "instructions_before") > 1000);
    assert!(number(&reduced, "instructions_after") <= 30 && number(&reduced, "reproduced") > 0);
    let path = reduced["path"].as_str().unwrap();
    assert!(
        desk.read(&format!("{path}/cycle.litmus"))
            .starts_with("RISCV")
    );
    desk.expect(&format!("replay {path}"), 1, &["1 of 1 reproduced"]);
    desk.expect(
        &format!("replay {path} --stock --runs 1000"),
        0,
        &["0 of 1000"],
    );
    desk.expect(&format!("reduce {path} --stock"), 0, &["did not come back"]);
}

#[test]
fn the_bug_benchmark_counts_what_each_method_finds() {
    let desk = Desk::new();
    let line = "bench bugs --target model --fault rule4 --seeds 2";
    let row = &desk.json(line, 0)["faults"][0];
    assert!(number(row, "found") == 2 && number(row, "median_instructions") > 0);
    // Without atomics there is nothing for a broken acquire to show in.
    let limited =
        "bench bugs --target model --fault rule5 --seeds 1 --time 1s --method hartbreaker";
    desk.expect(limited, 0, &["0/1", ">1"]);
}

#[test]
fn every_help_has_an_example_and_colour_needs_a_terminal() {
    let desk = Desk::new();
    let commands = "fuzz,replay,reduce,report,gen,soc,soc build,soc faults,soc python,check,litmus,\
        bench,bench bugs,slurm,doctor,completions,";
    for command in commands.split(',') {
        desk.expect(&format!("{command} --help"), 0, &["Example"]);
    }
    desk.expect("completions bash", 0, &["--stop-on-finding"]);
    for (variables, is_coloured) in [
        (&[][..], false),
        (&["CLICOLOR_FORCE"], true),
        (&["CLICOLOR_FORCE", "NO_COLOR"], false),
    ] {
        let mut command = desk.command("fuzz --target model --programs 1");
        command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
        let text = expect(
            command.envs(variables.iter().map(|name| (name, "1"))),
            0,
            &[],
        );
        assert_eq!(text.contains('\x1b'), is_coloured);
    }
}
