//! Preserved program order, pair by pair and numbered as in the ISA manual.
//!
//! The search reaches the same order with far fewer edges. This form is for explanations, for
//! coverage, and for the tests that hold the search to it.

use std::fmt;

use super::execution::{Access, Event, EventId, Kind, Through, each_lane};
use super::sources::distance_to_sc;
use crate::profile::MemoryModel;

/// Why an access stays before a later one of its hart.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    OverlappingStore,
    ReadRead,
    ReadsAtomic,
    Fence,
    Acquire,
    Release,
    Rcsc,
    Paired,
    Address,
    Data,
    Control,
    ReadsDependentStore,
    StoreAfterAddress,
    /// The rest are not RVWMO's own.
    Timestamps,
    Tso,
    Sc,
}

/// Where a byte that was read came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Initial,
    Store(EventId),
}

/// Accesses `a` and `b` of one hart, `a` first.
pub struct Pair<'a> {
    pub events: &'a [Event],
    pub hart: usize,
    pub a: usize,
    pub b: usize,
    /// The source of a lane of a read, where it is known.
    pub source: &'a dyn Fn(EventId, usize) -> Option<Source>,
}

impl Rule {
    /// RVWMO's thirteen, in the manual's order.
    pub const ALL: [Self; 13] = [
        Self::OverlappingStore,
        Self::ReadRead,
        Self::ReadsAtomic,
        Self::Fence,
        Self::Acquire,
        Self::Release,
        Self::Rcsc,
        Self::Paired,
        Self::Address,
        Self::Data,
        Self::Control,
        Self::ReadsDependentStore,
        Self::StoreAfterAddress,
    ];

    /// The rules in force under a model.
    pub(super) fn of(model: MemoryModel) -> impl Iterator<Item = Self> {
        let stronger = match model {
            MemoryModel::Rvwmo => None,
            MemoryModel::Tso => Some(Self::Tso),
            MemoryModel::Sc => Some(Self::Sc),
        };
        Self::ALL
            .into_iter()
            .chain([Self::Timestamps])
            .chain(stronger)
    }

    /// Its number in the manual, for the rules of `ALL`.
    pub fn number(self) -> usize {
        self as usize + 1
    }

    pub(super) fn orders(self, pair: &Pair) -> bool {
        let (Some(a), Some(b)) = (pair.events[pair.a].access(), pair.events[pair.b].access())
        else {
            return false;
        };
        let between = &pair.events[pair.a + 1..pair.b];
        let accesses_between = || {
            (pair.a + 1..)
                .zip(between)
                .filter_map(|(index, event)| Some((index, event.access()?)))
        };
        let source = |index, lane| {
            (pair.source)(
                EventId {
                    hart: pair.hart,
                    index,
                },
                lane,
            )
        };
        let b_reads = |index| {
            let store = Some(Source::Store(EventId {
                hart: pair.hart,
                index,
            }));
            each_lane(b.known_lanes()).any(|lane| source(pair.b, lane) == store)
        };
        let depends = |access: &Access, through| {
            access
                .dependencies
                .iter()
                .any(|tie| tie.on as usize == pair.a && tie.through == through)
        };
        let rewritten = || {
            accesses_between()
                .filter(|(_, m)| m.kind.writes())
                .fold(0, |lanes, (_, m)| lanes | m.overlap(a))
        };
        let differ = |lane| {
            source(pair.a, lane)
                .zip(source(pair.b, lane))
                .is_some_and(|(x, y)| x != y)
        };
        match self {
            Self::OverlappingStore => b.kind.writes() && a.overlap(b) != 0,
            Self::ReadRead => {
                let both = a.overlap(b) & a.known_lanes() & b.known_lanes();
                both != 0 && each_lane(both & !rewritten()).any(differ)
            }
            Self::ReadsAtomic => {
                matches!(a.kind, Kind::Amo | Kind::StoreConditional) && b_reads(pair.a)
            }
            Self::Fence => between
                .iter()
                .any(|event| matches!(event, Event::Fence(fence) if fence.orders(a.kind, b.kind))),
            Self::Acquire => a.acquires(),
            Self::Release => b.releases(),
            Self::Rcsc => a.is_rcsc() && b.is_rcsc(),
            Self::Paired => {
                a.kind == Kind::LoadReserved
                    && distance_to_sc(&pair.events[pair.a..]) == Some(pair.b - pair.a)
            }
            Self::Address => depends(b, Through::Address),
            Self::Data => depends(b, Through::Data),
            Self::Control => {
                b.kind.writes()
                    && between.iter().any(
                        |event| matches!(event, Event::Branch(on) if on.contains(&(pair.a as u32))),
                    )
            }
            Self::ReadsDependentStore => accesses_between().any(|(index, m)| {
                (depends(m, Through::Address) || depends(m, Through::Data)) && b_reads(index)
            }),
            Self::StoreAfterAddress => {
                b.kind.writes() && accesses_between().any(|(_, m)| depends(m, Through::Address))
            }
            Self::Timestamps => depends(b, Through::Time),
            Self::Tso => a.kind.reads() || b.kind.writes(),
            Self::Sc => true,
        }
    }

    /// A few words, with no number.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::OverlappingStore => "store to the same bytes",
            Self::ReadRead => "loads of the same bytes",
            Self::ReadsAtomic => "load of an atomic's value",
            Self::Fence => "fence",
            Self::Acquire => "acquire",
            Self::Release => "release",
            Self::Rcsc => "RCsc pair",
            Self::Paired => "LR/SC pair",
            Self::Address => "address dependency",
            Self::Data => "data dependency",
            Self::Control => "control dependency",
            Self::ReadsDependentStore => "load of a dependent store",
            Self::StoreAfterAddress => "store after an address dependency",
            Self::Timestamps => "timestamps",
            Self::Tso => "TSO program order",
            Self::Sc => "SC program order",
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if Self::ALL.contains(self) {
            write!(f, "rule {}: ", self.number())?;
        }
        f.write_str(self.name())
    }
}
