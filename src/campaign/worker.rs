//! A worker: it generates programs, hands them to its runner, and reports the results.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tokio::sync::mpsc::Sender;

use super::{
    checkpoint::Checkpoint,
    pending_finding::PendingFinding,
    queue::{Investigation, Queue, Task, Ticket},
    settings::Settings,
    summary::{ProgramCounts, ProgramResult},
};
use crate::{
    backend::Snapshots,
    finding::{Finding, Kind},
    generate::Generator,
    profile::{Erratum, Feature, Profile},
    program::ProgramStats,
    runner::{RunError, RunPlan, RunStats, Runner},
    stop::Stop,
    triage::{Groups, bugs::first_impression, gather_evidence, isolate_cause},
    verdict::WeakOutcomes,
};

/// How often feedback may repeat the runs of a program.
const MAX_REPEATS: usize = 8;

/// The channel on which a worker sends each program's result, or its error, to the scheduler.
type ResultSender = Sender<Result<ProgramResult, RunError>>;

/// What the workers of a campaign have in common.
pub struct SharedState {
    generator: Generator,
    /// The campaign's seed, shard and limits.
    settings: Settings,
    /// Whether the campaign reduces its findings and avoids their bugs.
    isolates_bugs: bool,
    /// When this process began to run the campaign.
    start: Instant,
    /// The time that the campaign had run before it was resumed.
    elapsed_before: Duration,
    /// Stops the workers after an interrupt, when `--time` is up, or when the scheduler asks.
    pub stop: Stop,
    /// Hands out programs to run, and findings to investigate, to the workers.
    pub queue: Queue,
    /// A copy of the scheduler's groups, so that a worker can skip the extra runs for a finding
    /// that will not be stored.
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
            isolates_bugs: from.isolates_bugs(),
            start,
            elapsed_before: from.summary.elapsed,
            groups: Mutex::new(from.summary.groups.clone()),
        }
    }

    /// The campaign's whole running time, with that before it was resumed.
    pub fn elapsed(&self) -> Duration {
        self.elapsed_before + self.start.elapsed()
    }

    /// Gives the workers a fresh copy of the scheduler's groups.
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
            known_weak: WeakOutcomes::default(),
        };
        match worker.work(&results).await {
            Ok(()) | Err(RunError::Stopped) => {}
            Err(error) => drop(results.send(Err(error)).await),
        }
    }
}

/// A program that a worker has generated and not yet run.
struct PendingProgram<'a> {
    /// The worker's claim on the program, which returns it to the queue if it is dropped unrun.
    ticket: Ticket<'a>,
    /// A generator with added errata, if the program avoids bugs that the campaign has isolated.
    steered: Option<Generator>,
    /// The program, with its timing seed and its number of runs.
    plan: RunPlan,
    /// The instructions, traps and coverage points that the program exercises.
    reach: ProgramStats,
}

/// One thread of a campaign, which generates programs and runs them on its own backend.
struct Worker<'a> {
    shared: &'a SharedState,
    /// The worker's index among the campaign's workers.
    number: usize,
    runner: Runner,
    /// The latest program that passed. It is rerun after a finding to detect marginal hardware, and
    /// is kept only on targets that can be marginal.
    known_good: Option<RunPlan>,
    /// The weak outcomes (legal reorderings of accesses) that this worker has reported, and need
    /// not look for again.
    known_weak: WeakOutcomes,
}

impl<'a> Worker<'a> {
    /// Takes tasks from the queue and sends their results, until the campaign ends.
    async fn work(&mut self, results: &ResultSender) -> Result<(), RunError> {
        let (queue, mut next) = (&self.shared.queue, None);
        loop {
            // Poll here too: a worker that preloads always has a next program, and never calls
            // `take`.
            if let Some(investigation) = queue.take_investigation() {
                self.investigate(*investigation, results).await?;
            }
            let current = match next.take() {
                Some(pending) => pending,
                None => match queue.take().await {
                    Some(Task::Program(ticket)) => self.generate(ticket),
                    Some(Task::Investigation(investigation)) => {
                        self.investigate(*investigation, results).await?;
                        continue;
                    }
                    None => return Ok(()),
                },
            };
            if self.runner.capabilities().preloads {
                next = queue.try_take().map(|ticket| self.generate(ticket));
            }
            let result = self
                .run_program(current, next.as_ref().map(|n| &n.plan))
                .await?;
            if results.send(Ok(result)).await.is_err() {
                return Ok(());
            }
        }
    }

    /// Makes the further runs for a finding, and sends the program's result even if the backend
    /// fails.
    async fn investigate(
        &mut self,
        Investigation {
            mut result,
            reduction,
        }: Investigation,
        results: &ResultSender,
    ) -> Result<(), RunError> {
        let (runner, reduction) = (&mut self.runner, reduction.as_ref());
        let (late, mut ended) = (result.late_reduction.as_mut(), Ok(()));
        if let Some(pending) = &mut result.pending {
            let own = reduction.filter(|_| late.is_none());
            ended = pending.investigate(runner, own).await;
        }
        if let Some(late) = late.filter(|_| ended.is_ok() && reduction.is_some()) {
            ended = late.investigate(runner, reduction).await;
        }
        result.is_complete = !matches!(ended, Err(RunError::Stopped));
        result.is_investigated = true;
        drop(results.send(Ok(result)).await);
        ended
    }

    /// Generates the ticket's program under its feedback, and plans its runs.
    fn generate(&self, ticket: Ticket<'a>) -> PendingProgram<'a> {
        let (settings, generator) = (&self.shared.settings, &self.shared.generator);
        let index = settings.shard.index_at(ticket.position);
        let profile = ticket
            .feedback()
            .steering
            .profile(generator.profile(), ticket.position);
        let steered = profile.and_then(|profile| Generator::new(&profile).ok());
        let generator = steered.as_ref().unwrap_or(generator);
        let (program, reach) =
            generator.program_with_rates(settings.seed, index, &ticket.feedback().mix);
        // Under timing seed 0, the gateware stalls nothing.
        let saves_cycles = self.runner.capabilities().has_gateware
            && !generator.wants_stalls(settings.seed, index);
        let timing_seed = match saves_cycles {
            true => 0,
            false => generator.timing_seed(settings.seed, index),
        };
        let plan = self
            .runner
            .plan(program, timing_seed, settings.snapshots, settings.runs);
        PendingProgram {
            ticket,
            steered,
            plan,
            reach,
        }
    }

    /// Runs a program, and again while it shows new outcomes. `next` is the program after it, which
    /// a backend may load meanwhile.
    async fn run_program(
        &mut self,
        PendingProgram {
            ticket,
            steered,
            mut plan,
            reach,
        }: PendingProgram<'_>,
        next: Option<&RunPlan>,
    ) -> Result<ProgramResult, RunError> {
        let (mut stats, mut finding, mut is_complete) = (RunStats::default(), None, true);
        let mut reruns = ticket.feedback().rerun_tracker();
        let generator = steered.as_ref().unwrap_or(&self.shared.generator);
        // With no timing noise, every run of the program would be the same.
        let has_noise = generator.profile().weight(Feature::TimingNoise) > 0.0;
        let may_repeat = self.shared.settings.runs.is_none() && has_noise;
        self.runner.set_errata(&generator.profile().errata);
        // Do not look for weak outcomes under generator 1: such a campaign may be a resumed one
        // that began without recording them.
        let seeks_weak = self.shared.settings.follow_up && generator.profile().generator > 1;
        let known_weak = seeks_weak.then(|| self.known_weak.clone());
        self.runner.seek_weak_outcomes(known_weak);
        for _ in 0..=MAX_REPEATS {
            match self.runner.run(&plan, next, &mut stats).await {
                Err(RunError::Stopped) if stats.runs > 0 => is_complete = false,
                ended => finding = ended?,
            }
            if finding.is_some()
                || !is_complete
                || !may_repeat
                || !reruns.wants_more(&stats.tally.coverage)
            {
                break;
            }
            plan.advance_seeds();
        }
        self.runner.seek_weak_outcomes(None);
        self.known_weak.add(&stats.tally.weak);
        tracing::info!(
            "worker {}, program {}, {} runs: {}",
            self.number,
            plan.program().index,
            stats.runs,
            finding.as_ref().map_or("passed", |f| &f.diagnosis.summary)
        );
        let counts = ProgramCounts::new(plan.program(), reach, ticket.feedback().mix.clone());
        let mut pending = finding.map(|finding| self.pending_finding(finding, generator.profile()));
        match &mut pending {
            None => self.known_good = self.runner.capabilities().may_glitch.then_some(plan),
            // The finding stands even if the backend fails now. The next program reports the
            // failure.
            Some(pending) => {
                let ended = self.follow_up(&plan, pending).await;
                is_complete = !matches!(ended, Err(RunError::Stopped));
            }
        }
        let position = ticket.position;
        ticket.done();
        Ok(ProgramResult {
            position,
            worker: self.number,
            is_complete,
            is_investigated: false,
            late_reduction: None,
            counts,
            stats,
            pending,
        })
    }

    /// Pairs a finding with the profile `steered`, without the waivers of that finding which the
    /// campaign added itself. Only the user's waivers hide a finding. The campaign's own just let
    /// other failures be reported first.
    fn pending_finding(&self, finding: Finding, steered: &Profile) -> PendingFinding {
        let (users, mut profile) = (&self.shared.generator.profile().errata, steered.clone());
        let is_kept = |e: &Erratum| users.contains(e) || !finding.diagnosis.is_waived_by(e);
        profile.errata.retain(is_kept);
        PendingFinding {
            finding,
            profile,
            impression: None,
            lacks_evidence: false,
            isolation: None,
        }
    }

    /// Notes what a new finding suggests, and gathers evidence if it will be stored. A campaign
    /// that isolates bugs learns the cause from its reductions, whose work is limited.
    async fn follow_up(
        &mut self,
        plan: &RunPlan,
        pending: &mut PendingFinding,
    ) -> Result<(), RunError> {
        let is_waived = pending.finding.diagnosis.waiver(&pending.profile).is_some();
        let generator = Generator::new(&pending.profile).ok();
        let Some(generator) = generator.filter(|_| !is_waived && self.shared.settings.follow_up)
        else {
            return Ok(());
        };
        let runner = &mut self.runner;
        runner.set_errata(&pending.profile.errata);
        match self.shared.isolates_bugs {
            true => pending.impression = first_impression(&pending.finding),
            false => isolate_cause(runner, &generator, &mut pending.finding).await?,
        }
        if self.shared.groups().would_store(&pending.entry()) {
            gather_evidence(runner, &mut pending.finding, plan, self.known_good.as_ref()).await?;
        } else {
            let diagnosis = &pending.finding.diagnosis;
            pending.lacks_evidence = plan.snapshots() == Snapshots::End
                && (diagnosis.suspect.is_some() || diagnosis.kind == Kind::Trap);
        }
        Ok(())
    }
}
