//! Detects final registers or private memory that differ from the reference simulator's.

use std::fmt::Write;

use crate::{
    finding::{Criterion, Diagnosis, Kind, MemoryCondition},
    program::{Expected, Slot, Snapshot},
    verdict::{
        context::{Context, Detection},
        error::Incomplete,
        registers::{difference_table, differences, register_names},
        view::RunView,
    },
};

/// The most wrong registers that a reproducer tests.
const MAX_REGISTERS_IN_CRITERION: usize = 4;

/// Reports final registers or private memory that differ from the reference simulator's.
pub fn detect(run: RunView, _: &mut Context) -> Detection {
    for (hart, plan) in run.program.harts.iter().enumerate() {
        let is_complete = |s: &&Snapshot| plan.end.iter().all(|e| e.register.read(s).is_some());
        let snapshot = run.snapshot(hart).filter(is_complete);
        let snapshot = snapshot.ok_or(Incomplete::Registers { hart })?;
        let wrong = differences(&plan.end, snapshot);
        if !wrong.is_empty() {
            let summary = format!("hart {hart}: wrong {} at the end", register_names(&wrong));
            let details = format!(
                "Its signatures were all right. These differ:\n\n{}",
                difference_table(&wrong)
            );
            let mut diagnosis = Diagnosis::new(Kind::State, "end state", summary, details);
            diagnosis.suspect = Some(run.suspect(hart, plan.checks.len().saturating_sub(1)));
            let is_wrong = |value: &&Expected| {
                wrong
                    .iter()
                    .any(|difference| difference.register == value.register)
            };
            let values = plan
                .end
                .iter()
                .filter(is_wrong)
                .take(MAX_REGISTERS_IN_CRITERION)
                .copied()
                .collect();
            diagnosis.criterion = Criterion::Registers { hart, values };
            return Ok(Some(diagnosis));
        }
        if let Some(diagnosis) = wrong_private_memory(run, hart)? {
            return Ok(Some(diagnosis));
        }
    }
    Ok(None)
}

/// Reports the words of the private memory of `hart` that differ from the reference simulator's.
fn wrong_private_memory(run: RunView, hart: usize) -> Detection {
    let mut first = None;
    let mut rows = format!("  {:12}{:>20}{:>20}\n", "address", "expected", "seen");
    for segment in &run.program.harts[hart].private {
        for (word, address) in segment
            .bytes
            .as_chunks()
            .0
            .iter()
            .zip(segment.range().step_by(8))
        {
            let expected = u64::from_le_bytes(*word);
            let seen = run.observation.read(address, 8);
            let seen = seen.ok_or(Incomplete::Memory { address })?;
            if seen != expected {
                first.get_or_insert((address, expected));
                let _ = writeln!(rows, "  {address:<#12x}{expected:#20x}{seen:#20x}");
            }
        }
    }
    Ok(first.map(|(address, expected)| {
        let summary = format!("hart {hart}: wrong private memory at {address:#x}");
        let details = format!("Its registers are right, and no other hart writes there.\n\n{rows}");
        let reading = MemoryCondition::equals(Slot { address, size: 8 }, expected, "memory");
        Diagnosis {
            criterion: Criterion::Required {
                hart,
                alternatives: vec![vec![reading]],
            },
            ..Diagnosis::new(Kind::State, "private memory", summary, details)
        }
    }))
}
