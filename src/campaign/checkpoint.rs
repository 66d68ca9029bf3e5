//! A campaign as a file beside its findings, from which it can go on, and from which reports are made.
//!
//! It holds the first so many programs, whole. A finding is stored before the checkpoint that counts
//! it, and storing it again changes nothing. So a crash at any moment costs only time.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Settings, Shard, Summary, feedback::Guides};
use crate::finding::{
    Setup, StoreError,
    files::{self, Replace},
};

const VERSION: u32 = 1;
const PREFIX: &str = "campaign-";
/// Far beyond any campaign, and small enough that thousands of them add up without overflow.
const LARGEST_COUNT: u64 = 1 << 52;

#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    version: u32,
    /// The release that wrote it.
    pub hartfuzz: String,
    pub setup: Setup,
    pub settings: Settings,
    pub summary: Summary,
    pub(super) guides: Guides,
}

impl Checkpoint {
    pub fn new(setup: Setup, settings: Settings) -> Self {
        Self {
            version: VERSION,
            hartfuzz: env!("CARGO_PKG_VERSION").to_owned(),
            guides: Guides::new(settings.feedback),
            setup,
            settings,
            summary: Summary::default(),
        }
    }

    /// Writes it to a new file in `out`.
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

    /// Findings are named without their folder, so that it can be moved.
    fn write(&self, path: &Path, replace: Replace) -> Result<(), StoreError> {
        let mut stored = self.clone();
        for example in stored.summary.groups.examples_mut() {
            example.path = example.path.file_name().unwrap_or_default().into();
        }
        let bytes = serde_json::to_vec(&stored).map_err(io::Error::from);
        let written = bytes.and_then(|bytes| files::write_whole(path, &bytes, replace));
        written.map_err(|cause| StoreError::Write {
            path: path.to_owned(),
            cause,
        })
    }

    pub fn load(path: &Path) -> Result<Self, StoreError> {
        let mut loaded: Self = files::read_versioned(path, VERSION)?;
        let damaged = |cause| StoreError::Damaged {
            path: path.to_owned(),
            cause,
        };
        loaded.validate().map_err(damaged)?;
        for example in loaded.summary.groups.examples_mut() {
            let name = example.path.file_name().unwrap_or("finding".as_ref());
            example.path = path.with_file_name(name);
        }
        Ok(loaded)
    }

    fn validate(&self) -> Result<(), String> {
        self.setup
            .soc
            .validate()
            .map_err(|error| error.to_string())?;
        let Self {
            summary, settings, ..
        } = self;
        if summary
            .groups
            .0
            .iter()
            .any(|group| group.examples.is_empty())
        {
            Err("a group has no finding".to_owned())
        } else if largest_count(&json!(summary)) > LARGEST_COUNT
            || !self.guides.fit(summary.programs)
        {
            Err("its counts contradict each other".to_owned())
        } else if settings
            .runs
            .is_some_and(|runs| !Settings::RUNS.contains(&runs.into()))
        {
            Err("its number of runs is out of range".to_owned())
        } else {
            Ok(())
        }
    }

    /// The campaigns in `folder`, the one that was written last at the end.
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
        // The names spare an array's thousand tasks from reading each other's files.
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
        // A coverage point, whose digest is no count.
        Value::Array(row) if row.len() == 4 && row[0].is_string() => row[2].as_u64(),
        Value::Array(items) => items.iter().map(largest_count).max(),
        Value::Object(fields) => fields.values().map(largest_count).max(),
        other => other.as_u64(),
    };
    largest.unwrap_or(0)
}
