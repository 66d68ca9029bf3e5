//! Follows the chain of nodes that a node waits for, until it reaches stores that can be placed in
//! the global memory order, or a deadlock.
//!
//! A *deadlock* is a set of unplaced nodes, each of which must come after another of them. It
//! depends only on those nodes being unplaced and on the state of a few words: their values, and
//! which stores to them are placed. So the latest store to one of those words caused the deadlock,
//! and will cause it again whenever it is placed in the same state. The search remembers that store
//! and state as a *dead end*.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::state::State;
use crate::rvwmo::graph::{INITIAL, NONE, Node};

/// The search steps charged for each `u32` stored to remember a deadlock, so that the budget also
/// bounds memory use.
const STEPS_PER_STORED_NUMBER: u64 = 16;

/// A state in which placing a certain store leads to a deadlock. The ranges index
/// `DeadlockFinder::numbers`.
struct DeadEnd {
    /// The nodes of the deadlock. It recurs only while none of them is in the global memory order.
    unplaced: Range<usize>,
    /// For each word of memory that the deadlock depends on: its index, its value, and each hart's
    /// first store to it that is not yet in the global memory order.
    words: Range<usize>,
    /// The index of the next dead end with the same store and word fingerprint, or `NONE`.
    next: u32,
}

/// A set of small numbers. Clearing it takes time in proportion to its members, not its capacity.
struct NumberSet {
    /// Whether each number is in the set, indexed by the number.
    has: Vec<bool>,
    /// The numbers in the set, in the order in which they were added.
    members: Vec<u32>,
}

impl NumberSet {
    /// An empty set that can hold the numbers below `limit`.
    fn new(limit: usize) -> Self {
        Self {
            has: vec![false; limit],
            members: Vec::new(),
        }
    }

    /// Adds `number`, and returns whether it is new.
    fn insert(&mut self, number: u32) -> bool {
        let is_new = !std::mem::replace(&mut self.has[number as usize], true);
        self.members.extend(is_new.then_some(number));
        is_new
    }

    fn clear(&mut self) {
        for number in self.members.drain(..) {
            self.has[number as usize] = false;
        }
    }
}

/// Finds deadlocks (sets of nodes that each wait for another to be placed in the global memory
/// order), and remembers the states that led to them.
pub struct DeadlockFinder {
    /// The index in `dead_ends` of the newest entry for each key. A key is the store that led to
    /// the deadlock, and a hash of the stores already made to its word.
    newest: FxHashMap<(Node, u64), u32>,
    /// Each state in which placing a certain store was found to lead to a deadlock.
    dead_ends: Vec<DeadEnd>,
    /// The contents of all dead ends, packed one after another.
    numbers: Vec<u32>,
    /// The nodes that the latest call of `find_placeable_store` visited.
    nodes: NumberSet,
    /// The words whose state blocked one of `nodes`.
    words: NumberSet,
    /// The nodes that `find_placeable_store` has yet to visit.
    pending: Vec<Node>,
}

impl DeadlockFinder {
    pub fn new(state: &State) -> Self {
        Self {
            newest: FxHashMap::default(),
            dead_ends: Vec::new(),
            numbers: Vec::new(),
            nodes: NumberSet::new(state.accesses.effects.len()),
            words: NumberSet::new(state.words.len()),
            pending: Vec::new(),
        }
    }

    /// Among the stores that `goal` waits for and that can go next in the global memory order, the
    /// one with the highest priority (lowest key). `None` if `goal` is in a deadlock.
    pub fn find_placeable_store(
        &mut self,
        state: &mut State,
        goal: Node,
        keys: &[u64],
    ) -> Option<Node> {
        self.nodes.clear();
        self.words.clear();
        self.pending.push(goal);
        let mut best = None;
        while let Some(node) = self.pending.pop() {
            if node == NONE {
                continue;
            }
            let node = state.ready_ancestor(node);
            if self.nodes.insert(node)
                && !self.add_obstacles(state, node)
                && best.is_none_or(|best| keys[node as usize] < keys[best as usize])
            {
                best = Some(node);
            }
        }
        best
    }

    /// Records as the latest deadlock that the global memory order is complete, but leaves `word`
    /// with the wrong final value.
    pub fn record_wrong_final_value(&mut self, word: u32) {
        self.nodes.clear();
        self.words.clear();
        self.words.insert(word);
    }

    /// Whether `node` is blocked although all its predecessors are placed. If so, adds nodes to
    /// `pending`, one of which must be placed before `node`.
    fn add_obstacles(&mut self, state: &mut State, node: Node) -> bool {
        let effect = *state.accesses.effect(node);
        let current = state.words[effect.word as usize].value;
        let values = &state.accesses.values;
        if effect.read != NONE && effect.read != current {
            let queues = &values[effect.read as usize].queues;
            self.pending.extend(state.heads(queues));
            self.words.insert(effect.word);
            return true;
        }
        // If no remaining store writes the word's current value again, that value may not be
        // overwritten until all its readers are in the order.
        let value = &values[current as usize];
        if state.heads(&value.queues).all(|head| head == NONE) {
            let mut readers = value.last_readers.iter().copied();
            let reader = readers.find(|&reader| reader != node && !state.is_placed(reader));
            if value.is_final || reader.is_some() {
                self.pending.extend(reader.filter(|_| !value.is_final));
                self.words.insert(effect.word);
                return true;
            }
        }
        let Some(dead_end) = self.find_dead_end(state, node) else {
            return false;
        };
        let dead_end = &self.dead_ends[dead_end];
        self.pending
            .extend(&self.numbers[dead_end.unplaced.clone()]);
        for (word, _, heads) in word_states(state, &self.numbers[dead_end.words.clone()]) {
            self.pending.extend(heads);
            self.words.insert(word);
        }
        true
    }

    /// The index of a remembered dead end which shows that placing `store` now would deadlock.
    fn find_dead_end(&self, state: &mut State, store: Node) -> Option<usize> {
        let mut next = *self.newest.get(&dead_end_key(state, store))? as usize;
        loop {
            let dead_end = self.dead_ends.get(next)?;
            state.steps += 1 + (dead_end.unplaced.len() + dead_end.words.len()) as u64 / 4;
            let is_unchanged = |(word, value, heads): (u32, u32, &[Node])| {
                let queues = &state.accesses.words[word as usize].queues;
                state.words[word as usize].value == value
                    && state.heads(queues).eq(heads.iter().copied())
            };
            let unplaced = &self.numbers[dead_end.unplaced.clone()];
            if unplaced.iter().all(|&node| !state.is_placed(node))
                && word_states(state, &self.numbers[dead_end.words.clone()]).all(is_unchanged)
            {
                return Some(next);
            }
            next = dead_end.next as usize;
        }
    }

    /// Undoes the store that caused the latest deadlock, and remembers the dead end. Returns false
    /// if no store caused it, which means that every order has the deadlock.
    pub fn backtrack(&mut self, state: &mut State) -> bool {
        let words = self.words.members.iter();
        let stores = words.map(|&word| state.words[word as usize].last_store);
        let stores = stores.filter(|&store| store != INITIAL);
        let Some(store) = stores.max_by_key(|&store| state.position(store)) else {
            return false;
        };
        state.undo_from(store);
        let start = self.numbers.len();
        self.numbers.extend(&self.nodes.members);
        let middle = self.numbers.len();
        for &word in &self.words.members {
            self.numbers
                .extend([word, state.words[word as usize].value]);
            let queues = &state.accesses.words[word as usize].queues;
            self.numbers.extend(state.heads(queues));
        }
        state.steps += STEPS_PER_STORED_NUMBER * (16 + self.numbers.len() - start) as u64;
        let next = (self.newest).insert(dead_end_key(state, store), self.dead_ends.len() as u32);
        self.dead_ends.push(DeadEnd {
            unplaced: start..middle,
            words: middle..self.numbers.len(),
            next: next.unwrap_or(NONE),
        });
        true
    }
}

/// The key under which the dead ends of `store` are looked up: the store itself, and a hash of the
/// stores to its word that are already in the global memory order.
fn dead_end_key(state: &State, store: Node) -> (Node, u64) {
    let word = state.accesses.effect(store).word;
    (store, state.words[word as usize].fingerprint)
}

/// Unpacks `DeadEnd::words` into each word's index, value, and first unplaced store of each queue.
fn word_states<'a>(
    state: &State,
    mut numbers: &'a [u32],
) -> impl Iterator<Item = (u32, u32, &'a [Node])> {
    std::iter::from_fn(move || {
        let (&[word, value], rest) = numbers.split_first_chunk()?;
        let heads;
        (heads, numbers) = rest.split_at(state.accesses.words[word as usize].queues.len());
        Some((word, value, heads))
    })
}
