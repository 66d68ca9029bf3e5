//! Litmus-style cycles of ordering edges, planted among the random code.
//!
//! Each hart of a cycle makes two accesses that one chosen mechanism orders, and nothing else does.
//! Its second access and the next hart's first go to the same word, and at least one of them
//! writes. If each second access precedes the next hart's first, the cycle closes, which RVWMO
//! forbids. Random races hold such cycles too, but mostly with two mechanisms at once, so that a
//! broken one does not show.

use super::{
    burst::{self, AccessRequest, Burst},
    cache_block,
    shared_words::{Pointers, RaceWord},
};
use crate::{
    anchor::dataflow::{Race, RacingResult},
    emit::{Emitter, fragment},
    generate::rates,
    isa::{Inst, Op, fence},
    profile::Feature,
};

/// What orders the two accesses of a hart, with the rule of preserved program order that it tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// Rule 1: the first access is followed by a store to its word, which a fence orders before the
    /// second.
    Overwrite,
    /// Rule 2: both accesses read the same word.
    Reread,
    /// Rule 3: the first access is an AMO, a load reads its result, and the second depends on that
    /// load.
    ForwardedAmo,
    /// Rule 4: a fence lies between the two accesses.
    Fence,
    /// Rule 5: the first access is an acquire.
    Acquire,
    /// Rule 6: the second access is a release.
    Release,
    /// Rule 7: the first access is a release, and the second an acquire.
    Rcsc,
    /// Rule 9: the second access's address depends on the first.
    Address,
    /// Rule 10: the second access's data depends on the first.
    Data,
    /// Rule 11: a branch on the first access's result precedes the second, which is a store.
    Control,
    /// Rule 12: a store depends on the first access, a load reads that store, and the second
    /// depends on the load.
    ForwardedStore,
    /// Rule 13: the address of an access in between depends on the first, and the second is a
    /// store.
    PendingAddress,
    /// Rule 2 with an LR, which may bypass the cache in which the load after it hits.
    RereadAfterLr,
    /// Rule 5 with an LR: the first access is an `lr.aq`.
    AcquiringLr,
    /// Rule 5 with Zalasr: the first access is a load-acquire.
    LoadAcquire,
    /// Rule 6 with Zalasr: the second access is a store-release.
    StoreRelease,
    /// Rule 7 with Zalasr: a store-release and then a load-acquire.
    ReleaseThenAcquire,
}

/// One hart's part of an ordering cycle: two accesses, and what orders them.
#[derive(Clone, Copy, Debug)]
pub struct CycleSegment {
    pub hart: usize,
    /// What orders the hart's first access before its second.
    pub edge: Edge,
    /// Whether the hart's first access is a write.
    pub first_writes: bool,
    /// Whether the hart's second access is a write.
    pub second_writes: bool,
    /// If false, the accesses are the same, but nothing orders them. Only tests set this to false.
    pub ordered: bool,
}

impl Edge {
    /// Every kind of edge that needs neither LR nor Zalasr.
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

    /// The edges that start with an LR. No SC follows it, and every other SC has an LR of its own.
    pub const OF_LR: [Self; 2] = [Self::RereadAfterLr, Self::AcquiringLr];

    /// The edges that need Zalasr, which `ALL` leaves out.
    pub const OF_ZALASR: [Self; 3] = [
        Self::LoadAcquire,
        Self::StoreRelease,
        Self::ReleaseThenAcquire,
    ];

    /// Whether the first and the second access must write. `None` where the edge allows a read or a
    /// write.
    pub fn required_writes(self) -> (Option<bool>, Option<bool>) {
        match self {
            Self::Fence => (None, None),
            Self::Reread | Self::RereadAfterLr => (Some(false), Some(false)),
            Self::Address | Self::ForwardedStore | Self::LoadAcquire | Self::AcquiringLr => {
                (Some(false), None)
            }
            Self::Overwrite | Self::Data | Self::Control | Self::PendingAddress => {
                (Some(false), Some(true))
            }
            Self::ForwardedAmo | Self::Acquire => (Some(true), None),
            Self::Release | Self::StoreRelease => (None, Some(true)),
            Self::ReleaseThenAcquire => (Some(true), Some(false)),
            Self::Rcsc => (Some(true), Some(true)),
        }
    }

    /// Whether both accesses go to the same word.
    fn stays_on_word(self) -> bool {
        matches!(self, Self::Reread | Self::RereadAfterLr)
    }

    /// The features that the profile must have switched on for this edge.
    fn needs(self) -> &'static [Feature] {
        match self {
            Self::Reread | Self::LoadAcquire | Self::StoreRelease | Self::ReleaseThenAcquire => &[],
            Self::RereadAfterLr | Self::AcquiringLr => &[Feature::LrSc],
            Self::Fence | Self::Overwrite => &[Feature::Fences],
            Self::Acquire | Self::Release | Self::Rcsc => &[Feature::Amos],
            Self::ForwardedAmo => &[Feature::Amos, Feature::Dependencies],
            _ => &[Feature::Dependencies],
        }
    }
}

/// Writes a random ordering cycle over two to four harts, in a loop if `loop_steps` is given.
pub fn plant(e: &mut Emitter, burst: &mut Burst, loop_steps: Option<usize>) {
    let mut words = burst.words.clone();
    e.rng().shuffle(&mut words);
    let mut harts: Vec<_> = (0..e.profile().harts).collect();
    e.rng().shuffle(&mut harts);
    let most = harts.len().min(words.len()).min(4);
    if most >= 2 {
        harts.truncate(2 + e.rng().below(most - 1));
        let spare_word = words.len() > harts.len();
        if let Some(segments) = (0..16).find_map(|_| draw_segments(e, &harts, spare_word)) {
            write(e, burst, &segments, &words, loop_steps);
        }
    }
}

/// Draws each hart's two accesses and their ordering. `None` if they form no cycle that this core
/// can run.
fn draw_segments(e: &mut Emitter, harts: &[usize], spare_word: bool) -> Option<Vec<CycleSegment>> {
    let is_usable = |&op: &Op| e.profile().isa.supports(op) && !e.supported().avoids(Inst::new(op));
    let has_zalasr = [Op::LwAq, Op::SwRl].iter().all(is_usable);
    let has_lr = e.profile().generator > 1 && is_usable(&Op::LrW);
    let mut segments = Vec::new();
    for &hart in harts {
        // The other harts often use a fence, the most reliable ordering, so that only one mechanism
        // is tested.
        let edge = if !segments.is_empty() && e.rng().chance(0.5) {
            Edge::Fence
        } else if has_zalasr && e.rng().chance(0.3) {
            e.rng().pick(&Edge::OF_ZALASR)
        } else if has_lr && e.rng().chance(0.15) {
            e.rng().pick(&Edge::OF_LR)
        } else {
            e.rng().pick(&Edge::ALL)
        };
        let swap = Inst::new(Op::AmoswapW);
        let has_amos = e.supported().amos.contains(&swap.op) && !e.supported().avoids(swap);
        let available =
            |&feature| e.profile().weight(feature) > 0.0 && (feature != Feature::Amos || has_amos);
        let has_words = spare_word || !matches!(edge, Edge::ForwardedStore | Edge::PendingAddress);
        if !has_words || !edge.needs().iter().all(available) {
            return None;
        }
        let (first, second) = edge.required_writes();
        let [first_writes, second_writes] =
            [first, second].map(|fixed| fixed.unwrap_or_else(|| e.rng().chance(0.5)));
        segments.push(CycleSegment {
            hart,
            edge,
            first_writes,
            second_writes,
            ordered: true,
        });
    }
    let meet = |index: usize| {
        segments[index].second_writes || segments[(index + 1) % segments.len()].first_writes
    };
    (0..segments.len()).all(meet).then_some(segments)
}

/// Writes a cycle in which consecutive harts share one of `words`, in order. An edge that needs a
/// third access uses the last word.
pub fn write(
    e: &mut Emitter,
    burst: &mut Burst,
    segments: &[CycleSegment],
    words: &[RaceWord],
    loop_steps: Option<usize>,
) {
    let address = |word: &RaceWord| word.address + word.uniform.map_or(0, |(_, offset)| offset);
    let places = segments
        .iter()
        .filter(|segment| !segment.edge.stays_on_word())
        .count()
        .max(1);
    let spare = address(&words[words.len() - 1]);
    let mut place = 0;
    for segment in segments {
        let first = address(&words[place % places]);
        place += usize::from(!segment.edge.stays_on_word());
        e.select(segment.hart);
        let addresses = [first, address(&words[place % places]), spare];
        fragment::code(e, Feature::Races, |e| {
            if !burst.make_room(e) {
                return;
            }
            let pointers = Pointers::load(e, &burst.race, addresses);
            burst.repeat(e, loop_steps, |burst, e, _| {
                write_segment(e, burst, &pointers, segment, addresses)
            });
            burst.race.spill(e);
            pointers.release(e);
        });
    }
}

/// Emits the access. A plain store to the block set aside for zeroing may become a `cbo.zero`
/// instead.
fn access_or_zero(
    e: &mut Emitter,
    burst: &mut Burst,
    pointers: &Pointers,
    request: AccessRequest,
) -> Option<RacingResult> {
    let address = request.address;
    let is_zeroed = burst.extension_words.in_block.contains(&(address & !7))
        && e.rng().chance(0.5)
        && request.op == Op::Sw
        && request.data_from.is_none()
        && burst.race.has_word(address)
        && !burst.race.is_looping()
        && cache_block::zero(e, pointers, address, request.address_from);
    (!is_zeroed).then(|| burst.access(e, pointers, request))?
}

/// Emits one hart's part of a cycle: an access to `x`, its ordering edge, and an access to `y`.
/// `spare` is the address for an edge that needs a third access.
fn write_segment(
    e: &mut Emitter,
    burst: &mut Burst,
    pointers: &Pointers,
    segment: &CycleSegment,
    [x, y, spare]: [u64; 3],
) {
    let plain = |writes| if writes { Op::Sw } else { Op::Lw };
    let mut first = AccessRequest::new(plain(segment.first_writes), x);
    let mut second = AccessRequest::new(plain(segment.second_writes), y);
    second.slow = rates::chance(e, Feature::MulDiv, 0.3);
    if matches!(
        segment.edge,
        Edge::ForwardedAmo | Edge::Acquire | Edge::Rcsc
    ) {
        first.op = Op::AmoswapW;
        first.acquire = segment.ordered && segment.edge == Edge::Acquire;
        first.release = segment.ordered && segment.edge == Edge::Rcsc;
    }
    if matches!(segment.edge, Edge::Release | Edge::Rcsc) {
        second.op = Op::AmoswapW;
        second.acquire = segment.ordered && segment.edge == Edge::Rcsc;
        second.release = segment.ordered && segment.edge == Edge::Release;
    }
    if Edge::OF_LR.contains(&segment.edge) {
        first.op = Op::LrW;
        first.acquire = segment.ordered && segment.edge == Edge::AcquiringLr;
        if e.avoids(first.bare_instruction()) {
            first = AccessRequest::new(Op::Lw, x);
        }
    }

    let annotate = |request: &mut AccessRequest| match request.op {
        _ if !segment.ordered => {}
        Op::Lw => (request.op, request.acquire) = (Op::LwAq, true),
        _ => (request.op, request.release) = (Op::SwRl, true),
    };
    if matches!(segment.edge, Edge::LoadAcquire | Edge::ReleaseThenAcquire) {
        annotate(&mut first);
    }
    if matches!(segment.edge, Edge::StoreRelease | Edge::ReleaseThenAcquire) {
        annotate(&mut second);
    }

    let mut access = |e: &mut Emitter, request| {
        fragment::optional_part(e, Feature::Races, |e| {
            access_or_zero(e, burst, pointers, request)
        })?
    };
    let source = access(e, first).filter(|_| segment.ordered);
    let own_word = if segment.ordered { x } else { spare };
    match segment.edge {
        Edge::Overwrite => {
            access(e, AccessRequest::new(Op::Sw, own_word));
            burst::racing_fence(e, Inst::fence(fence::W, fence::W));
        }
        Edge::Reread | Edge::RereadAfterLr => second.address = own_word,
        Edge::ForwardedAmo => second.address_from = access(e, AccessRequest::new(Op::Lw, own_word)),
        Edge::Fence if segment.ordered => {
            let set = |writes| if writes { fence::W } else { fence::R };
            let by_tso = (segment.second_writes || !segment.first_writes)
                && !e.avoids(Inst::new(Op::FenceTso))
                && e.rng().chance(0.2);
            let narrowest = Inst::fence(set(segment.first_writes), set(segment.second_writes));
            burst::racing_fence(
                e,
                if by_tso {
                    Inst::new(Op::FenceTso)
                } else {
                    narrowest
                },
            );
        }
        Edge::Address => second.address_from = source,
        Edge::Data => second.data_from = source,
        Edge::Control => source
            .into_iter()
            .for_each(|source| Race::branch_on(e, source)),
        Edge::ForwardedStore => {
            access(
                e,
                AccessRequest {
                    data_from: source,
                    slow: second.slow,
                    ..AccessRequest::new(Op::Sw, spare)
                },
            );
            second.address_from = access(e, AccessRequest::new(Op::Lw, spare));
        }
        Edge::PendingAddress => {
            access(
                e,
                AccessRequest {
                    address_from: source,
                    slow: second.slow,
                    ..AccessRequest::new(Op::Lw, spare)
                },
            );
        }
        Edge::Fence | Edge::Acquire | Edge::AcquiringLr | Edge::Release | Edge::Rcsc => {}
        Edge::LoadAcquire | Edge::StoreRelease | Edge::ReleaseThenAcquire => {}
    }
    access(e, second);
}
