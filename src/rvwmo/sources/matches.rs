//! The stores whose values fit what was read.

use super::{Cell, Observed, Sources};
use crate::rvwmo::execution::each_lane;
use crate::rvwmo::graph::{Graph, INITIAL, NONE, Node, NodeInfo};
use crate::rvwmo::{Budget, Stop};

/// The price of a candidate in steps. It makes the budget bound memory as well as time.
const CANDIDATE_STEPS: u64 = 32;

/// A store, and cells of one read that it may have supplied.
#[derive(Clone, Copy)]
pub struct Match {
    pub store: Node,
    pub cells: u8,
}

impl Sources {
    pub(super) fn find_matches(
        &mut self,
        graph: &Graph,
        observed: &Observed,
        budget: &mut Budget,
    ) -> Result<(), Stop> {
        let NodeInfo { hart, location, .. } = *graph.node(observed.reader);
        let initial = self.locations[location as usize].initial;
        let shadowed = self
            .shadows
            .iter()
            .fold(0, |cells, shadow| cells | shadow.cells);
        self.matches.clear();
        for lane in each_lane(observed.cells) {
            let cell = location * 8 + lane as u32;
            let Cell {
                bits, last_store, ..
            } = self.cells[cell as usize];
            let value = observed.value & bits;
            if initial & bits == value && shadowed >> lane & 1 == 0 {
                note(&mut self.matches, INITIAL, lane);
            }
            let mut next = self.buckets[self.bucket(cell, value)];
            while let Some(written) = self.written.get(next as usize) {
                next = written.next;
                budget.spend(1)?;
                if written.value != value || written.cell != cell {
                    continue;
                }
                let writer = graph.node(written.store);
                let visible = match hart {
                    NONE => writer.writes_last >> lane & 1 != 0,
                    _ => writer.hart != hart || written.store == last_store,
                };
                if visible {
                    budget.spend(CANDIDATE_STEPS + self.matches.len() as u64 / 8)?;
                    note(&mut self.matches, written.store, lane);
                }
            }
        }
        Ok(())
    }
}

/// Drops coincidences. If store `s` supplies cell `x`, and also wrote cell `y` without supplying
/// it, then the source of `y` is newer than `s`, so it must have left `x` alone.
pub fn drop_torn_matches(matches: &mut Vec<Match>, graph: &Graph, cells: u8) {
    let covered = |found: &Match| {
        if found.store == INITIAL {
            cells
        } else {
            graph.node(found.store).writes & cells
        }
    };
    loop {
        let mut always_with = [u8::MAX; 8];
        for found in matches.iter() {
            each_lane(found.cells).for_each(|lane| always_with[lane] &= covered(found));
        }
        let mut changed = false;
        matches.retain_mut(|found| {
            let lost =
                each_lane(covered(found) & !found.cells).fold(0, |lost, y| lost | always_with[y]);
            changed |= found.cells & lost != 0;
            found.cells &= !lost;
            found.cells != 0
        });
        if !changed {
            return;
        }
    }
}

pub fn note(matches: &mut Vec<Match>, store: Node, lane: usize) {
    match matches.iter_mut().find(|found| found.store == store) {
        Some(found) => found.cells |= 1 << lane,
        None => matches.push(Match {
            store,
            cells: 1 << lane,
        }),
    }
}
