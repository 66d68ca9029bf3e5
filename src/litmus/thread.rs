//! Runs one thread of a litmus test as far as the read values and SC outcomes chosen so far allow.
//!
//! A read with no value yet leaves its register unknown, and the thread runs on past it until a
//! branch needs an unknown value. Accesses that are not wholly known are left out of the events or
//! made weaker, so the events are always part of every execution that the choices can lead to.

use std::ops::Range;

use super::error::{Cause, Malformed};
use super::options::Options;
use super::spin_loops::LoopState;
use super::test::{OperationSet, RegisterSet, Test, code_address};
use crate::isa::{Class, Inst, Op, Reg, sign_extend};
use crate::iss::{alu, amo, branch_taken, compares_equal, extend_load};
use crate::rvwmo::{Access, AccessKind, Bytes, Dependency, DependencyKind, Event, Fence};

/// The most memory instructions that one thread may run.
pub const MAX_OPERATIONS: usize = OperationSet::BITS as usize;
/// The most instructions that one thread may run, counting every iteration of a loop.
const MAX_INSTRUCTIONS: usize = 100_000;

/// What a successful SC writes to its destination register.
pub const SC_SUCCESS: u64 = 0;
/// What a failed SC writes to its destination register.
pub const SC_FAILURE: u64 = 1;

/// A read for which the search has not chosen a value yet.
#[derive(Clone, Copy)]
pub struct PendingRead {
    /// The read's number among the memory instructions that its thread has run.
    pub operation: usize,
    pub address: u64,
    pub size: u8,
}

/// A store whose value or address is not known yet.
pub struct PendingStore {
    /// The store's number among the memory instructions that its thread has run.
    pub operation: usize,
    /// The addresses that the store may write: all of them if its address is unknown.
    pub span: Range<u64>,
}

/// Why a thread stopped running.
#[derive(Clone, PartialEq, Eq)]
pub enum StopReason {
    /// The thread reached the end of its code.
    Finished,
    /// A branch needs a value that is not known.
    Stalled,
    /// The SC with this memory instruction number needs a choice of success or failure.
    AtSc(usize),
    /// The search chose success for an SC whose address is outside the reservation.
    Impossible,
    /// The thread jumped back to a label more often than `Options::unroll` allows.
    LoopLimit,
    /// An iteration of a loop changed nothing.
    Spinning,
    /// The thread did something invalid. This is reported as an error in the test only if the
    /// memory model allows the events that led to it.
    Fault(Malformed),
}

/// A thread's registers and accesses at the point where it stopped.
pub struct ThreadState {
    /// Why the thread stopped.
    pub end: StopReason,
    /// Each register's value, or `None` if it depends on a read that has no value yet.
    pub registers: [Option<u64>; 32],
    /// The reads for which the search has not chosen a value yet.
    pub pending_reads: Vec<PendingRead>,
    /// The stores whose value or address is not known yet.
    pub pending_stores: Vec<PendingStore>,
    /// The stores whose address and value are known, each with its memory instruction number.
    pub stores: Vec<(usize, Bytes)>,
    /// How many instructions the thread ran.
    pub instructions: u64,
}

/// Runs a thread from its start. `choices` has, for each memory instruction, the value read or the
/// SC's outcome.
pub fn run_thread(
    test: &Test,
    thread: usize,
    choices: &[Option<u64>],
    options: &Options,
) -> (ThreadState, Vec<Event>) {
    let mut interpreter = Interpreter {
        test,
        choices,
        options,
        thread_state: ThreadState {
            end: StopReason::Finished,
            registers: test.threads[thread]
                .registers
                .map(|value| Some(value & options.xlen.mask())),
            pending_reads: Vec::new(),
            pending_stores: Vec::new(),
            stores: Vec::new(),
            instructions: 0,
        },
        events: Vec::with_capacity(8),
        sources: [0; 32],
        events_of: Vec::new(),
        reservation: None,
        writes: 0,
        loops: Vec::new(),
        line: 0,
    };
    if let Err(end) = interpreter.run_code(thread) {
        interpreter.thread_state.end = end;
    }
    (interpreter.thread_state, interpreter.events)
}

/// Runs one thread of a litmus test, as far as the chosen read values and SC outcomes allow.
struct Interpreter<'a> {
    test: &'a Test,
    /// For each memory instruction: the value read or the SC's outcome, if one has been chosen.
    choices: &'a [Option<u64>],
    options: &'a Options,
    thread_state: ThreadState,
    /// The accesses, fences and dependent branches so far, for the memory-model checker.
    events: Vec<Event>,
    /// For each register, the thread's memory instructions on which its value depends.
    sources: [OperationSet; 32],
    /// For each memory instruction so far, its range of `events`: none, one, or one for each part
    /// of a split access.
    events_of: Vec<Range<u32>>,
    /// The address, if known, and the size of the LR that holds a reservation.
    reservation: Option<(Option<u64>, u8)>,
    /// How many accesses may have changed memory.
    writes: usize,
    /// Each loop that the thread has entered: its first statement, and the thread's state when the
    /// latest iteration began.
    loops: Vec<(usize, LoopState)>,
    /// The line in the test's file of the statement being run, for errors.
    line: usize,
}

impl Interpreter<'_> {
    /// Runs `thread` from its first statement. An error says why it stopped before the end.
    fn run_code(&mut self, thread: usize) -> Result<(), StopReason> {
        let code = &self.test.threads[thread].code;
        let mut jumps_back = Vec::new();
        let (mut index, mut has_jumped_back) = (0, false);
        for _ in 0..MAX_INSTRUCTIONS {
            let Some(statement) = code.get(index) else {
                return Ok(());
            };
            if let Some(live) = statement.live_at_loop_start {
                self.start_iteration(index, live)?;
            }
            if has_jumped_back {
                jumps_back.resize(code.len(), 0);
                jumps_back[index] += 1;
                if jumps_back[index] > self.options.unroll {
                    return Err(StopReason::LoopLimit);
                }
            }
            self.thread_state.instructions += 1;
            self.line = statement.line;
            let mut next = index + 1;
            for &inst in &statement.expansion {
                if let Some(target) = self.execute(inst, code_address(thread, index))? {
                    let statement = self.test.statement_at(thread, target);
                    next = statement.ok_or_else(|| self.fault(Cause::JumpOutOfCode { target }))?;
                }
            }
            (index, has_jumped_back) = (next, next <= index);
        }
        Err(self.fault(Cause::RunsTooLong {
            limit: MAX_INSTRUCTIONS,
        }))
    }

    /// Records the thread's state at the top of the loop at statement `start`. Stops the thread if
    /// the last iteration changed neither memory nor a `live` register.
    fn start_iteration(&mut self, start: usize, live: RegisterSet) -> Result<(), StopReason> {
        let state = LoopState {
            registers: self.thread_state.registers,
            sources: self.sources,
            has_reservation: self.reservation.is_some(),
            writes: self.writes,
        };
        match self.loops.iter_mut().find(|(other, _)| *other == start) {
            Some((_, earlier)) if state.repeats(earlier, live) => return Err(StopReason::Spinning),
            Some((_, earlier)) => *earlier = state,
            None => self.loops.push((start, state)),
        }
        Ok(())
    }

    /// The reason to stop for an invalid action by the current statement.
    fn fault(&self, cause: Cause) -> StopReason {
        StopReason::Fault(Malformed {
            line: self.line,
            cause,
        })
    }

    /// Sets `register` to `value` (`None` if unknown), which depends on the accesses in `sources`.
    fn write_register(&mut self, register: Reg, value: Option<u64>, sources: OperationSet) {
        if register != Reg::ZERO {
            self.thread_state.registers[register.index()] =
                value.map(|value| value & self.options.xlen.mask());
            self.sources[register.index()] = sources;
        }
    }

    /// Executes one instruction, and returns its target if it jumps.
    fn execute(&mut self, inst: Inst, pc: u64) -> Result<Option<u64>, StopReason> {
        let (a, b) = (
            self.thread_state.registers[inst.rs1.index()],
            self.thread_state.registers[inst.rs2.index()],
        );
        let sources = self.sources[inst.rs1.index()] | self.sources[inst.rs2.index()];
        let immediate = i64::from(inst.imm) as u64;
        match inst.op.class() {
            Class::Alu | Class::MulDiv => {
                let b = if inst.op.rs2().is_some() {
                    b
                } else {
                    Some(immediate & self.options.xlen.mask())
                };
                self.write_register(
                    inst.rd,
                    a.zip(b).map(|(a, b)| alu(inst.op, a, b, self.options.xlen)),
                    sources,
                );
            }
            Class::Upper => {
                let base = if inst.op == Op::Auipc { pc } else { 0 };
                self.write_register(
                    inst.rd,
                    Some(base.wrapping_add_signed(sign_extend(immediate << 12, 32))),
                    0,
                );
            }
            Class::Branch | Class::Jump => {
                if sources != 0 {
                    self.events
                        .push(Event::Branch(self.events_in(sources).collect()));
                }
                let ahead = pc.wrapping_add(immediate);
                if inst.op.class() == Class::Jump {
                    let target = if inst.op == Op::Jal {
                        ahead
                    } else {
                        a.ok_or(StopReason::Stalled)?.wrapping_add(immediate) & !1
                    };
                    self.write_register(inst.rd, Some(pc + 4), 0);
                    return Ok(Some(target));
                }
                // A branch to the next instruction does not wait for its operands' values. Tests
                // often use one only to make a control dependency.
                if ahead != pc + 4 {
                    let (a, b) = a.zip(b).ok_or(StopReason::Stalled)?;
                    return Ok(branch_taken(inst.op, a, b, self.options.xlen).then_some(ahead));
                }
            }
            Class::Fence if inst.op == Op::FenceTso => self.events.push(Event::Fence(Fence::TSO)),
            Class::Fence if inst.op == Op::Fence => {
                let (pred, succ) = inst.fence_sets();
                self.events.push(Event::Fence(Fence::from_sets(pred, succ)));
            }
            Class::Load | Class::Store | Class::Amo | Class::Cas | Class::Lr | Class::Sc => {
                let first = self.events.len() as u32;
                self.execute_access(inst, a.map(|base| base.wrapping_add(immediate)), b)?;
                self.events_of.push(first..self.events.len() as u32);
            }
            // `fence.i` and prefetches order no data access, and the parser refuses the rest.
            _ => {}
        }
        Ok(None)
    }

    /// Executes a load, store, AMO, LR or SC. `address` and `operand` (the value of `rs2`) are
    /// `None` if they are not known yet.
    fn execute_access(
        &mut self,
        inst: Inst,
        address: Option<u64>,
        operand: Option<u64>,
    ) -> Result<(), StopReason> {
        let (operation, size) = (self.events_of.len(), inst.op.size() as u8);
        let Some(&choice) = self.choices.get(operation) else {
            return Err(self.fault(Cause::TooManyAccesses {
                limit: MAX_OPERATIONS,
            }));
        };
        // For an `amocas`: whether it writes, once that is known.
        let swaps = (inst.op.class() == Class::Cas).then(|| {
            let expected = self.thread_state.registers[inst.rd.index()]?;
            Some(compares_equal(choice?, expected, size.into()))
        });
        let mut kind = match inst.op.class() {
            Class::Cas if swaps == Some(Some(false)) => AccessKind::Load,
            Class::Cas => AccessKind::Amo,
            Class::Load => AccessKind::Load,
            Class::Store => AccessKind::Store,
            Class::Amo => AccessKind::Amo,
            Class::Lr => AccessKind::LoadReserved,
            _ => AccessKind::StoreConditional,
        };
        let mut access = Access {
            acquire: inst.aq,
            release: inst.rl && swaps.is_none_or(|swaps| swaps == Some(true)),
            rcsc: swaps.is_some()
                || self.test.needs_zalasr && (inst.aq || inst.rl)
                || self.options.has_zalasr && inst.with_zalasr().is_some(),
            ..Access::new(kind, 0, size, choice.unwrap_or(0), 0)
        };
        // The data registers of an `amocas`, which holds the value to compare in `rs3`, count as
        // dependencies only once it is known to write.
        let data = |register| match swaps {
            None | Some(Some(true)) => register,
            _ => Reg::ZERO,
        };
        for (register, kind) in [
            (inst.rs1, DependencyKind::Address),
            (data(inst.rs2), DependencyKind::Data),
            (data(inst.rs3), DependencyKind::Data),
        ] {
            access.dependencies.extend(
                self.events_in(self.sources[register.index()])
                    .map(|on| Dependency { on, kind }),
            );
        }
        let mut written = operand.filter(|_| swaps != Some(None));
        match kind {
            AccessKind::StoreConditional => {
                let reservation = self.reservation.take();
                let Some((reserved, reserved_size)) =
                    reservation.filter(|_| choice != Some(SC_FAILURE))
                else {
                    self.write_register(inst.rd, Some(SC_FAILURE), 0);
                    return Ok(());
                };
                choice.ok_or(StopReason::AtSc(operation))?;
                self.write_register(inst.rd, Some(SC_SUCCESS), 1 << operation);
                match reserved.zip(address) {
                    Some((reserved, address))
                        if !self.options.reserves(reserved, reserved_size, address) =>
                    {
                        return Err(StopReason::Impossible);
                    }
                    Some(_) => {}
                    None => written = None,
                }
            }
            AccessKind::Store => {}
            _ => self.write_register(
                inst.rd,
                choice.map(|bytes| extend_load(inst.op, bytes, self.options.xlen)),
                1 << operation,
            ),
        }
        if kind == AccessKind::LoadReserved {
            self.reservation = Some((address, size));
        }
        let is_swap = matches!(
            inst.op,
            Op::AmoswapB | Op::AmoswapH | Op::AmoswapW | Op::AmoswapD
        );
        if inst.op.class() == Class::Amo && !is_swap {
            written = choice
                .zip(operand)
                .map(|(old, operand)| amo(inst.op, old, operand));
        }
        let is_silent_amo = kind == AccessKind::Amo
            && (choice.zip(written))
                .is_some_and(|(old, new)| compares_equal(old, new, size.into()));
        self.writes += usize::from(kind.writes() && !is_silent_amo);
        let Some(address) = address else {
            self.thread_state
                .pending_stores
                .extend(kind.writes().then_some(PendingStore {
                    operation,
                    span: 0..u64::MAX,
                }));
            return Ok(());
        };
        let aligned = address.is_multiple_of(size.into());
        if self.test.variable_at(address).is_none() {
            return Err(self.fault(Cause::AccessOutsideVariables {
                op: inst.op,
                address,
            }));
        } else if (kind.is_atomic() || access.rcsc) && !aligned {
            return Err(self.fault(Cause::MisalignedAtomic(inst.op)));
        }
        if kind.reads() && choice.is_none() {
            // A swap into `x0` is ordered as a store whatever it reads, so no value is tried for
            // its read.
            if !is_swap || inst.rd != Reg::ZERO {
                self.thread_state.pending_reads.push(PendingRead {
                    operation,
                    address,
                    size,
                });
            }
            access.known = 0;
        }
        if kind.writes() && written.is_none() {
            self.thread_state.pending_stores.push(PendingStore {
                operation,
                span: address..address + u64::from(size),
            });
            if !kind.reads() {
                return Ok(());
            }
            kind = AccessKind::Load;
        }
        // The manual lets a misaligned access fall apart into bytes, in any order.
        let part_size = match aligned {
            false => 1,
            true if self.options.split_accesses && !access.kind.is_atomic() && !access.rcsc => {
                self.test.smallest_access()
            }
            true => size,
        };
        let stored = if aligned { size } else { 1 };
        for offset in (0..size).step_by(part_size.into()) {
            let (address, shift) = (address + u64::from(offset), 8 * offset);
            let value = written.unwrap_or(0) >> shift;
            self.thread_state
                .stores
                .extend((kind.writes() && offset % stored == 0).then_some((
                    operation,
                    Bytes {
                        address,
                        size: stored,
                        value,
                    },
                )));
            self.events.push(Event::Access(Access {
                kind,
                address,
                size: part_size,
                read: access.read >> shift,
                written: value,
                ..access.clone()
            }));
        }
        Ok(())
    }

    /// The indices in `events` of the events that these memory instructions gave.
    fn events_in(&self, operations: OperationSet) -> impl Iterator<Item = u32> {
        let numbered = self.events_of.iter().enumerate();
        numbered
            .filter(move |(operation, _)| operations >> operation & 1 == 1)
            .flat_map(|(_, events)| events.clone())
    }
}
