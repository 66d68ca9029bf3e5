//! Detects the first block of code at whose start a register differs from the reference
//! simulator's.

use std::{collections::BTreeMap, fmt::Write};

use crate::{
    finding::{Diagnosis, Kind},
    program::{Place, Snapshot, listing},
    verdict::{
        context::{Context, Detection},
        registers::{difference_table, differences, register_names},
        view::RunView,
    },
};

/// Reports the first block of code at whose start a register differs from the reference
/// simulator's.
pub fn detect(run: RunView, _: &mut Context) -> Detection {
    Ok(first_wrong_block(run))
}

/// The diagnosis for the earliest register snapshot, of any hart, that differs from the reference
/// simulator's. `None` if all agree, or if the run took none.
pub fn first_wrong_block(run: RunView) -> Option<Diagnosis> {
    let harts = run
        .observation
        .blocks
        .iter()
        .zip(0..run.program.harts.len());
    let first_per_hart =
        harts.filter_map(|(snapshots, hart)| first_wrong_block_of(run, hart, snapshots));
    first_per_hart
        .min_by_key(|(section, _)| *section)
        .map(|(_, diagnosis)| diagnosis)
}

/// The diagnosis for one hart, with the section in which its registers first differ.
fn first_wrong_block_of(
    run: RunView,
    hart: usize,
    snapshots: &[Snapshot],
) -> Option<(usize, Diagnosis)> {
    let blocks = &run.program.harts[hart].blocks;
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
            register_names(&wrong),
            blocks[culprit].pc
        );
        let mut details = match last_right {
            Some(right) => format!("Every register was right at the start of block {right}. "),
            None => "No earlier block has a snapshot. ".to_owned(),
        };
        let _ = write!(
            details,
            "At the start of block {index} these differ:\n\n{}",
            difference_table(&wrong)
        );
        let registers: Vec<_> = wrong.iter().map(|difference| difference.register).collect();
        let mut first_writer = None;
        let suspects = blocks[..=culprit].iter().enumerate();
        for (suspect, block) in suspects.skip(last_right.unwrap_or(culprit)) {
            let writers = listing::writers(run.program, block, &registers);
            let code = listing::marked(run.program, hart, block, &writers);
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
