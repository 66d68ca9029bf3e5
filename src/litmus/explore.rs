//! Lists the final states that a memory model allows a test.
//!
//! The search gives values to reads one at a time, each from the stores that are known so far, and
//! asks the checker about the partial execution. A read may instead be put off, to take its value
//! from a store that is not known yet. That misses nothing: dependencies and reads-from form no
//! cycle in a legal execution, so some read always has all its true sources among the known stores.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::Malformed;
use super::test::{Place, State, Test, VARIABLE_PITCH, variable_address};
use super::thread::{self, End, MAX_OPERATIONS, OpenRead, Operations, Run, SC_FAILURE, SC_SUCCESS};
use crate::isa::Xlen;
use crate::profile::{MemoryModel, Profile};
use crate::rvwmo::{Bytes, Checker, Execution, Verdict};

/// Limits on one test.
const MAX_STATES: usize = 1_000_000;
const MAX_VALUES_OF_A_READ: usize = 65_536;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub model: MemoryModel,
    /// An SC may succeed in the aligned block of this many bytes round its LR's address, and
    /// always within the bytes that the LR read.
    pub reservation: u64,
    /// How often a thread may jump back to each label.
    pub unroll: u32,
    /// Tear every load and store into pieces of the test's smallest access, as herd7's mixed-size
    /// mode does. The manual allows that only if the access is misaligned.
    pub split_accesses: bool,
    pub xlen: Xlen,
    /// A limit on the events of all executions that are checked.
    pub most_work: u64,
}

impl Options {
    pub const DEFAULT: Self = Self {
        model: MemoryModel::Rvwmo,
        reservation: 1,
        unroll: 2,
        split_accesses: false,
        xlen: Xlen::Rv64,
        most_work: 300_000_000,
    };

    /// All that a core may do. The harness gives each variable its own lines, so an SC can succeed
    /// on another variable only if a reservation is larger than a line.
    pub fn for_core(profile: &Profile) -> Self {
        let within_line = profile.choices.reservation_bytes <= profile.cache.line_bytes;
        Self {
            model: profile.memory_model,
            reservation: if within_line {
                VARIABLE_PITCH
            } else {
                u64::MAX
            },
            xlen: profile.xlen(),
            ..Self::DEFAULT
        }
    }

    pub(super) fn reserves(&self, reserved: u64, size: u8, address: u64) -> bool {
        let block = self.reservation.max(size.into());
        reserved / block == address / block
    }
}

#[derive(Default)]
pub struct Allowed {
    /// Over `Test::shown`.
    pub states: BTreeSet<State>,
    /// Some execution ran into `Options::unroll`, so there may be more states.
    pub loops_cut: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExploreError {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("the test has too many executions to list")]
    TooLarge,
}

pub fn explore(
    test: &Test,
    options: &Options,
    checker: &mut Checker,
) -> Result<Allowed, ExploreError> {
    let choices = vec![[None; MAX_OPERATIONS]; test.threads.len()];
    let (runs, harts) = (0..test.threads.len())
        .map(|thread| thread::run(test, thread, &choices[thread], options))
        .unzip();
    let initial = test
        .variables
        .iter()
        .enumerate()
        .flat_map(|(number, variable)| {
            let size = variable.ty.size();
            let addresses = (variable_address(number)..).step_by(size.into());
            addresses
                .zip(&variable.initial)
                .filter(|(_, value)| **value != 0)
                .map(move |(address, &value)| Bytes {
                    address,
                    size,
                    value,
                })
        });
    let execution = Execution {
        harts,
        initial: initial.collect(),
        last: Vec::new(),
    };
    let mut explorer = Explorer {
        test,
        options,
        checker,
        choices,
        runs,
        execution,
        put_off: Vec::new(),
        allowed: Allowed::default(),
        work: 0,
    };
    explorer.search()?;
    Ok(explorer.allowed)
}

/// A read that must take some byte from a store that was not known when it was put off.
struct PutOff {
    thread: usize,
    operation: usize,
    known: SmallVec<[Operations; 4]>,
}

/// A store that a read may see, or a value that it may have. New if it was not tried before.
#[derive(Clone, Copy)]
struct Offer<T> {
    item: T,
    is_new: bool,
}

struct Explorer<'a> {
    test: &'a Test,
    options: &'a Options,
    checker: &'a mut Checker,
    choices: Vec<[Option<u64>; MAX_OPERATIONS]>,
    runs: Vec<Run>,
    execution: Execution,
    put_off: Vec<PutOff>,
    allowed: Allowed,
    work: u64,
}

impl Explorer<'_> {
    fn is_allowed(&mut self) -> Result<bool, ExploreError> {
        self.work += 8 + self.execution.harts.iter().map(Vec::len).sum::<usize>() as u64;
        if self.work > self.options.most_work || self.allowed.states.len() > MAX_STATES {
            return Err(ExploreError::TooLarge);
        }
        match self.checker.check(&self.execution, self.options.model) {
            Verdict::Undecided => Err(ExploreError::TooLarge),
            verdict => Ok(verdict == Verdict::Allowed),
        }
    }

    fn choose(&mut self, thread: usize, operation: usize, choice: u64) -> Result<(), ExploreError> {
        self.choices[thread][operation] = Some(choice);
        let (run, events) = thread::run(self.test, thread, &self.choices[thread], self.options);
        let run = std::mem::replace(&mut self.runs[thread], run);
        let events = std::mem::replace(&mut self.execution.harts[thread], events);
        if self.runs[thread].end != End::Impossible && self.is_allowed()? {
            self.search()?;
        }
        (self.runs[thread], self.execution.harts[thread]) = (run, events);
        self.choices[thread][operation] = None;
        Ok(())
    }

    /// Goes on from a partial execution that is allowed.
    fn search(&mut self) -> Result<(), ExploreError> {
        for thread in 0..self.runs.len() {
            match self.runs[thread].end {
                End::AtSc(operation) => {
                    self.choose(thread, operation, SC_SUCCESS)?;
                    return self.choose(thread, operation, SC_FAILURE);
                }
                End::LoopLimit => {
                    self.allowed.loops_cut = true;
                    return Ok(());
                }
                _ => {}
            }
        }
        // Take a read that cannot be put off, if there is one.
        let mut next = None;
        let mut complete = true;
        'threads: for (thread, run) in self.runs.iter().enumerate() {
            for &read in &run.open_reads {
                complete = false;
                let may_wait = self.may_wait(thread, read);
                if next.is_none() || !may_wait {
                    let values = self.new_values(thread, read)?;
                    if !values.is_empty() || !may_wait {
                        next = Some((thread, read.operation, values, may_wait));
                    }
                }
                if !may_wait {
                    break 'threads;
                }
            }
        }
        let Some((thread, operation, values, may_wait)) = next else {
            return if complete { self.finish() } else { Ok(()) };
        };
        for value in values {
            self.choose(thread, operation, value)?;
        }
        if may_wait {
            let known = |run: &Run| {
                run.stores
                    .iter()
                    .fold(0, |set, (operation, _)| set | 1 << operation)
            };
            self.put_off.push(PutOff {
                thread,
                operation,
                known: self.runs.iter().map(known).collect(),
            });
            self.search()?;
            self.put_off.pop();
        }
        Ok(())
    }

    /// Whether a store that is not known yet could supply the read.
    fn may_wait(&self, thread: usize, read: OpenRead) -> bool {
        self.runs.iter().enumerate().any(|(other, run)| {
            let mut visible = run
                .open_stores
                .iter()
                .filter(|store| other != thread || store.operation < read.operation);
            (other != thread && run.end == End::Stalled)
                || visible.any(|store| {
                    store.span.start < read.address + u64::from(read.size)
                        && read.address < store.span.end
                })
        })
    }

    fn new_values(&self, thread: usize, read: OpenRead) -> Result<Vec<u64>, ExploreError> {
        let put_off = self
            .put_off
            .iter()
            .rfind(|put_off| (put_off.thread, put_off.operation) == (thread, read.operation));
        let mut stores = Vec::new();
        for (other, run) in self.runs.iter().enumerate() {
            for &(operation, item) in run
                .stores
                .iter()
                .filter(|(operation, _)| other != thread || *operation < read.operation)
            {
                stores.push(Offer {
                    item,
                    is_new: put_off
                        .is_none_or(|put_off| put_off.known[other] >> operation & 1 == 0),
                });
            }
        }
        let values = self.values(
            read.address,
            read.size,
            &stores,
            if read.address.is_multiple_of(read.size.into()) {
                read.size
            } else {
                1
            },
        )?;
        Ok(values
            .into_iter()
            .filter(|value| value.is_new || put_off.is_none())
            .map(|value| value.item)
            .collect())
    }

    /// The values that the initial state and the stores can make up, in pieces of this size.
    fn values(
        &self,
        address: u64,
        size: u8,
        stores: &[Offer<Bytes>],
        piece: u8,
    ) -> Result<Vec<Offer<u64>>, ExploreError> {
        if size > piece {
            let half = size / 2;
            let lows = self.values(address, half, stores, piece)?;
            let highs = self.values(address + u64::from(half), half, stores, piece)?;
            return join_halves(&lows, &highs, half);
        }
        let initial = (address..address + u64::from(size)).rfold(0, |value, at| {
            value << 8 | u64::from(self.execution.initial_byte(at))
        });
        let initial = Offer {
            item: initial,
            is_new: false,
        };
        layered_values(address, size, initial, stores, size..=8)
    }

    /// Records the final states of an allowed execution in which every read has its value.
    fn finish(&mut self) -> Result<(), ExploreError> {
        for run in &self.runs {
            if let End::Fault(fault) = &run.end {
                return Err(fault.clone().into());
            }
        }
        let stores = self.runs.iter().flat_map(|run| &run.stores);
        let stores: Vec<_> = stores
            .map(|&(_, item)| Offer { item, is_new: true })
            .collect();
        let mut state = vec![0; self.test.places.len()];
        let mut undetermined = Vec::new();
        for (number, &place) in self.test.places.iter().enumerate() {
            let ty = self.test.type_of(place);
            match place {
                Place::Register { thread, register } => {
                    let value = self.runs[thread].registers[register.index()];
                    state[number] = ty.value(value.expect("every read has its value"));
                }
                Place::Memory { variable, element } => {
                    let (address, size) = (
                        variable_address(variable) + element as u64 * u64::from(ty.size()),
                        ty.size(),
                    );
                    let piece = if self.options.split_accesses {
                        self.test.smallest_access()
                    } else {
                        size
                    };
                    let values = self.values(address, size, &stores, piece)?;
                    let mut lasts: Vec<_> = values
                        .iter()
                        .map(|value| Bytes {
                            address,
                            size,
                            value: value.item,
                        })
                        .collect();
                    // Once stored to, memory holds a stored value in some byte.
                    if values.iter().any(|value| value.is_new) {
                        let mut stored = values.iter().map(|value| value.is_new);
                        lasts.retain(|_| stored.next() == Some(true));
                    }
                    match lasts[..] {
                        [only] => state[number] = ty.value(only.value),
                        _ => undetermined.push((number, lasts)),
                    }
                }
            }
        }
        self.choose_last_values(&mut state, &undetermined)
    }

    fn choose_last_values(
        &mut self,
        state: &mut State,
        undetermined: &[(usize, Vec<Bytes>)],
    ) -> Result<(), ExploreError> {
        let Some(((place, lasts), rest)) = undetermined.split_first() else {
            self.allowed.states.extend(self.test.shown_state(state));
            return Ok(());
        };
        for &last in lasts {
            state[*place] = self
                .test
                .type_of(self.test.places[*place])
                .value(last.value);
            self.execution.last.push(last);
            if self.is_allowed()? {
                self.choose_last_values(state, rest)?;
            }
            self.execution.last.pop();
        }
        Ok(())
    }
}

/// The values of an aligned range, as `below` or as one store of these `sizes`, with narrower stores on
/// top. Two stores that both cover the range never mix in it, in herd7 as in the manual.
fn layered_values(
    address: u64,
    size: u8,
    below: Offer<u64>,
    stores: &[Offer<Bytes>],
    sizes: RangeInclusive<u8>,
) -> Result<Vec<Offer<u64>>, ExploreError> {
    let cut = |value: u64, from: u64, size: u8| value >> (8 * from) & u64::MAX >> (64 - 8 * size);
    let overlapping = stores.iter().filter(|Offer { item, .. }| {
        item.address < address + u64::from(size) && address < item.address + u64::from(item.size)
    });
    let has_narrower = overlapping.clone().any(|store| store.item.size < size);
    let covering = overlapping.filter(|store| sizes.contains(&store.item.size));
    let layers = covering.map(|&Offer { item, is_new }| Offer {
        item: cut(item.value, address - item.address, size),
        is_new,
    });
    let mut values: Vec<Offer<u64>> = Vec::new();
    for layer in std::iter::once(below).chain(layers) {
        let half = size / 2;
        let part = |from: u64| {
            let item = cut(layer.item, from, half);
            layered_values(
                address + from,
                half,
                Offer { item, ..layer },
                stores,
                half..=half,
            )
        };
        let mixes = match has_narrower {
            true => join_halves(&part(0)?, &part(half.into())?, half)?,
            false => vec![layer],
        };
        for mix in mixes {
            match values.iter_mut().find(|value| value.item == mix.item) {
                Some(value) => value.is_new |= mix.is_new,
                None => values.push(mix),
            }
        }
    }
    Ok(values)
}

fn join_halves(
    lows: &[Offer<u64>],
    highs: &[Offer<u64>],
    half: u8,
) -> Result<Vec<Offer<u64>>, ExploreError> {
    if lows.len() * highs.len() > MAX_VALUES_OF_A_READ {
        return Err(ExploreError::TooLarge);
    }
    let pairs = highs
        .iter()
        .flat_map(|high| lows.iter().map(move |low| (low, high)));
    let joined = pairs.map(|(low, high)| Offer {
        item: low.item | high.item << (8 * half),
        is_new: low.is_new || high.is_new,
    });
    Ok(joined.collect())
}
