//! Generate, run, judge.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tokio::sync::mpsc::Sender;

use super::{
    CampaignError, Checkpoint, Settings,
    follow_up::{check_board, narrow_down},
    groups::Groups,
    queue::{Queue, Ticket},
    searcher::Searcher,
    trial::{Case, Effort, Trial},
};
use crate::{
    backend::{Snapshots, Target, later_seed},
    finding::{Cause, Finding},
    generate::Generator,
    program::{Mix, Reach},
    triage::reduce::isolate,
    verdict::Judge,
};

/// How often feedback may repeat the runs of a program.
const MOST_REPEATS: usize = 8;

/// What came of one program.
pub struct Report {
    pub position: u64,
    /// The number of the worker that ran it.
    pub worker: usize,
    pub work: Work,
    pub effort: Effort,
    pub finding: Option<Finding>,
}

/// What a whole run of a program does.
pub struct Work {
    pub instructions: u64,
    pub shared_accesses: u64,
    pub interrupts: u64,
    pub ipis: u64,
    pub reach: Reach,
    pub mix: Mix,
}

/// What the workers of a campaign have in common.
pub struct Shared {
    generator: Generator,
    settings: Settings,
    start: Instant,
    /// The time that it had run before it was resumed.
    before: Duration,
    pub queue: Queue,
    /// Tells which findings will not be stored, and so need no closer look.
    groups: Mutex<Groups>,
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
    pub fn new(generator: Generator, from: &Checkpoint) -> Self {
        let start = Instant::now();
        Self {
            generator,
            queue: Queue::new(from, start),
            settings: from.settings.clone(),
            start,
            before: from.summary.elapsed,
            groups: Mutex::new(from.summary.groups.clone()),
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.before + self.start.elapsed()
    }

    pub fn publish_groups(&self, groups: &Groups) {
        self.groups().clone_from(groups);
    }

    fn groups(&self) -> MutexGuard<'_, Groups> {
        self.groups.lock().unwrap_or_else(PoisonError::into_inner)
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
            shard,
            ..
        } = self.shared.settings;
        let generator = &self.shared.generator;
        let index = shard.index_at(ticket.position);
        let (program, reach) = generator.steered(seed, index, &ticket.guide().mix);
        let timing_seed = generator.timing_seed(seed, index);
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
            mut case,
            reach,
        } = assignment;
        let mut report = Report {
            position: ticket.position,
            worker: self.number,
            work: Work {
                instructions: case.program.instructions,
                shared_accesses: case.program.shared_accesses(),
                interrupts: case.program.interrupts(),
                ipis: case.program.ipis(),
                reach,
                mix: ticket.guide().mix.clone(),
            },
            effort: Effort::default(),
            finding: None,
        };
        let mut reruns = ticket.guide().reruns();
        // Without noise every run of a program is the same.
        let may_repeat = self.shared.settings.runs.is_none() && case.timing_seed != 0;
        for _ in 0..=MOST_REPEATS {
            let mut trial = Trial {
                judge: &mut self.judge,
                effort: &mut report.effort,
            };
            report.finding = trial.run(&mut self.target, &case, next).await?;
            let seen = &report.effort.tally.coverage;
            if report.finding.is_some() || !may_repeat || !reruns.are_earned(seen) {
                break;
            }
            case.timing_seed = later_seed(case.timing_seed, case.runs);
        }
        match &mut report.finding {
            None => self.known_good = self.target.is_board().then_some(case),
            // The finding stands even if the target fails now. The next program will tell.
            Some(finding) => drop(self.follow_up(&case, finding).await),
        }
        ticket.done();
        Ok(report)
    }

    async fn follow_up(&mut self, case: &Case, finding: &mut Finding) -> Result<(), CampaignError> {
        let (target, judge, generator) =
            (&mut self.target, &mut self.judge, &self.shared.generator);
        let is_waived = finding.diagnosis.waiver(generator.profile()).is_some();
        if is_waived || !self.shared.settings.follow_up {
            return Ok(());
        }
        if finding.diagnosis.cause == Cause::NotIsolated {
            let mut searcher = Searcher::new(target, generator.profile(), finding.timing_seed);
            finding.diagnosis.cause = isolate(generator, finding, &mut searcher).await?;
        }
        if !self.shared.groups().want(&finding.diagnosis) {
            return Ok(());
        }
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
