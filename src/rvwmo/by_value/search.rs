//! Places the stores that the most urgent event waits for, and backs out of deadlocks.

use super::accesses::Accesses;
use super::deadlock::Deadlocks;
use super::state::State;
use super::{handovers, urgency};
use crate::profile::MemoryModel;
use crate::rvwmo::budget::Budget;
use crate::rvwmo::execution::Execution;
use crate::rvwmo::graph::{Graph, NONE, Node};
use crate::rvwmo::verdict::Verdict;

/// For each event of each hart, its line in a trace that may list them in order of time.
pub type Lines<'a> = &'a [Vec<u64>];

pub struct ValueSearch {
    state: State,
    deadlocks: Deadlocks,
    /// For each event, a number that is lower if it should be placed sooner.
    keys: Vec<u64>,
}

impl ValueSearch {
    /// The execution's accesses must have one size. `None` if this search cannot take it, or if
    /// critical sections order each other in a cycle, which `Checker::refutes` finds too.
    pub fn new(execution: &Execution, lines: Option<Lines>, model: MemoryModel) -> Option<Self> {
        let mut accesses = Accesses::new(execution, model)?;
        handovers::add_edges(&mut accesses, execution, model);
        let state = State::new(accesses)?;
        Some(Self {
            deadlocks: Deadlocks::new(&state),
            keys: match lines {
                // Node 0 is the initial state.
                Some(lines) => [0].iter().chain(lines.iter().flatten()).copied().collect(),
                None => urgency::keys(&state.accesses),
            },
            state,
        })
    }

    /// After `Undecided`, another call goes on where this one stopped.
    pub fn run(&mut self, budget: &mut Budget) -> Verdict {
        let Self {
            state,
            deadlocks,
            keys,
        } = self;
        while budget.charge(std::mem::take(&mut state.steps)).is_ok() {
            match state.fronts().min_by_key(|&node| keys[node as usize]) {
                Some(goal) => {
                    if let Some(store) = deadlocks.follow(state, goal, keys) {
                        state.place_store(store);
                        continue;
                    }
                }
                None => match wrong_final_word(state) {
                    Some(word) => deadlocks.blame(word),
                    None => return Verdict::Allowed,
                },
            }
            if !deadlocks.back_out(state) {
                return match state.accesses.has_extra_edges {
                    true => Verdict::Undecided,
                    false => Verdict::Forbidden,
                };
            }
        }
        Verdict::Undecided
    }

    pub fn graph(&self) -> &Graph {
        &self.state.accesses.graph
    }

    /// After `Allowed`: each read, the mask of the first byte of its word, and its source.
    pub fn sources(&self) -> impl Iterator<Item = (Node, u8, Node)> {
        let accesses = &self.state.accesses;
        let reads = (0..).zip(&accesses.effects);
        reads.filter(|(_, it)| it.read != NONE).map(|(node, it)| {
            let cell = 1 << (accesses.words[it.word as usize].address % 8);
            (node, cell, self.state.source(node))
        })
    }
}

fn wrong_final_word(state: &mut State) -> Option<u32> {
    let final_values = &state.accesses.final_values;
    state.steps += final_values.len() as u64;
    let is_wrong = |&&(word, value): &&(u32, u32)| state.words[word as usize].value != value;
    final_values.iter().find(is_wrong).map(|&(word, _)| word)
}
