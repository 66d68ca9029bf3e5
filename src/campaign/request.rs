//! The options that the user gives for a campaign, before defaults are filled in.

use std::{path::PathBuf, time::Duration};

use super::{checkpoint::Checkpoint, error::CampaignError, settings::Settings, shard::Shard};
use crate::{
    backend::{BuildProgress, CoreOptions, LinkOptions, PreparedTarget, Snapshots, TargetName},
    profile::Profile,
};

/// The options of `fuzz`. Those not given come from the resumed campaign, or else have defaults.
#[derive(Clone)]
pub struct CampaignRequest {
    pub profile: Profile,
    /// The name or path of `profile`, if the user gave one. If not, a resumed campaign keeps its
    /// own.
    pub profile_source: Option<String>,
    /// Clears the errata of a resumed campaign's profile.
    pub no_errata: bool,
    pub seed: Option<u64>,
    /// The seed of a new campaign whose `seed` is `None`.
    pub default_seed: u64,
    pub targets: Vec<TargetName>,
    /// The changes to the core under test, such as the user's RTL and planted faults.
    pub core: CoreOptions,
    /// How to reach and describe a board.
    pub link: LinkOptions,
    /// The share of the seed's programs to run, if the user has chosen one.
    pub shard: Option<Shard>,
    /// The limit on the number of programs, in all shards together.
    pub programs: Option<u64>,
    /// The limit on the campaign's duration.
    pub time: Option<Duration>,
    /// How many times each program is run.
    pub runs: Option<u32>,
    /// When the harts' registers are read: at the end of a program, or after each block too.
    pub snapshots: Option<Snapshots>,
    pub stop_on_finding: Option<bool>,
    /// Whether coverage steers the mix of code and the number of runs.
    pub feedback: bool,
    /// Whether to go on with the latest campaign in `out`.
    pub resume: bool,
    /// The number of workers, unless the targets are exclusive and so get one each.
    pub jobs: usize,
    /// The folder for findings and checkpoints.
    pub out: PathBuf,
}

impl CampaignRequest {
    /// An empty checkpoint with these options. `targets` must not be empty.
    pub(super) fn new_checkpoint(&self) -> Result<Checkpoint, CampaignError> {
        let mut setup =
            PreparedTarget::setup_before_build(&self.targets[0], &self.profile, &self.core)?;
        setup.target = Vec::from_iter(self.targets.iter().map(ToString::to_string)).join(", ");
        Ok(Checkpoint::new(setup, self.settings()))
    }

    /// The campaign's settings, with defaults for the options that were not given.
    fn settings(&self) -> Settings {
        Settings {
            seed: self.seed.unwrap_or(self.default_seed),
            shard: self.shard.unwrap_or_default(),
            programs: self.programs,
            time: self.time,
            runs: self.runs,
            snapshots: self.snapshots.unwrap_or_default(),
            stop_on_finding: self.stop_on_finding.unwrap_or(false),
            feedback: self.feedback,
            follow_up: true,
        }
    }

    /// Builds each target, after checking that the options suit it.
    pub(super) fn prepare_targets(
        &self,
        progress: BuildProgress,
    ) -> Result<Vec<PreparedTarget>, CampaignError> {
        let takes_block_snapshots = self.targets[0].capabilities().block_snapshots;
        if self.snapshots == Some(Snapshots::Block) && !takes_block_snapshots {
            return Err(CampaignError::NoBlockSnapshots);
        }
        let is_new_device = |(index, target): (usize, &TargetName)| {
            target.capabilities().single_device && !self.targets[..index].contains(target)
        };
        if self.targets.len() > 1 && !self.targets.iter().enumerate().all(is_new_device) {
            return Err(CampaignError::RepeatedTarget);
        }
        let prepare =
            |target| PreparedTarget::new(target, &self.profile, &self.core, &self.link, progress);
        Ok(self.targets.iter().map(prepare).collect::<Result<_, _>>()?)
    }
}
