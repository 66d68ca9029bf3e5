//! Scatters blocks over the code area, whose lengths are not known when they start.
//!
//! The area is cut into lanes. A block owns the rest of its lane until it ends, and then gives back
//! what it did not use. A few lanes are in use at a time, so the image stays dense.

use std::ops::Range;

use super::map::PAGE;
use crate::random::Rng;

pub const LANE_BYTES: u64 = 1024;
/// Zeros before and after each block: a hart that strays there meets an illegal instruction.
pub const GUARD_BYTES: u64 = 4;
/// The most that one piece of code may ask for in a single block.
pub const LARGEST_PIECE: u64 = 512;
const LANES_IN_USE: usize = 16;
const SMALLEST_REST: u64 = 96;

/// The free rest of a lane, which no other block can take while this value exists.
#[derive(Debug)]
pub struct Lane {
    pub next: u64,
    end: u64,
}

impl Lane {
    pub fn room(&self) -> u64 {
        self.end - GUARD_BYTES - self.next
    }
}

pub struct Lanes {
    untouched: Vec<u64>,
    in_use: Vec<Lane>,
    full: Vec<Lane>,
    /// The bytes at the end of each page that stay empty.
    page_tail: u64,
}

impl Lanes {
    pub fn new(area: Range<u64>, page_tail: u64, dice: &mut Rng) -> Self {
        let count = (area.end - area.start) / LANE_BYTES;
        let mut untouched: Vec<_> = (0..count)
            .map(|lane| area.start + lane * LANE_BYTES)
            .collect();
        dice.shuffle(&mut untouched);
        Self {
            untouched,
            in_use: Vec::new(),
            full: Vec::new(),
            page_tail,
        }
    }

    pub fn untouched(&self) -> usize {
        self.untouched.len()
    }

    /// A lane with `room` bytes. It opens one that it does not need only while `plenty` are left.
    pub fn take(&mut self, room: u64, plenty: bool, dice: &mut Rng) -> Lane {
        debug_assert!(room <= LARGEST_PIECE);
        let enough_in_use = !plenty || self.in_use.len() >= LANES_IN_USE;
        let found = enough_in_use.then(|| self.take_where(dice, |lane| lane.room() >= room));
        found.flatten().unwrap_or_else(|| {
            let start = self
                .untouched
                .pop()
                .expect("generation stops while spare lanes are left");
            let end = start + LANE_BYTES;
            Lane {
                next: start + GUARD_BYTES,
                end: end
                    - if end.is_multiple_of(PAGE) {
                        self.page_tail
                    } else {
                        0
                    },
            }
        })
    }

    /// A lane in use that `suits`, if there is one.
    pub fn take_where(&mut self, dice: &mut Rng, suits: impl Fn(&Lane) -> bool) -> Option<Lane> {
        let count = self.in_use.len();
        let first = dice.below(count.max(1));
        let index = (first..count)
            .chain(0..first)
            .find(|&index| suits(&self.in_use[index]))?;
        Some(self.in_use.swap_remove(index))
    }

    pub fn give_back(&mut self, mut lane: Lane) {
        lane.next += GUARD_BYTES;
        if lane.end - lane.next < SMALLEST_REST {
            self.full.push(lane);
        } else {
            self.in_use.push(lane);
        }
    }

    /// What holds code, once every lane is given back.
    pub fn used(&self) -> impl Iterator<Item = Range<u64>> {
        let lanes = self.in_use.iter().chain(&self.full);
        lanes.map(|lane| (lane.end - 1) / LANE_BYTES * LANE_BYTES..lane.next.next_multiple_of(8))
    }
}
