//! What a SoC needs to rerun a program by itself, and to pick the runs that the host must check.
//!
//! A finished run is judged in independent parts, each of which reads a few words of the results.
//! Words with one right value are checked on the chip. The other words form one log for each part,
//! and a log whose contents have been judged once need not be sent again.

use std::ops::Range;

use super::{
    check::{Expectation, Slot},
    image::Segment,
    layout::merged,
    observation::{Ending, Observation},
    section::Action,
    test_case::Program,
};

/// Ranges with a gap up to this size are restored as one, which costs less than a second command.
const MAX_RESTORE_GAP: u64 = 8;

/// What a SoC restores between runs of a program, checks by itself, and sends to the host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RerunFilter {
    /// What memory must hold again before the next run.
    pub restore: Vec<Segment>,
    /// The results that are the same after every correct run. Bounds are multiples of 4.
    pub certain: Vec<Segment>,
    /// The results that may differ from run to run, in parts that can each be judged alone.
    pub logs: Vec<Log>,
}

/// Result words that may differ from run to run, and that the host judges together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Log {
    /// The part of the program whose results these words are.
    pub subject: LogSubject,
    /// The physical addresses of the words. Bounds are multiples of 4.
    pub ranges: Vec<Range<u64>>,
}

/// The part of a program whose results a [`Log`] holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LogSubject {
    /// The racing accesses of the section with this index.
    Section(usize),
    /// Some of a hart's checks, by index.
    Checks { hart: usize, checks: Vec<usize> },
}

impl Log {
    /// The log of `subject` that is made of the 32-bit words which hold `slots`.
    fn new(subject: LogSubject, slots: impl IntoIterator<Item = Slot>) -> Self {
        let words = |slot: Slot| {
            slot.address / 4 * 4..(slot.address + u64::from(slot.size)).next_multiple_of(4)
        };
        Self {
            subject,
            ranges: merged(slots.into_iter().map(words).collect(), 0),
        }
    }

    /// The total size of the log's words.
    pub fn bytes(&self) -> usize {
        self.ranges.iter().map(|r| (r.end - r.start) as usize).sum()
    }

    /// Puts the words that a SoC sent for this log at their addresses in `observation`.
    pub fn scatter(&self, words: &[u32], observation: &mut Observation) {
        let mut words = words.iter();
        for range in &self.ranges {
            let places = observation.bytes_mut(range.clone()).unwrap_or_default();
            for (place, word) in places.as_chunks_mut().0.iter_mut().zip(&mut words) {
                *place = word.to_le_bytes();
            }
        }
    }

    /// The words of `observation` that a SoC would send for this log.
    pub fn gather(&self, observation: &Observation) -> Vec<u32> {
        let addresses = self
            .ranges
            .iter()
            .flat_map(|range| range.clone().step_by(4));
        addresses
            .map(|at| observation.read(at, 4).unwrap_or(0) as u32)
            .collect()
    }
}

impl RerunFilter {
    /// Works out what a SoC must restore, check and send for each run of `program`.
    pub fn new(program: &Program) -> Self {
        let (mut certain, mut logs) = (Vec::new(), Vec::new());
        for (index, section) in program.sections.iter().enumerate() {
            let finals = section.words.iter().map(|word| Slot {
                address: word.final_log,
                size: 8,
            });
            let steps = section.steps.iter().flatten();
            let slots = steps.filter_map(|step| match step.action {
                Action::StoreConditional { outcome, .. } => outcome,
                action => action.read_log(),
            });
            logs.push(Log::new(LogSubject::Section(index), slots.chain(finals)));
        }
        for (hart, plan) in program.harts.iter().enumerate() {
            certain.extend(plan.private.iter().cloned());
            // The checks that the SoC cannot make itself, such as those with unknown bits. Their
            // values seldom differ from run to run, so they share one log.
            let mut partly_known = Vec::new();
            for (index, check) in plan.checks.iter().enumerate() {
                let Slot { address, size } = check.slot;
                match &check.expectation {
                    Expectation::Value { value, mask, .. }
                        if size >= 4 && mask.trailing_ones() >= 8 * u32::from(size) =>
                    {
                        let bytes = value.to_le_bytes()[..size.into()].to_vec();
                        certain.push(Segment { address, bytes });
                    }
                    Expectation::Interrupt(landing) => {
                        let slots = [check.slot, landing.epc].into_iter();
                        let checks = vec![index];
                        let slots = slots.chain(landing.witnesses.iter().copied());
                        logs.push(Log::new(LogSubject::Checks { hart, checks }, slots));
                    }
                    _ => partly_known.push(index),
                }
            }
            let slots: Vec<_> = partly_known.iter().map(|&i| plan.checks[i].slot).collect();
            let checks = partly_known;
            logs.push(Log::new(LogSubject::Checks { hart, checks }, slots));
        }
        certain.sort_by_key(|segment| segment.address);
        certain.dedup_by(|next, last| {
            let touches = next.address == last.range().end;
            if touches {
                last.bytes.append(&mut next.bytes);
            }
            touches
        });
        let written = merged(program.written.clone(), MAX_RESTORE_GAP);
        Self {
            restore: written
                .into_iter()
                .map(|r| program.image.at_start(r))
                .collect(),
            certain,
            logs,
        }
    }

    /// The observation of a run that passed the on-chip checks, with no log filled in yet.
    pub fn blank_observation(&self, program: &Program) -> Observation {
        let results = program.image.results.iter();
        let mut observation = Observation {
            ending: Ending::Finished,
            harts: vec![None; program.harts.len()],
            memory: results.map(|r| program.image.at_start(r.clone())).collect(),
            blocks: Vec::new(),
            test_cycles: 0,
            assertion: None,
            bus_trace: None,
        };
        for segment in &self.certain {
            if let Some(place) = observation.bytes_mut(segment.range()) {
                place.copy_from_slice(&segment.bytes);
            }
        }
        observation
    }
}
