//! Numbers an execution's nodes and cells, and indexes its stores by what they wrote.

use super::{Cell, Location, Sources, push};
use crate::rvwmo::execution::{self, Execution, each_lane, in_lanes, lane_bits};
use crate::rvwmo::graph::{Graph, INITIAL, NONE, Node, NodeInfo};

/// An entry of the hash table from a cell and its value to the stores that wrote it.
pub struct Written {
    pub value: u64,
    pub cell: u32,
    pub store: Node,
    pub next: u32,
}

impl Sources {
    pub(super) fn add_nodes(&mut self, graph: &mut Graph, execution: &Execution) {
        graph.clear();
        self.numbers.clear();
        self.locations.clear();
        for (hart, events) in execution.harts.iter().enumerate() {
            let first = graph.nodes.len() as Node;
            graph.harts.push(first..first + events.len() as Node);
            graph.nodes.extend(events.iter().map(|event| {
                let mut info = NodeInfo {
                    hart: hart as u32,
                    ..NodeInfo::JOIN
                };
                if let Some(access) = event.access() {
                    let lanes = access.lanes();
                    info.location = self.locate(access.address, lanes, access.known_lanes());
                    if access.is_silent_amo() {
                        info.rewrites = lanes;
                        self.locations[info.location as usize].has_silent_amo = true;
                    } else if access.kind.writes() {
                        info.writes = lanes;
                    }
                }
                info
            }));
        }
        for bytes in &execution.last {
            let location = self.locate(
                bytes.address,
                execution::lanes(bytes.address, bytes.size),
                0,
            );
            let node = graph.add_node(NodeInfo {
                location,
                ..NodeInfo::JOIN
            });
            graph.finals.push(node);
        }
        graph.locations = self.locations.len();
        for bytes in &execution.initial {
            if let Some(&number) = self.numbers.get(&(bytes.address / 8)) {
                let bits = lane_bits(execution::lanes(bytes.address, bytes.size));
                let initial = &mut self.locations[number as usize].initial;
                *initial = *initial & !bits | in_lanes(bytes.address, bytes.value) & bits;
            }
        }
        self.cells.clear();
        for location in &self.locations {
            let bits = |lane| lane_bits(execution::run_from(location.starts, lane));
            self.cells
                .extend((0..8).map(|lane| Cell::untouched(bits(lane), NONE)));
        }
    }

    /// Numbers the doubleword, and splits its cells at the ends of both sets of lanes.
    fn locate(&mut self, address: u64, lanes: u8, known: u8) -> u32 {
        let number = *self.numbers.entry(address / 8).or_insert_with(|| {
            self.locations.push(Location {
                starts: 1,
                initial: 0,
                first_store: NONE,
                has_silent_amo: false,
            });
            (self.locations.len() - 1) as u32
        });
        self.locations[number as usize].starts |= (lanes ^ lanes << 1) | (known ^ known << 1);
        number
    }

    pub(super) fn index_stores(&mut self, graph: &mut Graph, execution: &Execution) {
        let mut entries = 1;
        for info in graph.nodes.iter_mut().filter(|info| info.writes != 0) {
            info.writes &= self.locations[info.location as usize].starts;
            info.writes_last = info.writes;
            entries += info.writes.count_ones() as usize;
        }
        self.buckets.clear();
        self.buckets.resize((2 * entries).next_power_of_two(), NONE);
        self.written.clear();
        self.stores.clear();
        self.loads.clear();
        let events = execution.harts.iter().flatten();
        for (store, event) in (INITIAL + 1..).zip(events) {
            let info = graph.node(store);
            let Some(access) = event.access().filter(|_| info.writes != 0) else {
                continue;
            };
            push(
                &mut self.stores,
                &mut self.locations[info.location as usize].first_store,
                store,
            );
            for lane in each_lane(info.writes) {
                let cell = info.location * 8 + lane as u32;
                let value =
                    in_lanes(access.address, access.written) & self.cells[cell as usize].bits;
                let bucket = self.bucket(cell, value);
                let next = std::mem::replace(&mut self.buckets[bucket], self.written.len() as u32);
                self.written.push(Written {
                    value,
                    cell,
                    store,
                    next,
                });
            }
        }
    }

    pub(super) fn bucket(&self, cell: u32, value: u64) -> usize {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed = (value ^ u64::from(cell).wrapping_mul(ODD)).wrapping_mul(ODD);
        (mixed >> (64 - self.buckets.len().ilog2())) as usize
    }
}
