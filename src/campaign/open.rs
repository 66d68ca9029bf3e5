//! Opens a new or resumed campaign: locks its folder, builds its targets and runs it.

use std::path::{Path, PathBuf};

use super::{
    account::Account,
    checkpoint::{Checkpoint, Status},
    error::CampaignError,
    lock::FolderLock,
    merged::Merged,
    request::CampaignRequest,
    resume,
    scheduler::{Observer, Scheduler},
};
use crate::{
    backend::{BuildProgress, PreparedTarget},
    finding::{StoreError, remove_partial_folders},
    generate::Generator,
    stop::Stop,
};

/// A campaign that holds the lock on its output folder, and can be built and run.
pub struct OpenCampaign {
    /// The campaign so far. A resumed one keeps its old options until its targets are built.
    state: Checkpoint,
    /// An empty checkpoint with the options that the user asks for now.
    wanted: Checkpoint,
    /// The checkpoint file, once there is one.
    file: Option<PathBuf>,
    generator: Generator,
    /// The built targets. Empty until `build` has succeeded.
    targets: Vec<PreparedTarget>,
    request: CampaignRequest,
    /// Keeps other campaigns out of the output folder until this is dropped.
    _lock: FolderLock,
}

/// The campaign that `--resume` has found, as stored and as it will go on.
pub struct Resumption<'a> {
    /// The checkpoint file that is resumed.
    pub file: &'a Path,
    /// The campaign as its checkpoint file has it.
    pub stored: &'a Checkpoint,
    /// An empty checkpoint with the options under which the stored campaign goes on.
    pub wanted: &'a Checkpoint,
}

impl OpenCampaign {
    /// Locks the folder, and reads the campaign to resume, if any. `on_damaged` is called for each
    /// unreadable checkpoint that is skipped.
    pub fn new(
        mut request: CampaignRequest,
        on_damaged: &mut dyn FnMut(&StoreError),
    ) -> Result<Self, CampaignError> {
        let lock = FolderLock::take(&request.out, request.shard.unwrap_or_default())?;
        let resumed = match request.resume {
            true => Checkpoint::latest(&request.out, request.seed, request.shard, on_damaged),
            false => Ok(None),
        };
        let (file, stored) = resumed.map_err(CampaignError::Load)?.unzip();
        if let Some(stored) = &stored {
            resume::inherit(&mut request, stored)?;
        } else if request.targets.is_empty() {
            request.targets.push(Default::default());
        }
        let generator = Generator::new(&request.profile);
        let generator = generator.map_err(|cause| CampaignError::Profile(cause.into()))?;
        let wanted = request.new_checkpoint()?;
        if let Some((file, stored)) = file.as_ref().zip(stored.as_ref()) {
            resume::check_options(file, stored, &wanted)?;
        }
        Ok(Self {
            state: stored.unwrap_or_else(|| wanted.clone()),
            wanted,
            file,
            generator,
            targets: Vec::new(),
            request,
            _lock: lock,
        })
    }

    /// The campaign that is being resumed, or `None` for a new one. Call this before `build`, which
    /// replaces the stored options.
    pub fn resumption(&self) -> Option<Resumption<'_>> {
        Some(Resumption {
            file: self.file.as_ref()?,
            stored: &self.state,
            wanted: &self.wanted,
        })
    }

    pub fn state(&self) -> &Checkpoint {
        &self.state
    }

    /// The verdict, the warnings and the totals of the campaign so far, for reports.
    pub fn account(&self) -> Account {
        let file = self.file.as_ref().unwrap_or(&self.request.out);
        Account::new(Merged::of_one(file, &self.state))
    }

    /// Whether the simulator is built to count coverage points of the RTL.
    pub fn counts_rtl_coverage(&self) -> bool {
        self.request.core.instruments.coverage
    }

    /// Builds the targets. Returns false if `interrupt` came first. The checkpoint records an
    /// interrupt or a failure, but bad input leaves the folder as it was.
    pub fn build(
        &mut self,
        interrupt: &Stop,
        progress: BuildProgress,
    ) -> Result<bool, CampaignError> {
        let request = self.request.clone();
        let built =
            interrupt.run_blocking(progress, move |progress| request.prepare_targets(progress));
        let ended = match built {
            Some(Ok(targets)) => self.adopt_targets(targets).map(|()| true),
            Some(Err(error)) => Err(error),
            None => Ok(false),
        };
        match &ended {
            Err(error) if error.is_bad_input() => return ended,
            Err(_) => self.state.status = Status::after(&ended),
            Ok(true) => {}
            Ok(false) => {
                self.state.summary.interrupted = true;
                // Keep an earlier `Failed` status until the campaign really runs again.
                if self.state.status == Status::Running {
                    self.state.status = Status::Ended;
                }
            }
        }
        let saved = self.save();
        let ended = ended.and_then(|is_ready| saved.map(|()| is_ready));
        if ended.is_err() {
            self.state.status = Status::after(&ended);
        }
        ended
    }

    /// Takes the built targets and the new options into use. Fails if a resumed campaign's RTL has
    /// changed.
    fn adopt_targets(&mut self, targets: Vec<PreparedTarget>) -> Result<(), CampaignError> {
        let target = std::mem::take(&mut self.wanted.setup.target);
        self.wanted.setup = targets[0].setup.clone();
        self.wanted.setup.target = target;
        if let Some(file) = &self.file {
            resume::check_rtl(file, &self.state, &self.wanted)?;
            let settings = &self.state.settings;
            remove_partial_folders(&self.request.out, settings.seed, |index| {
                settings.shard.has(index)
            });
        }
        self.state.take_options(&self.wanted);
        self.targets = targets;
        Ok(())
    }

    /// Writes the checkpoint, to a new file if the campaign has none yet.
    fn save(&mut self) -> Result<(), CampaignError> {
        match &self.file {
            Some(file) => self.state.save(file)?,
            None => self.file = Some(self.state.create(&self.request.out)?),
        }
        Ok(())
    }

    /// Runs the targets that are built, until a limit is reached or `interrupt` is requested.
    pub async fn run(
        &mut self,
        observer: &mut dyn Observer,
        interrupt: &Stop,
    ) -> Result<(), CampaignError> {
        let CampaignRequest { programs, jobs, .. } = self.request;
        let workers = match self.targets[0].capabilities.single_device {
            true => self.targets.iter().collect(),
            false => vec![&self.targets[0]; programs.map_or(jobs, |n| n.min(jobs as u64) as usize)],
        };
        let scheduler = Scheduler {
            state: &mut self.state,
            out: &self.request.out,
            checkpoint_file: self.file.as_deref(),
            workers: &workers,
            observer,
        };
        scheduler.run(self.generator.clone(), interrupt).await
    }
}
