//! Runs that something cut short: a trap that nobody planned, a hang, or an assertion of the RTL.

use std::fmt::Write;

use super::Run;
use crate::{
    finding::{self, Diagnosis, Kind},
    isa::{Cause, Csr},
    program::{Assertion, Ending, Expectation, InterruptSource, Place, Role, Snapshot},
};

impl<'a> Run<'a> {
    pub(super) fn early_stop(self) -> Option<Diagnosis> {
        match self.observation.ending {
            Ending::Finished => None,
            Ending::StrayTrap { hart } => Some(self.stray_trap(hart)),
            Ending::Wedged => Some(Diagnosis::new(
                Kind::Hang,
                "wedged",
                "every hart finished, and then the CPU no longer answered".to_owned(),
                self.positions(),
            )),
            Ending::Watchdog => Some(self.lost_interrupt().unwrap_or_else(|| self.hang())),
        }
    }

    pub(super) fn failed_assertion(self, assertion: &Assertion) -> Diagnosis {
        let Assertion {
            file,
            line,
            text,
            cycle,
        } = assertion;
        let details = format!(
            "An assertion of the RTL failed in cycle {cycle} after power-on.\n\n  {file}:{line}\n  {text}\n\n\
             The simulator went on to the end of the run.\n{}",
            self.positions()
        );
        let place = format!("{file}:{line}");
        let mut diagnosis =
            Diagnosis::new(Kind::Assertion, &place, format!("{place}: {text}"), details);
        diagnosis.cause = finding::Cause::Assertion(place);
        diagnosis
    }

    /// Adds the pc at which a hart stopped, and the section that it was in.
    fn stopped_at(self, diagnosis: Diagnosis, hart: usize, pc: u64) -> Diagnosis {
        let known = self
            .program
            .harts
            .get(hart)
            .and_then(|_| self.checks_ahead(hart).next());
        match known.filter(|_| !self.observation.memory.is_empty()) {
            Some(check) => diagnosis.at(check.section, Place { hart, pc }),
            None => diagnosis,
        }
    }

    pub(super) fn snapshot(self, hart: usize) -> Option<&'a Snapshot> {
        self.observation.harts.get(hart)?.as_ref()
    }

    /// The cause, epc and tval of the trap that stopped a hart.
    fn stray_csrs(self, snapshot: &Snapshot) -> Option<[u64; 3]> {
        let read = |[cause, epc, tval]: [Csr; 3]| {
            Some([
                *snapshot.csrs.get(&cause)?,
                *snapshot.csrs.get(&epc)?,
                *snapshot.csrs.get(&tval)?,
            ])
        };
        let machine @ [cause, epc, _] = read([Csr::MCAUSE, Csr::MEPC, Csr::MTVAL])?;
        let forwarded = cause == Cause::SupervisorEcall as u64
            && self.program.routine_at(epc) == Some(Role::SupervisorVector);
        if forwarded {
            read([Csr::SCAUSE, Csr::SEPC, Csr::STVAL])
        } else {
            Some(machine)
        }
    }

    fn stray_trap(self, hart: usize) -> Diagnosis {
        let Some([cause, epc, tval]) = self.snapshot(hart).and_then(|s| self.stray_csrs(s)) else {
            let summary = format!("hart {hart}: an unplanned trap");
            return Diagnosis::new(Kind::Trap, "unplanned", summary, self.positions());
        };
        let cause = self.cause(cause);
        let block = self.program.block_at(hart, epc);
        let past_the_end = block.is_some_and(|index| {
            let block = &self.program.harts[hart].blocks[index];
            epc.wrapping_sub(block.pc) == u64::from(block.bytes)
        });
        // Zeros lie round every block, so a hart that leaves its path meets an illegal instruction.
        let off_path = past_the_end || block.is_none() && self.program.routine_at(epc).is_none();
        let place = self.place(hart, epc);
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

        let mut details = format!(
            "The trap: {cause}, epc {epc:#x}, tval {tval:#x}. {hint}\n\n{}",
            self.positions()
        );
        let _ = write!(details, "\n{}", self.excerpt(hart, epc..epc));
        let mut diagnosis = Diagnosis::new(kind, symptom, format!("hart {hart}: {what}"), details);
        if kind != Kind::Interrupt && hart < self.program.harts.len() {
            let logged = self.program.harts[hart].checks.len() - self.checks_ahead(hart).count();
            diagnosis.suspect = Some(self.suspect(hart, logged));
        }
        self.stopped_at(diagnosis, hart, epc)
    }

    /// A hart that still waits in its landing zone though the interrupt has been raised.
    fn lost_interrupt(self) -> Option<Diagnosis> {
        (0..self.program.harts.len()).find_map(|hart| {
            let landing = self
                .checks_ahead(hart)
                .find_map(|check| match &check.expectation {
                    Expectation::Interrupt(landing) => Some(landing),
                    _ => None,
                })?;
            let snapshot = self
                .snapshot(hart)
                .filter(|s| landing.is_awaited_at(s.pc))?;
            let origin = match landing.source {
                InterruptSource::Ipi { sender, sent } => {
                    self.logged(sent)?;
                    format!(" from hart {sender}")
                }
                _ => String::new(),
            };
            let cause = self.cause(landing.cause);
            let summary = format!(
                "hart {hart}: a {cause}{origin} was lost: it still waits at {}",
                self.code(snapshot.pc)
            );
            let mut details = String::new();
            for csr in [Csr::MIP, Csr::MIE, Csr::MSTATUS] {
                if let Some(value) = snapshot.csrs.get(&csr) {
                    let _ = writeln!(details, "{csr} is {value:#x}.");
                }
            }
            let _ = write!(details, "\n{}", self.positions());
            let diagnosis =
                Diagnosis::new(Kind::Interrupt, format!("lost {cause}"), summary, details);
            Some(self.stopped_at(diagnosis, hart, snapshot.pc))
        })
    }

    fn hang(self) -> Diagnosis {
        let harts = 0..self.program.harts.len();
        let stands = |hart| match self.snapshot(hart) {
            Some(snapshot) => format!("hart {hart} at {}", self.place(hart, snapshot.pc)),
            None => format!("hart {hart} out of reach"),
        };
        let summary = format!(
            "no end: {}",
            harts.clone().map(stands).collect::<Vec<_>>().join("; ")
        );
        let details = format!("The watchdog ended the run.\n\n{}", self.positions());
        let stood = harts.filter_map(|hart| Some((hart, self.snapshot(hart)?.pc)));
        let diagnosis = Diagnosis::new(Kind::Hang, "hang", summary, details);
        stood.fold(diagnosis, |diagnosis, (hart, pc)| {
            self.stopped_at(diagnosis, hart, pc)
        })
    }

    /// Where each hart stood, and how far its log goes.
    fn positions(self) -> String {
        let mut text = String::new();
        for hart in 0..self.program.harts.len() {
            let _ = match self.snapshot(hart) {
                Some(snapshot) => write!(
                    text,
                    "Hart {hart} stood at {}.",
                    self.place(hart, snapshot.pc)
                ),
                None => write!(text, "Hart {hart} could not be halted and read."),
            };
            let _ = match self.checks_ahead(hart).next() {
                _ if self.observation.memory.is_empty() => {
                    writeln!(text, " Its log could not be read.")
                }
                Some(check) => writeln!(
                    text,
                    " Its log ends in section {}, before block {}.",
                    check.section, check.block
                ),
                None => writeln!(text, " Its log is complete."),
            };
        }
        text
    }
}
