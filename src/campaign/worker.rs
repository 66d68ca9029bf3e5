//! Generate, run, judge.

use std::{
    collections::HashSet,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use tokio::sync::mpsc::Sender;

use super::{
    CampaignError, Settings,
    follow_up::{check_board, narrow_down},
    queue::{Queue, Ticket},
    trial::{Case, Effort, Trial},
};
use crate::{
    finding::{Finding, Kind},
    generate::{Generator, timing_seed},
    program::Reach,
    target::{Snapshots, Target},
    verdict::Judge,
};

/// The ordering rules that were reached are listed for this many programs, since that is slow.
const PROGRAMS_WITH_RULES: u64 = 32;

/// Findings with the same symptom are counted as one.
pub type Symptom = (Kind, String);

/// What came of one program.
pub struct Report {
    pub index: u64,
    /// The number of the worker that ran it.
    pub worker: usize,
    pub work: Work,
    pub effort: Effort,
    pub finding: Option<(Symptom, Finding)>,
}

/// What a whole run of a program does.
pub struct Work {
    pub instructions: u64,
    pub shared_accesses: u64,
    pub interrupts: u64,
    pub ipis: u64,
    pub reach: Reach,
}

/// What the workers of a campaign have in common.
pub struct Shared {
    generator: Generator,
    settings: Settings,
    pub start: Instant,
    queue: Queue,
    /// Symptoms that have a stored finding, and so need no closer look.
    seen: Mutex<HashSet<Symptom>>,
}

struct Assignment<'a> {
    ticket: Ticket<'a>,
    case: Case,
    reach: Reach,
}

struct Worker<'a> {
    shared: &'a Shared,
    number: usize,
    target: Target,
    judge: Judge,
    /// The latest program that passed on a board.
    known_good: Option<Case>,
}

impl Shared {
    pub fn new(generator: Generator, settings: Settings) -> Self {
        let start = Instant::now();
        Self {
            generator,
            queue: Queue::new(&settings, start),
            settings,
            start,
            seen: Mutex::default(),
        }
    }

    pub fn mark_seen(&self, symptom: &Symptom) {
        self.seen().insert(symptom.clone());
    }

    fn seen(&self) -> MutexGuard<'_, HashSet<Symptom>> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Works until the programs run out, the target fails or nobody takes the reports.
    pub async fn work(
        &self,
        number: usize,
        target: Target,
        reports: Sender<Result<Report, CampaignError>>,
    ) {
        let mut worker = Worker {
            shared: self,
            number,
            target,
            judge: Judge::new(self.generator.profile().memory_model),
            known_good: None,
        };
        let result = tokio::select! {
            biased;
            () = reports.closed() => return,
            result = worker.work(&reports) => result,
        };
        if let Err(error) = result {
            let _ = reports.send(Err(error)).await;
        }
    }
}

impl<'a> Worker<'a> {
    async fn work(
        &mut self,
        reports: &Sender<Result<Report, CampaignError>>,
    ) -> Result<(), CampaignError> {
        let (queue, mut next) = (&self.shared.queue, None);
        loop {
            let current = match next.take() {
                Some(assignment) => assignment,
                None => match queue.take().await {
                    Some(ticket) => self.assign(ticket),
                    None => return Ok(()),
                },
            };
            if self.target.is_board() {
                next = queue.try_take().map(|ticket| self.assign(ticket));
            }
            let report = self.test(current, next.as_ref().map(|a| &a.case)).await?;
            if reports.send(Ok(report)).await.is_err() {
                return Ok(());
            }
        }
    }

    fn assign(&self, ticket: Ticket<'a>) -> Assignment<'a> {
        let Settings {
            seed,
            snapshots,
            runs,
            ..
        } = self.shared.settings;
        let (program, reach) = self.shared.generator.program(seed, ticket.index);
        let timing_seed = timing_seed(seed, ticket.index, 0);
        Assignment {
            ticket,
            case: Case::new(program, timing_seed, snapshots, runs, &self.target),
            reach,
        }
    }

    async fn test(
        &mut self,
        assignment: Assignment<'_>,
        next: Option<&Case>,
    ) -> Result<Report, CampaignError> {
        let Assignment {
            ticket,
            case,
            reach,
        } = assignment;
        let mut report = Report {
            index: ticket.index,
            worker: self.number,
            work: Work {
                instructions: case.program.instructions,
                shared_accesses: case.program.shared_accesses(),
                interrupts: case.program.interrupts(),
                ipis: case.program.ipis(),
                reach,
            },
            effort: Effort::default(),
            finding: None,
        };
        self.judge.list_rules = ticket.index < PROGRAMS_WITH_RULES;
        let mut trial = Trial {
            judge: &mut self.judge,
            effort: &mut report.effort,
        };
        match trial.run(&mut self.target, &case, next).await? {
            None => self.known_good = self.target.is_board().then_some(case),
            Some(failure) => {
                let symptom = (failure.diagnosis.kind, failure.diagnosis.symptom.clone());
                let mut finding = Finding {
                    program: case.program.clone(),
                    timing_seed: failure.timing_seed,
                    earlier_runs: failure.earlier_runs,
                    observation: failure.observation,
                    diagnosis: failure.diagnosis,
                    board_check: None,
                };
                if !self.shared.seen().contains(&symptom) {
                    // The finding stands even if the target fails now. The next program will tell.
                    let _ = self.follow_up(&case, &mut finding).await;
                }
                report.finding = Some((symptom, finding));
            }
        }
        ticket.done();
        Ok(report)
    }

    async fn follow_up(&mut self, case: &Case, finding: &mut Finding) -> Result<(), CampaignError> {
        let (target, judge) = (&mut self.target, &mut self.judge);
        if target.is_board() {
            let check = check_board(target, judge, case, self.known_good.as_ref());
            finding.board_check = Some(check.await?);
        }
        if case.snapshots == Snapshots::End {
            narrow_down(finding, target).await?;
        }
        Ok(())
    }
}
