//! Tests of the command line's parsing and logging.

use std::{fs, path::Path};

use clap::CommandFactory;

use super::{command::Cli, failure::Outcome};

/// The text after the help of `command` and of all its subcommands, which holds their examples.
fn examples(command: &clap::Command) -> String {
    let own = command.get_after_help().map(ToString::to_string);
    let texts = own
        .into_iter()
        .chain(command.get_subcommands().map(examples));
    Vec::from_iter(texts).join("\n")
}

#[test]
fn every_command_in_the_manual_and_the_help_parses() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut text = examples(&Cli::command());
    for page in pages
        .filter(|page| page.extension().is_some_and(|e| e == "md"))
        .chain([root.join("README.md")])
    {
        let page = fs::read_to_string(page).unwrap().replace("\\\n", "");
        text.extend(page.split("```").skip(1).step_by(2));
    }
    let text = text.replace("$(head -n 1 targets)", "udp://127.0.0.2");
    let lines = text.lines().map(|line| line.trim_start_matches(['$', ' ']));
    let lines = Vec::from_iter(lines.filter(|line| line.starts_with("hartfuzz ")));
    assert!(lines.len() > 50);
    for line in lines {
        if let Err(error) = Cli::from_words(shell_words::split(line).unwrap()) {
            panic!("{line}\n{error}");
        }
    }
}

/// Runs the command `line`, logs "a packet" at the `-vv` level, and returns all that was logged.
fn log_of(line: &str) -> String {
    let cli = Cli::from_words(shell_words::split(line).unwrap()).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    if let Some(subscriber) = cli.verbosity.subscriber(file.reopen().unwrap()) {
        tracing::subscriber::with_default(subscriber, || {
            assert_eq!(cli.command.run().unwrap(), Outcome::Clean);
            tracing::debug!("a packet");
        });
    }
    fs::read_to_string(file.path()).unwrap()
}

#[test]
fn v_logs_what_a_command_does_and_vv_the_wire_too() {
    assert_eq!(log_of("hartfuzz gen --dry-run"), "");
    for (line, shows_wire) in [
        ("hartfuzz -v gen --dry-run --seed 5", false),
        ("hartfuzz gen --dry-run --seed 5 -v", false),
        ("hartfuzz gen --dry-run --seed 5 -vv", true),
    ] {
        let log = log_of(line);
        assert!(log.contains("generating 1 programs of seed 5"), "{log}");
        assert_eq!(log.contains("a packet"), shows_wire, "{log}");
    }
}

#[test]
fn every_command_takes_v() {
    /// Asserts that `command` and all its subcommands take `-v`.
    fn check(command: &clap::Command) {
        let mut flags = command.get_arguments().filter_map(clap::Arg::get_short);
        assert!(flags.any(|flag| flag == 'v'), "{}", command.get_name());
        let subcommands = command.get_subcommands();
        subcommands
            .filter(|c| c.get_name() != "help")
            .for_each(check);
    }
    let mut cli = Cli::command();
    cli.build();
    check(&cli);
}

#[test]
fn only_v_may_come_before_a_subcommand() {
    let parse = |line: &str| Cli::from_words(line.split(' ')).map(drop);
    for line in [
        "hartfuzz -v bench bugs",
        "hartfuzz bench -v bugs",
        "hartfuzz soc -vv faults",
    ] {
        parse(line).unwrap();
    }
    let error = parse("hartfuzz bench --seed 2 bugs").unwrap_err();
    assert!(error.to_string().contains("--seed"), "{error}");
}
