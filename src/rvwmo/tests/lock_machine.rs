//! Generates traces of harts that increment a counter under a lock, on a simulated machine with
//! store buffers.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Write;

use rand::{RngExt, SeedableRng};

use super::Rng;

/// The kind of lock that the simulated harts take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Algorithm {
    /// A spinlock that repeats an atomic swap until it reads 0.
    Swap,
    /// A spinlock that polls with loads, and swaps only once it has read 0.
    TestAndTestAndSet,
    /// A compare-and-swap that writes the hart's number. An LR/SC lock gives the same trace.
    CompareAndSwap,
    /// A ticket lock: a hart takes a number with an AMO, and polls until the lock word shows it.
    Ticket,
    /// A broken lock: a plain load and then a store, which give no mutual exclusion.
    NotAtomic,
}

/// The parameters of a simulated run in which harts increment counters under locks.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pub algorithm: Algorithm,
    pub harts: usize,
    /// How many times each hart takes a lock and increments its counter.
    pub rounds: u64,
    /// How many locks there are, each with its own counter.
    pub locks: u64,
    /// Whether a fence follows each acquire and precedes each release.
    pub has_fences: bool,
    /// Whether the trace includes the failed attempts to take a lock.
    pub shows_spins: bool,
    /// The number, counted over all harts, of the one counter load that returns a stale value.
    pub stale_load: Option<u64>,
}

/// What a hart does next in its round of lock, increment and unlock.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    /// Begin a round, and draw a ticket if the lock uses them.
    Start,
    /// Load the lock word, to see whether this hart may take the lock.
    Poll,
    /// Try to take the lock.
    Acquire,
    /// Load the counter that the lock guards.
    Load,
    /// Store the incremented counter.
    Store,
    /// Free the lock.
    Release,
}

/// The state of one simulated hart.
struct Hart {
    /// What the hart does next.
    step: Step,
    /// How many rounds of lock, increment and unlock the hart has finished.
    round: u64,
    /// The number of the word that is this round's lock. The next two words hold the counter that
    /// it guards, and the next ticket to draw.
    lock: u64,
    /// The value of the lock word that lets this hart in: its ticket, or 0 for other kinds of lock.
    ticket: u64,
    /// The value that the hart last loaded from the counter.
    count: u64,
    /// The store buffer: each pending store's word number and value, oldest first.
    buffer: VecDeque<(u64, u64)>,
}

/// The shared memory of the simulated harts, and the trace of their accesses.
struct Machine {
    workload: Workload,
    /// The value of each word that has been written, by its number.
    memory: BTreeMap<u64, u64>,
    /// How many times the harts have loaded a counter so far.
    counter_loads: u64,
    /// The trace so far, in Axe's format.
    text: String,
}

/// The trace in Axe's format. Without a stale load it is legal under TSO.
pub fn trace(workload: Workload, seed: u64) -> String {
    let rng = &mut Rng::seed_from_u64(seed);
    let mut machine = Machine {
        workload,
        memory: BTreeMap::new(),
        counter_loads: 0,
        text: String::new(),
    };
    let idle = |_| Hart {
        step: Step::Start,
        round: 0,
        lock: 0,
        ticket: 0,
        count: 0,
        buffer: VecDeque::new(),
    };
    let mut harts: Vec<_> = (0..workload.harts).map(idle).enumerate().collect();
    while !harts.is_empty() {
        let index = rng.random_range(0..harts.len());
        let (number, hart) = &mut harts[index];
        if rng.random_bool(0.4) {
            machine.memory.extend(hart.buffer.pop_front());
        }
        if hart.step == Step::Start {
            hart.lock = 4 * rng.random_range(0..workload.locks);
        }
        machine.step(*number, hart);
        if hart.round == workload.rounds {
            machine.drain(hart);
            harts.swap_remove(index);
        }
    }
    machine.text
}

impl Machine {
    /// Runs the next step of `hart`, whose number is `number`, and appends it to the trace.
    fn step(&mut self, number: usize, hart: &mut Hart) {
        use Algorithm::*;
        let Workload {
            algorithm,
            shows_spins,
            ..
        } = self.workload;
        let (lock, counter, tickets) = (hart.lock, hart.lock + 1, hart.lock + 2);
        let log = |text: &mut String, operation: String| {
            writeln!(text, "{number}: {operation}").unwrap();
        };
        let swap = |word, old, new| format!("<M[{word}] == {old}; M[{word}] := {new}>");
        hart.step = match (hart.step, algorithm) {
            (Step::Start, Swap | CompareAndSwap) => Step::Acquire,
            (Step::Start, TestAndTestAndSet | NotAtomic) => Step::Poll,
            (Step::Start, Ticket) => {
                self.drain(hart);
                hart.ticket = self.load(hart, tickets);
                self.memory.insert(tickets, hart.ticket + 1);
                log(&mut self.text, swap(tickets, hart.ticket, hart.ticket + 1));
                Step::Poll
            }
            (Step::Poll, _) => {
                let value = self.load(hart, lock);
                if value == hart.ticket || shows_spins {
                    log(&mut self.text, format!("M[{lock}] == {value}"));
                }
                match algorithm {
                    _ if value != hart.ticket => Step::Poll,
                    Ticket => Step::Load,
                    _ => Step::Acquire,
                }
            }
            (Step::Acquire, NotAtomic) => {
                hart.buffer.push_back((lock, 1));
                log(&mut self.text, format!("M[{lock}] := 1"));
                Step::Load
            }
            (Step::Acquire, _) => {
                self.drain(hart);
                let old = self.load(hart, lock);
                let compares = algorithm == CompareAndSwap;
                let new = if compares { number as u64 + 1 } else { 1 };
                if old == 0 {
                    self.memory.insert(lock, new);
                    log(&mut self.text, swap(lock, old, new));
                } else if shows_spins && compares {
                    log(&mut self.text, format!("M[{lock}] == {old}"));
                } else if shows_spins {
                    log(&mut self.text, swap(lock, old, new));
                }
                match algorithm {
                    _ if old == 0 => Step::Load,
                    TestAndTestAndSet => Step::Poll,
                    _ => Step::Acquire,
                }
            }
            (Step::Load, _) => {
                self.fence(number, hart);
                let is_stale = self.workload.stale_load == Some(self.counter_loads);
                self.counter_loads += 1;
                hart.count = self.load(hart, counter) - u64::from(is_stale);
                log(&mut self.text, format!("M[{counter}] == {}", hart.count));
                Step::Store
            }
            (Step::Store, _) => {
                hart.buffer.push_back((counter, hart.count + 1));
                log(
                    &mut self.text,
                    format!("M[{counter}] := {}", hart.count + 1),
                );
                Step::Release
            }
            (Step::Release, _) => {
                self.fence(number, hart);
                let free = u64::from(algorithm == Ticket) * (hart.ticket + 1);
                hart.buffer.push_back((lock, free));
                log(&mut self.text, format!("M[{lock}] := {free}"));
                hart.round += 1;
                Step::Start
            }
        };
    }

    /// The value of `word` as `hart` sees it: from its store buffer, or else from memory.
    fn load(&self, hart: &Hart, word: u64) -> u64 {
        let buffered = hart.buffer.iter().rfind(|store| store.0 == word);
        let value = buffered.map(|store| &store.1).or(self.memory.get(&word));
        value.copied().unwrap_or(0)
    }

    /// Writes all of the hart's store buffer to memory.
    fn drain(&mut self, hart: &mut Hart) {
        self.memory.extend(hart.buffer.drain(..));
    }

    /// Drains the hart's store buffer and traces a `sync`, if the workload has fences.
    fn fence(&mut self, number: usize, hart: &mut Hart) {
        if self.workload.has_fences {
            self.drain(hart);
            writeln!(self.text, "{number}: sync").unwrap();
        }
    }
}
