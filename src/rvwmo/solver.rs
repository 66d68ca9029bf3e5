//! A clause-learning SAT solver that assigns only the variables needed to satisfy its clauses.
//!
//! The solver takes one violated clause at a time and makes it true: by inference if one literal is
//! unassigned, else by deciding on the first. Conflicts are analysed and undone as in any CDCL
//! solver.

use std::cmp::Reverse;
use std::ops::{Not, Range};

use super::budget::{Budget, Stop};
use super::graph::NONE;

/// A variable or its negation, as twice the variable's number, plus 1 if it is negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Literal(u32);

impl Literal {
    /// The literal that is true when `variable` is.
    pub fn positive(variable: u32) -> Self {
        Self(variable * 2)
    }

    /// The number of the literal's variable.
    pub fn variable(self) -> usize {
        self.0 as usize / 2
    }

    pub fn is_positive(self) -> bool {
        self.0.is_multiple_of(2)
    }

    /// 0 for a positive literal and 1 for a negated one, for use as an index.
    fn sign(self) -> usize {
        self.0 as usize % 2
    }
}

impl Not for Literal {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

/// A Boolean variable of the SAT solver, with its current assignment.
struct Variable {
    /// The assigned value, or `None` if the variable is unassigned.
    value: Option<bool>,
    /// Marks the variable during conflict analysis.
    seen: bool,
    /// The decision level at which the variable was assigned.
    level: u32,
    /// The clause that implied the value, or `NONE` for a decision.
    reason: u32,
    /// The first clause in the watch list of the variable's positive literal, and of its negation.
    first_watcher: [u32; 2],
}

/// A disjunction of literals, of which at least one must be true.
struct Clause {
    /// The clause's literals, as a range of `Solver::literals`.
    literals: Range<usize>,
    /// The next clause in the watch list of this clause's first literal, and of its second.
    next_watcher: [u32; 2],
}

/// A clause-learning (CDCL) SAT solver that assigns only the variables that its clauses need.
#[derive(Default)]
pub struct Solver {
    variables: Vec<Variable>,
    clauses: Vec<Clause>,
    /// The literals of all clauses, packed one clause after another.
    literals: Vec<Literal>,
    /// The true literals, oldest first.
    trail: Vec<Literal>,
    /// The index in the trail of each decision.
    decisions: Vec<usize>,
    /// The number of literals of `trail` that unit propagation has processed.
    propagated: usize,
    /// The number of literals of `trail` that are unchanged since the last `take_unchanged`.
    unchanged: usize,
    /// A scratch buffer for the clause being learnt.
    learnt: Vec<Literal>,
}

impl Solver {
    pub fn clear(&mut self) {
        self.variables.clear();
        self.clauses.clear();
        self.literals.clear();
        self.trail.clear();
        self.decisions.clear();
        (self.propagated, self.unchanged) = (0, 0);
    }

    pub fn add_variable(&mut self) -> u32 {
        self.variables.push(Variable {
            value: None,
            seen: false,
            level: 0,
            reason: NONE,
            first_watcher: [NONE; 2],
        });
        (self.variables.len() - 1) as u32
    }

    /// Whether `literal` is true, or `None` if its variable is unassigned.
    pub fn value(&self, literal: Literal) -> Option<bool> {
        self.variables[literal.variable()]
            .value
            .map(|value| value == literal.is_positive())
    }

    /// The literals that are currently true, in the order in which they were assigned.
    pub fn trail(&self) -> &[Literal] {
        &self.trail
    }

    /// How many literals at the start of the trail are unchanged since the last call.
    pub fn take_unchanged(&mut self) -> usize {
        std::mem::replace(&mut self.unchanged, self.trail.len())
    }

    /// Stores a clause and watches its first two literals. The caller must put false literals last,
    /// and among those the most recently assigned first.
    pub fn add_clause(&mut self, literals: impl IntoIterator<Item = Literal>) -> u32 {
        let (clause, start) = (self.clauses.len() as u32, self.literals.len());
        self.literals.extend(literals);
        self.clauses.push(Clause {
            literals: start..self.literals.len(),
            next_watcher: [NONE; 2],
        });
        if self.literals.len() - start > 1 {
            self.watch(clause, 0);
            self.watch(clause, 1);
        }
        clause
    }

    /// Adds a clause that has no true literal yet, and changes the assignment to satisfy it. The
    /// first unassigned literal is tried first.
    pub fn satisfy(&mut self, literals: &mut [Literal], budget: &mut Budget) -> Result<(), Stop> {
        debug_assert!(
            literals
                .iter()
                .all(|&literal| self.value(literal) != Some(true))
        );
        literals.sort_by_key(|&literal| self.value(literal).map(|_| Reverse(self.level(literal))));
        let clause = self.add_clause(literals.iter().copied());
        let open = |index: usize| {
            literals
                .get(index)
                .is_some_and(|&literal| self.value(literal).is_none())
        };
        match (open(0), open(1)) {
            (false, _) => self.learn(clause)?,
            (true, false) => self.infer(clause),
            (true, true) => {
                self.decisions.push(self.trail.len());
                self.assign(literals[0], self.decisions.len() as u32, NONE);
            }
        }
        while let Some(conflict) = self.propagate(budget)? {
            self.learn(conflict)?;
        }
        Ok(())
    }

    /// The decision level at which the literal's variable was assigned.
    fn level(&self, literal: Literal) -> u32 {
        self.variables[literal.variable()].level
    }

    /// The literals of the clause with this index.
    fn literals(&self, clause: u32) -> &[Literal] {
        &self.literals[self.clauses[clause as usize].literals.clone()]
    }

    /// Adds `clause` to the watch list of its first (`slot` 0) or second (`slot` 1) literal.
    fn watch(&mut self, clause: u32, slot: usize) {
        let literal = self.literals(clause)[slot];
        let head = &mut self.variables[literal.variable()].first_watcher[literal.sign()];
        self.clauses[clause as usize].next_watcher[slot] = std::mem::replace(head, clause);
    }

    /// Makes `literal` true at decision `level`. `reason` is the clause that implies it, or `NONE`.
    fn assign(&mut self, literal: Literal, level: u32, reason: u32) {
        let variable = &mut self.variables[literal.variable()];
        (variable.value, variable.level, variable.reason) =
            (Some(literal.is_positive()), level, reason);
        self.trail.push(literal);
    }

    /// Makes the clause's first literal true, because all its others are false. A literal that
    /// depends on no decision gets level 0 wherever it is in the trail, and is never undone.
    fn infer(&mut self, clause: u32) {
        let literals = self.literals(clause);
        let certain = literals[1..]
            .iter()
            .all(|&literal| self.level(literal) == 0);
        self.assign(
            literals[0],
            if certain {
                0
            } else {
                self.decisions.len() as u32
            },
            clause,
        );
    }

    /// Runs unit propagation. Returns the conflicting clause, if there is one.
    fn propagate(&mut self, budget: &mut Budget) -> Result<Option<u32>, Stop> {
        let mut conflict = None;
        while let (None, Some(&literal)) = (conflict, self.trail.get(self.propagated)) {
            self.propagated += 1;
            let falsified = !literal;
            let head = &mut self.variables[literal.variable()].first_watcher[falsified.sign()];
            let mut next = std::mem::replace(head, NONE);
            while next != NONE {
                budget.charge(1)?;
                let clause = next;
                let Range { start, end } = self.clauses[clause as usize].literals;
                if self.literals[start] == falsified {
                    self.literals.swap(start, start + 1);
                    self.clauses[clause as usize].next_watcher.swap(0, 1);
                }
                next = self.clauses[clause as usize].next_watcher[1];
                let other = self.value(self.literals[start]);
                if other != Some(true) && conflict.is_none() {
                    match (start + 2..end).find(|&at| self.value(self.literals[at]) != Some(false))
                    {
                        Some(at) => self.literals.swap(start + 1, at),
                        None if other.is_none() => self.infer(clause),
                        None => conflict = Some(clause),
                    }
                }
                self.watch(clause, 1);
            }
        }
        Ok(conflict)
    }

    /// Learns a clause from the false clause `conflict`, by resolving up to the first unique
    /// implication point, and then undoes decisions until the learnt clause implies a literal.
    fn learn(&mut self, conflict: u32) -> Result<(), Stop> {
        let levels = self
            .literals(conflict)
            .iter()
            .map(|&literal| self.level(literal));
        let level = levels
            .max()
            .filter(|&level| level > 0)
            .ok_or(Stop::Forbidden)?;
        let mut learnt = std::mem::take(&mut self.learnt);
        learnt.clear();
        let mut at = self
            .decisions
            .get(level as usize)
            .copied()
            .unwrap_or(self.trail.len());
        let (mut clause, mut skip, mut open) = (conflict, 0, 0);
        loop {
            for &literal in &self.literals[self.clauses[clause as usize].literals.clone()][skip..] {
                let variable = &mut self.variables[literal.variable()];
                if variable.level > 0 && !std::mem::replace(&mut variable.seen, true) {
                    if variable.level == level {
                        open += 1;
                    } else {
                        learnt.push(literal);
                    }
                }
            }
            at -= 1;
            while !std::mem::take(&mut self.variables[self.trail[at].variable()].seen) {
                at -= 1;
            }
            open -= 1;
            if open == 0 {
                break;
            }
            (clause, skip) = (self.variables[self.trail[at].variable()].reason, 1);
        }
        learnt
            .iter()
            .for_each(|literal| self.variables[literal.variable()].seen = false);
        learnt.push(!self.trail[at]);
        learnt.sort_by_key(|&literal| Reverse(self.level(literal)));
        self.backjump(
            learnt
                .get(1)
                .map_or(level - 1, |&literal| self.level(literal)) as usize,
        );
        let clause = self.add_clause(learnt.iter().copied());
        self.infer(clause);
        self.learnt = learnt;
        Ok(())
    }

    /// Undoes all but the first `count` decisions. Literals of level 0 stay.
    fn backjump(&mut self, count: usize) {
        let start = self.decisions[count];
        self.decisions.truncate(count);
        let mut kept = start;
        for at in start..self.trail.len() {
            let variable = &mut self.variables[self.trail[at].variable()];
            if variable.level == 0 {
                self.trail[kept] = self.trail[at];
                kept += 1;
            } else {
                variable.value = None;
            }
        }
        self.trail.truncate(kept);
        self.propagated = self.propagated.min(start);
        self.unchanged = self.unchanged.min(start);
    }
}
