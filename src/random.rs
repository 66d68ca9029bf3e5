//! The seeded source of every random choice in a program.

use std::ops::RangeInclusive;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// A random number generator whose output is the same on every machine.
pub struct Rng(Xoshiro256PlusPlus);

impl Rng {
    /// A generator seeded with `keys`. Different lists give independent streams.
    pub fn new(keys: &[u64]) -> Self {
        let mix = |seed: u64, key: &u64| Xoshiro256PlusPlus::seed_from_u64(seed ^ key).random();
        Self(Xoshiro256PlusPlus::seed_from_u64(keys.iter().fold(0, mix)))
    }

    /// 64 random bits.
    pub fn bits(&mut self) -> u64 {
        self.0.random()
    }

    /// A random number less than `end`.
    pub fn below(&mut self, end: usize) -> usize {
        self.0.random_range(0..end)
    }

    /// A random number in `range`.
    pub fn within(&mut self, range: RangeInclusive<i32>) -> i32 {
        self.0.random_range(range)
    }

    /// A random multiple of `step` that is less than `end`.
    pub fn multiple_below(&mut self, step: u64, end: u64) -> u64 {
        self.0.random_range(0..end / step) * step
    }

    /// True with this probability. A probability above one, as scaling by a weight can give, is
    /// always true.
    pub fn chance(&mut self, probability: f64) -> bool {
        self.0.random::<f64>() < probability
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Picks a choice in proportion to its weight. `None` if all weights are zero.
    pub fn weighted<T: Copy>(&mut self, choices: &[(f64, T)]) -> Option<T> {
        let total: f64 = choices.iter().map(|(weight, _)| weight).sum();
        let mut rest = self.0.random::<f64>() * total;
        let found = choices.iter().find(|(weight, _)| {
            rest -= weight;
            rest < 0.0
        });
        found.map(|&(_, choice)| choice)
    }

    /// The index of a randomly chosen 1 bit of `set`, which must not be zero.
    pub fn pick_set_bit(&mut self, set: u32) -> u8 {
        let mut rest = set;
        for _ in 0..self.below(set.count_ones() as usize) {
            rest &= rest - 1;
        }
        rest.trailing_zeros() as u8
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        rand::seq::SliceRandom::shuffle(items, &mut self.0);
    }
}
