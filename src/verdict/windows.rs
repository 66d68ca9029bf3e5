//! Where interrupts landed in windows (code in which one may land before any instruction): as
//! coverage, and as evidence beside any failure.

use std::fmt::Write;

use super::{tally::Tally, view::RunView};
use crate::{
    finding::Diagnosis,
    isa,
    profile::Feature,
    program::{
        InterruptWindow,
        coverage::{Area, pipeline_path},
    },
};

/// The first number in the key of a coverage point for an interrupt that may land before any
/// instruction. Interrupts that a hart waits for in a loop use 0 to 3 there, by their source.
const WINDOW_KEY: u32 = 4;

/// The epcs of a window's latest interrupts, oldest first.
pub fn epcs(run: RunView, hart: usize, window: &InterruptWindow) -> Vec<u64> {
    // The handler records only the low 32 bits of each epc. Restore the rest from the code's
    // physical address, or from its virtual address in S-mode.
    let blocks = &run.program.harts[hart].blocks;
    let physical = blocks.first().map_or(0, |block| block.address);
    let near = |base: u64, low: u32| {
        base.wrapping_add_signed((low.wrapping_sub(base as u32) as i32).into())
            & run.program.xlen.mask()
    };
    let supervisor = physical.wrapping_add(run.program.supervisor_offset);
    let widen = |low| {
        let mut candidates = [physical, supervisor]
            .map(|base| near(base, low))
            .into_iter();
        let in_code = candidates.find(|&pc| run.program.code_at(pc).is_some());
        in_code.unwrap_or(low.into())
    };
    let epcs = window.epcs(run.observation);
    epcs.into_iter().map(widen).collect()
}

/// Counts the interrupts taken in all windows, and records coverage of the kinds of instruction
/// that they interrupted.
pub fn record_landings(tally: &mut Tally, run: RunView) {
    for (hart, plan) in run.program.harts.iter().enumerate() {
        for window in &plan.interrupt_windows {
            tally.interrupts_anywhere += window.taken(run.observation);
            for epc in epcs(run, hart, window) {
                let bits = run.program.code_at(epc);
                if let Some(inst) = bits.and_then(|bits| isa::decode(bits, run.program.xlen)) {
                    let traits = [WINDOW_KEY, pipeline_path(inst.op)];
                    let feature = Feature::InterruptsAnywhere;
                    tally.coverage.hit(Area::Landings, &traits, feature);
                }
            }
        }
    }
}

/// Adds to `diagnosis` the places at which interrupts landed in the failing section of code, since
/// any of those interrupts may be the cause.
pub fn add_landings(run: RunView, diagnosis: &mut Diagnosis) {
    let Some(section) = diagnosis.section else {
        return;
    };
    for (hart, plan) in run.program.harts.iter().enumerate() {
        if diagnosis.places.iter().all(|place| place.hart != hart) {
            continue;
        }
        let windows = plan.interrupt_windows.iter();
        for window in windows.filter(|window| window.sections.contains(&section)) {
            let (taken, epcs) = (window.taken(run.observation), epcs(run, hart, window));
            if epcs.is_empty() {
                continue;
            }
            let mut text = format!(
                "{}\n\nHart {hart} took {taken} interrupts in a window there, whose handler returns \
                 with every register as it was. The last {} came before these instructions:\n",
                diagnosis.details.trim_end(),
                epcs.len()
            );
            for (index, &epc) in epcs.iter().enumerate() {
                if !epcs[..index].contains(&epc) {
                    let count = epcs.iter().filter(|&&other| other == epc).count();
                    let _ = writeln!(text, "  {count:2} at {}", run.describe_location(hart, epc));
                }
            }
            diagnosis.details = text;
        }
    }
}
