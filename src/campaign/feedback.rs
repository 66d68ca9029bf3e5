//! Spends a campaign's time where it still finds new coverage.
//!
//! The points that one kind of code has hit just once, over the time spent on it, estimate how many
//! new ones its next instruction will hit (Good and Turing). Each kind's rate follows that.
//!
//! A guide is made at fixed counts of programs, and takes effect at the next such count. So it does not
//! depend on which worker was faster, and workers seldom wait for it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Summary;
use crate::{
    profile::Feature,
    program::{Mix, coverage::Coverage},
};

/// No kind of code is turned down, since a bug may lie where coverage says nothing.
const FACTORS: std::ops::RangeInclusive<f64> = 1.0..=4.0;
/// What is assumed of code that has hardly run: a new point for so much cost.
const PRIOR_COST: f64 = 100.0;
/// A run earns another if it shows so many times the new outcomes of a usual one, and a few at least.
const NEWS_FOR_A_RERUN: f64 = 3.0;
const FEW: f64 = 8.0;

/// The count of programs at which the next guide is made. The steps grow, so that many workers fit.
fn next_checkpoint(programs: u64) -> u64 {
    programs.saturating_add((programs / 4).max(programs.min(2)))
}

/// The guides for the programs before each of two counts. The next is made when the first is reached.
#[derive(Clone, Serialize, Deserialize)]
pub struct Guides {
    guides: [Guide; 2],
    ends: [u64; 2],
}

impl Guides {
    pub fn new(feedback: bool) -> Self {
        let first = if feedback { 1 } else { u64::MAX };
        Self {
            guides: Default::default(),
            ends: [first, next_checkpoint(first)],
        }
    }

    /// After each program that is counted. Says whether there is a new guide.
    pub fn counted(&mut self, summary: &Summary) -> bool {
        let is_due = summary.programs == self.ends[0];
        if is_due {
            self.guides = [std::mem::take(&mut self.guides[1]), Guide::new(summary)];
            self.ends = [self.ends[1], next_checkpoint(self.ends[1])];
        }
        is_due
    }

    /// Whether a campaign that has counted so many `programs` can go on with them.
    pub fn fit(&self, programs: u64) -> bool {
        programs < self.ends[0] && self.ends[0] <= self.ends[1]
    }

    /// `None` while the guide of that program is still to be made.
    pub fn at(&self, position: u64) -> Option<&Guide> {
        Some(&self.guides[self.ends.iter().position(|&end| position < end)?])
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Guide {
    pub mix: Mix,
    /// The outcomes seen so far, and how many new ones earn a rerun.
    outcomes: Option<(Coverage, f64)>,
}

impl Guide {
    fn new(summary: &Summary) -> Self {
        let (written, outcomes) = (&summary.reach.coverage, &summary.effort.tally.coverage);
        let mut singletons = BTreeMap::new();
        for feature in written.singletons().chain(outcomes.singletons()) {
            *singletons.entry(feature).or_insert(0.0) += 1.0;
        }
        let promise = |feature: Feature| {
            let cost = written.costs.get(&feature).map_or(0.0, |&cost| cost as f64);
            (singletons.get(&feature).unwrap_or(&0.0) + 1.0) / (cost + PRIOR_COST)
        };
        // Each section has its races, so the rest is set against those.
        let percent = |&feature: &Feature| {
            let factor = (promise(feature) / promise(Feature::Races)).sqrt();
            let factor = factor.clamp(*FACTORS.start(), *FACTORS.end());
            (feature, (100.0 * factor).round() as u16)
        };
        let usual_news = outcomes.singletons().count() as f64 / summary.programs as f64;
        Self {
            mix: Mix(written.costs.keys().map(percent).collect()),
            outcomes: Some((outcomes.clone(), NEWS_FOR_A_RERUN * usual_news + FEW)),
        }
    }

    /// Follows the runs of one program.
    pub fn reruns(&self) -> Reruns<'_> {
        Reruns {
            guide: self,
            news: 0,
        }
    }
}

pub struct Reruns<'a> {
    guide: &'a Guide,
    news: usize,
}

impl Reruns<'_> {
    /// Whether the latest runs have earned more. `seen` is of all the program's runs.
    pub fn are_earned(&mut self, seen: &Coverage) -> bool {
        self.guide.outcomes.as_ref().is_some_and(|(known, enough)| {
            let before = std::mem::replace(&mut self.news, seen.new_to(known));
            (self.news - before) as f64 >= *enough
        })
    }
}
