//! A campaign's main loop.
//!
//! Workers take program numbers in turn, and their results are counted in the order of those numbers.
//! So the number of workers changes no result.

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use tokio::{runtime::Handle, sync::mpsc, task::JoinSet};

use super::{
    checkpoint::Checkpoint,
    error::CampaignError,
    summary::{ProgramResult, Summary},
    worker::SharedState,
};
use crate::{
    backend::{BackendError, PreparedTarget},
    finding::Finding,
    generate::Generator,
    runner::{RunError, Runner},
    triage::Example,
};

/// The bounds of the time between two checkpoints, which is the most work that a crash costs.
const MIN_SAVE_INTERVAL: Duration = Duration::from_millis(500);
const MAX_SAVE_INTERVAL: Duration = Duration::from_secs(20);

/// Is told what happens in a campaign. Each method does nothing by default.
pub trait Observer {
    /// One more program has been counted.
    fn progress(&mut self, _summary: &Summary) {}
    /// A finding has been stored.
    fn new_example(&mut self, _example: &Example) {}
    /// The campaign goes on without one of its boards.
    fn lost_board(&mut self, _cause: &str) {}
}

pub struct Scheduler<'a> {
    /// The state to start from. It is updated as the campaign goes, so it holds after an error too.
    pub state: &'a mut Checkpoint,
    /// The folder for findings.
    pub out: &'a Path,
    /// The file to which `state` is saved, if any.
    pub checkpoint_file: Option<&'a Path>,
    /// The target of each worker.
    pub workers: &'a [&'a PreparedTarget],
    pub observer: &'a mut dyn Observer,
}

impl Scheduler<'_> {
    /// Runs until a limit is reached or `interrupt` completes.
    pub async fn run(
        mut self,
        generator: Generator,
        interrupt: impl Future<Output = ()>,
    ) -> Result<(), CampaignError> {
        self.state.summary.interrupted = false;
        if self.stops_on_finding() {
            return Ok(());
        }
        tracing::info!("starting {} workers", self.workers.len());
        let (mut runners, mut alive) = (Vec::new(), self.workers.len());
        for (number, target) in self.workers.iter().enumerate() {
            match Runner::start(target).await {
                Ok(runner) => runners.push((number, runner)),
                Err(error) => self.handle_worker_error(error, &mut alive)?,
            }
        }

        let shared = Arc::new(SharedState::new(generator, self.state));
        let (sender, mut results) = mpsc::channel(alive);
        let mut tasks = JoinSet::new();
        for (number, runner) in runners {
            let (shared, sender, runtime) = (shared.clone(), sender.clone(), Handle::current());
            // Each worker gets a thread, since generating and judging never yield.
            tasks.spawn_blocking(move || runtime.block_on(shared.work(number, runner, sender)));
        }
        drop(sender);

        let mut result = self.collect(&shared, &mut results, alive, interrupt).await;
        drop(results);
        while let Some(ended) = tasks.join_next().await {
            result = result.and(ended.map_err(Into::into));
        }
        result
    }

    /// Counts the workers' results in order, and saves a checkpoint now and then.
    async fn collect(
        &mut self,
        shared: &SharedState,
        results: &mut mpsc::Receiver<Result<ProgramResult, RunError>>,
        mut alive: usize,
        interrupt: impl Future<Output = ()>,
    ) -> Result<(), CampaignError> {
        let mut interrupt = std::pin::pin!(interrupt);
        let (mut out_of_order, mut saved_at) = (BTreeMap::new(), shared.elapsed());
        let ended = loop {
            // The interrupt goes first: Ctrl-C also kills an outside simulator, which is no error.
            let result = tokio::select! {
                biased;
                () = &mut interrupt => {
                    self.state.summary.interrupted = true;
                    break Ok(());
                }
                result = results.recv() => match result {
                    Some(Ok(result)) => result,
                    Some(Err(error)) => match self.handle_worker_error(error, &mut alive) {
                        Ok(()) => continue,
                        failed => break failed,
                    },
                    None => break Ok(()),
                },
            };
            out_of_order.insert(result.position, result);
            while let Some(result) = out_of_order.remove(&self.state.summary.programs) {
                self.count(shared, result)?;
                if self.stops_on_finding() {
                    return self.save(shared);
                }
            }
            let interval = (saved_at / 4).clamp(MIN_SAVE_INTERVAL, MAX_SAVE_INTERVAL);
            if shared.elapsed() > saved_at + interval {
                self.save(shared)?;
                saved_at = shared.elapsed();
            }
        };
        let ended = ended.and(self.save(shared));
        // Programs that ended ahead of one that was cut short may hold findings too. They are not
        // in the checkpoint, so a resumed campaign runs them again.
        let mut rest = out_of_order.into_values();
        ended.and(rest.try_for_each(|result| self.count(shared, result)))
    }

    fn stops_on_finding(&self) -> bool {
        self.state.settings.stop_on_finding && self.state.summary.groups.findings() > 0
    }

    fn save(&mut self, shared: &SharedState) -> Result<(), CampaignError> {
        self.state.summary.elapsed = shared.elapsed();
        if let Some(file) = self.checkpoint_file {
            tracing::info!("saving the campaign to {}", file.display());
            self.state.save(file)?;
        }
        Ok(())
    }

    /// A lost board ends the campaign only if it was the last. Any other error does at once.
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

    fn count(&mut self, shared: &SharedState, result: ProgramResult) -> Result<(), CampaignError> {
        self.state.summary.add(&result);
        self.state.summary.elapsed = shared.elapsed();
        if let Some(finding) = &result.finding {
            self.count_finding(finding, result.worker)?;
            shared.publish_groups(&self.state.summary.groups);
        }
        self.state.summary.extend_timeline();
        if self.state.feedback.update(&self.state.summary) {
            shared.queue.set_feedback(&self.state.feedback);
        }
        self.observer.progress(&self.state.summary);
        Ok(())
    }

    /// Counts a finding, and stores it if its group has none like it.
    fn count_finding(&mut self, finding: &Finding, worker: usize) -> Result<(), CampaignError> {
        let (diagnosis, summary) = (&finding.diagnosis, &mut self.state.summary);
        if let Some(erratum) = diagnosis.waiver(&self.state.setup.soc) {
            *summary.waived.entry(erratum.name.clone()).or_default() += 1;
            return Ok(());
        }
        let mut example = None;
        if summary.groups.would_store(diagnosis) {
            let path = finding.store(&self.workers[worker].setup, self.out)?;
            self.observer
                .new_example(example.insert(Example::new(finding, path)));
        }
        summary.groups.add(&diagnosis.cause, example);
        Ok(())
    }
}
