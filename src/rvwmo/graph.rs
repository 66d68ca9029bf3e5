//! An execution as the search sees it: nodes, the edges that hold in every global memory order,
//! and for each read the stores that it may have read from.

use std::ops::Range;

/// An index into `Graph::nodes`: an event, the initial state, a final value, or a join (a helper
/// node that orders its predecessors before its successors).
pub type Node = u32;

/// The store that wrote all initial values. It comes before everything.
pub const INITIAL: Node = 0;
/// Ends a linked list, or stands for a missing number.
pub const NONE: u32 = u32::MAX;

/// What one node of the graph accesses, and where its lists of edges and reads start.
#[derive(Clone, Copy)]
pub struct NodeInfo {
    /// The event's hart, or `NONE` for a node that is not an event.
    pub hart: u32,
    /// The doubleword that the node accesses, numbered from 0.
    pub location: u32,
    /// The cells (adjacent bytes that no access splits) that the node writes, as a mask with the
    /// bit of each cell's first byte.
    pub writes: u8,
    /// The part of the mask `writes` that no later store of the node's hart overwrites.
    pub writes_last: u8,
    /// The byte mask of a silent AMO (one that writes the value that it read), whose `writes` is
    /// empty. Zero for other nodes.
    pub silent_writes: u8,
    /// How many of `Graph::reads`, from `first_read` on, belong to the node. An SC shares the reads
    /// of its LR, because the store that the LR read must not be overwritten before the SC.
    pub read_count: u8,
    /// Whether any of the node's reads has ordering edges that depend on which store it reads from.
    pub conditional: bool,
    /// The index in `Graph::reads` of the first of the node's `read_count` reads.
    pub first_read: u32,
    /// The head of the list, in `Graph::edges`, of the edges into the node.
    pub first_edge: u32,
    /// The head of the list, in `Graph::candidates`, of the reads that may read from this store.
    pub first_candidate: u32,
}

impl NodeInfo {
    /// A node that accesses no memory, and only orders its predecessors before its successors.
    pub const JOIN: Self = Self {
        hart: NONE,
        location: NONE,
        writes: 0,
        writes_last: 0,
        silent_writes: 0,
        read_count: 0,
        conditional: false,
        first_read: 0,
        first_edge: NONE,
        first_candidate: NONE,
    };

    /// The node's reads, as indices into `Graph::reads`.
    pub fn reads(&self) -> Range<u32> {
        self.first_read..self.first_read + u32::from(self.read_count)
    }
}

/// An entry in a node's list of the nodes that come before it.
#[derive(Clone, Copy)]
pub struct Edge {
    /// The node that comes before the list's owner.
    pub from: Node,
    /// The index of the list's next entry, or `NONE`.
    pub next: u32,
}

/// The part of a load whose bytes all come from the same store.
#[derive(Clone)]
pub struct Read {
    /// The node that reads: a load, AMO or LR, or a final value of memory.
    pub reader: Node,
    /// The node before which no other hart may overwrite the store that was read: the reader itself
    /// or, for an LR, its SC.
    pub open_until: Node,
    /// The doubleword that is read, numbered from 0.
    pub location: u32,
    /// The bytes read. The mask has one bit per cell (adjacent bytes that no access splits): that
    /// of the cell's first byte.
    pub cells: u8,
    /// The read's possible sources, as indices into `Graph::candidates`.
    pub candidates: Range<u32>,
    /// The stores that must be the read's source or precede it in coherence order, as a range of
    /// `Graph::prior_stores`. Empty for a read with one candidate, which gets plain edges instead.
    pub prior_stores: Range<u32>,
    /// The head of a list in `Graph::read_links`, for ppo rule 2: the hart's previous reads of
    /// these cells with no store between. A pair is listed only if one of the two has several
    /// candidates, or a silent AMO may come between them.
    pub first_earlier: u32,
    /// The head of the opposite list to `first_earlier`: the hart's next reads of these cells.
    pub first_later: u32,
}

impl Read {
    /// Whether more than one store could be the read's source.
    pub fn is_ambiguous(&self) -> bool {
        self.candidates.len() > 1
    }
}

/// A store that a read may have read from.
#[derive(Clone, Copy)]
pub struct Candidate {
    /// The read, as an index into `Graph::reads`.
    pub read: u32,
    /// The store that the read may have taken its value from.
    pub store: Node,
    /// The node that must precede the reader if it reads from `store`. That is `store` itself,
    /// unless the store can be forwarded to the reader.
    pub predecessor: Node,
    /// The index in `Graph::candidates` of the next entry with the same `store`, or `NONE`.
    pub next: u32,
}

/// An entry in a linked list of reads.
#[derive(Clone, Copy)]
pub struct ReadLink {
    /// The read, as an index into `Graph::reads`.
    pub read: u32,
    /// The index in `Graph::read_links` of the list's next entry, or `NONE`.
    pub next: u32,
}

/// An execution's nodes, their fixed ordering edges, and the possible sources of each read.
#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<NodeInfo>,
    /// Each hart's nodes, one for each event.
    pub harts: Vec<Range<Node>>,
    /// The nodes that stand for memory's final values, each as a read that comes after all stores.
    pub final_reads: Vec<Node>,
    /// The number of doublewords that the execution touches.
    pub locations: usize,
    /// The entries of all the nodes' linked lists of incoming edges.
    pub edges: Vec<Edge>,
    /// The reads of all nodes. A load whose bytes may come from different stores has several.
    pub reads: Vec<Read>,
    /// Each pair of a read and a store that it may have read from, grouped by read.
    pub candidates: Vec<Candidate>,
    /// The storage for `Read::prior_stores`: the stores that are a read's source, or precede it in
    /// coherence order.
    pub prior_stores: Vec<Node>,
    /// The entries of the linked lists that join a hart's successive reads of the same bytes.
    pub read_links: Vec<ReadLink>,
}

impl Graph {
    /// Empties the graph, except for the node `INITIAL`.
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.nodes.push(NodeInfo::JOIN);
        self.harts.clear();
        self.final_reads.clear();
        self.edges.clear();
        self.reads.clear();
        self.candidates.clear();
        self.prior_stores.clear();
        self.read_links.clear();
    }

    pub fn node(&self, node: Node) -> &NodeInfo {
        &self.nodes[node as usize]
    }

    /// The entry of `reads` at this index.
    pub fn read(&self, read: u32) -> &Read {
        &self.reads[read as usize]
    }

    /// The entry of `candidates` at this index: a read, and a store that it may have read from.
    pub fn candidate(&self, candidate: u32) -> &Candidate {
        &self.candidates[candidate as usize]
    }

    pub fn add_node(&mut self, info: NodeInfo) -> Node {
        self.nodes.push(info);
        (self.nodes.len() - 1) as Node
    }

    /// Makes `from` precede `to` in every global memory order. Edges from `INITIAL` are implied.
    #[inline]
    pub fn add_edge(&mut self, from: Node, to: Node) {
        if from != INITIAL {
            let head = &mut self.nodes[to as usize].first_edge;
            let next = std::mem::replace(head, self.edges.len() as u32);
            self.edges.push(Edge { from, next });
        }
    }

    /// A node that comes after both `a` and `b`.
    pub fn join(&mut self, a: Node, b: Node) -> Node {
        if a == INITIAL || a == b {
            return b;
        }
        let join = self.add_node(NodeInfo::JOIN);
        self.add_edge(a, join);
        self.add_edge(b, join);
        join
    }

    /// Estimates how far apart in time a candidate's store and its read ran: the difference of
    /// their positions in their harts' programs, each taken as a fraction of that program's length.
    pub fn distance(&self, candidate: u32) -> u64 {
        /// The fixed-point number that stands for the whole length of a hart's program.
        const FULL_LENGTH: u64 = 1 << 24;
        let progress = |node: Node| match self.harts.get(self.node(node).hart as usize) {
            Some(nodes) => u64::from(node - nodes.start) * FULL_LENGTH / nodes.len() as u64,
            None if node == INITIAL => 0,
            None => FULL_LENGTH,
        };
        let candidate = self.candidate(candidate);
        progress(self.read(candidate.read).reader).abs_diff(progress(candidate.store))
    }

    /// The stores that must be the source of `read`, or precede that source in coherence order.
    pub fn prior_stores(&self, read: &Read) -> &[Node] {
        &self.prior_stores[read.prior_stores.start as usize..read.prior_stores.end as usize]
    }

    /// The reads in the linked list that starts at `first`.
    pub fn read_links(&self, first: u32) -> impl Iterator<Item = u32> {
        let entry = |index: u32| self.read_links.get(index as usize);
        std::iter::successors(entry(first), move |link| entry(link.next)).map(|link| link.read)
    }
}

/// Puts `from` at the front of the linked list that starts at `head`.
#[inline]
pub fn push_link(links: &mut Vec<Edge>, head: &mut u32, from: Node) {
    let next = std::mem::replace(head, links.len() as u32);
    links.push(Edge { from, next });
}

/// The nodes of the linked list that starts at `first`.
#[inline]
pub fn linked_nodes(links: &[Edge], first: u32) -> impl Iterator<Item = Node> {
    std::iter::successors(links.get(first as usize), |link| {
        links.get(link.next as usize)
    })
    .map(|link| link.from)
}
