//! The ppo edges of rules 4 to 11 and 13, which depend on neither addresses nor values.
//!
//! A fence orders every pair across it, which would take a quadratic number of edges. Instead each
//! hart has two barrier nodes: one precedes all its later reads, the other all its later writes.
//! Ordering an access before the rest of the hart then takes one edge into a new barrier.

use std::ops::Range;

use super::execution::{Access, AccessKind, DependencyKind, Event, Fence};
use super::graph::{Graph, INITIAL, Node, NodeInfo};
use crate::profile::MemoryModel;

/// A node that precedes all later reads, or all later writes, of a hart.
#[derive(Clone, Copy, Default, PartialEq)]
struct Barrier {
    node: Node,
    /// The index of the hart's first read that is not yet ordered before `node`.
    first_unordered_read: usize,
    /// The index of the hart's first write that is not yet ordered before `node`.
    first_unordered_write: usize,
}

/// Adds the edges of one hart, whose events are the nodes from `first` on.
pub fn add_ppo_edges(graph: &mut Graph, events: &[Event], first: Node, model: MemoryModel) {
    let mut hart = HartEdges {
        graph,
        events,
        first,
        before_reads: Barrier::default(),
        before_writes: Barrier::default(),
        last_release: 0,
        last_rcsc: INITIAL,
        last_lr: INITIAL,
    };
    for (index, event) in events.iter().enumerate() {
        match event {
            Event::Access(access) => hart.add_access(index, access, model),
            Event::Fence(fence) => hart.add_fence(index, *fence),
            // Rule 11: control dependencies.
            Event::Branch(sources) => sources
                .iter()
                .for_each(|&on| hart.order_before_later_writes(first + on)),
        }
    }
}

/// The state of a pass over one hart's events in program order.
struct HartEdges<'a> {
    graph: &'a mut Graph,
    events: &'a [Event],
    /// The node of the hart's first event.
    first: Node,
    /// The node that must precede all of the hart's reads from here on.
    before_reads: Barrier,
    /// The node that must precede all of the hart's writes from here on.
    before_writes: Barrier,
    /// The index of the latest release, which follows all accesses before it.
    last_release: usize,
    /// The hart's latest access with an RCsc annotation, or `INITIAL`.
    last_rcsc: Node,
    /// The hart's latest LR, or `INITIAL`.
    last_lr: Node,
}

impl HartEdges<'_> {
    /// Adds the ppo edges into the access at `index`, and records which of the hart's later
    /// accesses must follow it.
    fn add_access(&mut self, index: usize, access: &Access, model: MemoryModel) {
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
            // Rules 9 and 10: address and data dependencies.
            self.graph.add_edge(self.first + dependency.on, node);
            // Rule 13: stores after an address dependency.
            if dependency.kind == DependencyKind::Address {
                self.order_before_later_writes(self.first + dependency.on);
            }
        }
        // Rule 8: an LR and its SC.
        match access.kind {
            AccessKind::LoadReserved => self.last_lr = node,
            AccessKind::StoreConditional => self.graph.add_edge(self.last_lr, node),
            _ => {}
        }
        // Rule 7: RCsc pairs.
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
        // Rule 6: a release follows all earlier accesses.
        if releases || access.releases() {
            self.order_before(node, self.last_release..index, |_| true);
            self.last_release = index;
        }
        // Rule 5: an acquire precedes all later accesses. If it reads, it already follows
        // `before_reads` and can replace that node. If it writes, the same holds for
        // `before_writes`.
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

    /// Adds the edges of rule 4 for the fence at `index`.
    fn add_fence(&mut self, index: usize, fence: Fence) {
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

    /// A new barrier that follows `barrier` and the hart's accesses before `index`: its reads if
    /// `reads` is set, and its writes if `writes` is.
    fn advance(
        &mut self,
        mut barrier: Barrier,
        index: usize,
        (reads, writes): (bool, bool),
    ) -> Barrier {
        if !reads && !writes {
            return barrier;
        }
        let node = self.graph.add_node(NodeInfo::JOIN);
        if reads && writes && barrier.first_unordered_read == barrier.first_unordered_write {
            self.order_before(node, barrier.first_unordered_read..index, |_| true);
            (barrier.first_unordered_read, barrier.first_unordered_write) = (index, index);
        } else {
            if reads {
                self.order_before(node, barrier.first_unordered_read..index, AccessKind::reads);
                barrier.first_unordered_read = index;
            }
            if writes {
                self.order_before(
                    node,
                    barrier.first_unordered_write..index,
                    AccessKind::writes,
                );
                barrier.first_unordered_write = index;
            }
        }
        self.graph.add_edge(barrier.node, node);
        Barrier { node, ..barrier }
    }

    /// Adds an edge to `node` from each access in `span` whose kind is `wanted`.
    fn order_before(
        &mut self,
        node: Node,
        span: Range<usize>,
        wanted: impl Fn(AccessKind) -> bool,
    ) {
        // Add the edges in reverse: the search follows the newest edge first, and is fastest when
        // it visits accesses in program order.
        for index in span.rev() {
            if self.events[index]
                .access()
                .is_some_and(|access| wanted(access.kind))
            {
                self.graph.add_edge(self.first + index as Node, node);
            }
        }
    }

    /// Makes `node` precede all of the hart's writes from here on.
    fn order_before_later_writes(&mut self, node: Node) {
        self.before_writes.node = self.graph.join(self.before_writes.node, node);
    }
}
