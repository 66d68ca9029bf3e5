//! The choices that the search makes, and their encoding as SAT variables: the order of two stores
//! (co), and the store that a read takes its value from (rf).

use rustc_hash::FxHashMap;

use super::graph::{Graph, NONE, Node};
use super::prefix::refill;
use super::solver::{Literal, Solver};

/// A choice of store order (co) or of a read's source (rf) that an edge of a cycle depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fact {
    /// Of two nodes that access the same bytes, the first precedes the second in the global memory
    /// order.
    Before(Node, Node),
    /// A read takes its value from a certain store. The number is that pair's index in
    /// `Graph::candidates`.
    Source(u32),
}

/// The SAT solver, and the `Fact` that each of its variables stands for. Variables are made on
/// first use.
#[derive(Default)]
pub struct Encoding {
    pub solver: Solver,
    /// The fact that each solver variable stands for.
    facts: Vec<Fact>,
    /// The variable of each `Fact::Before`, keyed by its two nodes in ascending order.
    order_variables: FxHashMap<(Node, Node), u32>,
    /// The solver variable of each pair of a read and a possible source store, indexed like
    /// `Graph::candidates`. `NONE` until some clause mentions that read.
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

    /// Whether the solver has decided that the read of `graph.candidates[candidate]` does not take
    /// its value from that entry's store.
    #[inline]
    pub fn is_ruled_out(&self, candidate: u32) -> bool {
        let variable = self.source_variables[candidate as usize];
        variable != NONE && self.solver.value(Literal::positive(variable)) == Some(false)
    }

    /// The literal that says that `fact` holds. The first fact about a read's source also adds a
    /// clause: the read takes its value from one of its candidate stores.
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
