//! Each hart's log against the reference simulator, and each interrupt against its landing zone.

use std::{fmt::Write, ops::Range};

use super::Run;
use crate::{
    finding::{Cause, Diagnosis, Kind, Suspect},
    isa::Csr,
    program::{
        Check, Ending, Expectation, HartPlan, Landing, LandingState, Place, Quantity, Slot, listing,
    },
};

impl<'a> Run<'a> {
    /// The earliest wrong entry. Harts do not share deterministic values, so any hart's first will do.
    pub(super) fn first_wrong_check(self) -> Option<Diagnosis> {
        let firsts = self
            .program
            .harts
            .iter()
            .enumerate()
            .filter_map(|(hart, plan)| {
                let logged = plan
                    .checks
                    .iter()
                    .map_while(|check| Some((check, self.logged(check.slot)?)));
                logged.enumerate().find_map(|(index, (check, seen))| {
                    Some((check.section, self.judge_check(hart, index, seen)?))
                })
            });
        firsts
            .min_by_key(|(section, _)| *section)
            .map(|(_, diagnosis)| diagnosis)
    }

    /// How many sections have their whole log, written by harts whose signatures were right.
    pub(super) fn sound_sections(self) -> usize {
        let right_signatures = |plan: &HartPlan| {
            let signatures = plan
                .checks
                .iter()
                .filter_map(|check| Some((check.slot, check.signature()?)));
            signatures
                .take_while(|&(slot, value)| self.logged(slot) == Some(value))
                .count()
        };
        // One signature comes before the first section, and final values are logged a section late.
        self.program
            .harts
            .iter()
            .filter(|plan| !plan.checks.is_empty())
            .map(right_signatures)
            .min()
            .unwrap_or(0)
            .saturating_sub(2)
    }

    /// The value in a slot, unless the run stopped before its hart wrote it.
    pub(super) fn logged(self, slot: Slot) -> Option<u64> {
        let value = slot.read(self.observation)?;
        (self.observation.ending == Ending::Finished || !slot.is_unwritten(value)).then_some(value)
    }

    /// The checks that `hart` did not come to.
    pub(super) fn checks_ahead(self, hart: usize) -> impl Iterator<Item = &'a Check> {
        self.program.harts[hart]
            .checks
            .iter()
            .skip_while(move |check| self.logged(check.slot).is_some())
    }

    pub(super) fn judge_check(self, hart: usize, index: usize, seen: u64) -> Option<Diagnosis> {
        let check = &self.program.harts[hart].checks[index];
        let diagnosis = match &check.expectation {
            Expectation::Value { of, value, mask } => ((seen ^ value) & mask != 0).then(|| {
                let mut diagnosis = self.wrong_value(hart, check, of, value & mask, seen & mask);
                diagnosis.suspect = Some(self.suspect(hart, index));
                diagnosis
            }),
            Expectation::StoreConditionalFails => (seen == 0).then(|| {
                let summary = format!("hart {hart}: the SC at {} succeeded with no reservation", self.code(check.pc));
                let details = "An SC must fail when another SC lies between it and the last LR, or when its \
                               address is outside that LR's reservation set (`choices.reservation_bytes`).";
                let details = format!("{details}\n\n{}", self.excerpt(hart, check.pc..check.pc));
                let diagnosis = Diagnosis::new(Kind::MemoryOrder, "sc without reservation", summary, details);
                Diagnosis { cause: Cause::Reservations, ..diagnosis }
            }),
            Expectation::Interrupt(landing) => self.judge_landing(hart, landing, seen),
        };
        Some(diagnosis?.at(check.section, Place { hart, pc: check.pc }))
    }

    /// The blocks from the last right signature before check `index` to the one after that check.
    pub(super) fn suspect(self, hart: usize, index: usize) -> Suspect {
        let plan = &self.program.harts[hart];
        let signature = plan.checks[..index]
            .iter()
            .rfind(|check| check.signature().is_some());
        let first = signature.map_or(0, |check| check.block);
        let end = plan
            .checks
            .get(index)
            .map_or(plan.blocks.len(), |check| check.block + 2);
        Suspect {
            hart,
            blocks: first..end.min(plan.blocks.len()),
        }
    }

    fn wrong_value(
        self,
        hart: usize,
        check: &Check,
        of: &Quantity,
        expected: u64,
        seen: u64,
    ) -> Diagnosis {
        let at = self.code(check.pc);
        let values = format!("{seen:#x}, expected {expected:#x}");
        let (kind, symptom, what) = match of {
            Quantity::TrapCsr(_) if check.slot.is_unwritten(seen) => {
                let what = format!("no handler logged the exception that was due at {at}");
                (Kind::Trap, "missing".to_owned(), what)
            }
            Quantity::Signature => {
                let summary = format!("hart {hart}: a wrong result in section {}", check.section);
                let details = format!(
                    "Every deterministic result of a hart is folded into its signature. That was right at \
                     the start of section {}, and at its end it is {values}.",
                    check.section
                );
                return Diagnosis::new(Kind::State, Diagnosis::WRONG_SIGNATURE, summary, details);
            }
            Quantity::Csr(csr) => (
                Kind::State,
                format!("{csr}"),
                format!("{csr} reads {values}, at {at}"),
            ),
            Quantity::TrapCsr(Csr::MCAUSE | Csr::SCAUSE) => {
                let (seen, expected) = (self.cause(seen), self.cause(expected));
                let kind = if seen.is_interrupt() {
                    Kind::Interrupt
                } else {
                    Kind::Trap
                };
                let what = format!("{seen} in place of {expected}, at {at}");
                (kind, format!("{seen} for {expected}"), what)
            }
            Quantity::TrapCsr(csr) => (
                Kind::Trap,
                format!("{csr}"),
                format!("{csr} is {values}, after the exception at {at}"),
            ),
            Quantity::VectorEntry => {
                let (seen, expected) = (seen.wrapping_sub(4), expected.wrapping_sub(4));
                let what = format!(
                    "the trap at {at} entered the vector at {seen:#x}, expected {expected:#x}"
                );
                (Kind::Trap, "vector".to_owned(), what)
            }
            Quantity::Retired(mnemonic) => {
                let what = format!(
                    "minstret advanced by {seen}, expected {expected}, across {mnemonic} at {:#x}",
                    check.pc
                );
                (Kind::State, format!("minstret across {mnemonic}"), what)
            }
        };
        let excerpt = self.excerpt(hart, check.pc..check.pc);
        let details = format!("All that the hart logged before this was right.\n\n{excerpt}");
        Diagnosis::new(kind, symptom, format!("hart {hart}: {what}"), details)
    }

    fn judge_landing(self, hart: usize, landing: &Landing, cause: u64) -> Option<Diagnosis> {
        let expected = self.cause(landing.cause);
        // A run that stopped inside the handler has not logged them all.
        let epc = self.logged(landing.epc)?;
        let witnesses = landing
            .witnesses
            .iter()
            .map(|&slot| self.logged(slot))
            .collect::<Option<_>>()?;
        let seen = LandingState { epc, witnesses };
        let due = landing.precise.first().map_or(0, |state| state.epc);

        let (symptom, what) = if cause != landing.cause {
            let cause = self.cause(cause);
            let what = format!(
                "{cause} at {} in place of a {expected}",
                self.place(hart, epc)
            );
            (format!("{cause} for {expected}"), what)
        } else if landing.precise.contains(&seen) {
            return None;
        } else if landing.pending {
            let what = format!(
                "a pending {expected} was due at {due:#x}, once enabled, but its epc is {epc:#x}"
            );
            ("not taken at once".to_owned(), what)
        } else if landing.precise.iter().any(|state| state.epc == epc) {
            let what = format!(
                "an imprecise {expected}: the registers do not fit its epc, {}",
                self.code(epc)
            );
            ("imprecise".to_owned(), what)
        } else {
            let what =
                format!("an imprecise {expected}: its epc, {epc:#x}, is not in the landing zone");
            ("imprecise".to_owned(), what)
        };

        let mut details = format!(
            "The handler logged:\n{}\nA precise interrupt leaves one of:\n",
            state_line(&seen)
        );
        details.extend(landing.precise.iter().map(state_line));
        if !landing.witnesses.is_empty() {
            details += "The witnesses are the registers that the zone's loop writes.\n";
        }
        let marked = if landing.pending {
            due..due
        } else {
            landing.zone.clone()
        };
        let _ = write!(details, "\n{}", self.excerpt(hart, marked));
        let summary = format!("hart {hart}: {what}");
        let mut diagnosis = Diagnosis::new(Kind::Interrupt, symptom, summary, details);
        if cause == landing.cause {
            diagnosis.cause = Cause::InterruptPrecision;
        }
        Some(diagnosis)
    }

    /// The code that leads up to `marked`, if that is in a block of the hart.
    pub(super) fn excerpt(self, hart: usize, marked: Range<u64>) -> String {
        self.program
            .block_at(hart, marked.start)
            .map_or_else(String::new, |index| {
                let block = &self.program.harts[hart].blocks[index];
                format!(
                    "In block {index} of hart {hart}:\n{}",
                    listing::excerpt(self.program, hart, block, marked)
                )
            })
    }
}

fn state_line(state: &LandingState) -> String {
    let mut line = format!("  epc {:#x}", state.epc);
    for witness in &state.witnesses {
        let _ = write!(line, "  witness {witness:#x}");
    }
    line + "\n"
}
