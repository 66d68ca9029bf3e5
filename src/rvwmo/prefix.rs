//! The part of a global memory order that the search has built so far. Nodes are *placed*
//! (appended) at its end, and it can be rolled back.
//!
//! Each read has one candidate as its current source. A read is *open* while that source is placed
//! and the reader (for an LR, its SC) is not. The search places no store over an open read, so
//! every prefix is legal as far as it goes.

use std::collections::VecDeque;

use super::graph::{Graph, INITIAL, NONE, Node};

/// The position of a node that is not yet placed in the order.
const UNPLACED: u32 = NONE;
/// The position of an unplaced node that is on the search's stack.
const WAITING: u32 = NONE - 1;

/// The store that a read currently takes its value from, and whether that store must stay in
/// memory.
#[derive(Clone, Copy)]
struct ReadState {
    /// The store that the read currently takes its value from, as an index into
    /// `Graph::candidates`.
    candidate: u32,
    /// Whether the store being read is already in the global memory order but the reader is not, so
    /// that no other store may overwrite the value yet.
    open: bool,
    /// The previous entry in the location's linked list of the reads with `open` set, or `NONE`.
    previous: u32,
    /// The next entry in the location's linked list of the reads with `open` set, or `NONE`.
    next: u32,
}

/// The state of one doubleword in the part of the global memory order built so far.
#[derive(Clone, Copy)]
struct LocationState {
    /// The head of the list of the location's open reads (source placed, reader not yet).
    first_open: u32,
    /// The latest store to the doubleword in the order so far, or `INITIAL`.
    last_store: Node,
}

/// The part of a global memory order that the search has built so far.
#[derive(Default)]
pub struct Prefix {
    /// The nodes placed in the global memory order so far, first to last.
    order: Vec<Node>,
    /// Each node's index in `order`, or `UNPLACED` or `WAITING`.
    positions: Vec<u32>,
    /// For each store in `order`, indexed by node: the previous store to the same doubleword.
    co_predecessors: Vec<Node>,
    /// The current source of each read, indexed like `Graph::reads`.
    reads: Vec<ReadState>,
    /// The latest store and the unfinished reads of each doubleword.
    locations: Vec<LocationState>,
    /// For each hart, a node such that all the hart's earlier events are in `order`.
    first_unplaced: Vec<Node>,
    /// The open reads (whose source store is in `order`, but whose reader is not), oldest first.
    /// Reads that have since closed are removed lazily.
    opened: VecDeque<u32>,
}

impl Prefix {
    /// Restarts with only the initial state placed. `sources` gives each read's starting candidate.
    pub fn reset(&mut self, graph: &Graph, sources: impl Iterator<Item = u32>) {
        self.order.clear();
        refill(&mut self.positions, graph.nodes.len(), UNPLACED);
        refill(&mut self.co_predecessors, graph.nodes.len(), INITIAL);
        refill(
            &mut self.locations,
            graph.locations,
            LocationState {
                first_open: NONE,
                last_store: INITIAL,
            },
        );
        self.reads.clear();
        self.reads.extend(sources.map(|candidate| ReadState {
            candidate,
            open: false,
            previous: NONE,
            next: NONE,
        }));
        self.first_unplaced.clear();
        self.first_unplaced
            .extend(graph.harts.iter().map(|nodes| nodes.start));

        self.place(graph, INITIAL);
        self.update_readers(graph, INITIAL);
        // Empty the queue of reads to place first. It now holds the reads of initial values, which
        // need no priority because the search did not choose when to place their source.
        self.opened.clear();
    }

    /// The node's index in the global memory order, or `UNPLACED` or `WAITING`.
    pub fn position(&self, node: Node) -> u32 {
        self.positions[node as usize]
    }

    /// Whether `node` is in the part of the global memory order built so far.
    pub fn is_placed(&self, node: Node) -> bool {
        self.position(node) < WAITING
    }

    /// Whether `node` is on the search's stack, waiting for the nodes that must precede it.
    pub fn is_waiting(&self, node: Node) -> bool {
        self.position(node) == WAITING
    }

    /// Marks an unplaced node as being on the search's stack, or as off it.
    pub fn set_waiting(&mut self, node: Node, waiting: bool) {
        self.positions[node as usize] = if waiting { WAITING } else { UNPLACED };
    }

    /// The store that `read` currently takes its value from, as an index into `Graph::candidates`.
    pub fn source(&self, read: u32) -> u32 {
        self.reads[read as usize].candidate
    }

    /// Makes the store of `graph.candidates[candidate]` the one that its read takes its value from.
    pub fn set_source(&mut self, graph: &Graph, candidate: u32) {
        let read = graph.candidate(candidate).read;
        self.reads[read as usize].candidate = candidate;
        self.update(graph, read);
    }

    /// The first open read (source placed, reader not yet) of `location`, or `NONE`.
    pub fn first_open(&self, location: u32) -> u32 {
        self.locations[location as usize].first_open
    }

    /// The entry after `read` in its location's list of open reads (source placed, reader not yet),
    /// or `NONE`.
    pub fn next_open(&self, read: u32) -> u32 {
        self.reads[read as usize].next
    }

    /// The stores in the global memory order so far that write any byte of `read`, newest first.
    pub fn placed_stores_to(&self, graph: &Graph, read: u32) -> impl Iterator<Item = Node> {
        let read = graph.read(read);
        let last = self.locations[read.location as usize].last_store;
        std::iter::successors(Some(last), |&store| {
            Some(self.co_predecessors[store as usize])
        })
        .take_while(|&store| store != INITIAL)
        .filter(|&store| graph.node(store).writes & read.cells != 0)
    }

    /// Appends `node` to the global memory order.
    #[inline]
    pub fn place(&mut self, graph: &Graph, node: Node) {
        self.positions[node as usize] = self.order.len() as u32;
        self.order.push(node);
        let info = graph.node(node);
        if info.writes != 0 {
            let last = &mut self.locations[info.location as usize].last_store;
            self.co_predecessors[node as usize] = std::mem::replace(last, node);
            self.update_readers(graph, node);
        }
        info.reads().for_each(|read| self.update(graph, read));
    }

    /// Rolls the global memory order back to just before `node`, if it holds that node. Returns how
    /// many nodes were removed.
    pub fn truncate_at(&mut self, graph: &Graph, node: Node) -> u64 {
        let mut count = 0;
        while self.is_placed(node)
            && let Some(last) = self.order.pop()
        {
            count += 1;
            self.positions[last as usize] = UNPLACED;
            let info = graph.node(last);
            if info.writes != 0 {
                self.locations[info.location as usize].last_store =
                    self.co_predecessors[last as usize];
                self.update_readers(graph, last);
            }
            info.reads().for_each(|read| self.update(graph, read));
            if let Some(front) = self.first_unplaced.get_mut(info.hart as usize) {
                *front = last.min(*front);
            }
        }

        count
    }

    /// The node to append to the global memory order next. Reads whose source store is already in
    /// the order come first, oldest first, so that a store that was placed too early is noticed
    /// soon. Otherwise the harts advance evenly.
    pub fn next_goal(&mut self, graph: &Graph) -> Option<Node> {
        while let Some(&read) = self.opened.front() {
            if self.reads[read as usize].open {
                return Some(graph.read(read).open_until);
            }
            self.opened.pop_front();
        }
        let mut goal = None;
        for (front, nodes) in self.first_unplaced.iter_mut().zip(&graph.harts) {
            while *front < nodes.end && self.positions[*front as usize] < WAITING {
                *front += 1;
            }
            let (done, length) = (u64::from(*front - nodes.start), nodes.len() as u64);
            if done < length && goal.is_none_or(|(_, least, of)| done * of < least * length) {
                goal = Some((*front, done, length));
            }
        }
        goal.map(|(node, ..)| node)
    }

    /// For each read that may take its value from `store`, updates whether it is open (source
    /// placed, reader not yet).
    fn update_readers(&mut self, graph: &Graph, store: Node) {
        let mut next = graph.node(store).first_candidate;
        while let Some(candidate) = graph.candidates.get(next as usize) {
            self.update(graph, candidate.read);
            next = candidate.next;
        }
    }

    /// Puts `read` into its location's list of open reads if its source is placed and its reader is
    /// not, and otherwise takes it out.
    #[inline]
    fn update(&mut self, graph: &Graph, read: u32) {
        let (info, state) = (graph.read(read), self.reads[read as usize]);
        let source = graph.candidate(state.candidate).store;
        let open = self.is_placed(source) && !self.is_placed(info.open_until);

        if open == state.open {
            return;
        }
        let head = &mut self.locations[info.location as usize].first_open;
        if open {
            self.opened.push_back(read);
            let next = std::mem::replace(head, read);
            self.reads[read as usize] = ReadState {
                open,
                previous: NONE,
                next,
                ..state
            };
            if let Some(next) = self.reads.get_mut(next as usize) {
                next.previous = read;
            }
        } else {
            self.reads[read as usize].open = false;
            match self.reads.get_mut(state.previous as usize) {
                Some(previous) => previous.next = state.next,
                None => *head = state.next,
            }
            if let Some(next) = self.reads.get_mut(state.next as usize) {
                next.previous = state.previous;
            }
        }
    }
}

/// Sets `buffer` to `length` copies of `value`, keeping its allocation.
pub fn refill<T: Clone>(buffer: &mut Vec<T>, length: usize, value: T) {
    buffer.clear();
    buffer.resize(length, value);
}
