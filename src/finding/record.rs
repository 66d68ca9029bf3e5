//! The contents of `finding.json`.

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::kind::Kind;
use crate::profile::Profile;

/// The target that a program ran on, and how it was built.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TargetSetup {
    /// The target, in the syntax of `--target`.
    pub target: String,
    /// The names of the faults (deliberate bugs) planted in the target, separated by commas.
    pub fault: Option<String>,
    /// Whether the target was built with the RTL's assertions.
    #[serde(default)]
    pub assertions: bool,
    /// The paths that `--rtl` named.
    pub rtl: Vec<PathBuf>,
    /// SHA-256 of the core's Verilog, where the target was built from it.
    pub rtl_hash: Option<String>,
    /// The profile of the SoC: its cores, memory map and errata.
    pub soc: Profile,
}

/// The contents of `finding.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindingRecord {
    /// The format version of all the files in the finding's folder.
    pub version: u32,
    /// The version of hartfuzz that wrote the finding.
    pub hartfuzz: String,
    pub kind: Kind,
    /// The failure in one line.
    pub summary: String,
    /// The seed of the failing run's random delays.
    pub timing_seed: u32,
    /// How many times the SoC reran the program between its upload and the failing run. The timing
    /// seeds of those reruns lead up to `timing_seed`.
    pub earlier_runs: u32,
    /// For a failure on a board: the result of rerunning it there.
    pub board_check: Option<BoardCheck>,
    /// For a finding that `reduce` wrote: how it was reduced.
    #[serde(default)]
    pub reduction: Option<Reduction>,
    /// Whether the harts were halted for a register snapshot at each block of code, which changes
    /// the run's timing.
    pub block_snapshots: bool,
    /// Whether only the SoC's own check of the results saw the failure. In a batch of reruns, the
    /// SoC checks every run but the last, and the host judges the last.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub seen_by_soc: bool,
    /// The target on which the program failed, and how it was built.
    #[serde(flatten)]
    pub setup: TargetSetup,
}

/// What `reduce` started from, and how well the result shows the bug.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reduction {
    /// The number of test instructions before the reduction.
    pub instructions_before: u64,
    /// How many times the reduced program was run, each time with a new timing seed.
    pub runs: u32,
    /// How many of `runs` showed the failure.
    pub reproduced: u32,
}

/// The result of rerunning a failing program on a board, alternating with a program that had passed
/// there. It tells a logic bug from marginal hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BoardCheck {
    /// How many times the failing program was rerun.
    pub rounds: u32,
    /// The rounds in which the failing program failed again.
    pub failed_again: u32,
    /// The rounds in which the known-good program failed. `None` if no program had passed yet.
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
