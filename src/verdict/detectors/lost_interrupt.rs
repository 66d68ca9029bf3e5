//! Detects an interrupt that was raised and never taken, so that the watchdog ended the run.

use std::fmt::Write;

use crate::{
    finding::{Diagnosis, Kind},
    isa::Csr,
    program::{Ending, Expectation, InterruptSource},
    verdict::{
        context::{Context, Detection},
        view::RunView,
    },
};

/// Reports an interrupt that was raised and never taken, so that the watchdog ended the run.
pub fn detect(run: RunView, _: &mut Context) -> Detection {
    Ok(match run.observation.ending {
        Ending::Watchdog => lost_interrupt(run),
        _ => None,
    })
}

/// Finds a hart that is still in the loop in which it waits for an interrupt, though the interrupt
/// has been raised.
fn lost_interrupt(run: RunView) -> Option<Diagnosis> {
    (0..run.program.harts.len()).find_map(|hart| {
        let landing = run
            .unlogged_checks(hart)
            .find_map(|check| match &check.expectation {
                Expectation::Interrupt(landing) => Some(landing),
                _ => None,
            })?;
        let snapshot = run.snapshot(hart).filter(|s| landing.is_awaited_at(s.pc))?;
        let origin = match landing.source {
            InterruptSource::Ipi { sender, sent } => {
                run.logged(sent)?;
                format!(" from hart {sender}")
            }
            _ => String::new(),
        };
        let cause = run.trap_cause(landing.cause);
        let summary = format!(
            "hart {hart}: a {cause}{origin} was lost: it still waits at {}",
            run.describe_instruction(snapshot.pc)
        );
        let mut details = String::new();
        for csr in [Csr::MIP, Csr::MIE, Csr::MSTATUS] {
            if let Some(value) = snapshot.csrs.get(&csr) {
                let _ = writeln!(details, "{csr} is {value:#x}.");
            }
        }
        let _ = write!(details, "\n{}", run.hart_positions());
        let diagnosis = Diagnosis::new(Kind::Interrupt, format!("lost {cause}"), summary, details);
        Some(run.stopped_at(diagnosis, hart, snapshot.pc))
    })
}
