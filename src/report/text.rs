//! The summary that ends a campaign.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use indicatif::HumanCount;

use super::{format::counted, reached::Reached};
use crate::{
    campaign::{Account, Checkpoint, Summary, Verdict},
    finding::TargetSetup,
    profile::MemoryModel,
    program::coverage::Area,
    rvwmo::{Rule, model_name},
    triage::bugs::Bug,
};

/// The terminal style of findings and errors.
pub const BAD: Style = AnsiColor::Red.on_default().bold();
/// The terminal style of warnings.
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
/// The terminal style of a campaign that passed with no warning.
const GOOD: Style = AnsiColor::Green.on_default().bold();

/// The verdict in a few words. It says "No findings" only of a campaign that passed.
pub(super) fn headline(account: &Account) -> String {
    let groups = &account.whole.summary.groups;
    let findings = match (groups.findings(), groups.as_slice().len()) {
        (0, _) => None,
        (1, _) => Some("1 finding".to_owned()),
        (count, 1) => Some(format!("{} findings with one cause", HumanCount(count))),
        (count, causes) => Some(format!(
            "{} findings with {causes} causes",
            HumanCount(count)
        )),
    };
    match (account.verdict, findings) {
        (Verdict::Failed, None) => "The campaign failed".to_owned(),
        (Verdict::Failed, Some(findings)) => format!("The campaign failed, with {findings}"),
        (Verdict::NothingChecked, _) => "Nothing was checked".to_owned(),
        (Verdict::Incomplete, None) => "The report is incomplete".to_owned(),
        (Verdict::Incomplete, Some(findings)) => {
            format!("The report is incomplete, with {findings}")
        }
        (Verdict::Found | Verdict::Passed, Some(findings)) => findings,
        _ if account.is_clean() => "No findings".to_owned(),
        _ => format!(
            "No findings, but {}",
            counted(account.warnings.len() as u64, "warning")
        ),
    }
}

/// The summary for a terminal, with colour codes. The account's errors are left to the caller.
pub fn summary_text(account: &Account) -> String {
    let campaign @ Checkpoint { summary, setup, .. } = &account.whole;
    let ended = if summary.interrupted {
        ", interrupted"
    } else {
        ""
    };
    let seconds = summary.elapsed.as_secs_f64();
    let mut text = format!("{}, {seconds:.1} s{ended}\n", campaign.title());
    let mut row = |name: &str, count: u64, remark: String| {
        let line = format!("  {name:17}{:>14}  {remark}", HumanCount(count).to_string());
        let _ = writeln!(text, "{}", line.trim_end());
    };
    let tally = &summary.stats.tally;
    row("programs", summary.programs, String::new());
    if summary.stats.runs > summary.programs {
        row("runs", summary.stats.runs, String::new());
    }
    row(
        "instructions",
        summary.instructions,
        format!(
            "{} a second",
            HumanCount(summary.instructions_per_second() as u64)
        ),
    );
    row("shared accesses", summary.shared_accesses, String::new());
    row(
        "sections",
        tally.sections,
        format!("{} undecided", HumanCount(tally.undecided)),
    );
    row(
        "interrupts",
        summary.interrupts,
        format!("{} between harts", HumanCount(summary.ipis)),
    );
    if tally.interrupts_anywhere > 0 {
        row(
            "in windows",
            tally.interrupts_anywhere,
            "further interrupts".to_owned(),
        );
    }
    if tally.lone_scs > 0 {
        row(
            "lone SCs",
            tally.lone_scs,
            format!("{} succeeded", HumanCount(tally.lone_scs_succeeded)),
        );
    }
    if summary.stats.cycles > 0 {
        row(
            "cycles",
            summary.stats.cycles,
            format!("{} in tests", HumanCount(summary.stats.test_cycles)),
        );
    }

    let points = summary.coverage();
    let of = |area| points.get(&area).copied().unwrap_or(0);
    let remark = format!(
        "{} of ordering rules, {} reads-from, {} landings",
        of(Area::OrderingRules),
        of(Area::ReadsFrom),
        of(Area::Landings)
    );
    row("coverage points", points.values().sum(), remark);
    if let Some((hit, all)) = summary.stats.rtl_coverage.hit_and_total() {
        row(
            "RTL lines hit",
            hit as u64,
            format!("of {}", HumanCount(all as u64)),
        );
    }

    let reached = Reached::new(summary, &setup.soc);
    let _ = writeln!(
        text,
        "Reached {} of {} instructions, {} exception causes and {} of {} ordering rules.",
        reached
            .instructions
            .values()
            .filter(|&&count| count > 0)
            .count(),
        reached.instructions.len(),
        reached.exceptions.len(),
        reached.ordering_rules.len(),
        Rule::ALL.len()
    );
    if let Some(sentences) = memory_model(account) {
        let _ = writeln!(text, "{sentences}");
    }
    if let Some(fault) = &setup.fault {
        let _ = writeln!(text, "Planted on purpose: {fault}.");
    }
    text += &errata(summary, setup);
    for warning in &account.warnings {
        let _ = writeln!(text, "{WARNING}warning:{WARNING:#} {}", warning.sentence);
    }
    text + &findings(account)
}

/// Sentences on the weak outcomes that the core showed, and the strongest model that it obeyed.
pub(super) fn memory_model(account: &Account) -> Option<String> {
    let Checkpoint { summary, setup, .. } = &account.whole;
    let weak = &summary.stats.tally.weak;
    let kept = match account.strongest_model() {
        Some(model) => format!(
            "The strongest model that the core kept is {}.",
            model_name(model)
        ),
        None if weak.has_forbidden => {
            format!("The core broke {}.", model_name(setup.soc.memory_model))
        }
        None => return None,
    };
    let seen = Vec::from_iter(weak.reorderings.iter().map(ToString::to_string));
    Some(match (seen.is_empty(), weak.kept) {
        (true, None | Some(MemoryModel::Sc)) => format!("{kept} No legal weak outcome was seen."),
        (true, _) => format!(
            "{kept} Weak outcomes were seen, but none that one kind of reordering alone explains."
        ),
        (false, _) => format!("{kept} Weak outcomes seen: {}.", seen.join(", ")),
    })
}

/// The lines that list the profile's errata, each with the findings that it waived.
fn errata(summary: &Summary, setup: &TargetSetup) -> String {
    let mut text = String::new();
    if !setup.soc.errata.is_empty() {
        text += "Errata in force (--no-errata hunts them):\n";
    }
    for erratum in &setup.soc.errata {
        let _ = write!(text, "  {}", erratum.name);
        if !erratum.note.is_empty() {
            let _ = write!(text, ": {}", erratum.note.trim());
        }
        if let Some(count) = summary.waived.get(&erratum.name) {
            let _ = write!(text, " ({count} waived)");
        }
        text.push('\n');
    }
    text
}

/// The verdict's line, and then each group of findings with its errata and stored examples.
fn findings(account: &Account) -> String {
    let groups = &account.whole.summary.groups;
    let style = match account.verdict {
        Verdict::Passed if account.is_clean() => GOOD,
        Verdict::Passed => WARNING,
        _ => BAD,
    };
    let ending = match groups.findings() {
        0 => ".",
        1 => ":",
        _ => ", and the first of each symptom:",
    };
    let mut text = format!("{style}{}{style:#}{ending}\n", headline(account));
    for group in groups.as_slice() {
        let _ = writeln!(text, "  {} x {}", group.count, group.title());
        for erratum in group.bug.iter().flat_map(Bug::errata) {
            let _ = writeln!(text, "    erratum: {}", erratum.action());
        }
        for example in &group.examples {
            let _ = writeln!(
                text,
                "    {}: {}\n      {}",
                example.kind,
                example.summary,
                example.path.display()
            );
            if let Some(check) = example.board_check {
                let _ = writeln!(text, "      {check}");
            }
        }
    }
    text
}
