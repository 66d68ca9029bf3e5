//! Edges of the global memory order, each with its reason, and the cheapest paths along them.

use std::rc::Rc;

use crate::rvwmo::ppo::Rule;

/// An edge of the global memory order.
#[derive(Clone)]
pub struct ProofStep {
    /// The proof's number for the access that comes first.
    pub from: usize,
    /// The proof's number for the access that comes after `from`.
    pub to: usize,
    pub reason: Reason,
    /// The path of edges that justifies `reason`, if it needs one.
    pub support: Rc<[ProofStep]>,
    /// A measure of how long this edge and its support take to explain. Proofs prefer cheap edges.
    cost: u32,
}

/// Why a `ProofStep`'s `from` precedes its `to` in the global memory order.
#[derive(Clone, Copy)]
pub enum Reason {
    /// A rule of preserved program order.
    Rule(Rule),
    /// Reads-from (rf): `to` read the value that `from` wrote.
    ReadsFrom,
    /// The read `to` did not take its value from `from`, an earlier store of its own hart to the
    /// same bytes. So the store had already reached memory.
    PassedOwnStore,
    /// From-read (fr): `from` read the store `source`, which `to` overwrites. A `source` of `None`
    /// is the initial value.
    FromRead { source: Option<usize> },
    /// Coherence (co) between two stores: `from` comes before the access `reader`, and `reader`
    /// took its value from `to`.
    Coherence { reader: usize },
    /// Coherence (co): memory ends with `to`'s value.
    FinalValue,
    /// The atomicity axiom: `from` is the SC paired with `lr`, and `to` is another hart's store
    /// that overwrites `source`, the store that `lr` read.
    Atomicity { lr: usize, source: Option<usize> },
    /// `from` is the store that `lr` read, and `to` is the SC paired with `lr`.
    ReservedSource { lr: usize },
    /// The current case of a proof by cases assumes this order.
    Assumed,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rule(rule) => rule.name(),
            Self::ReadsFrom => "reads-from",
            Self::PassedOwnStore => "own store",
            Self::FromRead { .. } => "from-read",
            Self::Coherence { .. } | Self::FinalValue => "coherence",
            Self::Atomicity { .. } | Self::ReservedSource { .. } => "atomicity",
            Self::Assumed => "assumed",
        }
    }
}

impl ProofStep {
    /// Makes an edge. The edges in `support`, which justify it, count double in its cost, so that
    /// the prover prefers proofs with most edges in the main cycle.
    pub fn new(from: usize, to: usize, reason: Reason, support: Vec<ProofStep>) -> Self {
        let cost = support
            .iter()
            .fold(1u32, |cost, step| cost.saturating_add(2 * step.cost))
            .min(1 << 20);
        Self {
            from,
            to,
            reason,
            support: support.into(),
            cost,
        }
    }
}

/// The known edges between `count` accesses, and their transitive closure. The matrices are indexed
/// by `from * count + to`.
pub struct Order {
    /// The number of accesses.
    count: usize,
    /// The cheapest direct edge from each access to each other, at `from * count + to`.
    edges: Vec<Option<ProofStep>>,
    /// The cost of the cheapest path between each pair of accesses, or `NO_PATH`.
    costs: Vec<u32>,
    /// The access that comes after `from` on the cheapest path to `to`.
    first_hops: Vec<usize>,
}

/// The entry of `Order::costs` for two accesses that no path joins.
const NO_PATH: u32 = u32::MAX;

impl Order {
    /// An order of `count` accesses with no edges yet.
    pub fn new(count: usize) -> Self {
        Self {
            count,
            edges: vec![None; count * count],
            costs: Vec::new(),
            first_hops: Vec::new(),
        }
    }

    /// Adds an edge, unless one that is at least as cheap already joins the same two accesses.
    pub fn add(&mut self, step: ProofStep) {
        let edge = &mut self.edges[step.from * self.count + step.to];
        if edge.as_ref().is_none_or(|old| step.cost < old.cost) {
            *edge = Some(step);
        }
    }

    /// Finds the cheapest path between every pair, by the Floyd-Warshall algorithm.
    pub fn compute_paths(&mut self) {
        let count = self.count;
        self.costs = self
            .edges
            .iter()
            .map(|edge| edge.as_ref().map_or(NO_PATH, |step| step.cost))
            .collect();
        self.first_hops = (0..count * count).map(|index| index % count).collect();
        for via in 0..count {
            for from in 0..count {
                for to in 0..count {
                    let cost =
                        self.costs[from * count + via].saturating_add(self.costs[via * count + to]);
                    if cost < self.costs[from * count + to] {
                        self.costs[from * count + to] = cost;
                        self.first_hops[from * count + to] = self.first_hops[from * count + via];
                    }
                }
            }
        }
    }

    /// Whether a path of edges leads from `from` to `to`, as of the last `compute_paths`.
    pub fn reaches(&self, from: usize, to: usize) -> bool {
        self.costs[from * self.count + to] != NO_PATH
    }

    /// The edges of the cheapest path from `from` to `to`, which must exist.
    pub fn path(&self, mut from: usize, to: usize) -> Vec<ProofStep> {
        let mut steps = Vec::new();
        while steps.is_empty() || from != to {
            let hop = self.first_hops[from * self.count + to];
            steps.extend(self.edges[from * self.count + hop].clone());
            from = hop;
        }
        steps
    }

    /// The cycle of edges that is shortest to explain, if there is any cycle.
    pub fn cheapest_cycle(&self) -> Option<Vec<ProofStep>> {
        let on_cycles = (0..self.count).filter(|&access| self.reaches(access, access));
        let start = on_cycles.min_by_key(|&access| self.costs[access * self.count + access])?;
        Some(self.path(start, start))
    }
}
