//! Says why an execution is forbidden, in terms of the few accesses that matter.

mod cut;
mod order;
mod proof;
mod runs;
mod svg;
mod text;

use super::execution::{Access, EventId, Execution};
use super::{Checker, Verdict};
use crate::profile::MemoryModel;
pub(super) use cut::Cut;
use order::Step;
use proof::Proof;

/// Describes an event of the original execution, as by its pc and instruction.
pub type Label<'a> = &'a dyn Fn(EventId) -> String;

pub struct Explanation {
    model: MemoryModel,
    cut: Cut,
    /// The accesses of the cut, as the proof numbers them.
    accesses: Vec<EventId>,
    proof: Proof,
}

/// `None` unless the model forbids the execution.
pub fn explain(execution: &Execution, model: MemoryModel) -> Option<Explanation> {
    let mut checker = Checker::default();
    (checker.check(execution, model) == Verdict::Forbidden).then(|| {
        let cut = cut::minimise(execution, model, &mut checker);
        let accesses = cut.execution.accesses().map(|(id, _)| id).collect();
        let proof = proof::find(&cut.execution, model);
        Explanation {
            model,
            cut,
            accesses,
            proof,
        }
    })
}

impl Explanation {
    /// The part of the execution that is forbidden by itself. Harts keep their numbers.
    pub fn execution(&self) -> &Execution {
        &self.cut.execution
    }

    /// The events of the original execution that are left in it.
    pub fn events(&self) -> impl Iterator<Item = EventId> {
        let harts = self.cut.origins.iter().enumerate();
        harts.flat_map(|(hart, origins)| origins.iter().map(move |&index| EventId { hart, index }))
    }

    pub fn model(&self) -> MemoryModel {
        self.model
    }

    /// The kinds of edge in the cycle, the same wherever and on whichever harts it occurs.
    pub fn shape(&self) -> String {
        match &self.proof {
            Proof::Cycle(steps) => {
                let names: Vec<_> = steps.iter().map(|step| step.reason.name()).collect();
                let rotations =
                    (0..names.len()).map(|start| [&names[start..], &names[..start]].concat());
                rotations.min().unwrap_or_default().join(", ")
            }
            Proof::Unwritten {
                reader: Some(_), ..
            } => "a value that no store wrote".into(),
            Proof::Unwritten { reader: None, .. } => "a final value that no store wrote".into(),
            Proof::Cases(_) | Proof::Search => "no single cycle".into(),
        }
    }

    /// One line, with no address or value.
    pub fn summary(&self) -> String {
        let model = model_name(self.model);
        match &self.proof {
            Proof::Cycle(_) => format!("{model} forbids the cycle: {}", self.shape()),
            Proof::Unwritten {
                reader: Some(_), ..
            } => "a load returned a value that no store wrote".into(),
            Proof::Unwritten { reader: None, .. } => {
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

    fn access(&self, number: usize) -> &Access {
        let EventId { hart, index } = self.accesses[number];
        self.cut.execution.harts[hart][index]
            .access()
            .expect("only accesses are numbered")
    }

    /// The cycle, or that of the first case.
    fn first_cycle(&self) -> &[Step] {
        let mut proof = &self.proof;
        loop {
            match proof {
                Proof::Cycle(steps) => return steps,
                Proof::Cases(cases) => proof = &cases[0].1,
                Proof::Unwritten { .. } | Proof::Search => return &[],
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
