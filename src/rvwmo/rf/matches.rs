//! Finds the stores that a read may have taken its value from, by comparing values.

use super::index::{Cell, MemoryIndex};
use crate::rvwmo::budget::{Budget, Stop};
use crate::rvwmo::byte_mask::byte_indices;
use crate::rvwmo::graph::{Graph, INITIAL, NONE, Node, NodeInfo};

/// The search steps charged for each candidate store, so that the budget bounds memory as well as
/// time.
const CANDIDATE_STEPS: u64 = 32;

/// A store, and the bytes that a read may have taken from it.
#[derive(Clone, Copy)]
pub struct Match {
    pub store: Node,
    /// The bytes whose value fits the store, as a mask with the bit of each cell's first byte.
    pub cells: u8,
}

/// The value that a load returned, or that memory ended with.
pub struct ObservedValue {
    /// The node that saw the value: a load, AMO or LR, or a final value of memory.
    pub reader: Node,
    /// The node before which no other hart may overwrite the store that was read: the reader itself
    /// or, for an LR, its SC.
    pub open_until: Node,
    /// The bytes whose value is known, as a mask with the bit of each cell's first byte.
    pub cells: u8,
    /// The value, shifted to its place in the doubleword.
    pub value: u64,
}

/// Fills `matches` with the stores that the reader can see and that wrote some part of the observed
/// value. The initial value does not match in bytes that one of `prior_stores` wrote.
#[inline]
pub fn find_matches(
    matches: &mut Vec<Match>,
    memory: &MemoryIndex,
    graph: &Graph,
    observed: &ObservedValue,
    prior_stores: &[Match],
    budget: &mut Budget,
) -> Result<(), Stop> {
    let NodeInfo { hart, location, .. } = *graph.node(observed.reader);
    let initial = memory.locations[location as usize].initial;
    let overwritten = prior_stores
        .iter()
        .fold(0, |cells, prior| cells | prior.cells);
    matches.clear();
    for byte_index in byte_indices(observed.cells) {
        let cell = location * 8 + byte_index as u32;
        let Cell {
            bits, last_store, ..
        } = memory.cells[cell as usize];
        let value = observed.value & bits;
        if initial & bits == value && overwritten >> byte_index & 1 == 0 {
            add_match(matches, INITIAL, byte_index);
        }
        for written in memory.hash_chain(cell, value) {
            budget.charge(1)?;
            if written.value != value || written.cell != cell {
                continue;
            }
            let writer = graph.node(written.store);
            let visible = match hart {
                NONE => writer.writes_last >> byte_index & 1 != 0,
                _ => writer.hart != hart || written.store == last_store,
            };
            if visible {
                budget.charge(CANDIDATE_STEPS + matches.len() as u64 / 8)?;
                add_match(matches, written.store, byte_index);
            }
        }
    }
    Ok(())
}

/// Drops matches whose value fits by coincidence. If store `s` supplies cell `x`, and also wrote
/// cell `y` without supplying it, then the source of `y` is co-after `s`, so that source must not
/// have written `x`.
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
            byte_indices(found.cells)
                .for_each(|byte_index| always_with[byte_index] &= covered(found));
        }
        let mut changed = false;
        matches.retain_mut(|found| {
            let lost = byte_indices(covered(found) & !found.cells)
                .fold(0, |lost, y| lost | always_with[y]);
            changed |= found.cells & lost != 0;
            found.cells &= !lost;
            found.cells != 0
        });
        if !changed {
            return;
        }
    }
}

/// Records in `matches` that `store` may have supplied the cell (adjacent bytes that no access
/// splits) that starts at `byte_index`.
pub fn add_match(matches: &mut Vec<Match>, store: Node, byte_index: usize) {
    match matches.iter_mut().find(|found| found.store == store) {
        Some(found) => found.cells |= 1 << byte_index,
        None => matches.push(Match {
            store,
            cells: 1 << byte_index,
        }),
    }
}
