//! Many programs on many targets.
//!
//! Workers take program numbers in turn, and their results are counted in the order of those numbers.
//! So the number of workers changes no result.

mod feedback;
mod follow_up;
mod groups;
mod hunt;
mod litmus;
mod queue;
mod replay;
mod searcher;
mod shrink;
mod summary;
mod trial;
mod waveform;
mod worker;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use tokio::{runtime::Handle, sync::mpsc, task::JoinSet};

pub use groups::Example;
pub use hunt::{Catch, Hunt, Method};
pub use litmus::{Observed, observe};
pub use replay::{Extent, Replay, replay};
pub use shrink::{SEARCHED_TIMINGS, Shrunk, shrink};
pub use summary::Summary;
pub use waveform::{Waveform, record_waveform};

use crate::{
    finding::{Finding, Setup, StoreError},
    generate::Generator,
    reduce::Foreign,
    target::{Launcher, Snapshots, TargetError},
    verdict::Incomplete,
};
use worker::{Report, Shared};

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

#[derive(Clone, Debug)]
pub struct Settings {
    pub seed: u64,
    /// With neither this nor `time`, it runs until it is interrupted.
    pub programs: Option<u64>,
    pub time: Option<Duration>,
    /// Of each program. With none, the target picks a number, and feedback may add to it.
    pub runs: Option<u32>,
    pub out: PathBuf,
    pub snapshots: Snapshots,
    pub stop_on_finding: bool,
    pub feedback: bool,
    /// Whether further runs look into each finding.
    pub follow_up: bool,
}

/// Hears of a campaign as it goes.
pub trait Observer {
    fn progress(&mut self, summary: &Summary);
    fn new_example(&mut self, example: &Example);
    fn lost_board(&mut self, cause: &str);
}

pub struct Campaign<'a> {
    pub settings: &'a Settings,
    pub setup: &'a Setup,
    /// One for each worker.
    pub launchers: &'a [&'a Launcher],
    /// It is filled as the campaign goes, so it holds after an error too.
    pub summary: &'a mut Summary,
    pub observer: &'a mut dyn Observer,
}

impl Campaign<'_> {
    /// Runs until a limit is reached or `interrupt` completes.
    pub async fn run(
        mut self,
        generator: Generator,
        interrupt: impl Future<Output = ()>,
    ) -> Result<(), CampaignError> {
        let (mut targets, mut alive) = (Vec::new(), self.launchers.len());
        for (number, launcher) in self.launchers.iter().enumerate() {
            match launcher.start(&self.setup.soc).await {
                Ok(target) => targets.push((number, target)),
                Err(error) => self.outlive(error.into(), &mut alive)?,
            }
        }

        let shared = Arc::new(Shared::new(generator, self.settings.clone()));
        let (sender, mut reports) = mpsc::channel(alive);
        let mut workers = JoinSet::new();
        for (number, target) in targets {
            let (shared, sender, runtime) = (shared.clone(), sender.clone(), Handle::current());
            // A thread each, since generating and judging never yield.
            workers.spawn_blocking(move || runtime.block_on(shared.work(number, target, sender)));
        }
        drop(sender);

        let mut result = self.collect(&shared, &mut reports, alive, interrupt).await;
        self.summary.elapsed = shared.start.elapsed();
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
        let mut early = BTreeMap::new();
        let result = loop {
            // Ctrl-C also kills an outside simulator, and its death is then no error.
            let report = tokio::select! {
                biased;
                () = &mut interrupt => {
                    self.summary.interrupted = true;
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
            early.insert(report.index, report);
            while let Some(report) = early.remove(&self.summary.programs) {
                self.count(shared, report)?;
                if self.settings.stop_on_finding && self.summary.groups.findings() > 0 {
                    return Ok(());
                }
            }
        };
        // Programs that ended ahead of one that was cut short may hold findings too.
        early
            .into_values()
            .try_for_each(|report| self.count(shared, report))?;
        result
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
                self.summary.lost_boards.push(cause);
                *alive -= 1;
                Ok(())
            }
            _ => Err(error),
        }
    }

    fn count(&mut self, shared: &Shared, report: Report) -> Result<(), CampaignError> {
        self.summary.add(&report);
        self.summary.elapsed = shared.start.elapsed();
        if let Some(finding) = &report.finding {
            self.keep(finding, report.worker)?;
            shared.publish_groups(&self.summary.groups);
        }
        shared.queue.counted(self.summary);
        self.observer.progress(self.summary);
        Ok(())
    }

    /// Counts a finding, and stores it if its group has none like it.
    fn keep(&mut self, finding: &Finding, worker: usize) -> Result<(), CampaignError> {
        let diagnosis = &finding.diagnosis;
        if let Some(erratum) = diagnosis.waiver(&self.setup.soc) {
            *self.summary.waived.entry(erratum.name.clone()).or_default() += 1;
            return Ok(());
        }
        let mut example = None;
        if self.summary.groups.want(diagnosis) {
            let mut setup = self.setup.clone();
            if let Launcher::Board(board) = self.launchers[worker] {
                setup.target = board.address.to_string();
            }
            self.observer.new_example(example.insert(Example {
                kind: diagnosis.kind,
                summary: diagnosis.summary.clone(),
                symptom: diagnosis.symptom.clone(),
                path: finding.store(&setup, &self.settings.out)?,
                board_check: finding.board_check,
            }));
        }
        self.summary.groups.add(&diagnosis.cause, example);
        Ok(())
    }
}
