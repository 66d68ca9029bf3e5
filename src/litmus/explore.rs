//! Lists the final states that a memory model allows for a litmus test.
//!
//! The search gives values to reads one at a time, each from the stores that are known so far, and
//! asks the checker about the partial execution. A read may instead be deferred, to take its value
//! from a store that is not known yet. That misses nothing: dependencies and rf form no cycle in a
//! legal execution, so some read always has all its true sources among the known stores.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::error::ExploreError;
use super::options::Options;
use super::test::OperationSet;
use super::test::{Location, State, Test, variable_address};
use super::thread::{
    MAX_OPERATIONS, PendingRead, SC_FAILURE, SC_SUCCESS, StopReason, ThreadState, run_thread,
};
use super::values::{Candidate, join_halves, layered_values};
use crate::rvwmo::{Budget, Bytes, Checker, Execution, Verdict};

/// A test with more final states than this is too large to list.
const MAX_STATES: usize = 1_000_000;
/// The most nodes that the search remembers as visited, to bound its memory.
const MAX_VISITED: usize = 3_000_000;
/// The steps (units of the work budget) charged for each node of the search.
const STEPS_PER_NODE: u64 = 32;
/// The steps charged for each call of the checker, on top of those that it charges itself.
const STEPS_PER_CHECK: u64 = 64;
/// The steps charged for each event of a checked execution.
const STEPS_PER_EVENT: u64 = 6;

/// The final states that a memory model allows for a litmus test.
#[derive(Default)]
pub struct AllowedStates {
    /// The allowed final states, each with a value for every entry of `Test::shown`.
    pub states: BTreeSet<State>,
    /// Whether some execution was cut off at the loop limit `Options::unroll`, so that `states` may
    /// be incomplete.
    pub hit_unroll_limit: bool,
    /// Whether some thread can spin in a loop whose iterations change nothing.
    can_spin: bool,
    /// How many of the states are reachable only if an aligned access is split into smaller ones.
    pub torn: usize,
}

impl AllowedStates {
    /// Whether some execution may never end.
    pub fn has_endless_loop(&self) -> bool {
        self.hit_unroll_limit || self.can_spin
    }
}

/// Lists the final states that `options.model` allows for `test`.
pub fn explore(
    test: &Test,
    options: &Options,
    checker: &mut Checker,
) -> Result<AllowedStates, ExploreError> {
    let untorn = Options {
        split_accesses: false,
        ..*options
    };
    let whole = list_states(test, &untorn, checker)?;
    if !options.split_accesses || !test.mixes_sizes() || test.keeps_accesses_whole {
        return Ok(whole);
    }
    let split = list_states(test, options, checker)?;
    Ok(AllowedStates {
        torn: split.states.difference(&whole.states).count(),
        ..split
    })
}

/// Runs one search for the test's allowed final states. It leaves `AllowedStates::torn` at 0.
fn list_states(
    test: &Test,
    options: &Options,
    checker: &mut Checker,
) -> Result<AllowedStates, ExploreError> {
    let choices = vec![[None; MAX_OPERATIONS]; test.threads.len()];
    let (threads, harts) = (0..test.threads.len())
        .map(|thread| run_thread(test, thread, &choices[thread], options))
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
        final_values: Vec::new(),
    };
    let mut explorer = Explorer {
        test,
        options,
        budget: checker.budget(options.max_steps),
        checker,
        choices,
        threads,
        execution,
        deferred: Vec::new(),
        hash_of_choices: 0,
        visited: FxHashSet::default(),
        allowed: AllowedStates::default(),
    };
    explorer.search()?;
    tracing::info!(
        "{}: the model allows {} final states",
        test.name,
        explorer.allowed.states.len()
    );
    Ok(explorer.allowed)
}

/// A read that must take some byte from a store that was not known when the read was deferred.
#[derive(Hash)]
struct DeferredRead {
    thread: usize,
    /// The read's number among the memory instructions that its thread has run.
    operation: usize,
    /// For each thread, the stores that were known when the read was deferred.
    known: SmallVec<[OperationSet; 4]>,
}

/// The state of the depth-first search for a test's allowed final states.
struct Explorer<'a> {
    test: &'a Test,
    options: &'a Options,
    checker: &'a mut Checker,
    /// By thread and memory instruction: the value chosen for a read, or the outcome for an SC.
    choices: Vec<[Option<u64>; MAX_OPERATIONS]>,
    /// How far each thread runs under the current `choices`, and its registers there.
    threads: Vec<ThreadState>,
    /// The partial execution that the current `choices` give.
    execution: Execution,
    /// The reads that the current path of the search has put off until more stores are known.
    deferred: Vec<DeferredRead>,
    /// The XOR of a hash of each entry of `choices` that is set.
    hash_of_choices: u128,
    /// The hashes of the search nodes visited so far. If stores write the same value, as those of a
    /// lock do, deferring a read often leads back to the same choices.
    visited: FxHashSet<u128>,
    /// The final states found so far.
    allowed: AllowedStates,
    /// How much more work the search may do before it gives up.
    budget: Budget,
}

impl Explorer<'_> {
    /// Whether the memory model allows the current partial execution.
    fn is_allowed(&mut self) -> Result<bool, ExploreError> {
        self.charge(STEPS_PER_CHECK + STEPS_PER_EVENT * self.execution.event_count() as u64)?;
        match (self.checker).check_within(&self.execution, self.options.model, &mut self.budget) {
            Verdict::Undecided => Err(self.too_many_steps()),
            verdict => Ok(verdict == Verdict::Allowed),
        }
    }

    /// Deducts `steps` from the search's work budget, or fails if too few are left.
    fn charge(&mut self, steps: u64) -> Result<(), ExploreError> {
        (self.budget.charge(steps)).map_err(|_| self.too_many_steps())
    }

    /// The error for a search that has used up its work budget.
    fn too_many_steps(&self) -> ExploreError {
        let limit = self.options.max_steps;
        ExploreError::TooManySteps { limit }
    }

    /// Tries `choice` as the value read, or the SC's outcome, of a thread's memory instruction
    /// number `operation`. Searches on from there, and then undoes the choice.
    fn choose(&mut self, thread: usize, operation: usize, choice: u64) -> Result<(), ExploreError> {
        let hash = hash_128((thread, operation, choice));
        self.choices[thread][operation] = Some(choice);
        self.hash_of_choices ^= hash;
        if self.visit() {
            self.run_and_search(thread)?;
        }
        self.hash_of_choices ^= hash;
        self.choices[thread][operation] = None;
        Ok(())
    }

    /// Marks the current search node (its choices and deferred reads) as visited. Returns whether
    /// this is the first visit.
    fn visit(&mut self) -> bool {
        let mut hash = self.hash_of_choices;
        for (index, read) in self.deferred.iter().enumerate() {
            let mut later = self.deferred[index + 1..].iter();
            if self.choices[read.thread][read.operation].is_none()
                && !later.any(|it| (it.thread, it.operation) == (read.thread, read.operation))
            {
                hash ^= hash_128(read);
            }
        }
        match self.visited.len() < MAX_VISITED {
            true => self.visited.insert(hash),
            false => !self.visited.contains(&hash),
        }
    }

    /// Reruns `thread` after a new choice for it, and continues the search if the model allows the
    /// result.
    fn run_and_search(&mut self, thread: usize) -> Result<(), ExploreError> {
        let (thread_state, events) =
            run_thread(self.test, thread, &self.choices[thread], self.options);
        self.charge(thread_state.instructions)?;
        let thread_state = std::mem::replace(&mut self.threads[thread], thread_state);
        let events = std::mem::replace(&mut self.execution.harts[thread], events);
        let is_futile = match self.threads[thread].end {
            StopReason::Impossible => true,
            StopReason::LoopLimit => self.allowed.hit_unroll_limit,
            StopReason::Spinning => self.allowed.can_spin,
            _ => false,
        };
        if !is_futile && self.is_allowed()? {
            self.search()?;
        }
        (self.threads[thread], self.execution.harts[thread]) = (thread_state, events);
        Ok(())
    }

    /// Explores every completion of the current partial execution, which the model allows.
    fn search(&mut self) -> Result<(), ExploreError> {
        self.charge(STEPS_PER_NODE)?;
        for thread in 0..self.threads.len() {
            match self.threads[thread].end {
                StopReason::AtSc(operation) => {
                    self.choose(thread, operation, SC_SUCCESS)?;
                    return self.choose(thread, operation, SC_FAILURE);
                }
                StopReason::LoopLimit => {
                    self.allowed.hit_unroll_limit = true;
                    return Ok(());
                }
                StopReason::Spinning => {
                    self.allowed.can_spin = true;
                    return Ok(());
                }
                _ => {}
            }
        }
        // Pick the next read to give a value to. Prefer one that cannot be deferred, because no
        // store that is still unknown could supply it.
        let mut next = None;
        let mut complete = true;
        'threads: for (thread, thread_state) in self.threads.iter().enumerate() {
            for &read in &thread_state.pending_reads {
                complete = false;
                let may_defer = self.may_defer(thread, read);
                if next.is_none() || !may_defer {
                    let values = self.new_values(thread, read)?;
                    if !values.is_empty() || !may_defer {
                        next = Some((thread, read.operation, values, may_defer));
                    }
                }
                if !may_defer {
                    break 'threads;
                }
            }
        }
        let Some((thread, operation, values, may_defer)) = next else {
            return if complete { self.finish() } else { Ok(()) };
        };
        for value in values {
            self.choose(thread, operation, value)?;
        }
        if may_defer {
            let known = |thread_state: &ThreadState| {
                thread_state
                    .stores
                    .iter()
                    .fold(0, |set, (operation, _)| set | 1 << operation)
            };
            self.deferred.push(DeferredRead {
                thread,
                operation,
                known: self.threads.iter().map(known).collect(),
            });
            self.search()?;
            self.deferred.pop();
        }
        Ok(())
    }

    /// Whether `read` could take its value from a store whose address or value is not known yet.
    fn may_defer(&self, thread: usize, read: PendingRead) -> bool {
        self.threads
            .iter()
            .enumerate()
            .any(|(other, thread_state)| {
                let mut visible = thread_state
                    .pending_stores
                    .iter()
                    .filter(|store| other != thread || store.operation < read.operation);
                (other != thread && thread_state.end == StopReason::Stalled)
                    || visible.any(|store| {
                        store.span.start < read.address + u64::from(read.size)
                            && read.address < store.span.end
                    })
            })
    }

    /// The values that `read` can take from the known stores. If the search has deferred the read,
    /// the values that it tried before then are left out.
    fn new_values(&self, thread: usize, read: PendingRead) -> Result<Vec<u64>, ExploreError> {
        let deferred = self
            .deferred
            .iter()
            .rfind(|deferred| (deferred.thread, deferred.operation) == (thread, read.operation));
        let mut stores = Vec::new();
        for (other, thread_state) in self.threads.iter().enumerate() {
            for &(operation, item) in thread_state
                .stores
                .iter()
                .filter(|(operation, _)| other != thread || *operation < read.operation)
            {
                stores.push(Candidate {
                    item,
                    is_new: deferred
                        .is_none_or(|deferred| deferred.known[other] >> operation & 1 == 0),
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
            .filter(|value| value.is_new || deferred.is_none())
            .map(|value| value.item)
            .collect())
    }

    /// The values that a read at `address` can return from the initial state and `stores`, if each
    /// part of `part_size` bytes is read atomically.
    fn values(
        &self,
        address: u64,
        size: u8,
        stores: &[Candidate<Bytes>],
        part_size: u8,
    ) -> Result<Vec<Candidate<u64>>, ExploreError> {
        if size > part_size {
            let half = size / 2;
            let lows = self.values(address, half, stores, part_size)?;
            let highs = self.values(address + u64::from(half), half, stores, part_size)?;
            return join_halves(&lows, &highs, half);
        }
        let initial = (address..address + u64::from(size)).rfold(0, |value, at| {
            value << 8 | u64::from(self.execution.initial_byte(at))
        });
        let initial = Candidate {
            item: initial,
            is_new: false,
        };
        layered_values(address, size, initial, stores, size..=8)
    }

    /// Records the final states of an allowed execution in which every read has its value.
    fn finish(&mut self) -> Result<(), ExploreError> {
        for thread_state in &self.threads {
            if let StopReason::Fault(fault) = &thread_state.end {
                return Err(fault.clone().into());
            }
        }
        let stores = self
            .threads
            .iter()
            .flat_map(|thread_state| &thread_state.stores);
        let stores: Vec<_> = stores
            .map(|&(_, item)| Candidate { item, is_new: true })
            .collect();
        let mut state = vec![0; self.test.locations.len()];
        let mut undetermined = Vec::new();
        for (number, &location) in self.test.locations.iter().enumerate() {
            let ty = self.test.type_of(location);
            match location {
                Location::Register { thread, register } => {
                    let value = self.threads[thread].registers[register.index()];
                    state[number] = ty.value(value.expect("every read has its value"));
                }
                Location::Memory { variable, element } => {
                    let (address, size) = (
                        variable_address(variable) + element as u64 * u64::from(ty.size()),
                        ty.size(),
                    );
                    let values = self.values(address, size, &stores, size)?;
                    let mut final_values: Vec<_> = values
                        .iter()
                        .map(|value| Bytes {
                            address,
                            size,
                            value: value.item,
                        })
                        .collect();
                    // If any store wrote to this location, keep only the final values that have a
                    // byte from some store.
                    if values.iter().any(|value| value.is_new) {
                        let mut stored = values.iter().map(|value| value.is_new);
                        final_values.retain(|_| stored.next() == Some(true));
                    }
                    match final_values[..] {
                        [only] => state[number] = ty.value(only.value),
                        _ => undetermined.push((number, final_values)),
                    }
                }
            }
        }
        self.choose_final_values(&mut state, &undetermined)
    }

    /// Records `state` once for each allowed combination of final values in memory. `undetermined`
    /// lists the locations that are still open, each with its possible values.
    fn choose_final_values(
        &mut self,
        state: &mut State,
        undetermined: &[(usize, Vec<Bytes>)],
    ) -> Result<(), ExploreError> {
        let Some(((location, final_values), rest)) = undetermined.split_first() else {
            self.allowed.states.extend(self.test.shown_state(state));
            return match self.allowed.states.len() > MAX_STATES {
                true => Err(ExploreError::TooManyStates { limit: MAX_STATES }),
                false => Ok(()),
            };
        };
        for &last in final_values {
            state[*location] = self
                .test
                .type_of(self.test.locations[*location])
                .value(last.value);
            self.execution.final_values.push(last);
            if self.is_allowed()? {
                self.choose_final_values(state, rest)?;
            }
            self.execution.final_values.pop();
        }
        Ok(())
    }
}

/// A hash that is wide enough for no two nodes of a search to share one.
fn hash_128(value: impl Hash) -> u128 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    let low = hasher.finish();
    low.hash(&mut hasher);
    u128::from(hasher.finish()) << 64 | u128::from(low)
}
