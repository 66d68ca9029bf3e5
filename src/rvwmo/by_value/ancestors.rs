//! A graph's edges in both directions, and a fast way to find the ancestor that a node waits for:
//! one that is not yet placed in the global memory order.

use crate::rvwmo::graph::{Graph, INITIAL, Node, linked_nodes};

/// A node's entry in a spanning tree of the graph, in which its parent is its deepest predecessor.
#[derive(Clone, Copy, Default)]
struct TreeLink {
    /// The number of links from the node up to the root, the initial state.
    depth: u32,
    parent: Node,
    /// A shortcut to a more distant ancestor than the parent. The distances are those of a
    /// skew-binary list, so any ancestor is a logarithmic number of links away.
    jump: Node,
}

/// Each node's successors, and a spanning tree for finding its distant ancestors quickly.
pub struct Ancestors {
    /// The successors of node `n` are `successors[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    /// The successors of all nodes, packed one node after another and indexed through `starts`.
    successors: Vec<Node>,
    /// Each node's place in the spanning tree, indexed by node.
    tree: Vec<TreeLink>,
}

/// The nodes that have an edge into `node`.
pub fn predecessors(graph: &Graph, node: Node) -> impl Iterator<Item = Node> {
    linked_nodes(&graph.edges, graph.node(node).first_edge)
}

/// For each node, the number of edges into it.
pub fn count_predecessors(graph: &Graph) -> Vec<u32> {
    let nodes = 0..graph.nodes.len() as Node;
    let count = |node| predecessors(graph, node).count() as u32;
    nodes.map(count).collect()
}

impl Ancestors {
    /// Indexes the edges of `graph`. `None` if the graph has a cycle.
    pub fn new(graph: &Graph) -> Option<Self> {
        let count = graph.nodes.len();
        let mut starts = vec![0; count + 1];
        for edge in &graph.edges {
            starts[edge.from as usize] += 1;
        }
        for node in 1..=count {
            starts[node] += starts[node - 1];
        }
        let mut successors = vec![INITIAL; graph.edges.len()];
        for node in 0..count as Node {
            for from in predecessors(graph, node) {
                starts[from as usize] -= 1;
                successors[starts[from as usize] as usize] = node;
            }
        }
        let mut ancestors = Self {
            starts,
            successors,
            tree: Vec::new(),
        };
        ancestors.tree = ancestors.build_tree(graph);
        let is_acyclic = ancestors.tree[1..].iter().all(|link| link.depth > 0);
        is_acyclic.then_some(ancestors)
    }

    /// The nodes that have an edge from `node`.
    pub fn successors(&self, node: Node) -> &[Node] {
        let (start, end) = (self.starts[node as usize], self.starts[node as usize + 1]);
        &self.successors[start as usize..end as usize]
    }

    /// Links each node to its deepest predecessor. A node on or after a cycle keeps depth 0.
    fn build_tree(&self, graph: &Graph) -> Vec<TreeLink> {
        let mut tree = vec![TreeLink::default(); graph.nodes.len()];
        let mut missing = count_predecessors(graph);
        let nodes = INITIAL + 1..graph.nodes.len() as Node;
        let mut ready: Vec<Node> = nodes.filter(|&node| missing[node as usize] == 0).collect();
        while let Some(node) = ready.pop() {
            let parent = predecessors(graph, node).max_by_key(|&from| tree[from as usize].depth);
            let parent = parent.unwrap_or(INITIAL);
            let near = tree[parent as usize];
            let far = tree[near.jump as usize];
            let are_equal = near.depth - far.depth == far.depth - tree[far.jump as usize].depth;
            tree[node as usize] = TreeLink {
                depth: near.depth + 1,
                parent,
                jump: if are_equal { far.jump } else { parent },
            };
            for &next in self.successors(node) {
                missing[next as usize] -= 1;
                if missing[next as usize] == 0 {
                    ready.push(next);
                }
            }
        }
        tree
    }

    /// Among `node` and its ancestors in the tree, the one nearest the root that is not yet placed
    /// in the global memory order. Adds the work done to `steps`.
    pub fn farthest_unplaced(
        &self,
        mut node: Node,
        is_placed: impl Fn(Node) -> bool,
        steps: &mut u64,
    ) -> Node {
        loop {
            *steps += 1;
            let link = self.tree[node as usize];
            if is_placed(link.parent) {
                return node;
            }
            node = if is_placed(link.jump) {
                link.parent
            } else {
                link.jump
            };
        }
    }
}
