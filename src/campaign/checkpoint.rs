//! A campaign as a file beside its findings, from which it can go on, and from which reports are
//! made.
//!
//! A campaign resumes from the counts of its first N programs, and nothing of later ones. A finding
//! is stored before the checkpoint that counts it, and storing it again changes nothing. So a crash
//! at any moment costs only time.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt, fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{feedback::FeedbackSchedule, settings::Settings, shard::Shard, summary::Summary};
use crate::{
    finding::{
        Cause, StoreError, TargetSetup,
        files::{self, Replace},
    },
    triage::Example,
};

/// The version of the checkpoint file's format.
const VERSION: u32 = 1;
/// How the name of each checkpoint file starts.
const PREFIX: &str = "campaign-";
/// The largest count that a loaded file may hold: far beyond any campaign, and small enough that
/// thousands of campaigns add up without overflow.
const MAX_COUNT: u64 = 1 << 52;

/// What is wrong with a checkpoint that parses.
#[derive(Debug, thiserror::Error)]
enum InvalidCheckpoint {
    /// The stored profile, or an erratum that the campaign added, is invalid.
    #[error(transparent)]
    Profile(Box<dyn std::error::Error + Send + Sync>),
    /// A group of findings lists no stored finding.
    #[error("a group has no finding")]
    EmptyGroup,
    /// The counts are too large, or do not fit the feedback schedule.
    #[error("its counts contradict each other")]
    Counts,
    /// The number of runs for each program is out of range.
    #[error("its number of runs is out of range")]
    Runs,
}

/// The state in which the latest process left a campaign.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// The process still runs, or it was killed.
    Running,
    /// The campaign reached a limit or was interrupted. Also the default for files of release
    /// 8820027, which have no status.
    #[default]
    Ended,
    /// The campaign ended with this error.
    Failed(String),
}

impl Status {
    /// The status of a campaign that ended with this result.
    pub fn after<T>(ended: &Result<T, impl fmt::Display>) -> Self {
        match ended {
            Ok(_) => Self::Ended,
            Err(error) => Self::Failed(error.to_string()),
        }
    }
}

/// An option that ends a campaign.
#[derive(Clone, Copy)]
pub enum Limit {
    /// The campaign was to stop at its first finding.
    FirstFinding,
    /// The number of programs that `--programs` gives.
    Programs,
    /// The duration that `--time` gives.
    Time,
}

/// The whole state of a campaign, as saved in `campaign-*.json` for resuming and reporting.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The version of the file's format.
    version: u32,
    /// The release that wrote the checkpoint.
    pub hartfuzz: String,
    /// The target, its profile and the changes to its RTL, as a finding records them.
    pub setup: TargetSetup,
    /// The campaign's seed, shard and limits.
    pub settings: Settings,
    /// The extensions in the profile's ISA string that no program tests. They are kept here because
    /// a stored profile omits them.
    #[serde(default)]
    pub untested_extensions: BTreeSet<String>,
    #[serde(default)]
    pub(super) status: Status,
    /// The counts and the findings so far.
    pub summary: Summary,
    /// The counts of the unbroken series of complete programs, from which a resumed campaign goes
    /// on. Present only if `summary` also counts programs that a stop cut short, or later ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    resume_point: Option<Box<Summary>>,
    /// How the coverage and the known bugs steer the next programs.
    #[serde(rename = "guides")]
    pub(super) feedback: FeedbackSchedule,
}

impl Checkpoint {
    pub fn new(setup: TargetSetup, settings: Settings) -> Self {
        Self {
            version: VERSION,
            hartfuzz: env!("CARGO_PKG_VERSION").to_owned(),
            feedback: FeedbackSchedule::new(settings.feedback),
            untested_extensions: setup.soc.isa.untested().map(Into::into).collect(),
            setup,
            settings,
            status: Status::Running,
            summary: Summary::default(),
            resume_point: None,
        }
    }

    /// A one-line title: the SoC, the target, the seed and any shard.
    pub fn title(&self) -> String {
        let Self {
            setup, settings, ..
        } = self;
        let title = format!(
            "{} on {}, seed {}",
            setup.soc.name, setup.target, settings.seed
        );
        match settings.shard {
            Shard::WHOLE => title,
            shard => format!("{title}, shard {shard}"),
        }
    }

    /// Adopts the release, the setup and the settings of `wanted`, for a resumed campaign.
    pub(super) fn take_options(&mut self, wanted: &Self) {
        if !wanted.settings.feedback {
            self.feedback = FeedbackSchedule::new(false);
        }
        // Keep the old `untested_extensions` if `wanted` only reuses the stored profile, because a
        // stored profile omits those extensions.
        if self.setup.soc != wanted.setup.soc || !wanted.untested_extensions.is_empty() {
            self.untested_extensions
                .clone_from(&wanted.untested_extensions);
        }
        self.hartfuzz.clone_from(&wanted.hartfuzz);
        self.setup.clone_from(&wanted.setup);
        self.settings.clone_from(&wanted.settings);
    }

    /// The number of programs that a resumed campaign does not run again.
    pub fn whole_programs(&self) -> u64 {
        self.resume_point
            .as_deref()
            .unwrap_or(&self.summary)
            .programs
    }

    /// Whether the campaign was to stop at its first finding, and has one.
    pub(super) fn stops_on_finding(&self) -> bool {
        self.settings.stop_on_finding && self.summary.groups.findings() > 0
    }

    /// Whether the campaign reduces its findings and avoids their bugs. Avoiding bugs makes
    /// programs depend on earlier results, so feedback must be on. Only generator 2 and later obey
    /// all errata.
    pub(super) fn isolates_bugs(&self) -> bool {
        let settings = &self.settings;
        settings.feedback
            && settings.follow_up
            && !settings.stop_on_finding
            && self.setup.soc.generator > 1
    }

    /// The limit that leaves the campaign nothing to run, if any.
    pub fn limit_reached(&self) -> Option<Limit> {
        let settings = &self.settings;
        if self.stops_on_finding() {
            Some(Limit::FirstFinding)
        } else if settings
            .shard_programs()
            .is_some_and(|all| self.whole_programs() >= all)
        {
            Some(Limit::Programs)
        } else if settings.time.is_some_and(|all| self.summary.elapsed >= all) {
            Some(Limit::Time)
        } else {
            None
        }
    }

    /// Saves the present counts as the point to resume from. Programs counted later will run again.
    pub(super) fn mark_resume_point(&mut self) {
        self.resume_point = Some(self.summary.clone().into());
    }

    /// Resets the summary to the resume point. Returns the findings that were stored after that
    /// point, keyed by program number.
    pub(super) fn rewind(&mut self) -> BTreeMap<u64, (Cause, Example)> {
        let Some(point) = self.resume_point.take() else {
            return BTreeMap::new();
        };
        let later = std::mem::replace(&mut self.summary, *point);
        let examples = later.groups.examples();
        let mut findings = BTreeMap::from_iter(
            examples.map(|(cause, example)| (example.index, (cause.clone(), example.clone()))),
        );
        for (_, example) in self.summary.groups.examples() {
            findings.remove(&example.index);
        }
        (self.summary.elapsed, self.summary.lost_boards) = (later.elapsed, later.lost_boards);
        findings
    }

    /// Each stored finding, both in the summary and in the resume point.
    fn examples_mut(&mut self) -> impl Iterator<Item = &mut Example> {
        let summaries = self
            .resume_point
            .as_deref_mut()
            .into_iter()
            .chain([&mut self.summary]);
        summaries.flat_map(|summary| summary.groups.examples_mut())
    }

    /// Writes the checkpoint to a new file in `out`, and gives its path.
    pub fn create(&self, out: &Path) -> Result<PathBuf, StoreError> {
        let Settings { seed, shard, .. } = self.settings;
        let name = match shard {
            Shard::WHOLE => format!("{PREFIX}{seed}"),
            Shard { number, count } => format!("{PREFIX}{seed}-shard-{number}-of-{count}"),
        };
        let mut path = out.join(format!("{name}.json"));
        for copy in 2.. {
            match self.write(&path, Replace::Never) {
                Err(StoreError::Write { cause, .. })
                    if cause.kind() == io::ErrorKind::AlreadyExists =>
                {
                    path = out.join(format!("{name}.{copy}.json"));
                }
                written => return written.map(|()| path),
            }
        }
        unreachable!("there is no end of names")
    }

    pub fn save(&self, path: &Path) -> Result<(), StoreError> {
        self.write(path, Replace::Always)
    }

    /// Writes the checkpoint with findings' paths relative to the output folder, so that it can be
    /// moved.
    fn write(&self, path: &Path, replace: Replace) -> Result<(), StoreError> {
        let mut stored = self.clone();
        for example in stored.examples_mut() {
            example.path = example.path.file_name().unwrap_or_default().into();
        }
        let bytes = serde_json::to_vec(&stored).map_err(io::Error::from);
        let written = bytes.and_then(|bytes| files::write_atomically(path, &bytes, replace));
        written.map_err(|cause| StoreError::Write {
            path: path.to_owned(),
            cause,
        })
    }

    pub fn load(path: &Path) -> Result<Self, StoreError> {
        let mut loaded: Self = files::read_versioned(path, VERSION)?;
        let damaged = |cause: InvalidCheckpoint| StoreError::Damaged {
            path: path.to_owned(),
            cause: cause.into(),
        };
        loaded.validate().map_err(damaged)?;
        for example in loaded.examples_mut() {
            let name = example.path.file_name().unwrap_or("finding".as_ref());
            example.path = path.with_file_name(name);
        }
        Ok(loaded)
    }

    /// Checks a loaded checkpoint for values that no campaign could have written.
    fn validate(&self) -> Result<(), InvalidCheckpoint> {
        let Self {
            summary, settings, ..
        } = self;
        let profile = self.setup.soc.validate();
        profile.map_err(|cause| InvalidCheckpoint::Profile(cause.into()))?;
        let summaries = Vec::from_iter(self.resume_point.as_deref().into_iter().chain([summary]));
        let found = summaries.iter().flat_map(|summary| summary.groups.errata());
        for erratum in found.chain(self.feedback.errata().cloned()) {
            erratum
                .validate()
                .map_err(|cause| InvalidCheckpoint::Profile(cause.into()))?;
        }
        let mut groups = summaries
            .iter()
            .flat_map(|summary| summary.groups.as_slice());
        let counts_fit =
            serde_json::to_value(&summaries).is_ok_and(|all| largest_count(&all) <= MAX_COUNT);
        if groups.any(|group| group.examples.is_empty()) {
            Err(InvalidCheckpoint::EmptyGroup)
        } else if !counts_fit || !self.feedback.is_valid_at(self.whole_programs()) {
            Err(InvalidCheckpoint::Counts)
        } else if settings
            .runs
            .is_some_and(|runs| !Settings::RUNS.contains(&runs.into()))
        {
            Err(InvalidCheckpoint::Runs)
        } else {
            Ok(())
        }
    }

    /// The checkpoint files in `folder`, from the oldest to the newest.
    pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>, StoreError> {
        let list = || {
            let mut found = Vec::new();
            for entry in fs::read_dir(folder)? {
                let entry = entry?;
                let name = entry.file_name().to_string_lossy().into_owned();
                if name.starts_with(PREFIX) && name.ends_with(".json") {
                    found.push((entry.metadata()?.modified()?, entry.path()));
                }
            }
            found.sort();
            Ok(found.into_iter().map(|(_, path)| path).collect())
        };
        list().map_err(|cause| StoreError::Read {
            path: folder.to_owned(),
            cause,
        })
    }

    /// The latest campaign in `out` with that seed and shard, where they are given. An unreadable
    /// file is passed to `on_damaged` if an older file loads, and is returned as the error
    /// otherwise.
    pub fn latest(
        out: &Path,
        seed: Option<u64>,
        shard: Option<Shard>,
        on_damaged: &mut dyn FnMut(&StoreError),
    ) -> Result<Option<(PathBuf, Self)>, StoreError> {
        let mut damaged = Vec::new();
        for path in Self::files_in(out)?.into_iter().rev() {
            // Filtering by name keeps a Slurm array's thousand tasks from reading each other's
            // files.
            if !name_matches(&path, seed, shard) {
                continue;
            }
            match Self::load(&path) {
                Ok(found) if seed.is_some_and(|seed| seed != found.settings.seed) => {}
                Ok(found) if shard.is_some_and(|shard| shard != found.settings.shard) => {}
                Ok(found) => {
                    damaged.iter().for_each(on_damaged);
                    return Ok(Some((path, found)));
                }
                Err(error) => damaged.push(error),
            }
        }
        damaged.into_iter().next().map_or(Ok(None), Err)
    }
}

/// Whether [`Checkpoint::create`] gives such a name to a campaign with that seed and shard.
fn name_matches(file: &Path, seed: Option<u64>, shard: Option<Shard>) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let stem = name
        .trim_start_matches(PREFIX)
        .split('.')
        .next()
        .unwrap_or_default();
    let (named_seed, named_shard) = stem.split_once("-shard-").unwrap_or((stem, "0-of-1"));
    seed.is_none_or(|seed| named_seed == seed.to_string())
        && shard.is_none_or(|Shard { number, count }| named_shard == format!("{number}-of-{count}"))
}

/// The largest number in a summary's JSON that is a count.
fn largest_count(value: &Value) -> u64 {
    let largest = match value {
        // This row is a coverage point: area, digest, count and feature. The digest may be any
        // number.
        Value::Array(row) if row.len() == 4 && row[0].is_string() => row[2].as_u64(),
        Value::Array(items) => items.iter().map(largest_count).max(),
        // Skip the fields `bug` and `impression`, whose numbers are bit masks and not counts.
        Value::Object(fields) => {
            let counts = fields
                .iter()
                .filter(|(name, _)| !["bug", "impression"].contains(&name.as_str()));
            counts.map(|(_, field)| largest_count(field)).max()
        }
        other => other.as_u64(),
    };
    largest.unwrap_or(0)
}
