//! Which instructions and traps programs hold, to show what a campaign put to the test.

use std::collections::BTreeMap;

use super::coverage::Coverage;
use crate::isa::{Cause, Compressed, Interrupt, Mode, Op};

/// Counts of what ran to completion, or trapped, in test code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reach {
    /// Indexed by [`Op`].
    ops: Vec<u64>,
    pub compressed: BTreeMap<Compressed, u64>,
    pub exceptions: BTreeMap<Cause, u64>,
    /// By the mode that was interrupted.
    pub interrupts: BTreeMap<(Interrupt, Mode), u64>,
    pub coverage: Coverage,
}

impl Default for Reach {
    fn default() -> Self {
        Self {
            ops: vec![0; Op::ALL.len()],
            compressed: BTreeMap::new(),
            exceptions: BTreeMap::new(),
            interrupts: BTreeMap::new(),
            coverage: Coverage::default(),
        }
    }
}

impl Reach {
    pub fn count(&mut self, op: Op) {
        self.ops[op as usize] += 1;
    }

    pub fn of(&self, op: Op) -> u64 {
        self.ops[op as usize]
    }

    pub fn add(&mut self, other: &Self) {
        fn merge<K: Ord + Copy>(into: &mut BTreeMap<K, u64>, from: &BTreeMap<K, u64>) {
            for (&key, count) in from {
                *into.entry(key).or_default() += count;
            }
        }
        for (sum, count) in self.ops.iter_mut().zip(&other.ops) {
            *sum += count;
        }
        merge(&mut self.compressed, &other.compressed);
        merge(&mut self.exceptions, &other.exceptions);
        merge(&mut self.interrupts, &other.interrupts);
        self.coverage.add(&other.coverage);
    }
}
