//! What is stored of a run that went wrong, and how it is explained.

mod store;

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    profile::Profile,
    program::{Observation, Program},
};

pub use store::{StoreError, find_folders};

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
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::State => "state",
            Self::MemoryOrder => "memory-order",
            Self::Interrupt => "interrupt",
            Self::Trap => "trap",
            Self::Hang => "hang",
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
    /// The symptom without addresses and values. Findings that share it are counted as one.
    pub symptom: String,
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
            details,
            cycle: None,
            suspect: None,
        }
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
    pub fault: Option<String>,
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
    pub earlier_runs: u32,
    pub observation: Observation,
    pub diagnosis: Diagnosis,
    pub board_check: Option<BoardCheck>,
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
