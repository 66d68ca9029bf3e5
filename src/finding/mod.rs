//! What is stored of a run that went wrong, and how it is explained.

mod cause;
mod evidence;
pub mod files;
mod store;

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    profile::{Erratum, Profile},
    program::{Observation, Place, Program},
};

pub use cause::Cause;
pub use evidence::Evidence;
pub use files::StoreError;
pub use store::{find_folders, remove_drafts};

/// Which detector fired.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// A register, a signature or private memory differs from the reference simulator's.
    State,
    /// The memory model forbids what the harts saw of shared memory.
    MemoryOrder,
    /// An interrupt was lost, doubled, late, imprecise or taken by the wrong hart.
    Interrupt,
    /// An exception was missing, unplanned or wrongly reported.
    Trap,
    /// The harts did not finish.
    Hang,
    /// One of the RTL's own assertions failed.
    Assertion,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::State => "state",
            Self::MemoryOrder => "memory-order",
            Self::Interrupt => "interrupt",
            Self::Trap => "trap",
            Self::Hang => "hang",
            Self::Assertion => "assertion",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What is wrong with an observation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnosis {
    pub kind: Kind,
    /// One line.
    pub summary: String,
    /// The symptom without addresses and values.
    pub symptom: String,
    /// As far as it is known. Findings that share it are one group.
    pub cause: Cause,
    /// The section in which it showed, and the instructions that it is about.
    pub section: Option<usize>,
    pub places: Vec<Place>,
    /// The evidence, in paragraphs.
    pub details: String,
    pub cycle: Option<CycleFiles>,
    /// Where block snapshots would say more.
    pub suspect: Option<Suspect>,
}

impl Diagnosis {
    /// The symptom that tells the least: some result of a section was wrong.
    pub const WRONG_SIGNATURE: &str = "signature";

    pub fn new(kind: Kind, symptom: impl Into<String>, summary: String, details: String) -> Self {
        Self {
            kind,
            summary,
            symptom: symptom.into(),
            cause: Cause::usual(kind),
            section: None,
            places: Vec::new(),
            details,
            cycle: None,
            suspect: None,
        }
    }

    /// The erratum that waives it, if one does.
    pub fn waiver<'a>(&self, profile: &'a Profile) -> Option<&'a Erratum> {
        let mut errata = profile.errata.iter();
        errata.find(|erratum| erratum.waives(self.kind.name(), &self.summary))
    }

    /// Of several sections, the earliest counts.
    pub fn at(mut self, section: usize, place: Place) -> Self {
        self.section = Some(self.section.map_or(section, |known| known.min(section)));
        self.places.push(place);
        self
    }

    /// Adds what a second run with block snapshots showed.
    pub fn narrow_to(&mut self, block: Option<Self>) {
        let first = self.details.trim_end();
        match block {
            Some(block) => {
                self.details = format!(
                    "{first}\n\nA second run took a snapshot at each block. {}",
                    block.details
                );
                // Any other symptom says more than which registers differ.
                if self.symptom == Self::WRONG_SIGNATURE {
                    self.summary = block.summary;
                    self.places = block.places;
                }
            }
            None => {
                self.details = format!(
                    "{first}\n\nA second run took a snapshot at each block, and no register differed \
                     there. The cause needs the timing of the first run, or leaves no trace in them."
                );
            }
        }
    }
}

/// A forbidden execution, for a browser and for herd7.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CycleFiles {
    pub svg: String,
    /// `None` if the cut-down execution is still too large for a litmus test.
    pub litmus: Option<String>,
}

/// The blocks of one hart between its last right value and its first wrong one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suspect {
    pub hart: usize,
    pub blocks: std::ops::Range<usize>,
}

/// What a program ran on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    /// As `--target` takes it.
    pub target: String,
    /// The planted faults, with commas between them.
    pub fault: Option<String>,
    #[serde(default)]
    pub assertions: bool,
    /// What `--rtl` named.
    pub rtl: Vec<PathBuf>,
    /// SHA-256 of the core's Verilog, where the target was built from it.
    pub rtl_hash: Option<String>,
    pub soc: Profile,
}

/// The contents of `finding.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// The format of the whole folder.
    pub version: u32,
    /// The release that found it.
    pub hartfuzz: String,
    pub kind: Kind,
    pub summary: String,
    pub timing_seed: u32,
    /// The runs between the upload and this one. Each had the seed before the next one's.
    pub earlier_runs: u32,
    pub board_check: Option<BoardCheck>,
    #[serde(default)]
    pub reduction: Option<Reduction>,
    /// Whether the harts were halted at each block, which is part of the run's timing.
    pub block_snapshots: bool,
    #[serde(flatten)]
    pub setup: Setup,
}

/// A run that went wrong.
#[derive(Clone, Debug)]
pub struct Finding {
    pub program: Program,
    pub timing_seed: u32,
    /// The runs that the SoC did between the upload and this one. They leave their mark on its timing.
    pub earlier_runs: u32,
    pub observation: Observation,
    pub diagnosis: Diagnosis,
    pub board_check: Option<BoardCheck>,
    /// With the test's listing.
    pub reduction: Option<(Reduction, String)>,
}

/// What `reduce` started from, and how well the result shows the bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reduction {
    pub instructions_before: u64,
    /// New timings that were tried, and those in which it failed in the same way.
    pub runs: u32,
    pub reproduced: u32,
}

/// A board's further runs of a failing program, in turns with one that had passed on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BoardCheck {
    pub rounds: u32,
    pub failed_again: u32,
    /// `None` if no program had passed yet.
    pub known_good_failed: Option<u32>,
}

impl fmt::Display for BoardCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (again, rounds) = (self.failed_again, self.rounds);
        write!(
            f,
            "On the board it failed again in {again} of {rounds} rounds. "
        )?;
        match self.known_good_failed {
            None => f.write_str("No program had passed there yet, to compare it with."),
            Some(0) if again > 0 => {
                f.write_str("A known-good program passed each time, which points to a logic bug.")
            }
            Some(0) => f.write_str(
                "A known-good program passed too: the bug is rare, or the hardware is marginal.",
            ),
            Some(failed) => write!(
                f,
                "A program that had passed failed in {failed}: suspect the clock, the power or the \
                 heat, unless a replay in the simulator shows the bug."
            ),
        }
    }
}

/// As much of a stored finding as it takes to run it again.
#[derive(Clone, Debug)]
pub struct Stored {
    pub record: Record,
    pub program: Program,
}
