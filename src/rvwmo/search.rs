//! Builds a global memory order depth first, and learns from each dead end.
//!
//! To place a node, the search first places its prerequisites: all that must come before it. Some
//! prerequisites always hold; others depend on a `Fact` about the current prefix. When a node turns
//! out to be its own prerequisite, the facts along that cycle cannot all hold. That clause goes to
//! the solver, which makes one of them false, and the prefix is rolled back until it agrees.

use std::cmp::Reverse;

use super::budget::{Budget, Stop};
use super::facts::{Encoding, Fact};
use super::graph::{Graph, INITIAL, NONE, Node};
use super::imposed_edges::ImposedEdges;
use super::prefix::Prefix;
use super::solver::Literal;

/// The conditions under which an edge holds. An edge without conditions holds in every legal order.
type Facts = [Option<Fact>; 3];

/// A node that must come earlier in the global memory order, with the conditions under which it
/// must.
type Prerequisite = (Node, Facts);

/// A node on the search's stack, waiting for a prerequisite to be placed.
struct Frame {
    /// The node that waits to be placed in the global memory order.
    node: Node,
    /// The index in `Graph::edges` of the next edge into `node` to follow, or `NONE`.
    next_edge: u32,
    /// The choices of store order or of a read's source because of which `node` waits for the node
    /// in the next frame.
    because: Facts,
}

/// Searches for a global memory order by choosing a source store for each read.
#[derive(Default)]
pub struct Search {
    /// The part of the global memory order built so far.
    prefix: Prefix,
    /// The chain of nodes being placed, in which each waits for the next.
    stack: Vec<Frame>,
    /// The SAT solver, with the choice of store order or source that each variable stands for.
    encoding: Encoding,
    /// The ordering edges that the solver's current assignment adds to the graph.
    imposed: ImposedEdges,
    /// A scratch buffer for the facts that the edges of a cycle depend on.
    facts: Vec<Fact>,
    /// A scratch buffer for the clause that is learnt from a cycle.
    clause: Vec<Literal>,
}

impl Search {
    /// Succeeds if the graph has a global memory order.
    pub fn run(&mut self, graph: &Graph, budget: &mut Budget) -> Result<(), Stop> {
        self.stack.clear();
        self.encoding.reset(graph);
        self.imposed.reset(graph);
        let guesses = graph.reads.iter().map(|read| {
            let nearest = || {
                read.candidates
                    .clone()
                    .min_by_key(|&candidate| graph.distance(candidate))
            };
            read.is_ambiguous()
                .then(nearest)
                .flatten()
                .unwrap_or(read.candidates.start)
        });
        self.prefix.reset(graph, guesses);
        let mut finals_placed = 0;
        loop {
            let goal = self.prefix.next_goal(graph).or_else(|| {
                finals_placed += 1;
                graph.final_reads.get(finals_placed - 1).copied()
            });
            let Some(goal) = goal else { return Ok(()) };
            if !self.prefix.is_placed(goal)
                && let Some(cycle_start) = self.place(graph, goal, budget)?
            {
                self.learn_from_cycle(graph, cycle_start, budget)?;
                finals_placed = 0;
            }
        }
    }

    /// After a successful run, the store that a read took its value from.
    pub fn source(&self, graph: &Graph, read: u32) -> Node {
        graph.candidate(self.prefix.source(read)).store
    }

    /// Appends `goal` to the global memory order, after all the nodes that must precede it. If
    /// those form a cycle, returns the node on the stack at which the cycle starts.
    fn place(
        &mut self,
        graph: &Graph,
        goal: Node,
        budget: &mut Budget,
    ) -> Result<Option<Node>, Stop> {
        let mut node = goal;
        let mut next_edge = graph.node(goal).first_edge;
        self.prefix.set_waiting(goal, true);
        loop {
            budget.charge(1)?;
            let mut prerequisite = None;
            while let (None, Some(edge)) = (prerequisite, graph.edges.get(next_edge as usize)) {
                next_edge = edge.next;
                prerequisite = self.unless_placed(edge.from, [None; 3]);
            }
            if let Some((needed, because)) =
                prerequisite.or_else(|| self.conditional_prerequisite(graph, node))
            {
                self.stack.push(Frame {
                    node,
                    next_edge,
                    because,
                });
                if self.prefix.is_waiting(needed) {
                    return Ok(Some(needed));
                }
                self.prefix.set_waiting(needed, true);
                (node, next_edge) = (needed, graph.node(needed).first_edge);
            } else {
                self.prefix.place(graph, node);
                let Some(frame) = self.stack.pop() else {
                    return Ok(None);
                };
                (node, next_edge) = (frame.node, frame.next_edge);
            }
        }
    }

    /// `node` as a prerequisite under the facts `because`, or `None` if it is already in the order.
    fn unless_placed(&self, node: Node, because: Facts) -> Option<Prerequisite> {
        (!self.prefix.is_placed(node)).then_some((node, because))
    }

    /// A node that is not in the order yet, and that must precede `node` under the current choices
    /// of store order (co) and of reads' sources (rf).
    #[inline]
    fn conditional_prerequisite(&mut self, graph: &Graph, node: Node) -> Option<Prerequisite> {
        let info = graph.node(node);
        for from in self.imposed.predecessors(node) {
            if !self.prefix.is_placed(from) {
                return Some((from, [Some(Fact::Before(from, node)), None, None]));
            }
        }
        if info.conditional
            && let Some(prerequisite) = info
                .reads()
                .find_map(|read| self.prerequisite_of_read(graph, read))
        {
            return Some(prerequisite);
        }
        match (info.writes, info.silent_writes) {
            (0, 0) => None,
            (0, _) => self.prerequisite_of_silent_amo(graph, node),
            _ => self.prerequisite_of_store(graph, node),
        }
    }

    /// A node that is not in the order yet, and that must precede `read` if the read keeps its
    /// current source store.
    fn prerequisite_of_read(&mut self, graph: &Graph, read: u32) -> Option<Prerequisite> {
        let info = graph.read(read);
        if info.is_ambiguous() {
            let because = [self.source_fact(graph, read), None, None];
            let source = self.source(graph, read);
            let mut older = graph
                .prior_stores(info)
                .iter()
                .filter(|&&prior| prior != source);
            if let Some(prerequisite) = older.find_map(|&prior| self.unless_placed(prior, because))
            {
                return Some(prerequisite);
            }
            // The read waits for its source store, unless memory already holds the value: then it
            // takes the store that is in memory as its source instead.
            if let Some(prerequisite) = self.unless_placed(
                graph.candidate(self.prefix.source(read)).predecessor,
                because,
            ) {
                let in_memory = self
                    .prefix
                    .placed_stores_to(graph, read)
                    .next()
                    .unwrap_or(INITIAL);
                let priors_placed = graph
                    .prior_stores(info)
                    .iter()
                    .all(|&prior| self.prefix.is_placed(prior));
                if !priors_placed || !self.try_source(graph, read, in_memory) {
                    return Some(prerequisite);
                }
            }
        }
        // ppo rule 2: reads of a cell that have different sources stay in program order.
        let source = self.source(graph, read);
        graph
            .read_links(info.first_earlier)
            .filter(|&earlier| self.source(graph, earlier) != source)
            .find_map(|earlier| {
                let because = [
                    self.source_fact(graph, read),
                    self.source_fact(graph, earlier),
                    None,
                ];
                self.unless_placed(graph.read(earlier).reader, because)
            })
    }

    /// A node that is not in the order yet, and that must precede `store`. A store follows every
    /// read of the value that it overwrites (fr, by the load value axiom), and the SC of another
    /// hart's LR that read that value (the atomicity axiom).
    #[inline]
    fn prerequisite_of_store(&mut self, graph: &Graph, store: Node) -> Option<Prerequisite> {
        let info = graph.node(store);
        let mut next = self.prefix.first_open(info.location);
        while next != NONE {
            let (read, open) = (next, graph.read(next));
            next = self.prefix.next_open(read);
            if open.cells & info.writes == 0 || open.reader == store {
                continue;
            }
            let needed = if !self.prefix.is_placed(open.reader) {
                // If `store` also writes the value that the pending read needs, make it the read's
                // source, so that the store need not wait for the read.
                if open.is_ambiguous()
                    && !self.prefix.is_waiting(open.reader)
                    && self.try_source(graph, read, store)
                {
                    continue;
                }
                open.reader
            } else if graph.node(open.reader).hart != info.hart {
                open.open_until
            } else {
                continue;
            };
            return Some((needed, self.overwrites_source(graph, read, store, None)));
        }
        None
    }

    /// A node that is not in the order yet, and that must precede a silent AMO (one that writes
    /// what it read). Such an AMO still counts as a new store for an LR and for ppo rule 2. So it
    /// may not come between another hart's LR and SC, nor between two reads that have been
    /// reordered.
    fn prerequisite_of_silent_amo(&self, graph: &Graph, amo: Node) -> Option<Prerequisite> {
        let info = graph.node(amo);
        let first = self.prefix.first_open(info.location);
        let listed = |read| (read != NONE).then_some(read);
        std::iter::successors(listed(first), |&read| listed(self.prefix.next_open(read))).find_map(
            |read| {
                let open = graph.read(read);
                let cells = open.cells & info.silent_writes;
                if cells == 0 || graph.node(open.reader).hart == info.hart {
                    return None;
                }
                let (needed, placed_read) = if self.prefix.is_placed(open.reader) {
                    (open.open_until, open)
                } else {
                    let mut later = graph
                        .read_links(open.first_later)
                        .map(|later| graph.read(later));
                    (
                        open.reader,
                        later.find(|later| {
                            later.cells & cells != 0 && self.prefix.is_placed(later.reader)
                        })?,
                    )
                };
                let read_before_amo = Some(Fact::Before(placed_read.reader, amo));
                Some((
                    needed,
                    self.overwrites_source(graph, read, amo, read_before_amo),
                ))
            },
        )
    }

    /// The conditions under which `store` overwrites the store that `read` takes its value from,
    /// plus the extra condition `further`.
    fn overwrites_source(
        &self,
        graph: &Graph,
        read: u32,
        store: Node,
        further: Option<Fact>,
    ) -> Facts {
        let source = self.source(graph, read);
        let certain = source == INITIAL
            || (graph.node(source).hart == graph.node(store).hart && source < store);
        [
            (!certain).then_some(Fact::Before(source, store)),
            self.source_fact(graph, read),
            further,
        ]
    }

    /// The fact that `read` has its current source, or `None` if it has only one candidate.
    fn source_fact(&self, graph: &Graph, read: u32) -> Option<Fact> {
        graph
            .read(read)
            .is_ambiguous()
            .then(|| Fact::Source(self.prefix.source(read)))
    }

    /// Makes `read`, which is not in the order yet, take its value from `store`, if that needs no
    /// rollback. Returns whether it did.
    fn try_source(&mut self, graph: &Graph, read: u32, store: Node) -> bool {
        let info = graph.read(read);
        let found = info
            .candidates
            .clone()
            .find(|&candidate| graph.candidate(candidate).store == store);
        let overtaken = || {
            graph
                .read_links(info.first_later)
                .any(|later| self.prefix.is_placed(graph.read(later).reader))
        };
        let usable =
            found.filter(|&candidate| !self.encoding.is_ruled_out(candidate) && !overtaken());
        usable
            .inspect(|&candidate| self.prefix.set_source(graph, candidate))
            .is_some()
    }

    /// Gives the solver the clause that the facts along the cycle from `start` do not all hold.
    fn learn_from_cycle(
        &mut self,
        graph: &Graph,
        start: Node,
        budget: &mut Budget,
    ) -> Result<(), Stop> {
        let mut facts = std::mem::take(&mut self.facts);
        facts.clear();
        let mut in_cycle = false;
        for frame in self.stack.drain(..) {
            self.prefix.set_waiting(frame.node, false);
            in_cycle |= frame.node == start;
            facts.extend(frame.because.into_iter().flatten().filter(|_| in_cycle));
        }
        // The solver falsifies the first fact that it can, so put first the facts that need the
        // shortest rollback.
        facts.sort_unstable_by_key(|&fact| match fact {
            Fact::Source(candidate) => (Reverse(NONE), candidate),
            Fact::Before(first, second) => {
                (Reverse(self.prefix.position(first).min(NONE - 1)), second)
            }
        });
        facts.dedup();
        let mut clause = std::mem::take(&mut self.clause);
        clause.clear();
        clause.extend(
            facts
                .iter()
                .map(|&fact| !self.encoding.literal(graph, fact)),
        );
        budget.charge(clause.len() as u64 * 8)?;
        self.encoding.solver.satisfy(&mut clause, budget)?;
        (self.facts, self.clause) = (facts, clause);
        self.apply_assignment(graph, budget)
    }

    /// Rolls the partial global memory order back until it agrees with every literal that the
    /// solver has made true.
    fn apply_assignment(&mut self, graph: &Graph, budget: &mut Budget) -> Result<(), Stop> {
        let unchanged = self.encoding.solver.take_unchanged();
        self.imposed.truncate(unchanged);
        for index in unchanged..self.encoding.solver.trail().len() {
            let literal = self.encoding.solver.trail()[index];
            let mut steps = 1;
            match self.encoding.fact(literal) {
                Fact::Before(first, second) => {
                    let (from, to) = if literal.is_positive() {
                        (first, second)
                    } else {
                        (second, first)
                    };
                    self.imposed.add(from, to, index);
                    if self.prefix.position(to) < self.prefix.position(from) {
                        steps += self.prefix.truncate_at(graph, to);
                    }
                }
                Fact::Source(candidate) => {
                    let read = graph.candidate(candidate).read;
                    if self.encoding.is_ruled_out(self.prefix.source(read)) {
                        steps += self.replace_source(graph, read);
                    }
                }
            }
            budget.charge(steps)?;
        }
        Ok(())
    }

    /// Gives `read` a new source store that the solver has not ruled out: the nearest in estimated
    /// time, and among equals the one with the shortest rollback. Returns the search steps done.
    fn replace_source(&mut self, graph: &Graph, read: u32) -> u64 {
        let info = graph.read(read);
        let mut steps = info.candidates.len() as u64 + self.prefix.truncate_at(graph, info.reader);
        for later in graph.read_links(info.first_later) {
            steps += self.prefix.truncate_at(graph, graph.read(later).reader);
        }
        let position = |candidate| self.prefix.position(graph.candidate(candidate).store);
        let best = (info.candidates.clone())
            .filter(|&candidate| !self.encoding.is_ruled_out(candidate))
            .min_by_key(|&candidate| (graph.distance(candidate), Reverse(position(candidate))))
            .expect("a clause keeps one candidate of every read");
        let newer = self
            .prefix
            .placed_stores_to(graph, read)
            .take_while(|&store| self.prefix.position(store) > position(best));
        if let Some(overwriter) = newer.last() {
            steps += self.prefix.truncate_at(graph, overwriter);
        }
        self.prefix.set_source(graph, best);
        steps
    }
}
