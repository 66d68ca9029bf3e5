//! A worker: it generates programs, hands them to its runner, and reports the results.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tokio::sync::mpsc::Sender;

use super::{
    checkpoint::Checkpoint,
    queue::{Queue, Ticket},
    settings::Settings,
    summary::{ProgramCounts, ProgramResult},
};
use crate::{
    finding::Finding,
    generate::Generator,
    program::ProgramStats,
    runner::{RunError, RunPlan, RunStats, Runner},
    stop::Stop,
    triage::{Groups, gather_evidence, isolate_cause},
};

/// How often feedback may repeat the runs of a program.
const MAX_REPEATS: usize = 8;

type ResultSender = Sender<Result<ProgramResult, RunError>>;

/// What the workers of a campaign have in common.
pub struct SharedState {
    generator: Generator,
    settings: Settings,
    start: Instant,
    /// The time that the campaign had run before it was resumed.
    elapsed_before: Duration,
    /// Due after an interrupt, at the end of `--time`, or on the scheduler's request.
    pub stop: Stop,
    pub queue: Queue,
    /// A copy of the groups, which tells the findings that will not be stored and need no closer look.
    groups: Mutex<Groups>,
}

impl SharedState {
    pub fn new(generator: Generator, from: &Checkpoint, interrupt: &Stop) -> Self {
        let start = Instant::now();
        let left = from
            .settings
            .time
            .map(|time| time.saturating_sub(from.summary.elapsed));
        let stop = interrupt.child(left.and_then(|time| start.checked_add(time)));
        Self {
            generator,
            queue: Queue::new(from, stop.clone()),
            stop,
            settings: from.settings.clone(),
            start,
            elapsed_before: from.summary.elapsed,
            groups: Mutex::new(from.summary.groups.clone()),
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.elapsed_before + self.start.elapsed()
    }

    pub fn publish_groups(&self, groups: &Groups) {
        self.groups().clone_from(groups);
    }

    fn groups(&self) -> MutexGuard<'_, Groups> {
        self.groups.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs one worker until the programs run out, its backend fails or the stop is due.
    pub async fn work(&self, number: usize, mut runner: Runner, results: ResultSender) {
        runner.set_stop(self.stop.clone());
        let mut worker = Worker {
            shared: self,
            number,
            runner,
            known_good: None,
        };
        match worker.work(&results).await {
            Ok(()) | Err(RunError::Stopped) => {}
            Err(error) => drop(results.send(Err(error)).await),
        }
    }
}

/// A program that a worker has generated and not yet run.
struct PendingProgram<'a> {
    ticket: Ticket<'a>,
    plan: RunPlan,
    reach: ProgramStats,
}

struct Worker<'a> {
    shared: &'a SharedState,
    number: usize,
    runner: Runner,
    /// The latest program that passed, kept if the backend may glitch.
    known_good: Option<RunPlan>,
}

impl<'a> Worker<'a> {
    async fn work(&mut self, results: &ResultSender) -> Result<(), RunError> {
        let (queue, mut next) = (&self.shared.queue, None);
        loop {
            let current = match next.take() {
                Some(pending) => pending,
                None => match queue.take().await {
                    Some(ticket) => self.generate(ticket),
                    None => return Ok(()),
                },
            };
            if self.runner.capabilities().preloads {
                next = queue.try_take().map(|ticket| self.generate(ticket));
            }
            let result = self.test(current, next.as_ref().map(|n| &n.plan)).await?;
            if results.send(Ok(result)).await.is_err() {
                return Ok(());
            }
        }
    }

    fn generate(&self, ticket: Ticket<'a>) -> PendingProgram<'a> {
        let (settings, generator) = (&self.shared.settings, &self.shared.generator);
        let index = settings.shard.index_at(ticket.position);
        let (program, reach) = generator.steered(settings.seed, index, &ticket.feedback().mix);
        let timing_seed = generator.timing_seed(settings.seed, index);
        let plan = self
            .runner
            .plan(program, timing_seed, settings.snapshots, settings.runs);
        PendingProgram {
            ticket,
            plan,
            reach,
        }
    }

    async fn test(
        &mut self,
        PendingProgram {
            ticket,
            mut plan,
            reach,
        }: PendingProgram<'_>,
        next: Option<&RunPlan>,
    ) -> Result<ProgramResult, RunError> {
        let (mut stats, mut finding, mut is_whole) = (RunStats::default(), None, true);
        let mut reruns = ticket.feedback().rerun_tracker();
        // Timing seed 0 means no noise, so every run of the program would be the same.
        let may_repeat = self.shared.settings.runs.is_none() && plan.timing_seed() != 0;
        for _ in 0..=MAX_REPEATS {
            match self.runner.run(&plan, next, &mut stats).await {
                Err(RunError::Stopped) if stats.runs > 0 => is_whole = false,
                ended => finding = ended?,
            }
            if finding.is_some()
                || !is_whole
                || !may_repeat
                || !reruns.wants_more(&stats.tally.coverage)
            {
                break;
            }
            plan.advance_seeds();
        }
        tracing::info!(
            "worker {}, program {}, {} runs: {}",
            self.number,
            plan.program().index,
            stats.runs,
            finding.as_ref().map_or("passed", |f| &f.diagnosis.summary)
        );
        let counts = ProgramCounts::new(plan.program(), reach, ticket.feedback().mix.clone());
        match &mut finding {
            None => self.known_good = self.runner.capabilities().may_glitch.then_some(plan),
            // The finding stands even if the backend fails now. The next program reports the failure.
            Some(finding) => {
                is_whole = !matches!(self.follow_up(&plan, finding).await, Err(RunError::Stopped))
            }
        }
        let position = ticket.position;
        ticket.done();
        Ok(ProgramResult {
            position,
            worker: self.number,
            is_whole,
            counts,
            stats,
            finding,
        })
    }

    async fn follow_up(&mut self, plan: &RunPlan, finding: &mut Finding) -> Result<(), RunError> {
        let (runner, generator) = (&mut self.runner, &self.shared.generator);
        let is_waived = finding.diagnosis.waiver(generator.profile()).is_some();
        if is_waived || !self.shared.settings.follow_up {
            return Ok(());
        }
        isolate_cause(runner, generator, finding).await?;
        if self.shared.groups().would_store(&finding.diagnosis) {
            gather_evidence(runner, finding, plan, self.known_good.as_ref()).await?;
        }
        Ok(())
    }
}
