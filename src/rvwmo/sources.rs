//! Finds the stores that each read may have read from, and adds the edges between accesses to the
//! same bytes: rules 1, 2, 3 and 12, and reads-from where the value names its store.

use rustc_hash::FxHashMap;

use super::execution::{
    self, Access, Event, Execution, Kind, Through, each_lane, in_lanes, lane_bits,
};
use super::graph::{Candidate, Edge, Graph, INITIAL, NONE, Neighbour, Node, NodeInfo, Read};
use super::{Budget, Stop};

/// The price of a candidate in steps. It makes the budget bound memory as well as time.
const CANDIDATE_STEPS: u64 = 32;

struct Location {
    /// The lanes at which a cell starts.
    starts: u8,
    initial: u64,
    /// The list, in `Sources::stores`, of its stores.
    first_store: u32,
}

/// A cell, and what the hart at hand has done to it so far.
#[derive(Clone, Copy)]
struct Cell {
    bits: u64,
    hart: u32,
    last_store: Node,
    /// Since that store: the latest read, and the list of loads in `Sources::loads`.
    last_read: u32,
    first_load: u32,
}

impl Cell {
    fn untouched(bits: u64, hart: u32) -> Self {
        Self {
            bits,
            hart,
            last_store: INITIAL,
            last_read: NONE,
            first_load: NONE,
        }
    }
}

/// An entry of the hash table from a cell and its value to the stores that wrote it.
struct Written {
    value: u64,
    cell: u32,
    store: Node,
    next: u32,
}

/// A store, and cells of one read that it may have supplied.
#[derive(Clone, Copy)]
struct Match {
    store: Node,
    cells: u8,
}

/// A load or a final value.
struct Observed {
    reader: Node,
    until: Node,
    cells: u8,
    value: u64,
}

#[derive(Default)]
pub struct Sources {
    numbers: FxHashMap<u64, u32>,
    locations: Vec<Location>,
    /// Eight for each location, by the lane at which they start.
    cells: Vec<Cell>,
    buckets: Vec<u32>,
    written: Vec<Written>,
    stores: Vec<Edge>,
    loads: Vec<Edge>,
    /// For the read at hand: its possible sources, and the stores that it cannot have missed.
    matches: Vec<Match>,
    shadows: Vec<Match>,
}

impl Sources {
    /// Makes the graph's nodes and reads, and the edges between overlapping accesses.
    pub fn build(
        &mut self,
        graph: &mut Graph,
        execution: &Execution,
        budget: &mut Budget,
    ) -> Result<(), Stop> {
        self.add_nodes(graph, execution);
        self.index_stores(graph, execution);
        for (hart, events) in execution.harts.iter().enumerate() {
            let first = graph.harts[hart].start;
            for (index, event) in events.iter().enumerate() {
                if let Event::Access(access) = event {
                    self.add_access(graph, first + index as Node, access, events, budget)?;
                }
            }
        }
        for (index, bytes) in execution.last.iter().enumerate() {
            let reader = graph.finals[index];
            let location = &self.locations[graph.node(reader).location as usize];
            let cells = execution::lanes(bytes.address, bytes.size) & location.starts;
            self.shadows.clear();
            for store in list(&self.stores, location.first_store) {
                budget.spend(1)?;
                let last = graph.node(store).writes_last & cells;
                if last != 0 {
                    self.shadows.push(Match { store, cells: last });
                }
            }
            let value = in_lanes(bytes.address, bytes.value);
            self.add_reads(
                graph,
                &Observed {
                    reader,
                    until: reader,
                    cells,
                    value,
                },
                &[],
                budget,
            )?;
        }
        Ok(())
    }

    fn add_nodes(&mut self, graph: &mut Graph, execution: &Execution) {
        graph.clear();
        self.numbers.clear();
        self.locations.clear();
        for (hart, events) in execution.harts.iter().enumerate() {
            let first = graph.nodes.len() as Node;
            graph.harts.push(first..first + events.len() as Node);
            graph.nodes.extend(events.iter().map(|event| {
                let (location, writes) = event.access().map_or((NONE, 0), |access| {
                    let location =
                        self.locate(access.address, access.lanes(), access.known_lanes());
                    (
                        location,
                        if access.kind.writes() {
                            access.lanes()
                        } else {
                            0
                        },
                    )
                });
                NodeInfo {
                    hart: hart as u32,
                    location,
                    writes,
                    ..NodeInfo::JOIN
                }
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
            });
            (self.locations.len() - 1) as u32
        });
        self.locations[number as usize].starts |= (lanes ^ lanes << 1) | (known ^ known << 1);
        number
    }

    fn index_stores(&mut self, graph: &mut Graph, execution: &Execution) {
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

    fn bucket(&self, cell: u32, value: u64) -> usize {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed = (value ^ u64::from(cell).wrapping_mul(ODD)).wrapping_mul(ODD);
        (mixed >> (64 - self.buckets.len().ilog2())) as usize
    }

    fn add_access(
        &mut self,
        graph: &mut Graph,
        node: Node,
        access: &Access,
        events: &[Event],
        budget: &mut Budget,
    ) -> Result<(), Stop> {
        let NodeInfo { hart, location, .. } = *graph.node(node);
        let first_cell = location as usize * 8;
        let cells = access.lanes() & self.locations[location as usize].starts;
        self.shadows.clear();
        for lane in each_lane(cells) {
            let cell = &mut self.cells[first_cell + lane];
            if cell.hart != hart {
                *cell = Cell::untouched(cell.bits, hart);
            } else if cell.last_store != INITIAL {
                note(&mut self.shadows, cell.last_store, lane);
            }
        }
        if access.kind.reads() {
            let first = graph.harts[hart as usize].start;
            let mut until = node;
            if access.kind == Kind::LoadReserved
                && let Some(distance) = distance_to_sc(&events[(node - first) as usize..])
            {
                until += distance as Node;
                // Atomicity puts the LR's source before the SC, even if it was forwarded.
                let own_stores = self
                    .shadows
                    .iter()
                    .filter(|own| own.cells & access.known_lanes() != 0);
                own_stores.for_each(|own| graph.add_edge(own.store, until));
            }
            let value = in_lanes(access.address, access.read);
            let observed = Observed {
                reader: node,
                until,
                cells: cells & access.known_lanes(),
                value,
            };
            self.add_reads(graph, &observed, events, budget)?;
        }
        if !access.kind.writes() {
            for lane in each_lane(cells) {
                push(
                    &mut self.loads,
                    &mut self.cells[first_cell + lane].first_load,
                    node,
                );
            }
            return Ok(());
        }
        // Rule 1.
        let mut previous = NONE;
        for lane in each_lane(cells) {
            let cell = &mut self.cells[first_cell + lane];
            for load in list(&self.loads, cell.first_load) {
                if std::mem::replace(&mut previous, load) != load {
                    graph.add_edge(load, node);
                }
            }
            *cell = Cell {
                last_store: node,
                ..Cell::untouched(cell.bits, hart)
            };
        }
        for own in &self.shadows {
            graph.add_edge(own.store, node);
            graph.nodes[own.store as usize].writes_last &= !own.cells;
        }
        Ok(())
    }

    /// Splits what was observed into reads: cells with the same candidates have the same source.
    fn add_reads(
        &mut self,
        graph: &mut Graph,
        observed: &Observed,
        events: &[Event],
        budget: &mut Budget,
    ) -> Result<(), Stop> {
        self.find_matches(graph, observed, budget)?;
        if self.matches.len() > 1 && observed.cells.count_ones() > 1 {
            drop_torn_matches(&mut self.matches, graph, observed.cells);
        }
        let first_read = graph.reads.len() as u32;
        let mut rest = observed.cells;
        while rest != 0 {
            let lowest = rest & rest.wrapping_neg();
            let cells = self.matches.iter().fold(rest, |same, found| {
                same & if found.cells & lowest != 0 {
                    found.cells
                } else {
                    !found.cells
                }
            });
            rest &= !cells;
            self.add_read(graph, observed, cells, events)?;
        }
        for node in [observed.reader, observed.until] {
            let info = &mut graph.nodes[node as usize];
            info.first_read = first_read;
            info.read_count = (graph.reads.len() as u32 - first_read) as u8;
        }
        Ok(())
    }

    fn find_matches(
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

    fn add_read(
        &mut self,
        graph: &mut Graph,
        observed: &Observed,
        cells: u8,
        events: &[Event],
    ) -> Result<(), Stop> {
        let &Observed { reader, until, .. } = observed;
        let NodeInfo { hart, location, .. } = *graph.node(reader);
        let read = graph.reads.len() as u32;
        let first_candidate = graph.candidates.len() as u32;
        for &Match { store, .. } in self.matches.iter().filter(|found| found.cells & cells != 0) {
            let own = hart != NONE && graph.node(store).hart == hart;
            let gate = if own {
                forwarding_gate(graph, store, events)
            } else {
                store
            };
            let head = &mut graph.nodes[store as usize].first_candidate;
            let next = std::mem::replace(head, graph.candidates.len() as u32);
            graph.candidates.push(Candidate {
                read,
                store,
                gate,
                next,
            });
        }
        let candidates = first_candidate..graph.candidates.len() as u32;
        let first_shadow = graph.shadows.len() as u32;
        let shadows = self
            .shadows
            .iter()
            .filter(|shadow| shadow.cells & cells != 0);
        match graph.candidates[first_candidate as usize..] {
            [] => return Err(Stop::Forbidden),
            [Candidate { store, gate, .. }] => {
                graph.add_edge(gate, reader);
                for shadow in shadows {
                    add_coherence(graph, shadow.store, store)?;
                }
            }
            _ => {
                graph.shadows.extend(shadows.map(|shadow| shadow.store));
                graph.nodes[reader as usize].conditional = true;
            }
        }
        let shadows = first_shadow..graph.shadows.len() as u32;
        graph.reads.push(Read {
            reader,
            until,
            location,
            cells,
            candidates,
            shadows,
            first_earlier: NONE,
            first_later: NONE,
        });
        if hart != NONE {
            let mut previous = NONE;
            for lane in each_lane(cells) {
                let earlier = std::mem::replace(
                    &mut self.cells[location as usize * 8 + lane].last_read,
                    read,
                );
                if earlier != NONE && std::mem::replace(&mut previous, earlier) != earlier {
                    order_reads(graph, earlier, read)?;
                }
            }
        }
        Ok(())
    }
}

/// What must precede a load that reads its own hart's `store`.
fn forwarding_gate(graph: &mut Graph, store: Node, events: &[Event]) -> Node {
    let first = graph.harts[graph.node(store).hart as usize].start;
    match events[(store - first) as usize].access() {
        // Rule 12.
        Some(access) if access.kind == Kind::Store => access
            .dependencies
            .iter()
            .filter(|dependency| dependency.through != Through::Time)
            .fold(INITIAL, |gate, dependency| {
                graph.join(gate, first + dependency.on)
            }),
        // Rule 3.
        _ => store,
    }
}

/// Rule 2. With known sources it says no more than that the later read's is not the older one.
fn order_reads(graph: &mut Graph, earlier: u32, later: u32) -> Result<(), Stop> {
    let (a, b) = (graph.read(earlier), graph.read(later));
    if !a.is_ambiguous() && !b.is_ambiguous() {
        let source = |read: &Read| graph.candidate(read.candidates.start).store;
        return add_coherence(graph, source(a), source(b));
    }
    let (reader, link) = (b.reader, graph.neighbours.len() as u32);
    graph.nodes[reader as usize].conditional = true;
    let next = std::mem::replace(&mut graph.reads[later as usize].first_earlier, link);
    graph.neighbours.push(Neighbour {
        read: earlier,
        next,
    });
    let next = std::mem::replace(&mut graph.reads[earlier as usize].first_later, link + 1);
    graph.neighbours.push(Neighbour { read: later, next });
    Ok(())
}

/// Records that `older` is `newer` or comes before it.
fn add_coherence(graph: &mut Graph, older: Node, newer: Node) -> Result<(), Stop> {
    if older != newer {
        if newer == INITIAL {
            return Err(Stop::Forbidden);
        }
        graph.add_edge(older, newer);
    }
    Ok(())
}

/// Drops coincidences. If store `s` supplies cell `x`, and also wrote cell `y` without supplying
/// it, then the source of `y` is newer than `s`, so it must have left `x` alone.
fn drop_torn_matches(matches: &mut Vec<Match>, graph: &Graph, cells: u8) {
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

/// How far the SC that pairs with the LR at the start of `events` is from it.
pub fn distance_to_sc(events: &[Event]) -> Option<usize> {
    let kinds = events
        .iter()
        .map(|event| event.access().map(|access| access.kind));
    let (distance, kind) = kinds
        .enumerate()
        .skip(1)
        .find(|(_, kind)| matches!(kind, Some(Kind::LoadReserved | Kind::StoreConditional)))?;
    (kind == Some(Kind::StoreConditional)).then_some(distance)
}

fn note(matches: &mut Vec<Match>, store: Node, lane: usize) {
    match matches.iter_mut().find(|found| found.store == store) {
        Some(found) => found.cells |= 1 << lane,
        None => matches.push(Match {
            store,
            cells: 1 << lane,
        }),
    }
}

fn push(links: &mut Vec<Edge>, head: &mut u32, from: Node) {
    let next = std::mem::replace(head, links.len() as u32);
    links.push(Edge { from, next });
}

fn list(links: &[Edge], first: u32) -> impl Iterator<Item = Node> {
    std::iter::successors(links.get(first as usize), |link| {
        links.get(link.next as usize)
    })
    .map(|link| link.from)
}
