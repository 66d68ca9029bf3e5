//! Helpers for tests that run the hartfuzz binary as a user would.

// Each test crate uses only some of these helpers.
#![allow(dead_code)]

pub mod release;

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::TempDir;

/// A temporary working folder for commands. Its name has a space and a non-ASCII letter.
pub struct Workdir(pub TempDir);

impl Workdir {
    pub fn new() -> Workdir {
        Workdir(TempDir::with_prefix("a földer ").unwrap())
    }

    /// The path of the file `name` in this folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes `text` to the file `name` in this folder, creating its parents, and returns its path.
    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    /// Writes `core.toml`: the built-in profile `base`, with the TOML in `keys` on top.
    pub fn profile(&self, base: &str, keys: &str) {
        self.write(
            "core.toml",
            &format!("version = 1\nbase = '{base}'\n{keys}"),
        );
    }

    /// The `hartfuzz` command with the arguments in `line`, which is split as a shell would split it.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hartfuzz"));
        command.args(shell_words::split(line).unwrap());
        command.current_dir(&self.0).stdin(Stdio::null());
        command
    }

    /// Runs hartfuzz here with the arguments in `line`. Checks its exit status and that it prints
    /// each of `texts`, and returns stdout.
    #[track_caller]
    pub fn expect(&self, line: &str, status: i32, texts: &[&str]) -> String {
        expect(&mut self.command(line), status, texts)
    }

    /// Runs hartfuzz here with the arguments in `line` and `--json`, checks its exit status, and
    /// parses its output.
    #[track_caller]
    pub fn json(&self, line: &str, status: i32) -> Value {
        serde_json::from_str(&self.expect(&format!("{line} --json"), status, &[])).unwrap()
    }

    /// The names of the findings in a folder.
    pub fn findings(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let folders = entries
            .map(Result::unwrap)
            .filter(|entry| entry.path().is_dir());
        let names = folders.map(|entry| entry.file_name().into_string().unwrap());
        let mut names: Vec<_> = names.filter(|name| !name.starts_with('.')).collect();
        names.sort();
        names
    }

    /// The text of the file `name` in this folder.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect(name)
    }

    /// Starts hartfuzz here with the arguments in `line`, with pipes for its stdout and stderr.
    pub fn spawn(&self, line: &str) -> Child {
        let mut command = self.command(line);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().unwrap()
    }
}

/// Runs `command`, checks its exit status and that stdout or stderr has each of `texts`, and
/// returns stdout.
#[track_caller]
pub fn expect(command: &mut Command, status: i32, texts: &[&str]) -> String {
    expect_output(command.output().unwrap(), status, texts)
}

/// Checks a finished command's exit status and that stdout or stderr has each of `texts`, and
/// returns stdout.
#[track_caller]
pub fn expect_output(output: Output, status: i32, texts: &[&str]) -> String {
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    let all = format!("{stdout}{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(output.status.code(), Some(status), "{all}");
    for text in texts {
        assert!(all.contains(text), "`{text}` is not in:\n{all}");
    }
    stdout
}

/// Runs `command` until it exits. Returns the exit status, stdout and stderr.
pub fn run_to_end(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

/// Polls until `done`. The time limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < Duration::from_secs(600), "{what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Sends the Unix signal numbered `signal` to the process whose id is `process`.
pub fn signal(process: u32, signal: i32) {
    // SAFETY: `kill` takes no pointers.
    assert_eq!(unsafe { libc::kill(process as i32, signal) }, 0);
}

/// The absolute form of `path`, which is relative to the repository's root.
pub fn repo_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The integer `field` of a JSON object.
pub fn number(summary: &Value, field: &str) -> u64 {
    summary[field].as_u64().expect(field)
}

/// The kind, such as `hang`, of each group of findings in a campaign's JSON summary.
pub fn finding_kinds(summary: &Value) -> Vec<&str> {
    let findings = summary["findings"].as_array().unwrap().iter();
    findings.map(|f| f["kind"].as_str().unwrap()).collect()
}

/// `summary` without the fields that depend on the machine or the folder: its time and paths.
pub fn reproducible_fields(mut summary: Value) -> Value {
    summary["seconds"].take();
    for finding in summary["findings"].as_array_mut().unwrap() {
        finding["path"].take();
        for other in finding["others"].as_array_mut().unwrap() {
            other["path"].take();
        }
    }
    summary
}

/// The source of a test in which hart 0 runs `code` and then writes a1 to `tohost`.
pub fn tohost_test(code: &str) -> String {
    format!(
        ".globl _start\n_start: bnez a0, 2f\n{code}\nla t0, tohost\nsw a1, 0(t0)\nsw zero, 4(t0)\n2: j 2b\n\
.balign 64\ntohost: .dword 0\nfromhost: .dword 0\n.size tohost, 8\n.size fromhost, 8\n"
    )
}
