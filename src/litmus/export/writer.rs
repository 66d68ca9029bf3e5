//! Lays out the text of an exported test: header, initial state, code and condition.

use super::error::ExportError;
use super::herd;
use super::memory::Memory;
use super::thread::ThreadWriter;
use crate::rvwmo::Explanation;

/// The text of a litmus test called `name`, whose final condition asks for the outcome of the
/// forbidden execution in `explanation`.
pub fn export(explanation: &Explanation, name: &str) -> Result<String, ExportError> {
    let execution = explanation.execution();
    let memory = Memory::new(execution)?;
    let mut init: Vec<_> = memory
        .variables
        .iter()
        .map(|v| format!("uint{}_t {};", v.size * 8, v.name))
        .collect();
    let (mut columns, mut condition, mut harts) = (Vec::new(), Vec::new(), Vec::new());
    for (hart, events) in execution
        .harts
        .iter()
        .enumerate()
        .filter(|(_, events)| !events.is_empty())
    {
        let mut thread = ThreadWriter::new(columns.len());
        for (index, event) in events.iter().enumerate() {
            thread.add(index as u32, event, &memory)?;
        }
        harts.push(format!("P{} is hart {hart}", thread.number));
        init.push(thread.init.join(" "));
        condition.extend(thread.condition);
        columns.push(thread.code);
    }
    if columns.is_empty() {
        columns.push(vec!["P0".into()]);
    }
    for variable in &memory.variables {
        condition.extend(variable.final_condition(execution)?);
    }

    let name = name.replace(
        |c: char| !c.is_ascii_alphanumeric() && !"+-._".contains(c),
        "_",
    );
    let mut lines = vec![
        format!("RISCV {name}"),
        format!("\"{}\"", explanation.summary()),
    ];
    lines.extend(herd::header_lines(execution, &memory, explanation.model()));
    let locations = memory
        .variables
        .iter()
        .map(|v| format!("{} is at {:#x}", v.name, v.address));
    lines.push(format!(
        "(* {}. Values are renumbered. *)",
        harts
            .into_iter()
            .chain(locations)
            .collect::<Vec<_>>()
            .join(", ")
    ));
    lines.push(format!("{{\n{}\n}}", init.join("\n")));
    let widths: Vec<_> = columns
        .iter()
        .map(|code| code.iter().map(String::len).max().unwrap_or(0))
        .collect();
    for row in 0..columns.iter().map(Vec::len).max().unwrap_or(0) {
        let cells = columns
            .iter()
            .zip(&widths)
            .map(|(code, width)| format!(" {:width$} ", code.get(row).map_or("", String::as_str)));
        lines.push(cells.collect::<Vec<_>>().join("|") + ";");
    }
    lines.push(format!("exists ({})\n", condition.join(" /\\ ")));
    Ok(lines.join("\n"))
}
