//! Campaigns on real RTL in the simulator.

mod common;

use std::{
    fs,
    io::{BufRead, BufReader},
    process::Child,
};

use common::*;

#[test]
#[ignore = "needs Verilator"]
fn rocket_gives_no_finding_and_the_same_results_each_time() {
    let desk = Desk::new();
    let summary = desk.json("fuzz --seed 1 --programs 40", 0);
    assert_eq!(number(&summary, "undecided"), 0);
    for (field, least) in [("instructions", 2000), ("shared_ops", 200), ("ipis", 10)] {
        assert!(number(&summary, field) >= 40 * least, "{field}");
    }
    let run = |jobs| {
        results(desk.json(
            &format!("fuzz --seed 2 --programs 3 --runs 3 --jobs {jobs}"),
            0,
        ))
    };
    let reruns = run(1);
    assert!(number(&reruns, "runs") == 9 && number(&reruns, "rerun_logs") > 0);
    assert_eq!(run(2), reruns);
}

#[test]
#[ignore = "needs Verilator"]
fn each_fault_is_found_and_comes_back_only_with_it() {
    for (soc, fault, kind, words) in [
        ("rocket2", "stale-line", "memory-order", "RVWMO forbids"),
        ("rocket2", "imprecise-interrupt", "interrupt", "imprecise"),
        ("rocket2", "wrong-mulh", "state", "these differ"),
        ("vexriscv2", "wrong-mul", "state", "these differ"),
        ("vexriscv2", "bus-deadlock", "hang", "could not be halted"),
    ] {
        let desk = Desk::new();
        let line = format!("fuzz --soc {soc} --fault {fault} --seed 1 --programs 12 --out out");
        let summary = desk.json(&line, 1);
        assert_eq!(number(&summary, "programs"), 12, "the campaign goes on");
        let explains = |finding: &&serde_json::Value| {
            let folder = desk.path(finding["path"].as_str().unwrap());
            let text = fs::read_to_string(folder.join("explanation.txt")).unwrap();
            finding["kind"] == kind && text.contains(words) && text.contains("planted")
        };
        let findings = summary["findings"].as_array().unwrap();
        let found = findings
            .iter()
            .find(explains)
            .unwrap_or_else(|| panic!("{fault}: {findings:#?}"));
        let path = found["path"].as_str().unwrap();
        let extra = ["cycle.svg", "cycle.litmus"]
            .into_iter()
            .filter(|_| kind == "memory-order");
        for file in ["program.s", "program.elf", "observation.json"]
            .into_iter()
            .chain(extra)
        {
            assert!(desk.path(path).join(file).is_file(), "{fault}: {file}");
        }
        desk.expect(&format!("replay {path}"), 1, &["1 of 1 reproduced"]);
        desk.expect(&format!("replay {path} --stock"), 0, &["0 of 1 reproduced"]);
    }
}

#[test]
#[ignore = "needs Verilator"]
fn errata_are_found_when_they_are_hunted_and_can_be_waived() {
    let desk = Desk::new();
    desk.expect(
        "fuzz --no-errata --seed 1 --programs 20",
        1,
        &["minstret advanced by", "across ebreak"],
    );
    desk.profile(
        "rocket2",
        "[[errata]]\nname = 'counts'\nwaive = { summary_contains = 'minstret' }",
    );
    desk.expect(
        "fuzz --soc core.toml --seed 1 --programs 20",
        0,
        &["waived)"],
    );

    let hunt = "fuzz --soc vexriscv2 --no-errata --seed 1 --programs 60";
    desk.expect(
        hunt,
        1,
        &["misa reads", "mepc reads", "mstatus", "was due at"],
    );
}

#[test]
#[ignore = "needs Verilator"]
fn vexriscv_is_clean_until_its_races_go_through_its_caches() {
    let desk = Desk::new();
    desk.json("fuzz --soc vexriscv2 --seed 1 --programs 150", 0);
    desk.json(
        "fuzz --soc vexriscv2 --seed 2 --programs 3 --snapshots block",
        0,
    );
    desk.profile("vexriscv2", "[memory]\ncache_shared_words = true");
    let summary = desk.json("fuzz --soc core.toml --seed 1 --programs 5", 1);
    assert!(kinds(&summary).iter().all(|&kind| kind == "memory-order"));
}

#[test]
#[ignore = "needs Verilator"]
fn a_fault_in_one_rerun_of_ten_thousand_reaches_the_host_as_a_log() {
    let desk = Desk::new();
    let off = "arithmetic mul_div compressed private_memory branches loops csrs counters exceptions \
        privilege code_patching ipis timers misaligned";
    let off: String = off
        .split_whitespace()
        .map(|key| format!("{key} = 0\n"))
        .collect();
    desk.profile("vexriscv2", &format!("[weights]\nlength = 0\n{off}"));
    // The first run is number 1, so the fault fires in the last but one.
    let line = "fuzz --soc core.toml --fault rare-wrong-load --seed 1 --programs 1 --runs 10001";
    let summary = desk.json(line, 1);
    assert_eq!(
        (kinds(&summary), number(&summary, "runs")),
        (vec!["memory-order"], 10_000)
    );
    let folder = desk.path(summary["findings"][0]["path"].as_str().unwrap());
    let record = fs::read_to_string(folder.join("finding.json")).unwrap();
    assert!(record.contains("\"earlier_runs\": 9999"), "{record}");
}

#[test]
#[ignore = "needs Verilator"]
fn a_finding_in_a_rerun_replays_with_the_runs_before_it() {
    let desk = Desk::new();
    desk.profile("rocket2", "[weights]\nlength = 0");
    desk.json(
        "fuzz --soc core.toml --fault stale-line --seed 4 --programs 1 --runs 25 --out out",
        1,
    );
    let explanations = fs::read_dir(desk.path("out")).unwrap();
    let mut texts =
        explanations.map(|e| fs::read_to_string(e.unwrap().path().join("explanation.txt")));
    assert!(texts.any(|text| text.unwrap().contains("times before")));
    let replay = desk.json("replay out", 1);
    assert_eq!(replay["reproduced"], replay["runs"]);
}

/// A campaign that has stored a finding, and its simulators.
fn running_campaign(desk: &Desk) -> (Child, Vec<u32>) {
    let mut host = desk.spawn("fuzz --soc vexriscv2 --fault wrong-mul --seed 1 --jobs 2 --out out");
    let mut lines = BufReader::new(host.stderr.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains(" programs, ")));
    eventually("a finding is stored", || {
        let mut entries = fs::read_dir(desk.path("out")).unwrap();
        entries.any(|entry| {
            !entry
                .unwrap()
                .file_name()
                .to_string_lossy()
                .starts_with('.')
        })
    });
    let tasks = fs::read_dir(format!("/proc/{}/task", host.id())).unwrap();
    let children =
        tasks.filter_map(|task| fs::read_to_string(task.ok()?.path().join("children")).ok());
    let children: String = children.collect();
    let simulators: Vec<_> = children
        .split_whitespace()
        .map(|id| id.parse().unwrap())
        .collect();
    assert_eq!(simulators.len(), 2);
    (host, simulators)
}

#[test]
#[ignore = "needs Verilator"]
fn however_a_campaign_ends_its_findings_stay_and_its_simulators_go() {
    for (victim, how, status, words) in [
        ("host", libc::SIGINT, Some(1), "interrupted"),
        ("simulator", libc::SIGKILL, Some(3), "the simulator died"),
        ("host", libc::SIGKILL, None, ""),
    ] {
        let desk = Desk::new();
        let (host, simulators) = running_campaign(&desk);
        signal(
            if victim == "host" {
                host.id()
            } else {
                simulators[0]
            },
            how,
        );
        let output = host.wait_with_output().unwrap();
        if let Some(status) = status {
            expect_output(output, status, &[words, "finding"]);
        }
        let is_gone = |id: &u32| {
            fs::read_to_string(format!("/proc/{id}/stat"))
                .map_or(true, |stat| stat.contains(") Z "))
        };
        eventually("the simulators end", || simulators.iter().all(is_gone));
        desk.expect("replay out", 1, &["1 of 1 reproduced"]);
    }
}

#[test]
#[ignore = "needs Verilator, and the Python of `make test`"]
fn picorv32_is_added_by_a_profile_alone() {
    let desk = Desk::new();
    fs::copy(
        in_checkout("litex-soc/examples/picorv32.toml"),
        desk.path("core.toml"),
    )
    .unwrap();
    desk.expect(
        "soc build --soc core.toml",
        2,
        &["pythondata-cpu-picorv32", "HARTFUZZ_PYTHON"],
    );
    let run = |line: &str, texts: &[&str]| {
        let mut command = desk.command(line);
        command.env("HARTFUZZ_PYTHON", in_checkout("target/venv/bin/python"));
        expect(&mut command, 0, texts);
    };
    run(
        "fuzz --soc core.toml --seed 1 --programs 20 --runs 2",
        &["No findings"],
    );
    run("doctor --soc core.toml", &["ok    debug", "ok    sharing"]);
}
