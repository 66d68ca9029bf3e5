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
    let dir = Workdir::new();
    // Turn feedback off, because the minimums below hold only for the profile's own weights.
    let summary = dir.json("fuzz --seed 1 --programs 40 --no-feedback", 0);
    assert_eq!(number(&summary, "undecided"), 0);
    for (field, minimum) in [("instructions", 2000), ("shared_ops", 200), ("ipis", 10)] {
        assert!(number(&summary, field) >= 40 * minimum, "{field}");
    }
    let run = |jobs| {
        reproducible_fields(dir.json(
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
fn the_time_limit_stops_the_reruns_on_the_soc_and_finished_runs_count() {
    let line = "fuzz --seed 1 --runs 1000000 --time 1s --jobs 1";
    let summary = Workdir::new().json(line, 0);
    assert_eq!(number(&summary, "programs"), 1);
    assert!((1..1_000_000).contains(&number(&summary, "runs")));
}

#[test]
#[ignore = "needs Verilator"]
fn each_fault_is_found_and_its_finding_replays_only_with_the_fault() {
    for (soc, fault, kind, words) in [
        ("rocket2", "stale-line", "memory-order", "RVWMO forbids"),
        ("rocket2", "imprecise-interrupt", "interrupt", "imprecise"),
        ("rocket2", "wrong-mulh", "state", "these differ"),
        ("vexriscv2", "wrong-mul", "state", "these differ"),
        ("vexriscv2", "bus-deadlock", "hang", "could not be halted"),
    ] {
        let dir = Workdir::new();
        // With `generator = 1` the programs never change, so these twelve always show the fault.
        dir.profile(soc, "generator = 1");
        let line = format!("fuzz --soc core.toml --fault {fault} --seed 1 --programs 12 --out out");
        let summary = dir.json(&line, 1);
        assert_eq!(number(&summary, "programs"), 12, "the campaign goes on");
        let explains = |finding: &&serde_json::Value| {
            let folder = dir.path(finding["path"].as_str().unwrap());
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
            assert!(dir.path(path).join(file).is_file(), "{fault}: {file}");
        }
        dir.expect(&format!("replay {path}"), 1, &["1 of 1 reproduced"]);
        dir.expect(&format!("replay {path} --stock"), 0, &["0 of 1 reproduced"]);
    }
}

#[test]
#[ignore = "needs Verilator"]
fn known_errata_are_found_when_not_avoided_and_can_be_waived() {
    let dir = Workdir::new();
    dir.expect(
        "fuzz --no-errata --seed 1 --programs 20",
        1,
        &["minstret advanced by", "across ebreak"],
    );
    dir.profile(
        "rocket2",
        "[[errata]]\nname = 'counts'\nwaive = { summary_contains = 'minstret' }",
    );
    dir.expect(
        "fuzz --soc core.toml --seed 1 --programs 20",
        0,
        &["waived)"],
    );

    dir.profile("vexriscv2", "generator = 1");
    let line = "fuzz --soc core.toml --no-errata --seed 1 --programs 60";
    dir.expect(
        line,
        1,
        &["misa reads", "mepc reads", "mstatus", "was due at"],
    );
}

#[test]
#[ignore = "needs Verilator"]
fn vexriscv_is_clean_until_its_races_go_through_its_caches() {
    let dir = Workdir::new();
    dir.json("fuzz --soc vexriscv2 --seed 1 --programs 150", 0);
    dir.json(
        "fuzz --soc vexriscv2 --seed 2 --programs 3 --snapshots block",
        0,
    );
    dir.profile("vexriscv2", "[memory]\ncache_shared_words = true");
    let summary = dir.json("fuzz --soc core.toml --seed 1 --programs 5", 1);
    assert!(
        finding_kinds(&summary)
            .iter()
            .all(|&kind| kind == "memory-order")
    );
}

#[test]
#[ignore = "needs Verilator"]
fn reruns_on_the_chip_find_a_fault_that_shows_in_one_run_of_ten_thousand() {
    // The fault corrupts only a program's 10,000th run, and only shared loads above the first 16
    // KiB of RAM. Six programs in seven have such a load, so the chance that none of ten programs
    // has one is about 1 in 10^8.
    const PROGRAMS: u64 = 10;
    // One run more than the fault needs, so that the faulty run is not the last. The last run's
    // memory is read back whole, whereas this test must find the fault from a rerun's log.
    const RUNS: u64 = 10_001;
    let dir = Workdir::new();
    let features = "arithmetic mul_div compressed private_memory branches loops csrs counters \
        exceptions privilege code_patching ipis timers misaligned";
    let races_only: String = features
        .split_whitespace()
        .map(|key| format!("{key} = 0\n"))
        .collect();
    dir.profile("vexriscv2", &format!("[weights]\nlength = 0\n{races_only}"));
    let line = format!(
        "fuzz --soc core.toml --fault rare-wrong-load --seed 1 --programs {PROGRAMS} \
        --no-feedback --stop-on-finding --jobs 1"
    );

    let single_runs = dir.json(&format!("{line} --runs 1"), 0);
    assert_eq!(number(&single_runs, "runs"), PROGRAMS);

    let reruns = dir.json(&format!("{line} --runs {RUNS}"), 1);
    assert_eq!(finding_kinds(&reruns), ["memory-order"]);
    assert_eq!(
        number(&reruns, "runs"),
        number(&reruns, "programs") * RUNS - 1
    );
    let folder = reruns["findings"][0]["path"].as_str().unwrap();
    let record = dir.read(&format!("{folder}/finding.json"));
    assert!(record.contains("\"earlier_runs\": 9999"), "{record}");

    // A rerun needs no upload, so it costs the link less than half as much as a first run.
    let bytes_per_run = |summary| number(summary, "link_bytes") / number(summary, "runs");
    assert!(2 * bytes_per_run(&reruns) < bytes_per_run(&single_runs));
}

#[test]
#[ignore = "needs Verilator"]
fn a_finding_in_a_rerun_replays_with_the_runs_before_it() {
    let dir = Workdir::new();
    // `generator = 1` fixes the programs. The first of them to fail passes its first run, and fails
    // in a rerun.
    dir.profile("rocket2", "generator = 1\n[weights]\nlength = 0");
    dir.json(
        "fuzz --soc core.toml --fault stale-line --seed 1 --programs 40 --runs 10 --stop-on-finding --jobs 1 --out out",
        1,
    );
    let [finding] = &dir.findings("out")[..] else {
        panic!("the campaign stops at its first finding")
    };
    assert!(
        dir.read(&format!("out/{finding}/explanation.txt"))
            .contains("times before")
    );
    let replay = dir.json("replay out", 1);
    assert_eq!(replay["reproduced"], replay["runs"]);
}

/// Starts a campaign and waits for its first finding. Returns the hartfuzz process, and the process
/// ids of its simulators.
fn running_campaign(dir: &Workdir) -> (Child, Vec<u32>) {
    let mut host = dir.spawn("fuzz --soc vexriscv2 --fault wrong-mul --seed 1 --jobs 2 --out out");
    let mut lines = BufReader::new(host.stderr.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains(" programs, ")));
    wait_until("a finding is stored", || !dir.findings("out").is_empty());
    let tasks = fs::read_dir(format!("/proc/{}/task", host.id())).unwrap();
    let children =
        tasks.filter_map(|task| fs::read_to_string(task.ok()?.path().join("children")).ok());
    let children: String = children.collect();
    // Skip the helper shells, each of which kills one simulator if hartfuzz itself is killed.
    let is_simulator = |id: &&str| {
        fs::read_to_string(format!("/proc/{id}/cmdline")).is_ok_and(|line| line.contains("+fault"))
    };
    let simulators: Vec<_> = children
        .split_whitespace()
        .filter(is_simulator)
        .map(|id| id.parse().unwrap())
        .collect();
    assert_eq!(simulators.len(), 2);
    (host, simulators)
}

#[test]
#[ignore = "needs Verilator"]
fn however_a_campaign_ends_its_findings_are_kept_and_its_simulators_exit() {
    for (victim, how, status, words) in [
        ("host", libc::SIGINT, Some(1), "interrupted"),
        ("simulator", libc::SIGKILL, Some(3), "the simulator died"),
        ("host", libc::SIGKILL, None, ""),
    ] {
        let dir = Workdir::new();
        let (host, simulators) = running_campaign(&dir);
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
        wait_until("the simulators end", || simulators.iter().all(is_gone));
        dir.expect("replay out", 1, &["1 of 1 reproduced"]);
    }
}

#[test]
#[ignore = "needs Verilator, and the Python of `make test`"]
fn picorv32_is_added_by_a_profile_alone() {
    let dir = Workdir::new();
    fs::copy(
        repo_path("litex-soc/examples/picorv32.toml"),
        dir.path("core.toml"),
    )
    .unwrap();
    let run = |line: &str, texts: &[&str]| {
        let mut command = dir.command(line);
        command.env("HARTFUZZ_PYTHON", repo_path("target/venv/bin/python"));
        expect(&mut command, 0, texts);
    };
    run(
        "fuzz --soc core.toml --seed 1 --programs 20 --runs 2",
        &["No findings"],
    );
    run("doctor --soc core.toml", &["ok    debug", "ok    sharing"]);
}

#[test]
#[ignore = "needs Verilator"]
fn a_wrong_product_is_reduced_to_its_instruction_and_traced() {
    let dir = Workdir::new();
    dir.json(
        "fuzz --soc vexriscv2 --fault wrong-mul --seed 1 --stop-on-finding --jobs 1 --out out",
        1,
    );
    let reduced = dir.json("reduce out --runs 10", 1);
    assert!(number(&reduced, "instructions_after") <= 8 && number(&reduced, "reproduced") == 10);
    let path = reduced["path"].as_str().unwrap();
    let run = format!("run {path}/reproducer.S --soc vexriscv2 --runs 1");
    dir.expect(
        &format!("{run} --fault wrong-mul"),
        1,
        &["wrote 3 to tohost"],
    );
    dir.expect(&run, 0, &["passed"]);
    let trace = &dir.json(&format!("replay {path} --trace"), 1)["findings"][0]["trace"];
    assert!(
        (number(trace, "first_cycle")..number(trace, "last_cycle"))
            .contains(&number(trace, "cycle"))
    );
    release::assert_json_fields_kept("trace", trace);
    assert!(trace["moments"].to_string().contains("`mul"), "{trace}");
    assert!(
        fs::metadata(dir.path(path).join("trace.fst"))
            .unwrap()
            .len()
            > 10_000
    );
}

#[test]
#[ignore = "needs Verilator, and the Python of `make test`"]
fn an_assertion_that_fires_is_a_finding_with_its_line_and_reduces() {
    let dir = Workdir::new();
    let script = "import pythondata_cpu_vexriscv as p; print(p.data_location)";
    let mut python = std::process::Command::new(repo_path("target/venv/bin/python"));
    let folder = expect(python.args(["-c", script]), 0, &[]);
    let core = fs::read_to_string(format!("{}/VexRiscv_IMACDebug.v", folder.trim())).unwrap();
    let (top, rest) = core.split_once("endmodule").unwrap();
    let assertion = "always @(posedge clk) if (!reset && writeBack_arbitration_isFiring)
        assert ((writeBack_INSTRUCTION & 32'hfe00707f) != 32'h02002033);";
    dir.write("core.sv", &format!("{top}{assertion}\nendmodule{rest}"));
    let place = format!("core.sv:{}", top.lines().count() + 2);

    let line = "fuzz --soc vexriscv2 --rtl core.sv --assertions --rtl-coverage --seed 1 --jobs 1";
    let summary = dir.json(&format!("{line} --programs 30 --out out"), 1);
    assert_eq!(finding_kinds(&summary), ["assertion"]);
    assert!(
        summary["findings"][0]["summary"]
            .as_str()
            .unwrap()
            .contains(&place),
        "{place}: {summary}"
    );
    assert!(number(&summary["rtl_coverage"], "hit") > 500);
    release::assert_json_fields_kept("rtl-coverage", &summary["rtl_coverage"]);
    assert!(
        dir.read("out/coverage.dat")
            .starts_with("# SystemC::Coverage")
    );
    let reduced = dir.json("reduce out --runs 5", 1);
    assert!(number(&reduced, "instructions_after") <= 8);
    assert!(
        dir.read(&format!("{}/test.s", reduced["path"].as_str().unwrap()))
            .contains("mulhsu")
    );
}

#[test]
#[ignore = "needs Verilator"]
fn bench_compares_targets_and_marks_a_projection() {
    let line = "bench --target sim --target model --board ulx3s --programs 1";
    let speeds = Workdir::new().json(line, 0);
    let (sim, board) = (&speeds["targets"][0], &speeds["projections"][0]);
    assert!(
        number(&sim["first_runs"], "cycles") > 10_000 && number(&sim["only_here"], "count") > 0
    );
    assert!(sim["projection"] == false && board["projection"] == true);
    assert_eq!(board["assumes"]["link"], "3 Mbaud UART");
    release::assert_json_fields_kept("projection", board);
    release::assert_json_fields_kept("only-here", &sim["only_here"]);
}

#[test]
#[ignore = "needs Verilator with libevent and json-c, and is slow"]
fn the_baseline_runs_the_same_programs() {
    let speeds = Workdir::new().json("bench --soc vexriscv2 --baseline --programs 2", 0);
    let checked = |target: usize| number(&speeds["targets"][target]["first_runs"], "instructions");
    assert!(checked(0) > 0 && checked(0) == checked(1));
    release::assert_json_fields_kept("against-baseline", &speeds["against_baseline"]);
}

#[test]
#[ignore = "needs Verilator"]
fn mutants_are_killed_or_listed_by_their_line() {
    let dir = Workdir::new();
    let cache = dir.expect("soc verilog --soc vexriscv2 InstructionCache", 0, &[]);
    dir.write("cache.v", &cache);
    let bench = |options: &str, status, texts: &[&str]| {
        let line = "bench mutants --soc vexriscv2 --rtl cache.v --mutants 12 --cycles 1 --jobs 1";
        let mut command = dir.command(&format!("{line} {options}"));
        expect(command.env("HARTFUZZ_QUICK_BUILD", "1"), status, texts)
    };
    let result: serde_json::Value = serde_json::from_str(&bench("--json", 0, &[])).unwrap();
    let [survivors, kills] = ["survivors", "kills"].map(|key| result[key].as_array().unwrap());
    assert_eq!((survivors.len() + kills.len()), 12);
    assert_eq!(number(&result, "killed"), kills.len() as u64);
    for mutant in survivors.iter().chain(kills) {
        let line = cache.lines().nth(number(mutant, "line") as usize - 1);
        let words: Vec<_> = line.unwrap().split_whitespace().collect();
        assert_eq!(mutant["before"], words.join(" "));
        assert_ne!(mutant["before"], mutant["after"]);
    }

    let (survivor, kill) = (&survivors[0], &kills[0]);
    let only = format!("--only {},{}", survivor["number"], kill["number"]);
    let place = format!(
        "cache.v:{}: mutant {}",
        survivor["line"], survivor["number"]
    );
    bench(&only, 0, &[&place, "kills 1 of 2 mutants"]);
    bench("--only 13", 2, &["no mutant 13"]);
    bench("--module Cache", 2, &["no module `Cache`"]);
}

#[test]
#[ignore = "needs Verilator"]
fn a_campaign_moves_from_the_quick_simulator_to_the_tuned_one_with_the_same_results() {
    let dir = Workdir::new();
    let module = dir.expect("soc verilog --soc vexriscv2 InstructionCache", 0, &[]);
    // The comment makes this RTL new to the cache.
    let folder = dir.0.path().display();
    dir.write("cache.v", &format!("// {folder}\n{module}"));
    let line = "fuzz --soc vexriscv2 --rtl cache.v --seed 1 --jobs 1";

    let mut campaign = dir.spawn(&format!("{line} --time 1h --out moved --json -v"));
    let mut log = BufReader::new(campaign.stderr.take().unwrap()).lines();
    for text in [
        "a quick simulator",
        "passed",
        "moving to the tuned",
        "passed",
    ] {
        assert!(log.any(|line| line.unwrap().contains(text)), "{text}");
    }
    signal(campaign.id(), libc::SIGINT);
    log.for_each(drop);
    let stopped = campaign.wait_with_output().unwrap().stdout;
    let programs = number(&serde_json::from_slice(&stopped).unwrap(), "programs") + 1;

    let moved = dir.json(
        &format!("fuzz --resume --programs {programs} --out moved"),
        0,
    );
    let tuned = dir.json(&format!("{line} --programs {programs} --out tuned"), 0);
    assert_eq!(reproducible_fields(moved), reproducible_fields(tuned));
}
