//! `report.md`: a reduced finding as an issue for the core's tracker.

use std::fmt::Write;

use super::{search::Reproducer, source::NAME};
use crate::{
    finding::{Finding, Reduction, TargetSetup},
    program::elf,
};

/// The text of `report.md`. It reveals no path, command or address of the machine that made it.
pub fn report(
    finding: &Finding,
    reduction: Reduction,
    listing: &str,
    reproducer: Option<&Reproducer>,
    setup: &TargetSetup,
) -> String {
    let (diagnosis, profile) = (&finding.diagnosis, &setup.soc);
    let mut text = format!(
        "# {}\n\n",
        escape(&format!("{}: {}", diagnosis.kind, diagnosis.summary))
    );
    if let Some(fault) = &setup.fault {
        let _ = writeln!(
            text,
            "**This fault was planted on purpose: {}.**\n",
            escape(fault)
        );
    }
    let place = match setup.target.split(':').next().unwrap_or_default() {
        "sim" => "Verilator",
        "model" => "hartfuzz's model of a CPU, and no real core",
        "exec" => "a simulator",
        _ => "an FPGA",
    };
    let cpu = profile
        .litex
        .as_ref()
        .filter(|litex| setup.rtl_hash.is_some() && !litex.cpu.is_empty());
    let cpu = cpu.map_or_else(String::new, |litex| format!(" ({})", litex.cpu));
    let mut rows = vec![
        (
            "Core",
            format!(
                "{}{cpu}, {} harts, {}",
                profile.name, profile.harts, profile.isa
            ),
        ),
        ("Ran on", place.to_owned()),
    ];
    rows.extend(
        setup
            .rtl_hash
            .clone()
            .map(|hash| ("SHA-256 of the RTL", hash)),
    );
    rows.push((
        "Found by",
        format!(
            "hartfuzz {}, program {} of seed {}",
            env!("CARGO_PKG_VERSION"),
            finding.program.index,
            finding.program.seed
        ),
    ));
    if reduction.runs > 0 {
        rows.push((
            "How often",
            format!(
                "in {} of {} single runs of the test",
                reduction.reproduced, reduction.runs
            ),
        ));
    }
    text += "| | |\n|---|---|\n";
    for (name, value) in rows {
        let _ = writeln!(text, "| {name} | {} |", escape(&value));
    }
    let test = listing
        .lines()
        .skip_while(|line| line.starts_with('#') || line.is_empty());
    let _ = write!(
        text,
        "\n## What goes wrong\n\n{}\n## The test\n\nThese are its instructions, without the set-up and the barriers.\n\n{}",
        fenced("text", &diagnosis.details),
        fenced("text", &Vec::from_iter(test).join("\n")),
    );
    if let Some(litmus) = diagnosis
        .cycle
        .as_ref()
        .and_then(|cycle| cycle.litmus.as_ref())
    {
        let _ = write!(
            text,
            "\nAs a litmus test for herd7:\n\n{}",
            fenced("text", litmus)
        );
    }
    let Some(Reproducer {
        source,
        rounds,
        runs,
        failed,
        needs_gateware,
    }) = reproducer
    else {
        return text;
    };
    let measure = match (runs, failed) {
        (0, _) => "It has not been run on this core.".to_owned(),
        (_, 0) => format!(
            "**It did not fail in {runs} runs on this core**, so it may need more rounds or another timing."
        ),
        _ => format!("On this core it failed in {failed} of {runs} runs."),
    };
    let gateware = match needs_gateware {
        true => {
            " It needs the device or the DMA master of hartfuzz's gateware, so run it with `hartfuzz run`."
        }
        false => "",
    };
    let _ = write!(
        text,
        "\n## To reproduce it\n\nSave the file below as `{NAME}.S`, build it, and run the ELF on all harts with RAM at {:#x}. \
         It repeats the test up to {rounds} times, and writes 1 to `tohost` only if all is well. {measure}{gateware}\n\n{}\n\
         <details><summary>{NAME}.S</summary>\n\n{}\n</details>\n",
        profile.memory.ram_base,
        fenced("sh", &elf::gnu_commands(profile, NAME).join("\n")),
        fenced("asm", source),
    );
    text
}

/// A Markdown code block whose delimiter is longer than any run of backticks in `text`.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", text.trim_end())
}

/// Keeps text on its line, and from being read as HTML, a link or a table. Code spans stay.
fn escape(text: &str) -> String {
    let escaped = text.chars().flat_map(|c| {
        let backslash = matches!(c, '<' | '[' | '|' | '*' | '\\').then_some('\\');
        backslash
            .into_iter()
            .chain([if c.is_control() { ' ' } else { c }])
    });
    escaped.collect()
}
