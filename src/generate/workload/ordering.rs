//! Acquire and release ordering, each in a random form that suffices under RVWMO, down to the
//! weakest.
//!
//! To release is to order earlier loads, stores or both before one store: by a fence (rule 4) or
//! by `rl` (rule 6). To acquire is to order one load before later ones: by a fence, by `aq` (rule
//! 5) or by an address dependency (rule 9). Later stores need nothing, since every acquiring load
//! is followed by a branch on its value (rule 11). TSO orders all but a store before a load by
//! itself.

use super::writer::Writer;
use crate::{
    isa::{Inst, Op, Reg, fence},
    profile::{Feature, MemoryModel},
};

/// The acquire and release ordering that an access needs.
#[derive(Clone, Copy)]
pub struct Ordering {
    /// Whether the caller passes the result to [`acquire`], which an `aq` bit makes unnecessary.
    pub acquires: bool,
    /// The earlier accesses that must precede this one's store: `fence::R`, `fence::W`, both, or 0.
    pub releases: u8,
}

impl Ordering {
    /// The access orders nothing.
    pub const RELAXED: Self = Self::release(0);
    /// The access is ordered before later ones, and releases nothing.
    pub const ACQUIRE: Self = Self {
        acquires: true,
        releases: 0,
    };

    /// The access's store follows the earlier accesses in the fence set `releases`.
    pub const fn release(releases: u8) -> Self {
        Self {
            acquires: false,
            releases,
        }
    }
}

/// The result of a load or an atomic, with what [`acquire`] needs to know of it.
#[derive(Clone, Copy)]
pub struct Loaded {
    /// The register that holds the value read.
    pub value: Reg,
    /// Whether later loads are already ordered after it, as by an `aq` bit.
    pub has_aq: bool,
}

/// Draws the `aq` and `rl` bits of an atomic. If it must release but gets no `rl`, emits a fence
/// first.
pub fn annotations(w: &mut Writer, ordering: Ordering) -> (bool, bool) {
    let is_usable = |aq, rl| {
        let (supported, plain) = (w.supported(), Inst::new(Op::AmoswapW));
        !supported.avoids(plain.with_ordering(aq, rl)) || supported.avoids(plain)
    };
    let (has_aq, has_rl) = (is_usable(true, false), is_usable(false, true));
    let (aq, rl) = (w.rng().chance(0.5) && has_aq, w.rng().chance(0.5) && has_rl);
    if ordering.releases != 0 && !rl {
        order(w, ordering.releases, fence::W);
    }
    let is_sequential = w.rng().chance(0.05) && has_aq && has_rl;
    (
        ordering.acquires && aq || is_sequential,
        ordering.releases != 0 && rl || is_sequential,
    )
}

/// Emits a fence that orders earlier accesses in the set `before` before later ones in `after`.
/// Mostly emits nothing where the memory model implies that order.
pub fn order(w: &mut Writer, before: u8, after: u8) {
    let has_store_to_load = before & fence::W != 0 && after & fence::R != 0;
    let is_implied = match w.profile().memory_model {
        MemoryModel::Rvwmo => false,
        MemoryModel::Tso => !has_store_to_load,
        MemoryModel::Sc => true,
    };
    let tso = Inst::new(Op::FenceTso);
    let inst = match w.rng().below(10) {
        0..=7 if is_implied => return,
        0 | 1 if !has_store_to_load && !w.supported().avoids(tso) => tso,
        2 => Inst::fence(fence::RW, after),
        3 => Inst::fence(before, fence::RW),
        9 => Inst::fence(fence::RW, fence::RW),
        _ => Inst::fence(before, after),
    };
    let is_avoided = w.supported().avoids(inst);
    w.emit(if is_avoided {
        Inst::fence(fence::RW, fence::RW)
    } else {
        inst
    });
}

/// Orders `loaded` before the later accesses in `after`, whose addresses all come from `pointers`.
/// The hart must have branched on the value.
pub fn acquire(w: &mut Writer, loaded: Loaded, after: u8, pointers: &[Reg]) {
    let needs_no_fence = after & fence::R == 0 && w.rng().chance(0.7);
    if loaded.has_aq || needs_no_fence {
        return;
    }
    let after = if after & fence::R == 0 {
        after
    } else {
        fence::R
    };
    order_loads(w, &[loaded.value], after, pointers);
}

/// Orders the loads of `values` before the later accesses in `after`, which go through `pointers`.
pub fn order_loads(w: &mut Writer, values: &[Reg], after: u8, pointers: &[Reg]) {
    let rate = 0.3 * w.profile().weight(Feature::Dependencies);
    if !w.rng().chance(rate) {
        return order(w, fence::R, after);
    }
    for &value in values {
        depend(w, pointers, value);
    }
}

/// Makes each of `pointers` depend on `value`, without changing the address in it.
pub fn depend(w: &mut Writer, pointers: &[Reg], value: Reg) {
    w.scope(|w| {
        let zero = w.temporary();
        let slow = Inst::r(Op::Remu, zero, value, value);
        let can_divide = w.supported().mul_div.contains(&slow.op) && !w.supported().avoids(slow);
        match w.rng().below(8) {
            0 if can_divide => w.emit(slow),
            1..4 => w.binary(Op::And, zero, value, Reg::ZERO),
            _ => w.binary(Op::Xor, zero, value, value),
        }
        for &pointer in pointers {
            w.binary(Op::Add, pointer, pointer, zero);
        }
    });
}
