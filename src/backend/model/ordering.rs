//! When an access must wait, and when a load that did not wait must run again.
//!
//! Each rule of preserved program order is one function, numbered as in the manual. Rules 9 and 10,
//! address and data dependencies, need none: an access cannot start without its operands.
//! Throughout, `a` is earlier in program order than `b`.

use smallvec::SmallVec;

use super::event::{Bytes, Event, Kind};
use super::faults::{Fault, FaultSet};
use crate::isa::fence;
use crate::profile::MemoryModel;

/// The memory model that the hart obeys, and the planted faults that break it.
#[derive(Clone, Copy)]
pub struct Rules {
    pub model: MemoryModel,
    /// The bugs that are planted in the model.
    pub faults: FaultSet,
}

impl Rules {
    /// Whether a planted fault turns off rule `number` for `access`.
    #[inline]
    pub fn is_broken(self, number: u8, access: &Event) -> bool {
        self.faults.has(Fault::Rule(number)) && access.triggers.shared
    }
}

/// Whether `b`, whose operands are known, may be performed. `earlier` starts at the youngest.
pub fn may_perform<'a>(
    b: &Event,
    earlier: impl Iterator<Item = &'a Event> + Clone,
    rules: Rules,
) -> bool {
    let (own_sets, mut fenced) = (b.fence_sets(), 0);
    for a in earlier.clone() {
        let is_narrow = matches!(a.kind, Kind::Fence { before, after } if before == after && before.is_power_of_two());
        if !(rules.is_broken(4, b) && is_narrow) {
            fenced |= sets_fenced_by(a, own_sets);
        }
        if b.triggers.is_device && b.writes() && rules.faults.has(Fault::DoorbellEarly) {
            fenced &= !fence::W;
        }
        if !a.done && (rule_4_fence(a, fenced) || must_wait(a, b, rules)) {
            return false;
        }
    }
    b.is_revocable() || !rule_2_may_still_replay(earlier)
}

/// Whether a fence holds back a CSR access, which counts as device input and output.
pub fn is_csr_access_fenced<'a>(
    writes: bool,
    mut earlier: impl Iterator<Item = &'a Event>,
) -> bool {
    let (own_sets, mut fenced) = (
        if writes {
            fence::I | fence::O
        } else {
            fence::I
        },
        0,
    );
    earlier.any(|a| {
        fenced |= sets_fenced_by(a, own_sets);
        !a.done && rule_4_fence(a, fenced)
    })
}

/// Whether a rule other than a fence keeps `b` waiting for `a`, which is not performed yet.
fn must_wait(a: &Event, b: &Event, rules: Rules) -> bool {
    let is_broken = |number, case: bool| rules.is_broken(number, b) && case;
    if is_broken(8, (a.kind, b.kind) == (Kind::Lr, Kind::Sc)) {
        return false;
    }
    let is_rcpc =
        || rules.faults.has(Fault::ZalasrRcpc) && (a.kind, b.kind) == (Kind::Store, Kind::Load);
    let in_memory = || {
        rule_5_acquire(a) && !is_broken(5, true)
            || rule_6_release(b) && !is_broken(6, true)
            || rule_7_both_annotated(a, b) && !is_broken(7, true) && !is_rcpc()
            || stronger_model(a, b, rules.model)
    };
    let is_plain = |event: &Event| matches!(event.kind, Kind::Load | Kind::Store);
    let is_elsewhere = || {
        let offsets = a.triggers.early_offset.zip(b.bytes);
        a.kind == Kind::Load
            && offsets.is_some_and(|(own, b)| u64::from(own / 8) != b.doubleword % 4096 / 8)
    };
    let speculates =
        || b.triggers.is_device && b.reads() && rules.faults.has(Fault::DeviceSpeculated);
    rule_1_same_address(a, b) && !is_broken(1, is_plain(a) && is_plain(b))
        || rule_2_pinned_load(a, b)
        || rule_8_paired(a, b)
        || rule_11_control(a, b) && !is_broken(11, a.triggers.has_known_outcome) && !speculates()
        || rule_13_unknown_address(a, b) && !is_broken(13, is_elsewhere())
        || a.is_memory() && b.is_memory() && in_memory()
}

/// Rule 1: a store waits for earlier accesses to its bytes. So do an LR and a device read, which
/// never take forwarded data.
fn rule_1_same_address(a: &Event, b: &Event) -> bool {
    !b.is_revocable() && b.bytes.is_some_and(|bytes| a.overlap(bytes) != 0)
}

/// Rule 2: finds the first load in `later` that must be replayed now that an earlier load of the
/// bytes `a` has been performed. Such a load read one of those bytes before another hart overwrote
/// it, and no store to that byte lies between the two loads in program order.
pub fn rule_2_stale_load<'a>(
    mut a: Bytes,
    mut later: impl Iterator<Item = &'a Event>,
) -> Option<usize> {
    later.position(|b| {
        if b.kind == Kind::Store {
            a.mask &= !b.overlap(a);
        }
        b.overlap(a) & b.overwritten != 0
    })
}

/// Rule 2: a load that can no longer be replayed (is pinned) must not run ahead of an earlier load
/// of the same byte.
fn rule_2_pinned_load(a: &Event, b: &Event) -> bool {
    b.pinned && a.reads() && b.bytes.is_some_and(|bytes| a.overlap(bytes) != 0)
}

/// Whether a load among `earlier` has run ahead of another load of the same byte, and so may still
/// have to be replayed.
fn rule_2_may_still_replay<'a>(earlier: impl Iterator<Item = &'a Event>) -> bool {
    let mut ahead = SmallVec::<[Bytes; 16]>::new();
    for a in earlier {
        match (a.kind, a.done) {
            (Kind::Load, true) => ahead.extend(a.bytes),
            (Kind::Store, _) => ahead
                .iter_mut()
                .for_each(|bytes| bytes.mask &= !a.overlap(*bytes)),
            (_, false) if a.reads() && ahead.iter().any(|&bytes| a.overlap(bytes) != 0) => {
                return true;
            }
            _ => {}
        }
    }
    false
}

/// Rule 3: an AMO or SC does not forward its data before it is performed.
fn rule_3_atomic_source(a: &Event) -> bool {
    a.kind != Kind::Store
}

/// If `event` is a fence whose successor set overlaps `sets`, returns its predecessor set, or else
/// zero. Both are masks of the fence bits I, O, R and W.
fn sets_fenced_by(event: &Event, sets: u8) -> u8 {
    match event.kind {
        Kind::Fence { before, after } if after & sets != 0 => before,
        Kind::FenceTso if sets & fence::W != 0 => fence::RW,
        Kind::FenceTso if sets & fence::R != 0 => fence::R,
        _ => 0,
    }
}

/// Rule 4: whether the earlier access `a` is in `fenced`, the predecessor sets of the fences after
/// it.
fn rule_4_fence(a: &Event, fenced: u8) -> bool {
    fenced != 0 && a.fence_sets() & fenced != 0
}

/// Rule 5: later accesses wait for `a` if it is an acquire.
fn rule_5_acquire(a: &Event) -> bool {
    a.acquire
}

/// Rule 6: `b` waits for earlier accesses if it is a release.
fn rule_6_release(b: &Event) -> bool {
    b.release
}

/// Rule 7: `b` waits for the earlier `a` if each is an acquire or a release.
fn rule_7_both_annotated(a: &Event, b: &Event) -> bool {
    (a.acquire || a.release) && (b.acquire || b.release)
}

/// Rule 8: a hart has one reservation, so its LRs and SCs are performed in program order.
fn rule_8_paired(a: &Event, b: &Event) -> bool {
    let reserves = |event: &Event| matches!(event.kind, Kind::Lr | Kind::Sc | Kind::FailingSc);
    reserves(a) && reserves(b)
}

/// Rule 11: an access `b` that cannot be undone, such as a store, waits for an earlier branch `a`.
fn rule_11_control(a: &Event, b: &Event) -> bool {
    a.kind == Kind::Branch && !b.is_revocable()
}

/// Rule 12: the store `a` cannot forward to a later load until its data is known.
fn rule_12_unknown_data(a: &Event) -> bool {
    a.data.is_none()
}

/// Finds the first load in `later` that ran ahead of a store to its bytes, whose address has just
/// become known.
pub fn rule_12_missed_store<'a>(
    mut store: Bytes,
    mut later: impl Iterator<Item = &'a Event>,
) -> Option<usize> {
    later.position(|b| {
        if b.kind == Kind::Store {
            store.mask &= !b.overlap(store);
        }
        b.done && b.reads() && b.overlap(store) != 0
    })
}

/// Rule 13: an access `b` that cannot be undone waits until the earlier `a` has its address.
fn rule_13_unknown_address(a: &Event, b: &Event) -> bool {
    a.has_address() && a.bytes.is_none() && !b.is_revocable()
}

/// Whether TSO or sequential consistency, if that is the `model`, orders `a` before `b`.
fn stronger_model(a: &Event, b: &Event, model: MemoryModel) -> bool {
    match model {
        MemoryModel::Rvwmo => false,
        MemoryModel::Tso => (a.kind, b.kind) != (Kind::Store, Kind::Load),
        MemoryModel::Sc => true,
    }
}

/// The doubleword as a load of `bytes` sees it: `memory`, overlaid with the hart's own waiting
/// stores. `None` while one of those stores cannot forward its data.
pub fn forward<'a>(
    mut bytes: Bytes,
    memory: u64,
    earlier: impl Iterator<Item = &'a Event>,
    rules: Rules,
) -> Option<u64> {
    let mut value = memory.to_le_bytes();
    for a in earlier.filter(|a| a.writes() && !a.done) {
        let taken = a.overlap(bytes);
        if taken == 0 || rules.faults.has(Fault::ZeroNotForwarded) && a.triggers.zeroes_block {
            continue;
        }
        if rule_3_atomic_source(a) && !(rules.is_broken(3, a) && a.triggers.has_known_outcome)
            || rule_12_unknown_data(a) && !rules.is_broken(12, a)
        {
            return None;
        }
        let data = (a.data.or(a.triggers.early_data)? << a.bytes?.shift()).to_le_bytes();
        for byte in (0..8).filter(|byte| taken >> byte & 1 != 0) {
            value[byte] = data[byte];
        }
        bytes.mask &= !taken;
    }
    Some(u64::from_le_bytes(value))
}
