//! Coverage that needs no signal from inside the core, so that a board gives it too.

use std::{collections::BTreeMap, hash::BuildHasher};

use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use crate::{
    isa::{Class, Op},
    profile::Feature,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Area {
    /// A rule that ordered two accesses which raced with another hart.
    OrderingRules,
    /// Who read whose store, with what sizes, and what else shared the line.
    ReadsFrom,
    /// Where an interrupt landed.
    Landings,
    /// Neighbouring instructions and their hazards, and single ones with their kinds of operand.
    InstructionPairs,
    /// An instruction with the trap that it took, or a trap with the one before.
    TrapPairs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Point {
    area: Area,
    digest: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Hits {
    count: u64,
    /// The kind of code that got there first.
    by: Feature,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    #[serde(with = "rows")]
    points: FxHashMap<Point, Hits>,
    /// What has been spent on each kind of code, in the time of a plain instruction.
    pub costs: BTreeMap<Feature, u64>,
}

/// A point is stored as `[area, digest, count, by]`.
mod rows {
    use serde::{Deserializer, Serializer};

    use super::*;

    type Points = FxHashMap<Point, Hits>;

    pub fn serialize<S: Serializer>(points: &Points, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(
            points
                .iter()
                .map(|(p, h)| (p.area, p.digest, h.count, h.by)),
        )
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Points, D::Error> {
        let point = |(area, digest, count, by)| (Point { area, digest }, Hits { count, by });
        Ok(Vec::deserialize(from)?.into_iter().map(point).collect())
    }
}

impl Coverage {
    /// `traits` tell the points of an area apart. Campaigns store the digest, so it must not change.
    pub fn hit(&mut self, area: Area, traits: &[u32], by: Feature) {
        let digest = FxBuildHasher.hash_one(traits);
        let hits = self.points.entry(Point { area, digest });
        hits.or_insert(Hits { count: 0, by }).count += 1;
    }

    pub fn add(&mut self, other: &Self) {
        for (&point, hits) in &other.points {
            let own = self.points.entry(point);
            own.or_insert(Hits { count: 0, ..*hits }).count += hits.count;
        }
        for (&feature, cost) in &other.costs {
            *self.costs.entry(feature).or_default() += cost;
        }
    }

    pub fn points(&self) -> u64 {
        self.points.len() as u64
    }

    pub fn points_by_area(&self) -> BTreeMap<Area, u64> {
        let mut counts = BTreeMap::new();
        for point in self.points.keys() {
            *counts.entry(point.area).or_default() += 1;
        }
        counts
    }

    /// For each point that was hit just once, the kind of code that hit it.
    pub fn singletons(&self) -> impl Iterator<Item = Feature> {
        let once = self.points.values().filter(|hits| hits.count == 1);
        once.map(|hits| hits.by)
    }

    /// How many of its points `known` lacks.
    pub fn new_to(&self, known: &Self) -> usize {
        let points = self.points.keys();
        points.filter(|p| !known.points.contains_key(p)).count()
    }
}

/// Instructions that take one path through a pipeline share a number.
pub fn path_of(op: Op) -> u32 {
    match op.class() {
        Class::MulDiv | Class::Fence | Class::System => 0x100 + op as u32,
        class => (class as u32) << 4 | op.size() as u32,
    }
}
