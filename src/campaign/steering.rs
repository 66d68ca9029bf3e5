//! Keeps a campaign's programs away from the bugs that it has isolated.
//!
//! An erratum also hides any other bug in the code that it avoids. So up to half of the programs
//! are generated without the errata of one bug. The bugs take turns, and those with wide errata get
//! more.

use serde::{Deserialize, Serialize};

use crate::{
    finding::Cause,
    profile::{Avoid, Erratum, Profile},
    triage::{Group, Groups},
};

/// What each program of a round goes without: the errata of a bug of this width, or none.
const ROUND: [Option<Width>; 8] = {
    let (wide, narrow) = (Some(Width::Wide), Some(Width::Narrow));
    [wide, None, wide, None, wide, None, narrow, None]
};

/// A bug with this many findings ends most programs that do not avoid it. So it gets no more turns
/// than one with narrow errata.
const FREQUENT_FINDINGS: u64 = 100;

/// How much code a bug's errata keep out of programs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Width {
    /// Some instructions or pairs.
    Narrow,
    /// A whole feature, interrupts in some code, or the locks and streams that hold an instruction.
    Wide,
}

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
    /// Whether the bug has had many findings.
    #[serde(default)]
    is_frequent: bool,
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
            is_frequent: group.count >= FREQUENT_FINDINGS,
        })
    }

    /// `None` if the errata can hide no other bug: they only waive, only mask a CSR, or only avoid
    /// one exception or encoding.
    fn width(&self) -> Option<Width> {
        let avoids = || self.errata.iter().flat_map(|erratum| &erratum.avoid);
        let hides_code = |avoid: &Avoid| {
            (avoid.bits, &avoid.spoils, avoid.cause) == (None, &None, None)
                && avoid.encodings.is_empty()
        };
        let is_wide = |avoid: &Avoid| {
            // Locks and streams are left out if they hold the later instruction of a pair.
            let is_pair = !avoid.after.is_empty() && avoid.size.is_none() && !avoid.overwrites;
            avoid.feature.is_some() || avoid.interrupted || is_pair
        };
        match avoids().any(is_wide) && !self.is_frequent {
            true => Some(Width::Wide),
            false => avoids().any(hides_code).then_some(Width::Narrow),
        }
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
        let (round, place) = (
            position / ROUND.len() as u64,
            position as usize % ROUND.len(),
        );
        let width = Some(ROUND[place]?);
        let turns = |places: &[Option<Width>]| {
            places.iter().filter(|&&other| other == width).count() as u64
        };
        let turn = round * turns(&ROUND) + turns(&ROUND[..place]);
        let bugs = Vec::from_iter(self.bugs.iter().filter(|bug| bug.width() == width));
        Some(bugs[turn.checked_rem(bugs.len() as u64)? as usize])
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bug_that_switches_a_feature_off_is_left_unavoided_more_often_unless_frequent() {
        let text = "version = 1\nbase = 'rocket2'\nerrata = [
            { name = 'wide', avoid = { feature = 'ipis' } },
            { name = 'frequent', avoid = { feature = 'timers' } },
            { name = 'narrow', avoid = { instructions = ['mul'] } },
            { name = 'mask', avoid = { csr = 'mepc', bits = 1 } }]";
        let mut base = Profile::parse(text, "test").unwrap();
        let known = |erratum: Erratum| KnownBug {
            is_frequent: erratum.name == "frequent",
            errata: vec![erratum],
            cause: Cause::Memory,
        };
        let steering = Steering {
            bugs: base.errata.drain(..).map(known).collect(),
        };
        let programs_without = |name: &str| {
            let profiles = (0..80).map(|position| steering.profile(&base, position).unwrap());
            profiles
                .filter(|profile| profile.errata.iter().all(|e| e.name != name))
                .count()
        };
        assert_eq!(
            ["wide", "frequent", "narrow", "mask"].map(programs_without),
            [30, 5, 5, 0]
        );
    }
}
