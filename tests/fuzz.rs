//! Tests of campaigns and stored findings, on the software model of a CPU.

mod common;

use std::{collections::BTreeSet, fs};

use common::*;
use serde_json::{Value, json};

/// Copies a stored finding of the fault `wrong-mul` into `dir`, and returns its folder.
fn stored_finding(dir: &Workdir) -> std::path::PathBuf {
    let copy = dir.path("finding");
    fs::create_dir(&copy).unwrap();
    for name in ["finding.json", "program.json"] {
        fs::copy(
            repo_path("tests/fixtures/finding-v1").join(name),
            copy.join(name),
        )
        .unwrap();
    }
    copy
}

/// Rewrites the JSON file at `path` with `change` applied.
fn edit_json(path: &std::path::Path, change: impl FnOnce(&mut Value)) {
    let mut value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    change(&mut value);
    fs::write(path, value.to_string()).unwrap();
}

#[test]
fn the_summary_has_its_fields_and_is_the_same_for_any_number_of_jobs() {
    let dir = Workdir::new();
    let run = |jobs| {
        dir.json(
            &format!("fuzz --target model --seed 5 --programs 12 --runs 2 --jobs {jobs}"),
            0,
        )
    };
    let summary = run(1);
    assert_eq!(
        [number(&summary, "programs"), number(&summary, "runs")],
        [12, 24]
    );
    for (field, minimum) in [
        ("instructions", 2000),
        ("shared_ops", 200),
        ("interrupts", 10),
    ] {
        assert!(number(&summary, field) > 24 * minimum, "{field}");
    }
    for field in ["undecided", "cycles", "test_cycles"] {
        assert_eq!(number(&summary, field), 0);
    }
    assert!(summary["seconds"].is_f64() && finding_kinds(&summary).is_empty());
    assert_eq!(reproducible_fields(run(3)), reproducible_fields(summary));
}

#[test]
fn gen_writes_the_same_programs_for_the_same_seed() {
    let dir = Workdir::new();
    for out in ["one", "two"] {
        dir.expect(
            &format!("gen --seed 0x10 --programs 2 --out {out}"),
            0,
            &["wrote 2"],
        );
    }
    let read = |name: &str| fs::read(dir.path(name)).unwrap();
    assert!(read("one/program-16-1.elf").starts_with(b"\x7fELF"));
    assert_eq!(read("one/program-16-1.s"), read("two/program-16-1.s"));
    assert_ne!(read("one/program-16-0.s"), read("one/program-16-1.s"));
    dir.expect("gen --dry-run", 0, &["a second"]);
}

#[test]
fn bad_usage_is_status_2_with_its_cause() {
    let dir = Workdir::new();
    dir.profile("rocket2", "harts = 99");
    dir.write("empty.csv", "");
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
        dir.expect(line, 2, &[cause]);
    }
}

#[test]
fn a_stored_finding_of_version_1_replays() {
    let dir = Workdir::new();
    let folder = stored_finding(&dir);
    dir.expect(
        "replay . --target model --runs 2",
        0,
        &["0 of 2 reproduced"],
    );
    // The model computes the right value, so the stored program is edited to expect a wrong one.
    edit_json(&folder.join("program.json"), |program| {
        let register = &mut program["harts"][0]["end"][0]["value"];
        *register = json!(register.as_u64().unwrap() ^ 1);
    });
    let replay = dir.json("replay finding --target model --runs 3", 1);
    assert_eq!(
        [number(&replay, "runs"), number(&replay, "reproduced")],
        [3, 3]
    );
}

#[test]
fn a_newer_or_damaged_finding_is_refused() {
    /// An edit to the JSON of a stored finding.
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
        let dir = Workdir::new();
        edit_json(&stored_finding(&dir).join(file), change);
        dir.expect("replay finding --target model", 2, &[cause]);
    }
}

#[test]
fn feedback_changes_the_mix_whatever_the_number_of_jobs() {
    let dir = Workdir::new();
    let run = |options| {
        reproducible_fields(dir.json(
            &format!("fuzz --target model --seed 3 --programs 32 {options}"),
            0,
        ))
    };
    let (with_feedback, plain) = (run("--jobs 1"), run("--no-feedback"));
    assert_eq!(run("--jobs 5"), with_feedback);
    assert!(with_feedback["mix"]["csrs"].as_u64().unwrap() > 100 && plain["mix"] == json!({}));
    let pairs = |summary: &Value| number(&summary["coverage"], "trap_pairs");
    assert!(pairs(&with_feedback) > pairs(&plain));
}

#[test]
fn two_faults_end_in_two_groups_and_each_reduces() {
    let dir = Workdir::new();
    // Turn locks off: a lock workload might expose the fault first, and its finding cannot be
    // reduced to a cycle of accesses.
    dir.profile("rocket2", "weights.locks = 0");
    let line =
        "fuzz --soc core.toml --target model --fault x1,rule4 --seed 5 --programs 160 --out out";
    let summary = dir.json(line, 1);
    let groups = summary["findings"].as_array().unwrap();
    assert!((2..=3).contains(&groups.len()), "{groups:#?}");
    let race = groups
        .iter()
        .find(|group| group["cause"] == "memory accesses")
        .unwrap();
    assert!(number(race, "count") > 1);

    let reduced = dir.json(&format!("reduce {} --runs 2000", race["path"]), 1);
    assert!(number(&reduced, "instructions_before") > 1000);
    assert!(number(&reduced, "instructions_after") <= 30 && number(&reduced, "reproduced") > 0);
    let path = reduced["path"].as_str().unwrap();
    assert!(
        dir.read(&format!("{path}/cycle.litmus"))
            .starts_with("RISCV")
    );
    dir.expect(&format!("replay {path}"), 1, &["1 of 1 reproduced"]);
    dir.expect(
        &format!("replay {path} --stock --runs 1000"),
        0,
        &["0 of 1000"],
    );
    dir.expect(&format!("reduce {path} --stock"), 0, &["did not come back"]);
}

#[test]
fn the_bug_benchmark_counts_what_each_method_finds() {
    let dir = Workdir::new();
    let line = "bench bugs --target model --fault rule4 --seeds 2";
    let row = &dir.json(line, 0)["faults"][0];
    assert!(number(row, "found") == 2 && number(row, "median_instructions") > 0);
    // The method `hartbreaker` uses no atomics, so it can never find the broken acquire of `rule5`.
    let missed = "bench bugs --target model --fault rule5 --seeds 1 --time 1s --method hartbreaker";
    dir.expect(missed, 0, &["0/1", ">1"]);
}

#[test]
fn the_hartbreaker_method_finds_a_broken_fence_with_word_loads_and_stores_alone() {
    /// The major opcode of AMOs, LR and SC.
    const AMO_OPCODE: u64 = 0x2f;
    let dir = Workdir::new();
    // Returns the sizes of the racing accesses in the failing programs, and whether any is atomic.
    let racing_accesses = |method: &str| {
        let line = format!("bench bugs --target model --fault rule4 --seeds 3 --method {method}");
        let result = dir.json(&format!("{line} --out {method}"), 0);
        assert_eq!(number(&result["faults"][0], "found"), 3);
        let (mut sizes, mut has_atomics) = (BTreeSet::new(), false);
        for finding in dir.findings(&format!("{method}/rule4")) {
            let text = dir.read(&format!("{method}/rule4/{finding}/program.json"));
            let program: Value = serde_json::from_str(&text).unwrap();
            let sections = program["sections"].as_array().unwrap().iter();
            let harts = sections.flat_map(|section| section["steps"].as_array().unwrap());
            for step in harts.flat_map(|steps| steps.as_array().unwrap()) {
                // A fence has size 0.
                sizes.extend(Some(number(step, "size")).filter(|&size| size > 0));
                has_atomics |= number(step, "encoding") & 0x7f == AMO_OPCODE;
            }
        }
        (Vec::from_iter(sizes), has_atomics)
    };
    assert_eq!(racing_accesses("hartbreaker"), (vec![4], false));
    assert_eq!(racing_accesses("defaults"), (vec![1, 2, 4, 8], true));
}

#[test]
fn every_help_has_an_example_and_colour_needs_a_terminal() {
    let dir = Workdir::new();
    let commands = "fuzz,replay,reduce,report,gen,soc,soc build,soc faults,soc verilog,soc python,check,litmus,\
        bench,bench bugs,slurm,doctor,completions,";
    for command in commands.split(',') {
        dir.expect(&format!("{command} --help"), 0, &["Example"]);
    }
    dir.expect("completions bash", 0, &["--stop-on-finding"]);
    for (variables, is_coloured) in [
        (&[][..], false),
        (&["CLICOLOR_FORCE"], true),
        (&["CLICOLOR_FORCE", "NO_COLOR"], false),
    ] {
        let mut command = dir.command("fuzz --target model --programs 1");
        command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
        let text = expect(
            command.envs(variables.iter().map(|name| (name, "1"))),
            0,
            &[],
        );
        assert_eq!(text.contains('\x1b'), is_coloured);
    }
}

#[test]
fn run_passes_only_files_that_always_write_1_to_tohost() {
    let dir = Workdir::new();
    dir.write("suite/pass.S", &tohost_test("li a1, 1"));
    dir.write("suite/more/fail.S", &tohost_test("li a1, 7"));
    dir.write("hang.s", &tohost_test("1: j 1b"));
    // This test fails only in some runs, because the model's registers are random after reset.
    dir.write("flaky.s", &tohost_test("andi a1, a1, 2; ori a1, a1, 1"));
    dir.write("typo.s", &tohost_test("frob a1"));
    dir.write("silent.s", "1: j 1b");
    dir.write("cut.elf", "\x7fELF\x02\x01\x01");
    let run = |files: &str, status, texts: &[&str]| {
        dir.expect(&format!("run --target model {files}"), status, texts)
    };
    run("suite/pass.S", 0, &["passed 5 of 5"]);
    run(
        "suite/pass.S --soc vexriscv2 --runs 2",
        0,
        &["passed 2 of 2"],
    );
    run("hang.s --cycles 1000", 1, &["wrote nothing to tohost"]);
    run("typo.s", 2, &["typo.s", "line 3", "frob"]);
    run("silent.s", 2, &["no symbol `tohost`"]);
    run("cut.elf", 2, &["no valid ELF"]);
    run(
        "absent.s suite/pass.S",
        2,
        &["absent.s", "1 passed, 0 failed, 1 not run"],
    );
    run("suite/pass.S --fault none", 2, &["no fault `none`"]);

    run(
        "suite typo.s --junit run.xml",
        1,
        &["run 1 wrote 7 to tohost"],
    );
    assert!(
        dir.read("run.xml")
            .contains(r#"tests="3" failures="1" errors="1""#)
    );
    let flaky = dir.json("run --target model flaky.s --runs 20", 1);
    assert!(
        (1..20).contains(&number(&flaky, "failed")) && flaky["files"][0]["tohost"] == 3,
        "{flaky}"
    );

    dir.expect(
        "gen --seed 1 --programs 1 --soc spike32 --out generated",
        0,
        &[],
    );
    run(
        "generated --soc spike32 --runs 1",
        0,
        &["writes 1 whatever its results are"],
    );
    run("generated --soc spike", 2, &["built for RV32"]);
}

#[test]
fn a_reproducer_fails_with_its_fault_only() {
    for (soc, fault, runs) in [
        ("rocket2", "rule8", 200),
        ("rocket2", "n2", 200),
        ("rocket2", "t1", 200),
        // The smallest program of this one fails too seldom, so a larger one must take its place.
        ("spike-ext", "zero-not-forwarded", 200),
        // Here the smallest program passes its few runs, but only its reproducer fails.
        ("spike-ext", "zalasr-rcpc", 20),
    ] {
        let core = format!("--soc {soc} --target model");
        let dir = Workdir::new();
        dir.json(
            &format!("fuzz {core} --fault {fault} --seed 1 --jobs 1 --stop-on-finding --out out"),
            1,
        );
        let reduced = dir.json(&format!("reduce out --runs {runs}"), 1);
        let file = reduced["reproducer"]["path"].as_str().unwrap();
        let (source, report) = (
            dir.read(file),
            dir.read(&file.replace("reproducer.S", "report.md")),
        );
        assert!(
            source.lines().count() <= 150
                && report.contains(&source)
                && report.contains("planted on purpose"),
            "{report}"
        );
        dir.expect(&format!("run out {core} --fault {fault}"), 1, &["FAILED"]);
        dir.expect(&format!("run out {core}"), 0, &["passed"]);
    }
}
