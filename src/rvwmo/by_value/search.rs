//! The main loop of the search by value. It extends the global memory order with the stores that
//! the highest-priority event waits for, and backtracks when events all wait for each other.

use super::accesses::Accesses;
use super::deadlock::DeadlockFinder;
use super::state::State;
use super::{handovers, urgency};
use crate::profile::MemoryModel;
use crate::rvwmo::budget::Budget;
use crate::rvwmo::execution::Execution;
use crate::rvwmo::graph::{Graph, NONE, Node};
use crate::rvwmo::verdict::Verdict;

/// The line number of each event in a trace file, by hart and index. The search takes it as a hint
/// of the order in time.
pub type Lines<'a> = &'a [Vec<u64>];

/// Searches for a global memory order by ordering the stores and tracking each word's value.
pub struct ValueSearch {
    /// The part of the global memory order built so far, with each word's value.
    state: State,
    /// Finds the next store to place, or else the nodes that all wait for each other. It remembers
    /// such dead ends, so that the search does not enter them again.
    deadlock_finder: DeadlockFinder,
    /// For each event, its priority: the lower the number, the sooner the search tries to put the
    /// event in the global memory order.
    keys: Vec<u64>,
}

impl ValueSearch {
    /// Prepares a search of an execution whose accesses have one size. `None` if the execution is
    /// unsupported, or if its critical sections form a cycle, which `Checker::refutes` also finds.
    pub fn new(execution: &Execution, lines: Option<Lines>, model: MemoryModel) -> Option<Self> {
        let mut accesses = Accesses::new(execution, model)?;
        handovers::add_edges(&mut accesses, execution, model);
        let state = State::new(accesses)?;
        Some(Self {
            deadlock_finder: DeadlockFinder::new(&state),
            keys: match lines {
                // Node 0 is the initial state.
                Some(lines) => [0].iter().chain(lines.iter().flatten()).copied().collect(),
                None => urgency::keys(&state.accesses),
            },
            state,
        })
    }

    /// Searches until there is a verdict or `budget` runs out. After `Undecided`, another call
    /// resumes the search.
    pub fn run(&mut self, budget: &mut Budget) -> Verdict {
        let Self {
            state,
            deadlock_finder,
            keys,
        } = self;
        while budget.charge(std::mem::take(&mut state.steps)).is_ok() {
            match state
                .first_unplaced_events()
                .min_by_key(|&node| keys[node as usize])
            {
                Some(goal) => {
                    if let Some(store) = deadlock_finder.find_placeable_store(state, goal, keys) {
                        state.place_store(store);
                        continue;
                    }
                }
                None => match wrong_final_word(state) {
                    Some(word) => deadlock_finder.record_wrong_final_value(word),
                    None => return Verdict::Allowed,
                },
            }
            if !deadlock_finder.backtrack(state) {
                return match state.accesses.has_extra_edges {
                    true => Verdict::Undecided,
                    false => Verdict::Forbidden,
                };
            }
        }
        Verdict::Undecided
    }

    /// The nodes and fixed ordering edges of the execution being searched.
    pub fn graph(&self) -> &Graph {
        &self.state.accesses.graph
    }

    /// Once `run` has returned `Allowed`: each read, the mask of its word's first byte, and the
    /// store that it read from.
    pub fn sources(&self) -> impl Iterator<Item = (Node, u8, Node)> {
        let accesses = &self.state.accesses;
        let reads = (0..).zip(&accesses.effects);
        reads.filter(|(_, it)| it.read != NONE).map(|(node, it)| {
            let cell = 1 << (accesses.words[it.word as usize].address % 8);
            (node, cell, self.state.source(node))
        })
    }
}

/// The index of a word whose current value is not the one that memory must end with, if any.
fn wrong_final_word(state: &mut State) -> Option<u32> {
    let final_values = &state.accesses.final_values;
    state.steps += final_values.len() as u64;
    let is_wrong = |&&(word, value): &&(u32, u32)| state.words[word as usize].value != value;
    final_values.iter().find(is_wrong).map(|&(word, _)| word)
}
