//! A campaign on one core that ends at its first finding.

use std::path::Path;

use crate::{
    backend::{PreparedTarget, Snapshots},
    campaign::{CampaignError, Checkpoint, Observer, Scheduler, Settings, Shard, Summary},
    generate::Generator,
    stop::Stop,
};

/// The settings of a search with no limit.
pub fn settings(seed: u64) -> Settings {
    Settings {
        seed,
        programs: None,
        time: None,
        runs: None,
        shard: Shard::WHOLE,
        snapshots: Snapshots::End,
        stop_on_finding: true,
        feedback: true,
        follow_up: false,
    }
}

/// A campaign with one worker, which a benchmark runs until the first finding.
pub struct Search<'a> {
    pub target: &'a PreparedTarget,
    pub generator: &'a Generator,
    /// The folder for the finding.
    pub out: &'a Path,
}

impl Search<'_> {
    /// Runs the campaign. With `max_cycles`, it ends with the program that reaches that many
    /// cycles.
    pub async fn run(
        &self,
        settings: Settings,
        max_cycles: Option<u64>,
    ) -> Result<Summary, CampaignError> {
        let mut state = Checkpoint::new(self.target.setup.clone(), settings);
        let stop = Stop::default();
        let mut limit = CycleLimit {
            max_cycles: max_cycles.unwrap_or(u64::MAX),
            stop: &stop,
            reached: None,
        };
        let scheduler = Scheduler {
            state: &mut state,
            out: self.out,
            checkpoint_file: None,
            workers: &[self.target],
            observer: &mut limit,
        };
        let generator = self.generator.clone();
        scheduler.run(generator, &stop).await?;
        Ok(limit.reached.unwrap_or(state.summary))
    }
}

/// Stops a campaign once its SoC has run `max_cycles` cycles.
struct CycleLimit<'a> {
    max_cycles: u64,
    /// The request by which the campaign is stopped.
    stop: &'a Stop,
    /// The campaign's summary at the moment when it reached `max_cycles`. The final summary is not
    /// used, because it depends on how soon the worker stops.
    reached: Option<Summary>,
}

impl Observer for CycleLimit<'_> {
    fn progress(&mut self, summary: &Summary) {
        if self.reached.is_none() && summary.stats.cycles >= self.max_cycles {
            self.reached = Some(summary.clone());
            self.stop.request();
        }
    }
}
