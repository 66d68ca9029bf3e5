//! Detects a run that the watchdog ended while harts were running a workload: code that uses a
//! lock, a shared counter, a queue or a transfer.
//!
//! Those workloads always end on a core that keeps the manual's forward-progress guarantees: see
//! `generate/locks`. `hang` would report the same runs, but this detector says which guarantee was
//! broken.

use std::fmt::Write;

use crate::{
    finding::{Cause, Diagnosis, Kind},
    program::{Activity, Algorithm, CodeRange, Ending, Participant, Place, Register, Workload},
    verdict::{
        context::{Context, Detection},
        view::RunView,
        workloads,
    },
};

/// A hart that the watchdog stopped inside a workload, such as a lock or a queue.
struct StoppedHart<'a> {
    /// The hart's part in the workload: its role, code and number of rounds.
    participant: &'a Participant,
    /// The range of the hart's code that holds `pc`, and what the hart does there.
    code: &'a CodeRange,
    pc: u64,
    /// How many rounds of the workload the hart had yet to run.
    rounds_left: u64,
}

impl StoppedHart<'_> {
    /// Whether the hart is in a constrained LR/SC loop that waits for no other hart, and so should
    /// have ended.
    fn starves(&self) -> bool {
        self.code.is_constrained && self.code.activity != Activity::Wait
    }
}

/// Reports a run that the watchdog ended while a hart was in the code of a lock, a shared counter,
/// a queue or a transfer.
pub fn detect(run: RunView, _: &mut Context) -> Detection {
    // If some hart could not even be halted, that is the likelier cause: leave the run to `hang`.
    let all_answer = (0..run.program.harts.len()).all(|hart| run.snapshot(hart).is_some());
    if run.observation.ending != Ending::Watchdog || !all_answer {
        return Ok(None);
    }
    let sections = run.program.sections.iter().enumerate();
    let mut all = sections.flat_map(|(index, s)| s.workloads.iter().map(move |w| (index, w)));
    Ok(all.find_map(|(section, workload)| diagnose(run, section, workload)))
}

/// Says which forward-progress guarantee `workload` broke. `None` if no hart stopped inside it.
fn diagnose(run: RunView, section: usize, workload: &Workload) -> Option<Diagnosis> {
    let stopped = workload.participants.iter().filter_map(|participant| {
        let snapshot = run.snapshot(participant.hart)?;
        Some(StoppedHart {
            participant,
            code: participant.code_at(snapshot.pc)?,
            pc: snapshot.pc,
            rounds_left: Register::X(participant.rounds_left).read(snapshot)?,
        })
    });
    let stopped: Vec<_> = stopped.collect();
    let starving = stopped.iter().find(|hart| hart.starves());
    let working = stopped
        .iter()
        .find(|hart| hart.code.activity != Activity::Wait);
    let blamed = starving.or(working).or(stopped.first())?;
    let (hart, at) = (blamed.participant.hart, run.describe_instruction(blamed.pc));
    let (symptom, what, why) = match (starving, working) {
        (Some(_), _) => (
            "starvation",
            format!("starves in the constrained LR/SC loop at {at}"),
            "A constrained loop must end unless other harts go on writing to its reservation set, and \
             their writes here are few. Their loads and LRs must not keep its SC from succeeding.",
        ),
        (None, Some(_)) if blamed.code.activity == Activity::WaitForDma => (
            "transfer never ends",
            format!("waits for ever for the DMA master at {at}"),
            "The master has only a few bursts to make. So the coherent port has not answered one, or \
             the hart's read of the status does not reach the device.",
        ),
        (None, Some(_)) if workload.algorithm == Algorithm::Stream => (
            "stuck",
            format!("does not get past {at}"),
            "A stream waits for no other hart.",
        ),
        (None, Some(_)) => (
            "stuck",
            format!("does not get past {at}"),
            "This hart waits for no other there, and their accesses must not hold it up for ever.",
        ),
        (None, None) => (
            "waits for ever",
            format!("waits for ever at {at}"),
            "The algorithm cannot deadlock, and no hart was found in the middle of a round. So an \
             update was lost, a store never became visible, or no SC succeeds.",
        ),
    };
    let mut details = format!("The watchdog ended the run. {why}\n\n");
    for StoppedHart {
        participant,
        code,
        rounds_left,
        ..
    } in &stopped
    {
        let (hart, rounds) = (participant.hart, participant.rounds);
        let _ = writeln!(
            details,
            "Hart {hart} {}, with {rounds_left} of {rounds} rounds left.",
            code.activity
        );
    }
    let _ = write!(
        details,
        "\n{}\n{}",
        run.hart_positions(),
        workloads::overview(workload)
    );
    for hart in &stopped {
        details += &workloads::code_listing(run, hart.participant, Some(hart.pc));
    }
    let summary = format!("hart {hart}: {}: {what}", workloads::name(workload));
    let symptom = format!("{}: {symptom}", workload.algorithm);
    let mut diagnosis = Diagnosis::new(Kind::Hang, symptom, summary, details);
    if starving.is_some() {
        diagnosis.cause = Cause::Reservations;
    }
    Some(diagnosis.at(
        section,
        Place {
            hart,
            pc: blamed.pc,
        },
    ))
}
