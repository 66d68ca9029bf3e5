//! The fuzzer must find every fault that can be planted in Rocket. All faults share one simulator.

mod common;

use common::*;

/// Three times the programs that the slowest fault, `csrrc-byte`, needs on its worst seed in
/// docs/bugs.md. A campaign stops at its first finding, so only a miss costs this many.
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

    let mut missed = Vec::new();
    for fault in faults {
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
    assert_eq!(missed, [""; 0], "not found in {MAX_PROGRAMS} programs");
}
