//! Which instructions and traps programs hold, to show what a campaign put to the test.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::coverage::Coverage;
use crate::isa::{Cause, Compressed, Interrupt, Mode, Op, Xlen};

/// Counts of what ran to completion, or trapped, in test code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Named", into = "Named")]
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

/// As it is stored: by names, which outlast a change of the instruction table.
#[derive(Serialize, Deserialize)]
struct Named {
    instructions: BTreeMap<String, u64>,
    exceptions: BTreeMap<Cause, u64>,
    interrupts: Vec<((Interrupt, Mode), u64)>,
    coverage: Coverage,
}

impl From<Reach> for Named {
    fn from(reach: Reach) -> Self {
        let plain = Op::ALL.iter().map(|&op| (op.mnemonic(), reach.of(op)));
        let compressed = reach.compressed.iter().map(|(form, &n)| (form.name(), n));
        let counts = plain.chain(compressed).filter(|&(_, count)| count > 0);
        Self {
            instructions: counts.map(|(name, n)| (name.to_owned(), n)).collect(),
            exceptions: reach.exceptions,
            interrupts: reach.interrupts.into_iter().collect(),
            coverage: reach.coverage,
        }
    }
}

impl From<Named> for Reach {
    fn from(named: Named) -> Self {
        let count = |name: &str| named.instructions.get(name).copied();
        let forms = [Xlen::Rv32, Xlen::Rv64]
            .into_iter()
            .flat_map(Compressed::all);
        Self {
            ops: Op::ALL
                .iter()
                .map(|op| count(op.mnemonic()).unwrap_or(0))
                .collect(),
            compressed: forms
                .filter_map(|form| Some((form, count(form.name())?)))
                .collect(),
            exceptions: named.exceptions,
            interrupts: named.interrupts.into_iter().collect(),
            coverage: named.coverage,
        }
    }
}
