//! A hart's latest instructions, kept to avoid errata that a pair of nearby instructions triggers.

use std::collections::VecDeque;

use super::ram_map::CHUNK_BYTES;
use crate::{isa::Inst, profile::Profile};

/// A hart's latest instructions, kept to avoid errata that concern a pair of nearby instructions.
pub(super) struct RecentInstructions {
    /// The newest comes first.
    instructions: VecDeque<Inst>,
    /// How many instructions are kept. Zero if no erratum concerns a pair.
    capacity: usize,
    /// How many of the kept instructions are in the loop being written. `None` outside a loop.
    in_loop: Option<usize>,
}

impl RecentInstructions {
    pub fn new(profile: &Profile) -> Self {
        let pairs = (profile.errata.iter()).filter_map(|erratum| erratum.pattern().ok()??.pair);
        // Keep enough instructions for a whole loop, which lies in one chunk of code.
        let reach = pairs.map(|pair| pair.within.max(CHUNK_BYTES / 2)).max();
        Self {
            instructions: VecDeque::new(),
            capacity: reach.unwrap_or(0) as usize,
            in_loop: None,
        }
    }

    /// Records `inst` as the newest instruction, and forgets the oldest if there is no room.
    pub fn push(&mut self, inst: Inst) {
        if self.capacity > 0 {
            self.instructions.truncate(self.capacity - 1);
            self.instructions.push_front(inst);
            self.in_loop = self.in_loop.map(|count| count + 1);
        }
    }

    /// Marks the start or the end of a loop's body.
    pub fn set_looping(&mut self, is_looping: bool) {
        self.in_loop = is_looping.then_some(0);
    }

    /// The last `count` instructions, newest first.
    pub fn latest(&self, count: u64) -> impl Iterator<Item = Inst> {
        self.instructions.iter().copied().take(count as usize)
    }

    /// The instructions that the loop's next iteration will run after `next`: the body so far, and
    /// `next` itself. Empty outside a loop.
    pub fn repeated_after(&self, next: Inst) -> impl Iterator<Item = Inst> {
        let body = self.latest(self.in_loop.unwrap_or(0) as u64);
        body.chain(self.in_loop.map(|_| next))
    }
}
