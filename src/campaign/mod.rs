//! Many programs on many targets.
//!
//! Workers take program numbers in turn, and their results are counted in the order of those numbers.
//! So the number of workers changes no result.

mod replay;
mod summary;
mod worker;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use tokio::{runtime::Handle, sync::mpsc, task::JoinSet};

pub use replay::{Replay, replay};
pub use summary::{Group, Summary};

use crate::{
    finding::{Finding, Setup, StoreError},
    generate::Generator,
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
    #[error("a worker failed, which is a bug in hartfuzz")]
    Worker(#[from] tokio::task::JoinError),
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub seed: u64,
    /// With neither this nor `time`, it runs until it is interrupted.
    pub programs: Option<u64>,
    pub time: Option<Duration>,
    pub jobs: usize,
    pub out: PathBuf,
    pub snapshots: Snapshots,
    pub stop_on_finding: bool,
}

/// Hears of a campaign as it goes.
pub trait Observer {
    fn progress(&mut self, summary: &Summary);
    fn new_group(&mut self, group: &Group);
}

pub struct Campaign<'a> {
    pub settings: &'a Settings,
    pub setup: &'a Setup,
    /// It is filled as the campaign goes, so it holds after an error too.
    pub summary: &'a mut Summary,
    pub observer: &'a mut dyn Observer,
}

impl Campaign<'_> {
    /// Runs until a limit is reached or `interrupt` completes.
    pub async fn run(
        mut self,
        generator: Generator,
        launcher: &Launcher,
        interrupt: impl Future<Output = ()>,
    ) -> Result<(), CampaignError> {
        let jobs = self
            .settings
            .jobs
            .min(self.settings.programs.unwrap_or(u64::MAX) as usize);
        let mut targets = Vec::new();
        for _ in 0..jobs {
            targets.push(launcher.start(&self.setup.soc).await?);
        }

        let shared = Arc::new(Shared::new(generator, self.settings.clone()));
        let (sender, mut reports) = mpsc::channel(jobs);
        let mut workers = JoinSet::new();
        for target in targets {
            let (shared, sender, runtime) = (shared.clone(), sender.clone(), Handle::current());
            // A thread each, since generating and judging never yield.
            workers.spawn_blocking(move || runtime.block_on(shared.work(target, sender)));
        }
        drop(sender);

        let mut result = self.collect(&shared, &mut reports, interrupt).await;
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
                    Some(Err(error)) => break Err(error),
                    None => break Ok(()),
                },
            };
            early.insert(report.index, report);
            while let Some(report) = early.remove(&self.summary.programs) {
                self.count(shared, report)?;
                if self.settings.stop_on_finding && !self.summary.groups.is_empty() {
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

    fn count(&mut self, shared: &Shared, report: Report) -> Result<(), CampaignError> {
        self.summary.add(&report);
        self.summary.elapsed = shared.start.elapsed();
        if let Some((symptom, finding)) = report.finding {
            shared.mark_seen(&symptom);
            self.keep(symptom, &finding)?;
        }
        self.observer.progress(self.summary);
        Ok(())
    }

    /// Stores the first finding of each symptom, and counts the others.
    fn keep(&mut self, symptom: worker::Symptom, finding: &Finding) -> Result<(), CampaignError> {
        let diagnosis = &finding.diagnosis;
        let mut errata = self.setup.soc.errata.iter();
        if let Some(erratum) = errata.find(|e| e.waives(diagnosis.kind.name(), &diagnosis.summary))
        {
            *self.summary.waived.entry(erratum.name.clone()).or_default() += 1;
        } else if let Some(group) = self
            .summary
            .groups
            .iter_mut()
            .find(|group| group.symptom == symptom)
        {
            group.count += 1;
        } else {
            let group = Group {
                kind: diagnosis.kind,
                summary: diagnosis.summary.clone(),
                path: finding.store(self.setup, &self.settings.out)?,
                count: 1,
                symptom,
            };
            self.observer.new_group(&group);
            self.summary.groups.push(group);
        }
        Ok(())
    }
}
