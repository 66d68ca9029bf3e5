//! Preserved program order (ppo). `Rule::orders` has the 13 rules, in the order and with the
//! numbers of the RVWMO chapter of the ISA manual.
//!
//! Explanations, coverage and the brute-force tests use this pairwise form. The search gets the
//! same order from far fewer edges: rules 1 to 3 and 12 in `rf`, the rest in `ppo_edges`.

use std::fmt;

use super::byte_mask::byte_indices;
use super::execution::{Access, AccessKind, DependencyKind, Event, EventId, distance_to_sc};
use crate::profile::MemoryModel;

/// A ppo rule: a reason why an access stays before a later one of its hart.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// Rule 1: the later access is a store to a byte that the earlier one accesses.
    OverlappingStore = 0,
    /// Rule 2: two loads read the same byte from different stores.
    ReadRead = 1,
    /// Rule 3: a load reads from its own hart's AMO or SC.
    ReadsAtomic = 2,
    /// Rule 4: a fence between the two accesses orders them.
    Fence = 3,
    /// Rule 5: the earlier access is an acquire.
    Acquire = 4,
    /// Rule 6: the later access is a release.
    Release = 5,
    /// Rule 7: both accesses have RCsc annotations.
    Rcsc = 6,
    /// Rule 8: an LR and its SC.
    Paired = 7,
    /// Rule 9: an address dependency.
    Address = 8,
    /// Rule 10: a data dependency.
    Data = 9,
    /// Rule 11: a control dependency of a store.
    Control = 10,
    /// Rule 12: a load reads from a store that depends on the earlier access.
    ReadsDependentStore = 11,
    /// Rule 13: a store follows an access whose address depends on the earlier access.
    StoreAfterAddress = 12,
    /// Not in RVWMO: a trace's timestamps show that the earlier access ended first.
    Timestamps = 13,
    /// Not in RVWMO: TSO orders every pair but a store and a later load.
    Tso = 14,
    /// Not in RVWMO: sequential consistency orders every pair.
    Sc = 15,
}

/// The write that a byte was read from: the start of a reads-from edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The byte still had its initial value.
    Initial,
    Store(EventId),
}

/// Two accesses of one hart, by their indices in `events`. `a` precedes `b` in program order.
pub struct Pair<'a> {
    /// All events of the hart, in program order.
    pub events: &'a [Event],
    pub hart: usize,
    /// The index in `events` of the earlier access, which the ISA manual's rules call a.
    pub a: usize,
    /// The index in `events` of the later access, which the ISA manual's rules call b.
    pub b: usize,
    /// Gives the write that a read took one byte from, if known, by the byte's offset in its
    /// doubleword.
    pub source: &'a dyn Fn(EventId, usize) -> Option<Source>,
}

impl Rule {
    /// RVWMO's 13 rules, in the manual's order.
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

    /// The rule's number in the ISA manual. Only the rules in `ALL` have one.
    pub fn number(self) -> usize {
        self as usize + 1
    }

    /// Whether this rule keeps the pair's `a` before its `b` in the global memory order.
    pub(super) fn orders(self, pair: &Pair) -> bool {
        use DependencyKind::{Address, Data, Time};
        let (Some(a), Some(b)) = (pair.events[pair.a].access(), pair.events[pair.b].access())
        else {
            return false;
        };
        match self {
            // Overlapping addresses.
            // 1. b is a store to a byte that a accesses.
            Self::OverlappingStore => b.kind.writes() && a.overlap(b) != 0,
            // 2. a and b read a byte from different stores, and no store to it lies between them.
            Self::ReadRead => pair.read_different_stores(a, b),
            // 3. a is an AMO or SC, and b reads from it.
            Self::ReadsAtomic => {
                matches!(a.kind, AccessKind::Amo | AccessKind::StoreConditional)
                    && pair.b_reads_from(b, pair.a)
            }

            // Explicit synchronization.
            // 4. A fence between a and b orders them.
            Self::Fence => pair.has_fence_between(a.kind, b.kind),
            // 5. a is an acquire.
            Self::Acquire => a.acquires(),
            // 6. b is a release.
            Self::Release => b.releases(),
            // 7. Both have RCsc annotations.
            Self::Rcsc => a.is_rcsc() && b.is_rcsc(),
            // 8. a is an LR, and b is its SC.
            Self::Paired => a.kind == AccessKind::LoadReserved && pair.b_is_next_sc(),

            // Syntactic dependencies.
            // 9. b's address depends on a.
            Self::Address => pair.depends_on_a(b, Address),
            // 10. b's data depends on a.
            Self::Data => pair.depends_on_a(b, Data),
            // 11. b is a store after a branch that depends on a.
            Self::Control => b.kind.writes() && pair.has_branch_on_a(),

            // Pipeline dependencies. m is an access between a and b.
            // 12. b reads from a store m whose address or data depends on a.
            Self::ReadsDependentStore => pair.accesses_between().any(|(index, m)| {
                (pair.depends_on_a(m, Address) || pair.depends_on_a(m, Data))
                    && pair.b_reads_from(b, index)
            }),
            // 13. b is a store, and m's address depends on a.
            Self::StoreAfterAddress => {
                b.kind.writes()
                    && pair
                        .accesses_between()
                        .any(|(_, m)| pair.depends_on_a(m, Address))
            }

            // Rules that are not part of RVWMO.
            Self::Timestamps => pair.depends_on_a(b, Time),
            Self::Tso => a.kind.reads() || b.kind.writes(),
            Self::Sc => true,
        }
    }

    /// The rule's short name, without its number.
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

impl Pair<'_> {
    /// The events strictly between the pair's two accesses in program order.
    fn events_between(&self) -> &[Event] {
        &self.events[self.a + 1..self.b]
    }

    /// The accesses between `a` and `b` in program order, each with its index.
    fn accesses_between(&self) -> impl Iterator<Item = (usize, &Access)> {
        (self.a + 1..)
            .zip(self.events_between())
            .filter_map(|(index, event)| Some((index, event.access()?)))
    }

    fn event_id(&self, index: usize) -> EventId {
        EventId {
            hart: self.hart,
            index,
        }
    }

    /// The write from which the event at `index` read byte `byte_index` of its doubleword, if
    /// known.
    fn source_of(&self, index: usize, byte_index: usize) -> Option<Source> {
        (self.source)(self.event_id(index), byte_index)
    }

    /// Whether `b` read any byte from the store of its own hart at `store_index`.
    fn b_reads_from(&self, b: &Access, store_index: usize) -> bool {
        let store = Some(Source::Store(self.event_id(store_index)));
        byte_indices(b.known_mask()).any(|byte_index| self.source_of(self.b, byte_index) == store)
    }

    /// Whether `a` and `b` have different sources for a byte that no store between them writes.
    fn read_different_stores(&self, a: &Access, b: &Access) -> bool {
        let read_by_both = a.overlap(b) & a.known_mask() & b.known_mask();
        let written_between = || {
            self.accesses_between()
                .filter(|(_, m)| m.kind.writes())
                .fold(0, |mask, (_, m)| mask | m.overlap(a))
        };
        let sources_differ = |byte_index| {
            self.source_of(self.a, byte_index)
                .zip(self.source_of(self.b, byte_index))
                .is_some_and(|(x, y)| x != y)
        };
        read_by_both != 0 && byte_indices(read_by_both & !written_between()).any(sources_differ)
    }

    /// Whether a fence between the pair orders an earlier access of kind `a` before one of kind
    /// `b`.
    fn has_fence_between(&self, a: AccessKind, b: AccessKind) -> bool {
        self.events_between()
            .iter()
            .any(|event| matches!(event, Event::Fence(fence) if fence.orders(a, b)))
    }

    /// Whether the pair's later access is the SC that pairs with the earlier one, taken as an LR.
    fn b_is_next_sc(&self) -> bool {
        distance_to_sc(&self.events[self.a..]) == Some(self.b - self.a)
    }

    /// Whether `access` has a dependency of this `kind` on the pair's earlier access.
    fn depends_on_a(&self, access: &Access, kind: DependencyKind) -> bool {
        access
            .dependencies
            .iter()
            .any(|dependency| dependency.on as usize == self.a && dependency.kind == kind)
    }

    /// Whether a branch between the pair's two accesses depends on the earlier one.
    fn has_branch_on_a(&self) -> bool {
        self.events_between()
            .iter()
            .any(|event| matches!(event, Event::Branch(on) if on.contains(&(self.a as u32))))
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
