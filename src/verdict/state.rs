//! Snapshots and private memory against the reference simulator.

use std::{collections::BTreeMap, fmt::Write};

use super::{Incomplete, Run};
use crate::{
    finding::{Diagnosis, Kind},
    program::{Expected, Place, Register, Snapshot, listing},
};

struct Difference {
    register: Register,
    expected: u64,
    seen: u64,
}

/// The registers that a snapshot holds with another value than expected.
fn differences<'a>(
    state: impl IntoIterator<Item = &'a Expected>,
    snapshot: &Snapshot,
) -> Vec<Difference> {
    let differs = |&Expected {
                       register,
                       value,
                       mask,
                   }| {
        let (expected, seen) = (value & mask, register.read(snapshot)? & mask);
        (seen != expected).then_some(Difference {
            register,
            expected,
            seen,
        })
    };
    state.into_iter().filter_map(differs).collect()
}

fn names(differences: &[Difference]) -> String {
    const SHOWN: usize = 4;
    let names: Vec<_> = differences
        .iter()
        .take(SHOWN)
        .map(|d| d.register.to_string())
        .collect();
    match differences.len().saturating_sub(SHOWN) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

fn table(differences: &[Difference]) -> String {
    let mut table = format!("  {:10}{:>20}{:>20}\n", "register", "expected", "seen");
    for Difference {
        register,
        expected,
        seen,
    } in differences
    {
        let _ = writeln!(table, "  {register:10}{expected:#20x}{seen:#20x}");
    }
    table
}

impl Run<'_> {
    pub(super) fn first_wrong_block(self) -> Option<Diagnosis> {
        let harts = self
            .observation
            .blocks
            .iter()
            .zip(0..self.program.harts.len());
        let firsts =
            harts.filter_map(|(snapshots, hart)| self.first_wrong_block_of(hart, snapshots));
        firsts
            .min_by_key(|(section, _)| *section)
            .map(|(_, diagnosis)| diagnosis)
    }

    fn first_wrong_block_of(
        self,
        hart: usize,
        snapshots: &[Snapshot],
    ) -> Option<(usize, Diagnosis)> {
        let blocks = &self.program.harts[hart].blocks;
        let mut snapshots = snapshots.iter().peekable();
        let mut state = BTreeMap::new();
        let mut last_right = None;
        for (index, block) in blocks.iter().enumerate() {
            state.extend(block.changes.iter().map(|change| (change.register, change)));
            let Some(snapshot) = snapshots.next_if(|snapshot| snapshot.pc == block.pc) else {
                continue;
            };
            let wrong = differences(state.values().copied(), snapshot);
            if wrong.is_empty() {
                last_right = Some(index);
                continue;
            }
            let culprit = index.saturating_sub(1);
            let summary = format!(
                "hart {hart}: wrong {} after block {culprit} at {:#x}",
                names(&wrong),
                blocks[culprit].pc
            );
            let mut details = match last_right {
                Some(right) => format!("Every register was right at the start of block {right}. "),
                None => "No earlier block has a snapshot. ".to_owned(),
            };
            let _ = write!(
                details,
                "At the start of block {index} these differ:\n\n{}",
                table(&wrong)
            );
            let registers: Vec<_> = wrong.iter().map(|difference| difference.register).collect();
            let mut first_writer = None;
            let suspects = blocks[..=culprit].iter().enumerate();
            for (suspect, block) in suspects.skip(last_right.unwrap_or(culprit)) {
                let writers = listing::writers(self.program, block, &registers);
                let code = listing::marked(self.program, hart, block, &writers);
                first_writer = first_writer.or(writers.first().copied());
                let _ = write!(
                    details,
                    "\nBlock {suspect}, with the instructions that write them marked:\n{code}"
                );
            }
            let place = Place {
                hart,
                pc: first_writer.unwrap_or(blocks[culprit].pc),
            };
            let diagnosis = Diagnosis::new(Kind::State, "block", summary, details);
            return Some((block.section, diagnosis.at(blocks[culprit].section, place)));
        }
        None
    }

    pub(super) fn wrong_end_state(self) -> Result<Option<Diagnosis>, Incomplete> {
        for (hart, plan) in self.program.harts.iter().enumerate() {
            let whole = |s: &&Snapshot| plan.end.iter().all(|e| e.register.read(s).is_some());
            let snapshot = self.snapshot(hart).filter(whole);
            let snapshot =
                snapshot.ok_or_else(|| Incomplete(format!("the registers of hart {hart}")))?;
            let wrong = differences(&plan.end, snapshot);
            if !wrong.is_empty() {
                let summary = format!("hart {hart}: wrong {} at the end", names(&wrong));
                let details = format!(
                    "Its signatures were all right. These differ:\n\n{}",
                    table(&wrong)
                );
                let mut diagnosis = Diagnosis::new(Kind::State, "end state", summary, details);
                diagnosis.suspect = Some(self.suspect(hart, plan.checks.len().saturating_sub(1)));
                return Ok(Some(diagnosis));
            }
            if let Some(diagnosis) = self.wrong_private_memory(hart)? {
                return Ok(Some(diagnosis));
            }
        }
        Ok(None)
    }

    fn wrong_private_memory(self, hart: usize) -> Result<Option<Diagnosis>, Incomplete> {
        let mut first = None;
        let mut rows = format!("  {:12}{:>20}{:>20}\n", "address", "expected", "seen");
        for segment in &self.program.harts[hart].private {
            for (word, address) in segment
                .bytes
                .as_chunks()
                .0
                .iter()
                .zip(segment.range().step_by(8))
            {
                let expected = u64::from_le_bytes(*word);
                let seen = self.observation.read(address, 8);
                let seen = seen.ok_or_else(|| Incomplete(format!("the memory at {address:#x}")))?;
                if seen != expected {
                    first.get_or_insert(address);
                    let _ = writeln!(rows, "  {address:<#12x}{expected:#20x}{seen:#20x}");
                }
            }
        }
        Ok(first.map(|address| {
            let summary = format!("hart {hart}: wrong private memory at {address:#x}");
            let details =
                format!("Its registers are right, and no other hart writes there.\n\n{rows}");
            Diagnosis::new(Kind::State, "private memory", summary, details)
        }))
    }
}
