//! The groups of findings, each with its smallest example.

use std::path::Path;

use indicatif::HumanCount;
use maud::{Markup, html};

use crate::{finding::Evidence, triage::Group};

pub fn section(groups: &[Group]) -> Markup {
    html! {
        @if !groups.is_empty() {
            section #findings {
                h2 { "Findings" }
                @for group in groups { (article(group)) }
            }
        }
    }
}

fn article(group: &Group) -> Markup {
    let mut examples: Vec<_> = group
        .examples
        .iter()
        .map(|example| (example, Evidence::read(&example.path)))
        .collect();
    examples.sort_by_key(|(_, evidence)| evidence.test.as_ref().map_or(usize::MAX, String::len));
    html! {
        article {
            h3 { (group.cause) " " span.count { (HumanCount(group.count)) " ×" } }
            @for (index, (example, evidence)) in examples.iter().enumerate() {
                details open[index == 0] {
                    summary { b { (example.kind) } ": " (example.summary) }
                    (body(evidence))
                }
            }
        }
    }
}

fn body(evidence: &Evidence) -> Markup {
    html! {
        @if let Some(test) = &evidence.test {
            div.harts {
                @for listing in test.split("\nhart").skip(1) { pre { "hart" (listing.trim_end()) } }
            }
        }
        div.evidence {
            @match &evidence.explanation {
                Some(text) => pre { (text) },
                None => p.note { (evidence.folder.display()) " is no longer there." },
            }
            // As an image, a drawing from someone else's folder can run no script.
            @if let Some(svg) = &evidence.cycle_svg {
                img alt="The forbidden cycle" src={ "data:image/svg+xml," (percent_encoded(svg)) };
            }
        }
        pre.command { (command("replay", &evidence.folder)) }
        @if evidence.test.is_none() {
            p { "It is not reduced yet. After this command, a new report shows the few instructions that matter:" }
            pre.command { (command("reduce", &evidence.folder)) }
        }
    }
}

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
