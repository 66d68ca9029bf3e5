//! The evidence that an execution is allowed: the store that each read took its value from, and the
//! ppo rules that order its accesses.

use super::byte_mask::byte_indices;
use super::execution::{EventId, Execution};
use super::graph::{Graph, Node};
use super::ppo::{Pair, Rule, Source};

/// Coverage pairs each access with at most this many earlier events, because cores reorder only
/// nearby accesses.
const REORDER_WINDOW: usize = 6;

/// The store that each read took its value from, in one legal order of an allowed execution.
pub struct Witness<'a> {
    /// The harts' memory accesses, fences and dependencies that the checker judges.
    execution: &'a Execution,
    /// The store from which each cell (adjacent bytes that no access splits) was read, indexed by
    /// hart, event and the offset of the cell's first byte in its doubleword.
    sources: Vec<Vec<[Option<Source>; 8]>>,
}

impl<'a> Witness<'a> {
    /// Builds the table of sources. Each item of `reads` is a read's node, the mask of the first
    /// bytes of its cells, and the store that it read.
    pub(super) fn new(
        execution: &'a Execution,
        graph: &Graph,
        reads: impl Iterator<Item = (Node, u8, Node)>,
    ) -> Self {
        let event = |node: Node| {
            let hart = graph.node(node).hart as usize;
            Some(EventId {
                hart,
                index: (node - graph.harts.get(hart)?.start) as usize,
            })
        };
        let harts = execution.harts.iter();
        let mut sources: Vec<_> = harts.map(|events| vec![[None; 8]; events.len()]).collect();
        for (reader, cells, source) in reads {
            let source = event(source);
            if let Some(EventId { hart, index }) = event(reader) {
                for byte_index in byte_indices(cells) {
                    sources[hart][index][byte_index] =
                        Some(source.map_or(Source::Initial, Source::Store));
                }
            }
        }
        Self { execution, sources }
    }

    /// The stores that an access read from. A store is repeated for each cell (adjacent bytes that
    /// no access splits) that it supplied.
    pub fn writers(&self, reader: EventId) -> impl Iterator<Item = EventId> {
        let sources = self.sources[reader.hart][reader.index].into_iter();
        sources.filter_map(|source| match source? {
            Source::Store(writer) => Some(writer),
            Source::Initial => None,
        })
    }

    /// The indices of the events shortly before `b` in program order.
    pub fn preceding_events(b: EventId) -> std::ops::Range<usize> {
        b.index.saturating_sub(REORDER_WINDOW)..b.index
    }

    /// The rules of RVWMO that keep the event at index `a` before `b`.
    pub fn rules(&self, a: usize, b: EventId) -> impl Iterator<Item = Rule> {
        Rule::ALL.into_iter().filter(move |rule| {
            rule.orders(&Pair {
                events: &self.execution.harts[b.hart],
                hart: b.hart,
                a,
                b: b.index,
                source: &|id, byte_index| self.sources[id.hart][id.index][byte_index],
            })
        })
    }
}
