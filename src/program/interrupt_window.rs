//! A stretch of a hart's code in which interrupts may land anywhere, and what its handler records.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::observation::Observation;

/// A stretch of a hart's code in which an interrupt may land before any instruction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InterruptWindow {
    /// The indices of the sections in which the window is open.
    pub sections: RangeInclusive<usize>,
    /// The address of the window's record in the hart's log. It has a halfword that counts the
    /// interrupts, a halfword for a [`Violation`], and a ring of words with the latest epcs.
    pub record: u64,
    /// How many of the latest epcs the record holds.
    pub recorded_epcs: u8,
}

/// What was wrong with an interrupt that made the handler of a window end the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {
    /// The entry of the trap vector does not fit `mcause` and the mode of `mtvec`.
    WrongEntry = 1,
    /// The interrupt was taken though its bit in `mie` is clear.
    MaskedInMie,
    /// The interrupt that `mcause` names is not pending in `mip`.
    NotPending,
    /// The hart was in M-mode, with `mstatus.MIE` clear.
    MaskedInMstatus,
    /// The interrupt is pending, but no code has raised it since it was last cleared.
    NotRaised,
    /// The interrupt was taken ahead of one of higher priority, though both were pending when
    /// enabled.
    OutOfTurn,
    /// The PLIC's claim register does not name the hart's line.
    WrongClaim,
}

impl Violation {
    pub const ALL: [Self; 7] = [
        Self::WrongEntry,
        Self::MaskedInMie,
        Self::NotPending,
        Self::MaskedInMstatus,
        Self::NotRaised,
        Self::OutOfTurn,
        Self::WrongClaim,
    ];
}

impl InterruptWindow {
    /// The count of interrupts and the violation's code. `None` if the hart never opened the
    /// window.
    fn header(&self, observation: &Observation) -> Option<(u64, u64)> {
        let word = observation.read(self.record, 4)?;
        let (taken, code) = (word & 0xffff, word >> 16);
        (code <= Violation::ALL.len() as u64).then_some((taken, code))
    }

    /// How many interrupts the hart took in the window.
    pub fn taken(&self, observation: &Observation) -> u64 {
        self.header(observation).map_or(0, |(taken, _)| taken)
    }

    /// What the window's handler found wrong with an interrupt in this run, if anything.
    pub fn violation(&self, observation: &Observation) -> Option<Violation> {
        let (_, code) = self.header(observation)?;
        Violation::ALL.into_iter().find(|&v| v as u64 == code)
    }

    /// The low 32 bits of the epcs of the latest interrupts, oldest first.
    pub fn epcs(&self, observation: &Observation) -> Vec<u32> {
        let (taken, size) = (self.taken(observation), u64::from(self.recorded_epcs));
        let address = |number: u64| self.record.checked_add(4 + 4 * (number % size));
        (taken.saturating_sub(size)..taken)
            .filter_map(|number| Some(observation.read(address(number)?, 4)? as u32))
            .collect()
    }
}
