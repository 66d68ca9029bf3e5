//! Fences around I/O accesses. Most have only the predecessor and successor bits that they need.

use crate::{
    generate::workload::writer::Writer,
    isa::{Inst, fence},
};

/// Emits a fence that orders earlier accesses in the set `before` before later ones in `after`. TSO
/// says nothing of I/O, so the fence is needed under every memory model.
pub fn order(w: &mut Writer, before: u8, after: u8) {
    let [before, after] = [before, after].map(|set| match w.rng().below(10) {
        0 => fence::IORW,
        1 | 2 => set | w.rng().bits() as u8 & fence::IORW,
        _ => set,
    });
    w.emit(Inst::fence(before, after));
}

/// Emits `fence iorw, iorw`. The barriers between sections order only memory, not I/O.
pub fn order_all(w: &mut Writer) {
    w.emit(Inst::fence(fence::IORW, fence::IORW));
}

/// A device access that later ones may still overtake.
struct EarlierAccess {
    /// The fence set that covers the access: `I` or `O`.
    set: u8,
    /// Whether the access goes to `SUM`, so that its order among other such accesses does not
    /// matter.
    commutes: bool,
    /// The fence sets of the later accesses that are already ordered after this one.
    ordered_before: u8,
}

/// One hart's accesses to a channel that may still be under way.
pub struct InFlight(Vec<EarlierAccess>);

impl InFlight {
    /// Starts with one read in flight, because earlier code on the hart's channel ends by reading
    /// its state.
    pub fn after_earlier_use() -> Self {
        let mut accesses = Self(Vec::new());
        accesses.note(fence::I, false, true);
        accesses
    }

    /// Emits a fence, if one is needed, that orders the accesses in flight before later ones in
    /// `sets`. Two accesses that both commute need no order.
    pub fn order_before(&mut self, w: &mut Writer, sets: u8, commutes: bool) {
        let conflicts =
            |a: &&EarlierAccess| !(a.commutes && commutes) && sets & !a.ordered_before != 0;
        let before = self
            .0
            .iter()
            .filter(conflicts)
            .fold(0, |all, a| all | a.set);
        if before != 0 {
            order(w, before, sets);
            for earlier in self.0.iter_mut().filter(|a| a.set & before != 0) {
                earlier.ordered_before |= sets;
            }
        }
    }

    /// Records a device access as in flight. Call [`Self::order_before`] for it first. `is_certain`
    /// says that no branch can skip the access.
    pub fn note(&mut self, set: u8, commutes: bool, is_certain: bool) {
        // Forget the earlier accesses: this one is ordered after them all, so whatever is ordered
        // after this one follows them too.
        if is_certain && !commutes {
            self.0.clear();
        }
        self.0.push(EarlierAccess {
            set,
            commutes,
            ordered_before: 0,
        });
    }
}
