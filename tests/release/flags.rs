//! Every command, argument and flag, with its default and its accepted values.

use std::collections::BTreeSet;

use crate::common::{Workdir, release};

/// The text of a note such as `[default: 30s]` in a line of help.
fn note<'a>(line: &'a str, label: &str) -> Option<&'a str> {
    let (_, rest) = line.split_once(&format!("[{label}: "))?;
    Some(rest.split_once(']')?.0)
}

/// Adds what the help of `command` and of its subcommands says, in the form of `flags.txt`.
fn collect_flags(dir: &Workdir, command: &str, facts: &mut BTreeSet<String>) {
    let arguments = command.strip_prefix("hartfuzz").unwrap();
    let help = dir.expect(&format!("{arguments} -h"), 0, &[]);
    let mut heading = "";
    for line in help.lines().filter(|line| !line.is_empty()) {
        if !line.starts_with(' ') {
            heading = line;
            continue;
        }
        // Two spaces separate the name, such as `--soc <SOC>`, from its description.
        let name = line.trim_start().split("  ").next().unwrap();
        let subject = match heading {
            "Commands:" if name != "help" => {
                collect_flags(dir, &format!("{command} {name}"), facts);
                continue;
            }
            "Arguments:" => {
                let need = if name.starts_with('<') {
                    "required"
                } else {
                    "optional"
                };
                let count = if name.ends_with("...") {
                    "arguments"
                } else {
                    "argument"
                };
                format!("{command}: {need} {count}")
            }
            _ if name.starts_with('-') => match name.split_once(" <") {
                Some((flag, _)) => format!("{command}: {flag} VALUE"),
                None => format!("{command}: {name}"),
            },
            _ => continue,
        };
        // A default with spaces is prose, whose wording may change.
        let default = note(line, "default").filter(|default| !default.contains(' '));
        facts.extend(default.map(|default| format!("{subject} defaults to {default}")));
        for value in note(line, "possible values")
            .into_iter()
            .flat_map(|list| list.split(", "))
        {
            facts.insert(format!("{subject} accepts {value}"));
        }
        facts.insert(subject);
    }
}

#[test]
fn every_command_keeps_its_flags() {
    let mut facts = BTreeSet::new();
    collect_flags(&Workdir::new(), "hartfuzz", &mut facts);
    release::assert_kept("flags.txt", "", &facts);
}

#[test]
fn every_planted_fault_keeps_its_name() {
    let list = Workdir::new().expect("soc faults", 0, &[]);
    let core_and_name = |line: &str| Vec::from_iter(line.split_whitespace().take(2)).join(" ");
    release::assert_kept("faults.txt", "", &list.lines().map(core_and_name).collect());
}
