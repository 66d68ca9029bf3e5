use std::{fs, path::Path};

use clap::{CommandFactory, Parser};

use super::Cli;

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
        if let Err(error) = Cli::try_parse_from(shell_words::split(line).unwrap()) {
            panic!("{line}\n{error}");
        }
    }
}
