//! Checks a program that was read from a file, before it is run or judged.

use std::ops::Range;

use super::{
    check::{Expectation, InterruptSource, Slot},
    layout,
    section::{Action, Half, StepSet},
    test_case::Program,
};
use crate::{
    isa::{self, Class},
    profile::Profile,
};

/// The limit on one hart's instructions, which bounds the watchdog. Generated programs run about 1%
/// of that.
const MAX_LENGTH: u64 = 10_000_000;

/// Why a program that was read from a file cannot be run or judged.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidProgram {
    /// The program's XLEN or number of harts differs from the profile's.
    #[error("its width or its harts are not those of {profile}")]
    OtherCore { profile: String },
    /// The image's estimate of a hart's instructions is above the limit.
    #[error("its length is above {MAX_LENGTH}")]
    TooLong,
    /// This range of memory is misaligned or outside RAM.
    #[error("{0:#x?} is misaligned or outside RAM")]
    BadRange(Range<u64>),
    #[error("its firmware is outside RAM")]
    FirmwareOutsideRam,
    /// A segment overlaps the area in which the target puts its exit routine.
    #[error("a segment covers the exit area")]
    CoversExitArea,
    #[error("hart {hart}: check {check} names a wrong block or slot")]
    BadCheck { hart: usize, check: usize },
    #[error("section {section} lacks a hart or has a misaligned word")]
    BadSection { section: usize },
    #[error("section {section}, hart {hart}: too many steps")]
    TooManySteps { section: usize, hart: usize },
    /// A racing access, fence or branch is described inconsistently.
    #[error("section {section}, hart {hart}: step {step} is inconsistent")]
    BadStep {
        section: usize,
        hart: usize,
        step: usize,
    },
}

/// Fails with `error`, unless `holds` is true.
fn require(holds: bool, error: InvalidProgram) -> Result<(), InvalidProgram> {
    if holds { Ok(()) } else { Err(error) }
}

impl Program {
    /// Checks that the program is consistent and fits `profile`. The error names the first bad
    /// part.
    pub fn validate(&self, profile: &Profile) -> Result<(), InvalidProgram> {
        let fits = self.xlen == profile.isa.xlen
            && self.harts.len() == profile.harts
            && self.image.checkpoints.len() == profile.harts;
        require(
            fits,
            InvalidProgram::OtherCore {
                profile: profile.name.clone(),
            },
        )?;
        require(self.image.length <= MAX_LENGTH, InvalidProgram::TooLong)?;
        self.validate_ranges(profile)?;
        for hart in 0..self.harts.len() {
            self.validate_plan(hart)?;
        }
        for (index, section) in self.sections.iter().enumerate() {
            let whole = section.steps.len() == self.harts.len()
                && section
                    .words
                    .iter()
                    .all(|word| word.address.is_multiple_of(8) && word.final_log < u64::MAX - 16);
            require(whole, InvalidProgram::BadSection { section: index })?;
            for hart in 0..self.harts.len() {
                self.validate_steps(index, hart)?;
            }
        }
        Ok(())
    }

    /// Checks that all memory ranges are aligned and in RAM, and that no segment covers the exit
    /// area.
    fn validate_ranges(&self, profile: &Profile) -> Result<(), InvalidProgram> {
        let ram = profile.memory.ram_base..profile.memory.ram_base + profile.memory.ram_size;
        let in_ram = |range: &Range<u64>| {
            ram.start <= range.start && range.start <= range.end && range.end <= ram.end
        };
        let private = self.harts.iter().flat_map(|hart| &hart.private);
        let segments = self.image.segments.iter().chain(private);
        let stored = segments.map(|s| s.address..s.address.saturating_add(s.bytes.len() as u64));
        for range in stored.chain(self.image.results.iter().chain(&self.written).cloned()) {
            let aligned = range.start.is_multiple_of(8) && range.end.is_multiple_of(8);
            require(aligned && in_ram(&range), InvalidProgram::BadRange(range))?;
        }
        let routines_fit = self.firmware.iter().all(|routine| in_ram(&routine.range));
        require(routines_fit, InvalidProgram::FirmwareOutsideRam)?;
        let exit = ram.start + layout::EXIT_OFFSET..ram.start + layout::IMAGE_OFFSET;
        let apart = |range: Range<u64>| range.end <= exit.start || exit.end <= range.start;
        let exit_free = self
            .image
            .segments
            .iter()
            .all(|segment| apart(segment.range()));
        require(exit_free, InvalidProgram::CoversExitArea)
    }

    /// Checks that each log check of `hart` names an existing block and valid slots.
    fn validate_plan(&self, hart: usize) -> Result<(), InvalidProgram> {
        let plan = &self.harts[hart];
        for (index, check) in plan.checks.iter().enumerate() {
            let mut slots = vec![check.slot];
            if let Expectation::Interrupt(landing) = &check.expectation {
                slots.push(landing.epc);
                slots.extend(&landing.witnesses);
                if let InterruptSource::Ipi { sent, .. } = landing.source {
                    slots.push(sent);
                }
            }
            let is_valid = check.block < plan.blocks.len() && slots.into_iter().all(is_valid_slot);
            require(is_valid, InvalidProgram::BadCheck { hart, check: index })?;
        }
        Ok(())
    }

    /// Checks the racing accesses, fences and branches of `hart` in `section` against their
    /// encodings.
    fn validate_steps(&self, section: usize, hart: usize) -> Result<(), InvalidProgram> {
        let steps = &self.sections[section].steps[hart];
        require(
            steps.len() <= StepSet::CAPACITY,
            InvalidProgram::TooManySteps { section, hart },
        )?;
        let mut reserved = false;
        for (index, step) in steps.iter().enumerate() {
            let class = isa::decode(step.encoding, self.xlen).map(|inst| inst.op.class());
            let consistent = match (step.action, class) {
                (Action::Load { log }, Some(Class::Load))
                | (Action::Amo { log, .. }, Some(Class::Amo)) => is_valid_slot(log),
                (Action::LoadReserved { log }, Some(Class::Lr)) => {
                    reserved = true;
                    is_valid_slot(log)
                }
                (Action::StoreConditional { outcome, .. }, Some(Class::Sc)) => {
                    std::mem::take(&mut reserved) && outcome.is_none_or(is_valid_slot)
                }
                (
                    Action::CompareSwap {
                        expected,
                        log,
                        half,
                        ..
                    },
                    Some(Class::Cas),
                ) => {
                    let earlier = |by: u8| {
                        steps[..index]
                            .iter()
                            .nth_back(usize::from(by).checked_sub(1)?)
                    };
                    let is_read =
                        |by| earlier(by).is_some_and(|step| step.action.read_log().is_some());
                    let has_partner = match half {
                        Some(Half::Low) => {
                            steps.get(index + 1).and_then(|next| next.action.half())
                                == Some(Half::High)
                        }
                        Some(Half::High) => {
                            earlier(1).and_then(|last| last.action.half()) == Some(Half::Low)
                        }
                        None => true,
                    };
                    is_valid_slot(log) && expected.steps_back.is_none_or(is_read) && has_partner
                }
                (Action::Store { .. }, Some(Class::Store))
                | (Action::ZeroBlock, Some(Class::Block)) => true,
                (Action::Fence, Some(Class::Fence)) | (Action::Branch, Some(_)) => step.size == 0,
                _ => false,
            };
            let accesses = !matches!(step.action, Action::Fence | Action::Branch);
            let is_plain = matches!(step.action, Action::Load { .. } | Action::Store { .. });
            let may_be_split = is_plain && step.address < u64::MAX - 8;
            let aligned = !accesses
                || (matches!(step.size, 1 | 2 | 4 | 8)
                    || step.action == Action::ZeroBlock && step.size.is_power_of_two())
                    && (may_be_split || step.address.is_multiple_of(step.size.into()));
            let mut sources = step.address_sources.union(step.data_sources).iter();
            let backwards = sources.all(|source| source < index && steps[source].size > 0);
            require(
                consistent && aligned && backwards,
                InvalidProgram::BadStep {
                    section,
                    hart,
                    step: index,
                },
            )?;
        }
        Ok(())
    }
}

/// Whether a log slot has a size of 1, 2, 4 or 8 bytes, and an address that cannot overflow.
fn is_valid_slot(slot: Slot) -> bool {
    matches!(slot.size, 1 | 2 | 4 | 8) && slot.address < u64::MAX - 16
}
