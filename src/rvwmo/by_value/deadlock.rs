//! Follows what a node waits for, to the stores that can be placed or to a deadlock.
//!
//! A *deadlock* is a set of unplaced nodes, each of which must come after another of them. Its
//! proof rests on nothing but those nodes being unplaced, and on the state of a few words: their
//! values, and which stores to them are placed. So the latest store to one of those words led into
//! it, and will do so again whenever the same holds just before that store. That is remembered as a
//! *dead end*.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::state::State;
use crate::rvwmo::graph::{INITIAL, NONE, Node};

/// The steps charged for each number that a dead end keeps, so that the budget bounds memory.
const STEPS_TO_KEEP: u64 = 16;

/// Its ranges are of `Deadlocks::numbers`.
struct DeadEnd {
    unplaced: Range<usize>,
    /// For each word: its number, its value, and the head of each of its queues.
    words: Range<usize>,
    /// The next dead end with the same key.
    next: u32,
}

/// A set of small numbers that is cleared in the time that it took to fill.
struct NumberSet {
    has: Vec<bool>,
    members: Vec<u32>,
}

impl NumberSet {
    fn new(limit: usize) -> Self {
        Self {
            has: vec![false; limit],
            members: Vec::new(),
        }
    }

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

pub struct Deadlocks {
    /// The newest dead end for a store and the fingerprint of its word.
    newest: FxHashMap<(Node, u64), u32>,
    dead_ends: Vec<DeadEnd>,
    numbers: Vec<u32>,
    /// The nodes and words that the latest `follow` came to, and the nodes that it has yet to.
    nodes: NumberSet,
    words: NumberSet,
    pending: Vec<Node>,
}

impl Deadlocks {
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

    /// The store with the lowest key that can be placed, among those that `goal` waits for. `None`
    /// if it is in a deadlock.
    pub fn follow(&mut self, state: &mut State, goal: Node, keys: &[u64]) -> Option<Node> {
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

    /// Takes it as the deadlock that all is placed, and that `word` has the wrong final value.
    pub fn blame(&mut self, word: u32) {
        self.nodes.clear();
        self.words.clear();
        self.words.insert(word);
    }

    /// Whether an access that has no unplaced predecessor still cannot be placed. If so, one of the
    /// nodes that this adds to `pending` has to come before it.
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
        // A value that will not be stored again has to stay until all its readers are placed.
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

    fn find_dead_end(&self, state: &mut State, store: Node) -> Option<usize> {
        let mut next = *self.newest.get(&key(state, store))? as usize;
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

    /// Takes back the store that led into the latest deadlock, and remembers the dead end. False if
    /// no store did, so that every order has the deadlock.
    pub fn back_out(&mut self, state: &mut State) -> bool {
        let words = self.words.members.iter();
        let stores = words.map(|&word| state.words[word as usize].last_store);
        let stores = stores.filter(|&store| store != INITIAL);
        let Some(store) = stores.max_by_key(|&store| state.position(store)) else {
            return false;
        };
        state.take_back(store);
        let start = self.numbers.len();
        self.numbers.extend(&self.nodes.members);
        let middle = self.numbers.len();
        for &word in &self.words.members {
            self.numbers
                .extend([word, state.words[word as usize].value]);
            let queues = &state.accesses.words[word as usize].queues;
            self.numbers.extend(state.heads(queues));
        }
        state.steps += STEPS_TO_KEEP * (16 + self.numbers.len() - start) as u64;
        let next = (self.newest).insert(key(state, store), self.dead_ends.len() as u32);
        self.dead_ends.push(DeadEnd {
            unplaced: start..middle,
            words: middle..self.numbers.len(),
            next: next.unwrap_or(NONE),
        });
        true
    }
}

fn key(state: &State, store: Node) -> (Node, u64) {
    let word = state.accesses.effect(store).word;
    (store, state.words[word as usize].fingerprint)
}

/// Splits `DeadEnd::words` into each word's number, value and heads.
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
