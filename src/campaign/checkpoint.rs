//! A campaign as a file beside its findings, from which it can go on, and from which reports are made.
//!
//! A checkpoint counts the first N programs and nothing of later ones. A finding is stored before
//! the checkpoint that counts it, and storing it again changes nothing. So a crash at
//! any moment costs only time.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{feedback::FeedbackSchedule, settings::Settings, shard::Shard, summary::Summary};
use crate::finding::{
    StoreError, TargetSetup,
    files::{self, Replace},
};

const VERSION: u32 = 1;
const PREFIX: &str = "campaign-";
/// The largest count that a loaded file may hold: far beyond any campaign, and small enough that
/// thousands of campaigns add up without overflow.
const MAX_COUNT: u64 = 1 << 52;

/// What is wrong with a checkpoint that parses.
#[derive(Debug, thiserror::Error)]
enum Damage {
    #[error(transparent)]
    Profile(Box<dyn std::error::Error + Send + Sync>),
    #[error("a group has no finding")]
    EmptyGroup,
    #[error("its counts contradict each other")]
    Counts,
    #[error("its number of runs is out of range")]
    Runs,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    version: u32,
    /// The release that wrote the checkpoint.
    pub hartfuzz: String,
    pub setup: TargetSetup,
    pub settings: Settings,
    pub summary: Summary,
    #[serde(rename = "guides")]
    pub(super) feedback: FeedbackSchedule,
}

impl Checkpoint {
    pub fn new(setup: TargetSetup, settings: Settings) -> Self {
        Self {
            version: VERSION,
            hartfuzz: env!("CARGO_PKG_VERSION").to_owned(),
            feedback: FeedbackSchedule::new(settings.feedback),
            setup,
            settings,
            summary: Summary::default(),
        }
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

    /// The file names findings without the output folder, so that the folder can be moved.
    fn write(&self, path: &Path, replace: Replace) -> Result<(), StoreError> {
        let mut stored = self.clone();
        for example in stored.summary.groups.examples_mut() {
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
        let damaged = |cause: Damage| StoreError::Damaged {
            path: path.to_owned(),
            cause: cause.into(),
        };
        loaded.validate().map_err(damaged)?;
        for example in loaded.summary.groups.examples_mut() {
            let name = example.path.file_name().unwrap_or("finding".as_ref());
            example.path = path.with_file_name(name);
        }
        Ok(loaded)
    }

    fn validate(&self) -> Result<(), Damage> {
        let Self {
            summary, settings, ..
        } = self;
        let profile = self.setup.soc.validate();
        profile.map_err(|cause| Damage::Profile(cause.into()))?;
        let mut groups = summary.groups.as_slice().iter();
        let counts_fit =
            serde_json::to_value(summary).is_ok_and(|all| largest_count(&all) <= MAX_COUNT);
        if groups.any(|group| group.examples.is_empty()) {
            Err(Damage::EmptyGroup)
        } else if !counts_fit || !self.feedback.is_valid_at(summary.programs) {
            Err(Damage::Counts)
        } else if settings
            .runs
            .is_some_and(|runs| !Settings::RUNS.contains(&runs.into()))
        {
            Err(Damage::Runs)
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

    /// The latest campaign in `out` with that seed and shard, where they are given.
    pub fn latest(
        out: &Path,
        seed: Option<u64>,
        shard: Option<Shard>,
    ) -> Result<Option<(PathBuf, Self)>, StoreError> {
        // Filtering by name first keeps a Slurm array's thousand tasks from reading each other's files.
        let part = shard.filter(|&shard| shard != Shard::WHOLE);
        let part = part.map_or_else(String::new, |s| {
            format!("-shard-{}-of-{}.", s.number, s.count)
        });
        let start = seed.map_or_else(String::new, |seed| format!("{PREFIX}{seed}"));
        for path in Self::files_in(out)?.into_iter().rev() {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if !name.starts_with(&start) || !name.contains(&part) {
                continue;
            }
            let found = Self::load(&path)?;
            let settings = &found.settings;
            if seed.is_none_or(|s| s == settings.seed) && shard.is_none_or(|s| s == settings.shard)
            {
                return Ok(Some((path, found)));
            }
        }
        Ok(None)
    }
}

fn largest_count(value: &Value) -> u64 {
    let largest = match value {
        // This row is a coverage point: area, digest, count and feature. The digest may be any number.
        Value::Array(row) if row.len() == 4 && row[0].is_string() => row[2].as_u64(),
        Value::Array(items) => items.iter().map(largest_count).max(),
        Value::Object(fields) => fields.values().map(largest_count).max(),
        other => other.as_u64(),
    };
    largest.unwrap_or(0)
}
