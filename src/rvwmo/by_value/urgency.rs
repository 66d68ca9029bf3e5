//! Guesses how early each event ran, from the values that only one store wrote.
//!
//! The data that a lock guards usually has such values, and they give the order in which the harts
//! took the lock. The longer the chain of such stores and their readers on other harts that follows
//! an event, the higher its priority. On a tie, the harts advance evenly through their stores.

use super::accesses::Accesses;
use crate::rvwmo::graph::Node;

/// A sort key for each event: the lower the key, the sooner the search should put the event in the
/// global memory order. Along a hart's program order, keys never decrease.
pub fn keys(accesses: &Accesses) -> Vec<u64> {
    let chains = chain_lengths(accesses);
    let mut keys = vec![u64::MAX; chains.len()];
    for nodes in &accesses.graph.harts {
        let is_store = |node: &Node| accesses.effect(*node).is_store();
        let (mut done, all) = (0, nodes.clone().filter(is_store).count() as u64);
        for node in nodes.clone() {
            let progress = (done << 31) / all.max(1);
            keys[node as usize] = u64::from(!chains[node as usize]) << 32 | progress;
            done += u64::from(is_store(&node));
        }
    }
    keys
}

/// For each event, the most reads-from (rf) edges on any path from it along rf and program order.
/// Only reads with a single possible source count.
fn chain_lengths(accesses: &Accesses) -> Vec<u32> {
    let harts = &accesses.graph.harts;
    let count = harts.last().map_or(0, |nodes| nodes.end);
    let mut lengths = vec![0; count as usize];
    let mut readers_left = vec![0u32; count as usize];
    for store in (0..count).filter_map(|node| accesses.only_source(node)) {
        readers_left[store as usize] += 1;
    }
    // Walk each hart backwards, pausing at a store until all its readers have been visited.
    let mut rests = harts.clone();
    let mut runnable: Vec<usize> = (0..harts.len()).collect();
    loop {
        while let Some(hart) = runnable.pop() {
            while let Some(node) = rests[hart].clone().next_back()
                && readers_left[node as usize] == 0
            {
                rests[hart].end = node;
                if node + 1 < harts[hart].end {
                    lengths[node as usize] = lengths[node as usize].max(lengths[node as usize + 1]);
                }
                let source = accesses.only_source(node).map(|store| store as usize);
                if let Some(store) = source.filter(|&store| readers_left[store] > 0) {
                    lengths[store] = lengths[store].max(lengths[node as usize] + 1);
                    readers_left[store] -= 1;
                    if readers_left[store] == 0 {
                        runnable.push(accesses.graph.nodes[store].hart as usize);
                    }
                }
            }
        }
        // Program order and rf may form a cycle. Cut it at the store that has the fewest readers.
        let waiting = (0..harts.len()).filter(|&hart| !rests[hart].is_empty());
        let store_of = |hart: usize| rests[hart].end as usize - 1;
        let Some(hart) = waiting.min_by_key(|&hart| readers_left[store_of(hart)]) else {
            return lengths;
        };
        readers_left[store_of(hart)] = 0;
        runnable.push(hart);
    }
}
