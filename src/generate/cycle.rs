//! Cycles of ordering edges, planted among the random code.
//!
//! Each hart of a cycle makes two accesses that one chosen mechanism orders, and nothing else does.
//! Its second access and the next hart's first meet at one word, and at least one of them writes. If
//! every such meeting goes forward, the cycle closes and RVWMO forbids the outcome. Random bursts hold
//! such cycles too, but mostly with two mechanisms at once, so that a broken one does not show.

use super::{
    Draft,
    race::{Burst, Request},
    shared::{Pointers, Word},
};
use crate::{
    anchor::dataflow::Race,
    isa::{Inst, Op, fence},
    profile::Feature,
};

/// What orders the two accesses of a hart, with the rule of preserved program order that it tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// Rule 1: the first is followed by a store to its word, which a fence orders.
    Overwrite,
    /// Rule 2: both read one word.
    Reread,
    /// Rule 3: a load reads the first, an AMO, and the second depends on that load.
    ForwardedAmo,
    /// Rule 4.
    Fence,
    /// Rule 5.
    Acquire,
    /// Rule 6.
    Release,
    /// Rule 7: a release and then an acquire.
    Rcsc,
    /// Rules 9, 10 and 11.
    Address,
    Data,
    Control,
    /// Rule 12: a dependent store, a load of it, and a dependency on that load.
    ForwardedStore,
    /// Rule 13: an access in between has an address dependency, and the second is a store.
    PendingAddress,
}

/// One hart's part of a cycle.
#[derive(Clone, Copy, Debug)]
pub struct Leg {
    pub hart: usize,
    pub edge: Edge,
    pub first_writes: bool,
    pub second_writes: bool,
    /// Without it the accesses are the same, but nothing orders them.
    pub ordered: bool,
}

impl Edge {
    pub const ALL: [Self; 12] = [
        Self::Overwrite,
        Self::Reread,
        Self::ForwardedAmo,
        Self::Fence,
        Self::Acquire,
        Self::Release,
        Self::Rcsc,
        Self::Address,
        Self::Data,
        Self::Control,
        Self::ForwardedStore,
        Self::PendingAddress,
    ];

    /// Whether the first and the second access write, where the edge decides that.
    pub fn shape(self) -> (Option<bool>, Option<bool>) {
        match self {
            Self::Fence => (None, None),
            Self::Reread => (Some(false), Some(false)),
            Self::Address | Self::ForwardedStore => (Some(false), None),
            Self::Overwrite | Self::Data | Self::Control | Self::PendingAddress => {
                (Some(false), Some(true))
            }
            Self::ForwardedAmo | Self::Acquire => (Some(true), None),
            Self::Release => (None, Some(true)),
            Self::Rcsc => (Some(true), Some(true)),
        }
    }

    fn needs(self) -> &'static [Feature] {
        match self {
            Self::Reread => &[],
            Self::Fence | Self::Overwrite => &[Feature::Fences],
            Self::Acquire | Self::Release | Self::Rcsc => &[Feature::Amos],
            Self::ForwardedAmo => &[Feature::Amos, Feature::Dependencies],
            _ => &[Feature::Dependencies],
        }
    }
}

impl Draft<'_> {
    pub(super) fn plant_cycle(&mut self, burst: &mut Burst, looped: Option<usize>) {
        let mut words = burst.words.clone();
        self.b.dice.shuffle(&mut words);
        let mut harts: Vec<_> = (0..self.b.profile.harts).collect();
        self.b.dice.shuffle(&mut harts);
        let most = harts.len().min(words.len()).min(4);
        if most >= 2 {
            harts.truncate(2 + self.b.dice.below(most - 1));
            let spare_word = words.len() > harts.len();
            if let Some(legs) = (0..16).find_map(|_| self.draw_legs(&harts, spare_word)) {
                self.write_cycle(burst, &legs, &words, looped);
            }
        }
    }

    /// `None` if the draw makes no cycle that this core can run.
    fn draw_legs(&mut self, harts: &[usize], spare_word: bool) -> Option<Vec<Leg>> {
        let mut legs = Vec::new();
        for &hart in harts {
            // A test of one mechanism is sharpest when a fence, the surest, does the rest.
            let edge = if !legs.is_empty() && self.b.dice.chance(0.5) {
                Edge::Fence
            } else {
                self.b.dice.pick(&Edge::ALL)
            };
            let swap = Inst::new(Op::AmoswapW);
            let has_amos = self.menu.amos.contains(&swap.op) && !self.b.avoids(swap, None);
            let available =
                |&feature| self.weight(feature) > 0.0 && (feature != Feature::Amos || has_amos);
            let has_words =
                spare_word || !matches!(edge, Edge::ForwardedStore | Edge::PendingAddress);
            if !has_words || !edge.needs().iter().all(available) {
                return None;
            }
            let (first, second) = edge.shape();
            let [first_writes, second_writes] =
                [first, second].map(|fixed| fixed.unwrap_or_else(|| self.b.dice.chance(0.5)));
            legs.push(Leg {
                hart,
                edge,
                first_writes,
                second_writes,
                ordered: true,
            });
        }
        let meet =
            |index: usize| legs[index].second_writes || legs[(index + 1) % legs.len()].first_writes;
        (0..legs.len()).all(meet).then_some(legs)
    }

    /// The legs start at the first of `words`. The last word is spare, if there is one more than legs.
    pub(super) fn write_cycle(
        &mut self,
        burst: &mut Burst,
        legs: &[Leg],
        words: &[Word],
        looped: Option<usize>,
    ) {
        let address = |word: &Word| word.address + word.uniform.map_or(0, |(_, offset)| offset);
        let places = legs
            .iter()
            .filter(|leg| leg.edge != Edge::Reread)
            .count()
            .max(1);
        let spare = address(&words[words.len() - 1]);
        let mut place = 0;
        for leg in legs {
            let first = address(&words[place % places]);
            place += usize::from(leg.edge != Edge::Reread);
            self.b.select(leg.hart);
            let addresses = [first, address(&words[place % places]), spare];
            self.code(Feature::Races, |g| {
                if !burst.make_room(g) {
                    return;
                }
                let pointers = Pointers::load(g, &burst.race, addresses);
                burst.repeat(g, looped, |burst, g, _| {
                    g.write_leg(burst, &pointers, leg, addresses)
                });
                burst.race.spill(&mut g.b);
                pointers.release(g);
            });
        }
    }

    fn write_leg(
        &mut self,
        burst: &mut Burst,
        pointers: &Pointers,
        leg: &Leg,
        [x, y, spare]: [u64; 3],
    ) {
        let plain = |writes| if writes { Op::Sw } else { Op::Lw };
        let mut first = Request::new(plain(leg.first_writes), x);
        let mut second = Request::new(plain(leg.second_writes), y);
        second.slow = self.wants(Feature::MulDiv, 0.3);
        if matches!(leg.edge, Edge::ForwardedAmo | Edge::Acquire | Edge::Rcsc) {
            first.op = Op::AmoswapW;
            first.acquire = leg.ordered && leg.edge == Edge::Acquire;
            first.release = leg.ordered && leg.edge == Edge::Rcsc;
        }
        if matches!(leg.edge, Edge::Release | Edge::Rcsc) {
            second.op = Op::AmoswapW;
            second.acquire = leg.ordered && leg.edge == Edge::Rcsc;
            second.release = leg.ordered && leg.edge == Edge::Release;
        }

        let mut access = |g: &mut Self, request| {
            g.detail(Feature::Races, |g| burst.access(g, pointers, request))?
        };
        let source = access(self, first).filter(|_| leg.ordered);
        let own_word = if leg.ordered { x } else { spare };
        match leg.edge {
            Edge::Overwrite => {
                access(self, Request::new(Op::Sw, own_word));
                self.racing_fence(Inst::fence(fence::W, fence::W));
            }
            Edge::Reread => second.address = own_word,
            Edge::ForwardedAmo => {
                second.address_from = access(self, Request::new(Op::Lw, own_word))
            }
            Edge::Fence if leg.ordered => {
                let set = |writes| if writes { fence::W } else { fence::R };
                let by_tso = (leg.second_writes || !leg.first_writes)
                    && !self.b.avoids(Inst::new(Op::FenceTso), None)
                    && self.b.dice.chance(0.2);
                let narrowest = Inst::fence(set(leg.first_writes), set(leg.second_writes));
                self.racing_fence(if by_tso {
                    Inst::new(Op::FenceTso)
                } else {
                    narrowest
                });
            }
            Edge::Address => second.address_from = source,
            Edge::Data => second.data_from = source,
            Edge::Control => source
                .into_iter()
                .for_each(|source| Race::branch_on(&mut self.b, source)),
            Edge::ForwardedStore => {
                access(
                    self,
                    Request {
                        data_from: source,
                        slow: second.slow,
                        ..Request::new(Op::Sw, spare)
                    },
                );
                second.address_from = access(self, Request::new(Op::Lw, spare));
            }
            Edge::PendingAddress => {
                access(
                    self,
                    Request {
                        address_from: source,
                        slow: second.slow,
                        ..Request::new(Op::Lw, spare)
                    },
                );
            }
            Edge::Fence | Edge::Acquire | Edge::Release | Edge::Rcsc => {}
        }
        access(self, second);
    }
}
