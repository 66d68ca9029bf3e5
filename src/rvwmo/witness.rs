//! The witness of an allowed execution: its rf, and the ppo rules that order its accesses.

use super::byte_mask::byte_indices;
use super::execution::{EventId, Execution};
use super::graph::{Graph, Node};
use super::ppo::{Pair, Rule, Source};

/// How many events back from an access coverage looks. Cores reorder only nearby accesses.
const REORDER_WINDOW: usize = 6;

pub struct Witness<'a> {
    execution: &'a Execution,
    /// The source of each byte read, indexed by hart, event and offset in the doubleword.
    sources: Vec<Vec<[Option<Source>; 8]>>,
}

impl<'a> Witness<'a> {
    /// `reads` gives each read's node, its cells and its source.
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

    /// The stores that an access read from. A store is repeated for each byte that it supplied.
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
