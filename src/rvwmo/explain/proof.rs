//! Finds an argument that a person can check, for an execution that is small and forbidden.
//!
//! It shares no code with the search: it takes each edge from `rules` and the axioms, infers the
//! order of stores until a cycle closes, and splits into cases where inference stalls.

use super::order::{Order, Reason, Step};
use super::runs::{Run, Runs};
use crate::profile::MemoryModel;
use crate::rvwmo::execution::{each_lane, in_lanes, lane_bits, lanes};
use crate::rvwmo::rules::{Pair, Source};
use crate::rvwmo::sources::distance_to_sc;
use crate::rvwmo::{Access, EventId, Execution, Kind, Rule};

/// Past these limits an argument would be too long to help, or too slow to find.
const MAX_ACCESSES: usize = 160;
const MAX_CASES: usize = 64;
const MAX_WORK: usize = 400_000_000;

/// Accesses are numbered in the order of `Execution::accesses`.
pub enum Proof {
    /// Nothing could supply this byte of a read, or of final memory.
    Unwritten {
        reader: Option<usize>,
        address: u64,
    },
    Cycle(Vec<Step>),
    /// One of the assumptions must hold, and each is refuted.
    Cases(Vec<(Assumption, Proof)>),
    /// No short argument was found.
    Search,
}

#[derive(Clone, Copy)]
pub enum Assumption {
    Before(usize, usize),
    Reads(Reading),
}

/// Bytes of a read, or of final memory, that came from a store, or from the initial state.
#[derive(Clone, Copy)]
pub struct Reading {
    pub reader: Option<usize>,
    pub source: Option<usize>,
    pub doubleword: u64,
    pub lanes: u8,
}

pub fn find(execution: &Execution, model: MemoryModel) -> Proof {
    let accesses: Vec<_> = execution.accesses().collect();
    if accesses.len() > MAX_ACCESSES {
        return Proof::Search;
    }
    let mut prover = Prover {
        execution,
        model,
        accesses,
        assumed: Vec::new(),
        open: Vec::new(),
        cases: 0,
        work: 0,
    };
    let runs = Runs::new(execution);
    let reads = prover.accesses.iter().enumerate();
    let reads = reads.map(|(reader, (_, access))| {
        (
            Some(reader),
            access.address,
            access.known_lanes(),
            access.read,
        )
    });
    let finals = execution.last.iter().map(|bytes| {
        (
            None,
            bytes.address,
            lanes(bytes.address, bytes.size),
            bytes.value,
        )
    });
    for (reader, address, set, value) in reads.chain(finals).collect::<Vec<_>>() {
        let mut groups: Vec<(Vec<Option<usize>>, u8)> = Vec::new();
        for run in runs.split(address, set, value) {
            let sources = prover.sources(reader, run);
            match groups.iter_mut().find(|(same, _)| *same == sources) {
                _ if sources.is_empty() => {
                    return Proof::Unwritten {
                        reader,
                        address: run.doubleword * 8 + u64::from(run.lanes.trailing_zeros()),
                    };
                }
                Some((_, lanes)) => *lanes |= run.lanes,
                None => groups.push((sources, run.lanes)),
            }
        }
        for (sources, lanes) in groups {
            let reading = |source| {
                Assumption::Reads(Reading {
                    reader,
                    source,
                    doubleword: address / 8,
                    lanes,
                })
            };
            match sources[..] {
                [source] => prover.assumed.push(reading(source)),
                _ => prover.open.push(sources.into_iter().map(reading).collect()),
            }
        }
    }
    prover.refute().unwrap_or(Proof::Search)
}

struct Prover<'a> {
    execution: &'a Execution,
    model: MemoryModel,
    accesses: Vec<(EventId, &'a Access)>,
    /// What is known, and what the present case adds.
    assumed: Vec<Assumption>,
    /// The alternatives of each read whose source is not known.
    open: Vec<Vec<Assumption>>,
    cases: usize,
    work: usize,
}

impl Prover<'_> {
    fn stores_to(&self, doubleword: u64, lanes: u8) -> impl Iterator<Item = usize> {
        (0..self.accesses.len()).filter(move |&number| {
            let access = self.accesses[number].1;
            access.kind.writes() && access.address / 8 == doubleword && access.lanes() & lanes != 0
        })
    }

    fn same_hart(&self, a: usize, b: usize) -> bool {
        self.accesses[a].0.hart == self.accesses[b].0.hart
    }

    /// Whatever wrote this value to this run.
    fn sources(&self, reader: Option<usize>, run: Run) -> Vec<Option<usize>> {
        let stores = || {
            self.stores_to(run.doubleword, run.lanes)
                .filter(|&store| Some(store) != reader)
        };
        let is_initial = |lane: usize| {
            self.execution
                .initial_byte(run.doubleword * 8 + lane as u64)
                == run.value.to_le_bytes()[lane]
        };
        let initial =
            each_lane(run.lanes).all(is_initial) && (reader.is_some() || stores().next().is_none());
        let wrote = |&store: &usize| {
            let access = self.accesses[store].1;
            in_lanes(access.address, access.written) & lane_bits(run.lanes) == run.value
        };
        initial
            .then_some(None)
            .into_iter()
            .chain(stores().filter(wrote).map(Some))
            .collect()
    }

    fn refute(&mut self) -> Option<Proof> {
        let order = match self.saturate()? {
            Ok(order) => order,
            Err(cycle) => {
                self.cases += 1;
                return (self.cases <= MAX_CASES).then_some(Proof::Cycle(expose_rules(cycle)));
            }
        };
        let mut splits = self.open.clone();
        for (a, (_, access)) in self
            .accesses
            .iter()
            .enumerate()
            .filter(|(_, (_, access))| access.kind.writes())
        {
            let unordered = |&b: &usize| a < b && !order.reaches(a, b) && !order.reaches(b, a);
            let rivals = self
                .stores_to(access.address / 8, access.lanes())
                .filter(unordered);
            splits.extend(rivals.map(|b| vec![Assumption::Before(a, b), Assumption::Before(b, a)]));
        }
        // Take the split that leaves the fewest cases unrefuted.
        let mut scores = Vec::new();
        for split in &splits {
            let mut unrefuted = 0;
            for &assumption in split {
                unrefuted += usize::from(self.assuming(assumption, Self::saturate)?.is_ok());
            }
            scores.push((unrefuted, split.len()));
        }
        let best = (0..splits.len()).min_by_key(|&index| scores[index])?;
        let open = self.open.clone();
        if best < open.len() {
            self.open.remove(best);
        }
        let cases = splits[best]
            .iter()
            .map(|&assumption| Some((assumption, self.assuming(assumption, Self::refute)?)));
        let cases = cases.collect::<Option<_>>();
        self.open = open;
        cases.map(Proof::Cases)
    }

    fn assuming<T>(&mut self, assumption: Assumption, work: impl FnOnce(&mut Self) -> T) -> T {
        self.assumed.push(assumption);
        let result = work(self);
        self.assumed.pop();
        result
    }

    fn readings(&self) -> impl Iterator<Item = Reading> {
        self.assumed
            .iter()
            .filter_map(|assumption| match assumption {
                Assumption::Reads(reading) => Some(*reading),
                Assumption::Before(..) => None,
            })
    }

    /// All that follows from the assumptions, or a cycle. `None` when the work runs out.
    fn saturate(&mut self) -> Option<Result<Order, Vec<Step>>> {
        let count = self.accesses.len();
        let mut order = Order::new(count);
        self.add_given_edges(&mut order);
        loop {
            self.work += count * count * (count + 100);
            if self.work > MAX_WORK {
                return None;
            }
            order.close();
            if let Some(cycle) = order.cheapest_cycle() {
                return Some(Err(cycle));
            }
            let inferred = self.infer(&order);
            if inferred.is_empty() {
                return Some(Ok(order));
            }
            inferred.into_iter().for_each(|step| order.add(step));
        }
    }

    /// The SC of an LR.
    fn partner(&self, reader: usize) -> Option<usize> {
        let (id, access) = self.accesses[reader];
        let distance = distance_to_sc(&self.execution.harts[id.hart][id.index..])
            .filter(|_| access.kind == Kind::LoadReserved)?;
        self.accesses.iter().position(|(other, _)| {
            *other
                == EventId {
                    index: id.index + distance,
                    ..id
                }
        })
    }

    fn add_given_edges(&self, order: &mut Order) {
        let mut add = |from, to, reason| order.add(Step::new(from, to, reason, Vec::new()));
        let source = &|reader: EventId, lane: usize| {
            let covers = |reading: &Reading| {
                reading
                    .reader
                    .is_some_and(|number| self.accesses[number].0 == reader)
                    && reading.lanes >> lane & 1 == 1
            };
            let source = self.readings().find(covers)?.source;
            Some(source.map_or(Source::Initial, |store| {
                Source::Store(self.accesses[store].0)
            }))
        };
        for (b, &(later, _)) in self.accesses.iter().enumerate() {
            for a in (0..b).filter(|&a| self.same_hart(a, b)) {
                let events = &self.execution.harts[later.hart];
                let pair = Pair {
                    events,
                    hart: later.hart,
                    a: self.accesses[a].0.index,
                    b: later.index,
                    source,
                };
                if let Some(rule) = Rule::of(self.model).find(|rule| rule.orders(&pair)) {
                    add(a, b, Reason::Rule(rule));
                }
            }
        }
        for assumption in &self.assumed {
            if let Assumption::Before(a, b) = *assumption {
                add(a, b, Reason::Assumed);
            }
        }
        for Reading {
            reader,
            source,
            doubleword,
            lanes,
        } in self.readings()
        {
            let others = self
                .stores_to(doubleword, lanes)
                .filter(|&store| Some(store) != source && Some(store) != reader);
            let Some(reader) = reader else {
                others
                    .zip(source.iter().cycle())
                    .for_each(|(store, &last)| add(store, last, Reason::FinalValue));
                continue;
            };
            let own_earlier = |store: usize| self.same_hart(store, reader) && store < reader;
            if let Some(source) = source {
                if !own_earlier(source) {
                    add(source, reader, Reason::ReadsFrom);
                } else if let Some(sc) = self.partner(reader) {
                    add(source, sc, Reason::ReservedSource { reserver: reader });
                }
            }
            // A forwarded load may pass the stores that are older than its source.
            let forwarded = source.filter(|&source| own_earlier(source));
            for store in others.filter(|&store| own_earlier(store) && Some(store) > forwarded) {
                add(store, reader, Reason::PassedOwnStore);
            }
        }
    }

    /// New edges, by the load value axiom and the atomicity axiom.
    fn infer(&self, order: &Order) -> Vec<Step> {
        let mut steps = Vec::new();
        let mut add = |from, to, reason, support: Option<(usize, usize)>| {
            if !order.reaches(from, to) {
                steps.push(Step::new(
                    from,
                    to,
                    reason,
                    support.map_or(Vec::new(), |(a, b)| order.path(a, b)),
                ));
            }
        };
        for Reading {
            reader,
            source,
            doubleword,
            lanes,
        } in self.readings()
        {
            let Some(reader) = reader else { continue };
            for store in self
                .stores_to(doubleword, lanes)
                .filter(|&store| Some(store) != source && store != reader)
            {
                if source.is_none_or(|source| order.reaches(source, store)) {
                    let support = source.map(|source| (source, store));
                    add(reader, store, Reason::FromRead { source }, support);
                    if let Some(sc) = self
                        .partner(reader)
                        .filter(|_| !self.same_hart(store, reader))
                    {
                        add(
                            sc,
                            store,
                            Reason::Atomicity {
                                reserver: reader,
                                source,
                            },
                            support,
                        );
                    }
                }
                if let Some(source) = source.filter(|_| order.reaches(store, reader)) {
                    add(
                        store,
                        source,
                        Reason::Coherence { reader },
                        Some((store, reader)),
                    );
                }
            }
        }
        steps
    }
}

/// A cycle of stores alone hides the rule that was broken in the support of a step. Turned inside
/// out, that support is the cycle, and the order of stores is what closes it.
fn expose_rules(mut cycle: Vec<Step>) -> Vec<Step> {
    let names_rule =
        |step: &Step| matches!(step.reason, Reason::Rule(rule) if rule != Rule::OverlappingStore);
    let hiding = cycle
        .iter()
        .enumerate()
        .find_map(|(index, step)| match step.reason {
            Reason::Coherence { reader } if step.support.iter().any(names_rule) => {
                Some((index, reader))
            }
            _ => None,
        });
    let Some((index, reader)) = hiding.filter(|_| !cycle.iter().any(names_rule)) else {
        return cycle;
    };
    cycle.rotate_left(index);
    let step = cycle.remove(0);
    let closing = Step::new(
        reader,
        step.from,
        Reason::FromRead {
            source: Some(step.to),
        },
        cycle,
    );
    step.support.iter().cloned().chain([closing]).collect()
}
