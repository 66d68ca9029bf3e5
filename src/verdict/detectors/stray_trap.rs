//! Detects a trap that the program did not plan.

use std::fmt::Write;

use crate::{
    finding::{Diagnosis, Kind},
    isa::{Cause, Csr},
    program::{Ending, Role, Snapshot},
    verdict::{
        context::{Context, Detection},
        translation,
        view::RunView,
    },
};

/// Reports a run that ended in a trap that the program did not plan.
pub fn detect(run: RunView, _: &mut Context) -> Detection {
    Ok(match run.observation.ending {
        Ending::StrayTrap { hart } => Some(stray_trap(run, hart)),
        _ => None,
    })
}

/// The cause, epc and tval of the trap that stopped a hart. If the S-mode handler forwarded the
/// trap to M-mode with an `ecall`, they are read from the S-mode CSRs.
fn trap_csrs(run: RunView, snapshot: &Snapshot) -> Option<[u64; 3]> {
    let read = |[cause, epc, tval]: [Csr; 3]| {
        Some([
            *snapshot.csrs.get(&cause)?,
            *snapshot.csrs.get(&epc)?,
            *snapshot.csrs.get(&tval)?,
        ])
    };
    let machine @ [cause, epc, _] = read([Csr::MCAUSE, Csr::MEPC, Csr::MTVAL])?;
    let forwarded = cause == Cause::SupervisorEcall as u64
        && run.program.routine_at(epc) == Some(Role::SupervisorVector);
    if forwarded {
        read([Csr::SCAUSE, Csr::SEPC, Csr::STVAL])
    } else {
        Some(machine)
    }
}

/// The diagnosis for the unplanned trap with which `hart` ended the run.
fn stray_trap(run: RunView, hart: usize) -> Diagnosis {
    let Some([cause, epc, tval]) = run.snapshot(hart).and_then(|s| trap_csrs(run, s)) else {
        let summary = format!("hart {hart}: an unplanned trap");
        return Diagnosis::new(Kind::Trap, "unplanned", summary, run.hart_positions());
    };
    let cause = run.trap_cause(cause);
    let block = run.program.block_at(hart, epc);
    let past_the_end = block.is_some_and(|index| {
        let block = &run.program.harts[hart].blocks[index];
        epc.wrapping_sub(block.pc) == u64::from(block.bytes)
    });
    // Every block is surrounded by zeros, so a hart that leaves its path meets an illegal
    // instruction.
    let off_path = past_the_end || block.is_none() && run.program.routine_at(epc).is_none();
    let place = run.describe_location(hart, epc);
    let (kind, symptom, what, hint) = if cause.is_interrupt() {
        let hint =
            "No interrupt was due there: it is doubled, spurious, or meant for another hart.";
        (
            Kind::Interrupt,
            format!("unplanned {cause}"),
            format!("an unplanned {cause} at {place}"),
            hint,
        )
    } else if off_path {
        let hint = "A branch or jump went the wrong way, most likely on a wrong operand.";
        (
            Kind::State,
            "off its path".to_owned(),
            format!("left its path and came to {place}"),
            hint,
        )
    } else {
        let hint = "The reference simulator runs that instruction without a trap.";
        (
            Kind::Trap,
            format!("unplanned {cause}"),
            format!("an unplanned {cause} at {place}"),
            hint,
        )
    };

    // Show tval only for a fault with an address: after other traps it may be left over from an
    // earlier one.
    let address = match !off_path && cause.has_address() {
        true => format!(", tval {tval:#x}"),
        false => String::new(),
    };
    let mut details = format!(
        "The trap: {cause}, epc {epc:#x}{address}. {hint}\n\n{}",
        run.hart_positions()
    );
    let _ = write!(details, "\n{}", run.excerpt(hart, epc..epc));
    let mut diagnosis = Diagnosis::new(kind, symptom, format!("hart {hart}: {what}"), details);
    if kind != Kind::Interrupt && hart < run.program.harts.len() {
        let logged = run.program.harts[hart].checks.len() - run.unlogged_checks(hart).count();
        diagnosis.suspect = Some(run.suspect(hart, logged));
        translation::explain_stray_trap(run, hart, epc, &mut diagnosis);
    }
    run.stopped_at(diagnosis, hart, epc)
}
