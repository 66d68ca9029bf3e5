//! Input past each stated limit is refused, with 1 GB of address space.

mod common;

use std::{fs::File, os::unix::fs::symlink, process::Command};

use common::*;

#[track_caller]
fn is_refused(desk: &Desk, line: &str, cause: &str) {
    let mut command = Command::new("sh");
    let script = format!("ulimit -v 1000000; exec \"$0\" {line}");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_hartfuzz")]);
    let start = std::time::Instant::now();
    expect(command.current_dir(&desk.0), 2, &[cause]);
    println!("{:6.2?}  {line}", start.elapsed());
}

#[test]
fn a_huge_file() {
    let desk = Desk::new();
    for name in ["huge", "huge.f", "finding.json", "campaign-1.json"] {
        File::create(desk.path(name))
            .unwrap()
            .set_len(4 << 30)
            .unwrap();
    }
    for (line, cause) in [
        ("check huge", "longer than 65536 bytes"),
        ("litmus huge", "larger than 16777216 bytes"),
        ("litmus /dev/zero", "larger than 16777216 bytes"),
        ("gen --soc huge", "over 1 MiB"),
        (
            "fuzz --target udp://127.0.0.2 --csr huge",
            "larger than 16 MiB",
        ),
        ("soc build --rtl huge", "at most 512 MiB"),
        ("soc build --rtl huge.f", "at most 4 MiB"),
        ("replay .", "up to 128 MiB"),
        ("report .", "up to 128 MiB"),
    ] {
        is_refused(&desk, line, cause);
    }
}

#[test]
fn a_trace_with_too_much_in_it() {
    let desk = Desk::new();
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
        desk.write("trace", &text);
        is_refused(&desk, "check trace", cause);
    }
}

#[test]
fn a_litmus_test_with_too_much_in_it() {
    let desk = Desk::new();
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
            "16",
        ),
        (
            test("", &format!("P0;\n{}", "nop;\n".repeat(3_000_000)), ""),
            "1000",
        ),
        (
            test(&each(1_000_000, |n| format!("v{n}=1;")), idle, ""),
            "256",
        ),
        (test("int v[4000000000];", idle, ""), "line 2"),
        (
            test("", idle, &format!("exists {}", "(".repeat(1_000_000))),
            "256",
        ),
        (
            test("", idle, &format!("exists {}x=1", "~".repeat(1_000_000))),
            "256",
        ),
    ] {
        desk.write("test", &text);
        is_refused(&desk, "litmus test", cause);
    }
}

#[test]
fn deep_nesting() {
    let desk = Desk::new();
    let deep = "[".repeat(400_000);
    desk.write("core.toml", &format!("version = {deep}"));
    desk.write("csr.json", &format!("{{\"constants\":{deep}"));
    desk.write("finding.json", &format!("{{\"version\":1,\"soc\":{deep}"));
    is_refused(&desk, "gen --soc core.toml", "line 1");
    is_refused(
        &desk,
        "fuzz --target udp://127.0.0.2 --csr csr.json",
        "recursion limit",
    );
    is_refused(&desk, "replay .", "is damaged");
}

#[test]
fn lists_and_folders_that_name_each_other_many_times_over() {
    let desk = Desk::new();
    for level in 0..30 {
        let next = level + 1;
        desk.write(&format!("@{level}"), &format!("@{next}\n").repeat(2));
        desk.write(&format!("{level}.f"), &format!("-f {next}.f\n").repeat(2));
    }
    for last in ["@30", "30.f", "folder/empty"] {
        desk.write(last, "");
    }
    for name in ["folder/a", "folder/b"] {
        symlink(".", desk.path(name)).unwrap();
    }
    is_refused(&desk, "litmus @0", "more than 100000");
    is_refused(&desk, "litmus folder", "include themselves");
    is_refused(&desk, "soc build --rtl 0.f", "more than 100000 words");
}
