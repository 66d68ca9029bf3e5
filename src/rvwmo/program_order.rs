//! The edges of rules 4 to 11 and 13, which depend on neither addresses nor values.
//!
//! A fence orders every pair across it, which would take a quadratic number of edges. Instead each
//! hart has two gates, nodes that precede all its later reads and all its later writes, and
//! ordering an access before the rest of the hart is one edge into a new gate.

use super::execution::{Access, Event, Fence, Kind, Through};
use super::graph::{Graph, INITIAL, Node, NodeInfo};
use crate::profile::MemoryModel;

/// One of a hart's two gates.
#[derive(Clone, Copy, Default, PartialEq)]
struct Gate {
    node: Node,
    /// The reads and the writes before these indices already precede `node`.
    reads_from: usize,
    writes_from: usize,
}

pub fn add_edges(graph: &mut Graph, events: &[Event], first: Node, model: MemoryModel) {
    let mut hart = Hart {
        graph,
        events,
        first,
        before_reads: Gate::default(),
        before_writes: Gate::default(),
        released_from: 0,
        last_rcsc: INITIAL,
        last_reserved: INITIAL,
    };
    for (index, event) in events.iter().enumerate() {
        match event {
            Event::Access(access) => hart.access(index, access, model),
            Event::Fence(fence) => hart.fence(index, *fence),
            // Rule 11.
            Event::Branch(sources) => sources.iter().for_each(|&on| hart.hold_writes(first + on)),
        }
    }
}

struct Hart<'a> {
    graph: &'a mut Graph,
    events: &'a [Event],
    first: Node,
    before_reads: Gate,
    before_writes: Gate,
    /// The index of the latest release, which follows all accesses before it.
    released_from: usize,
    last_rcsc: Node,
    last_reserved: Node,
}

impl Hart<'_> {
    fn access(&mut self, index: usize, access: &Access, model: MemoryModel) {
        let node = self.first + index as Node;
        let (reads, writes) = (access.kind.reads(), access.kind.writes());
        if reads {
            self.graph.add_edge(self.before_reads.node, node);
        }
        if writes {
            self.graph.add_edge(self.before_writes.node, node);
        }
        for dependency in &access.dependencies {
            debug_assert!((dependency.on as usize) < index);
            // Rules 9 and 10.
            self.graph.add_edge(self.first + dependency.on, node);
            // Rule 13.
            if dependency.through == Through::Address {
                self.hold_writes(self.first + dependency.on);
            }
        }
        // Rule 8.
        match access.kind {
            Kind::LoadReserved => self.last_reserved = node,
            Kind::StoreConditional => self.graph.add_edge(self.last_reserved, node),
            _ => {}
        }
        // Rule 7.
        if access.is_rcsc() {
            self.graph
                .add_edge(std::mem::replace(&mut self.last_rcsc, node), node);
        }
        // TSO makes every read an acquire and every write a release. SC makes everything an acquire.
        let (acquires, releases) = match model {
            MemoryModel::Rvwmo => (false, false),
            MemoryModel::Tso => (reads, writes),
            MemoryModel::Sc => (true, false),
        };
        // Rule 6.
        if releases || access.releases() {
            self.order_before(node, self.released_from..index, |_| true);
            self.released_from = index;
        }
        // Rule 5. The access already follows the gate of its own sort, so it can replace it.
        if acquires || access.acquires() {
            let (old_reads, old_writes) = (self.before_reads.node, self.before_writes.node);
            let shared = old_reads == old_writes;
            self.before_reads.node = if reads || shared {
                node
            } else {
                self.graph.join(old_reads, node)
            };
            self.before_writes.node = if writes || shared {
                node
            } else {
                self.graph.join(old_writes, node)
            };
        }
    }

    /// Rule 4.
    fn fence(&mut self, index: usize, fence: Fence) {
        let for_reads = (fence.read_read, fence.write_read);
        let for_writes = (fence.read_write, fence.write_write);
        let shared = for_reads == for_writes && self.before_reads == self.before_writes;
        self.before_reads = self.advance(self.before_reads, index, for_reads);
        self.before_writes = if shared || fence == Fence::FULL {
            self.before_reads
        } else {
            self.advance(self.before_writes, index, for_writes)
        };
    }

    /// A gate that follows `gate`, and the reads or the writes before `index`, or both.
    fn advance(&mut self, mut gate: Gate, index: usize, (reads, writes): (bool, bool)) -> Gate {
        if !reads && !writes {
            return gate;
        }
        let node = self.graph.add_node(NodeInfo::JOIN);
        if reads && writes && gate.reads_from == gate.writes_from {
            self.order_before(node, gate.reads_from..index, |_| true);
            (gate.reads_from, gate.writes_from) = (index, index);
        } else {
            if reads {
                self.order_before(node, gate.reads_from..index, Kind::reads);
                gate.reads_from = index;
            }
            if writes {
                self.order_before(node, gate.writes_from..index, Kind::writes);
                gate.writes_from = index;
            }
        }
        self.graph.add_edge(gate.node, node);
        Gate { node, ..gate }
    }

    fn order_before(
        &mut self,
        node: Node,
        span: std::ops::Range<usize>,
        wanted: impl Fn(Kind) -> bool,
    ) {
        // The search takes the edge added last first, and does best in program order.
        for index in span.rev() {
            if self.events[index]
                .access()
                .is_some_and(|access| wanted(access.kind))
            {
                self.graph.add_edge(self.first + index as Node, node);
            }
        }
    }

    fn hold_writes(&mut self, behind: Node) {
        self.before_writes.node = self.graph.join(self.before_writes.node, behind);
    }
}
