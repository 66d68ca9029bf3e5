//! Keeps a campaign's programs away from the bugs that it has isolated.
//!
//! An erratum also hides any other bug in the code that it avoids. So one program in four is
//! generated without the errata of one bug, taking the bugs in turn.

use serde::{Deserialize, Serialize};

use crate::{
    finding::Cause,
    profile::{Erratum, Profile},
    triage::{Group, Groups},
};

/// One program in this many is generated without the errata of one known bug.
const UNAVOIDED_PERIOD: u64 = 4;

/// The bugs that a campaign has isolated, with the errata by which its programs avoid them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Steering {
    bugs: Vec<KnownBug>,
}

/// An isolated bug, with what later programs need in order to avoid or waive it.
#[derive(Clone, Serialize, Deserialize)]
struct KnownBug {
    errata: Vec<Erratum>,
    /// The part of the core that the bug lies in.
    cause: Cause,
    /// Whether the bug shows as a wrong value.
    #[serde(default)]
    shows_wrong_values: bool,
}

impl KnownBug {
    /// `None` if no bug has been isolated for `group`.
    fn new(group: &Group) -> Option<Self> {
        let bug = group.bug.as_ref()?;
        let mut errata = bug.errata();
        errata.retain(|erratum| erratum.waive.is_some() || bug.should_be_avoided());
        Some(Self {
            errata,
            cause: group.cause.clone(),
            shows_wrong_values: group.shows_wrong_values(),
        })
    }

    /// Whether the errata keep whole instructions or features out of programs, and so may hide
    /// other bugs. False if they only waive, only mask a CSR, or only avoid one exception or
    /// encoding.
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

    /// The errata of all the isolated bugs.
    pub fn errata(&self) -> impl Iterator<Item = &Erratum> {
        self.bugs.iter().flat_map(|bug| &bug.errata)
    }

    /// The bug that the program at `position` does not avoid, if any.
    fn unavoided_bug(&self, position: u64) -> Option<&KnownBug> {
        let liftable = Vec::from_iter(self.bugs.iter().filter(|bug| bug.hides_code()));
        let turn = (position / UNAVOIDED_PERIOD).checked_rem(liftable.len() as u64)?;
        position
            .is_multiple_of(UNAVOIDED_PERIOD)
            .then(|| liftable[turn as usize])
    }

    /// The likely cause of a wrong value in the program at `position`.
    pub fn expected_cause(&self, position: u64) -> Option<Cause> {
        let bug = self.unavoided_bug(position)?;
        bug.shows_wrong_values.then(|| bug.cause.clone())
    }

    /// The profile for the program at `position`. `None` if that is `base` itself.
    pub fn profile(&self, base: &Profile, position: u64) -> Option<Profile> {
        let unavoided = self.unavoided_bug(position);
        let is_lifted = |bug: &KnownBug| {
            unavoided.is_some_and(|turn| {
                // The TLB's bugs are avoided by features that need each other, so lifting one alone
                // would bring back no code.
                let go_together = [&turn.cause, &bug.cause] == [&Cause::Translation; 2];
                turn.errata == bug.errata || go_together
            })
        };
        let in_force = self.bugs.iter().flat_map(|bug| {
            let errata = bug.errata.iter();
            errata.filter(move |erratum| erratum.waive.is_some() || !is_lifted(bug))
        });
        let errata = Vec::from_iter(base.errata.iter().chain(in_force).cloned());
        (errata.len() > base.errata.len()).then(|| Profile {
            errata,
            ..base.clone()
        })
    }
}
