//! Merges campaigns or shards that ran on one core.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use super::text::title;
use crate::{
    campaign::{Checkpoint, Shard, TimelinePoint},
    finding::StoreError,
};

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{} holds no campaign: `fuzz --out` writes a campaign-*.json there", .0.display())]
    NoCampaign(PathBuf),
    #[error(
        "{} is of {}, and {} of {}: name the files of one SoC",
        files[0].display(), socs[0], files[1].display(), socs[1]
    )]
    DifferentSocs {
        files: [PathBuf; 2],
        socs: [String; 2],
    },
}

pub struct Merged {
    /// The sum of the parts, with the setup and the seed of the first.
    pub whole: Checkpoint,
    pub parts: Vec<Part>,
}

/// One of the merged campaigns or shards.
pub struct Part {
    pub file: PathBuf,
    pub title: String,
    pub fault: Option<String>,
    pub rtl_hash: Option<String>,
    pub programs: u64,
    /// The campaign's timeline, with its final totals as the last point.
    pub timeline: Vec<TimelinePoint>,
    seed: u64,
    shard: Shard,
}

impl Part {
    fn new(file: &Path, campaign: &Checkpoint) -> Self {
        let Checkpoint {
            setup,
            settings,
            summary,
            ..
        } = campaign;
        Self {
            file: file.to_owned(),
            title: title(campaign),
            fault: setup.fault.clone(),
            rtl_hash: setup.rtl_hash.clone(),
            programs: summary.programs,
            timeline: [&summary.timeline[..], &[summary.now()]].concat(),
            seed: settings.seed,
            shard: settings.shard,
        }
    }
}

/// `path` itself if it is a file, or else the checkpoint files in it. There is at least one.
fn campaign_files(path: &Path) -> Result<Vec<PathBuf>, MergeError> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Checkpoint::files_in(path)?;
    files.sort();
    match files.is_empty() {
        true => Err(MergeError::NoCampaign(path.to_owned())),
        false => Ok(files),
    }
}

impl Merged {
    /// Merges the campaigns in `paths`: at least one file or folder. Each file counts once.
    pub fn load(paths: &[PathBuf]) -> Result<Self, MergeError> {
        let (mut files, mut seen) = (Vec::new(), BTreeSet::new());
        for path in paths {
            files.extend(campaign_files(path)?);
        }
        files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
        let load = |file: &Path| {
            tracing::info!("reading {}", file.display());
            Checkpoint::load(file)
        };
        let mut merged = Self::new(&files[0], load(&files[0])?);
        for file in &files[1..] {
            merged.add(file, &load(file)?)?;
        }
        Ok(merged)
    }

    pub fn new(file: &Path, first: Checkpoint) -> Self {
        Self {
            parts: vec![Part::new(file, &first)],
            whole: first,
        }
    }

    pub fn add(&mut self, file: &Path, other: &Checkpoint) -> Result<(), MergeError> {
        let (own, others) = (&mut self.whole.setup, &other.setup);
        if (&own.soc.name, own.soc.isa) != (&others.soc.name, others.soc.isa) {
            return Err(MergeError::DifferentSocs {
                files: [self.parts[0].file.clone(), file.to_owned()],
                socs: [own.soc.name.clone(), others.soc.name.clone()],
            });
        }
        if own.fault != others.fault {
            let faults = own.fault.iter().chain(&others.fault);
            let names = BTreeSet::from_iter(faults.flat_map(|names| names.split(',')));
            own.fault = Some(Vec::from_iter(names).join(","));
        }
        self.whole.settings.shard = Shard::WHOLE;
        self.whole.summary.merge(&other.summary);
        self.parts.push(Part::new(file, other));
        Ok(())
    }

    /// Sentences on what makes the sum misleading: missing shards, repeated programs, different RTL.
    pub fn warnings(&self) -> Vec<String> {
        let mut arrays: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for part in &self.parts {
            let array = (part.seed, part.shard.count, &part.fault, &part.rtl_hash);
            arrays.entry(array).or_default().push(part.shard.number);
        }
        let mut warnings = Vec::new();
        for ((seed, count, ..), numbers) in arrays {
            let present = BTreeSet::from_iter(&numbers).len();
            if present < count as usize {
                warnings.push(format!(
                    "only {present} of the {count} shards of seed {seed} are here"
                ));
            }
            if present < numbers.len() {
                warnings.push(format!(
                    "programs of seed {seed} ran more than once, and count each time"
                ));
            }
        }
        if self
            .parts
            .iter()
            .any(|part| part.rtl_hash != self.parts[0].rtl_hash)
        {
            warnings.push("the campaigns ran on different RTL".to_owned());
        }
        warnings
    }
}
