//! The groups of findings, each with its smallest example.

use std::{cmp::Reverse, path::Path};

use indicatif::HumanCount;
use maud::{Markup, html};

use crate::{finding::Evidence, report::format::counted, triage::Group};

/// With more groups than this, each starts collapsed, so that the page stays short.
const MAX_UNFOLDED: usize = 5;

/// The page's table of findings. `profile` is the name of the file that has the groups' errata.
pub fn section(groups: &[Group], profile: Option<String>) -> Markup {
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|group| (group.bug.is_none(), &group.cause, Reverse(group.count)));
    let most = groups
        .iter()
        .map(|group| group.count)
        .max()
        .unwrap_or(0)
        .max(1);
    html! {
        @if !groups.is_empty() {
            section #findings {
                h2 { "Findings" }
                div.groups {
                    div.row.head { span { "Bug" } span { "Part of the core" } span { "Findings" } span { "Reduced to" } span { "Erratum" } }
                    @for group in &groups {
                        details.group open[groups.len() <= MAX_UNFOLDED] {
                            summary.row { (row(group, most)) }
                            (group_details(group))
                        }
                    }
                }
                @if let Some(name) = profile { p { "The errata are in the profile " code { (name) } ", beside this page." } }
            }
        }
    }
}

/// A group's row in the table. `most` is the count of findings that fills the bar.
fn row(group: &Group, most: u64) -> Markup {
    let bug = group.bug.as_ref();
    let erratum = bug.map_or("not isolated", |bug| {
        match (bug.avoids.is_empty(), bug.waives.is_empty()) {
            (false, true) => "avoids it",
            (false, false) => "avoids and waives",
            (true, false) => "waives it",
            (true, true) => "",
        }
    });
    let width = (100 * group.count).div_ceil(most);
    html! {
        span.title {
            @match bug {
                Some(bug) => b { (bug.pattern) },
                None => (group.title()),
            }
        }
        span { (group.cause) }
        span.amount { span { (HumanCount(group.count)) } span.bar { i style={ "width:" (width) "%" } {} } }
        span { @if let Some(bug) = bug.filter(|bug| !bug.listing.is_empty()) { (counted(bug.instructions, "instruction")) } }
        span { (erratum) }
    }
}

/// The details under a group's row: its errata and its stored findings, smallest first.
fn group_details(group: &Group) -> Markup {
    let mut examples: Vec<_> = group
        .examples
        .iter()
        .map(|example| (example, Evidence::read(&example.path)))
        .collect();
    examples.sort_by_key(|(_, evidence)| evidence.test.as_ref().map_or(usize::MAX, String::len));
    html! {
        article {
            @if let Some(bug) = &group.bug {
                @for erratum in bug.errata() { pre.command { (erratum.action()) } }
                @if examples[0].1.test.is_none() && !bug.listing.is_empty() {
                    p { "What the campaign left of program " (bug.program) ":" }
                    (side_by_side(&bug.listing, "left"))
                }
            }
            @for (index, (example, evidence)) in examples.iter().enumerate() {
                details open[index == 0] {
                    summary { b { (example.kind) } ": " (example.summary) }
                    (finding_details(evidence))
                }
            }
        }
    }
}

/// A listing with one column for each hart.
fn side_by_side(listing: &str, class: &str) -> Markup {
    html! {
        div.(class) {
            @for hart in listing.split("\nhart").skip(1) { pre { "hart" (hart.trim_end()) } }
        }
    }
}

/// One stored finding: its listing, its explanation, and the commands that replay and reduce it.
fn finding_details(evidence: &Evidence) -> Markup {
    html! {
        @if let Some(test) = &evidence.test { (side_by_side(test, "harts")) }
        div.evidence {
            @match &evidence.explanation {
                Some(text) => pre { (text) },
                None => p.note { (evidence.folder.display()) " is no longer there." },
            }
            // Embed the SVG as an image, so that one from someone else's folder can run no script.
            @if let Some(svg) = &evidence.cycle_svg {
                img alt="The forbidden cycle" src={ "data:image/svg+xml," (percent_encoded(svg)) };
            }
        }
        pre.command { (command("replay", &evidence.folder)) }
        @if evidence.test.is_none() {
            p { "This command stores the few instructions that matter as a finding of their own, which a new report shows:" }
            pre.command { (command("reduce", &evidence.folder)) }
        }
    }
}

/// The shell command that runs hartfuzz's subcommand `name` on the finding in `folder`.
fn command(name: &str, folder: &Path) -> String {
    let path = folder.to_string_lossy();
    let end_of_options = path.starts_with('-').then_some("--");
    shell_words::join(
        ["hartfuzz", name]
            .into_iter()
            .chain(end_of_options)
            .chain([&*path]),
    )
}

fn percent_encoded(text: &str) -> String {
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02x}"),
    };
    text.bytes().map(encode).collect()
}
