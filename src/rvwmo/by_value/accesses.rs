//! An execution as the search by value sees it: its edges, and its accesses by word and by value.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::profile::MemoryModel;
use crate::rvwmo::execution::{Access, AccessKind, DependencyKind, Event, Execution};
use crate::rvwmo::graph::{Graph, INITIAL, NONE, Node, NodeInfo};
use crate::rvwmo::ppo_edges::add_ppo_edges;

/// What a node does to memory. Words and values are indices into [`Accesses`], or `NONE`.
#[derive(Clone, Copy)]
pub struct Effect {
    pub word: u32,
    pub read: u32,
    /// `NONE` for a silent AMO too.
    pub written: u32,
    /// For a load, its hart's latest store to the word, if the load may take its value from there.
    pub forwarded: Node,
    /// For a store, its hart's two queues: of the stores to the word, and of those of the value.
    pub queues: [u32; 2],
    /// The store after it in each of these queues.
    pub next: [Node; 2],
    /// For an acquire, a release of another hart that is known to precede it.
    pub handover: Node,
}

impl Effect {
    const NOTHING: Self = Self {
        word: NONE,
        read: NONE,
        written: NONE,
        forwarded: INITIAL,
        queues: [NONE; 2],
        next: [NONE; 2],
        handover: INITIAL,
    };

    pub fn is_store(&self) -> bool {
        self.written != NONE
    }
}

pub struct Word {
    pub address: u64,
    pub initial: u32,
    /// The queue of each hart that stores to the word.
    pub queues: SmallVec<[u32; 2]>,
}

/// One value of one word.
#[derive(Default)]
pub struct Value {
    /// The queue of each hart that stores the value.
    pub queues: SmallVec<[u32; 2]>,
    /// Each hart's last read of the value.
    pub last_readers: SmallVec<[Node; 2]>,
    pub is_final: bool,
}

#[derive(Default)]
pub struct Accesses {
    /// Only its nodes and edges are used.
    pub graph: Graph,
    pub effects: Vec<Effect>,
    pub words: Vec<Word>,
    pub values: Vec<Value>,
    /// The first store of each queue. A queue's stores are placed in order, by ppo rule 1.
    pub queue_starts: Vec<Node>,
    /// Each final value, with its word.
    pub final_values: Vec<(u32, u32)>,
    /// Whether some edge between two loads may exclude every legal order.
    pub has_extra_edges: bool,
}

/// What the hart being scanned has done to a word so far.
#[derive(Default)]
struct History {
    /// Its latest store or AMO, silent or not.
    last_write: Node,
    /// Its loads since then, and the latest of them whose value is known.
    loads: SmallVec<[Node; 2]>,
    last_known_load: Node,
}

struct Builder<'a> {
    execution: &'a Execution,
    accesses: Accesses,
    word_numbers: FxHashMap<u64, u32>,
    value_numbers: FxHashMap<(u32, u64), u32>,
    queue_ends: Vec<Node>,
}

impl Accesses {
    /// The execution's accesses must have one size. `None` if it has an LR or SC, or a read that
    /// is known only in part.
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
        // The stronger models keep all loads in order.
        accesses.has_extra_edges &= model == MemoryModel::Rvwmo;
        (accesses.effects).resize(accesses.graph.nodes.len(), Effect::NOTHING);
        Some(accesses)
    }

    pub fn effect(&self, node: Node) -> &Effect {
        &self.effects[node as usize]
    }

    /// The one store that `node` can have read, if there is just one and it is another hart's.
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

fn add_nodes(graph: &mut Graph, hart: usize, events: usize) {
    let first = graph.nodes.len() as Node;
    let info = NodeInfo {
        hart: hart as u32,
        ..NodeInfo::JOIN
    };
    graph.nodes.resize(first as usize + events, info);
    graph.harts.push(first..first + events as Node);
}

impl Builder<'_> {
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

    fn value(&mut self, word: u32, value: u64) -> u32 {
        *self.value_numbers.entry((word, value)).or_insert_with(|| {
            self.accesses.values.push(Value::default());
            (self.accesses.values.len() - 1) as u32
        })
    }

    fn add_hart(&mut self, events: &[Event], first: Node) {
        let mut histories: FxHashMap<u32, History> = FxHashMap::default();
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
                // Ppo rule 1.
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
                .is_some_and(|earlier| could_be_passed(earlier, previous - first, access));
            match access_at(history.last_write) {
                // Ppo rule 12. If the load is not forwarded, it follows the store itself.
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
                // Ppo rule 3, or the load read a store that is co-after its hart's.
                _ => self.accesses.graph.add_edge(history.last_write, node),
            }
        }
    }

    fn add_read(&mut self, node: Node, word: u32, value: u64, first_of_hart: Node) {
        let value = self.value(word, value);
        self.accesses.effects[node as usize].read = value;
        let readers = &mut self.accesses.values[value as usize].last_readers;
        match readers.last_mut() {
            Some(last) if *last >= first_of_hart => *last = node,
            _ => readers.push(node),
        }
    }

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

/// Whether some execution is legal only with `later` before `earlier`, the previous load of its
/// word. Rule 2 allows that order if both read one store. But `earlier` could then move up to just
/// before `later`, unless it waits for something that `later` does not.
fn could_be_passed(earlier: &Access, earlier_index: u32, later: &Access) -> bool {
    let waits_for = |on: u32| later.dependencies.iter().any(|it| it.on == on);
    let waits_for_more = earlier.release
        || earlier.is_rcsc()
        || !earlier.dependencies.iter().all(|it| waits_for(it.on));
    earlier.known_value() == later.known_value() && waits_for_more && !waits_for(earlier_index)
}
