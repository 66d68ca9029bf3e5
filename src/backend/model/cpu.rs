//! One hart of the model: fetch, interrupts, stalls, and the instructions that run only when no
//! other is in flight.

use super::access::Context;
use super::caches::InstructionCache;
use super::faults::{Fault, FaultSet};
use super::misaligned::SplitAccess;
use super::reorder_buffer::is_self_remainder;
use super::system::{System, Written};
use super::timing::{LatencyPhase, Timing};
use super::tlb::Tlb;
use super::wide_access::WideAccess;
use super::window::Window;
use super::wrs::ReservationWait;
use crate::isa::{self, Cause, Class, Csr, Inst, Mode, Op, Reg, pte};
use crate::iss::{Exception, Hart, InstResult, Walk, extend_load};
use crate::profile::Profile;
use crate::program::layout::EXIT_OFFSET;

/// A hart's pc and registers after a backward jump. If the next iteration has the same values, the
/// hart is spinning while it waits for another hart.
struct LoopIteration {
    pc: u64,
    registers: [u64; 32],
}

/// One hart: its architectural state, its instruction window and its caches.
pub struct Cpu<'a> {
    /// The state after the last retired instruction.
    pub hart: Hart,
    pub window: Window,
    /// The status in x31 with which the hart reached the exit routine. `None` while it runs.
    pub exit_status: Option<u64>,
    /// The hart's state at each checkpoint that it has passed.
    pub at_checkpoints: Vec<Hart>,
    id: usize,
    /// The address of the exit routine.
    exit: u64,
    /// The bits of an ASID that the hart implements.
    asid_mask: u64,
    /// The pcs of the checkpoints that are still ahead.
    checkpoints: &'a [u64],
    tlb: Tlb,
    icache: InstructionCache,
    /// The current tick, which is the model's unit of time.
    now: u64,
    /// The memory latencies that currently hold, which change during a run.
    latency_phase: LatencyPhase,
    /// No instruction starts before this tick.
    stalled_until: u64,
    /// Whether the hart is asleep in a `wfi`.
    in_wfi: bool,
    /// The state of a stall in `wrs.nto` or `wrs.sto`.
    reservation_wait: ReservationWait,
    /// The size of the cache block that a `cbo.*` instruction acts on.
    block_bytes: u64,
    /// A misaligned access that is under way. Nothing else starts until it has retired.
    split_access: Option<SplitAccess>,
    /// The pc and registers after the latest backward jump, to detect a spin loop.
    last_iteration: LoopIteration,
    /// The CLINT's interrupt lines as `mip` shows them.
    clint_lines: u64,
    /// The tick at which `clint_lines` will catch up with the CLINT.
    clint_lines_due: Option<u64>,
    /// When the pending interrupt will be taken.
    interrupt_due: Option<u64>,
    /// The bugs that are planted in the model.
    faults: FaultSet,
    /// The address of each hart's `msip` register in the CLINT.
    msip_addresses: Vec<u64>,
    /// The tick of the last `mret`. Only the planted fault [`Fault::T1`] uses it.
    mret_at: Option<u64>,
    /// The tick of the last read of `mip`. Only the planted fault [`Fault::X1`] uses it.
    mip_read_at: u64,
    /// The tick at which `clint_lines` last changed. Only the planted fault [`Fault::X1`] uses it.
    clint_lines_changed_at: u64,
    /// `clint_lines` before its last change. Only the planted fault [`Fault::X1`] uses it.
    previous_clint_lines: u64,
}

impl<'a> Cpu<'a> {
    pub fn new(
        id: usize,
        hart: Hart,
        profile: &Profile,
        faults: FaultSet,
        checkpoints: &'a [u64],
        timing: &mut Timing,
    ) -> Cpu<'a> {
        let mut cpu = Cpu {
            hart,
            window: Window::new(id, profile, faults, timing),
            exit_status: None,
            at_checkpoints: Vec::new(),
            id,
            exit: profile.memory.ram_base + EXIT_OFFSET,
            asid_mask: (1 << profile.choices.asid_bits) - 1,
            checkpoints,
            tlb: Tlb::new(),
            icache: InstructionCache::new(),
            now: 0,
            latency_phase: timing.latency_phase(0),
            stalled_until: timing.log_uniform(6),
            in_wfi: false,
            reservation_wait: ReservationWait::default(),
            block_bytes: profile.cache_block_bytes(),
            split_access: None,
            last_iteration: LoopIteration {
                pc: 0,
                registers: [0; 32],
            },
            clint_lines: 0,
            clint_lines_due: None,
            interrupt_due: None,
            faults,
            msip_addresses: (0..profile.harts)
                .map(|hart| profile.memory.msip(hart))
                .collect(),
            mret_at: None,
            mip_read_at: 0,
            clint_lines_changed_at: 0,
            previous_clint_lines: 0,
        };
        cpu.record_checkpoint();
        cpu
    }

    /// Runs the hart until the tick `end`. It starts one instruction each tick, and performs each
    /// access when its delay is over.
    #[inline]
    pub fn run_until(&mut self, end: u64, system: &mut System) {
        self.sample_clint(system);
        if self.now >= self.latency_phase.until {
            self.latency_phase = system.timing.latency_phase(self.now);
        }
        while self.now < end {
            if self.window.next_due <= self.now {
                self.with_window(system, Window::advance);
            }
            let asleep = self.in_wfi || self.exit_status.is_some();
            if self.now < self.stalled_until {
                self.now = self.stalled_until.min(self.window.next_due).min(end);
            } else if !asleep && self.start_next(system) {
                self.now += 1;
            } else {
                self.now = self.window.next_due.min(end);
            }
        }
    }

    /// Performs all stores that are still in the store buffer, for the end of a run.
    pub fn flush_stores(&mut self, system: &mut System) {
        self.window.flush_stores(system);
    }

    /// Updates `mip` from the CLINT, after a random delay.
    #[inline]
    fn sample_clint(&mut self, system: &mut System) {
        let clint_lines = system.memory.interrupt_lines(self.id);
        if clint_lines != self.clint_lines
            && *self
                .clint_lines_due
                .get_or_insert_with(|| self.now + system.timing.log_uniform(7))
                <= self.now
        {
            (self.previous_clint_lines, self.clint_lines_changed_at) = (self.clint_lines, self.now);
            self.clint_lines = clint_lines;
        }
        if clint_lines == self.clint_lines {
            self.clint_lines_due = None;
        }
        self.hart
            .drive_inputs(self.clint_lines, system.memory.mtime);
        if self.in_wfi && self.hart.wakes_from_wfi() {
            self.in_wfi = false;
            self.interrupt_due = Some(self.now);
        }
    }

    /// Runs `action` on the instruction window, then retires the instructions that have finished.
    #[inline]
    fn with_window(&mut self, system: &mut System, action: impl FnOnce(&mut Window, &mut Context)) {
        let mut context = Context {
            hart: &self.hart,
            tlb: &mut self.tlb,
            system,
            latency_phase: &self.latency_phase,
            now: self.now,
        };
        action(&mut self.window, &mut context);
        while let Some((inst, result)) = self.window.retire() {
            self.retire(inst, result, system);
        }
    }

    /// Commits the `result` of `inst` to the hart's registers and pc.
    #[inline]
    fn retire(&mut self, inst: Inst, result: InstResult, system: &mut System) {
        let backward = result.next_pc <= self.hart.pc;
        self.hart.retire(inst, result);
        if backward {
            self.stall_if_spinning(system);
        }
        self.on_pc_change(system);
    }

    /// Stalls a hart that is in a spin loop. A stall is always legal, and this one saves the host's
    /// time.
    fn stall_if_spinning(&mut self, system: &mut System) {
        let last = &mut self.last_iteration;
        if last.pc == self.hart.pc && last.registers == self.hart.x {
            self.stalled_until = self.now + system.timing.below(48);
        } else {
            (last.pc, last.registers) = (self.hart.pc, self.hart.x);
        }
    }

    /// Stops treating the exit routine's address as the end of the run. An ELF, unlike a generated
    /// image, may have any instruction there.
    pub fn ignore_exit(&mut self) {
        self.exit = u64::MAX;
    }

    /// Records a checkpoint and notifies the observer. Call this after every change of the pc.
    #[inline]
    fn on_pc_change(&mut self, system: &mut System) {
        self.record_checkpoint();
        if let Some(observer) = &mut system.observer {
            observer(self.id, &self.hart, system.memory);
        }
    }

    /// Saves the hart's state if its pc is the next checkpoint.
    #[inline]
    fn record_checkpoint(&mut self) {
        if let Some((&next, rest)) = self.checkpoints.split_first()
            && next == self.hart.pc
        {
            self.checkpoints = rest;
            self.at_checkpoints.push(self.hart.clone());
        }
    }

    /// Starts the next instruction or takes an interrupt. False if the hart has to wait for one of
    /// its accesses.
    #[inline]
    fn start_next(&mut self, system: &mut System) -> bool {
        if self.split_access.is_some() {
            return self.continue_split_access(system);
        }
        let idle = self.window.is_empty();
        if let Some(interrupt) = self.hart.pending_interrupt() {
            if self.faults.has(Fault::T1)
                && self.mret_at.take().is_some_and(|tick| tick + 1 == self.now)
                && let Err(exception) =
                    self.icache
                        .fetch(self.hart.pc, &self.hart, &mut self.tlb, system.memory)
            {
                return self.trap(exception, system);
            }
            if *self
                .interrupt_due
                .get_or_insert_with(|| self.now + system.timing.log_uniform(6))
                <= self.now
            {
                if idle {
                    self.hart.take_interrupt(interrupt);
                    self.icache.forget_current_line();
                    (self.interrupt_due, self.window.next_runs_alone) = (None, false);
                    self.on_pc_change(system);
                }
                return idle;
            }
        } else {
            self.interrupt_due = None;
        }
        if !idle && (self.window.is_full() || self.window.next_runs_alone) {
            return false;
        }
        let pc = self.window.predicted_pc().unwrap_or(self.hart.pc);
        if pc == self.exit && self.hart.mode == Mode::Machine {
            self.exit_status = idle.then_some(self.hart.x[31]);
            return false;
        }
        let fetched = self
            .icache
            .fetch(pc, &self.hart, &mut self.tlb, system.memory);
        let (inst, length) =
            match fetched.and_then(|bits| Ok((self.hart.decode(bits)?, isa::length(bits)))) {
                Ok(admitted) => admitted,
                Err(exception) => return idle && self.trap(exception, system),
            };
        match inst.op.class() {
            Class::Csr | Class::System => return idle && self.run_system(inst, length, system),
            Class::Fence if inst.op == Op::FenceI => {
                return idle && self.run_system(inst, length, system);
            }
            Class::Block => return idle && self.run_wide_access(inst, length, system),
            Class::Cas if inst.op.uses_register_pairs(self.hart.xlen()) => {
                return idle && self.run_wide_access(inst, length, system);
            }
            Class::Store if self.faults.has(Fault::N2) && inst.op.size() < 4 && !idle => {
                return false;
            }
            Class::Store if self.refuses_narrow_store(inst) => {
                let (cause, tval) = (Cause::StoreAccessFault, self.address_of(inst));
                return self.trap(
                    Exception {
                        cause,
                        tval,
                        certain: true,
                        tval_known: true,
                    },
                    system,
                );
            }
            _ if self.window.next_runs_alone && inst.op.size() > 0 => {
                return self.run_unusual_access(inst, length, system);
            }
            Class::Alu
            | Class::Upper
            | Class::MulDiv
            | Class::Float
            | Class::Branch
            | Class::Jump
                if idle && !is_self_remainder(inst) =>
            {
                match self.hart.compute(inst, pc, length, self.hart.sources(inst)) {
                    Ok(result) => self.retire(inst, result, system),
                    Err(exception) => return self.trap(exception, system),
                }
            }
            _ => self.start_in_window(inst, pc, length, system),
        }
        true
    }

    /// The virtual address of the load or store `access`, from the retired registers.
    fn address_of(&self, access: Inst) -> u64 {
        self.hart
            .address(self.hart.x[access.rs1.index()], access.imm)
    }

    /// Whether the planted fault [`Fault::N2`] makes `store` trap: a byte or halfword store to
    /// `msip`.
    #[inline]
    fn refuses_narrow_store(&self, store: Inst) -> bool {
        self.faults.has(Fault::N2)
            && store.op.size() < 4
            && self.msip_addresses.contains(&(self.address_of(store) & !3))
    }

    /// Whether [`Fault::X1`] makes this read of `mip` see the lines from before their last change.
    fn reads_mip_early(&mut self, timing: &mut Timing) -> bool {
        /// How close in time two reads of `mip`, and a change of the lines, must be for the fault.
        const WINDOW_TICKS: u64 = 8;
        let since_read = self.now - std::mem::replace(&mut self.mip_read_at, self.now);
        let has_risen = self.previous_clint_lines & !self.clint_lines == 0;
        since_read.max(self.now - self.clint_lines_changed_at) < WINDOW_TICKS
            && has_risen
            && timing.one_in(4)
    }

    /// Starts `inst` in the instruction window, and retires it if it finishes at once.
    #[inline]
    fn start_in_window(&mut self, inst: Inst, pc: u64, length: usize, system: &mut System) {
        let mut finished = None;
        self.with_window(system, |window, context| {
            finished = window.start(inst, pc, length, context)
        });
        if let Some(value) = finished {
            let next_pc = self.hart.address(pc, length as i32);
            self.retire(
                inst,
                InstResult {
                    value,
                    next_pc,
                    fflags: 0,
                },
                system,
            );
        }
    }

    /// Takes an exception, which does not drain the store buffer. Returns true, the result of
    /// `start_next` for a hart that made progress.
    fn trap(&mut self, mut exception: Exception, system: &mut System) -> bool {
        // If the profile does not specify `tval` for this trap, pick at random between zero and the
        // informative value.
        if !exception.tval_known && system.timing.random_bits() & 1 == 0 {
            exception.tval = 0;
        }
        self.hart.take_exception(exception);
        self.icache.forget_current_line();
        self.window.next_runs_alone = false;
        self.on_pc_change(system);
        true
    }

    /// Runs a CSR, system or `fence.i` instruction with the window empty. False if it must wait.
    fn run_system(&mut self, inst: Inst, length: usize, system: &mut System) -> bool {
        let operand =
            |register: Reg| (register != Reg::ZERO).then(|| self.hart.x[register.index()]);
        match inst.op {
            Op::FenceI | Op::SfenceVma | Op::SfenceWInval if self.window.has_buffered_stores() => {
                return false;
            }
            Op::FenceI => self.icache.flush(),
            Op::SfenceVma | Op::SinvalVma => self.tlb.flush(
                operand(inst.rs1),
                operand(inst.rs2).map(|asid| asid & self.asid_mask),
            ),
            Op::WrsNto | Op::WrsSto => {
                let (wait, is_reserved) =
                    (&mut self.reservation_wait, self.window.has_reservation());
                if wait.stalls(
                    inst.op,
                    &self.hart,
                    is_reserved,
                    self.now,
                    self.faults,
                    &mut system.timing,
                ) {
                    return false;
                }
            }
            Op::Wfi => self.in_wfi = !system.timing.one_in(4),
            _ if inst.op.class() == Class::Csr
                && self.window.is_csr_access_fenced(inst.writes_csr()) =>
            {
                return false;
            }
            _ => {}
        }
        let is_early = self.faults.has(Fault::X1)
            && inst.accessed_csr() == Some(Csr::MIP)
            && self.reads_mip_early(&mut system.timing);
        if is_early {
            self.hart
                .drive_inputs(self.previous_clint_lines, system.memory.mtime);
        }
        self.hart.execute_system(inst, length);
        if is_early {
            self.hart
                .drive_inputs(self.clint_lines, system.memory.mtime);
        }
        self.mret_at = (inst.op == Op::Mret).then_some(self.now);
        self.icache.forget_current_line();
        let enables = matches!(
            inst.accessed_csr(),
            Some(
                Csr::MSTATUS
                    | Csr::SSTATUS
                    | Csr::MIE
                    | Csr::SIE
                    | Csr::MIP
                    | Csr::SIP
                    | Csr::MIDELEG
            )
        );
        if enables && inst.writes_csr() || matches!(inst.op, Op::Mret | Op::Sret) {
            self.interrupt_due = Some(self.now);
        }
        self.on_pc_change(system);
        true
    }

    /// Runs a cache-block operation or an `amocas` on a register pair. False if it must wait.
    fn run_wide_access(&mut self, inst: Inst, length: usize, system: &mut System) -> bool {
        let (hart, memory) = (&self.hart, &*system.memory);
        let located = hart.locate(memory, inst.op, self.address_of(inst), &mut |address| {
            self.tlb.walk(hart, memory, address)
        });
        let Some(location) = located.ok().filter(|at| at.is_single_access()) else {
            return self.run_unusual_access(inst, length, system);
        };
        let next_pc = hart.address(hart.pc, length as i32);
        let mut access = WideAccess {
            hart: &mut self.hart,
            buffer: self.window.store_buffer(),
            system,
            faults: self.faults,
            block_bytes: self.block_bytes,
        };
        // An access that must wait for the store buffer is tried again in the next tick.
        if let Some(value) = access.run(inst, location.address) {
            self.retire(
                inst,
                InstResult {
                    value,
                    next_pc,
                    fflags: 0,
                },
                system,
            );
        }
        true
    }

    /// Performs some bytes of the misaligned access in progress, and lets other harts run before
    /// the next bytes.
    #[cold]
    fn continue_split_access(&mut self, system: &mut System) -> bool {
        let value = self
            .split_access
            .as_mut()
            .and_then(|split| split.perform_part(system));
        match value.and_then(|value| Some((value, self.split_access.take()?))) {
            Some((value, SplitAccess { inst, length, .. })) => {
                let is_load = inst.op.class() == Class::Load;
                let result = InstResult {
                    value: if is_load {
                        extend_load(inst.op, value, self.hart.xlen())
                    } else {
                        0
                    },
                    next_pc: self.hart.address(self.hart.pc, length as i32),
                    fflags: 0,
                };
                self.retire(inst, result, system);
            }
            None => self.stalled_until = self.now + system.timing.log_uniform(5),
        }
        true
    }

    /// Runs an access that traps, is misaligned, or sets a page's A or D bit. False if it must
    /// wait.
    fn run_unusual_access(&mut self, inst: Inst, length: usize, system: &mut System) -> bool {
        let (hart, memory, size) = (&self.hart, &*system.memory, inst.op.size());
        let [base, data, _] = hart.sources(inst);
        let address = hart.address(base, inst.imm);
        let cached = hart.locate(memory, inst.op, address, &mut |address| {
            self.tlb.walk(hart, memory, address)
        });
        if cached.is_ok() && self.window.has_buffered_stores() {
            return false;
        }
        // Set A and D in the page table entry in memory, never in a stale copy.
        let fresh = |_| {
            hart.locate(memory, inst.op, address, &mut |address| {
                hart.walk(memory, address)
            })
        };
        let location = match cached.and_then(fresh) {
            Ok(location) => location,
            Err(exception) => return self.trap(exception, system),
        };
        location.set_accessed_dirty(system.memory);
        if self.faults.has(Fault::StaleEntryWritten)
            && !location.is_single_access()
            && let Walk::Leaf {
                entry,
                entry_address,
                ..
            } = self.tlb.walk(hart, system.memory, address)
        {
            let marks = system.memory.read(entry_address, 1) & (pte::A | pte::D);
            system
                .memory
                .write(entry_address, hart.xlen().bytes(), entry | marks);
        }
        self.tlb.forget(address);
        self.window.next_runs_alone = false;
        // Only a misaligned access is completed here. An aligned one now has its A and D bits set,
        // so it is fetched again and runs as an ordinary access.
        let is_misaligned = size > 0 && !address.is_multiple_of(size as u64);
        if is_misaligned
            && location.is_single_access()
            && system.sharing.is_shared(location.address)
        {
            let split = SplitAccess::new(inst, length, location.address, data, self.faults, system);
            self.split_access = Some(split);
        } else if is_misaligned {
            let mut result = InstResult {
                next_pc: hart.address(hart.pc, length as i32),
                ..InstResult::default()
            };
            if inst.op.class() == Class::Store {
                location.write(system.memory, size, data);
                system.stores.push(Written::Anywhere);
            } else {
                result.value =
                    extend_load(inst.op, location.read(system.memory, size), hart.xlen());
            }
            self.retire(inst, result, system);
        }
        true
    }
}
