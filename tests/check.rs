//! `hartfuzz check`, as a user runs it.

mod common;

use std::{fs, path::Path, process::Command};

use common::*;

/// Runs hartfuzz with `args`, and `input` on stdin. Returns the exit status, stdout and stderr.
fn hartfuzz(args: &[&str], input: &str) -> (i32, String, String) {
    let dir = Workdir::new();
    let stdin = fs::File::open(dir.write("input", input)).unwrap();
    run_to_end(
        dir.command("")
            .args(args)
            .current_dir(repo_path(""))
            .stdin(stdin),
    )
}

/// A trace of store buffering (SB): each hart stores, and then misses the other's store.
const STORE_BUFFERING: &str = "0: M[0] := 1\n0: M[1] == 0\n1: M[1] := 1\n1: M[0] == 0\ncheck\n";
/// A trace of message passing (MP): hart 1 sees the flag, but not the data stored before it.
const MESSAGE_PASSING: &str = "0: M[0] := 1\n0: M[1] := 1\n1: M[1] == 1\n1: M[0] == 0\ncheck\n";

#[test]
fn prints_one_line_per_trace_under_each_model() {
    let traces = [STORE_BUFFERING, MESSAGE_PASSING].concat();
    for (model, status, answers) in [
        ("rvwmo", 0, "OK\nOK\n"),
        ("TSO", 1, "OK\nNO\n"),
        ("sc", 1, "NO\nNO\n"),
    ] {
        assert_eq!(
            hartfuzz(&["check", "--model", model, "-"], &traces),
            (status, answers.into(), String::new())
        );
    }
}

#[test]
fn bad_input_is_status_2_with_its_place() {
    let (status, answers, error) =
        hartfuzz(&["check", "-"], &format!("{STORE_BUFFERING}0: M[0] ="));
    assert_eq!((status, answers.as_str()), (2, "OK\n"));
    assert!(
        error.contains("standard input: line 6: expected `:=` or `==`"),
        "{error}"
    );
    for (file, message) in [
        ("-", "holds no trace"),
        ("no such file", "cannot open no such file"),
    ] {
        let (status, _, error) = hartfuzz(&["check", file], "# nothing\n");
        assert!(status == 2 && error.contains(message), "{error}");
    }
}

#[test]
fn saves_an_explanation_that_the_litmus_command_confirms() {
    let out = tempfile::tempdir().unwrap();
    let fenced =
        "0: M[9] := 4\n0: M[0] := 1\n0: sync\n0: M[1] := 1\n1: M[1] == 1\n1: sync\n1: M[0] == 0\n";
    let (status, answers, text) = hartfuzz(
        &[
            "check",
            "-",
            "--explain",
            "--out",
            out.path().to_str().unwrap(),
        ],
        fenced,
    );
    assert_eq!((status, answers.as_str()), (1, "NO\n"));
    assert!(
        text.contains("a -> b  rule 4: fence")
            && text.contains("line 7")
            && !text.contains("line 1"),
        "{text}"
    );
    assert!(
        fs::read_to_string(out.path().join("trace-1.svg"))
            .unwrap()
            .contains("from-read")
    );
    let (_, report, _) = hartfuzz(&["litmus", out.path().to_str().unwrap()], "");
    assert!(report.contains("Observation trace-1 Never 0 3"), "{report}");
}

#[test]
fn a_spinlock_trace_is_decided_though_it_lists_one_hart_after_another() {
    // The harts take the lock in an irregular order, which only the values of the counter reveal.
    let trace = |stale_round: u64| {
        let mut harts = vec![String::new(); 4];
        for round in 1..=400u64 {
            let hart = (round * round / 7 % 4) as usize;
            let read = round - 1 - u64::from(round == stale_round);
            let (load, store) = (format!("M[1] == {read}"), format!("M[1] := {}", read + 1));
            for line in [
                "<M[0] == 0; M[0] := 1>",
                "sync",
                &load,
                &store,
                "sync",
                "M[0] := 0",
            ] {
                harts[hart] += &format!("{hart}: {line}\n");
            }
        }
        harts.concat()
    };
    assert_eq!(hartfuzz(&["check", "-"], &trace(0)).1, "OK\n");
    let (status, answer, text) = hartfuzz(&["check", "-", "--explain"], &trace(400));
    assert_eq!((status, answer.as_str()), (1, "NO\n"));
    assert!(text.contains(" -> ") && text.lines().count() < 60, "{text}");
}

#[test]
#[ignore = "needs ../shared and Python"]
fn large_legal_traces_pass_and_faulty_ones_fail() {
    let tool = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/tools/make-trace");
    let workloads = [
        ("--harts 4 --ops 256", 100),
        ("--harts 2 --ops 128 --words 4", 200),
        ("--harts 16 --ops 32768 --words 16", 1),
    ];
    for (workload, traces) in workloads {
        for (fault, answer) in [(None, "OK\n"), (Some("--fault"), "NO\n")] {
            let mut make = Command::new("python3");
            make.arg(&tool)
                .args(workload.split(' '))
                .args(fault)
                .arg(format!("--traces={traces}"));
            let text = String::from_utf8(make.output().unwrap().stdout).unwrap();
            for model in ["rvwmo", "tso"] {
                assert_eq!(
                    hartfuzz(&["check", "--model", model, "-"], &text).1,
                    answer.repeat(traces),
                    "{workload}, {model}"
                );
            }
        }
    }
}
