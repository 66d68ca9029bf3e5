//! Recognises an iteration of a loop that changes nothing, such as a failed attempt to take a lock.
//!
//! Such an iteration only loads, or writes back by AMO what it read, and it leaves each live
//! register as it was. Taking it out of a legal execution drops only constraints, and leaves the
//! final state the same. So executions with such an iteration need not be explored, and the list of
//! states is complete without them.

use super::test::{Location, OperationSet, RegisterSet, Statement, Test};
use crate::isa::{Class, Inst, Op, Reg};

/// The bit of a `RegisterSet` that stands for the LR reservation.
const RESERVATION: RegisterSet = 1 << 32;

/// A thread's state at the start of an iteration of a loop.
pub struct LoopState {
    /// Each register's value, or `None` if it depends on a read that has no value yet.
    pub registers: [Option<u64>; 32],
    /// For each register, the thread's memory instructions on which its value depends.
    pub sources: [OperationSet; 32],
    /// Whether the thread holds an LR reservation.
    pub has_reservation: bool,
    /// How many of the thread's accesses so far may have changed memory.
    pub writes: usize,
}

impl LoopState {
    /// Whether the loop iteration from `earlier` to this state was idle: it changed at most
    /// registers that are not in `live`.
    pub fn repeats(&self, earlier: &Self, live: RegisterSet) -> bool {
        let is_unchanged = |register: usize| {
            self.registers[register].is_some()
                && self.registers[register] == earlier.registers[register]
                && earlier.sources[register] & !self.sources[register] == 0
        };
        self.writes == earlier.writes
            && (live & RESERVATION == 0 || !self.has_reservation && !earlier.has_reservation)
            && (0..32).all(|register| live >> register & 1 == 0 || is_unchanged(register))
    }
}

/// Sets `Statement::live_at_loop_start` for each target of a backward branch.
pub fn mark_loops(test: &mut Test) {
    for thread in 0..test.threads.len() {
        let code = &test.threads[thread].code;
        let backward = |index| target(code, index).filter(|&target| target <= index);
        let starts: Vec<_> = (0..code.len()).filter_map(backward).collect();
        if starts.is_empty() {
            continue;
        }
        let observed = test.locations.iter().map(|&location| match location {
            Location::Register {
                thread: own,
                register,
            } if own == thread => bit(register),
            _ => 0,
        });
        let live = live_registers(code, observed.fold(0, |set, bit| set | bit));
        for start in starts {
            test.threads[thread].code[start].live_at_loop_start = Some(live[start]);
        }
    }
}

/// The set that holds only `register`.
fn bit(register: Reg) -> RegisterSet {
    1 << register.index()
}

/// The index of the statement to which statement `index` may branch. `None` if it has no direct
/// branch or jump.
fn target(code: &[Statement], index: usize) -> Option<usize> {
    let is_direct = |inst: &&Inst| inst.op.class() == Class::Branch || inst.op == Op::Jal;
    let inst = code[index].expansion.iter().find(is_direct)?;
    index.checked_add_signed(inst.imm as isize / 4)
}

/// For each statement, the registers that are live before it: those whose values may still be read
/// or observed.
fn live_registers(code: &[Statement], observed: RegisterSet) -> Vec<RegisterSet> {
    let mut live = vec![0; code.len() + 1];
    live[code.len()] = observed;
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (index, statement) in code.iter().enumerate().rev() {
            let at_target = target(code, index).and_then(|target| live.get(target));
            let after = live[index + 1] | at_target.unwrap_or(&0);
            let before = statement.expansion.iter().rfold(after, live_before);
            has_changed |= std::mem::replace(&mut live[index], before) != before;
        }
    }
    live
}

/// The registers that are live (may still be read) before `inst`, given those live `after` it.
fn live_before(after: RegisterSet, inst: &Inst) -> RegisterSet {
    let live = after & !bit(inst.rd) | bit(inst.rs1) | bit(inst.rs2);
    match inst.op.class() {
        _ if inst.op == Op::Jalr => RegisterSet::MAX,
        Class::Cas => live | bit(inst.rd),
        Class::Lr => live & !RESERVATION,
        Class::Sc => live | RESERVATION,
        _ => live,
    }
}
