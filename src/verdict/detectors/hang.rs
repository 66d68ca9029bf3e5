//! Detects a hang: a run that the watchdog ended, or after which the CPU no longer answered.

use std::fmt::Write;

use crate::{
    finding::{Diagnosis, Kind},
    program::{BusTrace, Ending, Role},
    verdict::{
        context::{Context, Detection},
        fetches::LastFetches,
        view::RunView,
    },
};

/// Reports a run that the watchdog ended, or after which the CPU no longer answered.
pub fn detect(run: RunView, _: &mut Context) -> Detection {
    Ok(match run.observation.ending {
        Ending::Finished | Ending::StrayTrap { .. } => None,
        Ending::Watchdog => Some(hang(run)),
        Ending::Wedged => Some(Diagnosis::new(
            Kind::Hang,
            "wedged",
            "every hart finished, and then the CPU no longer answered".to_owned(),
            run.hart_positions(),
        )),
    })
}

/// The diagnosis for a run that the watchdog ended: where each hart and bus had stopped.
fn hang(run: RunView) -> Diagnosis {
    let trace = run.observation.bus_trace.as_ref();
    let mut details = "The watchdog ended the run".to_owned();
    if let Some(BusTrace { last_progress, .. }) = trace {
        let _ = write!(
            details,
            " in cycle {}. The CPU last read a new part of RAM, or wrote a new value, in cycle \
             {last_progress}",
            run.observation.test_cycles
        );
    }
    let _ = write!(details, ".\n\n{}", run.hart_positions());

    let (mut clauses, mut pcs) = (Vec::new(), Vec::new());
    for hart in 0..run.program.harts.len() {
        if let Some(snapshot) = run.snapshot(hart) {
            let place = run.describe_location(hart, snapshot.pc);
            clauses.push(format!("hart {hart} at {place}"));
            pcs.push((hart, snapshot.pc));
            continue;
        }
        let mut clause = format!("hart {hart} out of reach");
        if let Some(fetches) = trace.and_then(|trace| LastFetches::find(run.program, trace, hart)) {
            let (end, index) = (fetches.end(), fetches.block());
            let block = &run.program.harts[hart].blocks[index];
            let place = format!("{end:#x} in block {index} of section {}", block.section);
            let _ = write!(clause, ", having fetched up to {place}");
            let _ = write!(
                details,
                "\nHart {hart} had fetched up to {place}. Fetches run ahead, so it most likely \
                 stopped within the marked code.\n{}",
                fetches.listing(run.program, hart)
            );
            pcs.push((hart, block.pc));
        }
        if let Some(role) = trace.and_then(|trace| running_routine(run, trace, hart)) {
            let _ = writeln!(details, "Hart {hart} still fetches {}.", role.describe());
        }
        clauses.push(clause);
    }

    let buses = trace.map_or(&[][..], |trace| &trace.buses);
    if !buses.is_empty() {
        details += "\nThe CPU's buses, with physical addresses:\n";
    }
    for bus in buses {
        let _ = writeln!(details, "  {bus}");
        let stalled = bus.stall.map(|stall| stall.transfer);
        clauses.extend(stalled.map(|transfer| format!("{} waits on its {transfer}", bus.title())));
    }
    let summary = format!("no end: {}", clauses.join("; "));
    let diagnosis = Diagnosis::new(Kind::Hang, "hang", summary, details);
    let stop = |diagnosis, (hart, pc)| run.stopped_at(diagnosis, hart, pc);
    pcs.into_iter().fold(diagnosis, stop)
}

/// The firmware routine that a hart keeps fetching. The bus trace shows it only on a core with no
/// instruction cache.
fn running_routine(run: RunView, trace: &BusTrace, hart: usize) -> Option<Role> {
    let buses = trace.buses.iter();
    let busy = buses.filter(|bus| bus.hart == Some(hart) && !bus.is_still);
    let mut latest_first = busy.flat_map(|bus| bus.transfers.iter().rev());
    latest_first.find_map(|transfer| run.program.routine_at(transfer.address))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        generate::Generator,
        profile::Profile,
        program::{Block, BusHistory, Observation, Stall, StallReason, Transfer, listing},
    };

    #[test]
    fn with_no_registers_a_hang_shows_the_last_fetches_and_the_transfer_that_waits() {
        let mut profile = Profile::load("vexriscv4").unwrap();
        // Pin generator version 1: its programs never change, and this program has enough blocks.
        profile.generator = 1;
        let (program, _) = Generator::new(&profile).unwrap().program(1, 0);
        let reads_of = |block: &Block| {
            let end = block.address + u64::from(block.bytes);
            (block.address / 16 * 16..end).step_by(16)
        };
        let blocks = &program.harts[1].blocks;
        let mut new_reads: Vec<_> = blocks[..=9].iter().flat_map(reads_of).collect();
        // Add stray reads of the starts of later blocks, as if another hart had fetched a cache
        // line that holds them.
        new_reads.extend(blocks[12..].iter().flat_map(|b| reads_of(b).take(1)));
        let transfer = |address, is_write| Transfer { address, is_write };
        let mut routines = program.firmware.iter();
        let barrier = routines.find(|r| r.role == Role::Barrier).unwrap();
        let buses = vec![
            BusHistory {
                name: "dbus".to_owned(),
                hart: Some(1),
                stall: Some(Stall {
                    transfer: transfer(0xc000_1000, true),
                    reason: StallReason::NoWriteData,
                }),
                is_still: true,
                ..BusHistory::default()
            },
            BusHistory {
                name: "ibus".to_owned(),
                hart: Some(2),
                transfers: vec![transfer(barrier.range.start, false); 3],
                ..BusHistory::default()
            },
        ];
        // An observation in the format of release 8820027, which had no bus trace.
        let stored = r#"{"ending": "watchdog", "harts": [null, null, null, null], "memory": [],
            "blocks": [], "test_cycles": 9000}"#;
        let mut observation: Observation = serde_json::from_str(stored).unwrap();
        observation.bus_trace = Some(BusTrace {
            last_progress: 1234,
            new_reads,
            buses,
        });
        let (program, observation) = (&program, &observation);
        let diagnosis = hang(RunView {
            program,
            observation,
        });
        let text = format!("{}\n{}", diagnosis.summary, diagnosis.details);
        let mut lines = listing::marked(program, 1, &blocks[9], &[]);
        lines.drain(
            ..lines
                .trim_end()
                .rfind('\n')
                .map_or(1, |newline| newline + 2),
        );
        for words in [
            &format!("in block 9 of section {}; hart 2", blocks[9].section),
            &format!(">{lines}"),
            "dbus of hart 1 waits on its write to 0xc0001000: the CPU gave the address",
            "Hart 2 still fetches the barrier.",
            "(3 times)",
            "in cycle 1234.",
        ] {
            assert!(text.contains(words), "`{words}` is not in:\n{text}");
        }
    }
}
