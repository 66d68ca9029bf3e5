//! Fences round I/O accesses. Most name only the sets that they must.

use crate::{
    generate::workload::writer::Writer,
    isa::{Inst, fence},
};

/// Orders the earlier accesses in the set `before` before the later ones in `after`.
/// TSO says nothing of I/O, so the fence is there under every memory model.
pub fn order(w: &mut Writer, before: u8, after: u8) {
    let [before, after] = [before, after].map(|set| match w.rng().below(10) {
        0 => fence::IORW,
        1 | 2 => set | w.rng().bits() as u8 & fence::IORW,
        _ => set,
    });
    w.emit(Inst::fence(before, after));
}

/// Orders all that the hart has done before all that it does next. Barriers order only memory.
pub fn order_all(w: &mut Writer) {
    w.emit(Inst::fence(fence::IORW, fence::IORW));
}

struct Earlier {
    set: u8,
    commutes: bool,
    /// The sets of the later accesses that fences order after it.
    ordered_before: u8,
}

/// One hart's accesses to a channel that may still be under way.
pub struct InFlight(Vec<Earlier>);

impl InFlight {
    /// All code that uses a channel of its own ends by reading the state.
    pub fn after_earlier_use() -> Self {
        let mut accesses = Self(Vec::new());
        accesses.note(fence::I, false, true);
        accesses
    }

    /// Fences as much as later accesses in `sets` need. Two accesses that both commute need nothing.
    pub fn order_before(&mut self, w: &mut Writer, sets: u8, commutes: bool) {
        let conflicts = |a: &&Earlier| !(a.commutes && commutes) && sets & !a.ordered_before != 0;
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

    /// Notes an access that [`Self::order_before`] has prepared. `is_certain` if no branch skips it.
    pub fn note(&mut self, set: u8, commutes: bool, is_certain: bool) {
        // It follows all earlier accesses, and so stands for them from now on.
        if is_certain && !commutes {
            self.0.clear();
        }
        self.0.push(Earlier {
            set,
            commutes,
            ordered_before: 0,
        });
    }
}
