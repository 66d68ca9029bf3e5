//! The choices of store order (co) and of reads' sources (rf) that edges can depend on, and their
//! encoding as solver variables.

use rustc_hash::FxHashMap;

use super::graph::{Graph, NONE, Node};
use super::prefix::refill;
use super::solver::{Literal, Solver};

/// A choice of store order (co) or of a read's source (rf) that an edge of a cycle depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fact {
    /// The first node precedes the second, which overlaps it, in the global memory order.
    Before(Node, Node),
    /// The read of this entry of `Graph::candidates` takes its value from that entry's store.
    Source(u32),
}

/// The solver, and the fact behind each of its variables. Variables are made on first use.
#[derive(Default)]
pub struct Encoding {
    pub solver: Solver,
    /// The fact that each solver variable stands for.
    facts: Vec<Fact>,
    /// The variable of each `Fact::Before`, keyed by its two nodes in ascending order.
    order_variables: FxHashMap<(Node, Node), u32>,
    /// For each candidate, its variable, or `NONE` until a clause names its read.
    source_variables: Vec<u32>,
}

impl Encoding {
    /// Forgets all variables and clauses, to start a search of `graph`.
    pub fn reset(&mut self, graph: &Graph) {
        self.solver.clear();
        self.facts.clear();
        self.order_variables.clear();
        refill(&mut self.source_variables, graph.candidates.len(), NONE);
    }

    /// The fact that the literal's variable stands for, whatever the literal's sign.
    #[inline]
    pub fn fact(&self, literal: Literal) -> Fact {
        self.facts[literal.variable()]
    }

    /// Whether the solver has decided that this candidate is not its read's source.
    #[inline]
    pub fn is_ruled_out(&self, candidate: u32) -> bool {
        let variable = self.source_variables[candidate as usize];
        variable != NONE && self.solver.value(Literal::positive(variable)) == Some(false)
    }

    /// The literal that says that `fact` holds. The first mention of a read also adds the clause
    /// that one of its candidates is its source.
    pub fn literal(&mut self, graph: &Graph, fact: Fact) -> Literal {
        match fact {
            Fact::Before(first, second) if first > second => {
                !self.literal(graph, Fact::Before(second, first))
            }
            Fact::Before(first, second) => {
                Literal::positive(*self.order_variables.entry((first, second)).or_insert_with(
                    || {
                        self.facts.push(fact);
                        self.solver.add_variable()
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
                        self.facts.push(Fact::Source(other));
                        self.source_variables[other as usize] = self.solver.add_variable();
                    }
                    self.solver.add_clause(
                        all.map(|other| Literal::positive(self.source_variables[other as usize])),
                    );
                }
                Literal::positive(self.source_variables[candidate as usize])
            }
        }
    }
}
