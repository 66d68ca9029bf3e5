//! One self-contained page about a campaign. It has no script, and loads nothing.

mod chart;
mod findings;

use indicatif::{HumanCount, HumanDuration};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{
    reached::Reached,
    text::{headline, memory_model},
};
use crate::{
    campaign::{Account, Checkpoint, TimelinePoint, Verdict},
    isa::Cause,
    rvwmo::Rule,
};
use chart::{Line, chart};

const CONTENT_SECURITY_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

/// The whole HTML report of a campaign, as one self-contained page.
pub fn page(account: &Account) -> String {
    let Checkpoint { setup, summary, .. } = &account.whole;
    let verdict = headline(account);
    let colour = match account.verdict {
        Verdict::Passed if account.is_clean() => "good",
        Verdict::Passed => "warning",
        _ => "bad",
    };
    let figures = [
        ("programs", summary.programs),
        ("checked instructions", summary.instructions),
        (
            "instructions a second",
            summary.instructions_per_second() as u64,
        ),
        ("shared accesses", summary.shared_accesses),
        ("interrupts", summary.interrupts),
        ("waived runs", summary.waived_runs()),
        ("undecided sections", summary.stats.tally.undecided),
    ];
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_SECURITY_POLICY);
                title { "hartfuzz: " (setup.soc.name) ": " (verdict) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (setup.soc.name) ": " span.(colour) { (verdict) } }
                @for error in &account.errors { p.note.bad { "Error: " (error) } }
                @for warning in &account.warnings { p.note.warning { "Warning: " (warning.sentence) "." } }
                @if let Some(fault) = &setup.fault { p.note { "Planted on purpose: " (fault) "." } }
                dl.figures {
                    @for (name, figure) in figures { div { dt { (name) } dd { (HumanCount(figure)) } } }
                }
                @if let Some(sentences) = memory_model(account) { p { (sentences) } }
                (findings::section(summary.groups.as_slice(), account.errata_profile().map(|(name, _)| name)))
                (over_time(account))
                (never_reached(&account.whole))
                (campaigns_table(account))
            }
        }
    }
    .into_string()
}

/// The charts of speed and coverage over the campaign's time.
fn over_time(account: &Account) -> Markup {
    /// The rate is averaged over at most this many intervals, since programs finish unevenly.
    const WINDOWS: f64 = 30.0;
    let rate = |timeline: &[TimelinePoint]| {
        let window = timeline.last().map_or(0.0, |last| last.seconds / WINDOWS);
        let (mut from, mut points) = (TimelinePoint::default(), Vec::new());
        for &to in timeline {
            if to.seconds - from.seconds > window && to.instructions > from.instructions {
                points.push((
                    to.seconds,
                    (to.instructions - from.instructions) as f64 / (to.seconds - from.seconds),
                ));
                from = to;
            }
        }
        points
    };
    let coverage = |timeline: &[TimelinePoint]| {
        timeline
            .iter()
            .map(|m| (m.seconds, m.coverage_points as f64))
            .collect()
    };
    let lines = |of: &dyn Fn(&[TimelinePoint]) -> Line| {
        Vec::from_iter(account.parts.iter().map(|part| of(&part.timeline)))
    };
    let points = account.whole.summary.now().coverage_points;
    html! {
        section #time {
            h2 { "Over time" }
            div.charts {
                (chart("Checked instructions a second", &lines(&rate)))
                (chart("Coverage points", &lines(&coverage)))
            }
            @if account.parts.len() > 1 {
                p { "Each line is one campaign or shard. Together they hit " (HumanCount(points)) " coverage points." }
            }
        }
    }
}

/// The table of the instructions, exceptions and ordering rules that the campaign never exercised.
fn never_reached(campaign: &Checkpoint) -> Markup {
    let Checkpoint { setup, summary, .. } = campaign;
    let reached = Reached::new(summary, &setup.soc);
    let never_run = reached
        .instructions
        .iter()
        .filter(|&(_, &count)| count == 0);
    let never_taken = Cause::all().filter(|cause| !summary.reach.exceptions.contains_key(cause));
    let never_tested = Rule::ALL
        .into_iter()
        .filter(|rule| !summary.stats.tally.rules.contains(rule));
    let rows: [(&str, Vec<String>); 3] = [
        (
            "Instructions",
            never_run.map(|(name, _)| name.to_string()).collect(),
        ),
        (
            "Exceptions, of which the core may lack some",
            never_taken.map(|cause| cause.to_string()).collect(),
        ),
        (
            "Ordering rules",
            never_tested
                .map(|rule| format!("rule {}", rule.number()))
                .collect(),
        ),
    ];
    html! {
        section #unreached {
            h2 { "Never reached" }
            table {
                @for (what, names) in rows {
                    tr { th scope="row" { (what) } td { @if names.is_empty() { "none: all were reached" } @else { (names.join(", ")) } } }
                }
                @if let Some((hit, all)) = summary.stats.rtl_coverage.hit_and_total() {
                    tr { th scope="row" { "Points of the RTL" } td { (all - hit) " of " (all) } }
                }
                @for erratum in &setup.soc.errata {
                    tr { th scope="row" { "Erratum " (erratum.name) } td { (erratum.note) } }
                }
            }
        }
    }
}

/// The table of the merged campaigns and shards.
fn campaigns_table(account: &Account) -> Markup {
    html! {
        section #campaigns {
            h2 { "Campaigns" }
            table {
                tr { @for head in ["What ran", "Programs", "Findings", "Time", "RTL", "File"] { th scope="col" { (head) } } }
                @for part in &account.parts {
                    @let end = part.timeline.last().copied().unwrap_or_default();
                    tr {
                        td { (part.title) @if let Some(fault) = &part.setup.fault { ", with " (fault) } @if part.is_repeat { " (a repeat, left out of the counts)" } }
                        td { (HumanCount(part.programs)) }
                        td { (HumanCount(end.findings)) }
                        td { (HumanDuration(std::time::Duration::from_secs(end.seconds as u64))) }
                        td { code { @if let Some(hash) = &part.setup.rtl_hash { (hash.get(..12).unwrap_or(hash)) } } }
                        td { (part.file.display()) }
                    }
                }
            }
        }
    }
}
