//! Shards: the parts into which a campaign's programs are split, each run by its own process.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

const MAX_SHARDS: u32 = 1_000_000;

/// The text is not a valid shard of the form `I/N`.
#[derive(Debug, thiserror::Error)]
#[error("give it as I/N, with I from 0 or 1 up to N, and N up to {MAX_SHARDS}")]
pub struct ShardError;

/// The share of a campaign that has the programs whose index modulo `count` is `number`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    /// Which shard this is, from 0.
    pub number: u32,
    /// The number of shards in the campaign.
    pub count: u32,
}

impl Shard {
    /// The shard of an unsharded campaign: all programs.
    pub const WHOLE: Self = Self {
        number: 0,
        count: 1,
    };

    /// The number in the whole campaign of this shard's program at `position`.
    pub fn index_at(self, position: u64) -> u64 {
        position
            .wrapping_mul(self.count.into())
            .wrapping_add(self.number.into())
    }

    /// Whether the program with this index in the whole campaign belongs to the shard.
    pub fn has(self, index: u64) -> bool {
        index % u64::from(self.count) == u64::from(self.number)
    }

    /// How many of a campaign's first `programs` belong to this shard.
    pub fn share_of(self, programs: u64) -> u64 {
        programs
            .saturating_sub(self.number.into())
            .div_ceil(self.count.into())
    }

    /// Whether two shards, each with the number of programs that it has run, share a program.
    pub fn overlap((one, programs): (Self, u64), (other, other_programs): (Self, u64)) -> bool {
        if one.count == other.count {
            return one == other && programs.min(other_programs) > 0;
        }
        // Indices modulo `other.count` repeat after `other.count` programs, so check only that
        // many.
        let mut indices =
            (0..programs.min(other.count.into())).map(|position| one.index_at(position));
        indices.any(|index| other.has(index) && other.share_of(index) < other_programs)
    }
}

impl Default for Shard {
    fn default() -> Self {
        Self::WHOLE
    }
}

impl FromStr for Shard {
    type Err = ShardError;

    /// Parses `I/N`. Job schedulers count from 0 or from 1, so `N/N` means `0/N`.
    fn from_str(text: &str) -> Result<Self, ShardError> {
        let parts = text.split_once('/');
        match parts.map(|(number, count)| (number.trim().parse::<u32>(), count.trim().parse())) {
            Some((Ok(number), Ok(count @ 1..=MAX_SHARDS))) if number <= count => Ok(Self {
                number: number % count,
                count,
            }),
            _ => Err(ShardError),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = ShardError;

    fn try_from(text: String) -> Result<Self, ShardError> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}
