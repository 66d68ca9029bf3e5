//! What a program from a file must meet before it is run or judged.

use std::ops::Range;

use super::{Action, Expectation, InterruptSource, Program, Slot, Step, StepSet, layout};
use crate::{
    isa::{self, Class},
    profile::Profile,
};

/// Bounds the watchdog. Generated programs stay a hundred times below it.
const MAX_LENGTH: u64 = 10_000_000;

fn require(holds: bool, cause: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(cause()) }
}

impl Program {
    /// Names the first part that does not fit `profile` or the rest of the program.
    pub fn validate(&self, profile: &Profile) -> Result<(), String> {
        let fits = self.xlen == profile.isa.xlen
            && self.harts.len() == profile.harts
            && self.image.checkpoints.len() == profile.harts;
        require(fits, || {
            format!("its width or its harts are not those of {}", profile.name)
        })?;
        require(self.image.length <= MAX_LENGTH, || {
            format!("its length is above {MAX_LENGTH}")
        })?;
        self.validate_ranges(profile)?;
        for hart in 0..self.harts.len() {
            self.validate_plan(hart)
                .map_err(|cause| format!("hart {hart}: {cause}"))?;
        }
        for (index, section) in self.sections.iter().enumerate() {
            let whole = section.steps.len() == self.harts.len()
                && section
                    .words
                    .iter()
                    .all(|word| word.address.is_multiple_of(8) && word.final_log < u64::MAX - 16);
            require(whole, || {
                format!("section {index} lacks a hart or has a misaligned word")
            })?;
            for (hart, steps) in section.steps.iter().enumerate() {
                self.validate_steps(steps)
                    .map_err(|cause| format!("section {index}, hart {hart}: {cause}"))?;
            }
        }
        Ok(())
    }

    fn validate_ranges(&self, profile: &Profile) -> Result<(), String> {
        let ram = profile.memory.ram_base..profile.memory.ram_base + profile.memory.ram_size;
        let in_ram = |range: &Range<u64>| {
            ram.start <= range.start && range.start <= range.end && range.end <= ram.end
        };
        let private = self.harts.iter().flat_map(|hart| &hart.private);
        let segments = self.image.segments.iter().chain(private);
        let stored = segments.map(|s| s.address..s.address.saturating_add(s.bytes.len() as u64));
        for range in stored.chain(self.image.results.iter().chain(&self.written).cloned()) {
            let aligned = range.start.is_multiple_of(8) && range.end.is_multiple_of(8);
            require(aligned && in_ram(&range), || {
                format!("{range:#x?} is misaligned or outside RAM")
            })?;
        }
        let routines_fit = self.firmware.iter().all(|routine| in_ram(&routine.range));
        require(routines_fit, || "its firmware is outside RAM".to_owned())?;
        let exit = ram.start + layout::EXIT_OFFSET..ram.start + layout::IMAGE_OFFSET;
        let apart = |range: Range<u64>| range.end <= exit.start || exit.end <= range.start;
        let exit_free = self
            .image
            .segments
            .iter()
            .all(|segment| apart(segment.range()));
        require(exit_free, || "a segment covers the exit area".to_owned())
    }

    fn validate_plan(&self, hart: usize) -> Result<(), String> {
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
            let sound = check.block < plan.blocks.len() && slots.into_iter().all(is_sound);
            require(sound, || {
                format!("check {index} names a wrong block or slot")
            })?;
        }
        Ok(())
    }

    fn validate_steps(&self, steps: &[Step]) -> Result<(), String> {
        require(steps.len() <= StepSet::CAPACITY, || {
            "too many steps".to_owned()
        })?;
        let mut reserved = false;
        for (index, step) in steps.iter().enumerate() {
            let class = isa::decode(step.encoding, self.xlen).map(|inst| inst.op.class());
            let consistent = match (step.action, class) {
                (Action::Load { log }, Some(Class::Load))
                | (Action::Amo { log, .. }, Some(Class::Amo)) => is_sound(log),
                (Action::LoadReserved { log }, Some(Class::Lr)) => {
                    reserved = true;
                    is_sound(log)
                }
                (Action::StoreConditional { outcome, .. }, Some(Class::Sc)) => {
                    std::mem::take(&mut reserved) && outcome.is_none_or(is_sound)
                }
                (Action::Store { .. }, Some(Class::Store)) => true,
                (Action::Fence, Some(Class::Fence)) | (Action::Branch, Some(_)) => step.size == 0,
                _ => false,
            };
            let accesses = !matches!(step.action, Action::Fence | Action::Branch);
            let aligned = !accesses
                || matches!(step.size, 1 | 2 | 4 | 8)
                    && step.address.is_multiple_of(step.size.into());
            let mut sources = step.address_sources.union(step.data_sources).iter();
            let backwards = sources.all(|source| source < index && steps[source].size > 0);
            require(consistent && aligned && backwards, || {
                format!("step {index} is inconsistent")
            })?;
        }
        Ok(())
    }
}

fn is_sound(slot: Slot) -> bool {
    matches!(slot.size, 1 | 2 | 4 | 8) && slot.address < u64::MAX - 16
}
