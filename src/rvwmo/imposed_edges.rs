//! The edges that the solver's current assignment adds to the graph.

use super::graph::{Graph, NONE, Node};
use super::prefix::refill;

/// An ordering edge that holds only under the SAT solver's current assignment.
struct ImposedEdge {
    from: Node,
    to: Node,
    /// The index of the next edge in the linked list of the edges into `to`, or `NONE`.
    next: u32,
    /// The index, in the solver's trail, of the literal that imposes the edge.
    trail_index: u32,
}

/// The ordering edges that the SAT solver's current assignment adds to the graph. They form a stack
/// that grows and shrinks with the solver's trail.
#[derive(Default)]
pub struct ImposedEdges {
    edges: Vec<ImposedEdge>,
    /// For each node, the head of the list of the edges into it.
    heads: Vec<u32>,
}

impl ImposedEdges {
    /// Removes all edges, to start a search of `graph`.
    pub fn reset(&mut self, graph: &Graph) {
        self.edges.clear();
        refill(&mut self.heads, graph.nodes.len(), NONE);
    }

    /// Adds an edge that holds while the literal at `trail_index` stays on the solver's trail.
    #[inline]
    pub fn add(&mut self, from: Node, to: Node, trail_index: usize) {
        let next = std::mem::replace(&mut self.heads[to as usize], self.edges.len() as u32);
        self.edges.push(ImposedEdge {
            from,
            to,
            next,
            trail_index: trail_index as u32,
        });
    }

    /// Keeps only the edges of the first `trail_length` literals of the trail.
    #[inline]
    pub fn truncate(&mut self, trail_length: usize) {
        while let Some(stale) = self
            .edges
            .pop_if(|last| last.trail_index as usize >= trail_length)
        {
            self.heads[stale.to as usize] = stale.next;
        }
    }

    /// The nodes with an edge into `node`, newest edge first.
    #[inline]
    pub fn predecessors(&self, node: Node) -> impl Iterator<Item = Node> {
        let mut next = self.heads[node as usize];
        std::iter::from_fn(move || {
            let edge = self.edges.get(next as usize)?;
            next = edge.next;
            Some(edge.from)
        })
    }
}
