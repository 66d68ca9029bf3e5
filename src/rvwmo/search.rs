//! Builds a global memory order depth first, and learns from each dead end.
//!
//! To place a node, the search first places all that must come before it. Some of those needs hold
//! always; others rest on a `Fact` about the prefix as it happens to be. When a node turns out to
//! need itself, the facts along that cycle cannot all hold. That clause goes to the solver, which
//! denies one of them, and the prefix is cut back to where it broke the denial.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::clauses::{Clauses, Literal};
use super::graph::{Graph, INITIAL, NONE, Node};
use super::prefix::{Prefix, refill};
use super::{Budget, Stop};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fact {
    /// Of two overlapping accesses, the first comes first.
    Before(Node, Node),
    /// This candidate is its read's source.
    Source(u32),
}

type Facts = [Option<Fact>; 3];

/// A node that must be placed first, if the facts hold.
type Need = (Node, Facts);

struct Frame {
    node: Node,
    next_edge: u32,
    /// The facts by which it needs the node in the frame above.
    because: Facts,
}

/// An order of two accesses that the solver has asked for.
struct Imposed {
    from: Node,
    to: Node,
    next: u32,
    trail_index: u32,
}

#[derive(Default)]
pub struct Search {
    prefix: Prefix,
    stack: Vec<Frame>,
    clauses: Clauses,
    /// What each variable stands for.
    meanings: Vec<Fact>,
    order_variables: FxHashMap<(Node, Node), u32>,
    /// For each candidate, its variable, or `NONE` until a clause names its read.
    source_variables: Vec<u32>,
    imposed: Vec<Imposed>,
    first_imposed: Vec<u32>,
    facts: Vec<Fact>,
    clause: Vec<Literal>,
}

impl Search {
    pub fn run(&mut self, graph: &Graph, budget: &mut Budget) -> Result<(), Stop> {
        self.stack.clear();
        self.clauses.clear();
        self.meanings.clear();
        self.order_variables.clear();
        self.imposed.clear();
        refill(&mut self.source_variables, graph.candidates.len(), NONE);
        refill(&mut self.first_imposed, graph.nodes.len(), NONE);
        let guesses = graph.reads.iter().map(|read| {
            let nearest = || {
                read.candidates
                    .clone()
                    .min_by_key(|&candidate| distance(graph, candidate))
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
                graph.finals.get(finals_placed - 1).copied()
            });
            let Some(goal) = goal else { return Ok(()) };
            if !self.prefix.is_placed(goal)
                && let Some(cycle_start) = self.place(graph, goal, budget)?
            {
                self.break_cycle(graph, cycle_start, budget)?;
                finals_placed = 0;
            }
        }
    }

    /// After a successful run, the store that a read took its value from.
    pub fn source(&self, graph: &Graph, read: u32) -> Node {
        graph.candidate(self.prefix.source(read)).store
    }

    /// Places `goal` after all that it needs, or returns a node on the stack that needs itself.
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
            budget.spend(1)?;
            let mut need = None;
            while let (None, Some(edge)) = (need, graph.edges.get(next_edge as usize)) {
                next_edge = edge.next;
                need = self.unless_placed(edge.from, [None; 3]);
            }
            if let Some((needed, because)) = need.or_else(|| self.conditional_need(graph, node)) {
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

    fn unless_placed(&self, node: Node, because: Facts) -> Option<Need> {
        (!self.prefix.is_placed(node)).then_some((node, because))
    }

    #[inline]
    fn conditional_need(&mut self, graph: &Graph, node: Node) -> Option<Need> {
        let info = graph.node(node);
        let mut next = self.first_imposed[node as usize];
        while let Some(&Imposed {
            from,
            next: following,
            ..
        }) = self.imposed.get(next as usize)
        {
            if !self.prefix.is_placed(from) {
                return Some((from, [Some(Fact::Before(from, node)), None, None]));
            }
            next = following;
        }
        if info.conditional
            && let Some(need) = info.reads().find_map(|read| self.need_to_read(graph, read))
        {
            return Some(need);
        }
        match (info.writes, info.rewrites) {
            (0, 0) => None,
            (0, _) => self.need_to_rewrite(graph, node),
            _ => self.need_to_write(graph, node),
        }
    }

    /// What a read needs, given its present source.
    fn need_to_read(&mut self, graph: &Graph, read: u32) -> Option<Need> {
        let info = graph.read(read);
        if info.is_ambiguous() {
            let because = [self.source_fact(graph, read), None, None];
            let source = self.source(graph, read);
            let mut older = graph
                .shadows(info)
                .iter()
                .filter(|&&shadow| shadow != source);
            if let Some(need) = older.find_map(|&shadow| self.unless_placed(shadow, because)) {
                return Some(need);
            }
            // Do not wait for a store if memory already holds the value.
            if let Some(need) =
                self.unless_placed(graph.candidate(self.prefix.source(read)).gate, because)
            {
                let in_memory = self
                    .prefix
                    .stores_over(graph, read)
                    .next()
                    .unwrap_or(INITIAL);
                let shadows_placed = graph
                    .shadows(info)
                    .iter()
                    .all(|&shadow| self.prefix.is_placed(shadow));
                if !shadows_placed || !self.try_source(graph, read, in_memory) {
                    return Some(need);
                }
            }
        }
        // Rule 2.
        let source = self.source(graph, read);
        graph
            .neighbours(info.first_earlier)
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

    /// A store waits for all who read what it overwrites (the load value axiom), and for the SC of
    /// another hart's LR that did (the atomicity axiom).
    #[inline]
    fn need_to_write(&mut self, graph: &Graph, store: Node) -> Option<Need> {
        let info = graph.node(store);
        let mut next = self.prefix.first_open(info.location);
        while next != NONE {
            let (read, open) = (next, graph.read(next));
            next = self.prefix.next_open(read);
            if open.cells & info.writes == 0 || open.reader == store {
                continue;
            }
            let needed = if !self.prefix.is_placed(open.reader) {
                // A reader that this store would serve as well need not hold it up.
                if open.is_ambiguous()
                    && !self.prefix.is_waiting(open.reader)
                    && self.try_source(graph, read, store)
                {
                    continue;
                }
                open.reader
            } else if graph.node(open.reader).hart != info.hart {
                open.until
            } else {
                continue;
            };
            return Some((needed, self.overwrites_source(graph, read, store, None)));
        }
        None
    }

    /// A silent AMO changes no value, but is a new store to an LR and to rule 2. So it may not come between
    /// another hart's LR and SC, nor between two reads that have passed each other.
    fn need_to_rewrite(&self, graph: &Graph, amo: Node) -> Option<Need> {
        let info = graph.node(amo);
        let first = self.prefix.first_open(info.location);
        let listed = |read| (read != NONE).then_some(read);
        std::iter::successors(listed(first), |&read| listed(self.prefix.next_open(read))).find_map(
            |read| {
                let open = graph.read(read);
                let cells = open.cells & info.rewrites;
                if cells == 0 || graph.node(open.reader).hart == info.hart {
                    return None;
                }
                let (needed, passed) = if self.prefix.is_placed(open.reader) {
                    (open.until, open)
                } else {
                    let mut later = graph
                        .neighbours(open.first_later)
                        .map(|later| graph.read(later));
                    (
                        open.reader,
                        later.find(|later| {
                            later.cells & cells != 0 && self.prefix.is_placed(later.reader)
                        })?,
                    )
                };
                let passed = Some(Fact::Before(passed.reader, amo));
                Some((needed, self.overwrites_source(graph, read, amo, passed)))
            },
        )
    }

    /// The facts by which `store` comes after the source of `read`, and one more.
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

    fn source_fact(&self, graph: &Graph, read: u32) -> Option<Fact> {
        graph
            .read(read)
            .is_ambiguous()
            .then(|| Fact::Source(self.prefix.source(read)))
    }

    fn is_denied(&self, candidate: u32) -> bool {
        let variable = self.source_variables[candidate as usize];
        variable != NONE && self.clauses.value(Literal::positive(variable)) == Some(false)
    }

    /// Makes `store` the source of an unplaced read, if that asks for no cut.
    fn try_source(&mut self, graph: &Graph, read: u32, store: Node) -> bool {
        let info = graph.read(read);
        let found = info
            .candidates
            .clone()
            .find(|&candidate| graph.candidate(candidate).store == store);
        let overtaken = || {
            graph
                .neighbours(info.first_later)
                .any(|later| self.prefix.is_placed(graph.read(later).reader))
        };
        let usable = found.filter(|&candidate| !self.is_denied(candidate) && !overtaken());
        usable
            .inspect(|&candidate| self.prefix.set_source(graph, candidate))
            .is_some()
    }

    fn break_cycle(&mut self, graph: &Graph, start: Node, budget: &mut Budget) -> Result<(), Stop> {
        let mut facts = std::mem::take(&mut self.facts);
        facts.clear();
        let mut in_cycle = false;
        for frame in self.stack.drain(..) {
            self.prefix.set_waiting(frame.node, false);
            in_cycle |= frame.node == start;
            facts.extend(frame.because.into_iter().flatten().filter(|_| in_cycle));
        }
        // Deny first what costs the shortest cut.
        facts.sort_unstable_by_key(|&fact| match fact {
            Fact::Source(candidate) => (Reverse(NONE), candidate),
            Fact::Before(first, second) => {
                (Reverse(self.prefix.position(first).min(NONE - 1)), second)
            }
        });
        facts.dedup();
        let mut clause = std::mem::take(&mut self.clause);
        clause.clear();
        clause.extend(facts.iter().map(|&fact| !self.literal(graph, fact)));
        budget.spend(clause.len() as u64 * 8)?;
        self.clauses.satisfy(&mut clause, budget)?;
        (self.facts, self.clause) = (facts, clause);
        self.obey_solver(graph, budget)
    }

    fn literal(&mut self, graph: &Graph, fact: Fact) -> Literal {
        match fact {
            Fact::Before(first, second) if first > second => {
                !self.literal(graph, Fact::Before(second, first))
            }
            Fact::Before(first, second) => {
                Literal::positive(*self.order_variables.entry((first, second)).or_insert_with(
                    || {
                        self.meanings.push(fact);
                        self.clauses.add_variable()
                    },
                ))
            }
            Fact::Source(candidate) => {
                if self.source_variables[candidate as usize] == NONE {
                    let all = graph
                        .read(graph.candidate(candidate).read)
                        .candidates
                        .clone();
                    for other in all.clone() {
                        self.meanings.push(Fact::Source(other));
                        self.source_variables[other as usize] = self.clauses.add_variable();
                    }
                    self.clauses.add_clause(
                        all.map(|other| Literal::positive(self.source_variables[other as usize])),
                    );
                }
                Literal::positive(self.source_variables[candidate as usize])
            }
        }
    }

    /// Cuts the prefix back until it agrees with every literal that the solver has made true.
    fn obey_solver(&mut self, graph: &Graph, budget: &mut Budget) -> Result<(), Stop> {
        let unchanged = self.clauses.take_unchanged();
        while let Some(stale) = self
            .imposed
            .pop_if(|last| last.trail_index as usize >= unchanged)
        {
            self.first_imposed[stale.to as usize] = stale.next;
        }
        for index in unchanged..self.clauses.trail().len() {
            let literal = self.clauses.trail()[index];
            let mut steps = 1;
            match self.meanings[literal.variable()] {
                Fact::Before(first, second) => {
                    let (from, to) = if literal.is_positive() {
                        (first, second)
                    } else {
                        (second, first)
                    };
                    let next = std::mem::replace(
                        &mut self.first_imposed[to as usize],
                        self.imposed.len() as u32,
                    );
                    self.imposed.push(Imposed {
                        from,
                        to,
                        next,
                        trail_index: index as u32,
                    });
                    if self.prefix.position(to) < self.prefix.position(from) {
                        steps += self.prefix.cut_from(graph, to);
                    }
                }
                Fact::Source(candidate) => {
                    let read = graph.candidate(candidate).read;
                    if self.is_denied(self.prefix.source(read)) {
                        steps += self.replace_source(graph, read);
                    }
                }
            }
            budget.spend(steps)?;
        }
        Ok(())
    }

    /// Gives the read the source that is not denied and costs the shortest cut. Returns the steps.
    fn replace_source(&mut self, graph: &Graph, read: u32) -> u64 {
        let info = graph.read(read);
        let mut steps = info.candidates.len() as u64 + self.prefix.cut_from(graph, info.reader);
        for later in graph.neighbours(info.first_later) {
            steps += self.prefix.cut_from(graph, graph.read(later).reader);
        }
        let position = |candidate| self.prefix.position(graph.candidate(candidate).store);
        let best = (info.candidates.clone())
            .filter(|&candidate| !self.is_denied(candidate))
            .min_by_key(|&candidate| (distance(graph, candidate), Reverse(position(candidate))))
            .expect("a clause keeps one candidate of every read");
        let newer = self
            .prefix
            .stores_over(graph, read)
            .take_while(|&store| self.prefix.position(store) > position(best));
        if let Some(overwriter) = newer.last() {
            steps += self.prefix.cut_from(graph, overwriter);
        }
        self.prefix.set_source(graph, best);
        steps
    }
}

/// How far apart a read and its candidate are, as shares of their harts' lengths.
fn distance(graph: &Graph, candidate: u32) -> u64 {
    const WHOLE: u64 = 1 << 24;
    let progress = |node: Node| match graph.harts.get(graph.node(node).hart as usize) {
        Some(nodes) => u64::from(node - nodes.start) * WHOLE / nodes.len() as u64,
        None if node == INITIAL => 0,
        None => WHOLE,
    };
    let candidate = graph.candidate(candidate);
    progress(graph.read(candidate.read).reader).abs_diff(progress(candidate.store))
}
