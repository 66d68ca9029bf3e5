//! Each erratum of a built-in core, by its reproducer in tests/errata/.

use super::*;

async fn reproduce(target: &mut dyn Backend, soc: &str, name: &str, setting: &str) -> Observation {
    let profile = Profile::load(soc).unwrap();
    let cpu = &profile.litex.as_ref().unwrap().cpu;
    let path = format!("{}/tests/errata/{cpu}-{name}.s", env!("CARGO_MANIFEST_DIR"));
    let source = std::fs::read_to_string(&path).expect(&path);
    let (image, _) = program_for(&profile, &format!("{setting}\n{source}"));
    run(target, &image, 0).await
}

#[tokio::test]
#[ignore = "needs Verilator"]
async fn rocket_counts_ebreak_and_matches_an_empty_pmp_range() {
    let target = &mut start("rocket2").await;
    for (name, wrong) in [("ecall-retires", 2), ("empty-pmp-range", 5)] {
        let seen = reproduce(target, "rocket2", name, "").await;
        assert_eq!(hart(&seen, 0).gprs[11], wrong, "{name}");
    }
}

#[tokio::test]
#[ignore = "needs Verilator"]
async fn rocket_livelocks_only_within_the_page_tail_that_its_profile_avoids() {
    let target = &mut start("rocket2").await;
    let tail = Profile::load("rocket2").unwrap().avoided_page_tail();
    let mut stuck = Vec::new();
    for distance in (8..=tail + 16).step_by(8) {
        let setting = format!(".equ DISTANCE, {distance}");
        let seen = reproduce(target, "rocket2", "fetch-livelock", &setting).await;
        if seen.ending != Ending::Finished {
            assert_eq!(seen.ending, Ending::Watchdog);
            assert_eq!(hart(&seen, 0).pc, RAM + 0x4000 - distance);
            stuck.push(distance);
        }
    }
    println!("stuck at {stuck:?} bytes before the end of the page");
    assert!(stuck.last().is_some_and(|&farthest| farthest < tail));
}

#[tokio::test]
#[ignore = "needs Verilator"]
async fn every_erratum_of_vexriscv_shows() {
    let target = &mut start("vexriscv2").await;
    let shown = [
        ("read-only-csr-writes", 0),
        ("zero-is-legal", 0),
        ("wrong-illegal-epc", 2),
        ("ebreak-does-nothing", 0),
        ("mpp-holds-any-mode", 0),
        ("wrong-misa", 0),
        ("odd-mepc", 1),
        ("mtval-not-cleared", 0x73),
        ("late-interrupt", 2),
        ("one-hart-id", 1),
    ];
    let errata = Profile::load("vexriscv2").unwrap().errata;
    let names: Vec<_> = errata.iter().map(|erratum| &erratum.name).collect();
    assert_eq!(names, shown.map(|(name, _)| name));
    for (name, wrong) in shown {
        let seen = reproduce(target, "vexriscv2", name, "").await;
        assert_eq!(seen.ending, Ending::Finished, "{name}");
        assert_eq!(hart(&seen, 1).gprs[11], wrong, "{name}");
    }
}
