//! An execution as the search sees it: nodes, the edges that hold in every global memory order,
//! and for each read the stores that it may have read from.

use std::ops::Range;

/// An event, the initial state, a final value, or a join that only passes order on.
pub type Node = u32;

/// The store that wrote all initial values. It comes before everything.
pub const INITIAL: Node = 0;
/// Ends a linked list, or stands for a missing number.
pub const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct NodeInfo {
    /// `NONE` for a node that is no event.
    pub hart: u32,
    /// The doubleword, numbered from 0.
    pub location: u32,
    /// The cells that it writes. A cell is a run of bytes that no access splits; sets of cells
    /// are masks with the bit of each cell's first lane.
    pub writes: u8,
    /// The cells that it writes and that no later store of its hart does.
    pub writes_last: u8,
    /// The lanes of a silent AMO, which `writes` nothing.
    pub rewrites: u8,
    /// How many of `Graph::reads`, from `first_read` on, are its own. An SC shares
    /// those of its LR, which stay open until it is placed.
    pub read_count: u8,
    /// Whether any of its reads has edges that depend on a choice of source.
    pub conditional: bool,
    pub first_read: u32,
    pub first_edge: u32,
    /// The list of the candidates that name this store.
    pub first_candidate: u32,
}

impl NodeInfo {
    pub const JOIN: Self = Self {
        hart: NONE,
        location: NONE,
        writes: 0,
        writes_last: 0,
        rewrites: 0,
        read_count: 0,
        conditional: false,
        first_read: 0,
        first_edge: NONE,
        first_candidate: NONE,
    };

    pub fn reads(&self) -> Range<u32> {
        self.first_read..self.first_read + u32::from(self.read_count)
    }
}

/// An entry in a node's list of the nodes that come before it.
#[derive(Clone, Copy)]
pub struct Edge {
    pub from: Node,
    pub next: u32,
}

/// Cells of one load that all come from one store.
#[derive(Clone)]
pub struct Read {
    pub reader: Node,
    /// No other hart may overwrite the source before this node: the reader, or an LR's SC.
    pub until: Node,
    pub location: u32,
    pub cells: u8,
    pub candidates: Range<u32>,
    /// In `Graph::shadows`: stores that are either the source or older than it.
    /// Empty with a single candidate, where they become plain edges.
    pub shadows: Range<u32>,
    /// Lists in `Graph::neighbours`: the hart's previous and next reads of these cells with no
    /// store between (rule 2), where one of the two has several candidates or a silent AMO may part them.
    pub first_earlier: u32,
    pub first_later: u32,
}

impl Read {
    pub fn is_ambiguous(&self) -> bool {
        self.candidates.len() > 1
    }
}

/// A store that a read may have read from.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub read: u32,
    pub store: Node,
    /// What must then come before the reader: the store, unless it can be forwarded.
    pub gate: Node,
    /// The next candidate that names the same store.
    pub next: u32,
}

#[derive(Clone, Copy)]
pub struct Neighbour {
    pub read: u32,
    pub next: u32,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<NodeInfo>,
    /// Each hart's nodes, one an event.
    pub harts: Vec<Range<Node>>,
    /// The nodes that read the final values.
    pub finals: Vec<Node>,
    pub locations: usize,
    pub edges: Vec<Edge>,
    pub reads: Vec<Read>,
    pub candidates: Vec<Candidate>,
    pub shadows: Vec<Node>,
    pub neighbours: Vec<Neighbour>,
}

impl Graph {
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.nodes.push(NodeInfo::JOIN);
        self.harts.clear();
        self.finals.clear();
        self.edges.clear();
        self.reads.clear();
        self.candidates.clear();
        self.shadows.clear();
        self.neighbours.clear();
    }

    pub fn node(&self, node: Node) -> &NodeInfo {
        &self.nodes[node as usize]
    }

    pub fn read(&self, read: u32) -> &Read {
        &self.reads[read as usize]
    }

    pub fn candidate(&self, candidate: u32) -> &Candidate {
        &self.candidates[candidate as usize]
    }

    pub fn add_node(&mut self, info: NodeInfo) -> Node {
        self.nodes.push(info);
        (self.nodes.len() - 1) as Node
    }

    #[inline]
    pub fn add_edge(&mut self, from: Node, to: Node) {
        if from != INITIAL {
            let head = &mut self.nodes[to as usize].first_edge;
            let next = std::mem::replace(head, self.edges.len() as u32);
            self.edges.push(Edge { from, next });
        }
    }

    /// A node that comes after both.
    pub fn join(&mut self, a: Node, b: Node) -> Node {
        if a == INITIAL || a == b {
            return b;
        }
        let join = self.add_node(NodeInfo::JOIN);
        self.add_edge(a, join);
        self.add_edge(b, join);
        join
    }

    pub fn shadows(&self, read: &Read) -> &[Node] {
        &self.shadows[read.shadows.start as usize..read.shadows.end as usize]
    }

    /// The reads in the list of neighbours that starts at `first`.
    pub fn neighbours(&self, first: u32) -> impl Iterator<Item = u32> {
        let entry = |index: u32| self.neighbours.get(index as usize);
        std::iter::successors(entry(first), move |link| entry(link.next)).map(|link| link.read)
    }
}
