//! Generates traces of harts that increment a counter under a lock, on a simulated machine with
//! store buffers.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Write;

use rand::{RngExt, SeedableRng};

use super::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Algorithm {
    Swap,
    TestAndTestAndSet,
    /// A compare-and-swap that writes the hart's number. An LR/SC lock gives the same trace.
    CompareAndSwap,
    Ticket,
    /// A broken lock: a plain load and then a store, which give no mutual exclusion.
    NotAtomic,
}

#[derive(Clone, Copy, Debug)]
pub struct Workload {
    pub algorithm: Algorithm,
    pub harts: usize,
    pub rounds: u64,
    pub locks: u64,
    pub has_fences: bool,
    /// Whether the trace has the attempts that failed.
    pub shows_spins: bool,
    /// The number, counted over all harts, of the one counter load that returns a stale value.
    pub stale_load: Option<u64>,
}

/// What a hart does next in its round of lock, increment and unlock.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Start,
    Poll,
    Acquire,
    Load,
    Store,
    Release,
}

struct Hart {
    step: Step,
    round: u64,
    lock: u64,
    ticket: u64,
    count: u64,
    buffer: VecDeque<(u64, u64)>,
}

struct Machine {
    workload: Workload,
    memory: BTreeMap<u64, u64>,
    counter_loads: u64,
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

    fn load(&self, hart: &Hart, word: u64) -> u64 {
        let buffered = hart.buffer.iter().rfind(|store| store.0 == word);
        let value = buffered.map(|store| &store.1).or(self.memory.get(&word));
        value.copied().unwrap_or(0)
    }

    fn drain(&mut self, hart: &mut Hart) {
        self.memory.extend(hart.buffer.drain(..));
    }

    fn fence(&mut self, number: usize, hart: &mut Hart) {
        if self.workload.has_fences {
            self.drain(hart);
            writeln!(self.text, "{number}: sync").unwrap();
        }
    }
}
