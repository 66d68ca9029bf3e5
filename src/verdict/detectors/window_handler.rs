//! Detects failures in an interrupt window (code in which an interrupt may land before any
//! instruction): an interrupt that the hart should not have taken, or one that never came.

use std::fmt::Write;

use crate::{
    finding::{Cause, Diagnosis, Kind},
    isa::Csr,
    program::{Ending, InterruptWindow, Place, Role, Violation},
    verdict::{
        context::{Context, Detection},
        view::RunView,
        windows,
    },
};

/// Reports an interrupt that was wrongly taken, or never came, in a window (code in which one may
/// land before any instruction).
pub fn detect(run: RunView, _: &mut Context) -> Detection {
    Ok(match run.observation.ending {
        Ending::StrayTrap { hart } => run.program.harts.get(hart).and_then(|plan| {
            let mut windows = plan.interrupt_windows.iter();
            windows.find_map(|window| wrongly_taken(run, hart, window))
        }),
        Ending::Watchdog => (0..run.program.harts.len()).find_map(|hart| lost_interrupt(run, hart)),
        _ => None,
    })
}

/// The diagnosis for an interrupt that `hart` should not have taken, if the window's handler
/// recorded one.
fn wrongly_taken(run: RunView, hart: usize, window: &InterruptWindow) -> Option<Diagnosis> {
    let violation = window.violation(run.observation)?;
    let (what, rule) = match violation {
        Violation::WrongEntry => (
            "through the wrong entry of the trap vector",
            "In vectored mode an interrupt enters at the base of mtvec plus four times its cause, \
             and every other trap at the base.",
        ),
        Violation::MaskedInMie => (
            "while mie disabled it",
            "An interrupt needs its bit in mie, and a write to mie holds from the next instruction on.",
        ),
        Violation::MaskedInMstatus => (
            "while mstatus.MIE disabled it",
            "MPP and MPIE say that the hart was in M-mode with MIE clear. A write to mstatus holds \
             from the next instruction on.",
        ),
        Violation::NotPending => (
            "that was not pending",
            "Only the handler lowers a line, so mip must still show the interrupt that mcause names.",
        ),
        Violation::NotRaised => (
            "that no code had raised",
            "mip shows it, but the last one has been handled and its line seen to fall: it is \
             doubled, spurious, or meant for another hart.",
        ),
        Violation::OutOfTurn => (
            "out of turn",
            "Of interrupts that are pending and enabled together, the external one comes first, then \
             the software one, and then the timer's.",
        ),
        Violation::WrongClaim => (
            "that the PLIC does not name",
            "The hart's context has one source enabled, so a claim must give that.",
        ),
    };
    let cause = run.snapshot(hart).and_then(|s| s.csrs.get(&Csr::MCAUSE));
    let cause = cause.map_or("interrupt".to_owned(), |&c| run.trap_cause(c).to_string());
    let epc = *windows::epcs(run, hart, window).last()?;
    let place = run.describe_location(hart, epc);
    let summary = format!("hart {hart}: took a {cause} {what}, before {place}");
    let details = format!(
        "{rule}\n{}\n{}",
        interrupt_csrs(run, hart),
        run.excerpt(hart, epc..epc)
    );
    let mut diagnosis = Diagnosis::new(Kind::Interrupt, format!("taken {what}"), summary, details);
    if matches!(
        violation,
        Violation::MaskedInMie | Violation::MaskedInMstatus
    ) {
        diagnosis.cause = Cause::InterruptPrecision;
    }
    Some(diagnosis.at(*window.sections.end(), Place { hart, pc: epc }))
}

/// Diagnoses a lost interrupt, if `hart` is still waiting for the last interrupts of its window.
fn lost_interrupt(run: RunView, hart: usize) -> Option<Diagnosis> {
    let pc = run.snapshot(hart)?.pc;
    (run.program.routine_at(pc)? == Role::InterruptWait).then(|| {
        let summary = format!("hart {hart}: an interrupt was lost: it still waits at {pc:#x}");
        let details = format!(
            "An IPI has been sent to the hart, or its timer or its external line is due. But mip \
             does not show it, or it does not end a wfi, or the hart does not take it.\n{}\n{}",
            interrupt_csrs(run, hart),
            run.hart_positions()
        );
        let diagnosis = Diagnosis::new(Kind::Interrupt, "lost in a window", summary, details);
        run.stopped_at(diagnosis, hart, pc)
    })
}

/// A line of text for each of the hart's final `mcause`, `mip`, `mie`, `mstatus` and `mtvec`.
fn interrupt_csrs(run: RunView, hart: usize) -> String {
    let mut text = String::new();
    for csr in [Csr::MCAUSE, Csr::MIP, Csr::MIE, Csr::MSTATUS, Csr::MTVEC] {
        if let Some(value) = run.snapshot(hart).and_then(|s| s.csrs.get(&csr)) {
            let _ = writeln!(text, "{csr} is {value:#x}.");
        }
    }
    text
}
