//! Attaches CPUs from PyPI as a user would: with `init`, from the examples, and from a script.

mod common;

use std::{fs, process::Command};

use common::{Workdir, expect, number, repo_path};
use serde_json::Value;

/// A hartfuzz command that builds its simulator with little optimisation: these tests run few
/// cycles.
fn command(dir: &Workdir, line: &str) -> Command {
    let mut command = dir.command(line);
    command.env("HARTFUZZ_QUICK_BUILD", "1");
    command
}

/// Runs hartfuzz with the arguments in `line` and quick simulator builds. Checks its exit status
/// and that it prints each of `texts`, and returns stdout.
#[track_caller]
fn run(dir: &Workdir, line: &str, status: i32, texts: &[&str]) -> String {
    expect(&mut command(dir, line), status, texts)
}

/// Runs hartfuzz with the arguments in `line` and `--json`, expects success, and parses its output.
#[track_caller]
fn json(dir: &Workdir, line: &str) -> Value {
    serde_json::from_str(&run(dir, &format!("{line} --json"), 0, &[])).unwrap()
}

/// Fuzzes `profile` from a different working folder. Expects shared accesses and no finding.
#[track_caller]
fn fuzz_from_another_folder(profile: &std::path::Path, programs: u64) {
    let profile = shell_words::quote(profile.to_str().unwrap());
    let line = format!("fuzz --soc {profile} --seed 2 --programs {programs} --jobs 1");
    let summary = json(&Workdir::new(), &line);
    assert_eq!(number(&summary, "programs"), programs);
    assert!(number(&summary, "shared_ops") > 0, "{summary}");
}

/// The folder of a core's Verilog in hartfuzz's own Python environment.
fn package_folder(dir: &Workdir, core: &str) -> String {
    let script =
        format!("from hartfuzz_soc.packages import *; print(folder('pythondata_cpu_{core}'))");
    dir.write("where.py", &script);
    run(dir, "soc python where.py", 0, &[]).trim().to_owned()
}

#[test]
fn wrong_arguments_are_refused_before_anything_is_built() {
    let dir = Workdir::new();
    dir.write("mine.toml", "kept");
    for (arguments, text) in [
        ("", "required"),
        ("--top cpu", "--rtl"),
        ("--cpu a --top b --rtl c", "cannot be used with"),
        ("--cpu a --harts 17", "1..=16"),
        ("--cpu a -- '--x=$(ls)'", "may hold only"),
        ("--cpu mine", "mine.toml exists"),
        ("--top cpu --rtl absent.v", "absent.v"),
    ] {
        dir.expect(&format!("init {arguments}"), 2, &[text]);
    }
    assert_eq!(dir.read("mine.toml"), "kept");
}

#[test]
#[ignore = "needs Verilator"]
fn a_class_of_litex_is_attached_and_fuzzed() {
    let dir = Workdir::new();
    for (cpu, isa) in [("picorv32", "rv32im"), ("vexriscv", "rv32im")] {
        let report = json(&dir, &format!("init --cpu {cpu}"));
        assert!(report["isa"].as_str().unwrap().starts_with(isa), "{report}");
        assert_eq!(number(&report, "harts"), 2);
        fuzz_from_another_folder(&dir.path(&format!("{cpu}.toml")), 10);
    }
    assert!(dir.read("vexriscv.toml").contains("uncached_base"));
}

#[test]
#[ignore = "needs Verilator"]
fn a_verilog_top_is_attached_and_follows_its_sources() {
    let dir = Workdir::new();
    let source = fs::read_to_string(package_folder(&dir, "picorv32") + "/picorv32.v").unwrap();
    dir.write("rtl/cpu.v", &source);
    let init = "init --top picorv32_axi --rtl rtl --harts 3 --parameter ENABLE_MUL=1";
    run(
        &dir,
        &format!("{init} --out out/cpu.toml"),
        0,
        &["AXI master", "3 harts", "zmmul"],
    );
    fuzz_from_another_folder(&dir.path("out/cpu.toml"), 10);

    dir.write(
        "rtl/cpu.v",
        &source.replace("module picorv32_axi ", "module other "),
    );
    let gone = ["no source defines the module `picorv32_axi`"];
    run(&dir, "fuzz --soc out/cpu.toml --programs 1", 2, &gone);
}

#[test]
#[ignore = "needs Verilator"]
fn a_cpu_that_does_not_build_or_boot_is_an_error_that_names_the_cause() {
    let dir = Workdir::new();
    let init = |body: &str, status, texts: &[&str]| {
        dir.write("cpu.v", &format!("module cpu({body}\nendmodule\n"));
        run(&dir, "init --top cpu --rtl cpu.v", status, texts);
        assert!(!dir.path("cpu.toml").exists());
    };
    let ports =
        "input clk, rst, go, wb_ack, input [31:0] wb_dat_i, output wb_cyc, output [29:0] wb_adr);";
    init("input clk);\nwire = ;", 3, &["cpu.v:2:", "syntax error"]);
    init("input clk, rst);", 2, &["no master bus", "clk, rst"]);
    let idle = format!("{ports} assign wb_cyc = go;");
    init(
        &idle,
        3,
        &["does not boot", "no bus access", "Tied low: go"],
    );
    run(&dir, "init --cpu pico", 2, &["this LiteX has:", "picorv32"]);
    run(
        &dir,
        "init --cpu vexriscv -- --fpu",
        2,
        &["unrecognized arguments: --fpu"],
    );
}

#[test]
#[ignore = "needs Verilator"]
fn a_cluster_from_a_script_runs_in_the_simulator() {
    let dir = Workdir::new();
    let script = "from hartfuzz_soc.vexriscv import AddressMap, VexRiscv\n\
                  def make(): return VexRiscv('IMACDebug', 2, AddressMap(0x4000_0000, 0xC000_0000))\n";
    dir.write("cluster.py", script);
    let profile = fs::read_to_string(repo_path("profiles/vexriscv2.toml")).unwrap();
    let built_in = "cpu = \"vexriscv\"\nvariant = \"IMACDebug\"";
    assert!(profile.contains(built_in));
    let path = dir.write(
        "mine.toml",
        &profile.replace(built_in, "cluster = 'cluster.py:make'"),
    );
    fuzz_from_another_folder(&path, 5);
}

#[test]
#[ignore = "needs Verilator"]
fn the_example_cores_build_and_doctor_checks_them() {
    let dir = Workdir::new();
    let sound = ["2 harts boot", "ok    hart 1", "ok    sharing"];
    // `doctor` must fail CVA5, whose reset does not clear the tags of its caches.
    for (core, status, texts) in [
        ("ibex", 0, &sound[..]),
        ("cva5", 3, &["does not empty its data cache"]),
        ("blackparrot", 0, &sound),
    ] {
        let path = repo_path(&format!("litex-soc/examples/{core}.toml"));
        let soc = format!("--soc {}", shell_words::quote(path.to_str().unwrap()));
        run(&dir, &format!("soc build {soc}"), 0, &["is built"]);
        run(&dir, &format!("doctor {soc}"), status, texts);
    }
}

#[test]
#[ignore = "needs Verilator, and is slow"]
fn rocket_is_attached_as_a_verilog_top() {
    let dir = Workdir::new();
    let folder = package_folder(&dir, "rocket");
    let netlist = format!("{folder}/generated-src/freechips.rocketchip.system.LitexLinux2DConfig");
    let sources =
        format!("--rtl '{netlist}.v' --rtl '{netlist}.behav_srams.v' --rtl '{folder}/vsrc'");
    let report = json(
        &dir,
        &format!("init --top ExampleRocketSystem {sources} --out rocket.toml"),
    );
    assert_eq!(number(&report, "harts"), 2);
    let profile = dir.read("rocket.toml");
    assert!(profile.contains("read_back = \"port\"") && !profile.contains("debug = false"));
    fuzz_from_another_folder(&dir.path("rocket.toml"), 5);
}
