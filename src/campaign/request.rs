//! Opens the campaign that the user asks for: a new one, or one that is resumed.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use super::{
    checkpoint::Checkpoint,
    error::CampaignError,
    scheduler::{Observer, Scheduler},
    settings::Settings,
    shard::Shard,
};
use crate::{
    backend::{BuildProgress, CoreOptions, LinkOptions, PreparedTarget, Snapshots, TargetName},
    finding::{TargetSetup, remove_partial_folders},
    generate::Generator,
    profile::Profile,
};

/// The options of `fuzz`. Those left open come from the resumed campaign, or else have defaults.
pub struct CampaignRequest {
    pub profile: Profile,
    /// The name or path of `profile`, if the user gave one. If not, a resumed campaign keeps its own.
    pub profile_source: Option<String>,
    /// Clears the errata of a resumed campaign's profile.
    pub no_errata: bool,
    pub seed: Option<u64>,
    /// The seed of a new campaign whose `seed` is `None`.
    pub default_seed: u64,
    pub targets: Vec<TargetName>,
    pub core: CoreOptions,
    pub link: LinkOptions,
    pub shard: Option<Shard>,
    pub programs: Option<u64>,
    pub time: Option<Duration>,
    pub runs: Option<u32>,
    pub snapshots: Option<Snapshots>,
    pub stop_on_finding: bool,
    pub feedback: bool,
    pub resume: bool,
    /// The number of workers, unless the targets are exclusive and so get one each.
    pub jobs: usize,
    pub out: PathBuf,
}

/// A campaign whose targets are built and whose checkpoint file exists.
pub struct OpenCampaign {
    state: Checkpoint,
    file: PathBuf,
    is_resumed: bool,
    generator: Generator,
    targets: Vec<PreparedTarget>,
    request: CampaignRequest,
}

impl CampaignRequest {
    pub fn open(mut self, progress: BuildProgress) -> Result<OpenCampaign, CampaignError> {
        let resumed = match self.resume {
            true => Checkpoint::latest(&self.out, self.seed, self.shard),
            false => Ok(None),
        };
        let resumed = resumed.map_err(CampaignError::Load)?;
        if let Some((_, stored)) = &resumed {
            self.inherit(stored)?;
        } else if self.targets.is_empty() {
            self.targets.push(TargetName::default());
        }
        let generator = Generator::new(&self.profile);
        let generator = generator.map_err(|cause| CampaignError::Profile(cause.into()))?;
        let targets = self.prepare_targets(progress)?;

        let mut setup = targets[0].setup.clone();
        setup.target = Vec::from_iter(self.targets.iter().map(ToString::to_string)).join(", ");
        let new = Checkpoint::new(setup, self.settings());
        let is_resumed = resumed.is_some();
        let (file, state) = match resumed {
            Some((file, stored)) => (file.clone(), resume(&file, stored, new, &self.out)?),
            None => (new.create(&self.out)?, new),
        };
        Ok(OpenCampaign {
            state,
            file,
            is_resumed,
            generator,
            targets,
            request: self,
        })
    }

    /// Takes what the command line leaves open from the campaign that is resumed.
    fn inherit(&mut self, stored: &Checkpoint) -> Result<(), CampaignError> {
        let (setup, settings) = (&stored.setup, &stored.settings);
        if self.targets.is_empty() {
            // The file may be someone else's, so neither a command nor an address is used unasked.
            let target = setup.target.parse::<TargetName>().ok();
            let Some(target) = target.filter(|target| target.capabilities().self_contained) else {
                let target = setup.target.clone();
                return Err(CampaignError::NeedsTarget { target });
            };
            self.targets.push(target);
        }
        match &self.profile_source {
            None => self.profile = setup.soc.clone(),
            // A campaign goes on with the generator that it began with.
            Some(source) if self.profile.generator != setup.soc.generator => {
                self.profile = Profile::load_for_generator(source, setup.soc.generator)
                    .map_err(|cause| CampaignError::Profile(cause.into()))?;
            }
            Some(_) => {}
        }
        if self.no_errata {
            self.profile.errata.clear();
        }
        if !self.core.is_modified() {
            self.core = CoreOptions {
                instruments: self.core.instruments,
                ..CoreOptions::from_setup(setup)
            };
        }
        if self.programs.is_none() && self.time.is_none() {
            (self.programs, self.time) = (settings.programs, settings.time);
        }
        (self.seed, self.shard) = (Some(settings.seed), Some(settings.shard));
        self.runs = self.runs.or(settings.runs);
        self.snapshots = self.snapshots.or(Some(settings.snapshots));
        let rtl_coverage = &stored.summary.stats.rtl_coverage;
        self.core.instruments.assertions |= setup.assertions;
        self.core.instruments.coverage |= rtl_coverage.hit_and_total().is_some();
        self.stop_on_finding |= settings.stop_on_finding;
        self.feedback &= settings.feedback;
        Ok(())
    }

    fn settings(&self) -> Settings {
        Settings {
            seed: self.seed.unwrap_or(self.default_seed),
            shard: self.shard.unwrap_or(Shard::WHOLE),
            programs: self.programs,
            time: self.time,
            runs: self.runs,
            snapshots: self.snapshots.unwrap_or_default(),
            stop_on_finding: self.stop_on_finding,
            feedback: self.feedback,
            follow_up: true,
        }
    }

    fn prepare_targets(
        &self,
        progress: BuildProgress,
    ) -> Result<Vec<PreparedTarget>, CampaignError> {
        let takes_block_snapshots = self.targets[0].capabilities().block_snapshots;
        if self.snapshots == Some(Snapshots::Block) && !takes_block_snapshots {
            return Err(CampaignError::NoBlockSnapshots);
        }
        let is_new_device = |(index, target): (usize, &TargetName)| {
            target.capabilities().exclusive && !self.targets[..index].contains(target)
        };
        if self.targets.len() > 1 && !self.targets.iter().enumerate().all(is_new_device) {
            return Err(CampaignError::RepeatedTarget);
        }
        let prepare =
            |target| PreparedTarget::new(target, &self.profile, &self.core, &self.link, progress);
        Ok(self.targets.iter().map(prepare).collect::<Result<_, _>>()?)
    }
}

/// The `stored` campaign with the limits of `new`, if the two test the same thing in the same way.
fn resume(
    file: &Path,
    mut stored: Checkpoint,
    new: Checkpoint,
    out: &Path,
) -> Result<Checkpoint, CampaignError> {
    // A campaign may move between a simulator and boards, but not between those and the model.
    let is_real_core = |setup: &TargetSetup| {
        let target = setup.target.parse::<TargetName>().ok();
        target.is_none_or(|target| target.capabilities().real_core)
    };
    let (then, now) = (&stored.setup, &new.setup);
    let (settings_then, settings) = (&stored.settings, &new.settings);
    let changes = [
        ("the profile", then.soc != now.soc),
        ("the target", is_real_core(then) != is_real_core(now)),
        ("the planted fault", then.fault != now.fault),
        ("the RTL", then.rtl_hash != now.rtl_hash),
        ("--assertions", then.assertions != now.assertions),
        ("--runs", settings_then.runs != settings.runs),
        ("--snapshots", settings_then.snapshots != settings.snapshots),
        ("--no-feedback", settings_then.feedback != settings.feedback),
    ];
    if let Some((what, _)) = changes.into_iter().find(|&(_, differs)| differs) {
        let file = file.to_owned();
        return Err(CampaignError::Changed { what, file });
    }
    remove_partial_folders(out, settings.seed, |index| settings.shard.has(index));
    (stored.hartfuzz, stored.setup, stored.settings) = (new.hartfuzz, new.setup, new.settings);
    Ok(stored)
}

impl OpenCampaign {
    pub fn state(&self) -> &Checkpoint {
        &self.state
    }

    /// The checkpoint file, if it was there before.
    pub fn resumed_from(&self) -> Option<&Path> {
        self.is_resumed.then_some(&self.file)
    }

    pub fn counts_rtl_coverage(&self) -> bool {
        self.request.core.instruments.coverage
    }

    /// Runs until a limit is reached or `interrupt` completes. The state holds after an error too.
    pub async fn run(
        &mut self,
        observer: &mut dyn Observer,
        interrupt: impl Future<Output = ()>,
    ) -> Result<(), CampaignError> {
        let CampaignRequest { programs, jobs, .. } = self.request;
        let workers = match self.targets[0].capabilities.exclusive {
            true => self.targets.iter().collect(),
            false => vec![&self.targets[0]; programs.map_or(jobs, |n| n.min(jobs as u64) as usize)],
        };
        let scheduler = Scheduler {
            state: &mut self.state,
            out: &self.request.out,
            checkpoint_file: Some(&self.file),
            workers: &workers,
            observer,
        };
        scheduler.run(self.generator.clone(), interrupt).await
    }

    /// Whether the campaign has findings. It is an error if the campaign had programs to run and
    /// checked none, since that must not look like a pass.
    pub fn has_findings(&self) -> Result<bool, CampaignError> {
        let summary = &self.state.summary;
        let had_no_programs = self.state.settings.shard_programs() == Some(0);
        match summary.groups.findings() {
            1.. => Ok(true),
            0 if summary.instructions > 0 || had_no_programs => Ok(false),
            0 => Err(CampaignError::NothingChecked),
        }
    }
}
