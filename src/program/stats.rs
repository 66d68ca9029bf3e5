//! Counts of the instructions and traps in programs, to show what a campaign has tested.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::coverage::Coverage;
use crate::isa::{Cause, Compressed, Interrupt, Mode, Op, Xlen};

/// How often each instruction, exception and interrupt occurs in programs, with their coverage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredCounts", into = "StoredCounts")]
pub struct ProgramStats {
    /// The count of each instruction, indexed by [`Op`].
    ops: Vec<u64>,
    /// The count of each compressed form.
    pub compressed: BTreeMap<Compressed, u64>,
    /// The count of each planned exception, by cause.
    pub exceptions: BTreeMap<Cause, u64>,
    /// The count of each interrupt, by the mode that it interrupted.
    pub interrupts: BTreeMap<(Interrupt, Mode), u64>,
    /// The coverage points that the programs hit.
    pub coverage: Coverage,
}

impl Default for ProgramStats {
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

impl ProgramStats {
    /// Counts one occurrence of `op`.
    pub fn count(&mut self, op: Op) {
        self.ops[op as usize] += 1;
    }

    /// How often `op` occurs.
    pub fn of(&self, op: Op) -> u64 {
        self.ops[op as usize]
    }

    /// Adds the counts and the coverage of `other` to these.
    pub fn add(&mut self, other: &Self) {
        /// Adds each count in `from` to that of the same key in `into`.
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

/// The serialized form of [`ProgramStats`]. It has mnemonics for keys, so that it outlasts changes
/// to the instruction table.
#[derive(Serialize, Deserialize)]
struct StoredCounts {
    /// The count of each instruction, by mnemonic.
    instructions: BTreeMap<String, u64>,
    /// The count of each planned exception, by cause.
    exceptions: BTreeMap<Cause, u64>,
    /// The count of each interrupt, by the mode that it interrupted.
    interrupts: Vec<((Interrupt, Mode), u64)>,
    /// The coverage points that the programs hit.
    coverage: Coverage,
}

impl From<ProgramStats> for StoredCounts {
    fn from(stats: ProgramStats) -> Self {
        let plain = Op::ALL.iter().map(|&op| (op.mnemonic(), stats.of(op)));
        let compressed = stats.compressed.iter().map(|(form, &n)| (form.name(), n));
        let counts = plain.chain(compressed).filter(|&(_, count)| count > 0);
        Self {
            instructions: counts.map(|(name, n)| (name.to_owned(), n)).collect(),
            exceptions: stats.exceptions,
            interrupts: stats.interrupts.into_iter().collect(),
            coverage: stats.coverage,
        }
    }
}

impl From<StoredCounts> for ProgramStats {
    fn from(stored: StoredCounts) -> Self {
        let count = |name: &str| stored.instructions.get(name).copied();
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
            exceptions: stored.exceptions,
            interrupts: stored.interrupts.into_iter().collect(),
            coverage: stored.coverage,
        }
    }
}
