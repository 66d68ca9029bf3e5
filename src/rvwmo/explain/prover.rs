//! Finds a proof that a person can check, for an execution that is small and forbidden.
//!
//! The prover shares no code with the search. It takes each edge from `ppo` and the axioms, infers
//! co and fr until a cycle closes, and splits into cases where inference stalls.

use super::cells::{CellValue, Cells};
use super::order::{Order, ProofStep, Reason};
use super::proof::{Assumption, Proof, RfEdge};
use crate::profile::MemoryModel;
use crate::rvwmo::byte_mask::{byte_indices, byte_mask, expand_to_bits, shift_into_doubleword};
use crate::rvwmo::execution::{Access, AccessKind, EventId, Execution, distance_to_sc};
use crate::rvwmo::ppo::{Pair, Rule, Source};

/// The most accesses for which a proof is sought. With more, it would be too long to help.
const MAX_ACCESSES: usize = 160;
/// The most cases that a proof by cases may have.
const MAX_CASES: usize = 64;
/// The limit on `Prover::work`, the estimated operations spent on finding a proof.
const MAX_WORK: usize = 400_000_000;

/// A proof that `model` forbids `execution`, or `Proof::Search` if no short one is found.
pub fn find_proof(execution: &Execution, model: MemoryModel) -> Proof {
    let accesses: Vec<_> = execution.accesses().collect();
    if accesses.len() > MAX_ACCESSES {
        return Proof::Search;
    }
    let mut prover = Prover {
        execution,
        model,
        accesses,
        assumed: Vec::new(),
        undecided_reads: Vec::new(),
        cases: 0,
        work: 0,
    };
    let cells = Cells::new(execution);
    let reads = prover.accesses.iter().enumerate();
    let reads = reads.map(|(reader, (_, access))| {
        (
            Some(reader),
            access.address,
            access.known_mask(),
            access.read,
        )
    });
    let final_reads = execution.final_values.iter().map(|bytes| {
        (
            None,
            bytes.address,
            byte_mask(bytes.address, bytes.size),
            bytes.value,
        )
    });
    for (reader, address, set, value) in reads.chain(final_reads).collect::<Vec<_>>() {
        let mut groups: Vec<(Vec<Option<usize>>, u8)> = Vec::new();
        for cell in cells.split(address, set, value) {
            let sources = prover.sources(reader, cell);
            match groups.iter_mut().find(|(same, _)| *same == sources) {
                _ if sources.is_empty() => {
                    return Proof::NoSource {
                        reader,
                        address: cell.doubleword * 8 + u64::from(cell.byte_mask.trailing_zeros()),
                    };
                }
                Some((_, byte_mask)) => *byte_mask |= cell.byte_mask,
                None => groups.push((sources, cell.byte_mask)),
            }
        }
        for (sources, byte_mask) in groups {
            let rf_edge = |source| {
                Assumption::Reads(RfEdge {
                    reader,
                    source,
                    doubleword: address / 8,
                    byte_mask,
                })
            };
            match sources[..] {
                [source] => prover.assumed.push(rf_edge(source)),
                _ => prover
                    .undecided_reads
                    .push(sources.into_iter().map(rf_edge).collect()),
            }
        }
    }
    prover.refute().unwrap_or(Proof::Search)
}

/// The state of the search for a readable proof that an execution is forbidden.
struct Prover<'a> {
    /// The harts' memory accesses, fences and dependencies that the checker judges.
    execution: &'a Execution,
    model: MemoryModel,
    /// The execution's accesses. A proof refers to each by its index here.
    accesses: Vec<(EventId, &'a Access)>,
    /// What the proof may assume: the reads-from edges that follow from the values alone, and then
    /// the assumptions of the current case of a proof by cases.
    assumed: Vec<Assumption>,
    /// For each read that several stores could have supplied, one assumption per possible store.
    undecided_reads: Vec<Vec<Assumption>>,
    /// The number of cases refuted so far, limited by `MAX_CASES`.
    cases: usize,
    /// An estimate of the operations done so far, limited by `MAX_WORK`.
    work: usize,
}

impl Prover<'_> {
    /// The numbers of the stores that write any byte of `byte_mask` at address `8 * doubleword`.
    fn stores_to(&self, doubleword: u64, byte_mask: u8) -> impl Iterator<Item = usize> {
        (0..self.accesses.len()).filter(move |&number| {
            let access = self.accesses[number].1;
            access.kind.writes()
                && access.address / 8 == doubleword
                && access.byte_mask() & byte_mask != 0
        })
    }

    /// Whether the accesses with the numbers `a` and `b` belong to one hart.
    fn same_hart(&self, a: usize, b: usize) -> bool {
        self.accesses[a].0.hart == self.accesses[b].0.hart
    }

    /// The stores that wrote this value to this cell. `None` stands for the initial state.
    fn sources(&self, reader: Option<usize>, cell: CellValue) -> Vec<Option<usize>> {
        let stores = || {
            self.stores_to(cell.doubleword, cell.byte_mask)
                .filter(|&store| Some(store) != reader)
        };
        let is_initial = |byte_index: usize| {
            self.execution
                .initial_byte(cell.doubleword * 8 + byte_index as u64)
                == cell.value.to_le_bytes()[byte_index]
        };
        let initial = byte_indices(cell.byte_mask).all(is_initial)
            && (reader.is_some() || stores().next().is_none());
        let wrote = |&store: &usize| {
            let access = self.accesses[store].1;
            shift_into_doubleword(access.address, access.written) & expand_to_bits(cell.byte_mask)
                == cell.value
        };
        initial
            .then_some(None)
            .into_iter()
            .chain(stores().filter(wrote).map(Some))
            .collect()
    }

    /// A proof that the current assumptions lead to a cycle, by cases if need be. `None` if none is
    /// found within the limits.
    fn refute(&mut self) -> Option<Proof> {
        let order = match self.saturate()? {
            Ok(order) => order,
            Err(cycle) => {
                self.cases += 1;
                return (self.cases <= MAX_CASES).then_some(Proof::Cycle(expose_rules(cycle)));
            }
        };
        let mut splits = self.undecided_reads.clone();
        for (a, (_, access)) in self
            .accesses
            .iter()
            .enumerate()
            .filter(|(_, (_, access))| access.kind.writes())
        {
            let unordered = |&b: &usize| a < b && !order.reaches(a, b) && !order.reaches(b, a);
            let unordered_stores = self
                .stores_to(access.address / 8, access.byte_mask())
                .filter(unordered);
            splits.extend(
                unordered_stores.map(|b| vec![Assumption::Before(a, b), Assumption::Before(b, a)]),
            );
        }
        // Of the ways to split the proof into cases, take the one with the fewest cases that do not
        // lead straight to a cycle.
        let mut scores = Vec::new();
        for split in &splits {
            let mut unrefuted = 0;
            for &assumption in split {
                unrefuted += usize::from(self.assuming(assumption, Self::saturate)?.is_ok());
            }
            scores.push((unrefuted, split.len()));
        }
        let best = (0..splits.len()).min_by_key(|&index| scores[index])?;
        let open = self.undecided_reads.clone();
        if best < open.len() {
            self.undecided_reads.remove(best);
        }
        let cases = splits[best]
            .iter()
            .map(|&assumption| Some((assumption, self.assuming(assumption, Self::refute)?)));
        let cases = cases.collect::<Option<_>>();
        self.undecided_reads = open;
        cases.map(Proof::Cases)
    }

    /// Runs `work` with `assumption` added to the current ones, and then removes it.
    fn assuming<T>(&mut self, assumption: Assumption, work: impl FnOnce(&mut Self) -> T) -> T {
        self.assumed.push(assumption);
        let result = work(self);
        self.assumed.pop();
        result
    }

    /// The reads-from edges that the values fix, or that the current case assumes.
    fn rf_edges(&self) -> impl Iterator<Item = RfEdge> {
        self.assumed
            .iter()
            .filter_map(|assumption| match assumption {
                Assumption::Reads(rf_edge) => Some(*rf_edge),
                Assumption::Before(..) => None,
            })
    }

    /// Infers all edges that follow from the assumptions. Gives `Ok` with their order, `Err` with a
    /// cycle that they form, or `None` if the work exceeds `MAX_WORK`.
    fn saturate(&mut self) -> Option<Result<Order, Vec<ProofStep>>> {
        let count = self.accesses.len();
        let mut order = Order::new(count);
        self.add_given_edges(&mut order);
        loop {
            self.work += count * count * (count + 100);
            if self.work > MAX_WORK {
                return None;
            }
            order.compute_paths();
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

    /// The SC paired with `reader`, if that is an LR and has one.
    fn paired_sc(&self, reader: usize) -> Option<usize> {
        let (id, access) = self.accesses[reader];
        let distance = distance_to_sc(&self.execution.harts[id.hart][id.index..])
            .filter(|_| access.kind == AccessKind::LoadReserved)?;
        self.accesses.iter().position(|(other, _)| {
            *other
                == EventId {
                    index: id.index + distance,
                    ..id
                }
        })
    }

    /// Adds the edges that follow directly from ppo and the assumptions, with no inference.
    fn add_given_edges(&self, order: &mut Order) {
        let mut add = |from, to, reason| order.add(ProofStep::new(from, to, reason, Vec::new()));
        let source = &|reader: EventId, byte_index: usize| {
            let covers = |rf_edge: &RfEdge| {
                rf_edge
                    .reader
                    .is_some_and(|number| self.accesses[number].0 == reader)
                    && rf_edge.byte_mask >> byte_index & 1 == 1
            };
            let source = self.rf_edges().find(covers)?.source;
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
        for RfEdge {
            reader,
            source,
            doubleword,
            byte_mask,
        } in self.rf_edges()
        {
            let others = self
                .stores_to(doubleword, byte_mask)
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
                } else if let Some(sc) = self.paired_sc(reader) {
                    add(source, sc, Reason::ReservedSource { lr: reader });
                }
            }
            // If the load was forwarded from its own hart's store, it need not follow that store or
            // older ones. It follows its hart's other earlier stores to these bytes.
            let forwarded = source.filter(|&source| own_earlier(source));
            for store in others.filter(|&store| own_earlier(store) && Some(store) > forwarded) {
                add(store, reader, Reason::PassedOwnStore);
            }
        }
    }

    /// The fr, co and atomicity edges that the axioms add to `order`.
    fn infer(&self, order: &Order) -> Vec<ProofStep> {
        let mut steps = Vec::new();
        let mut add = |from, to, reason, support: Option<(usize, usize)>| {
            if !order.reaches(from, to) {
                steps.push(ProofStep::new(
                    from,
                    to,
                    reason,
                    support.map_or(Vec::new(), |(a, b)| order.path(a, b)),
                ));
            }
        };
        for RfEdge {
            reader,
            source,
            doubleword,
            byte_mask,
        } in self.rf_edges()
        {
            let Some(reader) = reader else { continue };
            for store in self
                .stores_to(doubleword, byte_mask)
                .filter(|&store| Some(store) != source && store != reader)
            {
                if source.is_none_or(|source| order.reaches(source, store)) {
                    let support = source.map(|source| (source, store));
                    add(reader, store, Reason::FromRead { source }, support);
                    if let Some(sc) = self
                        .paired_sc(reader)
                        .filter(|_| !self.same_hart(store, reader))
                    {
                        add(sc, store, Reason::Atomicity { lr: reader, source }, support);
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

/// Rewrites a cycle so that it shows the broken ppo rule. In a cycle of stores alone, that rule is
/// hidden in the path that supports a coherence edge. That path then becomes the cycle, closed by a
/// from-read edge.
fn expose_rules(mut cycle: Vec<ProofStep>) -> Vec<ProofStep> {
    let names_rule = |step: &ProofStep| matches!(step.reason, Reason::Rule(rule) if rule != Rule::OverlappingStore);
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
    let closing = ProofStep::new(
        reader,
        step.from,
        Reason::FromRead {
            source: Some(step.to),
        },
        cycle,
    );
    step.support.iter().cloned().chain([closing]).collect()
}
