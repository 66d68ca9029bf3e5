//! `hartfuzz soc build` and `hartfuzz doctor`, above all when something is wrong.

mod common;

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
};

use common::{Workdir, expect, run_to_end, wait_until};

/// The command that runs the hartfuzz binary with `arguments`.
fn hartfuzz(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hartfuzz"));
    command.args(arguments);
    command
}

/// Writes a fake tool that answers `--version`, and otherwise runs `script`.
fn fake_tool(folder: &Workdir, name: &str, version: &str, script: &str) {
    let text = format!("#!/bin/sh\n[ \"$1\" = --version ] && echo {version} && exit\n{script}\n");
    let path = folder.write(name, &text);
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_missing_or_old_tool_is_named_with_its_package() {
    let tools = Workdir::new();
    let run = |arguments: &[&str], texts: &[&str]| {
        let mut command = hartfuzz(arguments);
        command.env("PATH", tools.0.path());
        expect(command.env("HARTFUZZ_CACHE", tools.0.path()), 3, texts);
    };
    let advice = "sudo apt-get install verilator";
    run(&["soc", "build"], &["`verilator` is not on PATH", advice]);
    run(&["doctor"], &[advice, "install g++", "ok    cache"]);
    fake_tool(&tools, "verilator", "Verilator 4.038 2020-07-11", "");
    run(&["soc", "build"], &["is too old: Verilator 4.038", advice]);
}

#[test]
fn a_python_without_venv_and_an_unusable_cache_are_explained() {
    let tools = Workdir::new();
    for name in ["verilator", "g++", "make", "python3"] {
        fake_tool(&tools, name, "99.0", "echo no ensurepip >&2; exit 1");
    }
    let build = |cache: &Path, texts: &[&str]| {
        let mut command = hartfuzz(&["soc", "build"]);
        command.env("PATH", tools.0.path());
        expect(command.env("HARTFUZZ_CACHE", cache), 3, texts);
    };
    let fallback = "verilator 5.052 could not be installed from conda-forge, so the one on PATH";
    build(
        tools.0.path(),
        &[fallback, "no ensurepip", "install python3-venv"],
    );
    build(&tools.0.path().join("make"), &["Set HARTFUZZ_CACHE"]);
}

#[test]
fn a_verilator_that_the_user_names_is_used_or_refused() {
    let tools = Workdir::new();
    fake_tool(&tools, "mine", "Verilator 4.038", "");
    for (name, status, text) in [
        ("mine", 3, "is too old: Verilator 4.038"),
        ("absent", 2, "HARTFUZZ_VERILATOR: "),
    ] {
        let mut command = hartfuzz(&["soc", "build"]);
        expect(
            command.env("HARTFUZZ_VERILATOR", tools.path(name)),
            status,
            &[text],
        );
    }
}

#[test]
fn bad_input_is_refused_before_any_tool_runs() {
    let build = |arguments: &[&str], text| {
        let mut command = hartfuzz(&["soc", "build"]);
        expect(command.args(arguments).env("PATH", ""), 2, &[text]);
    };
    build(&["--rtl", "absent.v"], "cannot read absent.v");
    let dir = Workdir::new();
    dir.write("ALU.v", "module ALU; endmodule\n");
    let list = dir.write("core.f", "ALU.v\n/* for now\nDCache.v\n");
    build(
        &["--rtl", list.to_str().unwrap()],
        "core.f:2: this `/*` is never closed",
    );
    build(&["--soc", "rocket3"], "rocket3");
    build(&["--soc", "spike"], "no [litex] table");
}

#[test]
fn faults_are_listed() {
    expect(
        &mut hartfuzz(&["soc", "faults"]),
        0,
        &["stale-line", "coherence"],
    );
}

#[test]
#[ignore = "needs Verilator"]
fn a_built_soc_is_found_again_and_passes_the_doctor() {
    expect(&mut hartfuzz(&["soc", "build"]), 0, &["RTL hash"]);
    let (status, path, messages) = run_to_end(&mut hartfuzz(&["soc", "build"]));
    assert!(status == 0 && !messages.contains("build:"), "{messages}");
    assert!(Path::new(path.trim_end()).is_file(), "{path}");
    expect(
        &mut hartfuzz(&["doctor"]),
        0,
        &["Verilator 5.052", "2 harts boot"],
    );
}

#[test]
#[ignore = "needs Verilator"]
fn rtl_that_is_broken_or_replaces_no_module_is_refused() {
    let rtl = Workdir::new();
    let build = |text: &str, status, texts: &[&str]| {
        let mut command = hartfuzz(&["soc", "build", "--rtl"]);
        expect(command.arg(rtl.write("my.sv", text)), status, texts);
    };
    build("module Other; endmodule\n", 2, &["no module of the core"]);
    build(
        "module TestHarness; endmodule\n",
        2,
        &["instantiates none", "(TestHarness)"],
    );
    let broken = "module ALU;\n  wire = ;\nendmodule\n";
    build(broken, 3, &["my.sv:2:", "syntax error", "Correct the RTL"]);
}

#[test]
#[ignore = "needs Verilator"]
fn a_packaged_module_is_printed() {
    let dir = Workdir::new();
    let names = dir.expect("soc verilog", 0, &[]);
    assert!(names.lines().any(|name| name == "DCache"), "{names}");
    let text = dir.expect("soc verilog ALU", 0, &[]);
    assert!(text.starts_with("module ALU(") && text.ends_with("endmodule\n"));
    assert_eq!(text.matches("endmodule").count(), 1);
    dir.expect("soc verilog dcache", 2, &["Did you mean DCache"]);
}

#[test]
#[ignore = "needs Verilator"]
fn a_module_from_a_file_list_replaces_the_cores_and_doctor_sees_that_it_is_broken() {
    let rtl = Workdir::new();
    let alu = "`include \"result.svh\"
        module ALU(input logic io_dw, input logic [3:0] io_fn, input logic [63:0] io_in1, io_in2,
                   output logic [63:0] io_out, io_adder_out, output logic io_cmp_out);
          always_comb {io_out, io_adder_out, io_cmp_out} = `RESULT;
        endmodule
        module DCahce; endmodule\n";
    rtl.write("alu.sv", alu);
    rtl.write("inc/result.svh", "`define RESULT {129{`BIT}}\n");
    let list = rtl.write("core.f", "+incdir+inc\r\n+define+BIT=1'b0\r\nalu.sv\r\n");
    let with_rtl = |arguments: &[&str]| {
        let mut command = hartfuzz(arguments);
        command.arg("--rtl").arg(&list).env("TMPDIR", rtl.0.path());
        command.env("HARTFUZZ_QUICK_BUILD", "1");
        command
    };
    let build = || run_to_end(&mut with_rtl(&["soc", "build"]));
    // If this simulator is not cached yet, one of the two builds waits for the other.
    let builds = thread::scope(|scope| {
        [(); 2]
            .map(|()| scope.spawn(build))
            .map(|b| b.join().unwrap())
    });
    let (_, simulator, again) = build();
    for (status, path, messages) in builds {
        assert_eq!((status, &path), (0, &simulator), "{messages}");
    }
    assert!(!again.contains("build:"), "{again}");
    let fates = [
        "stands in for the core's ALU\n",
        "these modules of --rtl: DCahce\n",
    ];
    assert!(fates.iter().all(|fate| again.contains(fate)), "{again}");
    expect(&mut with_rtl(&["doctor"]), 3, &["FAIL  reset", fates[0]]);
    rtl.write("inc/result.svh", "`define RESULT '1\n");
    expect(&mut with_rtl(&["doctor"]), 0, &["not built yet"]);
}

#[test]
#[ignore = "needs Verilator"]
fn a_build_ends_when_hartfuzz_is_killed() {
    let tools = Workdir::new();
    let script = "pwd >\"$0.cwd\"; echo $$ >\"$0.new\"; mv \"$0.new\" \"$0.pid\"; exec sleep 900";
    fake_tool(&tools, "verilator", "Verilator 99.0", script);
    let mut command = hartfuzz(&["soc", "build"]);
    command.env("HARTFUZZ_VERILATOR", tools.path("verilator"));
    let mut host = command.stderr(Stdio::null()).spawn().unwrap();
    let recorded =
        |name| fs::read_to_string(tools.0.path().join(name)).map(|s| s.trim().to_owned());
    wait_until("Verilator starts", || recorded("verilator.pid").is_ok());

    host.kill().unwrap();
    host.wait().unwrap();
    let stat = format!("/proc/{}/stat", recorded("verilator.pid").unwrap());
    let gone = || fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z "));
    wait_until("Verilator is gone", gone);
    let scratch = PathBuf::from(recorded("verilator.cwd").unwrap());
    wait_until("its folder is gone", || !scratch.exists());
}
