//! The command line: one file a subcommand.

mod bench;
mod check;
mod doctor;
mod finding_args;
mod fuzz;
mod generate;
mod litmus;
mod program_args;
mod reduce;
mod replay;
mod soc;
mod target_args;

use std::{
    fs,
    io::{self, Write},
    path::Path,
    process::ExitCode,
};

use anyhow::Context;
use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Fuzz(fuzz::Args),
    Replay(replay::Args),
    Reduce(reduce::Args),
    Gen(generate::Args),
    Soc(soc::Args),
    Check(check::Args),
    Litmus(litmus::Args),
    Bench(bench::Args),
    Doctor(doctor::Args),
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
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error)
            .context("cannot write to stdout")
            .map_err(Failure::Environment),
        _ => Ok(()),
    }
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
        Command::Fuzz(args) => fuzz::run(args),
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
        Err(Failure::Input(error)) => (2, error),
        Err(Failure::Environment(error)) => (3, error),
    };
    eprintln!("error: {error:#}");
    ExitCode::from(status)
}
