//! A campaign's main loop.
//!
//! Workers take program numbers in turn, and their results are counted in the order of those
//! numbers. So the number of workers changes no result. A finding that is to be reduced goes back
//! to a worker. The counting waits for it, and the other workers run on.

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use tokio::{runtime::Handle, sync::mpsc, task::JoinSet};

use super::{
    budget::accept_evident_bug,
    checkpoint::{Checkpoint, Limit, Status},
    error::CampaignError,
    pending_finding::{PendingFinding, ReductionRequest},
    queue::Investigation,
    summary::{ProgramResult, Summary},
    worker::SharedState,
};
use crate::{
    backend::{BackendError, PreparedTarget},
    finding::{Cause, TargetSetup},
    generate::Generator,
    runner::{RunError, Runner},
    stop::{POLL_INTERVAL, Stop},
    triage::{Example, bugs::Bug},
};

/// The least time between two periodic checkpoints.
const MIN_SAVE_INTERVAL: Duration = Duration::from_millis(500);
/// The most time between two checkpoints, and so the most work that a crash loses.
const MAX_SAVE_INTERVAL: Duration = Duration::from_secs(20);
/// After an interrupt, the scheduler waits this long for the workers' results.
const WORKER_TIMEOUT: Duration = Duration::from_millis(1500);

/// Receives the events of a campaign. Each method does nothing by default.
pub trait Observer {
    /// One more program has been counted.
    fn progress(&mut self, _summary: &Summary) {}
    /// A finding has been stored.
    fn new_example(&mut self, _example: &Example) {}
    /// A reduction has shown a bug that the campaign did not know.
    fn new_bug(&mut self, _bug: &Bug) {}
    /// The campaign goes on without one of its boards.
    fn lost_board(&mut self, _cause: &str) {}
}

/// Runs a campaign's programs on its workers, and counts their results in order.
pub struct Scheduler<'a> {
    /// The state to start from. It is updated as the campaign goes, so it is valid after an error
    /// too.
    pub state: &'a mut Checkpoint,
    /// The folder for findings.
    pub out: &'a Path,
    /// The file to which `state` is saved, if any.
    pub checkpoint_file: Option<&'a Path>,
    /// The target of each worker.
    pub workers: &'a [&'a PreparedTarget],
    pub observer: &'a mut dyn Observer,
}

/// The results and findings of programs that cannot be counted yet.
#[derive(Default)]
struct Backlog {
    /// By position: results that wait for an earlier program, or that a stop cut short.
    results: BTreeMap<u64, ProgramResult>,
    /// By program number: the stored findings of programs that a resumed campaign runs again. They
    /// must still count if they do not reproduce, as may happen on a board.
    earlier_findings: BTreeMap<u64, (Cause, Example)>,
}

impl Scheduler<'_> {
    /// Runs until a limit is reached or `interrupt` is requested, and saves how it ended.
    pub async fn run(
        mut self,
        generator: Generator,
        interrupt: &Stop,
    ) -> Result<(), CampaignError> {
        let limit = self.state.limit_reached();
        // If a failed campaign has no time left, nothing will run, so keep its `Failed` status.
        if let (Some(Limit::Time), Status::Failed(_)) = (limit, &self.state.status) {
            return Ok(());
        }
        self.state.status = Status::Running;
        self.state.summary.interrupted = false;
        let ended = match limit {
            Some(_) => Ok(()),
            None => self.run_workers(generator, interrupt).await,
        };
        self.state.summary.interrupted = interrupt.is_requested();
        self.state.status = Status::after(&ended);
        let ended = ended.and(self.save());
        self.state.status = Status::after(&ended);
        ended
    }

    /// Starts a thread for each worker, and counts their results until the campaign ends.
    async fn run_workers(
        &mut self,
        generator: Generator,
        interrupt: &Stop,
    ) -> Result<(), CampaignError> {
        self.save()?;
        tracing::info!("starting {} workers", self.workers.len());
        let (mut runners, mut alive) = (Vec::new(), self.workers.len());
        for (number, target) in self.workers.iter().enumerate() {
            match Runner::start_until(target, interrupt).await {
                Ok(runner) => runners.push((number, runner)),
                Err(RunError::Stopped) => return Ok(()),
                Err(error) => self.handle_worker_error(error, &mut alive)?,
            }
        }

        let mut backlog = Backlog {
            earlier_findings: self.state.rewind(),
            ..Backlog::default()
        };
        let shared = Arc::new(SharedState::new(generator, self.state, interrupt));
        let (sender, results) = mpsc::channel(alive);
        let mut tasks = JoinSet::new();
        for (number, runner) in runners {
            let (shared, sender, runtime) = (shared.clone(), sender.clone(), Handle::current());
            // Each worker gets a thread, since generating and judging never yield.
            tasks.spawn_blocking(move || runtime.block_on(shared.work(number, runner, sender)));
        }
        drop(sender);

        let mut ended = self.collect(&shared, results, alive, &mut backlog).await;
        self.state.summary.elapsed = shared.elapsed();
        shared.stop.request();
        if let Some(untaken) = shared.queue.take_investigation() {
            backlog
                .results
                .insert(untaken.result.position, untaken.result);
        }
        ended = ended.and(self.count_incomplete(&shared, backlog));
        while let Some(Some(task)) = interrupt
            .unless_requested(POLL_INTERVAL, tasks.join_next())
            .await
        {
            ended = ended.and(task.map_err(Into::into));
        }
        ended
    }

    /// Counts the workers' results in order, and saves a checkpoint now and then.
    async fn collect(
        &mut self,
        shared: &SharedState,
        mut results: mpsc::Receiver<Result<ProgramResult, RunError>>,
        mut alive: usize,
        backlog: &mut Backlog,
    ) -> Result<(), CampaignError> {
        let mut patience = std::pin::pin!(shared.stop.requested(WORKER_TIMEOUT));
        let (mut ended, mut saved_at) = (Ok(()), shared.elapsed());
        loop {
            let result = tokio::select! {
                biased;
                result = results.recv() => result,
                () = &mut patience => None,
            };
            match result {
                Some(Ok(result)) => drop(backlog.results.insert(result.position, result)),
                Some(Err(error)) => ended = ended.and(self.handle_worker_error(error, &mut alive)),
                None => return ended,
            }
            if ended.is_err() {
                shared.stop.request();
            }
            let stored_before = self.state.summary.groups.examples().count();
            self.count_in_order(shared, backlog)?;
            if self.state.stops_on_finding() {
                // Drop later results: which of them are in by now depends on the number of workers.
                backlog.results.clear();
                return ended;
            }
            if matches!(self.state.limit_reached(), Some(Limit::Programs)) {
                return ended;
            }
            let interval = (saved_at / 4).clamp(MIN_SAVE_INTERVAL, MAX_SAVE_INTERVAL);
            let has_new_example = self.state.summary.groups.examples().count() > stored_before;
            if has_new_example || shared.elapsed() > saved_at + interval {
                self.save()?;
                saved_at = shared.elapsed();
            }
        }
    }

    /// Counts results in the order of their programs, up to the first that is missing or
    /// incomplete.
    fn count_in_order(
        &mut self,
        shared: &SharedState,
        backlog: &mut Backlog,
    ) -> Result<(), CampaignError> {
        while let Some(next) = backlog.results.first_entry()
            && (*next.key() == self.state.summary.programs && next.get().is_complete)
            && !self.state.stops_on_finding()
        {
            let mut result = next.remove();
            if let reduction @ Some(_) = self.reduction(&mut result) {
                shared.queue.post(Investigation { result, reduction });
                break;
            }
            let revisited = result
                .late_reduction
                .iter_mut()
                .flat_map(|late_reduction| &mut late_reduction.pending);
            for pending in result.pending.iter_mut().chain(revisited) {
                accept_evident_bug(pending, &self.state.summary.groups);
            }
            // Only now is it certain whether the finding is stored.
            let groups = &self.state.summary.groups;
            let needs_evidence =
                |p: &PendingFinding| p.lacks_evidence && groups.would_store(&p.entry());
            if self.state.isolates_bugs() && result.pending.as_ref().is_some_and(needs_evidence) {
                shared.queue.post(Investigation {
                    result,
                    reduction: None,
                });
                break;
            }
            self.count(shared, result, &mut backlog.earlier_findings)?;
            if self.state.feedback.update(&self.state.summary) {
                shared.queue.set_feedback(&self.state.feedback);
            }
        }
        Ok(())
    }

    /// The reduction to make before `result` is counted, if any: of the program's own finding, or
    /// else of an earlier one.
    fn reduction(&self, result: &mut ProgramResult) -> Option<ReductionRequest> {
        if result.is_investigated || !self.state.isolates_bugs() {
            return None;
        }
        let summary @ Summary { groups, work, .. } = &self.state.summary;
        let small_run = summary.small_run_work(result);
        let pending = result.pending.as_ref();
        let own = pending.and_then(|pending| work.reduction_for(pending, groups, small_run));
        own.or_else(|| {
            let (late_reduction, reduction) = work.late_reduction(groups, small_run)?;
            result.late_reduction = Some(late_reduction);
            Some(reduction)
        })
    }

    /// Counts the programs that were cut short, and those after them. They appear in the summary,
    /// but a resumed campaign runs them again.
    fn count_incomplete(
        &mut self,
        shared: &SharedState,
        backlog: Backlog,
    ) -> Result<(), CampaignError> {
        let Backlog {
            results,
            mut earlier_findings,
        } = backlog;
        if results.is_empty() && earlier_findings.is_empty() {
            return Ok(());
        }
        self.state.mark_resume_point();
        let mut results = results.into_values();
        let counted =
            results.try_for_each(|result| self.count(shared, result, &mut earlier_findings));
        for (cause, example) in earlier_findings.into_values() {
            self.state.summary.groups.add_stored(&cause, example);
        }
        counted
    }

    /// Writes the checkpoint, if the campaign has a file for it.
    fn save(&self) -> Result<(), CampaignError> {
        if let Some(file) = self.checkpoint_file {
            tracing::info!("saving the campaign to {}", file.display());
            self.state.save(file)?;
        }
        Ok(())
    }

    /// A lost board ends the campaign only if it was the last. Any other error ends it at once.
    fn handle_worker_error(
        &mut self,
        error: RunError,
        alive: &mut usize,
    ) -> Result<(), CampaignError> {
        match error {
            RunError::Backend(BackendError::Lost { target, cause }) if *alive > 1 => {
                let cause = format!("{target}: {cause}");
                self.observer.lost_board(&cause);
                self.state.summary.lost_boards.push(cause);
                *alive -= 1;
                Ok(())
            }
            error => Err(error.into()),
        }
    }

    /// Counts a program, and stores its finding if the group has none like it. If storing fails,
    /// nothing of the program is counted.
    fn count(
        &mut self,
        shared: &SharedState,
        result: ProgramResult,
        earlier_findings: &mut BTreeMap<u64, (Cause, Example)>,
    ) -> Result<(), CampaignError> {
        let Checkpoint {
            setup,
            settings,
            summary,
            ..
        } = &mut *self.state;
        let known_bugs = Vec::from_iter(summary.groups.bugs().map(|bug| bug.pattern.clone()));
        let pending = result.pending.as_ref();
        let waiver = pending.and_then(|pending| pending.finding.diagnosis.waiver(&setup.soc));
        let index = settings.shard.index_at(result.position);
        if let Some(pending) = pending.filter(|_| waiver.is_none()) {
            let (entry, mut example) = (pending.entry(), None);
            if summary.groups.would_store(&entry) {
                let steered = TargetSetup {
                    soc: pending.profile.clone(),
                    ..self.workers[result.worker].setup.clone()
                };
                let path = pending.finding.store(&steered, self.out)?;
                self.observer
                    .new_example(example.insert(Example::new(&entry, path)));
            }
            summary.groups.add(&entry, example);
            shared.publish_groups(&summary.groups);
            earlier_findings.remove(&index);
        } else if let Some((cause, example)) = earlier_findings.remove(&index) {
            summary.groups.add_stored(&cause, example);
        }
        if let Some(late_reduction) = &result.late_reduction {
            let entry = late_reduction.pending.as_ref().map(PendingFinding::entry);
            summary.groups.revise(late_reduction.index, entry.as_ref());
            shared.publish_groups(&summary.groups);
        }
        for bug in summary
            .groups
            .bugs()
            .filter(|bug| !known_bugs.contains(&bug.pattern))
        {
            self.observer.new_bug(bug);
        }
        summary.add(&result, waiver);
        summary.elapsed = shared.elapsed();
        summary.extend_timeline();
        self.observer.progress(summary);
        Ok(())
    }
}
