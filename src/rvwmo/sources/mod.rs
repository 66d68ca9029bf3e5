//! Finds the stores that each read may have read from, and adds the edges between accesses to the
//! same bytes: rules 1, 2, 3 and 12, and reads-from where the value names its store.
//!
//! A *silent* AMO writes what it read, as a saturated `amoor` does. Memory holds the same values with
//! and without its store, so no read has it as a candidate: a row of them would give every order of
//! theirs to refute. It keeps the edges of a store, and `search` sees to what else its store forbids.

mod index;
mod matches;

use rustc_hash::FxHashMap;

use super::execution::{self, Access, Event, Execution, Kind, Through, each_lane, in_lanes};
use super::graph::{Candidate, Edge, Graph, INITIAL, NONE, Neighbour, Node, NodeInfo, Read};
use super::{Budget, Stop};
use index::Written;
use matches::{Match, drop_torn_matches, note};

struct Location {
    /// The lanes at which a cell starts.
    starts: u8,
    initial: u64,
    /// The list, in `Sources::stores`, of its stores.
    first_store: u32,
    has_silent_amo: bool,
}

/// A cell, and what the hart at hand has done to it so far.
#[derive(Clone, Copy)]
struct Cell {
    bits: u64,
    hart: u32,
    last_store: Node,
    /// Since that store: the latest silent AMO and read, and the list of loads in `Sources::loads`.
    last_silent_amo: Node,
    last_read: u32,
    first_load: u32,
}

impl Cell {
    fn untouched(bits: u64, hart: u32) -> Self {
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
            // By rule 1 or 3, or else by coherence.
            graph.add_edge(cell.last_silent_amo, node);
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
        let (mut previous, is_silent) = (NONE, graph.node(node).rewrites != 0);
        for lane in each_lane(cells) {
            let cell = &mut self.cells[first_cell + lane];
            for load in list(&self.loads, cell.first_load) {
                if std::mem::replace(&mut previous, load) != load {
                    graph.add_edge(load, node);
                }
            }
            *cell = match is_silent {
                true => Cell {
                    last_silent_amo: node,
                    first_load: NONE,
                    ..*cell
                },
                false => Cell {
                    last_store: node,
                    ..Cell::untouched(cell.bits, hart)
                },
            };
        }
        for own in &self.shadows {
            graph.add_edge(own.store, node);
            if !is_silent {
                graph.nodes[own.store as usize].writes_last &= !own.cells;
            }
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
                    order_reads(
                        graph,
                        earlier,
                        read,
                        self.locations[location as usize].has_silent_amo,
                    )?;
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

/// Rule 2. With known sources it says no more than that the later read's is not the older one,
/// unless a silent AMO may come between the two.
fn order_reads(
    graph: &mut Graph,
    earlier: u32,
    later: u32,
    has_silent_amo: bool,
) -> Result<(), Stop> {
    let (a, b) = (graph.read(earlier), graph.read(later));
    if !a.is_ambiguous() && !b.is_ambiguous() {
        let source = |read: &Read| graph.candidate(read.candidates.start).store;
        let (older, newer) = (source(a), source(b));
        if older != newer || !has_silent_amo {
            return add_coherence(graph, older, newer);
        }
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
