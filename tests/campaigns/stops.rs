//! Stopping by `--time`, by signals and by full output streams. Each command here would run for
//! hours if it missed its stop, so no test needs to measure time.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader},
    os::unix::{
        fs::PermissionsExt,
        process::{CommandExt, ExitStatusExt},
    },
    process::{Child, ChildStderr, Command, ExitStatus, Stdio},
};

use libc::{SIGHUP, SIGINT, SIGTERM};
use serde_json::Value;

use crate::{common::*, folders::copy_finding, outputs::*};

/// An option that reruns each program so often that a stop request arrives in the middle of one.
const MANY_RUNS: &str = "--runs 1000000";

/// A command in the background, which is killed if the test fails.
pub struct BackgroundCommand {
    /// The command's process.
    child: Child,
    /// Keeps the pipe of stderr open, so that the command can go on writing to it.
    _stderr: BufReader<ChildStderr>,
    /// The file that collects the command's stdout.
    stdout: tempfile::NamedTempFile,
}

impl BackgroundCommand {
    /// Starts `command`, and waits for a line on stderr that has `words`.
    pub fn start_and_wait_for(mut command: Command, words: &str) -> Self {
        let stdout = tempfile::NamedTempFile::new().unwrap();
        command
            .stdout(stdout.reopen().unwrap())
            .stderr(Stdio::piped());
        // SAFETY: `signal` neither allocates nor locks. The call restores SIGHUP, in case the tests
        // run under `nohup`.
        unsafe {
            command.pre_exec(|| {
                libc::signal(SIGHUP, libc::SIG_DFL);
                Ok(())
            })
        };
        let mut child = command.spawn().unwrap();
        let mut stderr = BufReader::new(child.stderr.take().unwrap());
        let has_words = (&mut stderr)
            .lines()
            .any(|line| line.unwrap().contains(words));
        assert!(has_words, "it ended before `{words}`");
        Self {
            child,
            _stderr: stderr,
            stdout,
        }
    }

    /// Sends the Unix signal `signal_number`, waits for the command to end, and returns its exit
    /// status and stdout.
    pub fn end(mut self, signal_number: i32) -> (ExitStatus, String) {
        signal(self.child.id(), signal_number);
        wait_until("the command ends", || {
            self.child.try_wait().unwrap().is_some()
        });
        (
            self.child.wait().unwrap(),
            fs::read_to_string(&self.stdout).unwrap(),
        )
    }

    /// Sends the Unix signal `signal_number`, waits for the command to exit in response, and
    /// returns its exit code and the JSON that it printed.
    fn end_with_json(self, signal_number: i32) -> (i32, Value) {
        let (status, stdout) = self.end(signal_number);
        (
            status.code().unwrap(),
            serde_json::from_str(&stdout).unwrap(),
        )
    }
}

impl Drop for BackgroundCommand {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn the_time_limit_stops_a_program_between_runs_and_its_finished_runs_count() {
    let dir = Workdir::new();
    write_profile(&dir, "");
    let line = format!("fuzz {MODEL} --seed 1 {MANY_RUNS} --time 200ms --out out --junit fuzz.xml");
    let summary = dir.json(&line, 0);
    assert!(number(&summary, "programs") == 1 && number(&summary, "runs") < 1_000_000);
    assert_report_repeats(&dir, "out", &summary, "fuzz.xml", 0);
    assert_eq!(dir.json(&format!("{line} --resume"), 0), summary);

    // The program that was cut short runs again, and counts once.
    let resumed = dir.json("fuzz --resume --programs 3 --runs 2 --out out", 0);
    let whole = dir.json(&format!("fuzz {MODEL} --seed 1 --programs 3 --runs 2"), 0);
    assert_eq!(reproducible_fields(resumed), reproducible_fields(whole));
}

#[test]
fn a_finding_after_the_resume_point_counts_even_if_it_does_not_come_back() {
    let dir = Workdir::new();
    write_profile(&dir, "");
    let line = format!("fuzz {MODEL} --seed 1 {MANY_RUNS} --time 1ms --out out");
    dir.json(&line, 0);
    // Record another campaign's finding as that of program 1. This imitates a failure on a board
    // that does not recur when the program runs again.
    let found = dir.json(
        &format!("fuzz {MODEL} --fault n2 --seed 1 --stop-on-finding --out found"),
        1,
    );
    let read = |file| serde_json::from_str::<Value>(&dir.read(file)).unwrap();
    let mut stored = read("out/campaign-1.json");
    stored["summary"]["groups"] = read("found/campaign-1.json")["summary"]["groups"].take();
    stored["summary"]["groups"][0]["examples"][0]["index"] = 1.into();
    dir.write("out/campaign-1.json", &stored.to_string());
    for programs in 1..=3 {
        let resumed = dir.json(
            &format!("fuzz --resume --runs 1 --programs {programs} --out out"),
            1,
        );
        assert_eq!(finding_kinds(&resumed), finding_kinds(&found));
        assert_eq!(
            [number(&resumed, "programs"), finding_count(&resumed)],
            [programs, 1]
        );
    }
}

#[test]
fn each_signal_leaves_the_summary_the_checkpoint_and_the_junit_file() {
    let dir = Workdir::new();
    write_profile(&dir, "");
    for signal_number in [SIGINT, SIGTERM, SIGHUP] {
        let out = signal_number.to_string();
        let line = format!(
            "fuzz {MODEL} --seed 1 --programs 1000000000 --json --junit fuzz.xml --out {out}"
        );
        let (status, summary) =
            BackgroundCommand::start_and_wait_for(dir.command(&line), " program, ")
                .end_with_json(signal_number);
        assert!(status == 0 && summary["interrupted"] == true);
        assert_report_repeats(&dir, &out, &summary, "fuzz.xml", 0);
        assert_report_says(&dir, &out, 0, "of 1,000,000,000 programs");
    }
}

#[test]
fn a_signal_ends_a_program_between_its_runs() {
    let dir = Workdir::new();
    let line =
        format!("fuzz --target model --jobs 1 {MANY_RUNS} --json --out out --junit fuzz.xml");
    let (status, summary) =
        BackgroundCommand::start_and_wait_for(dir.command(&line), "fuzzing").end_with_json(SIGTERM);
    assert_eq!(status, if number(&summary, "runs") > 0 { 0 } else { 3 });
    assert_report_repeats(&dir, "out", &summary, "fuzz.xml", status);
}

#[test]
fn a_signal_abandons_the_run_of_an_outside_simulator_and_makes_no_finding_of_it() {
    let dir = Workdir::new();
    dir.profile("spike", "exec.timeout_seconds = 3600");
    dir.write("simulator", "touch started; exec sleep 3600");
    let line =
        "fuzz --soc core.toml --jobs 1 --json --target 'exec:sh simulator {elf} {signature}'";
    let running = BackgroundCommand::start_and_wait_for(dir.command(line), "fuzzing");
    wait_until("the simulator starts", || dir.path("started").exists());
    let (status, summary) = running.end_with_json(SIGHUP);
    assert!(
        status == 3 && summary["verdict"] == "nothing-checked",
        "{summary}"
    );
}

#[test]
fn a_signal_during_a_build_leaves_a_campaign_that_checked_nothing() {
    let dir = Workdir::new();
    for tool in ["verilator", "python3", "g++", "make"] {
        let script = "#!/bin/sh\n: >\"$STARTED\"; while kill -0 $PPID; do /bin/sleep 0.1; done";
        let path = dir.write(&format!("tools/{tool}"), script);
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut command = dir.command("fuzz -v --json --out out --junit fuzz.xml");
    command
        .env("PATH", dir.path("tools"))
        .env_remove("HARTFUZZ_PYTHON");
    command
        .env("HARTFUZZ_CACHE", dir.path("cache"))
        .env("STARTED", dir.path("started"));
    let running = BackgroundCommand::start_and_wait_for(command, "preparing");
    wait_until("the build starts", || dir.path("started").exists());
    let (status, summary) = running.end_with_json(SIGTERM);
    assert!(status == 3 && summary["interrupted"] == true);
    assert_report_repeats(&dir, "out", &summary, "fuzz.xml", 3);
    assert_report_says(&dir, "out", 3, "nothing was checked");
}

#[test]
fn a_second_signal_ends_a_command_that_is_stuck() {
    let dir = Workdir::new();
    write_profile(&dir, "");
    // Nobody reads this pipe, so the JUnit file cannot be written.
    expect(Command::new("mkfifo").arg(dir.path("pipe")), 0, &[]);
    let line = format!("fuzz {MODEL} --seed 1 --junit pipe --out out");
    let mut running = BackgroundCommand::start_and_wait_for(dir.command(&line), " program, ");
    signal(running.child.id(), SIGTERM);
    wait_until("the checkpoint is saved", || {
        dir.read("out/campaign-1.json")
            .contains("\"interrupted\":true")
    });
    // Keep sending SIGINT, because hartfuzz ignores a second signal that comes too soon after the
    // first.
    wait_until("the command ends", || {
        signal(running.child.id(), SIGINT);
        running.child.try_wait().unwrap().is_some()
    });
    assert_eq!(running.child.wait().unwrap().signal(), Some(SIGINT));
}

#[test]
fn an_interrupted_replay_lists_the_findings_that_it_skipped() {
    let dir = Workdir::new();
    for folder in ["out/a", "out/b"] {
        copy_finding(&dir, folder);
    }
    let line = "replay out -v --stock --runs 4000000000 --junit replay.xml --json";
    let (status, stdout) =
        BackgroundCommand::start_and_wait_for(dir.command(line), "replaying").end(SIGINT);
    assert_eq!(status.signal(), Some(SIGINT));
    assert!(serde_json::from_str::<Value>(&stdout).unwrap()["skipped"][1].is_object());
    assert_eq!(
        junit_messages(&dir, "replay.xml", "error"),
        ["the command was interrupted"; 2]
    );
}

#[test]
fn a_reduction_stopped_by_a_signal_or_time_limit_keeps_its_smallest_program() {
    let dir = Workdir::new();
    copy_finding(&dir, "finding");
    let reduce = "reduce finding --runs 4000000000";
    let command = dir.command(&format!("{reduce} -v --time 10h --out kept"));
    let (status, _) =
        BackgroundCommand::start_and_wait_for(command, "running the reduced program").end(SIGTERM);
    assert_eq!(status.signal(), Some(SIGTERM));
    dir.expect("replay kept", 1, &["1 of 1 reproduced"]);

    assert_eq!(
        dir.json(&format!("{reduce} --time 500ms"), 1)["fails"],
        true
    );
}

#[test]
fn a_command_with_nothing_to_save_dies_of_a_signal() {
    let dir = Workdir::new();
    let command = dir.command("gen -v --dry-run --programs 1000000000");
    let (status, _) = BackgroundCommand::start_and_wait_for(command, "generating").end(SIGHUP);
    assert_eq!(status.signal(), Some(SIGHUP));
}

#[test]
fn a_full_or_closed_output_stream_does_not_affect_the_other_outputs() {
    let dir = Workdir::new();
    write_profile(&dir, "");
    copy_finding(&dir, "finding");
    let full = || Stdio::from(File::create("/dev/full").unwrap());
    let closed = || Stdio::from(io::pipe().unwrap().1);
    for (line, status) in [
        (format!("fuzz {MODEL} --seed 1 --programs 2"), 0),
        (format!("fuzz {MODEL} --seed 1 --programs 2 --json -v"), 0),
        ("report".to_owned(), 0),
        ("replay finding".to_owned(), 1),
    ] {
        for (stdout, stderr, status) in [
            (Stdio::null(), full(), status),
            (closed(), closed(), status),
            (full(), full(), 3),
        ] {
            let mut command = dir.command(&format!("{line} --junit result.xml"));
            let ended = command.stdout(stdout).stderr(stderr).status().unwrap();
            assert_eq!(ended.code(), Some(status), "{line}");
            assert!(junit_messages(&dir, "result.xml", "error").is_empty());
        }
        let texts = ["cannot write /dev/full"];
        dir.expect(&format!("{line} --junit /dev/full"), 3, &texts);
    }
}
