//! The minimal forbidden part of an execution, with its proof.

use std::collections::BTreeSet;

use super::minimise::{SubExecution, minimise};
use super::order::{ProofStep, Reason};
use super::proof::Proof;
use super::prover::find_proof;
use crate::profile::MemoryModel;
use crate::rvwmo::checker::Checker;
use crate::rvwmo::execution::{Access, EventId, Execution};
use crate::rvwmo::ppo::Rule;
use crate::rvwmo::verdict::Verdict;

/// Where an event comes from: a line of a trace, or an instruction of a program.
pub enum Origin {
    /// A line of a trace.
    Line(u64),
    /// A pc and the instruction there, as text.
    Instruction(String),
}

/// A function that gives the trace line or instruction of each event of the unminimised execution.
pub type OriginLookup<'a> = &'a dyn Fn(EventId) -> Origin;

/// Why a memory model forbids an execution: a minimal forbidden part of it, and a proof.
pub struct Explanation {
    model: MemoryModel,
    /// The smallest part of the execution that was found to be forbidden by itself.
    pub(super) minimal: SubExecution,
    /// The accesses of `minimal`, in the order in which the proof numbers them.
    pub(super) accesses: Vec<EventId>,
    /// Why the model forbids `minimal`.
    pub(super) proof: Proof,
}

/// Minimises a forbidden execution and looks for a proof. `None` unless the model forbids it.
pub fn explain(execution: &Execution, model: MemoryModel) -> Option<Explanation> {
    let mut checker = Checker::default();
    (checker.check(execution, model) == Verdict::Forbidden).then(|| {
        let minimal = minimise(execution, model, &mut checker);
        let accesses = minimal.execution.accesses().map(|(id, _)| id).collect();
        let proof = find_proof(&minimal.execution, model);
        Explanation {
            model,
            minimal,
            accesses,
            proof,
        }
    })
}

impl Explanation {
    /// The part of the execution that is forbidden by itself. Harts keep their numbers.
    pub fn execution(&self) -> &Execution {
        &self.minimal.execution
    }

    /// The events of the original execution that remain after minimising.
    pub fn events(&self) -> impl Iterator<Item = EventId> {
        let harts = self.minimal.origins.iter().enumerate();
        harts.flat_map(|(hart, origins)| origins.iter().map(move |&index| EventId { hart, index }))
    }

    pub fn model(&self) -> MemoryModel {
        self.model
    }

    /// The kinds of edge in the proof's cycle, as text that does not depend on addresses or harts.
    pub fn shape(&self) -> String {
        match &self.proof {
            Proof::Cycle(steps) => {
                let names: Vec<_> = steps.iter().map(|step| step.reason.name()).collect();
                let rotations =
                    (0..names.len()).map(|start| [&names[start..], &names[..start]].concat());
                rotations.min().unwrap_or_default().join(", ")
            }
            Proof::NoSource {
                reader: Some(_), ..
            } => "a value that no store wrote".into(),
            Proof::NoSource { reader: None, .. } => "a final value that no store wrote".into(),
            Proof::Cases(_) | Proof::Search => "no single cycle".into(),
        }
    }

    /// The rules of preserved program order that the proof uses, each with its hart.
    pub fn rules(&self) -> BTreeSet<(usize, Rule)> {
        let (mut rules, mut proofs, mut steps) = (BTreeSet::new(), vec![&self.proof], Vec::new());
        while let Some(proof) = proofs.pop() {
            match proof {
                Proof::Cycle(cycle) => steps.extend(cycle),
                Proof::Cases(cases) => proofs.extend(cases.iter().map(|(_, proof)| proof)),
                Proof::NoSource { .. } | Proof::Search => {}
            }
        }
        while let Some(step) = steps.pop() {
            if let Reason::Rule(rule) = step.reason {
                rules.insert((self.accesses[step.from].hart, rule));
            }
            steps.extend(step.support.iter());
        }
        rules
    }

    /// Whether the proof is a single cycle with an edge that the atomicity axiom gives.
    pub fn breaks_atomicity(&self) -> bool {
        let is_atomicity = |step: &ProofStep| {
            matches!(
                step.reason,
                Reason::Atomicity { .. } | Reason::ReservedSource { .. }
            )
        };
        matches!(&self.proof, Proof::Cycle(steps) if steps.iter().any(is_atomicity))
    }

    /// A one-line description, with no address or value.
    pub fn summary(&self) -> String {
        let model = model_name(self.model);
        match &self.proof {
            Proof::Cycle(_) => format!("{model} forbids the cycle: {}", self.shape()),
            Proof::NoSource {
                reader: Some(_), ..
            } => "a load returned a value that no store wrote".into(),
            Proof::NoSource { reader: None, .. } => {
                "memory ended with a value that no store wrote".into()
            }
            Proof::Cases(_) => format!(
                "{model} forbids the outcome: no single cycle shows it, but each case has one"
            ),
            Proof::Search => {
                format!("{model} forbids the outcome: a full search found no legal order")
            }
        }
    }

    /// The access that has this number in the proof.
    pub(super) fn access(&self, number: usize) -> &Access {
        let EventId { hart, index } = self.accesses[number];
        self.minimal.execution.harts[hart][index]
            .access()
            .expect("only accesses are numbered")
    }

    /// The proof's cycle of edges or, for a proof by cases, that of the first case. Empty if there
    /// is no such cycle.
    pub(super) fn first_cycle(&self) -> &[ProofStep] {
        let mut proof = &self.proof;
        loop {
            match proof {
                Proof::Cycle(steps) => return steps,
                Proof::Cases(cases) => proof = &cases[0].1,
                Proof::NoSource { .. } | Proof::Search => return &[],
            }
        }
    }
}

pub fn model_name(model: MemoryModel) -> &'static str {
    match model {
        MemoryModel::Rvwmo => "RVWMO",
        MemoryModel::Tso => "TSO",
        MemoryModel::Sc => "SC",
    }
}
