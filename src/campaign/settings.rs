//! The choices that define a campaign, which its checkpoint stores.

use std::{ops::RangeInclusive, time::Duration};

use serde::{Deserialize, Serialize};

use super::shard::Shard;
use crate::backend::{MAX_RUNS, Snapshots};

/// The options of a campaign that its checkpoint stores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub seed: u64,
    /// The share of the seed's programs that this campaign runs.
    pub shard: Shard,
    /// The number of programs in all shards together. With neither this nor `time`, the campaign
    /// runs until it is interrupted.
    pub programs: Option<u64>,
    /// The limit on the campaign's duration, if any.
    pub time: Option<Duration>,
    /// The runs of each program. With `None` the backend picks a number, and feedback may add to
    /// it.
    pub runs: Option<u32>,
    /// When the harts' registers are read: at the end of a program, or after each block too.
    pub snapshots: Snapshots,
    pub stop_on_finding: bool,
    /// Whether coverage steers the mix of code and the number of runs.
    pub feedback: bool,
    /// Whether each finding gets further runs that explain it.
    pub follow_up: bool,
}

impl Settings {
    /// The values that `runs` may take.
    pub const RUNS: RangeInclusive<i64> = 1..=MAX_RUNS as i64;

    /// The number of programs that this shard runs, if there is a limit.
    pub fn shard_programs(&self) -> Option<u64> {
        self.programs.map(|all| self.shard.share_of(all))
    }
}
