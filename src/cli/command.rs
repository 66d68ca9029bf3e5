//! The list of subcommands, and the entry point.

use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    process::ExitCode,
};

use clap::{
    ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand, error::ErrorKind,
    parser::ValueSource,
};

use super::{
    bench, check, doctor,
    failure::{Failure, Outcome},
    fuzz, generate, init, litmus,
    output::print,
    reduce, replay, report, run, signals, slurm, soc,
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

impl Cli {
    pub(super) fn from_words(
        words: impl IntoIterator<Item = impl Into<OsString> + Clone>,
    ) -> Result<Self, clap::Error> {
        let mut command = Self::command();
        let matches = command.try_get_matches_from_mut(words)?;
        refuse_options_before_subcommands(&mut command, &matches)?;
        Self::from_arg_matches(&matches)
    }
}

/// Rejects an option that comes before a subcommand, as in `bench --soc X bugs`, where it would be
/// silently ignored. clap's own check for this would also reject the global `-v`.
fn refuse_options_before_subcommands(
    command: &mut clap::Command,
    matches: &ArgMatches,
) -> Result<(), clap::Error> {
    let Some((name, inner_matches)) = matches.subcommand() else {
        return Ok(());
    };
    let is_given = |option: &&clap::Arg| {
        let id = option.get_id().as_str();
        !option.is_global_set() && matches.value_source(id) == Some(ValueSource::CommandLine)
    };
    let given = command.get_arguments().find(is_given);
    if let Some(option) = given.map(ToString::to_string) {
        let message = format!("'{option}' cannot come before the subcommand '{name}'");
        return Err(command.error(ErrorKind::ArgumentConflict, message));
    }
    let inner = command.find_subcommand_mut(name);
    inner.map_or(Ok(()), |inner| {
        refuse_options_before_subcommands(inner, inner_matches)
    })
}

#[derive(Subcommand)]
pub(super) enum Command {
    Init(Box<init::Args>),
    Fuzz(Box<fuzz::Args>),
    Replay(replay::Args),
    Reduce(reduce::Args),
    Run(run::Args),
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
            Self::Run(args) => run::run(args),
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

/// Prints the completion script for `shell`.
fn completions(shell: clap_complete::Shell) -> Result<Outcome, Failure> {
    tracing::info!("writing the completions for {shell}");
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "hartfuzz", &mut script);
    print(&String::from_utf8_lossy(&script)).map(|()| Outcome::Clean)
}

/// Runs the command in the process's arguments.
pub fn main() -> ExitCode {
    let cli = Cli::from_words(env::args_os()).unwrap_or_else(|error| error.exit());
    if let Some(subscriber) = cli.verbosity.subscriber(io::stderr) {
        // Ignore the error: a program that embeds this command may have set its own subscriber.
        let _ = tracing::subscriber::set_global_default(subscriber);
    }
    let installed = signals::install().map_err(Failure::environment);
    match installed.and_then(|()| cli.command.run()) {
        Ok(outcome) => outcome.exit_code(),
        Err(failure) => {
            let _ = writeln!(anstream::stderr(), "{BAD}error:{BAD:#} {failure}");
            failure.exit_code()
        }
    }
}
