//! `hartfuzz litmus`, as a user runs it, and against herd7's results for the public suite.

mod common;

use std::{fs, path::Path};

use common::*;
use serde::Deserialize;

/// Runs `hartfuzz litmus` in a folder that holds `files`, each a name and a text. Returns the exit
/// status, stdout and stderr.
fn litmus(files: &[(&str, &str)], args: &str) -> (i32, String, String) {
    let dir = Workdir::new();
    for (name, content) in files {
        dir.write(name, content);
    }
    run_to_end(dir.command("litmus").args(args.split(' ')))
}

/// The rest of each line of `text` that begins with `start`.
fn lines_with<'a>(text: &'a str, start: &str) -> Vec<&'a str> {
    text.lines()
        .filter_map(|line| line.strip_prefix(start))
        .collect()
}

/// The store buffering (SB) litmus test, with no fences.
const STORE_BUFFERING: &str = "RISCV SB
{ 0:a0=x; 0:a1=y; 1:a0=y; 1:a1=x; }
 P0          | P1          ;
 li t0,1     | li t0,1     ;
 sw t0,0(a0) | sw t0,0(a0) ;
 lw t1,0(a1) | lw t1,0(a1) ;
exists (0:t1=0 /\\ 1:t1=0)
";

/// A test with pointers in memory, annotated accesses, a branch over them, an SC, and a narrow array.
const POINTERS: &str = "RISCV Pointers
{ int8_t v[3]={1,2,3}; int *p=&z; 0:a0=p; 0:a1=x; 1:a0=p; 1:a1=v; }
 P0             | P1               ;
 li t0,-7       | ld.aq s0,0(a0)   ;
 sw t0,0(a1)    | lr.w t1,(s0)     ;
 sd.rl a1,0(a0) | sc.w t2,t1,(s0)  ;
                | beqz t1,out      ;
                | sb.rl t1,1(a1)   ;
                | out:             ;
locations [1:t2; v; p;]
~exists (1:s0=x /\\ 1:t1=0)
";

/// A litmus test with three threads that do nothing.
const THREE_THREADS: &str = "RISCV Three\n{}\nP0|P1|P2;\nnop|nop|nop;\n";

#[test]
fn reads_files_folders_and_lists() {
    let files = [
        ("a b/SB.litmus", STORE_BUFFERING),
        ("a b/deeper/P.litmus", POINTERS),
        ("a b/README", "no test"),
        (
            "a b/@all",
            "\u{feff}# a comment\r\ndeeper/P.litmus\r\n\r\nSB.litmus",
        ),
        ("@all", "a b/@all\n"),
    ];
    let (status, report, _) = litmus(&files, ". @all");
    assert_eq!(status, 0);
    assert_eq!(
        lines_with(&report, "Test "),
        [
            "SB Allowed",
            "Pointers Forbidden",
            "Pointers Forbidden",
            "SB Allowed"
        ]
    );
}

#[test]
fn bad_input_is_status_2_and_the_other_tests_still_run() {
    let broken = STORE_BUFFERING.replace("| li", "| lie");
    let files = [
        ("bad.litmus", broken.as_str()),
        ("good.litmus", STORE_BUFFERING),
        ("@loop", "@loop"),
        ("empty/x", ""),
    ];
    let (status, report, errors) = litmus(&files, ".");
    assert_eq!(
        (status, lines_with(&report, "Observation ")),
        (2, vec!["SB Sometimes 1 3"])
    );
    assert!(
        errors.contains("bad.litmus: line 4: P1: unknown instruction `lie`"),
        "{errors}"
    );
    for (args, message) in [
        ("@loop", "include themselves"),
        ("empty", "no .litmus file"),
        ("absent", "absent: "),
    ] {
        let (status, _, errors) = litmus(&files, args);
        assert!(status == 2 && errors.contains(message), "{errors}");
    }
}

#[test]
fn a_misspelt_variable_gets_a_warning_and_herds_answer() {
    let typo = STORE_BUFFERING.replace("exists (", "exists (Y=1 /\\ ");
    let (status, report, notes) = litmus(&[("SB.litmus", &typo)], "SB.litmus");
    assert_eq!(
        (status, lines_with(&report, "Observation ")),
        (0, vec!["SB Never 0 4"])
    );
    assert!(
        notes.contains("warning: SB.litmus: line 7: the test never uses `Y`"),
        "{notes}"
    );
}

/// A litmus test in which each thread increments a counter under a lock. `aq` and `rl` are the
/// suffixes of the instructions that acquire and release the lock.
fn spinlock(threads: usize, [aq, rl]: [&str; 2]) -> String {
    let row = |cell: &dyn Fn(usize) -> String| Vec::from_iter((0..threads).map(cell));
    let state = row(&|n| format!("{n}:a0=lock; {n}:a1=count; {n}:t0=1;")).concat();
    let code = format!(
        "L: amoswap.w{aq} t1,t0,(a0);bnez t1,L;lw t2,(a1);addi t2,t2,1;sw t2,(a1);sw{rl} x0,(a0)"
    );
    let rows = code
        .split(';')
        .map(|line| row(&|_| line.into()).join("|") + ";\n");
    let (headings, rows) = (row(&|n| format!("P{n}")).join("|"), String::from_iter(rows));
    format!("RISCV Lock\n{{{state}}}\n{headings};\n{rows}forall (count={threads})\n")
}

#[test]
fn a_spinlock_is_answered_or_refused_with_the_limit() {
    let lock = spinlock(4, [".aq", ".rl"]);
    let (status, report, _) = litmus(&[("lock", &lock)], "lock");
    assert!(
        status == 0 && report.contains("States 1\n[count]=4;\nLoop Ok"),
        "{report}"
    );
    let (status, _, errors) = litmus(&[("lock", &lock)], "lock --steps 1000");
    assert!(
        status == 3 && errors.contains("limit of 1000 steps, which --steps"),
        "{errors}"
    );
}

#[test]
fn a_lost_update_on_a_target_is_forbidden_though_the_test_spins() {
    let run = |bits, model| {
        let line = format!("lock --target model --runs 1000 --seed 1 --model {model}");
        litmus(&[("lock", &spinlock(2, bits))], &line)
    };
    assert_eq!(run([".aq", ".rl"], "rvwmo").0, 0);
    let (status, report, _) = run(["", ""], "tso");
    assert!(
        status == 1 && report.contains("FORBIDDEN by TSO: [count]=1;"),
        "{report}"
    );
}

#[test]
fn a_target_shows_allowed_states_and_a_stronger_model_flags_them() {
    let files = [
        ("SB.litmus", STORE_BUFFERING),
        ("P.litmus", POINTERS),
        ("T.litmus", THREE_THREADS),
    ];
    let (status, report, notes) = litmus(&files, ". --target model --runs 3000 --seed 1");
    assert_eq!(status, 0, "{report}{notes}");
    assert_eq!(lines_with(&report, "Histogram "), ["(4 states)"; 2]);
    assert!(
        report.contains("*>0:x6=0; 1:x6=0;")
            && report.contains("Observation Pointers Never 0 3000"),
        "{report}"
    );
    assert!(
        report.contains("1:x6=-7; 1:x7=0; 1:x8=x; [p]=x; v[0]=1; v[1]=-7; v[2]=3;"),
        "{report}"
    );
    assert!(
        notes.contains("skipped Three: it has 3 threads, and the SoC has 2 harts"),
        "{notes}"
    );

    let (status, report, _) = litmus(
        &files,
        "SB.litmus --target model --runs 3000 --seed 1 --model sc",
    );
    assert!(
        status == 1 && report.contains("FORBIDDEN by SC: 0:x6=0; 1:x6=0;"),
        "{report}"
    );
    assert_eq!(litmus(&files, "T.litmus --target model").0, 3);
}

#[derive(Deserialize)]
/// A test of the public RISC-V litmus suite, with herd7's results for it.
struct SuiteTest {
    /// The test's file path within the suite.
    path: String,
    /// The text of the `.litmus` file.
    source: String,
    /// herd7's word for how often the test's condition holds: `Never`, `Sometimes` or `Always`.
    observation: String,
    /// The final states that herd7 allows.
    states: Vec<String>,
}

/// The tests of the public RISC-V litmus suite whose paths `wanted` accepts.
fn suite(wanted: impl Fn(&str) -> bool) -> Vec<SuiteTest> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/litmus/suite.jsonl");
    let tests = fs::read_to_string(path).unwrap();
    let tests = tests
        .lines()
        .map(|line| serde_json::from_str::<SuiteTest>(line).unwrap());
    tests.filter(|test| wanted(&test.path)).collect()
}

/// Runs `hartfuzz litmus` with `options` on `tests`. Returns the exit status, stdout and stderr.
fn run_suite(tests: &[SuiteTest], options: &str) -> (i32, String, String) {
    let list: String = tests
        .iter()
        .map(|test| format!("{}\n", test.path))
        .collect();
    let files = tests
        .iter()
        .map(|test| (test.path.as_str(), test.source.as_str()));
    litmus(
        &files.chain([("@all", list.as_str())]).collect::<Vec<_>>(),
        format!("@all {options}").trim(),
    )
}

/// Runs `litmus` on `tests`, and returns each one's final states and its `Observation` word, such
/// as `Never`.
fn listed_states(tests: &[SuiteTest], options: &str) -> Vec<(Vec<String>, String)> {
    let (status, report, errors) = run_suite(tests, options);
    assert_eq!(status, 0, "{errors}");
    let mut lines = report.lines();
    let next_result = |_| {
        let count = lines
            .find_map(|line| line.strip_prefix("States "))
            .unwrap()
            .parse()
            .unwrap();
        let states = lines.by_ref().take(count).map(String::from).collect();
        let observation = lines.find(|line| line.starts_with("Observation ")).unwrap();
        (states, observation.split(' ').nth(2).unwrap().into())
    };
    tests.iter().map(next_result).collect()
}

/// Whether herd7 lets an aligned access tear in this test. The ISA manual makes such an access one
/// memory operation.
fn herd_tears(path: &str) -> bool {
    [
        "/MP+fence.rw.rw+si.litmus",
        "/MP+si+fence.rw.rw.litmus",
        "/WRR+2W+sis.litmus",
    ]
    .iter()
    .any(|name| path.ends_with(name))
}

/// Whether herd7 misses final states of this test, as docs/litmus.md explains.
fn herd_is_incomplete(path: &str) -> bool {
    path.contains("/LR-SC-mixed")
}

#[test]
#[ignore = "needs ../shared"]
fn gives_herds_states_for_the_public_suite() {
    for (options, count) in [("", 7919), ("--whole-accesses", 7916)] {
        let tests =
            suite(|path| !herd_is_incomplete(path) && (options.is_empty() || !herd_tears(path)));
        assert_eq!(tests.len(), count);
        for (test, (states, observation)) in tests.iter().zip(listed_states(&tests, options)) {
            assert_eq!(
                (&states, &observation),
                (&test.states, &test.observation),
                "{}",
                test.path
            );
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn follows_the_manual_where_herd_does_not() {
    let tests = suite(herd_tears);
    for ((test, (states, observation)), count) in tests
        .iter()
        .zip(listed_states(&tests, "--whole-accesses"))
        .zip([3, 3, 12])
    {
        assert!(
            states.iter().all(|state| test.states.contains(state)),
            "{}",
            test.path
        );
        assert_eq!(
            (states.len(), observation.as_str()),
            (count, "Never"),
            "{}",
            test.path
        );
    }
    assert_eq!(
        run_suite(&tests, "")
            .2
            .matches("tear an aligned access")
            .count(),
        3
    );
    // In the two tests for which herd7 misses states, either hart's SC may succeed. But both cannot
    // succeed after both LRs read 0, however large the reservation set is.
    let tests = suite(herd_is_incomplete);
    let [(first, _), (second, _)] = &listed_states(&tests, "")[..] else {
        panic!("two tests")
    };
    assert_eq!(first.len(), 7);
    assert!(first.contains(&"0:x5=0; 0:x8=0; 1:x5=1; 1:x8=0; [x]=4294967297;".into()));
    assert_eq!(second.len(), 3);
    for (states, observation) in listed_states(&tests, "--reservation all") {
        assert!(
            states
                .iter()
                .any(|state| state.contains("0:x8=0;") && state.contains("1:x8=0;"))
        );
        assert_eq!(observation, "Never");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_model_target_shows_no_forbidden_state() {
    let tests: Vec<_> = suite(|_| true)
        .into_iter()
        .enumerate()
        .filter(|(number, test)| number % 40 == 0 || test.path.contains("HAND"))
        .map(|(_, test)| test)
        .collect();
    let (status, report, notes) =
        run_suite(&tests, "--target model --soc rocket4 --runs 50 --seed 1");
    assert_eq!(status, 0, "{:?}\n{notes}", lines_with(&report, "FORBIDDEN"));
    assert!(
        lines_with(&report, "Histogram").len() > tests.len() - 10,
        "{notes}"
    );
}

#[test]
#[ignore = "needs ../shared and Verilator"]
fn rocket_shows_a_forbidden_state_only_with_a_coherence_fault() {
    let sample = [
        "BASIC_2_THREAD/MP+fence.rw.rws",
        "BASIC_2_THREAD/SB+fence.rw.rws",
        "CO/CoRR",
        "CO/MP+poss",
    ];
    let tests = suite(|path| {
        sample
            .iter()
            .any(|name| path == format!("non-mixed-size/{name}.litmus"))
    });
    let (status, report, notes) = run_suite(&tests, "--target sim --seed 1");
    assert_eq!(
        (status, lines_with(&report, "Histogram").len()),
        (0, sample.len()),
        "{report}{notes}"
    );
    let (status, report, notes) = run_suite(&tests, "--target sim --seed 1 --fault stale-line");
    assert!(
        status == 1 && report.contains("FORBIDDEN by RVWMO"),
        "{report}{notes}"
    );
}
