//! The command line: one file a subcommand.

mod check;
mod doctor;
mod litmus;
mod soc;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Soc(soc::Args),
    Check(check::Args),
    Litmus(litmus::Args),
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

/// Runs the command in the process's arguments.
pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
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
