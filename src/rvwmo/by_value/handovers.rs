//! Infers the order in which harts took a lock from the data that the lock guards, and adds it as
//! edges from a release to a later acquire.
//!
//! Let a store follow the acquire of one critical section, and let a load that can only have read
//! that store precede the release of another. Then the second section cannot end before the first
//! begins. They do not overlap (`locks`), so the first one's release precedes the second's acquire.
//!
//! The search would discover this order too, but would repeat the work for each state of the other
//! locks.

use rustc_hash::FxHashMap;

use super::accesses::Accesses;
use crate::profile::MemoryModel;
use crate::rvwmo::execution::Execution;
use crate::rvwmo::graph::Node;
use crate::rvwmo::locks::{CriticalSection, critical_sections};

/// Adds an edge from a lock's release to another hart's acquire, wherever the second critical
/// section read data that only the first can have written.
pub fn add_edges(accesses: &mut Accesses, execution: &Execution, model: MemoryModel) {
    let sections = critical_sections(execution);
    let firsts = Vec::from_iter(accesses.graph.harts.iter().map(|nodes| nodes.start));
    let node = |section: &CriticalSection, index: usize| firsts[section.hart] + index as Node;
    // For each store inside a critical section, the release that ends that section. The key is the
    // lock's address and the store's node.
    let mut releases = FxHashMap::default();
    for section in &sections {
        for (index, access) in section.accesses(execution) {
            if access.kind.writes() && section.follows_acquire(index, execution, model) {
                let release = node(section, section.release);
                releases.insert((section.lock, node(section, index)), release);
            }
        }
    }
    for section in &sections {
        for (index, _) in section.accesses(execution) {
            if let Some(store) = accesses.only_source(node(section, index))
                && let Some(&release) = releases.get(&(section.lock, store))
                && section.precedes_release(index, execution, model)
            {
                let acquire = node(section, section.acquire);
                accesses.graph.add_edge(release, acquire);
                accesses.effects[acquire as usize].handover = release;
            }
        }
    }
}
