//! The list of subcommands, and the entry point.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::{CommandFactory, Parser, Subcommand};

use super::{
    bench, check, doctor,
    failure::{Failure, Outcome},
    fuzz, generate, init, litmus,
    output::print,
    reduce, replay, report, slurm, soc,
    verbosity::Verbosity,
};
use crate::report::BAD;

#[derive(Parser)]
#[command(version, about, after_help = "Example:\n  hartfuzz fuzz --time 1m")]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub verbosity: Verbosity,
}

#[derive(Subcommand)]
pub(super) enum Command {
    Init(Box<init::Args>),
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

impl Command {
    pub(super) fn run(self) -> Result<Outcome, Failure> {
        match self {
            Self::Init(args) => init::run(*args),
            Self::Fuzz(args) => fuzz::run(*args),
            Self::Replay(args) => replay::run(args),
            Self::Reduce(args) => reduce::run(args),
            Self::Report(args) => report::run(args),
            Self::Gen(args) => generate::run(args),
            Self::Soc(args) => soc::run(args),
            Self::Check(args) => check::run(args),
            Self::Litmus(args) => litmus::run(args),
            Self::Bench(args) => bench::run(args),
            Self::Slurm(args) => slurm::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Completions { shell } => completions(shell),
        }
    }
}

fn completions(shell: clap_complete::Shell) -> Result<Outcome, Failure> {
    tracing::info!("writing the completions for {shell}");
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "hartfuzz", &mut script);
    print(&String::from_utf8_lossy(&script)).map(|()| Outcome::Clean)
}

/// Runs the command in the process's arguments.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    if let Some(subscriber) = cli.verbosity.subscriber(io::stderr) {
        // A program that embeds this command and has a subscriber already keeps its own.
        let _ = tracing::subscriber::set_global_default(subscriber);
    }
    match cli.command.run() {
        Ok(outcome) => outcome.exit_code(),
        Err(failure) => {
            let _ = writeln!(anstream::stderr(), "{BAD}error:{BAD:#} {failure}");
            failure.exit_code()
        }
    }
}
