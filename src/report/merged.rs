//! Campaigns or shards on one core, as one.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use super::title;
use crate::campaign::{Checkpoint, Moment, Shard};

pub struct Merged {
    /// With the setup and the seed of the first part.
    pub whole: Checkpoint,
    pub parts: Vec<Part>,
}

pub struct Part {
    pub file: PathBuf,
    pub title: String,
    pub fault: Option<String>,
    pub rtl_hash: Option<String>,
    pub programs: u64,
    /// It ends with the last moment.
    pub timeline: Vec<Moment>,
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

impl Merged {
    pub fn new(file: &Path, first: Checkpoint) -> Self {
        Self {
            parts: vec![Part::new(file, &first)],
            whole: first,
        }
    }

    pub fn add(&mut self, file: &Path, other: &Checkpoint) -> Result<(), String> {
        let (own, others) = (&mut self.whole.setup, &other.setup);
        if (&own.soc.name, own.soc.isa) != (&others.soc.name, others.soc.isa) {
            return Err(format!(
                "{} is of {}, and {} of {}: name the files of one SoC",
                self.parts[0].file.display(),
                own.soc.name,
                file.display(),
                others.soc.name
            ));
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

    /// What would make a reader take the sum for more than it is.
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
