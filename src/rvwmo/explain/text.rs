//! Writes as text the explanation of why a memory model forbids an execution.

use std::collections::BTreeSet;

use super::explanation::{Explanation, Origin, OriginLookup};
use super::order::{ProofStep, Reason};
use super::proof::{Assumption, Proof, RfEdge};
use crate::rvwmo::byte_mask::{byte_indices, byte_mask};
use crate::rvwmo::execution::{Access, AccessKind, DependencyKind, Event, EventId};

/// An event of the minimised execution, as the text and the picture show it.
pub struct Row {
    pub hart: usize,
    /// The event's number in the proof, if it is an access.
    pub access: Option<usize>,
    /// Where the event comes from: a line of a trace, or a pc and its instruction.
    pub label: String,
    /// What the event did, such as "reads [0x100] = 0x01".
    pub effect: String,
}

impl Explanation {
    /// The explanation in words: each hart's events, the values in memory, and the proof. `label`
    /// gives each event's trace line or instruction.
    pub fn text(&self, label: OriginLookup) -> String {
        let mut lines = vec![self.heading()];
        let rows = self.rows(label);
        let width = rows
            .iter()
            .map(|row| row.label.chars().count())
            .max()
            .unwrap_or(0);
        for rows in rows.chunk_by(|a, b| a.hart == b.hart) {
            lines.push(format!("\nhart {}", rows[0].hart));
            lines.extend(rows.iter().map(|row| {
                format!(
                    "  {:2} {:width$}  {}",
                    row.access.map_or(String::new(), access_name),
                    row.label,
                    row.effect
                )
            }));
        }
        lines.push(String::new());
        lines.extend(self.memory_lines());
        lines.push(String::new());
        self.write_proof(&self.proof, 0, &mut lines);
        lines.join("\n") + "\n"
    }

    /// The one-line summary as a sentence, which heads the text and the picture.
    pub(super) fn heading(&self) -> String {
        let summary = self.summary();
        format!("{}{}.", summary[..1].to_uppercase(), &summary[1..])
    }

    /// A description of each event of the minimised execution, hart by hart.
    pub(super) fn rows(&self, label: OriginLookup) -> Vec<Row> {
        let mut rows = Vec::new();
        for (hart, events) in self.minimal.execution.harts.iter().enumerate() {
            let number = |index| self.accesses.binary_search(&EventId { hart, index }).ok();
            let named = |index: u32| number(index as usize).map_or(String::new(), access_name);
            for (index, event) in events.iter().enumerate() {
                let effect = match event {
                    Event::Access(access) => effect(access, named),
                    Event::Fence(fence) => fence.to_string(),
                    Event::Branch(on) => format!(
                        "branches on {}",
                        on.iter()
                            .map(|&on| named(on))
                            .collect::<Vec<_>>()
                            .join(", ")
                    ),
                };
                let origin = label(EventId {
                    hart,
                    index: self.minimal.origins[hart][index],
                });
                let (label, effect) = match (origin, event) {
                    (Origin::Line(line), _) => (format!("line {line}"), effect),
                    // The disassembly of a fence already says what it does.
                    (Origin::Instruction(text), Event::Fence(_)) => (text, String::new()),
                    (Origin::Instruction(text), _) => (text, effect),
                };
                rows.push(Row {
                    hart,
                    access: number(index),
                    label,
                    effect,
                });
            }
        }
        rows
    }

    /// A line for the initial value of each location accessed, and for each final value that
    /// matters.
    pub(super) fn memory_lines(&self) -> Vec<String> {
        let execution = &self.minimal.execution;
        let accessed = execution
            .accesses()
            .map(|(_, access)| (access.address, access.size));
        let locations: BTreeSet<_> = accessed
            .chain(
                execution
                    .final_values
                    .iter()
                    .map(|bytes| (bytes.address, bytes.size)),
            )
            .collect();
        let within_another = |address: u64, size: u8| {
            [2, 4, 8].into_iter().any(|wider: u8| {
                wider > size && locations.contains(&(address & !(u64::from(wider) - 1), wider))
            })
        };
        let initial = locations
            .iter()
            .filter(|&&(address, size)| !within_another(address, size))
            .map(|&(address, size)| {
                let value = execution.initial_value(address, size);
                format!(
                    "[{address:#x}] starts as {}",
                    hex_bytes(value, size, u8::MAX)
                )
            });
        let last = execution.final_values.iter().map(|bytes| {
            format!(
                "[{:#x}] ends as {}",
                bytes.address,
                hex_bytes(bytes.value, bytes.size, u8::MAX)
            )
        });
        initial.chain(last).collect()
    }

    /// Appends the text of `proof` to `lines`, indented by `depth` levels.
    fn write_proof(&self, proof: &Proof, depth: usize, lines: &mut Vec<String>) {
        let indent = "  ".repeat(depth);
        match proof {
            Proof::NoSource { reader, address } => lines.push(match reader {
                Some(reader) => format!(
                    "The value that access {} read at {address:#x} is not the initial value, and no store wrote it.",
                    access_name(*reader)
                ),
                None => format!(
                    "No store wrote what {address:#x} ends with, nor can it be the initial value."
                ),
            }),
            Proof::Cycle(steps) => {
                if depth == 0 {
                    lines.push(
                        "Each of these must come before the next in the global memory order:"
                            .into(),
                    );
                }
                list_steps(steps, depth + 1, &mut BTreeSet::new(), lines);
            }
            Proof::Cases(cases) => {
                lines.push(format!(
                    "{indent}One of these {} cases must hold, and each ends in a cycle:",
                    cases.len()
                ));
                for (assumption, proof) in cases {
                    lines.push(format!("{indent}  If {}:", self.assumption(*assumption)));
                    self.write_proof(
                        proof,
                        depth
                            + if matches!(proof, Proof::Cycle(_)) {
                                1
                            } else {
                                2
                            },
                        lines,
                    );
                }
            }
            Proof::Search => lines.push(
                "No order of these accesses is legal, but no short argument was found.".into(),
            ),
        }
    }

    /// One case of a proof in words, such as "a comes before b".
    fn assumption(&self, assumption: Assumption) -> String {
        let RfEdge {
            reader,
            source,
            doubleword,
            byte_mask: set,
        } = match assumption {
            Assumption::Before(a, b) => {
                return format!("{} comes before {}", access_name(a), access_name(b));
            }
            Assumption::Reads(rf_edge) => rf_edge,
        };
        let address = doubleword * 8 + byte_indices(set).next().unwrap_or(0) as u64;
        match reader {
            Some(reader) if set == self.access(reader).byte_mask() => {
                format!("{} read {}", access_name(reader), value_of(source))
            }
            Some(reader) => format!(
                "{} read {} at {address:#x}",
                access_name(reader),
                value_of(source)
            ),
            None => format!("{address:#x} ends with {}", value_of(source)),
        }
    }
}

/// Appends a line for each edge, and below it the edges that support it, unless already `shown`.
fn list_steps(
    steps: &[ProofStep],
    depth: usize,
    shown: &mut BTreeSet<(usize, usize)>,
    lines: &mut Vec<String>,
) {
    for step in steps {
        let (from, to) = (access_name(step.from), access_name(step.to));
        let why = match step.reason {
            Reason::Rule(rule) => rule.to_string(),
            Reason::ReadsFrom => format!("reads-from: {to} read {from}'s value"),
            Reason::PassedOwnStore => {
                format!("own store: {to} follows {from} in its hart and did not read it")
            }
            Reason::FromRead { source } => format!(
                "from-read: {from} read {}, which {to} overwrites",
                value_of(source)
            ),
            Reason::Coherence { reader } => {
                format!(
                    "coherence: {0} read {to}'s value, and {from} comes before {0}",
                    access_name(reader)
                )
            }
            Reason::FinalValue => format!("coherence: memory ends with {to}'s value"),
            Reason::Atomicity { lr, source } => {
                format!(
                    "atomicity: {from} succeeded after {} read {}, which {to} overwrites",
                    access_name(lr),
                    value_of(source)
                )
            }
            Reason::ReservedSource { lr } => format!(
                "atomicity: {to} succeeded after {} read {from}'s value",
                access_name(lr)
            ),
            Reason::Assumed => "assumed".into(),
        };
        let first_time = shown.insert((step.from, step.to));
        let ending = match (step.support.is_empty(), first_time) {
            (true, _) => "",
            (false, true) => ", since",
            (false, false) => ", as above",
        };
        lines.push(format!(
            "{}{from} -> {to}  {why}{ending}",
            "  ".repeat(depth)
        ));
        if first_time {
            list_steps(&step.support, depth + 2, shown, lines);
        }
    }
}

/// The words for what a read took from `source`: "a's value", or "the initial value" for `None`.
fn value_of(source: Option<usize>) -> String {
    source.map_or("the initial value".into(), |store| {
        format!("{}'s value", access_name(store))
    })
}

/// The name of an access in a proof: `a` to `z`, then `a1` and so on.
pub fn access_name(access: usize) -> String {
    let letter = char::from(b'a' + (access % 26) as u8);
    if access < 26 {
        letter.into()
    } else {
        format!("{letter}{}", access / 26)
    }
}

/// Describes what an access did, with its annotations and dependencies.
fn effect(access: &Access, named: impl Fn(u32) -> String) -> String {
    let read = hex_bytes(access.read, access.size, access.known);
    let written = hex_bytes(access.written, access.size, u8::MAX);
    let place = format!("[{:#x}]", access.address);
    let mut text = match access.kind {
        AccessKind::Load => format!("reads {place} = {read}"),
        AccessKind::Store => format!("writes {place} = {written}"),
        AccessKind::Amo => format!("reads {place} = {read} and writes {written}"),
        AccessKind::LoadReserved => format!("reserves {place} = {read}"),
        AccessKind::StoreConditional => format!("succeeds in writing {place} = {written}"),
    };
    for (set, annotation) in [
        (access.acquires(), ", acquire"),
        (access.releases(), ", release"),
    ] {
        text += if set { annotation } else { "" };
    }
    for dependency in &access.dependencies {
        text += match dependency.kind {
            DependencyKind::Address => ", address from ",
            DependencyKind::Data => ", data from ",
            DependencyKind::Time => ", begun after ",
        };
        text += &named(dependency.on);
    }
    text
}

/// A value in hex, with two dots for each byte that is not in `known`.
fn hex_bytes(value: u64, size: u8, known: u8) -> String {
    if known & byte_mask(0, size) == 0 {
        return "any value".into();
    }
    let digits = |offset: u8| match known >> offset & 1 {
        0 => "..".into(),
        _ => format!("{:02x}", value.to_le_bytes()[usize::from(offset)]),
    };
    format!("0x{}", (0..size).rev().map(digits).collect::<String>())
}
