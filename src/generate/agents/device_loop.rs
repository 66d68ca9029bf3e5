//! A loop of device accesses, mixed with code that makes a pipeline speculate, stall or replay.
//!
//! Why it raises no false alarm. No other hart uses the channel, and every branch depends only on
//! the round. So the accesses that retire are known, though the ISS does not run them. Accesses to
//! `SUM` commute, and their results are not used. Every other access has a fence between it and
//! each of its neighbours, also from one iteration to the next. So the state that each of those
//! reads, and the final state, are known. The cached stores write back what their private word
//! already holds.

use super::{
    access::Access,
    channel::{self, Route},
    io_order::InFlight,
};
use crate::{
    emit::{
        Emitter, fragment,
        ram_map::{PAGE, PRIVATE_BYTES},
        unsimulated,
    },
    generate::workload::{
        atomics::{self, Operation},
        ordering::{self, Ordering},
        results, sizes,
        writer::{Location, Writer},
    },
    isa::{Op, Reg, fence},
    profile::Feature,
    program::{
        Activity, Algorithm, Invariant, Workload,
        device::{ChannelState, STATE},
        layout,
    },
    random::Rng,
};

/// What each iteration of the loop adds to the value that it stores to the device.
const DATA_STEP: i32 = 0x6d3;
/// The time of a device access, counted in plain instructions.
const ACCESS_COST: u64 = 2;

/// The memory access that comes right before a device access.
#[derive(Clone, Copy)]
enum PrecedingAccess {
    Nothing,
    /// A store to the hart's private word in cacheable RAM.
    CachedStore,
    /// A store whose address resolves late, then a load of its bytes, which a core may have to
    /// replay.
    LateStore,
    /// An atomic that leaves the hart's private word unchanged.
    Atomic,
    /// A load that misses in the cache, and may evict the line of the hart's private word.
    Miss,
}

/// What may skip a device access, so that a core which performs it speculatively is caught.
#[derive(Clone, Copy)]
enum SkipCondition {
    /// The access runs in every iteration.
    None,
    /// A jump always skips the access.
    Jump,
    /// A branch skips the access in some iterations.
    Branch {
        /// Bit `n` is set if the access runs in the iteration that starts with `n` iterations left.
        runs: u32,
        /// Whether the branch depends on a load that misses, and so resolves late.
        waits_for_miss: bool,
    },
}

/// A few device accesses in the loop's body, with the code right before and after them.
struct AccessGroup {
    /// The memory access that comes right before the device accesses.
    preceding: PrecedingAccess,
    /// The jump or branch, if any, that skips the device accesses.
    skip_condition: SkipCondition,
    /// Device accesses that follow each other with no instruction between.
    accesses: Vec<Access>,
    /// Whether a cached load comes right after `accesses`.
    has_cached_load: bool,
    /// Whether stores take their data from `x0`, and loads of `SUM` have `x0` as their destination.
    uses_zero: bool,
    /// Seeds the random choices of this group's code.
    seed: u64,
}

/// The registers of the loop of device accesses.
struct Registers {
    /// Points at the hart's channel of the device.
    channel: Reg,
    /// The value that stores write to the device.
    data: Reg,
    /// The sum of the device reads whose values are predictable.
    sum: Reg,
    /// Points at a cached word that only this hart uses.
    private: Reg,
    /// What the private word holds.
    private_value: Reg,
    scratch: Reg,
}

/// Has the selected hart access its channel of the device in a loop, and check the final state.
pub fn write(e: &mut Emitter) {
    let (hart, profile, route) = (e.hart_id(), e.profile(), Route::open(e));
    let (seed, first_state, first_data) = (e.rng().bits(), e.rng().bits(), e.rng().bits());
    let private = e.map().private(hart).start + e.rng().multiple_below(8, PRIVATE_BYTES);
    let mut rounds: u64 = e.rng().pick(&[2, 3, 4, 6, 10, 20]);
    for _ in 0..2 {
        if fragment::optional_part(e, Feature::DeviceAccesses, |_| ()).is_none() {
            rounds = rounds.div_ceil(2);
        }
    }
    let commuting = e.rng().pick(&[0.0, 0.5, 1.0, 1.0]);
    let mut groups = Vec::new();
    for _ in 0..e.rng().within(2..=6) {
        let group = |e: &mut Emitter| AccessGroup::draw(e, commuting);
        groups.extend(fragment::optional_part(e, Feature::DeviceAccesses, group));
    }

    let (first_state, first_data) = (first_state as i32 as u64, first_data as i32 as u64);
    let (mut state, mut sum) = (ChannelState(first_state as u32), 0_u64);
    for round in 0..rounds {
        let data = first_data.wrapping_add(round * DATA_STEP as u64);
        for group in groups.iter().filter(|group| group.runs(rounds - round)) {
            for access in &group.accesses {
                let data = if group.uses_zero { 0 } else { data };
                let seen = access.perform(&mut state, data, profile.xlen());
                sum = sum.wrapping_add(if access.commutes() { 0 } else { seen });
            }
        }
    }

    let mut writer = Writer::new(e, seed);
    let w = &mut writer;
    let (channel, end) = channel::point_at(w, route, layout::DEVICE_OFFSET, hart as u64);
    let r = Registers {
        channel,
        data: w.variable(first_data),
        // Start from minus the expected sum, so that a correct run ends with zero.
        sum: w.variable(i64::from(sum.wrapping_neg() as i32) as u64),
        private: w.variable(private),
        private_value: w.temporary(),
        scratch: w.temporary(),
    };
    let mut in_flight = InFlight::after_earlier_use();
    w.set_activity(Activity::AccessDevice);
    w.immediate(Op::load_xlen(w.xlen()), r.private_value, r.private, 0);
    in_flight.order_before(w, fence::O, false);
    let first_state = w.constant(first_state);
    w.store(r.state(), first_state);
    in_flight.note(fence::O, false, true);
    in_flight.order_before(w, fence::I | fence::O, false);
    let accesses = || groups.iter().flat_map(|group| &group.accesses);
    w.repeat(rounds, |w| {
        for group in &groups {
            group.draft(w, &r, &mut in_flight, private);
        }
        w.immediate(Op::Addi, r.data, r.data, DATA_STEP);
        if !accesses().all(|access| access.commutes()) {
            in_flight.order_before(w, fence::I | fence::O, false);
        }
    });
    w.set_activity(Activity::CheckDevice);
    in_flight.order_before(w, fence::I, false);
    w.load(r.scratch, r.state());
    let expected = w.constant(state.0 as i32 as u64);
    w.expect_equal(
        Invariant::DeviceState { expected: state },
        r.scratch,
        expected,
        4,
    );
    if accesses().any(|access| !access.commutes() && !access.writes()) {
        w.expect_equal(Invariant::DeviceReads, r.sum, Reg::ZERO, 4);
    }
    w.bind(end);

    if writer.is_usable() && !groups.is_empty() {
        unsimulated::allow_waiting(e, writer.cost());
        let role = format!("accesses channel {hart} of the device");
        let participant = writer.prepare(e).write(e, role);
        results::workloads(e).push(Workload {
            algorithm: Algorithm::DeviceAccesses,
            variables: Vec::new(),
            participants: vec![participant],
        });
    }
}

impl Registers {
    /// The location of the `STATE` register in the hart's channel of the device.
    fn state(&self) -> Location {
        Location {
            base: self.channel,
            offset: STATE,
            size: 4,
        }
    }

    /// The location of the first `size` bytes of the hart's private word in RAM.
    fn private(&self, size: usize) -> Location {
        Location {
            base: self.private,
            offset: 0,
            size,
        }
    }
}

impl AccessGroup {
    /// Draws a group. `commuting` is the probability that its accesses go to `SUM`, and need no
    /// fence.
    fn draw(e: &mut Emitter, commuting: f64) -> Self {
        use PrecedingAccess::*;
        let (profile, rng) = (e.profile(), e.rng());
        let commutes = rng.chance(commuting);
        let first = Access::draw(rng, profile, commutes);
        let other = Access::draw(rng, profile, commutes);
        let mut accesses = vec![first, rng.pick(&[first, first.adjacent(), other])];
        accesses.extend([first.adjacent(), first]);
        // `a | b | c` has most bits set, so the branch mostly goes one way, and is mispredicted
        // when it goes the other.
        let [a, b, c] = [(); 3].map(|()| rng.bits() as u32);
        let runs = rng.pick(&[0, a, a | b | c, a | b | c]);
        let waits_for_miss = rng.chance(0.4);
        let skip_condition = match rng.below(10) {
            0 => SkipCondition::Jump,
            1..=4 => SkipCondition::Branch {
                runs,
                waits_for_miss,
            },
            _ => SkipCondition::None,
        };
        // Only accesses that commute can follow each other with no fence.
        let most = if commutes { 4 } else { 1 };
        accesses.truncate(rng.pick(&[1, 1, 2, 2, 4]).min(most));
        let preceding = rng.pick(&[CachedStore, CachedStore, LateStore, Atomic, Miss, Miss]);
        let preceding = rng.chance(0.6).then_some(preceding);
        // Some accesses come between a cached store and a cached load, where the cache is at its
        // busiest.
        let is_between_hits = rng.chance(0.25);
        let (preceding, skip_condition) = match is_between_hits {
            true => (Some(CachedStore), SkipCondition::None),
            false => (preceding, skip_condition),
        };
        let has_cached_load = rng.chance(0.4) || is_between_hits;
        let (uses_zero, seed) = (rng.chance(0.15), rng.bits());
        let mut unless_dropped = || fragment::optional_part(e, Feature::DeviceAccesses, |_| ());
        Self {
            preceding: unless_dropped().and(preceding).unwrap_or(Nothing),
            skip_condition: unless_dropped().map_or(SkipCondition::None, |()| skip_condition),
            has_cached_load: unless_dropped().is_some() && has_cached_load,
            accesses,
            uses_zero,
            seed,
        }
    }

    /// Whether the group's device accesses run in the iteration that starts with `rounds_left`
    /// iterations left.
    fn runs(&self, rounds_left: u64) -> bool {
        match self.skip_condition {
            SkipCondition::None => true,
            SkipCondition::Jump => false,
            SkipCondition::Branch { runs, .. } => runs >> rounds_left & 1 != 0,
        }
    }

    /// Drafts the group's fence, memory accesses and device accesses. `private` is the address of
    /// the hart's private word.
    fn draft(&self, w: &mut Writer, r: &Registers, in_flight: &mut InFlight, private: u64) {
        // Each group of accesses has its own random stream, so that its code stays the same when
        // the reducer drops another group.
        *w.rng() = Rng::new(&[self.seed]);
        let commutes = self.accesses[0].commutes();
        let sets = self.accesses.iter().fold(0, |all, a| all | a.fence_set());
        in_flight.order_before(w, sets, commutes);
        w.scope(|w| {
            w.set_activity(Activity::OtherWork);
            self.draft_preceding_access(w, r, private);
        });
        let skip = w.label();
        match self.skip_condition {
            SkipCondition::None => {}
            SkipCondition::Jump => w.jump(skip),
            SkipCondition::Branch {
                runs,
                waits_for_miss,
            } => w.scope(|w| {
                let (runs, bit) = (w.constant(runs as i32 as u64), w.temporary());
                w.binary(Op::Srl, bit, runs, w.rounds_left());
                w.immediate(Op::Andi, bit, bit, 1);
                if waits_for_miss {
                    miss(w, r.scratch, private);
                    ordering::depend(w, &[bit], r.scratch);
                }
                w.branch(Op::Beq, bit, Reg::ZERO, skip);
            }),
        }
        w.scope(|w| {
            let seen = w.temporary();
            let is_certain = matches!(self.skip_condition, SkipCondition::None);
            if !is_certain {
                w.set_activity(Activity::AccessDeviceInShadow);
            }
            for access in &self.accesses {
                let reg = match access.writes() {
                    writes if self.uses_zero && (writes || commutes) => Reg::ZERO,
                    true => r.data,
                    false => seen,
                };
                w.emit(access.instruction(r.channel, reg));
                w.draft().add_cost(ACCESS_COST);
                in_flight.note(access.fence_set(), commutes, is_certain);
            }
            if self.has_cached_load {
                w.load(r.scratch, r.private(4));
            }
            if !commutes && !self.accesses[0].writes() {
                w.binary(Op::Add, r.sum, r.sum, seen);
            }
        });
        w.bind(skip);
    }

    /// Drafts the access to RAM that comes right before the group's device accesses.
    fn draft_preceding_access(&self, w: &mut Writer, r: &Registers, private: u64) {
        let profile = w.profile();
        let at = r.private(sizes::draw_size(w.rng(), profile));
        match self.preceding {
            PrecedingAccess::Nothing => {}
            PrecedingAccess::Atomic if atomics::can_update(w, 4) => {
                let (at, zero) = (r.private(4), Reg::ZERO);
                atomics::update(w, Operation::Or, r.scratch, at, zero, Ordering::RELAXED);
            }
            PrecedingAccess::CachedStore | PrecedingAccess::Atomic => w.store(at, r.private_value),
            PrecedingAccess::LateStore => {
                let base = w.temporary();
                w.copy(base, r.private);
                miss(w, r.scratch, private);
                ordering::depend(w, &[base], r.scratch);
                w.store(Location { base, ..at }, r.private_value);
                w.load(r.scratch, at);
            }
            PrecedingAccess::Miss => miss(w, r.scratch, private),
        }
    }
}

/// Loads from a shared page, in the cache set of the `private` word, to cause a miss. The loaded
/// value is unpredictable.
fn miss(w: &mut Writer, rd: Reg, private: u64) {
    let frames = &w.supported().map.shared_frames;
    let address = w.rng().pick(frames) + private % PAGE;
    let base = w.constant(address);
    w.immediate(Op::Lw, rd, base, 0);
}
