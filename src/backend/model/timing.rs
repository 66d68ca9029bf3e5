//! Every free choice of the model, drawn from the timing seed.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub struct Timing(Xoshiro256PlusPlus);

/// How slow a hart is for a while. A mix of moods finds more orders than any one distribution.
#[derive(Clone, Copy)]
pub struct Mood {
    pub loads: Latency,
    pub stores: Latency,
    /// The tick at which to draw the next.
    pub until: u64,
}

#[derive(Clone, Copy)]
pub struct Latency {
    /// How many accesses in 16 are late.
    late: u64,
    longest: u64,
}

impl Timing {
    pub fn new(seed: u32) -> Timing {
        Timing(Xoshiro256PlusPlus::seed_from_u64(seed.into()))
    }

    #[inline]
    pub fn junk(&mut self) -> u64 {
        self.0.next_u64()
    }

    #[inline]
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.junk()) * u128::from(bound)) >> 64) as u64
    }

    #[inline]
    pub fn one_in(&mut self, odds: u64) -> bool {
        self.below(odds) == 0
    }

    /// Below `2^bits`, with every order of magnitude as likely.
    #[inline]
    pub fn lag(&mut self, bits: u64) -> u64 {
        let bound = 1 << self.below(bits + 1);
        self.below(bound)
    }

    /// The ticks for which each hart runs before the next has its turn.
    #[inline]
    pub fn turn(&mut self) -> u64 {
        1 + self.lag(6)
    }

    pub fn mood(&mut self, now: u64) -> Mood {
        let mut latency = || Latency {
            late: [0, 1, 2, 4, 8, 8][self.below(6) as usize],
            longest: 8 << self.below(5),
        };
        Mood {
            loads: latency(),
            stores: latency(),
            until: now + 64 + self.below(1024),
        }
    }

    /// How long an access waits once it is free to be performed.
    #[inline]
    pub fn delay(&mut self, latency: Latency) -> u64 {
        if self.below(16) < latency.late {
            1 + self.below(latency.longest)
        } else {
            0
        }
    }
}

/// A guess at which memory only one hart uses. No other hart can tell whether an access there is
/// late, so few of those are, and the harts spend more of their time on the fast path.
pub struct Sharing {
    /// For each block, the hart that uses it and how many times it has.
    streaks: [(u8, u8); 1024],
}

impl Sharing {
    const BLOCK_BYTES: u64 = 512;
    const LONG_STREAK: u8 = 12;
    /// In place of a hart, for a block that two have used.
    const SHARED: u8 = u8::MAX;

    pub fn new() -> Sharing {
        Sharing {
            streaks: [(0, 0); 1024],
        }
    }

    pub fn is_shared(&self, address: u64) -> bool {
        self.streaks[(address / Self::BLOCK_BYTES) as usize % 1024].0 == Self::SHARED
    }

    /// Counts an access, and says whether its block looks private.
    #[inline]
    pub fn looks_private(&mut self, hart: u8, address: u64) -> bool {
        let (user, streak) = &mut self.streaks[(address / Self::BLOCK_BYTES) as usize % 1024];
        *user = if *user == hart || *streak == 0 {
            hart
        } else {
            Self::SHARED
        };
        *streak = streak.saturating_add(1);
        *user == hart && *streak > Self::LONG_STREAK
    }
}
