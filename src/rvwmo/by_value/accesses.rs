//! An execution indexed for the search by value: its ordering edges, and its accesses by word and
//! by value.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::profile::MemoryModel;
use crate::rvwmo::execution::{Access, AccessKind, DependencyKind, Event, Execution};
use crate::rvwmo::graph::{Graph, INITIAL, NONE, Node, NodeInfo};
use crate::rvwmo::ppo_edges::add_ppo_edges;

/// What a node (an event) does to memory. Its word and values are given as indices into the tables
/// of [`Accesses`], or as `NONE`.
#[derive(Clone, Copy)]
pub struct Effect {
    /// The word accessed, as an index into `Accesses::words`.
    pub word: u32,
    /// The value read, as an index into `Accesses::values`. `NONE` if no known value is read.
    pub read: u32,
    /// The value written, as an index into `Accesses::values`. `NONE` if nothing is written, and
    /// for a silent AMO (one that writes the value that it read).
    pub written: u32,
    /// For a load, its hart's latest store to the word, if the load may take its value from there.
    pub forwarded: Node,
    /// For a store, the two queues (lists of stores in program order) that it is in: its hart's
    /// stores to this word, and its hart's stores of this value to this word.
    pub queues: [u32; 2],
    /// For a store, the next store in each of its two `queues` (lists of its hart's stores in
    /// program order), or `NONE`.
    pub next: [Node; 2],
    /// For a lock acquire, another hart's release that is known to precede it, or else `INITIAL`.
    pub handover: Node,
}

impl Effect {
    /// The effect of a node that does not access memory, such as a fence.
    const NOTHING: Self = Self {
        word: NONE,
        read: NONE,
        written: NONE,
        forwarded: INITIAL,
        queues: [NONE; 2],
        next: [NONE; 2],
        handover: INITIAL,
    };

    /// Whether the node is a store, or an AMO that is not silent (does not write what it read).
    pub fn is_store(&self) -> bool {
        self.written != NONE
    }
}

/// A memory location that the execution accesses.
pub struct Word {
    pub address: u64,
    /// The word's initial value, as an index into `Accesses::values`.
    pub initial: u32,
    /// For each hart that stores to the word, the number of the queue that lists those stores.
    pub queues: SmallVec<[u32; 2]>,
}

/// One value of one word.
#[derive(Default)]
pub struct Value {
    /// For each hart that stores this value, the number of the queue that lists those stores.
    pub queues: SmallVec<[u32; 2]>,
    /// For each hart that reads this value, the last such read in its program order.
    pub last_readers: SmallVec<[Node; 2]>,
    /// Whether the word must hold this value at the end of the execution.
    pub is_final: bool,
}

/// An execution's accesses, indexed by word and by value, with the edges that order them.
#[derive(Default)]
pub struct Accesses {
    /// The search by value uses only the graph's nodes and edges, not its reads or candidates.
    pub graph: Graph,
    /// What each node does to memory, indexed by node.
    pub effects: Vec<Effect>,
    /// Each memory location that the execution accesses.
    pub words: Vec<Word>,
    /// Each distinct pair of a word and a value that it starts with, ends with or is accessed with.
    pub values: Vec<Value>,
    /// The first store of each queue. A queue lists one hart's stores to one word, or those of one
    /// value to it. Ppo rule 1 keeps such stores in program order.
    pub queue_starts: Vec<Node>,
    /// The values that memory must end with, as indices into `words` and `values`.
    pub final_values: Vec<(u32, u32)>,
    /// Whether an edge orders two loads that ppo rule 2 would let swap. If so, a failed search does
    /// not prove the execution forbidden.
    pub has_extra_edges: bool,
}

/// What the hart being scanned has done to a word so far.
#[derive(Default)]
struct WordHistory {
    /// The hart's latest store or AMO to the word, silent AMOs included.
    last_write: Node,
    /// The hart's loads of the word since `last_write`.
    loads: SmallVec<[Node; 2]>,
    /// The latest of `loads` whose value is known.
    last_known_load: Node,
}

/// The tables needed only while `Accesses` is being built from an execution.
struct Builder<'a> {
    /// The harts' memory accesses, fences and dependencies that the checker judges.
    execution: &'a Execution,
    /// The index being built.
    accesses: Accesses,
    /// The index in `Accesses::words` of each word, keyed by its address.
    word_numbers: FxHashMap<u64, u32>,
    /// The index in `Accesses::values` of each value, keyed by its word's index and its bits.
    value_numbers: FxHashMap<(u32, u64), u32>,
    /// The last store so far of each queue (list of one hart's stores to one word).
    queue_ends: Vec<Node>,
}

impl Accesses {
    /// Indexes an execution whose accesses all have the same size. `None` if it has an LR or SC, or
    /// a read whose value is known only in part.
    pub fn new(execution: &Execution, model: MemoryModel) -> Option<Self> {
        let is_supported = |access: &Access| {
            matches!(
                access.kind,
                AccessKind::Load | AccessKind::Store | AccessKind::Amo
            ) && [0, access.byte_mask()].contains(&access.known_mask())
        };
        if !execution.accesses().all(|(_, access)| is_supported(access)) {
            return None;
        }
        let mut builder = Builder {
            execution,
            accesses: Self::default(),
            word_numbers: FxHashMap::default(),
            value_numbers: FxHashMap::default(),
            queue_ends: Vec::new(),
        };
        builder.accesses.graph.clear();
        for (hart, events) in execution.harts.iter().enumerate() {
            add_nodes(&mut builder.accesses.graph, hart, events.len());
        }
        let nodes = builder.accesses.graph.nodes.len();
        builder.accesses.effects = vec![Effect::NOTHING; nodes];
        for (hart, events) in execution.harts.iter().enumerate() {
            let first = builder.accesses.graph.harts[hart].start;
            builder.add_hart(events, first);
            add_ppo_edges(&mut builder.accesses.graph, events, first, model);
        }
        for bytes in &execution.final_values {
            let word = builder.word(bytes.address, bytes.size);
            let value = builder.value(word, bytes.value & u64::MAX >> (64 - 8 * bytes.size));
            builder.accesses.values[value as usize].is_final = true;
            builder.accesses.final_values.push((word, value));
        }
        let mut accesses = builder.accesses;
        // Edges between loads are extra only under RVWMO: TSO and SC keep all loads in order.
        accesses.has_extra_edges &= model == MemoryModel::Rvwmo;
        (accesses.effects).resize(accesses.graph.nodes.len(), Effect::NOTHING);
        Some(accesses)
    }

    /// What `node` does to memory.
    pub fn effect(&self, node: Node) -> &Effect {
        &self.effects[node as usize]
    }

    /// The store that `node` read from, if only one store fits the value and it is another hart's.
    pub fn only_source(&self, node: Node) -> Option<Node> {
        let effect = self.effect(node);
        let [queue] = self.values.get(effect.read as usize)?.queues[..] else {
            return None;
        };
        let store = self.queue_starts[queue as usize];
        let is_only = self.effect(store).next[1] == NONE
            && self.words[effect.word as usize].initial != effect.read;
        (is_only && self.graph.node(store).hart != self.graph.node(node).hart).then_some(store)
    }
}

/// Adds a node with no edges for each of the `event_count` events of `hart`.
fn add_nodes(graph: &mut Graph, hart: usize, event_count: usize) {
    let first = graph.nodes.len() as Node;
    let info = NodeInfo {
        hart: hart as u32,
        ..NodeInfo::JOIN
    };
    graph.nodes.resize(first as usize + event_count, info);
    graph.harts.push(first..first + event_count as Node);
}

impl Builder<'_> {
    /// The index of the word at `address`, which is added if it is new.
    fn word(&mut self, address: u64, size: u8) -> u32 {
        let count = self.accesses.words.len() as u32;
        let word = *self.word_numbers.entry(address).or_insert(count);
        if word == count {
            let initial = self.value(word, self.execution.initial_value(address, size));
            let queues = SmallVec::new();
            self.accesses.words.push(Word {
                address,
                initial,
                queues,
            });
        }
        word
    }

    /// The index of this value of `word`, which is added if it is new.
    fn value(&mut self, word: u32, value: u64) -> u32 {
        *self.value_numbers.entry((word, value)).or_insert_with(|| {
            self.accesses.values.push(Value::default());
            (self.accesses.values.len() - 1) as u32
        })
    }

    /// Indexes one hart's accesses, and adds the edges between those to the same word. `first` is
    /// the node of its first event.
    fn add_hart(&mut self, events: &[Event], first: Node) {
        let mut histories: FxHashMap<u32, WordHistory> = FxHashMap::default();
        let access_at = |node: Node| events.get(node.checked_sub(first)? as usize)?.access();
        for (node, event) in (first..).zip(events) {
            let Event::Access(access) = event else {
                continue;
            };
            let word = self.word(access.address, access.size);
            let history = histories.entry(word).or_default();
            self.accesses.effects[node as usize].word = word;
            if let Some(value) = access.known_value() {
                self.add_read(node, word, value, first);
            }
            if access.kind.writes() {
                // Ppo rule 1: a store follows its hart's earlier accesses to the same word.
                let earlier = std::mem::take(history);
                for from in earlier.loads.into_iter().chain([earlier.last_write]) {
                    self.accesses.graph.add_edge(from, node);
                }
                history.last_write = node;
                if !access.is_silent_amo() {
                    self.add_store(node, word, access.written_value(), first);
                }
                continue;
            }
            history.loads.push(node);
            if access.known_value().is_none() {
                continue;
            }
            let previous = std::mem::replace(&mut history.last_known_load, node);
            self.accesses.graph.add_edge(previous, node);
            self.accesses.has_extra_edges |= access_at(previous)
                .is_some_and(|earlier| may_need_to_overtake(earlier, previous - first, access));
            match access_at(history.last_write) {
                // The load may be forwarded from this store, so by ppo rule 12 it follows the
                // store's dependencies. If it is not forwarded, it follows the store itself.
                Some(store)
                    if store.kind == AccessKind::Store
                        && Some(store.written_value()) == access.known_value() =>
                {
                    self.accesses.effects[node as usize].forwarded = history.last_write;
                    let dependencies = store.dependencies.iter();
                    for dependency in dependencies.filter(|it| it.kind != DependencyKind::Time) {
                        self.accesses.graph.add_edge(first + dependency.on, node);
                    }
                }
                // The load follows its hart's last write: by ppo rule 3 if it read an AMO, or else
                // because it read a store that is later in coherence order.
                _ => self.accesses.graph.add_edge(history.last_write, node),
            }
        }
    }

    /// Records that `node` read `value` from `word`, as its hart's last reader of that value so
    /// far.
    fn add_read(&mut self, node: Node, word: u32, value: u64, first_of_hart: Node) {
        let value = self.value(word, value);
        self.accesses.effects[node as usize].read = value;
        let readers = &mut self.accesses.values[value as usize].last_readers;
        match readers.last_mut() {
            Some(last) if *last >= first_of_hart => *last = node,
            _ => readers.push(node),
        }
    }

    /// Records that `node` wrote `value` to `word`, and appends it to its hart's lists of the
    /// stores to that word and of that value.
    fn add_store(&mut self, node: Node, word: u32, value: u64, first_of_hart: Node) {
        let value = self.value(word, value);
        let Accesses {
            effects,
            words,
            values,
            queue_starts,
            ..
        } = &mut self.accesses;
        effects[node as usize].written = value;
        let lists = [
            &mut words[word as usize].queues,
            &mut values[value as usize].queues,
        ];
        for (kind, queues) in lists.into_iter().enumerate() {
            let own = (queues.last().copied())
                .filter(|&queue| queue_starts[queue as usize] >= first_of_hart);
            if let Some(queue) = own {
                let previous = std::mem::replace(&mut self.queue_ends[queue as usize], node);
                effects[previous as usize].next[kind] = node;
            } else {
                queues.push(queue_starts.len() as u32);
                queue_starts.push(node);
                self.queue_ends.push(node);
            }
            effects[node as usize].queues[kind] = queues[queues.len() - 1];
        }
    }
}

/// Whether the execution might be legal only if the load `later` overtakes `earlier`, the previous
/// load of its word. Ppo rule 2 allows that if both read the same store. It matters only if
/// `earlier` waits for something that `later` does not: otherwise both could run early.
fn may_need_to_overtake(earlier: &Access, earlier_index: u32, later: &Access) -> bool {
    let waits_for = |on: u32| later.dependencies.iter().any(|it| it.on == on);
    let waits_for_more = earlier.release
        || earlier.is_rcsc()
        || !earlier.dependencies.iter().all(|it| waits_for(it.on));
    earlier.known_value() == later.known_value() && waits_for_more && !waits_for(earlier_index)
}
