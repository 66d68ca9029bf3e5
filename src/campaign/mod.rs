//! Many programs on many targets.
//!
//! Workers take program numbers in turn, and their results are counted in the order of those numbers.
//! So the number of workers changes no result.

mod checkpoint;
mod feedback;
mod follow_up;
mod groups;
mod hunt;
mod litmus;
mod queue;
mod replay;
mod searcher;
mod shard;
mod shrink;
mod summary;
#[cfg(test)]
mod tests;
mod throughput;
mod trial;
mod waveform;
mod worker;

use std::{collections::BTreeMap, ops::RangeInclusive, path::Path, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::{runtime::Handle, sync::mpsc, task::JoinSet};

pub use checkpoint::Checkpoint;
pub use groups::{Example, Group};
pub use hunt::{Catch, Hunt, Method};
pub use litmus::{Observed, observe};
pub use replay::{Extent, Replay, replay};
pub use shard::Shard;
pub use shrink::{SEARCHED_TIMINGS, Shrunk, shrink};
pub use summary::{Moment, Summary};
pub use throughput::{Contender, Measured, Pass, checking_rate, measure};
pub use waveform::{Waveform, record_waveform};

use crate::{
    backend::{Launcher, Snapshots, TargetError, litex::MOST_RUNS},
    finding::{Finding, StoreError},
    generate::Generator,
    triage::reduce::Foreign,
    verdict::Incomplete,
};
use worker::{Report, Shared};

/// The most work that a crash costs. Early checkpoints come sooner.
const LONGEST_GAP: Duration = Duration::from_secs(20);
const SHORTEST_GAP: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
pub enum CampaignError {
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error(transparent)]
    Incomplete(#[from] Incomplete),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Foreign(#[from] Foreign),
    #[error("a worker failed, which is a bug in hartfuzz")]
    Worker(#[from] tokio::task::JoinError),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub seed: u64,
    pub shard: Shard,
    /// Of all shards together. With neither this nor `time`, it runs until it is interrupted.
    pub programs: Option<u64>,
    pub time: Option<Duration>,
    /// Of each program. With none, the target picks a number, and feedback may add to it.
    pub runs: Option<u32>,
    pub snapshots: Snapshots,
    pub stop_on_finding: bool,
    pub feedback: bool,
    /// Whether further runs look into each finding.
    pub follow_up: bool,
}

impl Settings {
    pub const RUNS: RangeInclusive<i64> = 1..=MOST_RUNS as i64;
}

/// Hears of a campaign as it goes.
pub trait Observer {
    fn progress(&mut self, summary: &Summary);
    fn new_example(&mut self, example: &Example);
    fn lost_board(&mut self, cause: &str);
}

pub struct Campaign<'a> {
    /// Where it starts from. It is kept up as the campaign goes, so it holds after an error too.
    pub state: &'a mut Checkpoint,
    /// Where findings go, and the state if it is saved.
    pub out: &'a Path,
    pub file: Option<&'a Path>,
    /// One for each worker.
    pub launchers: &'a [&'a Launcher],
    pub observer: &'a mut dyn Observer,
}

impl Campaign<'_> {
    /// Runs until a limit is reached or `interrupt` completes.
    pub async fn run(
        mut self,
        generator: Generator,
        interrupt: impl Future<Output = ()>,
    ) -> Result<(), CampaignError> {
        self.state.summary.interrupted = false;
        if self.has_found_enough() {
            return Ok(());
        }
        let (mut targets, mut alive) = (Vec::new(), self.launchers.len());
        for (number, launcher) in self.launchers.iter().enumerate() {
            match launcher.start(&self.state.setup.soc).await {
                Ok(target) => targets.push((number, target)),
                Err(error) => self.outlive(error.into(), &mut alive)?,
            }
        }

        let shared = Arc::new(Shared::new(generator, self.state));
        let (sender, mut reports) = mpsc::channel(alive);
        let mut workers = JoinSet::new();
        for (number, target) in targets {
            let (shared, sender, runtime) = (shared.clone(), sender.clone(), Handle::current());
            // A thread each, since generating and judging never yield.
            workers.spawn_blocking(move || runtime.block_on(shared.work(number, target, sender)));
        }
        drop(sender);

        let mut result = self.collect(&shared, &mut reports, alive, interrupt).await;
        drop(reports);
        while let Some(ended) = workers.join_next().await {
            result = result.and(ended.map_err(Into::into));
        }
        result
    }

    async fn collect(
        &mut self,
        shared: &Shared,
        reports: &mut mpsc::Receiver<Result<Report, CampaignError>>,
        mut alive: usize,
        interrupt: impl Future<Output = ()>,
    ) -> Result<(), CampaignError> {
        let mut interrupt = std::pin::pin!(interrupt);
        let (mut early, mut saved) = (BTreeMap::new(), shared.elapsed());
        let result = loop {
            // Ctrl-C also kills an outside simulator, and its death is then no error.
            let report = tokio::select! {
                biased;
                () = &mut interrupt => {
                    self.state.summary.interrupted = true;
                    break Ok(());
                }
                report = reports.recv() => match report {
                    Some(Ok(report)) => report,
                    Some(Err(error)) => match self.outlive(error, &mut alive) {
                        Ok(()) => continue,
                        failed => break failed,
                    },
                    None => break Ok(()),
                },
            };
            early.insert(report.position, report);
            while let Some(report) = early.remove(&self.state.summary.programs) {
                self.count(shared, report)?;
                if self.has_found_enough() {
                    return self.save(shared);
                }
            }
            if shared.elapsed() > saved + (saved / 4).clamp(SHORTEST_GAP, LONGEST_GAP) {
                self.save(shared)?;
                saved = shared.elapsed();
            }
        };
        let result = result.and(self.save(shared));
        // Programs that ended ahead of one that was cut short may hold findings too. A resumed
        // campaign runs them again.
        let counted = early
            .into_values()
            .try_for_each(|report| self.count(shared, report));
        result.and(counted)
    }

    fn has_found_enough(&self) -> bool {
        self.state.settings.stop_on_finding && self.state.summary.groups.findings() > 0
    }

    fn save(&mut self, shared: &Shared) -> Result<(), CampaignError> {
        self.state.summary.elapsed = shared.elapsed();
        Ok(self.file.map_or(Ok(()), |file| self.state.save(file))?)
    }

    /// A campaign goes on without a board that is lost, while it has another.
    fn outlive(&mut self, error: CampaignError, alive: &mut usize) -> Result<(), CampaignError> {
        match &error {
            CampaignError::Target(cause) if cause.is_lost_board() && *alive > 1 => {
                let cause = cause
                    .to_string()
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .to_owned();
                self.observer.lost_board(&cause);
                self.state.summary.lost_boards.push(cause);
                *alive -= 1;
                Ok(())
            }
            _ => Err(error),
        }
    }

    fn count(&mut self, shared: &Shared, report: Report) -> Result<(), CampaignError> {
        self.state.summary.add(&report);
        self.state.summary.elapsed = shared.elapsed();
        if let Some(finding) = &report.finding {
            self.keep(finding, report.worker)?;
            shared.publish_groups(&self.state.summary.groups);
        }
        self.state.summary.note_moment();
        if self.state.guides.counted(&self.state.summary) {
            shared.queue.follow(&self.state.guides);
        }
        self.observer.progress(&self.state.summary);
        Ok(())
    }

    /// Counts a finding, and stores it if its group has none like it.
    fn keep(&mut self, finding: &Finding, worker: usize) -> Result<(), CampaignError> {
        let diagnosis = &finding.diagnosis;
        if let Some(erratum) = diagnosis.waiver(&self.state.setup.soc) {
            *self
                .state
                .summary
                .waived
                .entry(erratum.name.clone())
                .or_default() += 1;
            return Ok(());
        }
        let mut example = None;
        if self.state.summary.groups.want(diagnosis) {
            let mut setup = self.state.setup.clone();
            if let Launcher::Board(board) = self.launchers[worker] {
                setup.target = board.address.to_string();
            }
            self.observer.new_example(example.insert(Example {
                index: finding.program.index,
                kind: diagnosis.kind,
                summary: diagnosis.summary.clone(),
                symptom: diagnosis.symptom.clone(),
                path: finding.store(&setup, self.out)?,
                board_check: finding.board_check,
            }));
        }
        self.state.summary.groups.add(&diagnosis.cause, example);
        Ok(())
    }
}
