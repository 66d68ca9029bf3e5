//! Tests of `hartfuzz init --soc`, on the software model, on RTL and on external simulators.

mod common;

use std::fs;

use common::*;
use serde_json::Value;
use toml::Table;

/// The parsed TOML of `profiles/NAME.toml`.
fn built_in_profile(name: &str) -> Table {
    let text = fs::read_to_string(repo_path(&format!("profiles/{name}.toml")));
    text.unwrap().parse().unwrap()
}

/// Writes `core.toml` with only those keys of a built-in profile that its SoC is built from.
fn write_minimal_profile(dir: &Workdir, name: &str) {
    let mut profile = built_in_profile(name);
    profile.retain(|key, _| ["version", "harts", "litex", "memory"].contains(&key));
    let memory = profile["memory"].as_table_mut().unwrap();
    memory.retain(|key, _| !["hole", "boot_is_io", "coherent_dma"].contains(&key));
    dir.write("core.toml", &profile.to_string());
}

/// The dotted keys of `stated` that `learned` lacks or gives another value. A list matches if
/// `learned` has all its items, in any order.
fn differences(stated: &Table, learned: Option<&Table>, prefix: &str) -> Vec<String> {
    let mut keys = Vec::new();
    for (key, value) in stated {
        let other = learned.and_then(|table| table.get(key));
        let is_same = match (value, other) {
            (toml::Value::Table(table), _) => {
                let other = other.and_then(toml::Value::as_table);
                keys.extend(differences(table, other, &format!("{prefix}{key}.")));
                true
            }
            (toml::Value::Array(list), Some(toml::Value::Array(other))) => {
                list.iter().all(|item| other.contains(item))
            }
            _ => Some(value) == other,
        };
        if !is_same {
            keys.push(format!("{prefix}{key}"));
        }
    }
    keys
}

/// The keys of a built-in profile that describe its core, and that `init` has not reproduced in
/// `core.toml`.
fn unlearned_keys(dir: &Workdir, name: &str) -> Vec<String> {
    let mut stated = built_in_profile(name);
    let chosen = [
        "name",
        "generator",
        "memory_model",
        "errata",
        "weights",
        "exec",
    ];
    stated.retain(|key, _| !chosen.contains(&key));
    differences(&stated, Some(&dir.read("core.toml").parse().unwrap()), "")
}

/// The names of the errata in the JSON report of `init`.
fn errata(report: &Value) -> Vec<&str> {
    let errata = report["errata"].as_array().unwrap().iter();
    errata.map(|e| e["name"].as_str().unwrap()).collect()
}

/// Checks that the JSON report of `init` lists each erratum in the space-separated `names`.
#[track_caller]
fn assert_reports_errata(report: &Value, names: &str) {
    for name in names.split_whitespace() {
        assert!(errata(report).contains(&name), "{name}: {report:#}");
    }
}

#[test]
fn init_fills_a_profile_in_place_or_into_another_file() {
    let dir = Workdir::new();
    let text = "# Mine.\nversion = 1\nisa = 'rv32imc'\nharts = 2\nchoices.misaligned = 'work'\n\
                weights.length = 0.05\n[memory]\nram_base = 0x8000_0000\nram_size = '128K'\n\
                clint_base = 0x200_0000\n";
    dir.write("core.toml", text);
    let report = dir.json("init --soc core.toml --target model --out new/full.toml", 0);
    assert_eq!(dir.read("core.toml"), text);
    assert_eq!(report["learned"]["modes"], "m");
    assert_eq!(report["trial"]["findings"], Value::Array(Vec::new()));
    assert!(report["fuzzes"] == true && number(&report["trial"], "instructions") > 0);

    dir.expect(
        "init --soc core.toml --target model",
        0,
        &["new keys", "no finding"],
    );
    assert_eq!(dir.read("core.toml"), dir.read("new/full.toml"));
    assert!(
        dir.read("core.toml")
            .starts_with("# Mine.\nversion = 1\nisa = 'rv32imc'\n")
    );
    dir.expect("fuzz --soc core.toml --target model --programs 5", 0, &[]);
}

#[test]
fn init_refuses_bad_input_and_writes_nothing() {
    let dir = Workdir::new();
    dir.expect("init --soc rocket2 --target model", 2, &["--out"]);
    dir.expect("init --soc missing.toml", 2, &["missing.toml"]);
    for (text, message) in [
        ("version = 1\nharts = [", "line 2"),
        ("version = 1", "memory"),
        ("version = 1\nbase = 'spike'\nharts = 99", "harts: is 99"),
    ] {
        dir.write("core.toml", text);
        dir.expect("init --soc core.toml --target model", 2, &[message]);
        assert_eq!(dir.read("core.toml"), text);
    }
    dir.expect(
        "init --soc spike --target exec:false --out new.toml",
        3,
        &["false"],
    );
    assert!(!dir.path("new.toml").exists());
}

#[test]
#[ignore = "needs Verilator"]
fn the_probe_learns_what_the_profile_of_rocket_states() {
    let dir = Workdir::new();
    write_minimal_profile(&dir, "rocket2");
    let report = dir.json("init --soc core.toml", 0);
    assert_eq!(unlearned_keys(&dir, "rocket2"), [""; 0]);
    assert_eq!(
        errata(&report),
        ["ecall-retires", "empty-pmp-range", "fetch-livelock"]
    );
    assert_eq!(report["trial"]["findings"], Value::Array(Vec::new()));
}

#[test]
#[ignore = "needs Verilator"]
fn the_probe_finds_every_erratum_of_vexriscv() {
    let dir = Workdir::new();
    write_minimal_profile(&dir, "vexriscv2");
    let report = dir.json("init --soc core.toml", 0);
    // Three keys differ from the built-in profile. That profile leaves LR and SC out of `isa`,
    // whereas `init` keeps them with a weight of 0. And `init` cannot learn the width of a physical
    // address, because no CSR of this core shows it.
    assert_eq!(
        unlearned_keys(&dir, "vexriscv2"),
        [
            "choices.physical_address_bits",
            "choices.reservation_bytes",
            "isa"
        ]
    );
    assert_eq!(report["learned"]["weights.lr_sc"], 0);
    for erratum in built_in_profile("vexriscv2")["errata"].as_array().unwrap() {
        assert_reports_errata(&report, erratum["name"].as_str().unwrap());
    }
    dir.expect("fuzz --soc core.toml --seed 2 --programs 10", 0, &[]);
}

/// Runs `init` on an external simulator, from a profile with little more than the simulator's
/// command line. Then fuzzes the simulator, and returns the report of `init`.
fn probe_simulator(dir: &Workdir, simulator: &str, keys: &str, arguments: &str) -> Value {
    let memory = &built_in_profile("spike")["memory"];
    let profile =
        format!("version = 1\n{keys}\nmemory = {memory}\nexec.arguments = '{arguments}'\n");
    dir.write("core.toml", &profile);
    let flags = format!("--soc core.toml --target exec:{simulator}");
    let report = dir.json(&format!("init {flags}"), 0);
    assert_eq!(report["trial"]["findings"], Value::Array(Vec::new()));
    dir.expect(&format!("fuzz {flags} --seed 2 --programs 4"), 0, &[]);
    report
}

#[test]
#[ignore = "needs Spike"]
fn the_probe_learns_spike() {
    let dir = Workdir::new();
    let arguments = "-p4 --isa=rv64gc_zicntr -m{ram_base}:{ram_size} +signature={signature} {elf}";
    let report = probe_simulator(&dir, "spike", "", arguments);
    assert_eq!(report["isa"], "rv64imafdc_zicsr_zifencei");
    // The probe finds Spike's `menvcfg` and so sets `extra_csrs`. The built-in profile does not,
    // because programs need not clear that CSR on Spike. That profile also limits itself to Sv39.
    let unlearned_keys = unlearned_keys(&dir, "spike");
    assert_eq!(unlearned_keys, ["choices.extra_csrs", "isa", "paging"]);
    assert_eq!(report["learned"]["paging"], "sv48");
    assert_eq!(errata(&report), ["failed-sc-checks-one-byte"]);
}

#[test]
#[ignore = "needs QEMU"]
fn the_probe_finds_the_errata_of_qemu() {
    let arguments = "-nodefaults -display none -accel tcg,thread=multi,tb-size=32 -smp 2 \
                     -cpu rv32,h=false,sstc=false,zba=false,zbb=false,zbs=false \
                     -object memory-backend-file,id=ram,size=512M,share=on,mem-path={memory} \
                     -machine spike,memory-backend=ram -bios {elf}";
    let dir = Workdir::new();
    // Without `isa`, the probe would first wait for RV64 code to time out.
    // The erratum `pending-but-late` is a race of QEMU's threads, too rare for a probe to find.
    let keys = "isa = 'rv32gc'\nweights.asynchronous_pending_interrupts = 0";
    let report = probe_simulator(&dir, "qemu-system-riscv32", keys, arguments);
    assert!(report["harts"] == 2 && report["learned"]["paging"] == "sv32");
    assert_reports_errata(
        &report,
        "amo-access-fault zero-mask-is-no-write odd-mepc odd-sepc minstret-miscounts
         supervisor-runs-user-page stale-pmp-bound runs-on-after-sfence wrong-interrupt-first",
    );
}
