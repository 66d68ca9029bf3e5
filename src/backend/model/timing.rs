//! The model's random choices, such as delays. All are drawn from the timing seed.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// The model's random generator.
pub struct Timing(Xoshiro256PlusPlus);

/// A hart's distributions of load and store delays for a stretch of time. Changing them during a
/// run produces more memory orders than any one distribution does.
#[derive(Clone, Copy)]
pub struct LatencyPhase {
    pub loads: Latency,
    pub stores: Latency,
    /// The tick at which this phase ends.
    pub until: u64,
}

/// The distribution of delays for one kind of access.
#[derive(Clone, Copy)]
pub struct Latency {
    /// How many accesses in 16 are delayed.
    delayed_in_16: u64,
    /// The upper bound of a delay.
    max_ticks: u64,
}

impl Timing {
    pub fn new(seed: u32) -> Timing {
        Timing(Xoshiro256PlusPlus::seed_from_u64(seed.into()))
    }

    #[inline]
    pub fn random_bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A random number less than `bound`.
    #[inline]
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.random_bits()) * u128::from(bound)) >> 64) as u64
    }

    /// True with the probability `1 / odds`.
    #[inline]
    pub fn one_in(&mut self, odds: u64) -> bool {
        self.below(odds) == 0
    }

    /// A random number below `2^bits`, with every order of magnitude equally likely.
    #[inline]
    pub fn log_uniform(&mut self, bits: u64) -> u64 {
        let bound = 1 << self.below(bits + 1);
        self.below(bound)
    }

    /// The ticks for which each hart runs before the next has its turn.
    #[inline]
    pub fn time_slice(&mut self) -> u64 {
        1 + self.log_uniform(6)
    }

    /// Draws new random distributions of load and store delays, which apply from the tick `now`.
    pub fn latency_phase(&mut self, now: u64) -> LatencyPhase {
        let mut latency = || Latency {
            delayed_in_16: [0, 1, 2, 4, 8, 8][self.below(6) as usize],
            max_ticks: 8 << self.below(5),
        };
        LatencyPhase {
            loads: latency(),
            stores: latency(),
            until: now + 64 + self.below(1024),
        }
    }

    /// How long an access waits once it is free to be performed.
    #[inline]
    pub fn delay(&mut self, latency: Latency) -> u64 {
        if self.below(16) < latency.delayed_in_16 {
            1 + self.below(latency.max_ticks)
        } else {
            0
        }
    }
}

/// Predicts which memory only one hart uses. No other hart can see a delay there, so few such
/// accesses are delayed, and the harts spend more time on the fast path.
pub struct SharingPredictor {
    /// For each block of memory, the hart that uses it and its count of accesses.
    blocks: [(u8, u8); 1024],
}

impl SharingPredictor {
    /// The size of the blocks of memory whose users are tracked.
    const BLOCK_BYTES: u64 = 512;
    /// A block counts as private after more than this many accesses, all by one hart.
    const PRIVATE_AFTER_ACCESSES: u8 = 12;
    /// Stored in place of a hart id for a block that two harts have used.
    const SHARED: u8 = u8::MAX;

    pub fn new() -> SharingPredictor {
        SharingPredictor {
            blocks: [(0, 0); 1024],
        }
    }

    /// Whether two harts have used the block that holds `address`.
    pub fn is_shared(&self, address: u64) -> bool {
        self.blocks[(address / Self::BLOCK_BYTES) as usize % 1024].0 == Self::SHARED
    }

    /// Records an access by `hart`, and returns whether only that hart has used the block, and
    /// often enough to count it as private.
    #[inline]
    pub fn looks_private(&mut self, hart: u8, address: u64) -> bool {
        let (user, accesses) = &mut self.blocks[(address / Self::BLOCK_BYTES) as usize % 1024];
        *user = if *user == hart || *accesses == 0 {
            hart
        } else {
            Self::SHARED
        };
        *accesses = accesses.saturating_add(1);
        *user == hart && *accesses > Self::PRIVATE_AFTER_ACCESSES
    }
}
