//! What the order that the checker has found for an allowed execution says of it.

use super::{
    Checker,
    execution::{EventId, Execution, each_lane},
    graph::Node,
    rules::{Pair, Rule, Source},
};

/// Cores reorder neighbours, so only pairs with fewer events between them are looked at.
const REACH: usize = 6;

pub struct Witness<'a> {
    execution: &'a Execution,
    /// By hart, event and lane.
    sources: Vec<Vec<[Option<Source>; 8]>>,
}

impl Checker {
    /// Only straight after `execution` was found allowed.
    pub fn witness<'a>(&self, execution: &'a Execution) -> Witness<'a> {
        let event = |node: Node| {
            let hart = self.graph.node(node).hart as usize;
            Some(EventId {
                hart,
                index: (node - self.graph.harts.get(hart)?.start) as usize,
            })
        };
        let harts = execution.harts.iter();
        let mut sources: Vec<_> = harts.map(|events| vec![[None; 8]; events.len()]).collect();
        for (number, read) in (0..).zip(&self.graph.reads) {
            let source = event(self.search.source(&self.graph, number));
            if let Some(EventId { hart, index }) = event(read.reader) {
                for lane in each_lane(read.cells) {
                    sources[hart][index][lane] =
                        Some(source.map_or(Source::Initial, Source::Store));
                }
            }
        }
        Witness { execution, sources }
    }
}

impl Witness<'_> {
    /// The stores that an access read from. One may come more than once.
    pub fn writers(&self, reader: EventId) -> impl Iterator<Item = EventId> {
        let sources = self.sources[reader.hart][reader.index].into_iter();
        sources.filter_map(|source| match source? {
            Source::Store(writer) => Some(writer),
            Source::Initial => None,
        })
    }

    /// The events shortly before `b`, by index.
    pub fn neighbours(b: EventId) -> std::ops::Range<usize> {
        b.index.saturating_sub(REACH)..b.index
    }

    /// The rules of RVWMO that keep the event at index `a` before `b`.
    pub fn rules(&self, a: usize, b: EventId) -> impl Iterator<Item = Rule> {
        Rule::ALL.into_iter().filter(move |rule| {
            rule.orders(&Pair {
                events: &self.execution.harts[b.hart],
                hart: b.hart,
                a,
                b: b.index,
                source: &|id, lane| self.sources[id.hart][id.index][lane],
            })
        })
    }
}
