//! Litmus tests on a target.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::CampaignError;
use crate::{
    backend::{Snapshots, Target},
    isa::Csr,
    litmus::{Allowed, Harness, Histogram, Test},
    profile::Profile,
    program::Ending,
    verdict::Incomplete,
};

pub enum Observed {
    States(Histogram),
    Hang,
    /// The test cannot run on this target, for this reason.
    Nothing(String),
}

impl Observed {
    pub fn is_forbidden(&self, allowed: &Allowed) -> bool {
        match self {
            Self::States(histogram) => histogram.has_forbidden_state(allowed),
            Self::Hang => !allowed.loops_cut,
            Self::Nothing(_) => false,
        }
    }
}

pub async fn observe(
    target: &mut Target,
    profile: &Profile,
    test: &Test,
    runs: u64,
    seed: u64,
) -> Result<Observed, CampaignError> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut histogram = Histogram::default();
    let mut left = runs;
    while left > 0 {
        let harness = match Harness::new(test, profile, left, rng.random_range(0..profile.harts)) {
            Ok(harness) => harness,
            Err(unfit) => return Ok(Observed::Nothing(unfit.to_string())),
        };
        let observation = target
            .run(&harness.image, rng.random(), Snapshots::End)
            .await?;
        match observation.ending {
            Ending::Finished => {}
            Ending::Watchdog | Ending::Wedged => return Ok(Observed::Hang),
            // A core may trap on a misaligned access, so this is no finding.
            Ending::StrayTrap { hart } => {
                let cause = observation.harts[hart]
                    .as_ref()
                    .and_then(|state| state.csrs.get(&Csr::MCAUSE));
                let cause = cause.map_or(String::new(), |cause| format!(" with mcause {cause}"));
                return Ok(Observed::Nothing(format!("hart {hart} trapped{cause}")));
            }
        }
        for round in 0..harness.rounds {
            let state = harness.state(&observation, round);
            histogram.add(
                test,
                &state.ok_or_else(|| Incomplete(format!("the results of {}", test.name)))?,
            );
        }
        left -= harness.rounds;
    }
    Ok(Observed::States(histogram))
}
