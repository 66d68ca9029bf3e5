//! Tracks which legal reorderings of memory accesses a core was seen to make.
//!
//! Each allowed section is checked against the stronger models too. A reordering counts as seen only
//! if nothing else explains the section: with a fence of just that kind between all accesses, it
//! would be forbidden.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};

use crate::{
    isa::fence::{R, W},
    profile::MemoryModel,
    rvwmo::{Checker, Event, Execution, Fence, Verdict},
};

/// Two accesses of a hart that took effect out of program order. The earlier is named first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reordering {
    /// A load took effect before an earlier store.
    StoreLoad,
    /// A store took effect before an earlier store.
    StoreStore,
    /// A load took effect before an earlier load.
    LoadLoad,
    /// A store took effect before an earlier load.
    LoadStore,
}

impl Reordering {
    /// The reorderings that `model` allows.
    fn of(model: MemoryModel) -> &'static [Self] {
        match model {
            MemoryModel::Sc => &[],
            MemoryModel::Tso => &[Self::StoreLoad],
            MemoryModel::Rvwmo => &[
                Self::StoreLoad,
                Self::StoreStore,
                Self::LoadLoad,
                Self::LoadStore,
            ],
        }
    }

    /// The fence that forbids this reordering and no other.
    fn fence(self) -> Fence {
        match self {
            Self::StoreLoad => Fence::from_sets(W, R),
            Self::StoreStore => Fence::from_sets(W, W),
            Self::LoadLoad => Fence::from_sets(R, R),
            Self::LoadStore => Fence::from_sets(R, W),
        }
    }
}

impl fmt::Display for Reordering {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::StoreLoad => "a load passed a store",
            Self::StoreStore => "a store passed a store",
            Self::LoadLoad => "a load passed a load",
            Self::LoadStore => "a store passed a load",
        })
    }
}

/// Which reorderings a core was seen to make, and the strongest memory model that fits its runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WeakOutcomes {
    /// The strongest memory model that allows every section (code between two barriers) that has
    /// passed so far. `None` until one has passed.
    pub kept: Option<MemoryModel>,
    /// The kinds of reordering that the core was seen to make.
    pub reorderings: BTreeSet<Reordering>,
    /// Whether the memory model that the profile promises forbade the outcome of some section.
    pub has_forbidden: bool,
}

impl WeakOutcomes {
    /// Merges in what `other` runs showed.
    pub fn add(&mut self, other: &Self) {
        self.kept = self.kept.into_iter().chain(other.kept).min();
        self.reorderings.extend(&other.reorderings);
        self.has_forbidden |= other.has_forbidden;
    }

    /// The strongest memory model that fits both the runs in `self` and those in `known`.
    fn strongest_possible(&self, known: &Self) -> MemoryModel {
        let kept = self.kept.into_iter().chain(known.kept).min();
        kept.unwrap_or(MemoryModel::Sc)
    }

    /// Whether sequential consistency allows `execution`, and allowed every earlier execution in
    /// `self` and `known`. If so, records that model in `kept`.
    pub(super) fn is_still_sc(
        &mut self,
        known: &Self,
        checker: &mut Checker,
        execution: &Execution,
    ) -> bool {
        let is_sc = self.strongest_possible(known) == MemoryModel::Sc
            && checker.check(execution, MemoryModel::Sc) == Verdict::Allowed;
        self.kept = self.kept.or(is_sc.then_some(MemoryModel::Sc));
        is_sc
    }

    /// Records the reorderings in an execution that the `promised` model allows. Those already in
    /// `known` are not checked for again.
    pub(super) fn record(
        &mut self,
        known: &Self,
        checker: &mut Checker,
        execution: &Execution,
        promised: MemoryModel,
    ) {
        let is_new =
            |r: &&Reordering| !self.reorderings.contains(r) && !known.reorderings.contains(r);
        let unseen = Vec::from_iter(Reordering::of(promised).iter().filter(is_new));
        let strongest_possible = self.strongest_possible(known);
        let is_settled = unseen.is_empty() && strongest_possible <= promised;
        let mut stronger = [MemoryModel::Sc, MemoryModel::Tso].into_iter();
        let allows = |&model: &MemoryModel| {
            !is_settled && model > promised && checker.check(execution, model) == Verdict::Allowed
        };
        let model = stronger.find(allows).unwrap_or(promised);
        self.kept = Some(model.min(strongest_possible));
        for &reordering in unseen {
            if Reordering::of(model).contains(&reordering)
                && checker.check(&fenced(execution, reordering.fence()), promised)
                    == Verdict::Forbidden
            {
                self.reorderings.insert(reordering);
            }
        }
    }
}

/// `execution` with `fence` after each of its events.
fn fenced(execution: &Execution, fence: Fence) -> Execution {
    let with_fence = |event: &Event| {
        let mut moved = event.clone();
        match &mut moved {
            Event::Access(access) => access.dependencies.iter_mut().for_each(|d| d.on *= 2),
            Event::Branch(sources) => sources.iter_mut().for_each(|on| *on *= 2),
            Event::Fence(_) => {}
        }
        [moved, Event::Fence(fence)]
    };
    let harts = execution.harts.iter();
    Execution {
        harts: harts
            .map(|events| events.iter().flat_map(with_fence).collect())
            .collect(),
        initial: execution.initial.clone(),
        final_values: execution.final_values.clone(),
    }
}
