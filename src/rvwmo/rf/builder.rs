//! Adds the reads of an execution to the graph, with the edges between overlapping accesses.

use super::index::{Cell, MemoryIndex};
use super::matches::{Match, ObservedValue, add_match, drop_torn_matches, find_matches};
use crate::rvwmo::budget::{Budget, Stop};
use crate::rvwmo::byte_mask::{byte_indices, byte_mask, shift_into_doubleword};
use crate::rvwmo::execution::{
    Access, AccessKind, DependencyKind, Event, Execution, distance_to_sc,
};
use crate::rvwmo::graph::{
    Candidate, Edge, Graph, INITIAL, NONE, Node, NodeInfo, Read, ReadLink, linked_nodes, push_link,
};

/// Builds a graph's nodes and reads. Its buffers are reused from one execution to the next.
#[derive(Default)]
pub struct RfBuilder {
    /// The doublewords that the execution touches, with the stores to each indexed by value.
    memory: MemoryIndex,
    /// The entries of the linked lists of a hart's loads of the same bytes since it last wrote
    /// them. Each list starts at a `Cell::first_load`.
    loads: Vec<Edge>,
    /// The stores that the current read may have read from.
    matches: Vec<Match>,
    /// The stores that are the current read's source, or precede it in coherence order.
    prior_stores: Vec<Match>,
}

impl RfBuilder {
    /// Makes the graph's nodes and reads, and the edges between overlapping accesses.
    pub fn build(
        &mut self,
        graph: &mut Graph,
        execution: &Execution,
        budget: &mut Budget,
    ) -> Result<(), Stop> {
        self.memory.build(graph, execution);
        self.loads.clear();
        for (hart, events) in execution.harts.iter().enumerate() {
            let first = graph.harts[hart].start;
            for (index, event) in events.iter().enumerate() {
                if let Event::Access(access) = event {
                    self.add_access(graph, first + index as Node, access, events, budget)?;
                }
            }
        }
        for (index, bytes) in execution.final_values.iter().enumerate() {
            let reader = graph.final_reads[index];
            let location = &self.memory.locations[graph.node(reader).location as usize];
            let cells = byte_mask(bytes.address, bytes.size) & location.cell_starts;
            self.prior_stores.clear();
            for store in linked_nodes(&self.memory.stores, location.first_store) {
                budget.charge(1)?;
                let last = graph.node(store).writes_last & cells;
                if last != 0 {
                    self.prior_stores.push(Match { store, cells: last });
                }
            }
            let value = shift_into_doubleword(bytes.address, bytes.value);
            self.add_reads(
                graph,
                &ObservedValue {
                    reader,
                    open_until: reader,
                    cells,
                    value,
                },
                &[],
                budget,
            )?;
        }
        Ok(())
    }

    /// Adds the reads of the access at `node`, and the edges from its hart's earlier accesses to
    /// the same bytes. `events` are those of its hart.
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
        let cells = access.byte_mask() & self.memory.locations[location as usize].cell_starts;
        self.prior_stores.clear();
        for byte_index in byte_indices(cells) {
            let cell = &mut self.memory.cells[first_cell + byte_index];
            if cell.hart != hart {
                *cell = Cell::untouched(cell.bits, hart);
            } else if cell.last_store != INITIAL {
                add_match(&mut self.prior_stores, cell.last_store, byte_index);
            }
            // A silent AMO (one that writes the value that it read) precedes its hart's later
            // accesses to the cell: by ppo rule 1 or 3, or else by coherence.
            graph.add_edge(cell.last_silent_amo, node);
        }
        if access.kind.reads() {
            let first = graph.harts[hart as usize].start;
            let mut open_until = node;
            if access.kind == AccessKind::LoadReserved
                && let Some(distance) = distance_to_sc(&events[(node - first) as usize..])
            {
                open_until += distance as Node;
                // If the LR was forwarded from its own hart's store, the atomicity axiom still puts
                // that store before the SC.
                let own_stores = self
                    .prior_stores
                    .iter()
                    .filter(|own| own.cells & access.known_mask() != 0);
                own_stores.for_each(|own| graph.add_edge(own.store, open_until));
            }
            let value = shift_into_doubleword(access.address, access.read);
            let observed = ObservedValue {
                reader: node,
                open_until,
                cells: cells & access.known_mask(),
                value,
            };
            self.add_reads(graph, &observed, events, budget)?;
        }
        if !access.kind.writes() {
            for byte_index in byte_indices(cells) {
                push_link(
                    &mut self.loads,
                    &mut self.memory.cells[first_cell + byte_index].first_load,
                    node,
                );
            }
            return Ok(());
        }
        // ppo rule 1: a store follows its hart's earlier accesses to the same bytes.
        let (mut previous, is_silent) = (NONE, graph.node(node).silent_writes != 0);
        for byte_index in byte_indices(cells) {
            let cell = &mut self.memory.cells[first_cell + byte_index];
            for load in linked_nodes(&self.loads, cell.first_load) {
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
        for own in &self.prior_stores {
            graph.add_edge(own.store, node);
            if !is_silent {
                graph.nodes[own.store as usize].writes_last &= !own.cells;
            }
        }
        Ok(())
    }

    /// Adds the reads for a value that was loaded or left in memory. Bytes that have the same
    /// possible source stores form one read.
    fn add_reads(
        &mut self,
        graph: &mut Graph,
        observed: &ObservedValue,
        events: &[Event],
        budget: &mut Budget,
    ) -> Result<(), Stop> {
        find_matches(
            &mut self.matches,
            &self.memory,
            graph,
            observed,
            &self.prior_stores,
            budget,
        )?;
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
        for node in [observed.reader, observed.open_until] {
            let info = &mut graph.nodes[node as usize];
            info.first_read = first_read;
            info.read_count = (graph.reads.len() as u32 - first_read) as u8;
        }
        Ok(())
    }

    /// Adds one read of the `cells` of `observed`, with the stores that it may have read from.
    /// Fails with `Stop::Forbidden` if there are none.
    fn add_read(
        &mut self,
        graph: &mut Graph,
        observed: &ObservedValue,
        cells: u8,
        events: &[Event],
    ) -> Result<(), Stop> {
        let &ObservedValue {
            reader, open_until, ..
        } = observed;
        let NodeInfo { hart, location, .. } = *graph.node(reader);
        let read = graph.reads.len() as u32;
        let first_candidate = graph.candidates.len() as u32;
        for &Match { store, .. } in self.matches.iter().filter(|found| found.cells & cells != 0) {
            let own = hart != NONE && graph.node(store).hart == hart;
            let predecessor = if own {
                forwarding_predecessor(graph, store, events)
            } else {
                store
            };
            let head = &mut graph.nodes[store as usize].first_candidate;
            let next = std::mem::replace(head, graph.candidates.len() as u32);
            graph.candidates.push(Candidate {
                read,
                store,
                predecessor,
                next,
            });
        }
        let candidates = first_candidate..graph.candidates.len() as u32;
        let first_prior = graph.prior_stores.len() as u32;
        let prior_stores = self
            .prior_stores
            .iter()
            .filter(|prior| prior.cells & cells != 0);
        match graph.candidates[first_candidate as usize..] {
            [] => return Err(Stop::Forbidden),
            [
                Candidate {
                    store, predecessor, ..
                },
            ] => {
                graph.add_edge(predecessor, reader);
                for prior in prior_stores {
                    add_coherence(graph, prior.store, store)?;
                }
            }
            _ => {
                graph
                    .prior_stores
                    .extend(prior_stores.map(|prior| prior.store));
                graph.nodes[reader as usize].conditional = true;
            }
        }
        let prior_stores = first_prior..graph.prior_stores.len() as u32;
        graph.reads.push(Read {
            reader,
            open_until,
            location,
            cells,
            candidates,
            prior_stores,
            first_earlier: NONE,
            first_later: NONE,
        });
        if hart != NONE {
            let mut previous = NONE;
            for byte_index in byte_indices(cells) {
                let earlier = std::mem::replace(
                    &mut self.memory.cells[location as usize * 8 + byte_index].last_read,
                    read,
                );
                if earlier != NONE && std::mem::replace(&mut previous, earlier) != earlier {
                    order_reads(
                        graph,
                        earlier,
                        read,
                        self.memory.locations[location as usize].has_silent_amo,
                    )?;
                }
            }
        }
        Ok(())
    }
}

/// The node that must precede a load that reads its own hart's `store`.
fn forwarding_predecessor(graph: &mut Graph, store: Node, events: &[Event]) -> Node {
    let first = graph.harts[graph.node(store).hart as usize].start;
    match events[(store - first) as usize].access() {
        // ppo rule 12: a forwarded load follows what the store's address and data depend on.
        Some(access) if access.kind == AccessKind::Store => access
            .dependencies
            .iter()
            .filter(|dependency| dependency.kind != DependencyKind::Time)
            .fold(INITIAL, |predecessor, dependency| {
                graph.join(predecessor, first + dependency.on)
            }),
        // ppo rule 3: an AMO or SC is never forwarded.
        _ => store,
    }
}

/// Applies ppo rule 2 to two reads of the same bytes by one hart. If each has one possible source,
/// the rule needs only a coherence edge from the earlier read's source to the later one's.
/// Otherwise, or if a silent AMO may come between reads of one store, the pair is left to the
/// search.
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
    let (reader, link) = (b.reader, graph.read_links.len() as u32);
    graph.nodes[reader as usize].conditional = true;
    let next = std::mem::replace(&mut graph.reads[later as usize].first_earlier, link);
    graph.read_links.push(ReadLink {
        read: earlier,
        next,
    });
    let next = std::mem::replace(&mut graph.reads[earlier as usize].first_later, link + 1);
    graph.read_links.push(ReadLink { read: later, next });
    Ok(())
}

/// Adds the co edge from `older` to `newer`, unless they are the same store.
fn add_coherence(graph: &mut Graph, older: Node, newer: Node) -> Result<(), Stop> {
    if older != newer {
        if newer == INITIAL {
            return Err(Stop::Forbidden);
        }
        graph.add_edge(older, newer);
    }
    Ok(())
}
