//! The summary that ends a campaign.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use indicatif::HumanCount;

use super::reached::Reached;
use crate::{
    campaign::{Checkpoint, Shard, Summary},
    finding::TargetSetup,
    program::coverage::Area,
    rvwmo::Rule,
};

pub const BAD: Style = AnsiColor::Red.on_default().bold();
const GOOD: Style = AnsiColor::Green.on_default().bold();

pub fn title(campaign: &Checkpoint) -> String {
    let Checkpoint {
        setup, settings, ..
    } = campaign;
    let title = format!(
        "{} on {}, seed {}",
        setup.soc.name, setup.target, settings.seed
    );
    match settings.shard {
        Shard::WHOLE => title,
        shard => format!("{title}, shard {shard}"),
    }
}

/// The summary for a terminal, with colour codes.
pub fn summary_text(campaign: &Checkpoint) -> String {
    let Checkpoint { summary, setup, .. } = campaign;
    let ended = if summary.interrupted {
        ", interrupted"
    } else {
        ""
    };
    let seconds = summary.elapsed.as_secs_f64();
    let mut text = format!("{}, {seconds:.1} s{ended}\n", title(campaign));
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
    let untested: Vec<_> = setup.soc.isa.untested().collect();
    if !untested.is_empty() {
        let _ = writeln!(text, "In the ISA but not tested: {}.", untested.join(", "));
    }
    if let Some(fault) = &setup.fault {
        let _ = writeln!(text, "Planted on purpose: {fault}.");
    }
    for cause in &summary.lost_boards {
        let _ = writeln!(text, "Lost {cause}");
    }
    text + &errata(summary, setup) + &findings(summary)
}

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

fn findings(summary: &Summary) -> String {
    let mut text = match summary.groups.findings() {
        0 => format!("{GOOD}No findings.{GOOD:#}\n"),
        1 => format!("{BAD}1 finding:{BAD:#}\n"),
        count => {
            format!("{BAD}{count} findings{BAD:#}, by cause, with the first of each symptom:\n")
        }
    };
    for group in summary.groups.as_slice() {
        let _ = writeln!(text, "  {} x {}", group.count, group.cause);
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
