//! Tests that hartfuzz refuses input past each documented limit, within 1 GB of address space.

mod common;

use std::{fs::File, os::unix::fs::symlink, process::Command};

use common::*;

/// Checks that hartfuzz, with the arguments in `line` and 1 GB of address space, exits with status
/// 2 and prints `cause`.
#[track_caller]
fn assert_refused(dir: &Workdir, line: &str, cause: &str) {
    let mut command = Command::new("sh");
    let script = format!("ulimit -v 1000000; exec \"$0\" {line}");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_hartfuzz")]);
    expect(command.current_dir(&dir.0), 2, &[cause]);
}

#[test]
fn a_huge_file_is_refused() {
    let dir = Workdir::new();
    for name in ["huge", "huge.f", "finding.json", "campaign-1.json"] {
        File::create(dir.path(name))
            .unwrap()
            .set_len(4 << 30)
            .unwrap();
    }
    for (line, cause) in [
        ("check huge", "longer than 65536 bytes"),
        ("litmus huge", "larger than 16"),
        ("litmus /dev/zero", "larger than 16"),
        ("gen --soc huge", " 1 MiB"),
        ("fuzz --target udp://127.0.0.2 --csr huge", " 16 MiB"),
        ("soc build --rtl huge", " 512 MiB"),
        ("soc build --rtl huge.f", " 4 MiB"),
        ("replay .", " 128 MiB"),
        ("report .", " 128 MiB"),
    ] {
        assert_refused(&dir, line, cause);
    }
}

#[test]
fn a_trace_past_a_limit_is_refused() {
    let dir = Workdir::new();
    let overlapping = |loads| "0:v0==0@1:2\n".repeat(loads);
    for (text, cause) in [
        (
            "0:v0:=1\n".repeat(4_000_001),
            "more than 4000000 operations",
        ),
        ("1024:v0:=1".to_owned(), "past the limit"),
        (overlapping(1100), "overlap in time"),
        (
            overlapping(1000) + &"0:v0:=1@3\n".repeat(17_000),
            "more than 16000000 pairs",
        ),
    ] {
        dir.write("trace", &text);
        assert_refused(&dir, "check trace", cause);
    }
}

#[test]
fn a_litmus_test_past_a_limit_is_refused() {
    let dir = Workdir::new();
    let each = |count, item: fn(usize) -> String| String::from_iter((0..count).map(item));
    let test =
        |state: &str, code: &str, ending: &str| format!("RISCV T\n{{{state}}}\n{code}\n{ending}\n");
    let idle = "P0;\nnop;";
    for (text, cause) in [
        (
            test(
                "",
                &format!("P0{};", each(100_000, |n| format!("|P{}", n + 1))),
                "",
            ),
            "16 threads",
        ),
        (
            test("", &format!("P0;\n{}", "nop;\n".repeat(3_000_000)), ""),
            "1000 instructions",
        ),
        (
            test(&each(1_000_000, |n| format!("v{n}=1;")), idle, ""),
            "256 variables",
        ),
        (test("int v[4000000000];", idle, ""), "1 to 4095 bytes"),
        (
            test("", idle, &format!("exists {}", "(".repeat(1_000_000))),
            "256 deep",
        ),
        (
            test("", idle, &format!("exists {}x=1", "~".repeat(1_000_000))),
            "256 deep",
        ),
    ] {
        dir.write("test", &text);
        assert_refused(&dir, "litmus test", cause);
    }
}

#[test]
fn deep_nesting_is_refused() {
    let dir = Workdir::new();
    let deep = "[".repeat(400_000);
    dir.write("core.toml", &format!("version = {deep}"));
    dir.write("csr.json", &format!("{{\"constants\":{deep}"));
    dir.write("finding.json", &format!("{{\"version\":1,\"soc\":{deep}"));
    assert_refused(&dir, "gen --soc core.toml", "line 1");
    assert_refused(
        &dir,
        "fuzz --target udp://127.0.0.2 --csr csr.json",
        "recursion limit",
    );
    assert_refused(&dir, "replay .", "is damaged");
}

#[test]
fn lists_and_folders_that_expand_exponentially_are_refused() {
    let dir = Workdir::new();
    for level in 0..30 {
        let next = level + 1;
        dir.write(&format!("@{level}"), &format!("@{next}\n").repeat(2));
        dir.write(&format!("{level}.f"), &format!("-f {next}.f\n").repeat(2));
    }
    for last in ["@30", "30.f", "folder/empty"] {
        dir.write(last, "");
    }
    for name in ["folder/a", "folder/b"] {
        symlink(".", dir.path(name)).unwrap();
    }
    assert_refused(&dir, "litmus @0", "more than 100000");
    assert_refused(&dir, "litmus folder", "include themselves");
    assert_refused(&dir, "soc build --rtl 0.f", "more than 100000 words");
}
