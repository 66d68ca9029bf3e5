//! `hartfuzz doctor` on real simulators, and what a user sees of a CPU that hangs or is miswired.

mod common;

use common::*;
use serde_json::Value;

/// The path of a file in `tests/fixtures/clusters`, quoted for a command line.
fn fixture(name: &str) -> String {
    let path = repo_path("tests/fixtures/clusters").join(name);
    shell_words::quote(path.to_str().unwrap()).into_owned()
}

#[test]
#[ignore = "needs Verilator"]
fn a_reset_that_is_not_wired_is_an_error_and_no_finding() {
    let (dir, soc) = (Workdir::new(), fixture("no-reset.toml"));
    let cause = "the reset is not wired";
    let fuzz = format!("fuzz --soc {soc} --seed 1 --programs 2 --runs 2 --jobs 1 --out out");
    dir.expect(&fuzz, 3, &[cause]);
    assert!(dir.findings("out").is_empty());
    let doctor = format!("doctor --soc {soc}");
    dir.expect(&doctor, 3, &["ok    memory", "FAIL  reset", cause]);
}

#[test]
#[ignore = "needs Verilator"]
fn a_deadlock_is_detected_early_and_reported_with_its_bus_trace() {
    let dir = Workdir::new();
    let fuzz = "fuzz --soc vexriscv2 --no-feedback --jobs 1";
    let healthy = dir.json(&format!("{fuzz} --seed 1 --programs 10"), 0);
    let usual = number(&healthy, "test_cycles") / number(&healthy, "runs");

    let mut cycles_to_hang = [1, 2, 3, 4, 5].map(|seed| {
        let options = format!("--seed {seed} --programs 2000 --stop-on-finding --out out{seed}");
        let summary = dir.json(&format!("{fuzz} --fault bus-deadlock {options}"), 1);
        assert_eq!(finding_kinds(&summary), ["hang"]);
        let folder = &dir.findings(&format!("out{seed}"))[0];
        let observation = dir.read(&format!("out{seed}/{folder}/observation.json"));
        let observation: Value = serde_json::from_str(&observation).unwrap();
        // A CPU that locks up after every hart has finished leaves no bus trace.
        let has_trace = observation["bus_trace"]["new_reads"][0].is_u64();
        assert!(has_trace || observation["ending"] == "wedged");
        number(&observation, "test_cycles")
    });
    // A program with long loops gets more time, so only the median is bounded.
    cycles_to_hang.sort();
    assert!(cycles_to_hang[2] < 10 * usual, "{cycles_to_hang:?}");
    let explanation = dir.read(&format!("out1/{}/explanation.txt", dir.findings("out1")[0]));
    for words in ["had fetched up to", "\n> ", "CYC high and STB low"] {
        assert!(explanation.contains(words), "{explanation}");
    }
}

#[test]
#[ignore = "needs Spike"]
fn the_doctor_tries_an_outside_simulator() {
    let dir = Workdir::new();
    let passed = [
        "ok    command",
        "ok    hart 3",
        "ok    msip",
        "ok    mtimecmp",
    ];
    dir.expect("doctor --soc spike --target exec:spike", 0, &passed);
    dir.profile("spike", "[exec]\ntimeout_seconds = 1");
    let too_few = "'exec:spike -p2 --isa={isa} +signature={signature} {elf}'";
    let line = format!("doctor --soc core.toml --target {too_few}");
    dir.expect(&line, 3, &["FAIL  command", "the 4 harts"]);
}

#[test]
fn the_doctor_names_a_command_that_is_wrong() {
    let dir = Workdir::new();
    let absent = "doctor --soc spike --target exec:no-such-simulator";
    dir.expect(
        absent,
        3,
        &["FAIL  command", "cannot run `no-such-simulator`"],
    );
    dir.expect("doctor --target exec:true", 2, &["has no {elf}"]);
}
