//! The part of a global memory order built so far, with the value that it leaves in each word.

use std::ops::Range;

use super::accesses::Accesses;
use super::ancestors::{Ancestors, count_predecessors, predecessors};
use crate::rvwmo::graph::{INITIAL, NONE, Node};

/// One word of memory, as the stores placed in the global memory order so far leave it.
#[derive(Clone)]
pub struct WordState {
    /// The word's current value, as an index into `Accesses::values`.
    pub value: u32,
    /// The latest store to the word in the order so far, or `INITIAL`.
    pub last_store: Node,
    /// A hash of the set of stores to the word that are in the global memory order so far.
    pub fingerprint: u64,
    /// The loads that are blocked only until this word gets another value. Entries may be stale:
    /// the load may since have been placed, or a predecessor of it undone.
    waiting: Vec<Node>,
}

/// Where one node stands in the partial global memory order.
#[derive(Clone, Copy)]
struct NodeState {
    /// The node's index in the global memory order, or `NONE` if it is not placed yet.
    position: u32,
    /// How many edges into the node come from nodes that are not in the order yet.
    unplaced_predecessors: u32,
    /// For an access that is in the global memory order: the store that it read or overwrote.
    source: Node,
    /// Whether the node is in its word's `waiting` list.
    is_waiting: bool,
}

/// A partial global memory order. A node is *placed* once it is in that order.
pub struct State {
    /// The execution being ordered, indexed by word and by value.
    pub accesses: Accesses,
    /// Each node's successors, and a tree for finding the ancestor that it waits for.
    ancestors: Ancestors,
    /// The placed nodes, first to last.
    order: Vec<Node>,
    /// Where each node stands in the order, indexed by node.
    nodes: Vec<NodeState>,
    /// The current value and latest store of each word, indexed like `Accesses::words`.
    pub words: Vec<WordState>,
    /// For each queue (list of one hart's stores to one word), its first store that is not yet in
    /// the global memory order, or `NONE`.
    queue_heads: Vec<Node>,
    /// For each hart, a range of nodes that holds all its events that are not yet in the order.
    unplaced: Vec<Range<Node>>,
    /// The nodes to try again, because they may now be able to go next in the order.
    woken: Vec<Node>,
    /// The search steps (units of work) done since the budget was last charged.
    pub steps: u64,
}

impl State {
    /// The starting state: the global memory order holds every node that waits for no store. `None`
    /// if the edges form a cycle.
    pub fn new(accesses: Accesses) -> Option<Self> {
        let node = |unplaced_predecessors| NodeState {
            position: NONE,
            unplaced_predecessors,
            source: INITIAL,
            is_waiting: false,
        };
        let counts = count_predecessors(&accesses.graph);
        let words = accesses.words.iter().map(|word| WordState {
            value: word.initial,
            last_store: INITIAL,
            fingerprint: 0,
            waiting: Vec::new(),
        });
        let mut state = Self {
            ancestors: Ancestors::new(&accesses.graph)?,
            order: Vec::with_capacity(counts.len()),
            nodes: counts.into_iter().map(node).collect(),
            words: words.collect(),
            queue_heads: accesses.queue_starts.clone(),
            unplaced: accesses.graph.harts.clone(),
            woken: Vec::new(),
            steps: 0,
            accesses,
        };
        let nodes = 0..state.nodes.len() as Node;
        state.woken = nodes.filter(|&node| state.is_ready(node)).collect();
        state.place_woken();
        Some(state)
    }

    /// The node's index in the global memory order, or `NONE` if it is not placed yet.
    pub fn position(&self, node: Node) -> u32 {
        self.nodes[node as usize].position
    }

    /// Whether `node` is in the part of the global memory order built so far.
    pub fn is_placed(&self, node: Node) -> bool {
        self.position(node) != NONE
    }

    /// Whether `node` is not yet in the global memory order, but all its predecessors are.
    fn is_ready(&self, node: Node) -> bool {
        !self.is_placed(node) && self.nodes[node as usize].unplaced_predecessors == 0
    }

    /// The store that `node`, an access already in the global memory order, read or overwrote.
    pub fn source(&self, node: Node) -> Node {
        self.nodes[node as usize].source
    }

    /// For each of these `queues` (lists of one hart's stores), its first store that is not yet in
    /// the global memory order, or `NONE`.
    pub fn heads<'a>(&'a self, queues: &'a [u32]) -> impl Iterator<Item = Node> {
        queues.iter().map(|&queue| self.queue_heads[queue as usize])
    }

    /// Each hart's first event that is not yet in the global memory order, if it has one.
    pub fn first_unplaced_events(&mut self) -> impl Iterator<Item = Node> {
        for rest in &mut self.unplaced {
            while rest.start < rest.end && self.nodes[rest.start as usize].position != NONE {
                rest.start += 1;
                self.steps += 1;
            }
        }
        self.steps += self.unplaced.len() as u64 / 4;
        self.unplaced.iter().filter_map(|rest| rest.clone().next())
    }

    /// Given a `node` that is not yet in the global memory order, finds a node that is missing too
    /// but whose predecessors are all there: `node` itself or one of its ancestors.
    pub fn ready_ancestor(&mut self, mut node: Node) -> Node {
        let mut steps = 1;
        // Prefer an earlier store to the same word over other ancestors, so that a deadlock
        // involves fewer words.
        while self.accesses.effect(node).is_store() {
            steps += 1;
            node = self.queue_heads[self.accesses.effect(node).queues[0] as usize];
            match self.accesses.effect(node).handover {
                release if self.is_placed(release) => break,
                release => node = release,
            }
        }
        while !self.is_ready(node) {
            let is_placed = |node| self.is_placed(node);
            node = (self.ancestors).farthest_unplaced(node, is_placed, &mut steps);
            let mut edges = predecessors(&self.accesses.graph, node).inspect(|_| steps += 1);
            node = edges.find(|&from| !is_placed(from)).unwrap_or(node);
        }
        self.steps += steps;
        node
    }

    /// Appends `store` to the global memory order, and then every load, fence and silent AMO (one
    /// that writes the value that it read) that can follow.
    pub fn place_store(&mut self, store: Node) {
        let effect = self.accesses.effect(store);
        let word = &mut self.words[effect.word as usize];
        word.value = effect.written;
        word.fingerprint ^= hash(store);
        let overwritten = std::mem::replace(&mut word.last_store, store);
        for (queue, next) in effect.queues.into_iter().zip(effect.next) {
            self.queue_heads[queue as usize] = next;
        }
        for load in word.waiting.drain(..) {
            self.nodes[load as usize].is_waiting = false;
            self.woken.push(load);
        }
        self.place(store, overwritten);
        self.place_woken();
    }

    /// Appends `node` to the order, and queues the successors that waited only for it. `source` is
    /// the store that it read or overwrote.
    fn place(&mut self, node: Node, source: Node) {
        let state = &mut self.nodes[node as usize];
        (state.position, state.source) = (self.order.len() as u32, source);
        self.order.push(node);
        for &next in self.ancestors.successors(node) {
            self.steps += 1;
            let count = &mut self.nodes[next as usize].unplaced_predecessors;
            *count -= 1;
            if *count == 0 {
                self.woken.push(next);
            }
        }
    }

    /// Appends to the order each node of `woken` that can go next and is not a store. A load whose
    /// value is not in memory goes on its word's `waiting` list instead.
    fn place_woken(&mut self) {
        while let Some(node) = self.woken.pop() {
            self.steps += 1;
            let effect = self.accesses.effect(node);
            if !self.is_ready(node) || effect.is_store() {
                continue;
            }
            if effect.read == NONE {
                self.place(node, INITIAL);
            } else if effect.forwarded != INITIAL && !self.is_placed(effect.forwarded) {
                self.place(node, effect.forwarded);
            } else if self.words[effect.word as usize].value == effect.read {
                self.place(node, self.words[effect.word as usize].last_store);
            } else {
                self.wait_for_value(node);
            }
        }
    }

    /// Puts `load` on its word's `waiting` list, to be tried again after the next store to the
    /// word.
    fn wait_for_value(&mut self, load: Node) {
        if !std::mem::replace(&mut self.nodes[load as usize].is_waiting, true) {
            let word = self.accesses.effect(load).word;
            self.words[word as usize].waiting.push(load);
        }
    }

    /// Removes `store` from the order, with every node that was placed after it.
    pub fn undo_from(&mut self, store: Node) {
        while self.is_placed(store)
            && let Some(node) = self.order.pop()
        {
            self.nodes[node as usize].position = NONE;
            for &next in self.ancestors.successors(node) {
                self.nodes[next as usize].unplaced_predecessors += 1;
            }
            let hart = self.accesses.graph.node(node).hart;
            if let Some(rest) = self.unplaced.get_mut(hart as usize) {
                rest.start = rest.start.min(node);
            }
            let effect = *self.accesses.effect(node);
            if effect.is_store() {
                let overwritten = self.source(node);
                let word = &mut self.words[effect.word as usize];
                word.fingerprint ^= hash(node);
                word.last_store = overwritten;
                word.value = match overwritten {
                    INITIAL => self.accesses.words[effect.word as usize].initial,
                    _ => self.accesses.effect(overwritten).written,
                };
                for queue in effect.queues {
                    self.queue_heads[queue as usize] = node;
                }
            } else if effect.read != NONE {
                self.wait_for_value(node);
            }
        }
    }
}

/// A hash of one store's node, which is XORed into `WordState::fingerprint`.
fn hash(node: Node) -> u64 {
    const HASH_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = u64::from(node).wrapping_mul(HASH_MULTIPLIER);
    (mixed ^ mixed >> 29).wrapping_mul(HASH_MULTIPLIER)
}
