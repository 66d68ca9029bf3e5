//! Adds up campaigns or shards that ran on one SoC, so that no program counts twice.
//!
//! A checkpoint holds only sums, from which no program can be taken out. So if two campaigns share
//! a program, one of them is left out of the counts entirely. Its findings and its error still
//! show.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use super::{
    checkpoint::{Checkpoint, Status},
    resume::{faults, is_same_profile},
    settings::Settings,
    shard::Shard,
    summary::{Summary, TimelinePoint},
};
use crate::{
    finding::{StoreError, TargetSetup},
    triage::Groups,
};

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error(transparent)]
    Store(#[from] StoreError),
    /// This folder holds no checkpoint file.
    #[error("{} holds no campaign: `fuzz --out` writes a campaign-*.json there", .0.display())]
    NoCampaign(PathBuf),
    /// Not one of the campaigns can be read. Holds the error of each.
    #[error("{}", Vec::from_iter(.0.iter().map(ToString::to_string)).join("\n"))]
    NoneReadable(Vec<MergeError>),
    #[error(
        "{} is of {}, and {} of {}: name the files of one SoC",
        files[0].display(), socs[0], files[1].display(), socs[1]
    )]
    DifferentSocs {
        files: [PathBuf; 2],
        socs: [String; 2],
    },
}

/// Several campaigns or shards, added up for one report.
pub struct Merged {
    /// The sum of the parts, with the setup and the seed of the first.
    pub whole: Checkpoint,
    /// The merged campaigns or shards. There is at least one.
    pub parts: Vec<Part>,
    /// The errors of the files or folders that could not be merged.
    pub unreadable: Vec<MergeError>,
    /// Whether missing shards deserve a warning. False when a process reports on its own shard.
    pub needs_all_shards: bool,
}

/// One of the merged campaigns or shards.
pub struct Part {
    /// The checkpoint file that this part was read from.
    pub file: PathBuf,
    /// One line that names the SoC, the target, the seed and any shard.
    pub title: String,
    /// The target, its profile and the changes to its RTL, as a finding records them.
    pub setup: TargetSetup,
    /// The number of programs that this part ran.
    pub programs: u64,
    /// The campaign's timeline, with its final totals as the last point.
    pub timeline: Vec<TimelinePoint>,
    /// Whether this part is left out of the counts, since other parts ran some of its programs.
    pub is_repeat: bool,
    /// The campaign's seed, shard and limits.
    pub(super) settings: Settings,
    pub(super) status: Status,
    /// Whether the part was interrupted before it reached a limit.
    pub(super) stopped_early: bool,
    /// Whether none of the part's runs says anything about the core.
    pub(super) checked_nothing: bool,
    /// The number of runs, over all the part's programs.
    runs: u64,
}

impl Part {
    fn new(file: &Path, campaign: &Checkpoint, is_repeat: bool) -> Self {
        let summary = &campaign.summary;
        Self {
            file: file.to_owned(),
            title: campaign.title(),
            setup: campaign.setup.clone(),
            programs: summary.programs,
            timeline: [&summary.timeline[..], &[summary.now()]].concat(),
            is_repeat,
            settings: campaign.settings.clone(),
            status: campaign.status.clone(),
            stopped_early: summary.interrupted && campaign.limit_reached().is_none(),
            checked_nothing: summary.checked_nothing(),
            runs: summary.stats.runs,
        }
    }

    /// Whether the two parts generate the same series of programs (same seed and profile), and run
    /// them on the same core.
    fn runs_same_programs(&self, other: &Self) -> bool {
        let (own, others) = (&self.setup, &other.setup);
        // A simulator and a board with the same RTL are one core, and so are two boards.
        let is_same_core = own.rtl_hash == others.rtl_hash
            && (own.rtl_hash.is_some() || own.target == others.target)
            && faults(own) == faults(others);
        self.settings.seed == other.settings.seed
            && is_same_core
            && is_same_profile(&own.soc, &others.soc)
    }
}

/// Groups the parts that have the same seed, profile and core, and so the same series of programs.
pub(super) fn by_series(parts: &[Part]) -> Vec<Vec<&Part>> {
    let mut all: Vec<Vec<&Part>> = Vec::new();
    for part in parts {
        match all
            .iter_mut()
            .find(|series| series[0].runs_same_programs(part))
        {
            Some(series) => series.push(part),
            None => all.push(vec![part]),
        }
    }
    all
}

/// The checkpoint files to leave out of the totals, so that no program counts twice. If a seed was
/// sharded in several ways, the way that ran the most programs is preferred, and then the longest
/// run of each shard.
fn repeated_files(parts: &[Part]) -> BTreeSet<PathBuf> {
    let mut repeats = BTreeSet::new();
    for mut series in by_series(parts) {
        let mut longest: BTreeMap<u32, BTreeMap<u32, u64>> = BTreeMap::new();
        for part in &series {
            let Shard { number, count } = part.settings.shard;
            let programs = longest.entry(count).or_default().entry(number).or_default();
            *programs = part.programs.max(*programs);
        }
        series.sort_by_cached_key(|part| {
            let count = part.settings.shard.count;
            let of_all_shards: u128 = longest[&count].values().map(|&n| u128::from(n)).sum();
            (
                Reverse(of_all_shards),
                count,
                Reverse((part.programs, part.runs)),
            )
        });
        let mut counted = Vec::new();
        for part in series {
            let own = (part.settings.shard, part.programs);
            match counted.iter().any(|&other| Shard::overlap(own, other)) {
                true => drop(repeats.insert(part.file.clone())),
                false => counted.push(own),
            }
        }
    }
    repeats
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
    /// Merges the campaigns in `paths`, which are files or folders. One that cannot be read is an
    /// error only if none can.
    pub fn load(paths: &[PathBuf]) -> Result<Self, MergeError> {
        // A thousand shards do not fit in memory together, so they are summed as they are read, and
        // read again if some turn out to be repeats.
        let merged = Self::load_without(paths, &BTreeSet::new())?;
        match repeated_files(&merged.parts) {
            repeats if repeats.is_empty() => Ok(merged),
            repeats => Self::load_without(paths, &repeats),
        }
    }

    /// Merges the campaigns in `paths`, but leaves the files in `repeats` out of the counts.
    fn load_without(paths: &[PathBuf], repeats: &BTreeSet<PathBuf>) -> Result<Self, MergeError> {
        let (mut files, mut unreadable, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
        for path in paths {
            match campaign_files(path) {
                Ok(found) => files.extend(found),
                Err(error) => unreadable.push(error),
            }
        }
        files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
        let (mut merged, mut repeated_findings) = (None, Groups::default());
        for file in &files {
            tracing::info!("reading {}", file.display());
            let campaign = match Checkpoint::load(file) {
                Ok(campaign) => campaign,
                Err(error) => {
                    unreadable.push(error.into());
                    continue;
                }
            };
            let is_repeat = repeats.contains(file);
            if is_repeat {
                repeated_findings.merge_repeated(&campaign.summary.groups);
            }
            let merged = merged.get_or_insert_with(|| Self::empty(&campaign));
            merged.check_soc(file, &campaign.setup)?;
            merged.add(file, &campaign, is_repeat);
        }
        let Some(mut merged) = merged else {
            return Err(MergeError::NoneReadable(unreadable));
        };
        merged
            .whole
            .summary
            .groups
            .merge_repeated(&repeated_findings);
        Ok(Self {
            unreadable,
            needs_all_shards: true,
            ..merged
        })
    }

    /// Wraps a single campaign or shard, so that it is reported like a merge.
    pub fn of_one(file: &Path, campaign: &Checkpoint) -> Self {
        let mut merged = Self::empty(campaign);
        merged.add(file, campaign, false);
        merged
    }

    /// A merge of no campaigns yet, with the setup, the settings and the mix of code of `first`.
    fn empty(first: &Checkpoint) -> Self {
        let mut whole = Checkpoint::new(first.setup.clone(), first.settings.clone());
        whole.summary = Summary {
            mix: first.summary.mix.clone(),
            ..Summary::default()
        };
        Self {
            whole,
            parts: Vec::new(),
            unreadable: Vec::new(),
            needs_all_shards: false,
        }
    }

    /// Fails if the campaign in `file` is of another SoC or ISA than those merged so far.
    fn check_soc(&self, file: &Path, setup: &TargetSetup) -> Result<(), MergeError> {
        let (own, other) = (&self.whole.setup.soc, &setup.soc);
        if (&own.name, own.isa) == (&other.name, other.isa) {
            return Ok(());
        }
        Err(MergeError::DifferentSocs {
            files: [self.parts[0].file.clone(), file.to_owned()],
            socs: [own, other].map(|soc| format!("{} ({})", soc.name, soc.isa)),
        })
    }

    /// Adds the campaign `other`, read from `file`. With `is_repeat` its counts are left out.
    fn add(&mut self, file: &Path, other: &Checkpoint, is_repeat: bool) {
        let (own, others) = (&mut self.whole.setup, &other.setup);
        if own.fault != others.fault {
            own.fault = Some(Vec::from_iter(&faults(own) | &faults(others)).join(","));
        }
        for erratum in &others.soc.errata {
            if own
                .soc
                .errata
                .iter()
                .all(|known| known.name != erratum.name)
            {
                own.soc.errata.push(erratum.clone());
            }
        }
        self.whole
            .untested_extensions
            .extend(other.untested_extensions.iter().cloned());
        if !self.parts.is_empty() {
            self.whole.settings.shard = Shard::WHOLE;
        }
        if !is_repeat {
            self.whole.summary.merge(&other.summary);
        }
        self.parts.push(Part::new(file, other, is_repeat));
    }
}
