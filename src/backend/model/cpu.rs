//! One hart of the model: fetch, the instructions that run alone, interrupts and waiting.

use super::caches::{InstructionCache, Tlb};
use super::event::Bytes;
use super::flaws::{Flaw, Flaws};
use super::timing::{Mood, Sharing, Timing};
use super::window::{Context, Window, Written, is_slow_zero};
use crate::isa::{self, Cause, Class, Csr, Inst, Mode, Op, Reg};
use crate::iss::{Computed, Exception, Hart, Memory, extend_load};
use crate::profile::Profile;
use crate::program::layout::EXIT_OFFSET;

/// What the harts share.
pub struct System<'a> {
    pub memory: &'a mut Memory,
    pub timing: Timing,
    pub sharing: Sharing,
    /// What the running hart has written in this turn.
    pub stores: Vec<Written>,
}

impl System<'_> {
    /// The bytes, each at its place in the doubleword.
    #[inline]
    pub fn read(&self, bytes: Bytes) -> u64 {
        self.memory.read(bytes.address(), bytes.size()) << bytes.shift()
    }

    #[inline]
    pub fn write(&mut self, bytes: Bytes, value: u64) {
        self.memory.write(bytes.address(), bytes.size(), value);
        self.stores.push(Written::Bytes(bytes));
    }
}

/// A loop that came round to the same registers is waiting for another hart.
struct Lap {
    pc: u64,
    registers: [u64; 32],
}

pub struct Cpu<'a> {
    /// The state after the last retired instruction.
    pub hart: Hart,
    pub window: Window,
    pub exit_status: Option<u64>,
    pub at_checkpoints: Vec<Hart>,
    id: usize,
    exit: u64,
    asid_mask: u64,
    checkpoints: &'a [u64],
    tlb: Tlb,
    code: InstructionCache,
    now: u64,
    mood: Mood,
    /// No instruction starts before this tick.
    resumes: u64,
    in_wfi: bool,
    last_lap: Lap,
    /// The CLINT's lines as `mip` shows them, and when it will catch up.
    lines: u64,
    lines_due: Option<u64>,
    /// When the pending interrupt will be taken.
    interrupt_due: Option<u64>,
    flaws: Flaws,
    msips: std::ops::Range<u64>,
    /// The ticks of the last `mret`, read of `mip` and change of the lines, and the lines before it.
    returned_at: Option<u64>,
    mip_read_at: u64,
    lines_changed_at: u64,
    older_lines: u64,
}

impl<'a> Cpu<'a> {
    pub fn new(
        id: usize,
        hart: Hart,
        profile: &Profile,
        flaws: Flaws,
        checkpoints: &'a [u64],
        timing: &mut Timing,
    ) -> Cpu<'a> {
        let mut cpu = Cpu {
            hart,
            window: Window::new(id, profile, flaws, timing),
            exit_status: None,
            at_checkpoints: Vec::new(),
            id,
            exit: profile.memory.ram_base + EXIT_OFFSET,
            asid_mask: (1 << profile.choices.asid_bits) - 1,
            checkpoints,
            tlb: Tlb::new(),
            code: InstructionCache::new(),
            now: 0,
            mood: timing.mood(0),
            resumes: timing.lag(6),
            in_wfi: false,
            last_lap: Lap {
                pc: 0,
                registers: [0; 32],
            },
            lines: 0,
            lines_due: None,
            interrupt_due: None,
            flaws,
            msips: profile.memory.msip(0)..profile.memory.msip(profile.harts),
            returned_at: None,
            mip_read_at: 0,
            lines_changed_at: 0,
            older_lines: 0,
        };
        cpu.arrive();
        cpu
    }

    /// Starts one instruction a tick, and performs accesses as they fall due.
    #[inline]
    pub fn run_until(&mut self, end: u64, system: &mut System) {
        self.watch_clint(system);
        if self.now >= self.mood.until {
            self.mood = system.timing.mood(self.now);
        }
        while self.now < end {
            if self.window.next_due <= self.now {
                self.with_window(system, Window::advance);
            }
            let asleep = self.in_wfi || self.exit_status.is_some();
            if self.now < self.resumes {
                self.now = self.resumes.min(self.window.next_due).min(end);
            } else if !asleep && self.start_next(system) {
                self.now += 1;
            } else {
                self.now = self.window.next_due.min(end);
            }
        }
    }

    pub fn flush_stores(&mut self, system: &mut System) {
        self.window.flush_stores(system);
    }

    /// Lets `mip` follow the CLINT, late.
    #[inline]
    fn watch_clint(&mut self, system: &mut System) {
        let lines = system.memory.interrupt_lines(self.id);
        if lines != self.lines
            && *self
                .lines_due
                .get_or_insert_with(|| self.now + system.timing.lag(7))
                <= self.now
        {
            (self.older_lines, self.lines_changed_at) = (self.lines, self.now);
            self.lines = lines;
        }
        if lines == self.lines {
            self.lines_due = None;
        }
        self.hart.drive_inputs(self.lines, system.memory.mtime);
        if self.in_wfi && self.hart.is_woken() {
            self.in_wfi = false;
            self.interrupt_due = Some(self.now);
        }
    }

    /// Runs `action` on the window, then retires what has finished.
    #[inline]
    fn with_window(&mut self, system: &mut System, action: impl FnOnce(&mut Window, &mut Context)) {
        let mut context = Context {
            hart: &self.hart,
            tlb: &mut self.tlb,
            system,
            mood: &self.mood,
            now: self.now,
        };
        action(&mut self.window, &mut context);
        while let Some((inst, result)) = self.window.retire() {
            self.retire(inst, result, system);
        }
    }

    #[inline]
    fn retire(&mut self, inst: Inst, result: Computed, system: &mut System) {
        let backward = result.next_pc <= self.hart.pc;
        self.hart.retire(inst, result);
        if backward {
            self.end_lap(system);
        }
        self.arrive();
    }

    /// A hart may stall at any time, and a waiting one saves the host's time if it does.
    fn end_lap(&mut self, system: &mut System) {
        let lap = &mut self.last_lap;
        if lap.pc == self.hart.pc && lap.registers == self.hart.x {
            self.resumes = self.now + system.timing.below(48);
        } else {
            (lap.pc, lap.registers) = (self.hart.pc, self.hart.x);
        }
    }

    /// Follows every change of `pc`.
    #[inline]
    fn arrive(&mut self) {
        if let Some((&next, rest)) = self.checkpoints.split_first()
            && next == self.hart.pc
        {
            self.checkpoints = rest;
            self.at_checkpoints.push(self.hart.clone());
        }
    }

    /// False if the hart has to wait for one of its accesses.
    #[inline]
    fn start_next(&mut self, system: &mut System) -> bool {
        let idle = self.window.is_empty();
        if let Some(interrupt) = self.hart.pending_interrupt() {
            if self.flaws.has(Flaw::T1)
                && self
                    .returned_at
                    .take()
                    .is_some_and(|tick| tick + 1 == self.now)
                && let Err(fault) =
                    self.code
                        .fetch(self.hart.pc, &self.hart, &mut self.tlb, system.memory)
            {
                return self.trap(fault, system);
            }
            if *self
                .interrupt_due
                .get_or_insert_with(|| self.now + system.timing.lag(6))
                <= self.now
            {
                if idle {
                    self.hart.take_interrupt(interrupt);
                    self.code.recheck();
                    (self.interrupt_due, self.window.next_runs_alone) = (None, false);
                    self.arrive();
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
            .code
            .fetch(pc, &self.hart, &mut self.tlb, system.memory);
        let (inst, length) =
            match fetched.and_then(|bits| Ok((self.hart.admit(bits)?, isa::length(bits)))) {
                Ok(admitted) => admitted,
                Err(exception) => return idle && self.trap(exception, system),
            };
        match inst.op.class() {
            Class::Csr | Class::System => return idle && self.run_system(inst, length, system),
            Class::Fence if inst.op == Op::FenceI => {
                return idle && self.run_system(inst, length, system);
            }
            Class::Store if self.flaws.has(Flaw::N2) && inst.op.size() < 4 && !idle => {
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
                if idle && !is_slow_zero(inst) =>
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

    fn address_of(&self, access: Inst) -> u64 {
        self.hart
            .address(self.hart.x[access.rs1.index()], access.imm)
    }

    #[inline]
    fn refuses_narrow_store(&self, store: Inst) -> bool {
        self.flaws.has(Flaw::N2)
            && store.op.size() < 4
            && self.msips.contains(&self.address_of(store))
    }

    /// Whether a flaw has this read of `mip` run before the lines last changed.
    fn reads_mip_early(&mut self, timing: &mut Timing) -> bool {
        const WINDOW_TICKS: u64 = 8;
        let since_read = self.now - std::mem::replace(&mut self.mip_read_at, self.now);
        let has_risen = self.older_lines & !self.lines == 0;
        since_read.max(self.now - self.lines_changed_at) < WINDOW_TICKS
            && has_risen
            && timing.one_in(4)
    }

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
                Computed {
                    value,
                    next_pc,
                    fflags: 0,
                },
                system,
            );
        }
    }

    /// A trap does not empty the store buffer. Always true, as `start_next` means it.
    fn trap(&mut self, mut exception: Exception, system: &mut System) -> bool {
        if !exception.tval_known {
            exception.tval = system.timing.junk() & self.hart.xlen().mask();
        }
        self.hart.take_exception(exception);
        self.code.recheck();
        self.window.next_runs_alone = false;
        self.arrive();
        true
    }

    fn run_system(&mut self, inst: Inst, length: usize, system: &mut System) -> bool {
        let operand =
            |register: Reg| (register != Reg::ZERO).then(|| self.hart.x[register.index()]);
        match inst.op {
            Op::FenceI | Op::SfenceVma if self.window.has_buffered_stores() => return false,
            Op::FenceI => self.code.flush(),
            Op::SfenceVma => self.tlb.flush(
                operand(inst.rs1),
                operand(inst.rs2).map(|asid| asid & self.asid_mask),
            ),
            Op::Wfi => self.in_wfi = !system.timing.one_in(4),
            _ if inst.op.class() == Class::Csr
                && self.window.is_csr_access_fenced(inst.writes_csr()) =>
            {
                return false;
            }
            _ => {}
        }
        let is_early = self.flaws.has(Flaw::X1)
            && inst.accessed_csr() == Some(Csr::MIP)
            && self.reads_mip_early(&mut system.timing);
        if is_early {
            self.hart
                .drive_inputs(self.older_lines, system.memory.mtime);
        }
        self.hart.execute_system(inst, length);
        if is_early {
            self.hart.drive_inputs(self.lines, system.memory.mtime);
        }
        self.returned_at = (inst.op == Op::Mret).then_some(self.now);
        self.code.recheck();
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
        self.arrive();
        true
    }

    /// An access that traps, is misaligned, or sets a page's A or D bit.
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
        // A and D are set in the entry as it is now, never in a stale copy.
        let fresh = |_| {
            hart.locate(memory, inst.op, address, &mut |address| {
                hart.walk(memory, address)
            })
        };
        let location = match cached.and_then(fresh) {
            Ok(location) => location,
            Err(exception) => return self.trap(exception, system),
        };
        location.mark_pages(system.memory);
        self.tlb.flush(Some(address), None);
        self.window.next_runs_alone = false;
        // An aligned access is an ordinary one now, and starts again.
        if !address.is_multiple_of(size as u64) {
            let mut result = Computed {
                next_pc: hart.address(hart.pc, length as i32),
                ..Computed::default()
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
