//! Makes a graph node for each event of an execution, splits memory into cells (adjacent bytes that
//! no access splits), and indexes the stores by what they wrote.

use rustc_hash::FxHashMap;

use crate::rvwmo::byte_mask::{
    byte_indices, byte_mask, cell_mask, expand_to_bits, shift_into_doubleword,
};
use crate::rvwmo::execution::Execution;
use crate::rvwmo::graph::{Edge, Graph, INITIAL, NONE, Node, NodeInfo, push_link};

/// An entry of the hash table that finds stores by the bytes and the value that they wrote.
pub struct WrittenValue {
    /// The value written, shifted to the cell's place in its doubleword.
    pub value: u64,
    /// Where the store wrote: a group of bytes, as an index into `MemoryIndex::cells`.
    pub cell: u32,
    pub store: Node,
    /// The index of the next entry in the same hash chain, or `NONE`.
    next: u32,
}

/// A doubleword that the execution touches.
pub struct Location {
    /// How the doubleword divides into cells (adjacent bytes that no access splits): a mask with
    /// the bit of each cell's first byte.
    pub cell_starts: u8,
    /// The doubleword's value before the first access.
    pub initial: u64,
    /// The head of the list, in `MemoryIndex::stores`, of the stores to this doubleword.
    pub first_store: u32,
    /// Whether some AMO to the doubleword wrote back the value that it read.
    pub has_silent_amo: bool,
}

/// A cell (adjacent bytes that no access splits), and what the hart being scanned has done to it so
/// far.
#[derive(Clone, Copy)]
pub struct Cell {
    /// The bits of the doubleword that the cell covers.
    pub bits: u64,
    /// The hart whose accesses the other fields describe, or `NONE`.
    pub hart: u32,
    /// The hart's latest store to the cell, or `INITIAL`.
    pub last_store: Node,
    /// The hart's latest silent AMO (one that writes the value that it read) to these bytes since
    /// `last_store`, or `INITIAL`.
    pub last_silent_amo: Node,
    /// The hart's latest read of the cell since `last_store`, in `Graph::reads`, or `NONE`.
    pub last_read: u32,
    /// The head of the list, in `RfBuilder::loads`, of the hart's loads since it last wrote the
    /// cell.
    pub first_load: u32,
}

impl Cell {
    /// A cell that covers `bits` of its doubleword, and that `hart` has not accessed yet.
    pub fn untouched(bits: u64, hart: u32) -> Self {
        Self {
            bits,
            hart,
            last_store: INITIAL,
            last_silent_amo: INITIAL,
            last_read: NONE,
            first_load: NONE,
        }
    }
}

/// The doublewords and cells that an execution touches, and the stores to each.
#[derive(Default)]
pub struct MemoryIndex {
    /// The index in `locations` of each doubleword, keyed by its address divided by 8.
    location_numbers: FxHashMap<u64, u32>,
    /// Each doubleword that the execution touches, in the order of first use.
    pub locations: Vec<Location>,
    /// The cells (adjacent bytes that no access splits), with eight entries for each doubleword. A
    /// cell's index is `8 * location` plus the offset of its first byte.
    pub cells: Vec<Cell>,
    /// The heads of the hash chains in `written`.
    buckets: Vec<u32>,
    /// The entries of the hash table that finds stores by the bytes and the value that they wrote.
    written: Vec<WrittenValue>,
    /// The entries of the linked lists of the stores to each doubleword. Each list starts at a
    /// `Location::first_store`.
    pub stores: Vec<Edge>,
}

impl MemoryIndex {
    /// Resets the graph to one node for each event and final value, and indexes the stores.
    pub fn build(&mut self, graph: &mut Graph, execution: &Execution) {
        self.add_nodes(graph, execution);
        self.index_stores(graph, execution);
    }

    /// The hash chain that holds every store of `value` to `cell`, among other entries.
    #[inline]
    pub fn hash_chain(&self, cell: u32, value: u64) -> impl Iterator<Item = &WrittenValue> {
        let mut next = self.buckets[self.bucket(cell, value)];
        std::iter::from_fn(move || {
            let written = self.written.get(next as usize)?;
            next = written.next;
            Some(written)
        })
    }

    /// Resets `graph` to a node for each event and final value, and numbers the doublewords.
    fn add_nodes(&mut self, graph: &mut Graph, execution: &Execution) {
        graph.clear();
        self.location_numbers.clear();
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
                    let byte_mask = access.byte_mask();
                    info.location = self.locate(access.address, byte_mask, access.known_mask());
                    if access.is_silent_amo() {
                        info.silent_writes = byte_mask;
                        self.locations[info.location as usize].has_silent_amo = true;
                    } else if access.kind.writes() {
                        info.writes = byte_mask;
                    }
                }
                info
            }));
        }
        for bytes in &execution.final_values {
            let location = self.locate(bytes.address, byte_mask(bytes.address, bytes.size), 0);
            let node = graph.add_node(NodeInfo {
                location,
                ..NodeInfo::JOIN
            });
            graph.final_reads.push(node);
        }
        graph.locations = self.locations.len();
        for bytes in &execution.initial {
            if let Some(&number) = self.location_numbers.get(&(bytes.address / 8)) {
                let bits = expand_to_bits(byte_mask(bytes.address, bytes.size));
                let initial = &mut self.locations[number as usize].initial;
                *initial =
                    *initial & !bits | shift_into_doubleword(bytes.address, bytes.value) & bits;
            }
        }
        self.cells.clear();
        for location in &self.locations {
            let bits = |byte_index| expand_to_bits(cell_mask(location.cell_starts, byte_index));
            self.cells
                .extend((0..8).map(|byte_index| Cell::untouched(bits(byte_index), NONE)));
        }
    }

    /// Returns the index in `locations` of the doubleword at `address`. Also splits its cells
    /// (adjacent bytes that no access splits) at the ends of both byte masks.
    fn locate(&mut self, address: u64, byte_mask: u8, known: u8) -> u32 {
        let number = *self.location_numbers.entry(address / 8).or_insert_with(|| {
            self.locations.push(Location {
                cell_starts: 1,
                initial: 0,
                first_store: NONE,
                has_silent_amo: false,
            });
            (self.locations.len() - 1) as u32
        });
        self.locations[number as usize].cell_starts |=
            (byte_mask ^ byte_mask << 1) | (known ^ known << 1);
        number
    }

    /// Enters each store in its doubleword's list, and in the hash table of written values.
    fn index_stores(&mut self, graph: &mut Graph, execution: &Execution) {
        let mut entries = 1;
        for info in graph.nodes.iter_mut().filter(|info| info.writes != 0) {
            info.writes &= self.locations[info.location as usize].cell_starts;
            info.writes_last = info.writes;
            entries += info.writes.count_ones() as usize;
        }
        self.buckets.clear();
        self.buckets.resize((2 * entries).next_power_of_two(), NONE);
        self.written.clear();
        self.stores.clear();
        let events = execution.harts.iter().flatten();
        for (store, event) in (INITIAL + 1..).zip(events) {
            let info = graph.node(store);
            let Some(access) = event.access().filter(|_| info.writes != 0) else {
                continue;
            };
            push_link(
                &mut self.stores,
                &mut self.locations[info.location as usize].first_store,
                store,
            );
            for byte_index in byte_indices(info.writes) {
                let cell = info.location * 8 + byte_index as u32;
                let value = shift_into_doubleword(access.address, access.written)
                    & self.cells[cell as usize].bits;
                let bucket = self.bucket(cell, value);
                let next = std::mem::replace(&mut self.buckets[bucket], self.written.len() as u32);
                self.written.push(WrittenValue {
                    value,
                    cell,
                    store,
                    next,
                });
            }
        }
    }

    /// The index in `buckets` of the hash chain for stores of `value` to `cell`.
    fn bucket(&self, cell: u32, value: u64) -> usize {
        const HASH_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed =
            (value ^ u64::from(cell).wrapping_mul(HASH_MULTIPLIER)).wrapping_mul(HASH_MULTIPLIER);
        (mixed >> (64 - self.buckets.len().ilog2())) as usize
    }
}
