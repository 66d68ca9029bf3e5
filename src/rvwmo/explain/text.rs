//! An explanation in words.

use std::collections::BTreeSet;

use super::order::{Reason, Step};
use super::proof::{Assumption, Proof, Reading};
use super::{Explanation, Label};
use crate::rvwmo::execution::{each_lane, lanes};
use crate::rvwmo::{Access, Event, EventId, Kind, Through};

/// An event of the cut, as text and picture show it.
pub struct Row {
    pub hart: usize,
    /// Its number in the proof, if it is an access.
    pub access: Option<usize>,
    pub label: String,
    pub effect: String,
}

impl Explanation {
    pub fn text(&self, label: Label) -> String {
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
                    row.access.map_or(String::new(), name),
                    row.label,
                    row.effect
                )
            }));
        }
        lines.push(String::new());
        lines.extend(self.memory());
        lines.push(String::new());
        self.argue(&self.proof, 0, &mut lines);
        lines.join("\n") + "\n"
    }

    pub(super) fn heading(&self) -> String {
        let summary = self.summary();
        format!("{}{}.", summary[..1].to_uppercase(), &summary[1..])
    }

    pub(super) fn rows(&self, label: Label) -> Vec<Row> {
        let mut rows = Vec::new();
        for (hart, events) in self.cut.execution.harts.iter().enumerate() {
            let number = |index| self.accesses.binary_search(&EventId { hart, index }).ok();
            let named = |index: u32| number(index as usize).map_or(String::new(), name);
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
                let label = label(EventId {
                    hart,
                    index: self.cut.origins[hart][index],
                });
                // A label that is the fence's own instruction says it all.
                let is_said = matches!(event, Event::Fence(_)) && label.contains("fence");
                let effect = if is_said { String::new() } else { effect };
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

    /// The initial value of all that is accessed, and the final values that matter.
    pub(super) fn memory(&self) -> Vec<String> {
        let execution = &self.cut.execution;
        let accessed = execution
            .accesses()
            .map(|(_, access)| (access.address, access.size));
        let places: BTreeSet<_> = accessed
            .chain(
                execution
                    .last
                    .iter()
                    .map(|bytes| (bytes.address, bytes.size)),
            )
            .collect();
        let within_another = |address: u64, size: u8| {
            [2, 4, 8].into_iter().any(|wider: u8| {
                wider > size && places.contains(&(address & !(u64::from(wider) - 1), wider))
            })
        };
        let initial = places
            .iter()
            .filter(|&&(address, size)| !within_another(address, size))
            .map(|&(address, size)| {
                let value = (0..size).rfold(0, |value, offset| {
                    value << 8 | u64::from(execution.initial_byte(address + u64::from(offset)))
                });
                format!("[{address:#x}] starts as {}", hex(value, size, u8::MAX))
            });
        let last = execution.last.iter().map(|bytes| {
            format!(
                "[{:#x}] ends as {}",
                bytes.address,
                hex(bytes.value, bytes.size, u8::MAX)
            )
        });
        initial.chain(last).collect()
    }

    fn argue(&self, proof: &Proof, depth: usize, lines: &mut Vec<String>) {
        let indent = "  ".repeat(depth);
        match proof {
            Proof::Unwritten { reader, address } => lines.push(match reader {
                Some(reader) => format!(
                    "What {} read at {address:#x} is not the initial value, and no store wrote it.",
                    name(*reader)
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
                    self.argue(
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

    fn assumption(&self, assumption: Assumption) -> String {
        let Reading {
            reader,
            source,
            doubleword,
            lanes: set,
        } = match assumption {
            Assumption::Before(a, b) => return format!("{} comes before {}", name(a), name(b)),
            Assumption::Reads(reading) => reading,
        };
        let address = doubleword * 8 + each_lane(set).next().unwrap_or(0) as u64;
        match reader {
            Some(reader) if set == self.access(reader).lanes() => {
                format!("{} read {}", name(reader), value_of(source))
            }
            Some(reader) => format!("{} read {} at {address:#x}", name(reader), value_of(source)),
            None => format!("{address:#x} ends with {}", value_of(source)),
        }
    }
}

/// Lists steps with their support, which is given once for each edge.
fn list_steps(
    steps: &[Step],
    depth: usize,
    shown: &mut BTreeSet<(usize, usize)>,
    lines: &mut Vec<String>,
) {
    for step in steps {
        let (from, to) = (name(step.from), name(step.to));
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
                    name(reader)
                )
            }
            Reason::FinalValue => format!("coherence: memory ends with {to}'s value"),
            Reason::Atomicity { reserver, source } => {
                format!(
                    "atomicity: {from} succeeded after {} read {}, which {to} overwrites",
                    name(reserver),
                    value_of(source)
                )
            }
            Reason::ReservedSource { reserver } => format!(
                "atomicity: {to} succeeded after {} read {from}'s value",
                name(reserver)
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

fn value_of(source: Option<usize>) -> String {
    source.map_or("the initial value".into(), |store| {
        format!("{}'s value", name(store))
    })
}

/// `a` to `z`, then `a1` and on.
pub fn name(access: usize) -> String {
    let letter = char::from(b'a' + (access % 26) as u8);
    if access < 26 {
        letter.into()
    } else {
        format!("{letter}{}", access / 26)
    }
}

fn effect(access: &Access, named: impl Fn(u32) -> String) -> String {
    let read = hex(access.read, access.size, access.known);
    let written = hex(access.written, access.size, u8::MAX);
    let place = format!("[{:#x}]", access.address);
    let mut text = match access.kind {
        Kind::Load => format!("reads {place} = {read}"),
        Kind::Store => format!("writes {place} = {written}"),
        Kind::Amo => format!("reads {place} = {read} and writes {written}"),
        Kind::LoadReserved => format!("reserves {place} = {read}"),
        Kind::StoreConditional => format!("succeeds in writing {place} = {written}"),
    };
    for (set, annotation) in [
        (access.acquires(), ", acquire"),
        (access.releases(), ", release"),
    ] {
        text += if set { annotation } else { "" };
    }
    for dependency in &access.dependencies {
        text += match dependency.through {
            Through::Address => ", address from ",
            Through::Data => ", data from ",
            Through::Time => ", begun after ",
        };
        text += &named(dependency.on);
    }
    text
}

/// Two digits a byte, and dots for a byte that does not matter.
fn hex(value: u64, size: u8, known: u8) -> String {
    if known & lanes(0, size) == 0 {
        return "any value".into();
    }
    let digits = |offset: u8| match known >> offset & 1 {
        0 => "..".into(),
        _ => format!("{:02x}", value.to_le_bytes()[usize::from(offset)]),
    };
    format!("0x{}", (0..size).rev().map(digits).collect::<String>())
}
