//! Keeps a campaign's programs away from the bugs that it has isolated.
//!
//! An erratum also hides any other bug in the code that it avoids. So one program in four goes
//! without the errata of one bug, each bug in its turn.

use serde::{Deserialize, Serialize};

use crate::{
    finding::Cause,
    profile::{Erratum, Profile},
    triage::{Group, Groups},
};

const LIFTING_PERIOD: u64 = 4;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Steering {
    bugs: Vec<KnownBug>,
}

#[derive(Clone, Serialize, Deserialize)]
struct KnownBug {
    errata: Vec<Erratum>,
    /// The part of the core that the bug lies in, if it shows as a wrong value.
    wrong_values: Option<Cause>,
}

impl KnownBug {
    fn new(group: &Group) -> Option<Self> {
        let bug = group.bug.as_ref()?;
        let mut errata = bug.errata();
        errata.retain(|erratum| erratum.waive.is_some() || bug.is_steered_round());
        Some(Self {
            errata,
            wrong_values: group.shows_wrong_values().then(|| group.cause.clone()),
        })
    }

    /// False if the errata only waive, only keep a CSR from being compared, or bar one exception.
    fn hides_code(&self) -> bool {
        let mut avoids = self
            .errata
            .iter()
            .filter_map(|erratum| erratum.avoid.as_ref());
        avoids.any(|avoid| {
            (avoid.bits, &avoid.spoils, avoid.cause) == (None, &None, None)
                && avoid.encodings.is_empty()
        })
    }
}

impl Steering {
    pub fn new(groups: &Groups) -> Self {
        Self {
            bugs: groups.as_slice().iter().filter_map(KnownBug::new).collect(),
        }
    }

    pub fn errata(&self) -> impl Iterator<Item = &Erratum> {
        self.bugs.iter().flat_map(|bug| &bug.errata)
    }

    /// The bug that the program at `position` does not avoid, if any.
    fn lifted(&self, position: u64) -> Option<&KnownBug> {
        let liftable = Vec::from_iter(self.bugs.iter().filter(|bug| bug.hides_code()));
        let turn = (position / LIFTING_PERIOD).checked_rem(liftable.len() as u64)?;
        position
            .is_multiple_of(LIFTING_PERIOD)
            .then(|| liftable[turn as usize])
    }

    /// The likely cause of a wrong value in the program at `position`.
    pub fn expected_cause(&self, position: u64) -> Option<Cause> {
        self.lifted(position)?.wrong_values.clone()
    }

    /// The profile for the program at `position`. `None` if that is `base` itself.
    pub fn profile(&self, base: &Profile, position: u64) -> Option<Profile> {
        let lifted = self.lifted(position).map_or(&[][..], |bug| &bug.errata);
        let in_force = self
            .errata()
            .filter(|e| e.waive.is_some() || !lifted.contains(e));
        let errata = Vec::from_iter(base.errata.iter().chain(in_force).cloned());
        (errata.len() > base.errata.len()).then(|| Profile {
            errata,
            ..base.clone()
        })
    }
}
