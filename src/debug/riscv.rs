//! Snapshots and checkpoints through a standard RISC-V debug module.
//!
//! Reading registers one by one works on any module, and is slow: Rocket takes 138 cycles for each.
//! So where the hart can jump out of the program buffer, one command runs `firmware/snapshot.s`,
//! which stores them all in uncached memory. That touches no data cache and no RAM of the test.

use super::{
    dump::{DumpArea, S0},
    error::DebugError,
    module::{DebugModule, EXCEPTION, POSTEXEC},
    registers::RegisterAccess,
    trigger::Breakpoint,
};
use crate::{
    isa::{AsmError, Symbols, assemble},
    link::{Bus, LinkError},
    program::Snapshot,
    soc::registers::words,
};

/// The assembly source of the snapshot routine, with which a halted hart dumps its registers.
const SOURCE: &str = include_str!("../../firmware/snapshot.s");
/// The GPRs that the snapshot routine overwrites, besides `s0`.
const CLOBBERED: [usize; 3] = [1, 2, 3];

/// Debug access to the harts of one RISC-V debug module. The module's optional features are
/// detected as they are first used.
pub struct RiscvDebugger {
    module: DebugModule,
    /// The memory to which a halted hart stores its registers.
    dump: DumpArea,
    /// The assembled snapshot routine. It must be loaded where the harts fetch uncached and
    /// untranslated.
    pub code: Vec<u8>,
    /// Program buffer contents that jump to the snapshot routine's entry for a final snapshot.
    to_snapshot: Vec<u32>,
    /// Program buffer contents that jump to the snapshot routine's entry for a checkpoint.
    to_checkpoint: Vec<u32>,
    /// Each hart's breakpoint.
    breakpoints: Vec<Breakpoint>,
    /// For each hart, whether it has been asked to halt and its registers have not been read since.
    halt_requested: Vec<bool>,
    /// `None` until a hart has halted, since a module need not answer while its harts are in reset.
    registers: Option<RegisterAccess>,
    /// Whether the snapshot routine has failed once, so that registers are now read one by one.
    routine_failed: bool,
    /// Whether `haltsum0` has been seen to work.
    has_halt_summary: bool,
}

impl RiscvDebugger {
    /// `code` is the address at which the harts see the snapshot routine.
    pub fn new(
        module: DebugModule,
        harts: usize,
        dump: DumpArea,
        code: u64,
    ) -> Result<Self, AsmError> {
        let xlen = dump.isa.xlen;
        let source = dump.expand_save_macros(SOURCE, "s0");
        let routine = assemble(&source, code, xlen, &dump.symbols())?;
        let jump = |label: &str| {
            let target = routine.labels[label];
            let (page, offset) = (target & !0x7ff, target & 0x7ff);
            let text = format!("li s0, {page:#x}; jalr x0, {offset}(s0)");
            Ok(words(&assemble(&text, 0, xlen, &Symbols::default())?.bytes).collect())
        };
        Ok(RiscvDebugger {
            module,
            to_snapshot: jump("snapshot")?,
            to_checkpoint: jump("checkpoint")?,
            code: routine.bytes,
            dump,
            breakpoints: vec![Breakpoint::default(); harts],
            halt_requested: vec![false; harts],
            registers: None,
            routine_failed: false,
            has_halt_summary: false,
        })
    }

    /// Asks `harts` to halt, and does not wait. Harts in reset halt as they leave it.
    pub async fn request_halt(
        &mut self,
        bus: &mut impl Bus,
        harts: &[usize],
    ) -> Result<(), DebugError> {
        self.module.activate(bus).await?;
        for &hart in harts {
            self.module.request_halt(bus, hart).await?;
            self.halt_requested[hart] = true;
        }
        Ok(())
    }

    /// The harts that are halted now.
    pub async fn halted(&mut self, bus: &mut impl Bus) -> Result<Vec<usize>, LinkError> {
        let (summary, mut halted) = (self.module.halt_summary(bus).await?, Vec::new());
        self.has_halt_summary |= summary != 0;
        for (hart, &is_requested) in self.halt_requested.iter().enumerate() {
            let is_halted = match self.has_halt_summary {
                true => summary >> hart & 1 != 0,
                false => self.module.is_halted(bus, hart, is_requested).await?,
            };
            halted.extend(is_halted.then_some(hart));
        }
        Ok(halted)
    }

    /// Halts `hart`, reads all its registers, and leaves it halted.
    pub async fn snapshot(
        &mut self,
        bus: &mut impl Bus,
        hart: usize,
    ) -> Result<Snapshot, DebugError> {
        self.halt_and_read(bus, hart, SnapshotKind::Final).await
    }

    /// Reads the pc and registers of a halted hart, and resumes it with a breakpoint at the pc
    /// `next`.
    pub async fn pass_checkpoint(
        &mut self,
        bus: &mut impl Bus,
        hart: usize,
        next: Option<u64>,
    ) -> Result<Snapshot, DebugError> {
        self.halt_and_read(bus, hart, SnapshotKind::Checkpoint { next })
            .await
    }

    /// Halts `hart` and reads its registers. Resets the debug module if it stops answering.
    async fn halt_and_read(
        &mut self,
        bus: &mut impl Bus,
        hart: usize,
        kind: SnapshotKind,
    ) -> Result<Snapshot, DebugError> {
        self.halt_requested[hart] = false;
        self.module.halt(bus, hart).await?;
        let mut registers = match self.registers.take() {
            Some(registers) => registers,
            None => {
                let buffer = self.module.program_buffer(bus).await?;
                RegisterAccess::new(self.module, self.dump.isa.xlen.bytes(), buffer)
            }
        };
        let result = self.read_halted_hart(bus, &mut registers, hart, kind).await;
        self.registers = Some(registers);
        if let Err(DebugError::Unresponsive) = result {
            // Reset the debug module: a command that stays busy would keep the other harts from
            // being read.
            self.module.restart(bus).await?;
        }
        result
    }

    /// Reads the registers of the halted `hart`. At a checkpoint, also moves its breakpoint and
    /// resumes it.
    async fn read_halted_hart(
        &mut self,
        bus: &mut impl Bus,
        registers: &mut RegisterAccess,
        hart: usize,
        kind: SnapshotKind,
    ) -> Result<Snapshot, DebugError> {
        let with_csrs = matches!(kind, SnapshotKind::Final);
        let dpc = registers.save_dpc(bus).await?;
        let mut snapshot = match self.run_routine(bus, registers, with_csrs).await? {
            Some(snapshot) => snapshot,
            None => registers.read_all(bus, &self.dump, dpc, with_csrs).await?,
        };
        snapshot.pc = dpc.unwrap_or(snapshot.pc);
        if let SnapshotKind::Checkpoint { next } = kind {
            let (breakpoint, xlen) = (&mut self.breakpoints[hart], self.dump.isa.xlen);
            breakpoint.move_to(bus, registers, xlen, next).await?;
            registers.write_gpr(bus, S0, snapshot.gprs[S0]).await?;
            registers.restore_dpc(bus, snapshot.pc).await?;
            self.module.resume(bus, hart).await?;
        }
        Ok(snapshot)
    }

    /// Takes a snapshot with the routine of `firmware/snapshot.s`. `None` if the hart cannot run
    /// the routine; its GPRs are then unchanged.
    async fn run_routine(
        &mut self,
        bus: &mut impl Bus,
        registers: &RegisterAccess,
        with_csrs: bool,
    ) -> Result<Option<Snapshot>, DebugError> {
        let jump = match with_csrs {
            true => &self.to_snapshot,
            false => &self.to_checkpoint,
        };
        if self.routine_failed || !registers.buffer.holds(jump.len()) {
            return Ok(None);
        }
        let (module, s0 @ (_, bytes)) = (self.module, registers.gpr(S0));
        self.dump.clear_pc(bus).await?;
        module.load_program(bus, registers.buffer, jump).await?;
        // One command reads s0 and then runs the program buffer, which clobbers s0.
        let (saved_s0, has_ended) = match module.read_register(bus, s0, POSTEXEC).await {
            Ok(value) => (value, true),
            Err(DebugError::Refused(EXCEPTION)) => (module.read_data(bus, bytes).await?, false),
            Err(DebugError::Refused(_)) => {
                self.routine_failed = true;
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        let mut snapshot = self.dump.read_snapshot(bus, with_csrs).await?;
        snapshot.gprs[S0] = saved_s0;
        // Check that the routine stored a pc: a module that feeds the program buffer into the
        // pipeline may ignore the jump without an error.
        let has_run = snapshot.pc != 0;
        if has_run && has_ended {
            return Ok(Some(snapshot));
        }
        tracing::debug!("the hart cannot run the snapshot routine");
        self.routine_failed = true;
        for number in CLOBBERED.into_iter().filter(|_| has_run).chain([S0]) {
            let value = snapshot.gprs[number];
            registers.write_gpr(bus, number, value).await?;
        }
        Ok(None)
    }
}

/// Why a hart is halted and read, which decides whether it is resumed.
#[derive(Clone, Copy)]
enum SnapshotKind {
    /// The final snapshot of a run, after which the hart stays halted.
    Final,
    /// A snapshot in mid-run, after which the hart resumes with a breakpoint at the pc `next`.
    Checkpoint { next: Option<u64> },
}
