//! Checks that each erratum of a built-in or example core is real, by running its reproducer from
//! tests/errata/.

use super::*;

/// Runs `tests/errata/{name}.s` with the profile `soc`, after the assembly line `setting`.
async fn reproduce(target: &mut dyn Backend, soc: &str, name: &str, setting: &str) -> Observation {
    let profile = Profile::load(soc).unwrap();
    let path = format!("{}/tests/errata/{name}.s", env!("CARGO_MANIFEST_DIR"));
    let source = std::fs::read_to_string(&path).expect(&path);
    let (image, _) = program_for(&profile, &format!("{setting}\n{source}"));
    run(target, &image, 0).await
}

/// Runs the reproducer of each erratum of the example `core`. `shown` lists the errata, each with
/// the wrong value that it must leave in a1 of hart 1.
async fn assert_errata_of_example(core: &str, shown: &[(&str, u64)]) {
    let path = format!(
        "{}/litex-soc/examples/{core}.toml",
        env!("CARGO_MANIFEST_DIR")
    );
    let profile = Profile::load(&path).unwrap();
    let names = profile.errata.iter().map(|erratum| erratum.name.as_str());
    let options = BuildOptions {
        quick: true,
        ..BuildOptions::default()
    };
    let soc = soc::build(&profile, &options, |_| {}).unwrap();
    let stride = profile.memory.clint_stride.unwrap_or(4);
    let setting = format!(".equ CLINT_STRIDE, {stride}");
    let mut seen = Vec::new();
    for name in names {
        // Start a new simulator for each erratum, since CVA5's reset leaves old code in its cache.
        let target = SimBackend::start(&soc, &profile, Vec::new(), true).await;
        let end = reproduce(&mut target.unwrap(), &path, name, &setting).await;
        assert_eq!(end.ending, Ending::Finished, "{name}");
        seen.push((name, hart(&end, 1).gprs[11]));
    }
    assert_eq!(seen, shown);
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
        ("minstret-write-differs", 1),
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

#[tokio::test]
#[ignore = "needs Verilator"]
async fn every_erratum_of_cva5_shows() {
    let shown = [
        ("no-mscratch", 0),
        ("one-hart-id", 1),
        ("jump-misaligned", 1),
        ("wrong-mtval-of-cause-3", 0x0010_0073),
        ("imprecise-timers", 1),
        ("division-reuses-result", 1),
        ("store-takes-later-result", 2),
        ("read-only-csr-writes", 0),
        ("mpp-holds-any-mode", 0),
        ("mcycle-writes-mstatus", 0x80),
        ("mtval-not-cleared", 0x73),
        ("minstret-write-differs", 1),
    ];
    assert_errata_of_example("cva5", &shown).await;
}

#[tokio::test]
#[ignore = "needs Verilator"]
async fn every_erratum_of_blackparrot_shows() {
    let shown = [
        ("reservation-survives-store", 0),
        ("jump-not-checked", 0),
        ("jalr-keeps-bit-0", 1),
        ("read-only-csr-writes", 0),
        ("odd-mepc", 1),
        ("odd-sepc", 1),
        ("sfence-not-trapped", 8),
        ("noncanonical-address", 9),
        ("mprv-skips-page-rights", 11),
        ("wrong-interrupt-first", 1),
        ("tw-traps-machine-mode", 2),
    ];
    assert_errata_of_example("blackparrot", &shown).await;
}
