//! Spends a campaign's time where it still finds new coverage.
//!
//! The coverage points that one kind of code has hit just once, divided by the time spent on it,
//! estimate how many new points it will hit next (the Good-Turing estimate). Its rate follows that.
//!
//! Feedback is computed at fixed counts of programs, and takes effect at the next such count. So it
//! does not depend on which worker was faster, and workers seldom wait for it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{steering::Steering, summary::Summary};
use crate::{
    profile::{Erratum, Feature},
    program::{RateFactors, coverage::Coverage},
};

/// The range of the factor by which feedback multiplies how often a feature is generated. It is
/// never below 1, since a bug may lie in code that yields no new coverage.
const RATE_FACTORS: std::ops::RangeInclusive<f64> = 1.0..=4.0;
/// A prior for the estimate of new coverage: a kind of code that has hardly run is assumed to hit
/// one new coverage point per this much cost.
const PRIOR_COST: f64 = 100.0;
/// A program is run again if its latest runs showed at least `RERUN_FACTOR` times as many new
/// outcomes as a typical program does, plus `RERUN_MARGIN`.
const RERUN_FACTOR: f64 = 3.0;
/// The fixed part of the number of new outcomes that a program must show to be run again. The other
/// part is `RERUN_FACTOR` times a typical program's number.
const RERUN_MARGIN: f64 = 8.0;

/// The count of programs at which feedback is next computed. The intervals grow, so that many
/// workers can be busy within one.
fn next_update(programs: u64) -> u64 {
    programs.saturating_add((programs / 4).max(programs.min(2)))
}

/// The feedback for the current stretch (range of consecutive programs) and for the next stretch.
#[derive(Clone, Serialize, Deserialize)]
pub struct FeedbackSchedule {
    /// The feedback for the current range of programs, and for the range after it.
    #[serde(rename = "guides")]
    stretches: [Feedback; 2],
    /// The count of programs at which the current and the next range of programs end.
    ends: [u64; 2],
}

impl FeedbackSchedule {
    /// The schedule of a new campaign. With `feedback` false, no feedback is ever computed.
    pub fn new(feedback: bool) -> Self {
        let first = if feedback { 1 } else { u64::MAX };
        Self {
            stretches: Default::default(),
            ends: [first, next_update(first)],
        }
    }

    /// Computes new feedback if the current range of programs has just ended. Returns whether it
    /// has.
    pub fn update(&mut self, summary: &Summary) -> bool {
        let is_due = summary.programs == self.ends[0];
        if is_due {
            self.stretches = [
                std::mem::take(&mut self.stretches[1]),
                Feedback::new(summary),
            ];
            self.ends = [self.ends[1], next_update(self.ends[1])];
        }
        is_due
    }

    /// Whether a campaign that has run `programs` programs can resume with this schedule: the
    /// current range of programs must not have ended, and the two ranges must be in order.
    pub fn is_valid_at(&self, programs: u64) -> bool {
        programs < self.ends[0] && self.ends[0] <= self.ends[1]
    }

    /// The errata by which the current and the next programs avoid isolated bugs.
    pub fn errata(&self) -> impl Iterator<Item = &Erratum> {
        self.stretches
            .iter()
            .flat_map(|feedback| feedback.steering.errata())
    }

    /// The feedback for the program at `position`. `None` while it is still to be computed.
    pub fn at(&self, position: u64) -> Option<&Feedback> {
        Some(&self.stretches[self.ends.iter().position(|&end| position < end)?])
    }
}

/// How the coverage and the bugs so far steer a stretch of programs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Feedback {
    /// The factor on the rate of each kind of code.
    pub mix: RateFactors,
    /// The outcomes that the campaign has seen, and the number of new ones that a program must show
    /// to be run again.
    outcomes: Option<(Coverage, f64)>,
    /// The isolated bugs that programs avoid.
    #[serde(default)]
    pub steering: Steering,
}

impl Feedback {
    /// Computes feedback from the coverage and the bugs of the campaign so far.
    fn new(summary: &Summary) -> Self {
        let (generated, outcomes) = (&summary.reach.coverage, &summary.stats.tally.coverage);
        let mut singletons = BTreeMap::new();
        for feature in generated.singletons().chain(outcomes.singletons()) {
            *singletons.entry(feature).or_insert(0.0) += 1.0;
        }
        let expected_yield = |feature: Feature| {
            let cost = generated
                .costs
                .get(&feature)
                .map_or(0.0, |&cost| cost as f64);
            (singletons.get(&feature).unwrap_or(&0.0) + 1.0) / (cost + PRIOR_COST)
        };
        // Races occur in every section, so their yield of new coverage is the baseline for the
        // others.
        let percent = |&feature: &Feature| {
            let factor = (expected_yield(feature) / expected_yield(Feature::Races)).sqrt();
            let factor = factor.clamp(*RATE_FACTORS.start(), *RATE_FACTORS.end());
            (feature, (100.0 * factor).round() as u16)
        };
        let usual_new_outcomes = outcomes.singletons().count() as f64 / summary.programs as f64;
        Self {
            mix: RateFactors(generated.costs.keys().map(percent).collect()),
            steering: Steering::new(&summary.groups),
            outcomes: Some((
                outcomes.clone(),
                RERUN_FACTOR * usual_new_outcomes + RERUN_MARGIN,
            )),
        }
    }

    /// A tracker that decides whether one program has earned more runs.
    pub fn rerun_tracker(&self) -> RerunTracker<'_> {
        RerunTracker {
            feedback: self,
            new_outcomes: 0,
        }
    }
}

/// Counts the new outcomes of one program, to decide whether it runs again.
pub struct RerunTracker<'a> {
    /// The feedback that holds the known outcomes, and the number of new ones needed for a rerun.
    feedback: &'a Feedback,
    /// How many outcomes that are new to the campaign the program had shown at the last check.
    new_outcomes: usize,
}

impl RerunTracker<'_> {
    /// Whether the latest runs showed enough new outcomes. `seen` covers all the program's runs.
    pub fn wants_more(&mut self, seen: &Coverage) -> bool {
        self.feedback
            .outcomes
            .as_ref()
            .is_some_and(|(known, threshold)| {
                let before =
                    std::mem::replace(&mut self.new_outcomes, seen.count_missing_from(known));
                (self.new_outcomes - before) as f64 >= *threshold
            })
    }
}
