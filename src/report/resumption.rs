//! What `fuzz --resume` says before it goes on.

use std::fmt::Write;

use super::format::counted;
use crate::{
    backend::Snapshots,
    campaign::{Checkpoint, Limit, Resumption, Shard},
};

/// Names the resumed checkpoint, and lists the options that are kept, new and dropped.
pub fn resumption_text(
    Resumption {
        file,
        stored,
        wanted,
    }: &Resumption,
) -> String {
    let programs = counted(stored.whole_programs(), "program");
    let mut text = format!("resuming {} after {programs}", file.display());
    let (then, now) = (options(stored), options(wanted));
    let (kept, new) = now.iter().partition(|option| then.contains(option));
    let dropped = then.iter().filter(|option| !now.contains(option)).collect();
    let rows: [(_, Vec<_>); 3] = [
        ("carrying on with", kept),
        ("new", new),
        ("no longer", dropped),
    ];
    for (label, options) in rows.into_iter().filter(|(_, options)| !options.is_empty()) {
        let options = Vec::from_iter(options.into_iter().map(String::as_str));
        let _ = write!(text, "\n  {label}: {}", options.join(" "));
    }
    text
}

/// Why a resumed campaign runs nothing, and what would make it go on.
pub fn nothing_left_text(limit: Limit) -> &'static str {
    match limit {
        Limit::FirstFinding => {
            "nothing is left to run: it has --stop-on-finding, which --keep-going lifts"
        }
        Limit::Programs => "nothing is left to run: --programs is a total, so raise it to go on",
        Limit::Time => "nothing is left to run: --time is a total, so raise it to go on",
    }
}

/// The options of `fuzz` that a checkpoint stores, each with its value.
fn options(
    Checkpoint {
        setup, settings, ..
    }: &Checkpoint,
) -> Vec<String> {
    let with = |flag: &str, value: &dyn ToString| {
        format!("{flag} {}", shell_words::quote(&value.to_string()))
    };
    let switch = |flag: &str, is_on: bool| is_on.then(|| flag.to_owned());
    let options = [
        Some(with("--soc", &setup.soc.name)),
        Some(with("--target", &setup.target)),
        Some(with("--seed", &settings.seed)),
        (settings.shard != Shard::WHOLE).then(|| with("--shard", &settings.shard)),
        setup.fault.as_ref().map(|names| with("--fault", names)),
        settings
            .programs
            .map(|programs| with("--programs", &programs)),
        settings
            .time
            .map(|time| with("--time", &humantime::format_duration(time))),
        settings.runs.map(|runs| with("--runs", &runs)),
        switch("--snapshots block", settings.snapshots == Snapshots::Block),
        switch("--assertions", setup.assertions),
        switch("--stop-on-finding", settings.stop_on_finding),
        switch("--no-feedback", !settings.feedback),
    ];
    let rtl = setup.rtl.iter().map(|path| with("--rtl", &path.display()));
    options.into_iter().flatten().chain(rtl).collect()
}
