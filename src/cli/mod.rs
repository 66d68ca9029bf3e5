//! The command line: one file a subcommand.

mod bench;
mod bench_bugs;
mod check;
mod doctor;
mod finding_args;
mod fuzz;
mod generate;
mod litmus;
mod program_args;
mod reduce;
mod replay;
mod report;
mod slurm;
mod soc;
mod target_args;
#[cfg(test)]
mod tests;

use std::{
    fmt, fs,
    io::{self, Write},
    num::NonZeroUsize,
    path::Path,
    process::ExitCode,
    thread,
};

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand};

use crate::report::BAD;

#[derive(Parser)]
#[command(version, about, after_help = "Example:\n  hartfuzz fuzz --time 1m")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Fuzz(Box<fuzz::Args>),
    Replay(replay::Args),
    Reduce(reduce::Args),
    Report(report::Args),
    Gen(generate::Args),
    Soc(soc::Args),
    Check(check::Args),
    Litmus(litmus::Args),
    Bench(bench::Args),
    Slurm(slurm::Args),
    Doctor(doctor::Args),
    /// Print the script that completes hartfuzz's options in a shell
    #[command(after_help = "Example:\n  source <(hartfuzz completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// How a command that ran to its end came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outcome {
    /// Exit status 0.
    Clean,
    /// Exit status 1: a finding or a forbidden trace.
    Found,
}

/// Why a command could not do its work.
#[derive(Debug)]
enum Failure {
    /// Exit status 2: bad usage or input.
    Input(anyhow::Error),
    /// Exit status 3: the target, link or a build tool failed, or nothing could be checked.
    Environment(anyhow::Error),
}

impl Failure {
    fn input(error: impl Into<anyhow::Error>) -> Self {
        Self::Input(error.into())
    }

    fn environment(error: impl Into<anyhow::Error>) -> Self {
        Self::Environment(error.into())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Input(error) | Self::Environment(error)) = self;
        write!(f, "{error:#}")
    }
}

fn jobs_or_cores(jobs: Option<u16>) -> usize {
    let cores = || thread::available_parallelism().map_or(1, NonZeroUsize::get);
    jobs.map_or_else(cores, usize::from)
}

/// Drives the async part of a command. Commands that need none start no runtime.
fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .build()
        .map_err(Failure::environment)?
        .block_on(work)
}

/// Writes to stdout. A reader that has gone away is no error.
fn print(text: &str) -> Result<(), Failure> {
    print_to(io::stdout(), text)
}

/// Keeps the colours of `text` only on a terminal, and not under `NO_COLOR`.
fn print_styled(text: &str) -> Result<(), Failure> {
    print_to(anstream::stdout(), text)
}

fn print_to(mut stdout: impl Write, text: &str) -> Result<(), Failure> {
    match stdout.write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error)
            .context("cannot write to stdout")
            .map_err(Failure::Environment),
        _ => Ok(()),
    }
}

/// Makes its folder too.
fn write_file(path: &Path, text: &str) -> Result<(), Failure> {
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, text))
        .with_context(|| format!("cannot write {}", path.display()))
        .map_err(Failure::Environment)
}

fn completions(shell: clap_complete::Shell) -> Result<Outcome, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "hartfuzz", &mut script);
    print(&String::from_utf8_lossy(&script)).map(|()| Outcome::Clean)
}

/// Makes the folder that `--out` names, and proves it writable before any work is done.
fn create_out(folder: &Path) -> Result<(), Failure> {
    fs::create_dir_all(folder)
        .and_then(|()| tempfile::tempfile_in(folder).map(drop))
        .with_context(|| format!("cannot write to the folder {}", folder.display()))
        .map_err(Failure::Input)
}

/// Runs the command in the process's arguments.
pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Fuzz(args) => fuzz::run(*args),
        Command::Report(args) => report::run(args),
        Command::Slurm(args) => slurm::run(args),
        Command::Completions { shell } => completions(shell),
        Command::Replay(args) => replay::run(args),
        Command::Reduce(args) => reduce::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Gen(args) => generate::run(args),
        Command::Soc(args) => soc::run(args),
        Command::Check(args) => check::run(args),
        Command::Litmus(args) => litmus::run(args),
        Command::Doctor(args) => doctor::run(args),
    };
    let (status, error) = match result {
        Ok(Outcome::Clean) => return ExitCode::SUCCESS,
        Ok(Outcome::Found) => return ExitCode::from(1),
        Err(failure @ Failure::Input(_)) => (2, failure),
        Err(failure @ Failure::Environment(_)) => (3, failure),
    };
    let _ = writeln!(anstream::stderr(), "{BAD}error:{BAD:#} {error}");
    ExitCode::from(status)
}
