//! Where the harness puts a test's data in RAM. Each round (repetition of the test) has its own
//! copy of every variable.

use std::ops::Range;

use crate::isa::Reg;
use crate::litmus::test::{Location, Test, variable_address};
use crate::profile::Profile;

/// The addresses of the barrier's words, the variables and the register logs.
pub struct MemoryMap {
    /// The address at which the harness's data starts: one cache line for the barrier's words, and
    /// then one per thread for the state of its random delays.
    pub barrier_words: u64,
    /// The size of the core's cache line, but at least 64.
    pub line_bytes: u64,
    /// The address of the first round's copy of the first variable.
    pub copies: u64,
    /// The distance from one round's copy of a variable to the next round's.
    pub stride: u64,
    /// The distance from the copies of one variable to those of the next.
    pub variable_spacing: u64,
    /// What to add to the address of a variable's copy to get the address that the harts use for
    /// it, which may be in an alias of RAM.
    alias: u64,
    /// For each thread: the memory in which it logs registers, and the registers that it logs after
    /// each round.
    pub logs: Vec<(Range<u64>, Vec<Reg>)>,
}

impl MemoryMap {
    pub fn new(test: &Test, profile: &Profile, rounds: u64) -> Self {
        let line_bytes = profile.cache.line_bytes.max(64);
        let barrier_words =
            profile.memory.ram_base + profile.memory.ram_size / 4 / line_bytes * line_bytes;
        let copies = barrier_words + line_bytes * (1 + test.threads.len() as u64);
        let stride = Self::stride(test);
        let variable_spacing = (rounds * stride).next_multiple_of(line_bytes);
        let mut end = copies + variable_spacing * test.variables.len() as u64;
        let log = |number| {
            let observed = test
                .locations
                .iter()
                .filter_map(|location| match *location {
                    Location::Register { thread, register } if thread == number => Some(register),
                    _ => None,
                });
            let observed: Vec<_> = observed.collect();
            let log = end..end + rounds * 8 * observed.len() as u64;
            end = log.end.next_multiple_of(line_bytes);
            (log, observed)
        };
        Self {
            barrier_words,
            line_bytes,
            copies,
            stride,
            variable_spacing,
            alias: profile.memory.shared_address(copies).wrapping_sub(copies),
            logs: (0..test.threads.len()).map(log).collect(),
        }
    }

    /// The bytes from one round's copy of a variable to the next: the largest variable, plus 8.
    fn stride(test: &Test) -> u64 {
        8 + test
            .variables
            .iter()
            .map(|variable| variable.size().next_multiple_of(8))
            .max()
            .unwrap_or(8)
    }

    /// The address just past the harness's data.
    pub fn end(&self) -> u64 {
        self.logs.last().map_or(self.copies, |(log, _)| log.end)
    }

    /// The address of the copy of `variable` that repetition `round` of the test uses.
    pub fn copy_address(&self, variable: usize, round: u64) -> u64 {
        self.copies + variable as u64 * self.variable_spacing + round * self.stride
    }

    /// Translates a value of the test for `round`: a variable's address becomes that of the round's
    /// copy, and other values stay.
    pub fn relocate(&self, test: &Test, value: u64, round: u64) -> u64 {
        test.variable_at(value).map_or(value, |(variable, offset)| {
            self.copy_address(variable, round).wrapping_add(self.alias) + offset
        })
    }

    /// Translates a value seen in `round` back to the test's terms: an address in the round's copy
    /// of a variable becomes the variable's own, and other values stay.
    pub fn restore(&self, test: &Test, value: u64, round: u64) -> u64 {
        let restored = |variable| {
            let offset = value
                .checked_sub(self.copy_address(variable, round).wrapping_add(self.alias))
                .filter(|&offset| offset < self.stride)?;
            Some(variable_address(variable) + offset)
        };
        (0..test.variables.len())
            .find_map(restored)
            .unwrap_or(value)
    }
}
