//! The fuzzer must find every fault that can be planted in Rocket. All faults share one simulator.

mod common;

use std::thread;

use common::*;

/// Several times as many programs as the hardest faults need. A campaign stops at its first
/// finding, so only a missed fault costs this many.
const MAX_PROGRAMS: u64 = 500;

#[test]
#[ignore = "needs Verilator"]
fn the_fuzzer_finds_every_planted_fault_of_rocket() {
    let dir = Workdir::new();
    let list = dir.expect("soc faults", 0, &[]);
    let faults: Vec<_> = list
        .lines()
        .filter_map(|line| line.strip_prefix("rocket ")?.split_whitespace().next())
        .collect();
    assert!(faults.len() >= 24, "{list}");

    // The first search builds the simulator, so it runs alone. The rest then run two at a time.
    let mut missed = missed_among(&dir, &faults[..1]);
    thread::scope(|scope| {
        let halves = faults[1..].chunks(faults.len() / 2);
        let searches: Vec<_> = halves
            .map(|half| scope.spawn(|| missed_among(&dir, half)))
            .collect();
        missed.extend(searches.into_iter().flat_map(|s| s.join().unwrap()));
    });
    assert_eq!(missed, [""; 0], "not found in {MAX_PROGRAMS} programs");
}

/// Fuzzes Rocket with each of `faults` in turn, and returns those that gave no finding.
fn missed_among<'a>(dir: &Workdir, faults: &[&'a str]) -> Vec<&'a str> {
    let mut missed = Vec::new();
    for &fault in faults {
        let line = format!(
            "fuzz --fault {fault} --seed 1 --programs {MAX_PROGRAMS} \
            --stop-on-finding --jobs 1 --out {fault}"
        );
        let (status, summary, errors) = run_to_end(&mut dir.command(&line));
        match status {
            0 => missed.push(fault),
            1 => {
                // The finding must come from the fault, and not be a false alarm.
                dir.expect(&format!("replay {fault}"), 1, &[]);
                dir.expect(&format!("replay {fault} --stock"), 0, &["0 of "]);
            }
            _ => panic!("{fault}: exit status {status}\n{summary}{errors}"),
        }
    }
    missed
}

#[test]
#[ignore = "needs Verilator"]
fn a_campaign_names_a_wrong_epc_and_a_wrong_minimum() {
    for (fault, title) in [
        ("imprecise-interrupt", "imprecise interrupt"),
        ("amominu-signed", "wrong result of a minimum or maximum AMO"),
    ] {
        let line = format!("fuzz --fault {fault} --seed 7 --programs 16 --out out");
        let summary = Workdir::new().json(&line, 1);
        let groups = summary["findings"].as_array().unwrap();
        assert!(
            groups.len() == 1 && groups[0]["title"] == title,
            "{groups:#?}"
        );
    }
}
