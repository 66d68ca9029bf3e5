//! Judges a run by applying each failure detector to it in turn.

use super::{
    after_waiver,
    context::{Context, Detection},
    coverage,
    detectors::{DETECTORS, block_snapshots, logged_values, memory_order},
    error::Incomplete,
    outcomes::Outcomes,
    tally::Tally,
    view::RunView,
    weak::WeakOutcomes,
    windows,
};
use crate::{
    finding::{Criterion, Diagnosis, Kind},
    profile::{Erratum, MemoryModel},
    program::{LogSubject, Observation, Program},
    rvwmo::Checker,
};

/// When the SoC reruns a program, coverage is recorded for only one in this many checked sections,
/// because recording it costs more than the memory-model check itself.
const COVERAGE_SAMPLE_INTERVAL: u64 = 127;

/// The result of judging one run.
#[derive(Clone, Debug, Default)]
pub struct Verdict {
    /// `None` if the run passed.
    pub diagnosis: Option<Diagnosis>,
    /// How much was checked in the run, and the coverage that it reached.
    pub tally: Tally,
}

/// Judges runs. It keeps the memory-model checker's buffers from one run to the next.
pub struct Judge {
    memory_model: MemoryModel,
    /// Decides whether the memory model allows what the harts saw.
    checker: Checker,
    /// Set this to `Some` to collect the distinct outcomes of the races.
    pub outcomes: Option<Outcomes>,
    /// The profile's errata. A failure that they waive is reported only if the rest of its run
    /// shows no unwaived one.
    pub errata: Vec<Erratum>,
    /// The reorderings seen so far. Set this to `Some` to look for further ones.
    pub known_weak: Option<WeakOutcomes>,
}

impl Judge {
    pub fn new(memory_model: MemoryModel) -> Self {
        Self {
            memory_model,
            checker: Checker::default(),
            outcomes: None,
            errata: Vec::new(),
            known_weak: None,
        }
    }

    /// Judges a whole run.
    pub fn judge(
        &mut self,
        program: &Program,
        observation: &Observation,
    ) -> Result<Verdict, Incomplete> {
        let run = RunView {
            program,
            observation,
        };
        let mut tally = Tally::default();
        // A run in which an RTL assertion failed adds no coverage.
        if observation.assertion.is_none() {
            for check in program.harts.iter().flat_map(|plan| &plan.checks) {
                coverage::record_landing(&mut tally, run, check);
            }
            windows::record_landings(&mut tally, run);
        }
        let (mut context, errata) = self.context(&mut tally);
        let mut diagnosis = DETECTORS
            .iter()
            .find_map(|detect| detect(run, &mut context).transpose())
            .transpose()?;
        if let Some(first) = &diagnosis {
            diagnosis =
                after_waiver::unwaived_failure(run, &mut context, errata, first)?.or(diagnosis);
        }
        if let Some(diagnosis) = &mut diagnosis {
            windows::add_landings(run, diagnosis);
        }
        Ok(Verdict { diagnosis, tally })
    }

    /// Judges the part of the logs that `subject` names, from a run that the SoC repeated by
    /// itself. The gateware has already checked the values that are the same in every run.
    pub fn judge_rerun_log(
        &mut self,
        program: &Program,
        observation: &Observation,
        subject: &LogSubject,
        tally: &mut Tally,
    ) -> Detection {
        let run = RunView {
            program,
            observation,
        };
        match subject {
            LogSubject::Section(index) => {
                let is_sampled = tally.sections.is_multiple_of(COVERAGE_SAMPLE_INTERVAL);
                memory_order::check_section(run, *index, &mut self.context(tally).0, is_sampled)
            }
            LogSubject::Checks { hart, checks } => Ok(checks.iter().find_map(|&index| {
                let check = &program.harts[*hart].checks[index];
                coverage::record_landing(tally, run, check);
                let seen = run.logged(check.slot)?;
                logged_values::judge_check(run, *hart, index, seen)
            })),
        }
    }

    /// Splits the judge into two borrows: the `Context` that detectors take, which includes
    /// `tally`, and the errata.
    fn context<'a>(&'a mut self, tally: &'a mut Tally) -> (Context<'a>, &'a [Erratum]) {
        let context = Context {
            memory_model: self.memory_model,
            checker: &mut self.checker,
            tally,
            outcomes: self.outcomes.as_mut(),
            known_weak: self.known_weak.as_ref(),
        };
        (context, &self.errata)
    }
}

/// Diagnoses the first block of code at whose start a register differs from the reference
/// simulator's, in a run that took a register snapshot at each block.
pub fn first_wrong_block(program: &Program, observation: &Observation) -> Option<Diagnosis> {
    block_snapshots::first_wrong_block(RunView {
        program,
        observation,
    })
}

/// The diagnosis for a run in which the SoC's own check found a wrong result, though the host then
/// read only right ones.
pub fn diagnose_changed_results() -> Diagnosis {
    let summary =
        "a result was wrong when the harts had finished, and right when it was read again";
    let details = "After each rerun the gateware reads the results through the CPU's caches, and checks a digest of \
those that have one right value. That check failed. The host then read the same memory in the same way, and found \
nothing wrong.\n\nEvery hart had run a fence before it said that it had finished. So a store became visible \
only after its fence, or the coherent port returned stale data. The digest does not tell which word it was.";
    Diagnosis {
        criterion: Criterion::ChangedResults,
        ..Diagnosis::new(
            Kind::MemoryOrder,
            "results changed",
            summary.to_owned(),
            details.to_owned(),
        )
    }
}
