//! What each program leans on.
//!
//! No program has room for much of everything. So each leans on one part of a core, and the parts
//! take turns. Unlike independent draws, turns never leave a part untested for long.

use super::{footprint, interrupt_phase, kind::Writer, kinds::patch, locks};
use crate::{
    profile::{Feature, Feature::*, Profile},
    random::Rng,
};

/// Features that cost many cycles, and take RAM which could hold code. A program goes without those
/// that its focus does not name, unless the profile's `[weights]` name them.
const COSTLY_FEATURES: [Feature; 6] = [
    InterruptsAnywhere,
    Locks,
    Footprint,
    PageTableUpdates,
    DeviceAccesses,
    Dma,
];

/// The part of a core that a program leans on.
#[derive(Clone, Copy)]
pub struct Focus {
    /// The factors by which the program multiplies the profile's weights.
    factors: &'static [(Feature, f64)],
    /// Dense tests that the program always has, one in each of its first sections.
    openings: &'static [Writer],
    /// Whether the program may lock a PMP entry. A lock ends its hart's other PMP tests, and the
    /// program can then run again only after a reset.
    locks_pmp: bool,
    /// Whether the program's first run has the SoC's memory stalls, which cost a tenth of the
    /// cycles. Further runs always have them.
    pub wants_stalls: bool,
}

/// Races of mixed sizes, the pipeline of one hart, and the CLINT.
const PIPELINE: Focus = Focus {
    factors: &[
        (MixedSizes, 2.0),
        (PrivateMemory, 1.5),
        (Csrs, 2.0),
        (Paging, 1.5),
    ],
    openings: &[interrupt_phase::repeat_own_ipis],
    locks_pmp: false,
    wants_stalls: false,
};

/// Every set of the data cache, and every form of acquire and release.
const COHERENCE: Focus = Focus {
    factors: &[(Locks, 1.0), (Footprint, 1.0)],
    openings: &[footprint::sweep_sets, locks::relay_phase],
    locks_pmp: false,
    wants_stalls: true,
};

/// Paging, PMP, pending interrupts, and every set of the instruction cache.
const PRIVILEGED: Focus = Focus {
    factors: &[(Paging, 2.0), (PendingInterrupts, 3.0)],
    openings: &[patch::sweep_sets],
    locks_pmp: true,
    wants_stalls: false,
};

/// The costly features, mixed with each other and with all the rest.
const MIXED: Focus = Focus {
    factors: &[
        (InterruptsAnywhere, 1.0),
        (Locks, 1.5),
        (Footprint, 2.0),
        (PageTableUpdates, 1.2),
        (DeviceAccesses, 1.2),
        (Dma, 1.2),
    ],
    openings: &[],
    locks_pmp: false,
    wants_stalls: true,
};

/// The focuses that take turns. The cheap ones come first.
pub const FOCUSES: [Focus; 6] = [PIPELINE, COHERENCE, PRIVILEGED, MIXED, MIXED, MIXED];
/// How many of [`FOCUSES`] are cheap.
const CHEAP_FOCUSES: u64 = 3;
/// How many programs at the start of a campaign take only the cheap focuses. A bug that needs no
/// costly feature then shows in half the time, and any other shows a second or two later.
const CHEAP_PROGRAMS: u64 = 6;

impl Focus {
    /// `profile` with the weights of this focus. Revision 1 of the generator has no focuses.
    pub fn apply(&self, profile: &Profile) -> Profile {
        let mut focused = profile.clone();
        if profile.generator == 1 {
            return focused;
        }
        focused.choices.pmp_locks &= self.locks_pmp;
        for feature in COSTLY_FEATURES {
            if self.factors.iter().all(|&(named, _)| named != feature) {
                focused.weights.switch_off_by_default(feature);
            }
        }
        for &(feature, factor) in self.factors {
            focused.weights.scale(feature, factor);
        }
        focused
    }

    /// The test that the section with this number always has, if any.
    pub fn opening(&self, profile: &Profile, section: usize) -> Option<Writer> {
        let opening = self.openings.get(section).copied();
        opening.filter(|_| profile.generator > 1)
    }
}

/// The index in [`FOCUSES`] for program `index`. Each round of turns has its own random order, so
/// that a shard, which takes every n-th program, gets every focus too.
pub fn turn(stream: u64, seed: u64, index: u64) -> usize {
    if index < CHEAP_PROGRAMS {
        return (index % CHEAP_FOCUSES) as usize;
    }
    let count = FOCUSES.len() as u64;
    let mut order = Vec::from_iter(0..FOCUSES.len());
    Rng::new(&[stream, seed, index / count]).shuffle(&mut order);
    order[(index % count) as usize]
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn each_round_and_each_shard_gets_every_focus() {
        let count = FOCUSES.len();
        let turns = |first: u64, step, programs| {
            let indices = (first..).step_by(step).take(programs);
            BTreeSet::from_iter(indices.map(|index| turn(0, 1, index))).len()
        };
        assert_eq!(turns(0, 1, count), CHEAP_FOCUSES as usize);
        assert!((1..50).all(|round| turns(round * count as u64, 1, count) == count));
        assert!((0..count as u64).all(|shard| turns(shard, count, 100) == count));
    }

    #[test]
    fn a_focus_keeps_what_the_profile_states() {
        let text = "version = 1\nbase = 'rocket2'\nweights = { csrs = 0, dma = 3 }";
        let focused = PIPELINE.apply(&Profile::parse(text, "test").unwrap());
        let weights = [Csrs, Dma, Locks, MixedSizes].map(|feature| focused.weight(feature));
        assert_eq!(weights, [0.0, 3.0, 0.0, 2.0]);
    }
}
